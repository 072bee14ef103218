"""The public sweep: from a grid to a Dataset."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.channels.channel import Channel
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.geometry.target import Weight, make_target
from holevo_sdp.models.base import AnyModel, BaseModel
from holevo_sdp.models.families.family import Family, source_of
from holevo_sdp.models.inputs import as_finite_real, shape_of
from holevo_sdp.models.names import Interest
from holevo_sdp.progress import progress_bar
from holevo_sdp.sweeps.checkpoint import Checkpoint
from holevo_sdp.sweeps.columns import Column, Columns, read_columns
from holevo_sdp.sweeps.execution import HasExecutor, as_executor, finished_chunks
from holevo_sdp.sweeps.job import Chunk, Job

if TYPE_CHECKING:
    import xarray as xr

MAX_POINTS = 2 * 10**7

# So many points are tried for a first model, against which the weight and the interest are checked.
_FIRST_TRIES = 8


def sweep(
    family: Family | Callable[..., AnyModel | Channel],
    grid: Mapping[str, Any],
    bounds: Columns = ("sld", "holevo"),
    weight: Weight = None,
    *,
    interest: Interest = None,
    executor: Executor | HasExecutor | None = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
    solver: SolverName = "auto",
    tol: float | None = None,
) -> "xr.Dataset":
    """Compute bounds on Tr(W Cov) at every point of a grid.

    Parameters
    ----------
    family : Family or callable
        A `Family`, or any function that returns a model or a `Channel`. The dimension may change along the grid. For a
        channel, a bound's name stands for its `channel_bound` in one use.
    grid : dict
        For parameters and settings, a list of values, which becomes an axis, or one value. Values that are no real
        numbers or strings are labelled 0, 1, ... A vector is a list too, so give a setting's one vector as [vector].
    bounds : str, list of str, or dict
        Some of "sld", "rld", "holevo", "gill_massar", "nagaoka_hayashi" and "most_informative". Or a dict from a label
        to such a name, to a POVM, or to a function from the model of one point to a `Bound`, or from its channel to a
        `Bound` or a `Scaling`. That function is given nothing else: not `weight`, `interest`, `solver` or `tol`.
    weight : array_like or dict, optional
        W in the cost Tr(W Cov): a positive semidefinite matrix (K, K), its diagonal, or a dict from each wanted
        parameter's name to a number. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance. The name of a vector
        parameter stands for all its entries.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Who computes the points; by default this process.
    checkpoint : str or path, optional
        A file that keeps the finished points. The same call goes on from there.
    progress : bool
        Whether long work shows a bar in a terminal or notebook.
    solver : {"auto", "clarabel", "scs"}
        "auto" for each named bound's own method, or the solver for its SDP in cvxpy.
    tol : float, optional
        The relative width that the named bounds should reach; by default each one's own.

    Returns
    -------
    xarray.Dataset
        For each bound the variables NAME, NAME_lower and NAME_upper; and the texts `error` and `note`. A point that
        fails holds NaN, and its message in `error`.

    Raises
    ------
    ModelError
        If the grid, the bounds, the weight or the interest is at fault, or the checkpoint is another sweep's.
    TooLargeError
        If the grid has over 20 million points.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> results = hs.sweep(hs.examples.bloch_qubit, {"x": 0, "y": 0, "z": [0, 0.3, 0.6]}, interest=["x", "y"])
    >>> print(results["holevo"].values.round(4))  # 2 + 2 z
    [2.  2.6 3.2]
    """
    check_settings(solver, tol)
    executor = as_executor(executor)
    job = _job(family, grid, read_columns(bounds), weight, interest, solver, tol)
    wanted: dict[str, None] = {}
    ends, is_done = np.full((job.size, len(job.bounds), 2), np.nan), np.zeros(job.size, bool)
    errors, notes = np.full((2, job.size), "", object)

    def record(chunk: Chunk) -> None:
        wanted.update(dict.fromkeys(chunk.wanted))
        ends[chunk.points], is_done[chunk.points] = chunk.ends, True
        errors[list(chunk.errors)], notes[list(chunk.notes)] = list(chunk.errors.values()), list(chunk.notes.values())

    with ExitStack() as stack:
        kept = None if checkpoint is None else stack.enter_context(closing(Checkpoint(checkpoint, job)))
        for chunk in kept.resume() if kept else ():
            record(chunk)
        bar = stack.enter_context(progress_bar("Sweep", job.size, int(is_done.sum()), progress))
        for chunk in stack.enter_context(closing(finished_chunks(job, _spans(job, is_done.copy()), executor))):
            record(chunk)
            if kept:
                kept.store(chunk)
            bar.update(len(chunk.ends))
    return _dataset(job, grid, ends, errors, notes, list(wanted))


def _job(
    family: Family | Callable[..., AnyModel | Channel],
    grid: Mapping[str, Any],
    columns: list[Column],
    weight: Weight,
    interest: Interest,
    solver: str,
    tol: float | None,
) -> Job:
    """Faults of the grid, the weight and the interest are refused here, and not at every point."""
    if not isinstance(grid, Mapping):
        raise ModelError(f"grid must be a dict from names to values, but is {type(grid).__name__}.")
    is_family = isinstance(family, Family)
    source = source_of(family if isinstance(family, Family) else Family(family, list(grid) or None))
    source = replace(source, finished=(BaseModel, Channel))
    shapes = source.arguments.shapes if is_family else {}
    axes = {name: _items(value) for name, value in grid.items() if _is_axis(value, shapes.get(name, ()))}
    point = source.arguments.point(**{**grid, **axes})
    for name, shape in shapes.items():  # a family's parameters are real numbers
        values = as_finite_real(point[name], f"The parameter {name!r}").values
        if values.shape[name in axes :] != shape:
            raise ModelError(f"The parameter {name!r} has shape {values.shape}, but needs one value or a list of them.")
        if name in axes:
            axes[name] = list(values) if shape else values.tolist()
        else:
            point[name] = values if shape else values.item()
    taken = {"error", "note"} | {f"{column.label}{end}" for column in columns for end in ("", "_lower", "_upper")}
    if clash := [name for name in grid if name in taken]:
        raise ModelError(f"The result has a variable {clash[0]!r} of its own. Rename that argument of the function.")
    if isinstance(interest, Iterator):
        interest = list(interest)
    fixed = {name: value for name, value in point.items() if name not in axes}
    job = Job(source, axes, fixed, columns, weight, interest, solver, tol)
    if not job.size:
        raise ModelError(f"The grid is empty: its shape is {job.shape}.")
    if job.size > MAX_POINTS:
        raise TooLargeError(f"The grid has {job.size:,} points; the limit is {MAX_POINTS:,}. Sweep it in parts.")
    _check_question(job, is_family)
    return job


def _check_question(job: Job, is_family: bool) -> None:
    """A function that returns models has their parameters, which only a call can show."""
    names = job.source.arguments.names
    if is_family:
        with suppress(ModelError):
            make_target(names, (), job.weight, job.interest, None)
            return
    for point in job.points(job.stretch(0, min(job.size, _FIRST_TRIES))):
        try:
            value = job.source.function(**point)
        except Exception:  # it will be this point's error
            continue
        if not (is_family or isinstance(value, job.source.finished)):
            raise ModelError(
                f"The function returns {type(value).__name__}, but a sweep needs a Model or a Channel. If that is a "
                "state, wrap the function: Family(f)."
            )
        make_target(
            value.names if isinstance(value, job.source.finished) else names, (), job.weight, job.interest, None
        )
        return


def _is_axis(value: Any, shape: tuple[int, ...]) -> bool:
    """For an argument that is a vector parameter of this `shape`, or any other for ()."""
    if shape:
        return len(shape_of(value)) > len(shape)
    return isinstance(value, list | tuple | range) or len(shape_of(value)) == 1


def _items(axis: Any) -> list[Any]:
    return list(np.asarray(axis).tolist() if hasattr(axis, "shape") else axis)


def _spans(job: Job, is_done: Array) -> Iterator[tuple[int, int]]:
    """Stretches of open points. They are long enough to batch, and do not depend on who computes them."""
    is_slow = any(column.function or column.name in ("nagaoka_hayashi", "most_informative") for column in job.columns)
    length = min(-(-job.size // 128), 128) if is_slow else min(-(-job.size // 32), 2048)
    for first, last in np.flatnonzero(np.diff(is_done, prepend=True, append=True)).reshape(-1, 2).tolist():
        yield from ((start, min(start + length, last)) for start in range(first, last, length))


def _dataset(
    job: Job, grid: Mapping[str, Any], ends: Array, errors: Array, notes: Array, wanted: list[str]
) -> "xr.Dataset":
    import xarray as xr

    columns: dict[str, Array] = {}
    for name, (lower, upper) in zip(job.bounds, ends.transpose(1, 2, 0), strict=True):
        columns |= {name: lower.copy(), f"{name}_lower": lower, f"{name}_upper": upper}
    columns |= {"error": errors, "note": notes}
    coordinates: dict[str, Any] = {}
    for name in grid:
        coordinates |= _coordinates(name, job.axes[name] if name in job.axes else [job.fixed[name]], name in job.axes)
    return xr.Dataset(
        {name: (tuple(job.axes), values.reshape(job.shape)) for name, values in columns.items()},
        coordinates,
        {"interest": ", ".join(wanted)},
    )


def _coordinates(name: str, values: list[Any], is_axis: bool) -> dict[str, Any]:
    """In the types that netCDF can hold."""
    parts: dict[str, Array] = {}
    if all(map(np.isscalar, values)):
        array = np.array(values)
        if array.dtype == object:  # such as fractions
            array = np.array([float(value) if isinstance(value, Real) else str(value) for value in values])
        parts = {f"{name}_real": array.real, f"{name}_imag": array.imag} if np.iscomplexobj(array) else {name: array}
    if not is_axis:
        return {label: part[0] for label, part in parts.items()}
    return {name: range(len(values))} | {label: (name, part) for label, part in parts.items()}
