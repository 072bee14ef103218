"""The programme in balanced units, which Clarabel and SCS need.

With a positive vector d = (u, v), and products and quotients taken entry by entry, the scaled matrices are

    primal = [[L, Y], [Y^H, 1]] / (d d^T),      dual = [[S, -W], [-W^H, W^H S^-1 W]] * (d d^T).

The cost tr L becomes the trace of diag(u^2, 0) times the primal matrix, whose lower right corner is diag(v^-2).
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, norm
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess

# A smaller row of G is scaled as if it had this norm, so that the observables' scales stay within a factor of 10.
_LEAST_TARGET_NORM = 1e-4

# This is added to the squared norms of Y's rows and columns, because the SLD observables can leave some empty.
_LEAST_SQUARED_NORM = 1e-5


class Scales(NamedTuple):
    """u (K, r) and v (n,) of one block."""

    u: Array
    v: Array

    @property
    def order(self) -> int:
        """K r, the order of L."""
        return self.u.size

    @property
    def d(self) -> Array:
        return np.concatenate([self.u.ravel(), self.v])

    def guess(self, primal: Array, dual: Array) -> Guess:
        """From the scaled matrices, in the units of the original problem."""
        order = self.order
        factors = np.outer(self.u, self.d)
        primal_rows = primal[:order] * factors
        dual_rows = dual[:order] / factors
        return Guess(
            observables=primal_rows[:, order:],
            moments=primal_rows[:, :order],
            slack=dual_rows[:, :order],
            forces=-dual_rows[:, order:],
            scales=self.u,
        )


def balanced(problem: BlockProblem) -> tuple[BlockProblem, list[Scales]]:
    """The constraints on the scaled Y, and each block's scales. These even out the sizes of the SLD solution."""
    by_observable = np.maximum(norm(problem.target), _LEAST_TARGET_NORM) ** 0.25
    blocks, scales = [], []
    for block, sld in zip(problem.blocks, problem.combine(problem.target), strict=True):
        squares = (np.abs(sld) ** 2).sum(0)
        by_level = (squares.sum(1) + _LEAST_SQUARED_NORM) ** 0.25
        v = (squares.sum(0) + _LEAST_SQUARED_NORM) ** -0.25
        scales.append(Scales(np.outer(by_observable, by_level), v))

        # The scaled Y is Hermitian for other roots, and only the part of a score that is so too has any response.
        roots = block.roots * v[: block.rank] / by_level
        scores = block.scores * np.outer(by_level, v)
        blocks.append(Block(roots, Block(roots, scores).hermitian(scores)))
    direction = None if problem.direction is None else problem.direction * by_observable[:, None]
    return BlockProblem.orthonormalised(blocks, problem.target / by_observable[:, None], direction), scales
