"""Functions of time as polynomials on cells, and their products, which weigh the terms of an equation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.channels.schedule import Cells
from holevo_sdp.mesh import NODES, ORDER, Interpolant

# A product of three signals is fixed by its values at these points.
_POINTS = chebyshev.chebpts1(3 * ORDER)
_DEGREES = np.arange(len(_POINTS), dtype=float)

# From the right, these take the values at a cell's nodes, and those at the points, to a Chebyshev series.
_FROM_NODES = np.linalg.inv(chebyshev.chebvander(NODES, ORDER - 1)).T
_FROM_POINTS = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1)).T


class Signals(NamedTuple):
    """The `values` (signals, cells, ORDER) at the nodes of some `cells`. s_0 is 1."""

    cells: Cells
    values: Array


class Weights:
    """The distinct `products` of signals, for the times up to `end`. Without `signals` there is one, which is 1.

    Attributes:
        count: their number. The first is the constant 1.
        of_terms: which of them each of the given products is.
        edges: those of the cells.
        means, peaks: (cells, count), the mean and the largest modulus of each.
        is_constant: (cells,), where no weight changes by enough to show in its integral.
    """

    def __init__(self, products: Sequence[tuple[int, ...]], signals: Signals | None, end: float) -> None:
        cells, self._signals = signals or Signals(Cells(np.array([0, end]), np.array([end]), 0), np.ones((1, 1, ORDER)))
        self.edges = cells.edges
        self._products = sorted({(), *products})
        self.count, self.of_terms = len(self._products), [self._products.index(product) for product in products]

        values, widths = self._multiplied(self._signals), np.diff(self.edges)
        changes = values - values[..., :1]
        self.means = (values[..., 0] + changes.mean(-1)).T
        self.peaks = np.abs(values).max(-1).T
        self._areas = np.zeros((self.count, len(self.edges)))
        self._areas[:, 1:] = np.cumsum(self.peaks.T * widths, axis=1)
        negligible = EPS * self.integrals(cells.horizons).T / len(widths)
        self.is_constant = (np.abs(changes).max(-1) * widths <= negligible).all(0)

    def integrals(self, times: Array) -> Array:
        """(T, count): at least those of the weights' moduli, from 0 to each time."""
        return np.array([np.interp(times, self.edges, areas) for areas in self._areas]).T

    def at(self, times: Array) -> Array:
        """(T, count)."""
        first = self._signals[..., :1]
        cells = np.searchsorted(self.edges, times) - 1
        changes = Interpolant(self.edges, self._signals - first)(times) * ~self.is_constant[cells]
        return self._multiplied(first[:, cells, 0] + changes).T

    def stretches(self, end: float, least: int, fineness: int) -> tuple[Array, bool]:
        """Edges from 0 to `end`, and whether the weights are constant between them.

        Cells in which they are not are divided evenly, to give `least` stretches or more, each of `fineness` parts.
        """
        edges = np.append(self.edges[self.edges < end], end)
        is_varying = ~self.is_constant[: len(edges) - 1]
        parts = fineness * math.ceil(least / max(is_varying.sum(), 1))
        inner = edges[:-1, None] + np.outer(np.diff(edges) * is_varying, np.arange(parts) / parts)
        return np.union1d(inner, [end]), not is_varying.any()

    def along(self, cells: Array, starts: Array, stops: Array) -> Callable[[float], Array]:
        """The weights (K, count) on K segments of these `cells`, times their lengths, as a function of s.

        As s runs from 0 to 1, the time since each cell began runs from its segment's start to its stop.
        """
        times = starts[:, None] + np.outer(stops - starts, (_POINTS + 1) / 2)
        basis = chebyshev.chebvander(2 * times / np.diff(self.edges)[cells, None] - 1, ORDER - 1)
        # Only the changes are fitted, so that a constant stays exact.
        at_nodes = self._signals[:, cells]
        changes = (at_nodes - at_nodes[..., :1]) @ _FROM_NODES
        values = self._multiplied(at_nodes[..., :1] + np.vecdot(basis, changes[:, :, None])).swapaxes(0, 1)
        series = (values - values[..., :1]) @ _FROM_POINTS
        series[..., 0] += values[..., 0]
        rows, shape = (series * np.abs(stops - starts)[:, None, None]).reshape(-1, len(_POINTS)), values.shape[:2]

        def weights(position: float) -> Array:
            return np.dot(rows, np.cos(math.acos(min(2 * position - 1, 1.0)) * _DEGREES)).reshape(shape)

        return weights

    def _multiplied(self, signals: Array) -> Array:
        return np.array([signals[[0, *product]].prod(0) for product in self._products])
