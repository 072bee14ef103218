"""A smooth function of several variables as one Chebyshev series, which stands in for it on large grids."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import chebyshev

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.bayes.joint.grid import along, product_points

# Each axis is scanned on so many nodes in turn, until one of them resolves it.
_SCAN_ORDERS = 12, 24, 48, 96

# So many last coefficients stand for the error. Two are needed, because every other one can vanish by symmetry.
_TAIL = 2

# An axis that needs more terms off the scanned line gets this many times as many.
_GROWTH = 1.4

# The coefficients have at most so many entries.
_MAX_ENTRIES = 2**24


class Interpolation(NamedTuple):
    """Over the `ranges` (p, 2): the `coefficients` (entries, *orders) of arrays of this `shape`, and their `errors`."""

    ranges: Array
    coefficients: Array
    shape: tuple[int, ...]
    errors: Array

    @classmethod
    def of(
        cls, sample: Callable[[Array], Array], ranges: Array, through: Array, precision: float, most_calls: float
    ) -> Self | None:
        """For the arrays (N, ...) that `sample` gives at points (N, p), to this share of their largest entry.

        None if that takes more than `most_calls`. The orders come from scans `through` one point.
        """
        orders = []
        for index in range(len(ranges)):
            if (order := _scanned_order(sample, ranges, through, index, precision)) is None:
                return None
            orders.append(order)
        entries = sample(through[None]).size
        while math.prod(orders) <= min(most_calls, _MAX_ENTRIES / entries) and max(orders) <= _SCAN_ORDERS[-1]:
            values = sample(product_points([_nodes(*arguments) for arguments in zip(ranges, orders, strict=True)]))
            if not np.isfinite(values).all():
                return None
            coefficients = _series(values, orders)
            sizes = np.abs(coefficients)
            tails = [np.moveaxis(sizes, 1 + axis, 1)[:, -_TAIL:].reshape(entries, -1) for axis in range(len(orders))]
            is_rough = [tail.max() > precision * sizes.max() for tail in tails]
            if not any(is_rough):
                errors = sum(tail.max(1) for tail in tails) + 4 * EPS * np.abs(values).reshape(-1, entries).max(0)
                return cls(ranges, coefficients, values.shape[1:], errors.reshape(values.shape[1:]))
            orders = [
                math.ceil(_GROWTH * order) if grows else order for order, grows in zip(orders, is_rough, strict=True)
            ]
        return None

    @property
    def slope_errors(self) -> Array:
        """(p, *shape). A polynomial's slope is at most its squared degree times its size (Markov)."""
        degrees = np.array(self.coefficients.shape[1:]) - 1
        return np.multiply.outer(2 * degrees**2 / np.ptp(self.ranges, axis=1), self.errors)

    def covers(self, lines: Sequence[Array]) -> bool:
        return all(
            low <= line.min() and line.max() <= high for line, (low, high) in zip(lines, self.ranges, strict=True)
        )

    def values(self, lines: Sequence[Array]) -> Array:
        """(N, *shape), on the product of the `lines`."""
        return self._summed(self._polynomials(lines))

    def jets(self, lines: Sequence[Array]) -> tuple[Array, Array]:
        """Those values, and their derivatives (N, p, *shape)."""
        matrices, slopes = self._polynomials(lines), []
        for axis, (matrix, width) in enumerate(zip(matrices, np.ptp(self.ranges, axis=1), strict=True)):
            derivative = matrix[:, :-1] @ _differentiation(matrix.shape[1]) * (2 / width)
            slopes.append(self._summed([*matrices[:axis], derivative, *matrices[axis + 1 :]]))
        return self._summed(matrices), np.stack(slopes, axis=1)

    def _polynomials(self, lines: Sequence[Array]) -> list[Array]:
        """Each axis's Chebyshev polynomials on its line."""
        axes = zip(lines, self.ranges, self.coefficients.shape[1:], strict=True)
        return [
            chebyshev.chebvander((2 * line - low - high) / (high - low), order - 1) for line, (low, high), order in axes
        ]

    def _summed(self, matrices: list[Array]) -> Array:
        return along(self.coefficients, matrices).T.reshape(-1, *self.shape)


def _scanned_order(
    sample: Callable[[Array], Array], ranges: Array, through: Array, index: int, precision: float
) -> int | None:
    for order in _SCAN_ORDERS:
        points = np.tile(through, (order, 1))
        points[:, index] = _nodes(ranges[index], order)
        values = sample(points)
        if not np.isfinite(values).all():
            return None
        sizes = np.abs(_series(values, [order])).max(0)
        needed = np.flatnonzero(sizes > precision * sizes.max()).max(initial=0) + 1 + _TAIL
        if needed < order:
            return int(needed)
    return None


def _nodes(ends: Array, order: int) -> Array:
    return ends.mean() + np.ptp(ends) / 2 * chebyshev.chebpts1(order)


def _series(values: Array, orders: Sequence[int]) -> Array:
    """The coefficients (entries, *orders), from `values` at the nodes."""
    return along(values.reshape(len(values), -1).T, list(map(_analysis, orders))).reshape(-1, *orders)


@cache
def _analysis(order: int) -> Array:
    """The matrix that takes values at the nodes to coefficients. There the polynomials are orthogonal."""
    polynomials = chebyshev.chebvander(chebyshev.chebpts1(order), order - 1).T
    return polynomials / np.vecdot(polynomials, polynomials)[:, None]


@cache
def _differentiation(order: int) -> Array:
    return chebyshev.chebder(np.eye(order))
