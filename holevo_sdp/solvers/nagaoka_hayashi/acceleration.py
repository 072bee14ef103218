"""Anderson acceleration of the steps x <- x + f(x), with most steps taken on the derivative of f.

After an exact step, a span of steps follows the linear model f + f' dx, which needs no eigendecomposition. The next
exact step shows how well that model held, and the span grows or shrinks accordingly.
"""

import math
from collections.abc import Iterator

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.solvers.nagaoka_hayashi.step_map import Derivative, Point, StepMap

# So many steps are remembered, each at the price of two vectors.
_MEMORY = 20

# Successive changes are nearly parallel, so the Gram matrix of their directions gets this ridge.
_RIDGE = 1e-6

# An exact step costs about four linear ones, so a longer span would save little.
_LONGEST_SPAN = 16

# The span grows if the exact f misses the predicted one by less than the first multiple of that, and shrinks above the
# second.
_SMALL_MISS, _LARGE_MISS = 0.7, 2

# A span is discarded if f grows by the first factor. If a plain step then grows it by the second, the map is unstable.
_MOST_GROWTH, _MOST_PLAIN_GROWTH = 2, 1.2


class _History:
    """The latest moves dx_i and their changes df_i = f' dx_i, scaled to |df_i| = 1.

    The next move is f - sum_i c_i (dx_i + df_i), where c minimises |f - sum_i c_i df_i|. The arrays are large, so the
    newest entry overwrites the oldest in place.
    """

    def __init__(self, length: int) -> None:
        self._changes = np.empty((_MEMORY, length), np.float32)
        self._totals = np.empty((_MEMORY, length), np.float32)
        self._gram = np.empty((_MEMORY, _MEMORY))
        self._recorded = 0

    def forget(self) -> None:
        self._recorded = 0

    def follow(self, derivative: Derivative, step: Array, span: int) -> tuple[Array, Array]:
        """The sum of `span` moves from where f is `step`, and the f that the `derivative` predicts after them."""
        whole_move, predicted = np.zeros_like(step), step.copy()
        # The products of f with the df_i are kept up to date from the Gram matrix, which saves a pass over those.
        products = np.zeros(_MEMORY)
        products[: self._used] = self._changes[: self._used] @ step
        for _ in range(span):
            move = predicted - self._correction(products)
            change = derivative(move)
            slot, length = self._record(move, change)
            products[slot] = self._changes[slot] @ predicted
            products[: self._used] += length * self._gram[slot, : self._used]
            whole_move += move
            predicted += change
        return whole_move, predicted

    @property
    def _used(self) -> int:
        return min(self._recorded, _MEMORY)

    def _correction(self, products: Array) -> Array | float:
        used = self._used
        if used == 0:
            return 0
        # LAPACK is called directly, because numpy's checks take longer than this small solve.
        _, coefficients, failed = scipy.linalg.lapack.dposv(self._gram[:used, :used], products[:used])
        return 0 if failed else coefficients.astype(np.float32) @ self._totals[:used]

    def _record(self, move: Array, change: Array) -> tuple[int, float]:
        """The slot that they went into, and the norm of the `change`."""
        slot = self._recorded % _MEMORY
        self._recorded += 1
        length = _size(change) or 1.0
        np.multiply(change, 1 / length, out=self._changes[slot])
        np.multiply(move + change, 1 / length, out=self._totals[slot])
        used = self._used
        self._gram[slot, :used] = self._gram[:used, slot] = self._changes[:used] @ self._changes[slot]
        self._gram[slot, slot] += _RIDGE
        return slot, length


def accelerated(step_map: StepMap, point: Point) -> Iterator[tuple[int, Point]]:
    """The exact points after this one, each with the number of steps since the last. It ends if the map is unstable."""
    history, span = _History(len(point.step)), 1
    while True:
        steps = span
        move, predicted = history.follow(step_map.derivative(point), point.step, span)
        following = step_map(point.position + move)
        if following.residual < _MOST_GROWTH * point.residual:
            span = _next_span(span, _size(following.step - predicted), _size(predicted))
        else:
            history.forget()
            span = max(span // 2, 1)
            following = step_map(point.position + point.step)
            if not following.residual < _MOST_PLAIN_GROWTH * point.residual:
                yield steps, point
                return
        point = following
        yield steps, point


def _next_span(span: int, miss: float, predicted_size: float) -> int:
    if miss < _SMALL_MISS * predicted_size:
        return min(span + 1 + span // 3, _LONGEST_SPAN)
    if miss > _LARGE_MISS * predicted_size:
        return max(2 * span // 3, 1)
    return span


def _size(vector: Array) -> float:
    return math.sqrt(vector @ vector)
