"""Functions of one variable, held at Gauss nodes in cells that are halved where the error is.

The bounds over a prior and driven evolutions need more than integrals: running integrals, derivatives, and a function's
values between the few points at which it was called. All of those are small matrices on one cell's nodes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np
import scipy
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from holevo_sdp.arrays import EPS, Array

ORDER = 16
NODES, WEIGHTS = legendre.leggauss(ORDER)

# Each of these multiplies the values at the nodes of [-1, 1] from the right.
_SERIES = legendre.legvander(NODES, ORDER - 1) * WEIGHTS[:, None] * (np.arange(ORDER) + 0.5)
_SLOPES = legendre.legval(NODES, legendre.legder(_SERIES.T))
_RUNNING = legendre.legval(NODES, legendre.legint(_SERIES.T, lbnd=-1))
_LIMITS = legendre.legval([-1, 1], _SERIES.T)
_HALVES = legendre.legval(np.concatenate([NODES - 1, NODES + 1]) / 2, _SERIES.T)

# The relative error that is sought, a hundred times below that at which a bracket gets a note.
TOLERANCE = 1e-10
MAX_CELLS = 2048

# Sums over a cell's nodes are rounded to about this share of its largest value.
_ROUNDING = 1e-13

# In a cell narrower than this share of its distance from zero, rounding moves the nodes visibly.
_NARROWEST_CELL = 4e-13

# Zero has no rounding, so cells beside it count as this share of the range away, which ends their halving.
_NEAREST_TO_ZERO = 1e-12

# An error below this that three times as many cells do not halve is noise in the samples.
_NOISE = 1e-4

Sampler = Callable[[Array], Array]
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Mesh:
    """The `values` (functions, cells, ORDER) that `sample` gives for points (cells, ORDER) between the `edges`."""

    edges: Array
    values: Array
    sample: Sampler

    @classmethod
    def over(cls, edges: Array, sample: Sampler) -> Self:
        return cls(edges, sample(nodes(edges)), sample)

    @cached_property
    def halves(self) -> Array:
        """Half of each cell's width, (cells, 1)."""
        return (self.edges[1:] - self.edges[:-1])[:, None] / 2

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
        explained = errors[..., 1:] + errors[..., :-1] + 4 * EPS * np.abs(limits[..., 1:, 0])
        steps = np.where(steps > explained, steps, 0)
        errors[..., 1:] += steps
        errors[..., :-1] += steps
        return errors

    def split(self, marked: Array, resampled: Array | bool, cuts: Array | None = None) -> "Mesh":
        """Halve the `marked` cells. Those that are not also `resampled` keep their polynomials.

        If all are resampled, each may be divided at a point of its own among the `cuts`.
        """
        edges = halved(self.edges, marked) if cuts is None else np.union1d(self.edges, cuts)
        parents = np.repeat(np.arange(len(marked)), np.where(marked, 2, 1))
        values = self.values[:, parents]
        values[:, marked[parents]] = (self.values[:, marked] @ _HALVES).reshape(len(values), -1, ORDER)
        is_fresh = (marked & resampled)[parents]
        if is_fresh.any():
            values[:, is_fresh] = self.sample(nodes(edges)[is_fresh])
        return Mesh(edges, values, self.sample)


class Marking(NamedTuple, Generic[Result]):
    """The `result` on one mesh, the cells `marked` for halving, and the rest that `Mesh.split` takes."""

    result: Result
    marked: Array
    resampled: Array | bool = True
    cuts: Array | None = None


def refine(
    mesh: Mesh, mark: Callable[[Mesh, Result | None], Marking[Result]], most_cells: float = MAX_CELLS
) -> tuple[Mesh, Result]:
    """Halve cells until none is marked, and return the last mesh with its result. All refinement is this loop.

    `mark` is given a mesh and the result on the mesh before it, which is None at first.
    """
    marking = mark(mesh, None)
    while marking.marked.any() and len(marking.marked) + marking.marked.sum() <= most_cells:
        mesh = mesh.split(marking.marked, marking.resampled, marking.cuts)
        marking = mark(mesh, marking.result)
    return mesh, marking.result


