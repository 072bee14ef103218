"""Functions of time as polynomials on cells, and their products, which weigh the terms of an equation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.mesh import NODES, ORDER

# A product of three signals is fixed by its values at these points.
_POINTS = chebyshev.chebpts1(3 * ORDER)
_DEGREES = np.arange(len(_POINTS), dtype=float)

# From the right, these take values at a cell's nodes to those at the points, and those to a Chebyshev series.
_AT_POINTS = np.linalg.solve(chebyshev.chebvander(NODES, ORDER - 1).T, chebyshev.chebvander(_POINTS, ORDER - 1).T)
_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1)).T


class Signals(NamedTuple):
    """The `values` (signals, cells, ORDER) at the nodes between the `edges`, and their relative `error`. s_0 is 1."""

    edges: Array
    values: Array
    error: float


class Weights:
    """The distinct `products` of signals, for the times up to `end`. Without `signals` there is one, which is 1.

    Attributes:
        count: their number.
        of_terms: which of them each of the given products is.
        edges: those of the cells.
        means: (cells, count).
        is_constant: (cells,), where no weight changes by enough to show in its integral.
    """

    def __init__(self, products: Sequence[tuple[int, ...]], signals: Signals | None, end: float) -> None:
        self.edges, self._signals, _ = signals or Signals(np.array([0, end]), np.ones((1, 1, ORDER)), 0)
        self._products = sorted({(), *products})
        self.count, self.of_terms = len(self._products), [self._products.index(product) for product in products]

        values, widths = self._multiplied(self._signals), np.diff(self.edges)
        changes = values - values[..., :1]
        self.means = (values[..., 0] + changes.mean(-1)).T
        self._areas = np.zeros((self.count, len(self.edges)))
        self._areas[:, 1:] = np.cumsum(np.abs(values).max(-1) * widths, axis=1)
        self.is_constant = (np.abs(changes).max(-1) * widths <= EPS * self._areas[:, -1:] / len(widths)).all(0)

    def integrals(self, times: Array) -> Array:
        """(T, count): at least those of the weights' moduli, from 0 to each time."""
        return np.array([np.interp(times, self.edges, areas) for areas in self._areas]).T

    def polynomial(self, cell: int) -> Callable[[float], Array]:
        """The weights (count,) as a function of the time since the cell began."""
        at_nodes = self._signals[:, cell]
        # Only the changes are fitted, so that a constant stays exact.
        values = self._multiplied(at_nodes[:, :1] + (at_nodes - at_nodes[:, :1]) @ _AT_POINTS)
        series = (values - values[:, :1]) @ _SERIES
        series[:, 0] += values[:, 0]
        scale = 2 / float(self.edges[cell + 1] - self.edges[cell])

        def weights(time: float) -> Array:
            angle = math.acos(max(-1.0, min(scale * time - 1, 1.0)))
            return np.dot(series, np.cos(angle * _DEGREES))

        return weights

    def _multiplied(self, signals: Array) -> Array:
        return np.array([signals[[0, *product]].prod(0) for product in self._products])
