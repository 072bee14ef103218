"""A family's models at many points, where a point that fails costs only itself."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.models.base import BaseModel
from holevo_sdp.models.families.family import Family, Point

Result = TypeVar("Result")

# States are gathered into a batch until they hold this many numbers.
_BATCH_NUMBERS = 2**17


def isolated(
    work: Callable[[Array], Result], indices: Array, failures: dict[int, Exception]
) -> Iterator[tuple[Array, Result]]:
    """Do `work` on all `indices` at once. Where it raises, halve them until the error has one index to go under."""
    try:
        result = work(indices)
    except Exception as error:  # the user's function may raise anything
        if len(indices) == 1:
            failures[int(indices[0])] = error
            return
    else:
        yield indices, result
        return
    for half in np.array_split(indices, 2):
        yield from isolated(work, half, failures)


def survey(family: Family, points: list[Point], failures: dict[int, Exception]) -> Iterator[tuple[Array, BaseModel]]:
    """Indices of `points` with their models as one batch. The other points' errors go into `failures`."""
    waiting: dict[tuple[int, ...], dict[int, Array]] = defaultdict(dict)
    for index, point in enumerate(points):
        try:
            state = family.state(point)
        except Exception as error:
            failures[index] = error
            continue
        waiting[state.shape][index] = state
        if len(waiting[state.shape]) * state.size >= _BATCH_NUMBERS:
            yield from _models(family, points, waiting.pop(state.shape), failures)
    for states in waiting.values():
        yield from _models(family, points, states, failures)


def _models(
    family: Family, points: list[Point], states: dict[int, Array], failures: dict[int, Exception]
) -> Iterator[tuple[Array, BaseModel]]:
    def stack(indices: Array) -> Array:
        return np.array([states[index] for index in indices.tolist()])

    def model(indices: Array) -> BaseModel:
        chosen = [points[index] for index in indices.tolist()]
        return family.model(chosen, stack(indices), indices.shape)

    # Differentiating is the expensive step, so what is no state is weeded out before it.
    valid = [np.array(list(states))]
    if family.derivative is None:
        valid = [indices for indices, _ in isolated(lambda part: family.check(stack(part)), valid[0], failures)]
    if valid:
        yield from isolated(model, np.concatenate(valid), failures)
