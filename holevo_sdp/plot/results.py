"""What the figures read from the Dataset of a sweep."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.catalogue import BOUNDS, bound_names
from holevo_sdp.errors import ModelError

if TYPE_CHECKING:
    import xarray as xr

Scale = Literal["linear", "log"]

# Steps count as geometric if their logarithms differ by less than this, which allows for values typed to four digits.
_STEP_SPREAD = 1e-3


def axes_of(results: "xr.Dataset") -> list[str]:
    """In the order of the grid."""
    if not hasattr(results, "data_vars"):
        raise ModelError(f"Expected the Dataset of a sweep, but got {type(results).__name__}.")
    if not results.data_vars:
        raise ModelError("This Dataset has no variable to draw.")
    return [str(axis) for axis in next(iter(results.values())).dims]


def with_axes(results: "xr.Dataset", count: int) -> tuple["xr.Dataset", list[str]]:
    """The sweep, sorted along its `count` axes. Further axes may have only one value."""
    axes = axes_of(results)
    for axis in axes[::-1]:
        if len(axes) > count and results.sizes[axis] == 1:
            results = results.squeeze(axis)
            axes.remove(axis)
    if len(axes) != count:
        remedy = "Fix the others with results.sel(...)." if len(axes) > count else "Give the grid a list for each."
        needed = "one axis" if count == 1 else f"{count} axes"
        raise ModelError(f"This plot needs {needed}, but the sweep has {axes}. {remedy}")
    results = results.sortby(axes)
    # An infinite value, such as T2 = inf, has no place on a scale, so its axis is drawn as a list of labels.
    endless = [axis for axis in axes if results[axis].dtype.kind == "f" and np.isinf(results[axis]).any()]
    return results.assign_coords({axis: [f"{value:g}" for value in results[axis].values] for axis in endless}), axes


def chosen(results: "xr.Dataset", bounds: str | Iterable[str] | None) -> list[str]:
    """The labels asked for. By default they are all that have a bracket or are the name of a bound."""
    numeric = [str(name) for name, variable in results.data_vars.items() if variable.dtype.kind == "f"]
    bracketed = [name for name in numeric if f"{name}_lower" in numeric and f"{name}_upper" in numeric]
    ends = {f"{name}_{end}" for name in numeric for end in ("lower", "upper")}
    labels = [name for name in numeric if name in bracketed or name not in ends]
    if bounds is None:
        known = [name for name in BOUNDS if name in labels]
        own = [name for name in bracketed if name not in BOUNDS]
        bounds = (known + own) or labels
    return bound_names(bounds, among=labels)


def finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)


def value_scale(values: Array) -> Scale:
    known = values[~np.isnan(values)]
    return "log" if known.size and 0 < 50 * known.min() < known.max() else "linear"


def axis_scale(points: Array) -> Scale:
    """Logarithmic for values in geometric steps."""
    is_wide = points.dtype.kind == "f" and len(points) > 2 and 0 < 10 * points[0] <= points[-1]
    return "log" if is_wide and np.ptp(np.diff(np.log(points))) < _STEP_SPREAD else "linear"
