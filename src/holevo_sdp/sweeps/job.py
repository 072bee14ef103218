"""What a sweep computes, and the work on one stretch of its points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import BOUNDS
from holevo_sdp.bounds.question import Question
from holevo_sdp.models.base import BaseModel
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

    def run(self, start: int, stop: int) -> Chunk:
        positions = np.unravel_index(np.arange(start, stop), self.shape or 1)
        points = [self.fixed.copy() for _ in range(start, stop)]
        for (name, values), along in zip(self.axes.items(), positions, strict=False):
            for point, position in zip(points, along.tolist(), strict=True):
                point[name] = values[position]
        ends = np.full((len(points), len(self.bounds), 2), np.nan)
        notes: dict[int, str] = {}
        failures: dict[int, Exception] = {}
        for indices, model in survey(self.family, points, failures):
            question = Question.pose(model, self.weight, self.interest, None)
            for column, name in enumerate(self.bounds):

                def bound_at(some: Array, name: str = name, whole: Question = question) -> Bound:
                    if len(some) < len(whole.matrix):
                        whole = Question.pose(self._model(points, some), self.weight, self.interest, None)
                    return BOUNDS[name](whole, self.solver)

                for solved, bound in isolated(bound_at, indices, failures):
                    ends[solved, column] = np.column_stack([bound.lower, bound.upper])
                    noted = np.flatnonzero(np.ravel(bound.note) != "")
                    notes.update(zip((start + solved[noted]).tolist(), np.ravel(bound.note)[noted], strict=True))
        errors = {start + index: f"{type(error).__name__}: {error}" for index, error in failures.items()}
        return Chunk(start, ends, errors, notes)

    def _model(self, points: list[Point], indices: Array) -> BaseModel:
        chosen = [points[index] for index in indices.tolist()]
        return self.family.model(chosen, self.family.states(chosen), indices.shape)
