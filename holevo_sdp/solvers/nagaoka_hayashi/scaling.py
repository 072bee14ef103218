"""The programme in balanced units, which first-order methods need.

The primal matrix [[L, Y], [Y^H, 1]] is divided by (u, v) on both sides, and the dual [[S, -W], [-W^H, T]] multiplied.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, norm
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess


class Scales(NamedTuple):
    """u (K, r) and v (n,) of one block."""

    rows: Array
    columns: Array

    @property
    def both(self) -> Array:
        return np.concatenate([self.rows.ravel(), self.columns])

    def guess(self, primal: Array, dual: Array) -> Guess:
        order, factors = self.rows.size, np.outer(self.rows, self.both)
        primal, dual = primal[:order] * factors, dual[:order] / factors
        return Guess(primal[:, order:], primal[:, :order], dual[:, :order], -dual[:, order:], self.rows)


def balanced(problem: BlockProblem) -> tuple[BlockProblem, list[Scales]]:
    """The constraints on the scaled Y, and the scales. They even out the sizes of the SLD solution."""
    by_observable = np.maximum(norm(problem.target), 1e-4) ** 0.25
    blocks, scales = [], []
    for block, rows in zip(problem.blocks, problem.combine(problem.target), strict=True):
        sizes = (np.abs(rows) ** 2).sum(0)
        u, v = (sizes.sum(1) + 1e-5) ** 0.25, (sizes.sum(0) + 1e-5) ** -0.25
        scaled = Block(block.roots * v[: block.rank] / u, block.scores * np.outer(u, v))
        blocks.append(Block(scaled.roots, scaled.hermitian(scaled.scores)))
        scales.append(Scales(np.outer(by_observable, u), v))
    return BlockProblem.orthonormalised(blocks, problem.target / by_observable[:, None]), scales
