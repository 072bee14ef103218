"""Figures on matplotlib. Each draws on `ax`, or on a new figure of one column's width, and returns the axes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import WIDEST_GAP
from holevo_sdp.bounds.catalogue import BOUNDS, bound_names
from holevo_sdp.bounds.question import Question
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, state_of
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Interest, parameter_indices

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

# Bounds often coincide, so each has its own dashes as well as a colour that colour-blind readers can tell apart.
_STYLES: dict[str, dict[str, Any]] = {
    "sld": {"label": "SLD", "color": "#555555", "linestyle": (0, (1, 1.2)), "zorder": 2.6},
    "rld": {"label": "RLD", "color": "#009E73", "linestyle": (0, (3, 3)), "zorder": 2.5},
    "holevo": {"label": "Holevo", "color": "#0072B2", "linestyle": "-", "zorder": 2.2},
    "gill_massar": {"label": "Gill-Massar", "color": "#CC79A7", "linestyle": (0, (4, 2, 1, 2)), "zorder": 2.4},
    "nagaoka_hayashi": {"label": "Nagaoka-Hayashi", "color": "#D55E00", "linestyle": (0, (5, 2.5)), "zorder": 2.3},
    "most_informative": {"label": "Most informative", "color": "#E69F00", "linewidth": 2.8, "zorder": 2.1},
}


def curves(results: "xr.Dataset", bounds: str | Iterable[str] | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """The bounds along a `sweep` with one axis, with open brackets as bands. Cut a larger one with `results.sel`."""
    results, (axis,) = _with_axes(results, 1)
    names, ax = _chosen(results, bounds), _axes(ax)
    x = results[axis].values
    marker: dict[str, Any] = {"marker": "o", "markersize": 3} if x.dtype.kind != "f" or len(x) < 8 else {}
    for name in names:
        lower, upper = _finite(results[name]), _finite(results.get(f"{name}_upper", results[name]))
        ax.plot(x, lower, **_STYLES[name], **marker)
        if (upper > lower * (1 + WIDEST_GAP)).any():
            ax.fill_between(x, lower, upper, color=_STYLES[name]["color"], alpha=0.25, linewidth=0)
    if x.dtype.kind in "iu":
        ax.locator_params(axis="x", integer=True)
    ax.set(xlabel=axis, ylabel=_cost_label(results))
    if _axis_scale(x) == "log":
        ax.set_xscale("log")
    ax.set_yscale(_value_scale(np.array([_finite(results[name]) for name in names])))
    above: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3, "columnspacing": 1}
    ax.legend(frameon=False, fontsize="small", **above if len(names) > 3 else {})
    return ax


def heatmap(
    results: "xr.Dataset", bound: str = "holevo", *, over: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """One bound on a `sweep` with two axes, or its ratio `over` another. Failed and infinite points stay grey."""
    results, (across, up) = _with_axes(results, 2)
    names, ax = _chosen(results, [bound] if over is None else [bound, over]), _axes(ax)
    values = _finite(results[bound] if over is None else results[bound] / results[over])
    labels = [_STYLES[name]["label"] for name in names]
    x, y = results[across].values, results[up].values
    mesh = ax.pcolormesh(_cell_edges(x), _cell_edges(y), values.T, norm=_value_scale(values), rasterized=True)
    ax.set(xlabel=across, ylabel=up, xscale=_axis_scale(x), yscale=_axis_scale(y), facecolor="0.85")
    for points, axis in ((x, ax.xaxis), (y, ax.yaxis)):
        if points.dtype.kind not in "fiu":
            axis.set_ticks(range(len(points)), map(str, points))
    ax.figure.colorbar(mesh, ax=ax, label=f"{labels[0]} bound" if over is None else " / ".join(labels))
    return ax


def tradeoff(
    model: AnyModel, bounds: str | Iterable[str] | None = None, *, interest: Interest = None, ax: "Axes | None" = None
) -> "Axes":
    """The least variance of one of two wanted parameters, against that of the other. Each bound forbids all below it.

    The default `bounds` are SLD, Holevo and, for a state of finite dimension, Nagaoka-Hayashi.
    """
    state_of(model)
    wanted = parameter_indices(model.names, interest)
    if len(wanted) != 2 or model.batch_shape:
        raise ModelError("A trade-off needs a model at one point, and two parameters of interest.")
    usual = ["sld", "holevo", "nagaoka_hayashi"] if isinstance(model, Model) else ["sld", "holevo"]
    names = bound_names(usual if bounds is None else bounds)

    def cost(name: str, weight: Array) -> float:
        return float(BOUNDS[name](Question.pose(model, weight, wanted, None)))

    least = np.array([cost("sld", weight) for weight in np.eye(2)])
    if not (np.isfinite(least) & (least > 0)).all():
        raise ModelError(
            f"There is no trade-off: the two parameters' own SLD bounds are {least[0]:g} and {least[1]:g}."
        )
    shares = np.sin(np.linspace(0, np.pi / 2, 61)) ** 2
    weights, ax, reach = np.column_stack([1 - shares, shares]) / least, _axes(ax), [1.0]
    for name in names:
        # Each weight forbids a half plane, and neighbouring ones meet in a corner of the allowed region.
        costs = np.array([cost(name, weight) for weight in weights])
        pairs = np.stack([weights[:-1], weights[1:]], axis=1), np.column_stack([costs[:-1], costs[1:]])[..., None]
        corners = np.linalg.solve(*pairs)[..., 0]
        ax.plot(*np.vstack([corners[0] * [1, 1e3], corners, corners[-1] * [1e3, 1]]).T, **_STYLES[name])
        reach += [costs[0], costs[len(costs) // 2], costs[-1]]
    limits = np.outer(least, min(reach) + (max(reach) - min(reach) + 0.1) * np.array([-0.2, 3.5]))
    labels = [f"variance of {model.names[index]}" for index in wanted]
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=labels[0], ylabel=labels[1])
    ax.legend(frameon=False, fontsize="small", loc="upper right")
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(4.2, 3.1), layout="constrained")[1] if ax is None else ax


def _with_axes(results: "xr.Dataset", count: int) -> tuple["xr.Dataset", list[str]]:
    if not hasattr(results, "data_vars"):
        raise ModelError(f"Expected the Dataset of a sweep, but got {type(results).__name__}.")
    results = results.squeeze() if len(results.sizes) > count else results
    axes = [str(axis) for axis in next(iter(results.values())).dims]
    if len(axes) != count:
        raise ModelError(
            f"This plot needs {count} axes, but the sweep has {axes}. Fix the others with results.sel(...)."
        )
    results = results.sortby(axes)
    # An infinite value, such as T2 = inf, has no place on a scale, so its axis is drawn as a list of labels.
    endless = [axis for axis in axes if results[axis].dtype.kind == "f" and np.isinf(results[axis]).any()]
    return results.assign_coords({axis: [f"{value:g}" for value in results[axis].values] for axis in endless}), axes


def _chosen(results: "xr.Dataset", bounds: str | Iterable[str] | None) -> list[str]:
    present = [name for name in BOUNDS if name in results]
    return bound_names(present if bounds is None else bounds, among=present)


def _finite(variable: "xr.DataArray") -> Array:
    return np.where(np.isfinite(variable.values), variable.values, np.nan)


def _cost_label(results: "xr.Dataset") -> str:
    return f"bound on the error in {results.attrs['interest']}" if "interest" in results.attrs else "bound"


def _value_scale(values: Array) -> str:
    known = values[~np.isnan(values)]
    return "log" if known.size and 0 < 50 * known.min() < known.max() else "linear"


def _axis_scale(points: Array) -> str:
    """Logarithmic for values in geometric steps."""
    is_wide = points.dtype.kind == "f" and len(points) > 2 and 0 < 10 * points[0] <= points[-1]
    return "log" if is_wide and np.ptp(np.diff(np.log(points))) < 1e-3 else "linear"


def _cell_edges(points: Array) -> Array:
    if _axis_scale(points) == "log":
        return np.exp(_cell_edges(np.log(points) - np.log(points[0]))) * float(points[0])
    centres = points if points.dtype.kind in "fiu" else np.arange(len(points))
    padded = np.pad(centres, 1, "reflect", reflect_type="odd") if len(points) > 1 else centres + np.arange(-1, 2)
    return (padded[1:] + padded[:-1]) / 2
