"""Bounds along one axis of a sweep."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import WIDEST_GAP
from holevo_sdp.errors import ModelError
from holevo_sdp.plot.results import axes_of, axis_scale, chosen, finite, value_scale, with_axes
from holevo_sdp.plot.style import HEIGHT, LABEL_LENGTH, WIDTH, Style, axes_or_new, literal, styles_for

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# Curves hide each other if they differ by less than this share of their value, which is about the width of a line.
_SAME_CURVE = 0.005
_MARKERS_PER_CURVE = 5
# In points. Markers that must share a place take the next size, so that each shows as a ring around the last.
_MARKER_SIZES = (5, 8, 11, 14, 17, 20)
_MARKER_SIZE = _MARKER_SIZES[0]

# Pale enough for the lines to show through a band.
_BAND_OPACITY = 0.25
# The share of the height that is kept free, so that an open band shows above the highest curve too.
_HEADROOM = 0.15
# An open band ends this many heights above the axes, so that it stays open if the user widens the view.
_OPEN_BAND_HEIGHTS = 100

# Viridis is too pale for a line beyond this.
_PALEST_SHADE = 0.85
# A second axis with more values gets a colour bar in place of entries in the legend.
_MOST_LEGEND_VALUES = 8
# The characters that fit in one row of the legend, and those that the sample of a line takes up.
_LEGEND_LENGTH, _SAMPLE_LENGTH = 57, 7
# Inches that a new figure grows by for each row of a legend above it.
_LEGEND_ROW = 0.18


class _Curve(NamedTuple):
    style: Style
    value: Array
    lower: Array
    upper: Array


def curves(
    results: "xr.Dataset", bounds: str | Iterable[str] | None = None, *, by: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the bounds along one axis of a sweep, once for each value of a second axis if it has one.

    Each bound has its own dashes and markers. The markers of different curves take turns, so that curves which coincide
    all stay visible. An open bracket is a band, which runs off the top where its upper end is infinite. Failed and
    infinite values leave a gap.

    Parameters
    ----------
    results : xarray.Dataset
        What `sweep` returned, with one or two axes. Fix any others with `results.sel`.
    bounds : str or iterable of str, optional
        The names of bounds, or labels of your own, which are shown as plain text. By default all that the sweep has.
    by : str, optional
        Of two axes, the one whose values each get a colour. By default the one with fewer values, or else the second.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one line for each bound and each value of `by`.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> grid = {"transmission": [0.3, 0.5, 0.7], "photons": [2, 4]}
    >>> results = hs.sweep(hs.examples.phase_and_loss, grid, ["sld", "holevo"])
    >>> ax = hs.plot.curves(results.sel(photons=4))
    >>> [line.get_label() for line in ax.lines]
    ['SLD', 'Holevo']
    >>> ax = hs.plot.curves(results, "holevo", by="photons")
    >>> [line.get_label() for line in ax.lines]
    ['Holevo, photons = 2', 'Holevo, photons = 4']
    """
    results, across, by = _with_roles(results, by)
    styles = styles_for(chosen(results, bounds))
    if by is None:
        drawn = [_curve(results, name, style) for name, style in styles.items()]
    else:
        drawn = _curves_by(results, by, styles)
    is_new_figure = ax is None
    ax = axes_or_new(ax)
    # What the user drew before keeps its place in the legend.
    entries = ax.get_legend_handles_labels()[0]
    x = results[across].values
    _draw_lines(ax, x, drawn)
    if x.dtype.kind in "iu":
        ax.locator_params(axis="x", integer=True)
    if axis_scale(x) == "log":
        ax.set_xscale("log")
    ax.set_yscale(value_scale(np.array([curve.value for curve in drawn])))
    ax.set(xlabel=across, ylabel=_cost_label(results))
    _draw_bands(ax, x, drawn)
    if by is None:
        entries += [_sample(style) for style in styles.values()]
    else:
        entries += [_sample(style._replace(color="black")) for style in styles.values()]
        entries += _colour_key(ax, by, results[by].values)
    _draw_legend(ax, entries, is_new_figure)
    return ax


def _with_roles(results: "xr.Dataset", by: str | None) -> tuple["xr.Dataset", str, str | None]:
    """The sweep, its axis that runs across, and the one that sets the colours."""
    axes = axes_of(results)
    if by is None:
        varying = [axis for axis in axes if results.sizes[axis] > 1]
        if len(varying) < 2:
            results, (across,) = with_axes(results, 1)
            return results, across, None
        by = min(reversed(varying), key=lambda axis: results.sizes[axis])
    if by not in axes:
        raise ModelError(f"by is {by!r}, but the axes of the sweep are {axes}.")
    # Of the axes with one value the last are dropped, so `by` goes first.
    results, (_, across) = with_axes(results.transpose(by, ...), 2)
    return results, across, by


def _curve(results: "xr.Dataset", name: str, style: Style) -> _Curve:
    value = results[name]
    lower = results.get(f"{name}_lower", value)
    upper = results.get(f"{name}_upper", value)
    return _Curve(style, finite(value.values), finite(lower.values), upper.values)


def _curves_by(results: "xr.Dataset", by: str, styles: dict[str, Style]) -> list[_Curve]:
    values = results[by].values
    colors = _shades(len(values))
    drawn = []
    for index, text in enumerate(_as_texts(values)):
        part = results.isel({by: index})
        for name, style in styles.items():
            label = f"{style.label}, {by} = {text}"
            drawn.append(_curve(part, name, style._replace(label=label, color=colors[index])))
    return drawn


def _shades(count: int) -> list[str]:
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    return [to_hex(colormaps["viridis"](share)) for share in np.linspace(0, _PALEST_SHADE, count)]


