"""A family's models at many points, where a point that fails costs only itself."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.models.base import AnyModel
from holevo_sdp.models.families.arguments import Point
from holevo_sdp.models.families.source import Source, Value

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


def survey(source: Source, points: list[Point], failures: dict[int, Exception]) -> Iterator[tuple[Array, AnyModel]]:
    """Indices of `points` with their models as one batch. The other points' errors go into `failures`.

    A model that the function returns comes alone, and as it is.
    """
    waiting: dict[tuple[int, ...], dict[int, Value]] = defaultdict(dict)
    for index, point in enumerate(points):
        try:
            value = source.value(point)
        except Exception as error:
            failures[index] = error
            continue
        if not isinstance(value, Value):
            yield np.array([index]), value
            continue
        shape = value.array.shape
        waiting[shape][index] = value
        if len(waiting[shape]) * value.array.size >= _BATCH_NUMBERS:
            yield from _models(source, points, waiting.pop(shape), failures)
    for values in waiting.values():
        yield from _models(source, points, values, failures)


def _models(
    source: Source, points: list[Point], values: dict[int, Value], failures: dict[int, Exception]
) -> Iterator[tuple[Array, AnyModel]]:
    def check(indices: Array) -> AnyModel:
        return source.checked([values[index] for index in indices.tolist()])

    def model(indices: Array) -> AnyModel:
        chosen = indices.tolist()
        return source.model([points[index] for index in chosen], [values[index] for index in chosen], indices.shape)

    # Differentiating is the expensive step, so what is no state is weeded out before it.
    valid = [np.array(list(values))]
    if source.derivative is None:
        valid = [indices for indices, _ in isolated(check, valid[0], failures)]
    if valid:
        yield from isolated(model, np.concatenate(valid), failures)
