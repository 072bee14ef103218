"""A bound over two axes of a sweep."""

from typing import TYPE_CHECKING

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import WIDEST_GAP
from holevo_sdp.plot.results import axis_scale, chosen, finite, value_scale, with_axes
from holevo_sdp.plot.style import STYLES, axes_or_new, literal, styles_for

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


def heatmap(
    results: "xr.Dataset", bound: str | None = None, *, over: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw one bound, or the ratio of two, as colours over the two axes of a sweep.

    The first axis runs across and the second up. Failed and infinite points stay grey. The colours show the value,
    which is the lower end of its bracket, on a logarithmic scale if it spans more than a factor of 50.

    Parameters
    ----------
    results : xarray.Dataset
        What `sweep` returned, with two axes. Fix any others with `results.sel`.
    bound : str, optional
        The name of a bound, or a label of your own. By default "holevo", or the first that a sweep without it has.
    over : str, optional
        Another name or label, by which `bound` is divided.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that hold the map. The colour bar is beside them.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> grid = {"transmission": [0.3, 0.5, 0.7], "photons": [2, 4]}
    >>> results = hs.sweep(hs.examples.phase_and_loss, grid, ["sld", "holevo"])
    >>> ax = hs.plot.heatmap(results, "holevo", over="sld")
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('transmission', 'photons')
    """
    results, (across, up) = with_axes(results, 2)
    if bound is None:
        bound = "holevo" if "holevo" in results else chosen(results, None)[0]
    styles = styles_for(chosen(results, [bound] if over is None else [bound, over]))
    shown = results[bound]
    label = styles[bound].label
    if over is not None:
        shown = shown / results[over]
        label += f" / {styles[over].label}"
    elif bound in STYLES:
        label += " bound"
    values = finite(shown.transpose(up, across).values)
    x, y = results[across].values, results[up].values
    ax = axes_or_new(ax)
    mesh = ax.pcolormesh(_cell_edges(x), _cell_edges(y), values, norm=value_scale(values), rasterized=True)
    mesh.set_clim(*_colour_limits(values))
    ax.set(xlabel=across, ylabel=up, xscale=axis_scale(x), yscale=axis_scale(y), facecolor="0.85")
    for points, axis in ((x, ax.xaxis), (y, ax.yaxis)):
        if points.dtype.kind not in "fiu":
            axis.set_ticks(range(len(points)), map(str, points))
    ax.figure.colorbar(mesh, ax=ax, label=literal(label))
    return ax


def _colour_limits(values: Array) -> tuple[float, float]:
    """At least as wide as a bracket, or the ratio of two equal bounds would show its rounding errors as a pattern."""
    known = values[~np.isnan(values)]
    if not known.size:
        return 0, 1
    low, high = float(known.min()), float(known.max())
    margin = WIDEST_GAP * abs(high)
    if high - low < margin:
        return low - margin, high + margin
    return low, high


def _cell_edges(points: Array) -> Array:
    if axis_scale(points) == "log":
        return np.exp(_cell_edges(np.log(points) - np.log(points[0]))) * float(points[0])
    centres = points if points.dtype.kind in "fiu" else np.arange(len(points))
    padded = np.pad(centres, 1, "reflect", reflect_type="odd") if len(points) > 1 else centres + np.arange(-1, 2)
    return (padded[1:] + padded[:-1]) / 2
