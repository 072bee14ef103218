"""What a sweep computes, and the work on one stretch of its points."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import BOUNDS
from holevo_sdp.bounds.question import Question
from holevo_sdp.models.families.family import Family, Point
from holevo_sdp.models.families.survey import isolated, survey


class Chunk(NamedTuple):
    """The `ends` (points, bounds, 2) from the flat index `start` on, and messages by flat index."""

    start: int
    ends: Array
    errors: dict[int, str]
    notes: dict[int, str]

    @property
    def points(self) -> slice:
        return slice(self.start, self.start + len(self.ends))

    def between(self, start: int, stop: int) -> "Chunk":
        errors, notes = (
            {index: texts[index] for index in range(start, stop) if index in texts}
            for texts in (self.errors, self.notes)
        )
        return Chunk(start, self.ends[start - self.start : stop - self.start], errors, notes)


class Stretch(NamedTuple):
    """The points from the flat index `start` to `stop`, by the `values` that each axis has at them."""

    start: int
    stop: int
    values: dict[str, list[Any]]


@dataclass(frozen=True)
class Job:
    """The product of the `axes`, with the other arguments `fixed`."""

    family: Family
    axes: Mapping[str, list[Any]]
    fixed: Point
    bounds: list[str]
    weight: Any
    interest: list[int]
    solver: str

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

    def run(self, stretch: Stretch) -> Chunk:
        """It needs no `axes`, so a worker can be spared them."""
        points = [self.fixed.copy() for _ in range(stretch.start, stretch.stop)]
        for name, values in stretch.values.items():
            for point, value in zip(points, values, strict=True):
                point[name] = value
        ends = np.full((len(points), len(self.bounds), 2), np.nan)
        notes, errors = _Messages(self.bounds), _Messages(self.bounds)
        without_model: dict[int, Exception] = {}
        for indices, model in survey(self.family, points, without_model):
            question = Question.pose(model, self.weight, self.interest, None)
            for column, name in enumerate(self.bounds):
                failures: dict[int, Exception] = {}
                for solved, bound in self._solved(name, question, points, indices, failures):
                    ends[solved, column] = np.column_stack([bound.lower, bound.upper])
                    noted = np.flatnonzero(np.ravel(bound.note) != "")
                    notes.add([name], dict(zip(solved[noted].tolist(), np.ravel(bound.note)[noted], strict=True)))
                errors.add([name], {index: described(error) for index, error in failures.items()})
        errors.add(self.bounds, {index: described(error) for index, error in without_model.items()})
        return Chunk(stretch.start, ends, errors.joined(stretch.start), notes.joined(stretch.start))

    def failed(self, start: int, stop: int, error: BaseException) -> Chunk:
        ends = np.full((stop - start, len(self.bounds), 2), np.nan)
        return Chunk(start, ends, dict.fromkeys(range(start, stop), described(error)), {})

    def _solved(
        self, name: str, question: Question, points: list[Point], indices: Array, failures: dict[int, Exception]
    ) -> Iterator[tuple[Array, Bound]]:
        """One bound for the `question` at these `indices`, or for as many of them as allow it."""

        def bound_at(some: Array) -> Bound:
            if len(some) == len(indices):
                return BOUNDS[name](question, self.solver)
            model = self.family.model_at([points[index] for index in some.tolist()], some.shape)
            return BOUNDS[name](Question.pose(model, self.weight, self.interest, None), self.solver)

        return isolated(bound_at, indices, failures)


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
