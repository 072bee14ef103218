"""From a question to the block problems that the single-copy solvers take, one point at a time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from enum import Enum, auto

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.question import NEGLIGIBLE, Question
from holevo_sdp.bounds.settings import SolverName
from holevo_sdp.geometry.blocks import BlockForm
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.threads import threads_for

# Even for a small state, the Newton systems have about this order.
_STEP_ORDER = 100

# At most this share of the tolerance goes to a symmetry that is not exact.
_SYMMETRY_SHARE = 0.2

Admit = Callable[[int, list[int]], object]


class Route(Enum):
    """How a single-copy bound is found."""

    CLASSICAL = auto()  # the outcomes are given
    ONE_AT_A_TIME = auto()  # one SLD observable on each copy, for a qubit or one wanted quantity
    PURE = auto()  # it equals the Holevo bound
    BLOCKS = auto()

    @classmethod
    def of(cls, question: Question, solver: SolverName) -> "Route":
        state = question.state
        if state.is_diagonal:
            return cls.CLASSICAL
        if solver != "auto":
            return cls.BLOCKS
        if question.matrix.shape[1] == 1 or state.dimension == 2:
            return cls.ONE_AT_A_TIME
        ranks = sum(np.count_nonzero(system.values, axis=(1, 2)) for system in state.eigensystems)
        return cls.BLOCKS if np.max(ranks) > 1 else cls.PURE


class Reduction:
    """One `point` of a question, with G = sqrt(`scale`) x `rotation` x the problem's target.

    That target has orthogonal rows and norm 1, so values are in units of the SLD bound, `scale`. The blocks are built
    only once `admit` has seen K and their ranks, because those of several copies take seconds. They are split by their
    symmetry where that costs little of the tolerance `tol`. A solver's lower value then holds after `lowered`.
    """

    def __init__(self, question: Question, point: int, admit: Admit, tol: float) -> None:
        scores = question.form.scores[point]
        self.point, used = point, scores.any(1)
        self.rotation, sizes, directions = principal_axes(question.matrix[point][:, used])
        self.scale = float(sizes @ sizes)
        amplitudes = scores[used].view(question.modes.amplitudes.dtype)
        self.frame = BlockForm(question.state, amplitudes, point, _SYMMETRY_SHARE * tol)
        admit(len(sizes), self.frame.ranks)

        blocks = [Block.of_rows(block.roots, block.rows) for block in self.frame.blocks]
        # The scores that a split leaves are not quite orthonormal.
        make = BlockProblem.orthonormalised if self.frame.asymmetry else BlockProblem
        self.problem = make(blocks, sizes[:, None] * directions / self.scale**0.5)

    def lowered(self, lower: float) -> float:
        """The model's lower value in the user's units, from the problem's."""
        return self.scale * lower * (1 - self.frame.asymmetry)

    def threads(self) -> AbstractContextManager[None]:
        """For a solver's many small steps, which gain from more threads only if the matrix inequality is large."""
        order = (self.problem.count + 1) * max(block.rank for block in self.problem.blocks)
        return threads_for(max(order, _STEP_ORDER), with_scipy=True)

    def operators(self, observables: list[Array]) -> Array:
        """The user's matrices (K, n, n) for the rows of G, from the problem's observables in each block."""
        pairs = list(zip(self.problem.blocks, observables, strict=True))
        # Only optimality makes the means vanish, so they are as small as the solver's error and no smaller.
        means = np.sum([rows.diagonal(axis1=1, axis2=2).real @ block.roots for block, rows in pairs], axis=0)
        lifted = self.frame.lift([block.operators(rows) for block, rows in pairs])
        centred = lifted - np.multiply.outer(means, np.eye(lifted.shape[-1]))
        return np.tensordot(self.scale**0.5 * self.rotation, centred, 1)


def reductions(question: Question, name: str, admit: Admit, tol: float) -> Iterator[Reduction]:
    """One for each point whose bound is neither zero nor infinite."""
    for point in tracked(np.flatnonzero(question.posed).tolist(), name, "point"):
        yield Reduction(question, point, admit, tol)


def principal_axes(matrix: Array) -> tuple[Array, Array, Array]:
    """The SVD of one point's G, without the combinations that carry no weight."""
    rotation, sizes, directions = np.linalg.svd(matrix, full_matrices=False)
    kept = sizes > NEGLIGIBLE * sizes[0]
    return rotation[:, kept], sizes[kept], directions[kept]
