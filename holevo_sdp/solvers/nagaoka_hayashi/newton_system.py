"""The linear system of one block in an interior-point step.

A dual step U = [dS, -dW] changes the constraints by S^-1 U Q, with Q = [[R + 2 Y Y^H, 2 Y], [2 Y^H, 2]]. Apart from
the multipliers y, U is the first K rows of an antisymmetric (K + 1) x (K + 1) block matrix, whose last column is
scaled by rho^(1/2). So the unknowns are K (K + 1)/2 anti-Hermitian r x r matrices b, each held as Re b + Im b, and
the system's matrix is a sum of Kronecker products.
"""

from functools import cache
from typing import Any

import numpy as np
import scipy

from holevo_sdp.arrays import Array, pieces
from holevo_sdp.solvers.blocks import Block

_SIGNS = np.array([1, -1, -1, 1], np.float32)[:, None] / 2


def unknowns(count: int, rank: int) -> int:
    return count * (count + 1) // 2 * rank**2


class NewtonSystem:
    """Holds its matrix between steps, because allocating it costs as much as filling it."""

    def __init__(self, block: Block, count: int) -> None:
        self._count, self._rank = count, block.rank
        self._shape = (count * block.rank, count * block.rank + block.size)
        self._scales = np.concatenate([np.ones(count * block.rank), block.roots])
        self._first, self._second, self._left, self._right = _indices(count)
        self._memory = np.zeros(unknowns(count, block.rank) ** 2)

    def coordinates(self, changes: Array) -> Array:
        """The products (..., unknowns) of matrices shaped like U with each unknown's own U."""
        grid = self._grid(changes[..., : len(self._scales)] * self._scales)
        pairs = grid[..., self._first, self._second, :, :] - grid[..., self._second, self._first, :, :]
        real, imaginary = pairs.real, pairs.imag
        products: Array = (real + imaginary + (imaginary - real).mT).reshape(*changes.shape[:-2], -1) * 0.5
        return products

    def step(self, coordinates: Array) -> Array:
        """U for these values of the unknowns."""
        count, rank = self._count, self._rank
        halves = coordinates.reshape(-1, rank, rank) * (0.5 + 0.5j)
        pairs = halves - halves.conj().mT
        grid = np.zeros((count + 1, rank, count + 1, rank), complex)
        grid[self._first, :, self._second], grid[self._second, :, self._first] = pairs, -pairs
        change = np.zeros(self._shape, complex)
        change[:, : len(self._scales)] = grid[:count].reshape(count * rank, -1) * self._scales
        return change

    def factorise(self, inverse: Array, Q: Array, is_rough: bool) -> None:
        """Prepare to solve with S^-1 and Q, in single precision if the step `is_rough` and that suffices."""
        pairs, rank, width, size = len(self._first), self._rank, len(self._scales), unknowns(self._count, self._rank)
        real: Any = np.float32 if is_rough else np.float64
        left, right = (
            self._grid(factor).reshape(-1, rank**2).astype(np.result_type(real, 1j))
            for factor in (inverse, Q[:width, :width] * np.outer(self._scales, self._scales))
        )
        matrix = self._memory.view(real)[: size**2].reshape(size, size)
        blocks = matrix.reshape(pairs, rank, rank, pairs, rank, rank).transpose(0, 3, 1, 2, 4, 5)
        for rows in pieces(pairs, 4 * pairs * rank**4):
            for columns in pieces(pairs - rows.start, 4 * rank**4):
                part = rows, slice(rows.start + columns.start, rows.start + columns.stop)
                a, b = left[self._left[part]] * _SIGNS, right[self._right[part]]
                products = np.concatenate([a, b], axis=2).mT @ np.concatenate([b, a], axis=2).conj()
                products = products.reshape(*products.shape[:2], rank, rank, rank, rank)
                np.add(products.real.swapaxes(3, 4), products.imag.transpose(0, 1, 4, 2, 3, 5), out=blocks[part])
        # Near the optimum the matrix is singular to rounding, in directions that do not matter.
        matrix.ravel()[:: size + 1] *= 1 + 50 * np.finfo(real).eps
        lapack = scipy.linalg.lapack
        cholesky, self._solve = (lapack.spotrf, lapack.strtrs) if is_rough else (lapack.dpotrf, lapack.dtrtrs)
        self._root, failed = cholesky(matrix.T, lower=True, overwrite_a=True, clean=False)
        if failed and not is_rough:
            raise np.linalg.LinAlgError("The Newton system is not positive definite.")
        if failed:
            self.factorise(inverse, Q, is_rough=False)

    def forward(self, right_sides: Array) -> Array:
        """The first half of a solve, with the Cholesky factor."""
        solution: Array = self._solve(self._root, right_sides, lower=True)[0].astype(float, copy=False)
        return solution

    def backward(self, right_sides: Array) -> Array:
        solution: Array = self._solve(self._root, right_sides, lower=True, trans=1)[0].astype(float, copy=False)
        return solution

    def _grid(self, matrices: Array) -> Array:
        """(..., K + 1, K + 1, r, r), padded with zero blocks."""
        *batch, height, width = matrices.shape
        padded = np.zeros((*batch, len(self._scales), len(self._scales)), complex)
        padded[..., :height, :width] = matrices
        return padded.reshape(*batch, *(self._count + 1, self._rank) * 2).swapaxes(-3, -2)


@cache
def _indices(count: int) -> tuple[Array, Array, Array, Array]:
    """The pairs j < k, and for two pairs the four blocks of S^-1 and of Q that couple them."""
    first, second = np.triu_indices(count + 1, 1)

    def blocks(one: Array, other: Array) -> Array:
        return np.stack([row[:, None] * (count + 1) + column for row in (one, other) for column in (one, other)], 2)

    return first, second, blocks(first, second), blocks(second, first)
