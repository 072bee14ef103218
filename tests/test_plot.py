import matplotlib.pyplot as plt
import numpy as np
import pytest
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
        hs.plot.curves(results)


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
