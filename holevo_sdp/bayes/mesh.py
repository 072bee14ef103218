"""Functions of the parameter, held at Gauss nodes in cells that are halved where the error is.

The bounds need more than integrals: running integrals, derivatives, and a family's values between the few points at
which it was called. All of those are small matrices on one cell's nodes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy
from numpy.polynomial import legendre

from holevo_sdp.arrays import Array

ORDER = 16
NODES, WEIGHTS = legendre.leggauss(ORDER)

# Each of these multiplies the values at the nodes of [-1, 1] from the right.
_SERIES = legendre.legvander(NODES, ORDER - 1) * WEIGHTS[:, None] * (np.arange(ORDER) + 0.5)
_SLOPES = legendre.legval(NODES, legendre.legder(_SERIES.T))
_RUNNING = legendre.legval(NODES, legendre.legint(_SERIES.T, lbnd=-1))
_LIMITS = legendre.legval([-1, 1], _SERIES.T)
_HALVES = legendre.legval(np.concatenate([NODES - 1, NODES + 1]) / 2, _SERIES.T)

TOLERANCE, MAX_CELLS = 1e-10, 2048

Sampler = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Mesh:
    """The `values` (channels, cells, ORDER) that `sample` gives for points (cells, ORDER) between the `edges`."""

    edges: Array
    values: Array
    sample: Sampler

    @classmethod
    def over(cls, edges: Array, sample: Sampler) -> Self:
        return cls(edges, sample(nodes(edges)), sample)

    @cached_property
    def halves(self) -> Array:
        """Half of each cell's width, (cells, 1)."""
        return np.diff(self.edges)[:, None] / 2

    @property
    def weights(self) -> Array:
        return self.halves * WEIGHTS

    def integrals(self, values: Array) -> Array:
        """Over each cell."""
        return values @ WEIGHTS * self.halves[:, 0]

    def running(self, values: Array) -> Array:
        """The integrals from each cell's left edge to its nodes."""
        return values @ _RUNNING * self.halves

    def slopes(self, values: Array) -> Array:
        return (values - values[..., :1]) @ _SLOPES / self.halves

    def roughness(self, values: Array) -> Array:
        """How far each cell's polynomial may be off. A step between its outermost node and its edge counts too."""
        limits = values @ _LIMITS
        steps = np.abs(limits[..., 1:, 0] - limits[..., :-1, 1]) * (1 + NODES[0])
        # Such a step shows in both neighbours, but a neighbour's own roughness would fake one.
        errors = series_tail(values)
        steps *= steps > errors[..., 1:] + errors[..., :-1] + 1e-15 * np.abs(limits[..., 1:, 0])
        errors[..., 1:] += steps
        errors[..., :-1] += steps
        return errors

    def split(self, marked: Array, resampled: Array) -> Self:
        """Halve the `marked` cells. Those that are not also `resampled` keep their polynomials."""
        edges = np.insert(self.edges, np.flatnonzero(marked) + 1, (self.edges[:-1] + self.halves[:, 0])[marked])
        parents = np.repeat(np.arange(len(marked)), 1 + marked)
        values = self.values[:, parents]
        values[:, marked[parents]] = (self.values[:, marked] @ _HALVES).reshape(len(values), -1, ORDER)
        if (fresh := (marked & resampled)[parents]).any():
            values[:, fresh] = self.sample(nodes(edges)[fresh])
        return replace(self, edges=edges, values=values)

    def refined(self, assess: Callable[["Mesh"], tuple[Array, Array | bool]]) -> tuple["Mesh", float]:
        """Split until the cells' relative errors sum to `TOLERANCE`, or stop falling. Return that sum too.

        `assess` gives those errors, and where they call for new samples. Its last call is on the mesh returned.
        """
        mesh, best, cells = self, np.inf, 0
        while True:
            errors, resampled = assess(mesh)
            if (total := float(errors.sum())) < best / 2:
                best, cells = total, len(errors)
            # Below this width, rounding moves the nodes by a visible share of the cell.
            room = mesh.halves[:, 0] > 2e-13 * np.maximum(np.abs(mesh.edges[1:]), 1e-12 * np.ptp(mesh.edges))
            marked = room & (errors > max(errors[room].max(initial=0) / 30, TOLERANCE / len(errors)))
            is_noise = total < 1e-4 and len(errors) > 3 * cells
            is_stuck = errors[marked].sum() <= total / 10 or len(errors) + marked.sum() > MAX_CELLS
            if not total > TOLERANCE or is_noise or is_stuck:
                return mesh, total
            mesh = mesh.split(marked, marked & resampled)


@dataclass(frozen=True)
class Interpolant:
    """The piecewise polynomial through `values` (..., cells, ORDER). It is NaN outside the `edges`."""

    edges: Array
    values: Array

    def __call__(self, x: Any) -> Any:
        x = np.asarray(x, float)
        cells = np.clip(np.searchsorted(self.edges, x) - 1, 0, len(self.edges) - 2)
        local = 2 * (x - self.edges[cells]) / np.diff(self.edges)[cells] - 1
        basis = legendre.legvander(np.where(np.abs(local) <= 1, local, np.nan), ORDER - 1)
        columns = cells.reshape(-1, 1) * ORDER + np.arange(ORDER)
        rows = basis.ravel(), columns.ravel(), ORDER * np.arange(x.size + 1)
        values = scipy.sparse.csr_array(rows, shape=(x.size, len(self._series))) @ self._series
        return values.T.reshape(self.values.shape[:-2] + x.shape)[()]

    @cached_property
    def _series(self) -> Array:
        """Each cell's Legendre coefficients as rows, with a column for each function."""
        return np.ascontiguousarray((self.values @ _SERIES).reshape(-1, self.values.shape[-2] * ORDER).T)


def nodes(edges: Array, origin: float = 0) -> Array:
    """(..., cells, ORDER), counted from `origin`, which keeps them exact on a range far from zero."""
    return edges[..., :-1, None] - origin + np.diff(edges)[..., None] / 2 * (NODES + 1)


def series_tail(values: Array) -> Array:
    """The last two Legendre coefficients in each cell, beyond rounding."""
    sizes = np.abs(values @ _SERIES[:, -2:]).sum(-1)
    return np.maximum(sizes - 1e-13 * np.abs(values).max(-1), 0)