def _as_texts(values: Array) -> list[str]:
    if values.dtype.kind == "f":
        short = [f"{value:g}" for value in values]
        if len(set(short)) == len(short):
            return short
    return [str(value) for value in values]


def _draw_lines(ax: "Axes", x: Array, drawn: list[_Curve]) -> None:
    values = np.array([curve.value for curve in drawn])
    for index, curve in enumerate(drawn):
        marked, size = _markers(values, index)
        ax.plot(x, curve.value, markevery=marked.tolist(), markersize=size, **curve.style.marked_line())


def _sample(style: Style) -> "Line2D":
    """A line without points, for the legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], markersize=_MARKER_SIZE, **style.marked_line())


def _markers(values: Array, index: int) -> tuple[Array, int]:
    """Which points of the curve `values[index]` have a marker, and its size."""
    own = values[index]
    is_shown = ~np.isnan(own)
    is_close = np.isclose(values, own, rtol=_SAME_CURVE, atol=0)
    # Curves that only cross do not hide each other.
    twins = np.flatnonzero(2 * is_close.sum(axis=1) > is_shown.sum())
    turn = np.count_nonzero(twins < index)
    turns = max(len(twins), 1)
    if is_shown.sum() < 2 * turns:
        return is_shown, _MARKER_SIZES[turn % len(_MARKER_SIZES)]
    step = max(turns, int(is_shown.sum()) // _MARKERS_PER_CURVE)
    marked = _isolated(is_shown)
    marked[np.flatnonzero(is_shown)[turn * step // turns :: step]] = True
    return marked, _MARKER_SIZE


def _isolated(is_shown: Array) -> Array:
    """The points that no line or band reaches, because both their neighbours are missing."""
    padded = np.pad(is_shown, 1)
    return is_shown & ~padded[:-2] & ~padded[2:]


def _draw_bands(ax: "Axes", x: Array, drawn: list[_Curve]) -> None:
    wide = [curve for curve in drawn if _is_wide(curve).any()]
    for curve in wide:
        ends = np.concatenate([curve.lower, finite(curve.upper)])
        ax.update_datalim(np.column_stack([np.zeros_like(ends), ends]), updatex=False)
    if any((np.isposinf(curve.upper) & _is_wide(curve)).any() for curve in wide):
        ax.set_ymargin(_HEADROOM)
    ax.autoscale_view()
    bottom, top = sorted(ax.get_ylim())
    ceiling = top + _OPEN_BAND_HEIGHTS * (top - bottom)
    extent = ax.dataLim.frozen()
    for curve in wide:
        _fill(ax, x, curve, finite(curve.upper))
        _fill(ax, x, curve, np.where(np.isposinf(curve.upper), ceiling, np.nan))
    # The view must not grow to the ceiling.
    ax.dataLim.set(extent)
    ax.autoscale_view()


def _fill(ax: "Axes", x: Array, curve: _Curve, upper: Array) -> None:
    """A band from the curve's lower end to `upper`, wherever both are known. A lone point gets a bar."""
    is_known = np.isfinite(curve.lower) & np.isfinite(upper)
    color = curve.style.color
    if is_known.any():
        ax.fill_between(x, curve.lower, upper, color=color, alpha=_BAND_OPACITY, linewidth=0)
    alone = _isolated(is_known)
    if alone.any():
        ax.vlines(x[alone], curve.lower[alone], upper[alone], color, alpha=_BAND_OPACITY, linewidth=_MARKER_SIZE)


def _is_wide(curve: _Curve) -> Array:
    return curve.upper - curve.lower > WIDEST_GAP * np.abs(curve.lower)


def _cost_label(results: "xr.Dataset") -> str:
    if "interest" not in results.attrs:
        return "bound"
    interest = str(results.attrs["interest"])
    if len(interest) > 2 * LABEL_LENGTH:
        interest = f"{len(interest.split(', '))} parameters"
    label = f"bound on the error in {interest}"
    return literal(label) if len(label) <= LABEL_LENGTH else f"bound on the error in\n{literal(interest)}"


def _colour_key(ax: "Axes", by: str, values: Array) -> list["Artist"]:
    """Entries for the legend that explain the colours. If there are too many, a colour bar is drawn instead."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, Normalize
    from matplotlib.patches import Patch

    count = len(values)
    texts, colors = _as_texts(values), _shades(count)
    if count <= _MOST_LEGEND_VALUES:
        return [Patch(color=color, label=literal(f"{by} = {text}")) for text, color in zip(texts, colors, strict=True)]
    scale = ScalarMappable(Normalize(0, count), ListedColormap(colors))
    bar = ax.figure.colorbar(scale, ax=ax, label=by)
    ticked = range(0, count, math.ceil(count / _MOST_LEGEND_VALUES))
    bar.set_ticks([index + 1 / 2 for index in ticked], labels=[literal(texts[index]) for index in ticked])
    return []


def _draw_legend(ax: "Axes", entries: list["Artist"], is_new_figure: bool) -> None:
    """A short legend goes inside the axes, and a longer one above them, where it covers no curve."""
    if len(entries) <= 3:
        ax.legend(handles=entries, frameon=False, fontsize="small")
        return
    labels = [str(entry.get_label()).split("\n") for entry in entries]
    longest = max(len(line) for label in labels for line in label)
    columns = max(_LEGEND_LENGTH // (longest + _SAMPLE_LENGTH), 1)
    ax.legend(
        handles=entries,
        frameon=False,
        fontsize="small",
        loc="lower right",
        bbox_to_anchor=(1, 1),
        borderaxespad=0,
        ncols=columns,
        columnspacing=1,
    )
    if is_new_figure:
        rows = math.ceil(sum(map(len, labels)) / columns)
        ax.figure.figure.set_size_inches(WIDTH, HEIGHT + _LEGEND_ROW * rows)