class Assessment(NamedTuple, Generic[Result]):
    """A `result`, each cell's part in its relative error, and the cells in which halving `needs_samples`."""

    result: Result
    errors: Array
    needs_samples: Array | bool = True


class _Progress(NamedTuple, Generic[Result]):
    """The `latest` assessment, and the total error and the number of cells when that error was last halved."""

    latest: Assessment[Result]
    best_error: float
    best_cells: int


def refine_worst(mesh: Mesh, assess: Callable[[Mesh], Assessment[Result]]) -> tuple[Mesh, Assessment[Result]]:
    """Halve the worst cells until the errors sum to `TOLERANCE`, or stop falling."""

    def mark(mesh: Mesh, before: _Progress[Result] | None) -> Marking[_Progress[Result]]:
        latest = assess(mesh)
        total, cells = float(latest.errors.sum()), len(latest.errors)
        if before is None or total < before.best_error / 2:
            progress = _Progress(latest, total, cells)
        else:
            progress = _Progress(latest, before.best_error, before.best_cells)
        is_noise = total < _NOISE and cells > 3 * progress.best_cells
        if total > TOLERANCE and not is_noise:
            return Marking(progress, _worst_cells(mesh, latest.errors), latest.needs_samples)
        return Marking(progress, np.zeros(cells, bool))

    mesh, progress = refine(mesh, mark)
    return mesh, progress.latest


def _worst_cells(mesh: Mesh, errors: Array) -> Array:
    """Those within a factor 30 of the worst that can be halved, or none if they hold under a tenth of the error."""
    from_zero = np.maximum(np.abs(mesh.edges[1:]), _NEAREST_TO_ZERO * np.ptp(mesh.edges))
    has_room = 2 * mesh.halves[:, 0] > _NARROWEST_CELL * from_zero
    threshold = max(errors[has_room].max(initial=0) / 30, TOLERANCE / len(errors))
    marked: Array = has_room & (errors > threshold)
    if errors[marked].sum() <= errors.sum() / 10:
        return np.zeros_like(marked)
    return marked


@dataclass(frozen=True)
class Interpolant:
    """The piecewise polynomial through `values` (..., cells, ORDER). It is NaN outside the `edges`."""

    edges: Array
    values: Array

    def __call__(self, x: ArrayLike) -> Array:
        x = np.asarray(x, float)
        cells = np.clip(np.searchsorted(self.edges, x) - 1, 0, len(self.edges) - 2)
        local = 2 * (x - self.edges[cells]) / np.diff(self.edges)[cells] - 1
        basis = legendre.legvander(np.where(np.abs(local) <= 1, local, np.nan), ORDER - 1)
        columns = cells.reshape(-1, 1) * ORDER + np.arange(ORDER)
        rows = basis.ravel(), columns.ravel(), ORDER * np.arange(x.size + 1)
        values = scipy.sparse.csr_array(rows, shape=(x.size, len(self._series))) @ self._series
        shaped: Array = values.T.reshape(self.values.shape[:-2] + x.shape)
        return shaped[()]

    @cached_property
    def _series(self) -> Array:
        """Each cell's Legendre coefficients as rows, with a column for each function."""
        return np.ascontiguousarray((self.values @ _SERIES).reshape(-1, self.values.shape[-2] * ORDER).T)


def halved(edges: Array, marked: Array) -> Array:
    """The `edges` and the middles of the `marked` cells."""
    middles = edges[:-1] + (edges[1:] - edges[:-1]) / 2
    return np.sort(np.concatenate([edges, middles[marked]]))


def nodes(edges: Array, origin: float = 0) -> Array:
    """(..., cells, ORDER), counted from `origin`, which keeps them exact on a range far from zero."""
    left, right = edges[..., :-1, None], edges[..., 1:, None]
    return left - origin + (right - left) / 2 * (NODES + 1)


def series_tail(values: Array) -> Array:
    """The last two Legendre coefficients in each cell, beyond rounding."""
    sizes = np.abs(values @ _SERIES[:, -2:]).sum(-1)
    return np.maximum(sizes - _ROUNDING * np.abs(values).max(-1), 0)
