"""Douglas-Rachford splitting with Anderson acceleration. It takes hundreds of steps, each one eigendecomposition.

The state z of a block is the scaled primal matrix minus the scaled dual one, so its positive part is the former.
"""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from holevo_sdp.arrays import Array, adjoint, norm
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess, exchanged, stacked
from holevo_sdp.solvers.nagaoka_hayashi.scaling import balanced

_MEMORY = 15


class _Splitting:
    """The fixed-point map, on one real vector that holds Re z + Im z for every block."""

    def __init__(self, problem: BlockProblem) -> None:
        self._problem, self._scales = balanced(problem)
        starts = []
        for rows, scales in zip(problem.combine(problem.target), self._scales, strict=True):
            rows, both = stacked(rows), scales.both[:, None]
            primal, dual = np.vstack([rows, np.eye(rows.shape[1])]), np.vstack([np.eye(len(rows)), -adjoint(rows)])
            starts.append((primal / both) @ adjoint(primal / both) - (dual * both) @ adjoint(dual * both))
        self.start, self._ends = _packed(starts), np.cumsum([matrix.size for matrix in starts])

    def residual(self, point: Array) -> Array:
        self._primal, self._dual = [], []
        for part, scales in zip(np.split(point, self._ends[:-1]), self._scales, strict=True):
            half = part.reshape(len(scales.both), -1) * (0.5 + 0.5j)
            matrix = half + adjoint(half)
            values, vectors = np.linalg.eigh(matrix)
            factor = vectors[:, values > 0] * np.sqrt(values[values > 0])
            self._primal.append(factor @ adjoint(factor))
            self._dual.append(self._primal[-1] - matrix)
        reflected = [primal + dual for primal, dual in zip(self._primal, self._dual, strict=True)]
        orders = [scales.rows.size for scales in self._scales]
        observables = self._problem.feasible([z[:order, order:] for z, order in zip(reflected, orders, strict=True)])
        for z, order, rows, scales in zip(reflected, orders, observables, self._scales, strict=True):
            z[:order, :order] = (z[:order, :order] + exchanged(z[:order, :order], len(rows))) / 2
            z[range(order), range(order)] -= scales.rows.ravel() ** 2
            z[:order, order:], z[order:, :order] = stacked(rows), adjoint(stacked(rows))
            z[order:, order:] = np.diag(scales.columns**-2)
        return _packed([z - primal for z, primal in zip(reflected, self._primal, strict=True)])

    def guesses(self) -> list[Guess]:
        """Those of the last point whose residual was taken."""
        return [scales.guess(*pair) for scales, *pair in zip(self._scales, self._primal, self._dual, strict=True)]


def _packed(matrices: list[Array]) -> Array:
    return np.concatenate([(matrix.real + matrix.imag).ravel() for matrix in matrices])


def guesses(problem: BlockProblem, tol: float, steps: int, gap: Callable[[], float]) -> Iterator[list[Guess] | None]:
    """One item for each step. A point comes when the residual has fallen as far as the last one's `gap` needed to."""
    splitting = _Splitting(problem)
    point, residual = splitting.start, splitting.residual(splitting.start)
    differences, moves = np.empty((2, _MEMORY, len(point)))
    gram, stored, goal, latest = np.empty((_MEMORY, _MEMORY)), 0, np.inf, 20
    for step in count(1):
        size, used = float(norm(residual)), min(stored, _MEMORY)
        if step >= min(latest, steps) or size <= goal < np.inf:
            yield splitting.guesses()
            if step >= steps:
                return
            goal, latest = size * min(tol / gap(), 0.7), step + max(30, step // 5)
        else:
            yield None
        products = gram[:used, :used]
        ridge = (1e-10 * products.trace() + 1e-300) * np.eye(used)
        move = residual - np.linalg.solve(products + ridge, differences[:used] @ residual) @ moves[:used]
        following = splitting.residual(point + move)
        if used and norm(following) > 2 * size:
            move, stored = residual, 0
            following = splitting.residual(point + move)
        slot, used = stored % _MEMORY, min(stored + 1, _MEMORY)
        differences[slot] = following - residual
        moves[slot] = move + differences[slot]
        gram[slot, :used] = gram[:used, slot] = differences[:used] @ differences[slot]
        point, residual, stored = point + move, following, stored + 1
