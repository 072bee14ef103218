"""What a sweep computes, and the work on one stretch of its points."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import BOUNDS
from holevo_sdp.bounds.channel_bound import channel_bound
from holevo_sdp.bounds.channel_scaling import Scaling
from holevo_sdp.bounds.measured import measurement_bound
from holevo_sdp.bounds.question import Question
from holevo_sdp.channels.channel import Channel
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.families.arguments import Point
from holevo_sdp.models.families.source import Source
from holevo_sdp.models.families.survey import isolated, survey
from holevo_sdp.models.model import require_matrices
from holevo_sdp.models.names import Interest, parameter_indices
from holevo_sdp.sweeps.columns import Column


class Chunk(NamedTuple):
    """The `ends` (points, bounds, 2) from the flat index `start` on, messages by flat index, and who was `wanted`."""

    start: int
    ends: Array
    errors: dict[int, str]
    notes: dict[int, str]
    wanted: tuple[str, ...] = ()

    @property
    def points(self) -> slice:
        return slice(self.start, self.start + len(self.ends))

    def between(self, start: int, stop: int) -> "Chunk":
        errors, notes = (
            {index: texts[index] for index in range(start, stop) if index in texts}
            for texts in (self.errors, self.notes)
        )
        return Chunk(start, self.ends[start - self.start : stop - self.start], errors, notes, self.wanted)


class Stretch(NamedTuple):
    """The points from the flat index `start` to `stop`, by the `values` that each axis has at them."""

    start: int
    stop: int
    values: dict[str, list[Any]]


@dataclass(frozen=True)
class Job:
    """The product of the `axes`, with the other arguments `fixed`."""

    source: Source
    axes: Mapping[str, list[Any]]
    fixed: Point
    columns: list[Column]
    weight: Any
    interest: Interest
    solver: str
    tol: float | None

    @property
    def bounds(self) -> list[str]:
        return [column.label for column in self.columns]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def stretch(self, start: int, stop: int) -> Stretch:
        positions = np.unravel_index(np.arange(start, stop), self.shape or 1)
        axes = zip(self.axes.items(), positions, strict=False)
        return Stretch(start, stop, {name: [values[at] for at in along.tolist()] for (name, values), along in axes})

    def points(self, stretch: Stretch) -> list[Point]:
        """It needs no `axes`, so a worker can be spared them."""
        points = [self.fixed.copy() for _ in range(stretch.start, stretch.stop)]
        for name, values in stretch.values.items():
            for point, value in zip(points, values, strict=True):
                point[name] = value
        return points

    def run(self, stretch: Stretch) -> Chunk:
        points = self.points(stretch)
        ends = np.full((len(points), len(self.columns), 2), np.nan)
        notes, errors = _Messages(self.bounds), _Messages(self.bounds)
        without_model: dict[int, Exception] = {}
        wanted: tuple[str, ...] = ()
        for indices, model in survey(self.source, points, without_model):
            batch = _Batch(self, points, indices, model)
            for place, column in enumerate(self.columns):
                failures: dict[int, Exception] = {}
                for solved, bound in batch.solved(column, failures):
                    ends[solved, place] = np.column_stack([bound.lower, bound.upper])
                    texts = np.ravel(bound.note)
                    noted = np.flatnonzero(texts != "")
                    notes.add([column.label], dict(zip(solved[noted].tolist(), texts[noted].tolist(), strict=True)))
                errors.add([column.label], {index: described(error) for index, error in failures.items()})
            with suppress(ModelError):
                wanted = tuple(model.names[index] for index in parameter_indices(model.names, self.interest))
        errors.add(self.bounds, {index: described(error) for index, error in without_model.items()})
        return Chunk(stretch.start, ends, errors.joined(stretch.start), notes.joined(stretch.start), wanted)

    def failed(self, start: int, stop: int, error: BaseException) -> Chunk:
        ends = np.full((stop - start, len(self.bounds), 2), np.nan)
        return Chunk(start, ends, dict.fromkeys(range(start, stop), described(error)), {})


class _Batch:
    """The `model`, or the channel, at these `indices` of the `points`. Its named bounds share one question."""

    def __init__(self, job: Job, points: list[Point], indices: Array, model: Any) -> None:
        self._job, self._points, self._indices, self._model = job, points, indices, model

    def solved(self, column: Column, failures: dict[int, Exception]) -> Iterator[tuple[Array, Bound]]:
        """One bound at all indices, or at as many of them as allow it. A user's function sees one point at a time."""
        groups = [self._indices] if column.function is None else np.split(self._indices, len(self._indices))
        for group in groups:
            yield from isolated(lambda some: self._part(some, column)._bound(column, len(some)), group, failures)

    def _part(self, some: Array, column: Column) -> "_Batch":
        shape = some.shape if column.function is None else ()
        is_whole = column.function is None or not self._model.batch_shape or isinstance(self._model, Channel)
        if len(some) == len(self._indices) and is_whole:
            return self
        source, points = self._job.source, [self._points[index] for index in some.tolist()]
        return _Batch(self._job, self._points, some, source.model(points, source.values(points), shape))

    def _bound(self, column: Column, count: int) -> Bound:
        job = self._job
        if column.name is not None and isinstance(self._model, Channel):
            options: Any = {"interest": job.interest, "bound": column.name, "solver": job.solver, "tol": job.tol}
            bound: Any = channel_bound(self._model, job.weight, **options)
        elif column.name is not None:
            bound = threaded(self._named)(self._model, column.name)
        elif column.function is None:
            bound = measurement_bound(require_matrices(self._model), column.povm, job.weight, interest=job.interest)
        else:
            bound = column.function(self._model)
        if isinstance(bound, Scaling):
            bound = replace(bound.constant, note=f"The power is {bound.power}. {bound.constant.note}".strip())
        if not isinstance(bound, Bound):
            raise ModelError(f"bounds[{column.label!r}] must return a Bound, but returns {type(bound).__name__}.")
        if np.size(bound.lower) != count:
            raise ModelError(
                f"One point of the grid gives a batch of shape {np.shape(bound.lower)}. Make that an axis."
            )
        return bound

    def _named(self, model: AnyModel, name: str) -> Bound:
        options = {} if self._job.tol is None else {"tol": self._job.tol}
        return BOUNDS[name](self._question, self._job.solver, **options)

    @cached_property
    def _question(self) -> Question:
        return Question.pose(self._model, self._job.weight, self._job.interest, None)


class _Messages:
    """The texts at each point. One that does not hold for all `bounds` is led by the names of its own."""

    def __init__(self, bounds: list[str]) -> None:
        self._bounds = bounds
        self._names: dict[int, dict[str, list[str]]] = defaultdict(dict)

    def add(self, names: list[str], texts: dict[int, str]) -> None:
        for index, text in texts.items():
            self._names[index].setdefault(text, []).extend(names)

    def joined(self, start: int) -> dict[int, str]:
        return {
            start + index: " ".join(
                text if names == self._bounds else f"[{', '.join(names)}] {text}" for text, names in texts.items()
            )
            for index, texts in self._names.items()
        }


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
