import doctest

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from pytest import approx

import holevo_sdp as hs

CLOCK = hs.examples.qubit_clock


def test_curves_show_each_bound_and_open_brackets_as_bands():
    results = hs.sweep(CLOCK, {"t": np.geomspace(0.1, 10, 9), "gamma": [0.3]}, interest="t")
    results["holevo_upper"] *= 1.1
    ax = hs.plot.curves(results, ax=plt.gca())
    assert [line.get_label() for line in ax.lines] == ["SLD", "Holevo"]
    assert ax.lines[1].get_ydata() == approx(np.exp(0.6 * results.t.values))
    assert (len(ax.collections), ax.get_xscale(), ax.get_yscale()) == (1, "log", "log")


def test_a_map_has_the_first_axis_across_and_hides_failed_points():
    results = hs.sweep(CLOCK, {"t": [1, 2, 3], "gamma": [-1, 0.5]}, interest="t")
    shown = hs.plot.heatmap(results).collections[0].get_array()
    assert shown.mask[0].all()
    assert shown[1].data == approx(np.exp([1, 2, 3]))
    with pytest.raises(hs.ModelError, match="sel"):
        hs.plot.heatmap(results.expand_dims(run=[1, 2]))


def test_a_pure_qubits_tradeoff_is_a_hyperbola():
    sld, holevo, _ = hs.plot.tradeoff(hs.Model.from_ket([1, 0], [[0, 0.5], [0, 0.5j]])).lines
    assert sld.get_xydata()[1:-1] == approx(1)
    assert (1 / holevo.get_xydata()[10:-10]).sum(1) == approx(1, rel=1e-3)


def test_cells_on_a_geometric_axis_are_equally_wide():
    ax = hs.plot.heatmap(hs.sweep(CLOCK, {"t": [0.01, 0.1, 1.0, 10.0], "gamma": [1, 2]}))
    assert ax.get_xscale() == "log"
    assert ax.collections[0].get_coordinates()[0, :, 0].data == approx(10 ** np.arange(-2.5, 2))


def test_an_infinite_value_on_an_axis_becomes_a_label():
    family = hs.Family(lambda t, lifetime: hs.examples.qubit_clock(t, 1 / lifetime), ["t"])
    ax = hs.plot.heatmap(hs.sweep(family, {"t": [1, 2], "lifetime": [np.inf, 2, 10]}))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["2", "10", "inf"]


def pixels(ax):
    ax.figure.canvas.draw()
    return np.asarray(ax.figure.canvas.buffer_rgba())[..., :3] / 255


def colour_at(ax, x, height):
    """At a value of x, and a share of the axes' height."""
    image = pixels(ax)
    column, row = ax.get_xaxis_transform().transform((x, height))
    return image[len(image) - int(row), int(column)]


def is_inside_the_figure(artist):
    artist.figure.canvas.draw()
    return all(artist.figure.bbox.contains(*corner) for corner in artist.get_window_extent().corners())


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def relabelled(results, **labels):
    ends = ("", "_lower", "_upper")
    return results.rename({old + end: new + end for old, new in labels.items() for end in ends})


@pytest.mark.parametrize("interest", ["centroid, separation", ", ".join(f"phi{k}" for k in range(40))])
@pytest.mark.parametrize("bounds", [["sld", "holevo"], ["sld", "rld", "holevo", "gill_massar", "nagaoka_hayashi"]])
def test_the_label_and_the_legend_fit_in_the_figure(interest, bounds):
    results = hs.sweep(hs.examples.two_sources, {"separation": [0.5, 1, 2]}, bounds)
    ax = hs.plot.curves(results.assign_attrs(interest=interest))
    assert is_inside_the_figure(ax.yaxis.label)
    assert is_inside_the_figure(ax.get_legend())
    assert ax.get_ylabel().endswith(("centroid, separation", "40 parameters"))


@pytest.mark.parametrize("points", [1, 3, 34])
def test_curves_that_coincide_all_stay_visible(points):
    names = ["sld", "rld", "holevo", "gill_massar", "nagaoka_hayashi", "most_informative"]
    results = hs.sweep(CLOCK, {"t": np.linspace(1, 2, points)}, "sld", interest="t")
    ax = hs.plot.curves(results[["sld"]].assign(dict.fromkeys(names, results.sld)))
    ax.get_legend().remove()
    ax.figure.set_dpi(200)
    image = pixels(ax)
    for line in ax.lines:
        has_its_colour = np.abs(image - to_rgb(line.get_color())).max(axis=2) < 0.02
        assert has_its_colour.sum() > 20, line.get_label()
    marks = [(place, line.get_markersize()) for line in ax.lines for place in np.flatnonzero(line.get_markevery())]
    assert len(set(marks)) == len(marks)


