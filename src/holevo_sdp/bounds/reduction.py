"""From a question to the block problems that the single-copy solvers take, one point at a time."""

from collections.abc import Iterator

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.question import NEGLIGIBLE, Question
from holevo_sdp.geometry.blocks import BlockForm
from holevo_sdp.models.modes import Eigensystem
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.blocks import Block, Problem


class Reduction:
    """One `point` of a question, with G = sqrt(`scale`) x `rotation` x the problem's target.

    That target has orthogonal rows and norm 1, so values are in units of the SLD bound, `scale`.
    """

    def __init__(self, question: Question, system: Eigensystem, point: int) -> None:
        modes, scores = question.model.modes, question.form.scores[point]
        self.point, used = point, scores.any(1)
        self.form = BlockForm(system, modes.gains, scores[used].view(modes.entries.dtype), point)
        self.rotation, sizes, directions = principal_axes(question.matrix[point][:, used])
        self.scale = float(sizes @ sizes)
        blocks = [Block.of_rows(block.roots, block.rows) for block in self.form.blocks]
        self.problem = Problem(blocks, sizes[:, None] * directions / self.scale**0.5)

    def operators(self, observables: list[Array]) -> Array:
        """The user's matrices (K, n, n) for the rows of G, from the problem's observables in each block."""
        pairs = list(zip(self.problem.blocks, observables, strict=True))
        # Only optimality makes the means vanish, so they are as small as the solver's error and no smaller.
        means = np.sum([rows.diagonal(axis1=1, axis2=2).real @ block.roots for block, rows in pairs], axis=0)
        parts = [block.operators(rows) - np.multiply.outer(means, np.eye(block.size)) for block, rows in pairs]
        return np.tensordot(self.scale**0.5 * self.rotation, self.form.lift(parts), 1)


def reductions(question: Question, system: Eigensystem, name: str) -> Iterator[Reduction]:
    """One for each point whose bound is neither zero nor infinite."""
    for point in tracked(np.flatnonzero(question.posed).tolist(), name, "point"):
        yield Reduction(question, system, point)


def principal_axes(matrix: Array) -> tuple[Array, Array, Array]:
    """The SVD of one point's G, without the combinations that carry no weight."""
    rotation, sizes, directions = np.linalg.svd(matrix, full_matrices=False)
    kept = sizes > NEGLIGIBLE * sizes[0]
    return rotation[:, kept], sizes[kept], directions[kept]


def is_closed_form(question: Question) -> bool:
    """Whether measuring one SLD observable at a time is optimal: for one wanted quantity, and for a qubit."""
    return question.matrix.shape[1] == 1 or question.model.state.dimension == 2


def is_pure(system: Eigensystem) -> bool:
    return not system.values[:, 1:].any()
