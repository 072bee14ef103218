"""The problem that the single-copy bounds share.

An observable X is held as Y = rho^(1/2) X, the support's rows only, in each block of the state's eigenbasis. Its
variance is then |Y|^2, and the derivatives of its mean are its real products with the scores F, which are
rho^(1/2) times the SLDs.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from typing import Self

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, real_view


class Block:
    """`roots` (r,) of the eigenvalues, and `scores` F (p, r, n). Columns beyond r are the kernel's."""

    def __init__(self, roots: Array, scores: Array) -> None:
        self.roots = roots
        self.scores = np.ascontiguousarray(scores, complex)
        self.rank, self.size = scores.shape[1:]
        self.flat_scores = real_view(flatten(self.scores))

    @classmethod
    def of_rows(cls, roots: Array, rows: Array) -> Self:
        """From the support's `rows` (p, r, n) of the SLDs."""
        return cls(roots, roots[:, None] * rows)

    @cached_property
    def root_ratios(self) -> Array:
        """g_ab = sqrt(l_a / (l_a + l_b)), for the eigenvalues l of rho.

        Y belongs to a Hermitian X exactly if its first r columns are g times a Hermitian matrix, entry by entry.
        """
        return self.roots[:, None] / np.hypot(self.roots[:, None], self.roots)

    def hermitian(self, rows: Array) -> Array:
        """The nearest Y to each of `rows` (., r, n) that belongs to a Hermitian X."""
        return nearest_hermitian(rows, self.root_ratios)

    def operators(self, rows: Array) -> Array:
        """X (., n, n) from Y (., r, n)."""
        half = np.zeros((len(rows), self.size, self.size), complex)
        half[:, : self.rank] = rows / self.roots[:, None]
        # The sum below counts the support's entries twice, with the weights g_ab^2 + g_ba^2 = 1.
        half[:, : self.rank, : self.rank] *= self.root_ratios**2
        return half + adjoint(half)

    def responses(self, rows: Array) -> Array:
        """The derivatives (K, p) of the means of K observables, given as (K, r, n) or (K r, n)."""
        return real_view(rows).reshape(-1, self.flat_scores.shape[1]) @ self.flat_scores.T

    def combine(self, coefficients: Array) -> Array:
        """(K, r, n), from real coefficients (K, p) of the scores."""
        return (coefficients @ self.flat_scores).view(complex).reshape(-1, self.rank, self.size)


def nearest_hermitian(rows: Array, root_ratios: Array) -> Array:
    """The orthogonal projection of `rows` (..., r, n) that makes their first r columns g times a Hermitian matrix."""
    rank = rows.shape[-2]
    square = root_ratios * rows[..., :rank]
    square += adjoint(square)
    square *= root_ratios
    if rows.shape[-1] == rank:
        return square
    return np.concatenate([square, rows[..., rank:]], axis=-1)


class BlockProblem:
    """Blocks whose scores are orthonormal together, and the `target` G (K, p) that the responses must equal.

    If there is a `direction` (K, p), they must do so only along that. This one constraint is what a prior leaves of
    unbiasedness, and the multipliers are then multiples of the direction. The solvers start from it being G itself.
    """

    def __init__(self, blocks: list[Block], target: Array, direction: Array | None = None) -> None:
        self.blocks = blocks
        self.target = target
        self.direction = direction
        self.count = len(target)

    @classmethod
    def orthonormalised(cls, blocks: Iterable[Block], target: Array, direction: Array | None = None) -> Self:
        """The same constraints, from scores that are only independent."""
        blocks = list(blocks)
        gram = sum(block.responses(block.scores) for block in blocks)
        root = np.linalg.cholesky(gram)
        whitening = np.linalg.inv(root)
        whitened = [Block(block.roots, block.combine(whitening)) for block in blocks]
        return cls(whitened, target @ whitening.T, None if direction is None else direction @ root)

    def constrained(self, matrix: Array) -> Array:
        """The part of some responses or multipliers (K, p) that lies along the constraints."""
        if self.direction is None:
            return matrix
        return self.direction * np.vdot(self.direction, matrix) / np.vdot(self.direction, self.direction)

    def responses(self, observables: Sequence[Array]) -> Array:
        return reduce(np.add, map(Block.responses, self.blocks, observables))

    def combine(self, coefficients: Array) -> list[Array]:
        return [block.combine(coefficients) for block in self.blocks]

    def hermitian(self, observables: Sequence[Array]) -> list[Array]:
        return [
            block.hermitian(rows.reshape(self.count, block.rank, -1))
            for block, rows in zip(self.blocks, observables, strict=True)
        ]

    def feasible(self, observables: Sequence[Array]) -> list[Array]:
        """The nearest Hermitian and unbiased observables, (K, r, n) in each block."""
        nearest = self.hermitian(observables)
        corrections = self.combine(self.constrained(self.target - self.responses(nearest)))
        return [rows + correction for rows, correction in zip(nearest, corrections, strict=True)]