def test_a_second_axis_gives_a_curve_for_each_of_its_values():
    results = hs.sweep(CLOCK, {"gamma": [0.2, 0.1], "t": [1, 2, 3]}, interest="t")
    ax = hs.plot.curves(results)
    assert ax.get_xlabel() == "t"
    assert legend_texts(ax) == ["SLD", "Holevo", "gamma = 0.1", "gamma = 0.2"]
    lines = {line.get_label(): line for line in ax.lines}
    assert lines["Holevo, gamma = 0.2"].get_ydata() == approx(np.exp([0.4, 0.8, 1.2]))
    assert lines["Holevo, gamma = 0.2"].get_color() == lines["SLD, gamma = 0.2"].get_color()
    assert lines["Holevo, gamma = 0.2"].get_color() != lines["Holevo, gamma = 0.1"].get_color()
    assert hs.plot.curves(results, "sld", by="t").lines[2].get_ydata() == approx(np.exp([0.6, 1.2]))
    assert legend_texts(hs.plot.curves(results.sel(gamma=[0.1]), "sld", by="gamma")) == ["SLD", "gamma = 0.1"]
    with pytest.raises(hs.ModelError, match="the axes of the sweep are"):
        hs.plot.curves(results, by="time")
    with pytest.raises(hs.ModelError, match="sel"):
        hs.plot.curves(results.expand_dims(run=[1, 2]))


def test_many_values_of_a_second_axis_get_a_colour_bar():
    results = hs.sweep(CLOCK, {"t": [1, 2], "gamma": np.linspace(0.1, 1.2, 12)}, "sld", interest="t")
    ax = hs.plot.curves(results, by="gamma")
    assert (len(ax.lines), legend_texts(ax)) == (12, ["SLD"])
    assert ax.figure.axes[1].get_ylabel() == "gamma"


@pytest.mark.parametrize(
    ("label", "shown"),
    [("two copies", "two copies"), (r"$\nonsense{$", r"\$\nonsense{\$"), ("_mine", " _mine"), ("a_upper", "a_upper")],
)
def test_any_label_is_drawn_as_plain_text(label, shown):
    results = relabelled(hs.sweep(CLOCK, {"t": [1, 2, 3], "gamma": [0.1, 0.2]}, interest="t"), holevo=label)
    ax = hs.plot.curves(results.sel(gamma=0.1))
    assert legend_texts(ax) == ["SLD", shown]
    assert ax.lines[1].get_ydata() == approx(np.exp([0.2, 0.4, 0.6]))
    assert is_inside_the_figure(ax.get_legend())
    assert is_inside_the_figure(hs.plot.curves(results).get_legend())
    bar = hs.plot.heatmap(results, label).figure.axes[1]
    assert bar.get_ylabel() == shown
    assert is_inside_the_figure(bar.yaxis.label)
    assert hs.plot.heatmap(results, label, over="sld").collections[0].get_array().data == approx(1)


def test_a_map_of_equal_bounds_has_one_colour():
    results = hs.sweep(hs.examples.two_sources, {"separation": np.linspace(0.5, 3, 6), "share": [0.2, 0.5]})
    mesh = hs.plot.heatmap(results, over="sld").collections[0]
    assert mesh.norm(mesh.get_array()).data == approx(0.5, abs=0.01)


def test_a_map_of_a_sweep_without_the_holevo_bound_shows_what_it_has():
    results = relabelled(hs.sweep(CLOCK, {"t": [1, 2], "gamma": [0.1, 0.2]}, "sld"), sld="mine")
    assert hs.plot.heatmap(results).figure.axes[1].get_ylabel() == "mine"


@pytest.mark.parametrize("gamma", [0.1, 2])
@pytest.mark.parametrize("failed", [[], [2, 4]])
def test_an_infinite_upper_end_is_a_band_to_the_top(gamma, failed):
    results = hs.sweep(CLOCK, {"t": [1, 2, 3, 4, 5], "gamma": gamma}, "holevo", interest="t")
    results = results.where(~results.t.isin(failed))
    results["holevo_upper"].loc[3] = np.inf
    ax = hs.plot.curves(results)
    ax.get_legend().remove()
    red, _, blue = colour_at(ax, 3, 0.97)
    assert red < blue
    assert colour_at(ax, 1.5, 0.97) == approx(1)
    assert results.holevo.max() < ax.get_ylim()[1] < 20 * results.holevo.max()


@pytest.mark.parametrize("name", hs.plot.__all__)
def test_the_examples_in_a_docstring_run(name):
    (examples,) = doctest.DocTestFinder().find(getattr(hs.plot, name), globs={})
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted > 0
    assert failed == 0
