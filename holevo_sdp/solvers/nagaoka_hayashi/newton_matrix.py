"""The matrix N of one block's Newton equations, which takes nearly all of the interior-point method's time.

    N_ij = <U_i, S^-1 U_j Q>,   with <A, B> = Re tr(A^H B).

The U_i (K r, K r + n) are a basis of the steps [dS, -dC] that keep the dual point feasible. Such a step is the first K
rows of a Hermitian and antisymmetric matrix of (K + 1) x (K + 1) blocks, with the last column scaled by rho^(1/2) and
zeros in the kernel's columns. Each pair j < k thus has a free anti-Hermitian r x r matrix B as block (j, k), and -B as
block (k, j). The coordinates of the step are the entries of the real matrices Re B + Im B.
"""

from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, pieces
from holevo_sdp.solvers.blocks import Block

Precision: TypeAlias = type[np.float32] | type[np.float64]

# Near the optimum N is singular to rounding, so its diagonal is raised by this many rounding errors.
_DIAGONAL_ROUNDINGS = 50

# The signs of the four terms in `_assemble`, with the 1/2 of its P. Single precision keeps the factors' own type.
_HALF_SIGNS = np.array([1, -1, -1, 1], np.float32)[:, None] / 2


def unknowns(count: int, rank: int) -> int:
    """The order of N."""
    return count * (count + 1) // 2 * rank**2


class StepBasis:
    """The U_i of one block, for `count` observables. They are never stored."""

    def __init__(self, block: Block, count: int) -> None:
        self.count, self.rank, self.size = count, block.rank, block.size
        self.column_scales = np.concatenate([np.ones(count * block.rank), block.roots])
        # The number of columns in which a step can differ from zero.
        self.width = len(self.column_scales)

    def products(self, matrices: Array) -> Array:
        """<U_i, A> (..., unknowns) for `matrices` A (..., K r, K r + n)."""
        j, k = _pairs(self.count)
        blocks = self.blocks(matrices[..., : self.width] * self.column_scales)
        differences = blocks[..., j, k, :, :] - blocks[..., k, j, :, :]
        real, imaginary = differences.real, differences.imag
        # This is Re + Im of the anti-Hermitian part.
        products: Array = (real + imaginary + (imaginary - real).mT) * 0.5
        return products.reshape(*matrices.shape[:-2], -1)

    def combine(self, coordinates: Array) -> Array:
        """The sum of the U_i, weighted by these real `coordinates`."""
        count, rank = self.count, self.rank
        halves = coordinates.reshape(-1, rank, rank) * (0.5 + 0.5j)
        B = halves - adjoint(halves)
        j, k = _pairs(count)
        square = np.zeros((count + 1, rank, count + 1, rank), complex)
        square[j, :, k] = B
        square[k, :, j] = -B
        U = np.zeros((count * rank, count * rank + self.size), complex)
        U[:, : self.width] = square[:count].reshape(count * rank, -1) * self.column_scales
        return U

    def blocks(self, matrices: Array) -> Array:
        """The `matrices` cut into (..., K + 1, K + 1, r, r), with zeros for the blocks that they lack."""
        *batch, height, width = matrices.shape
        padded = np.zeros((*batch, self.width, self.width), complex)
        padded[..., :height, :width] = matrices
        return padded.reshape(*batch, self.count + 1, self.rank, self.count + 1, self.rank).swapaxes(-3, -2)


class Cholesky(NamedTuple):
    """N = root root^T. Only the lower triangle of `root` is set, in single or in double precision."""

    root: Array

    def forward(self, right_sides: Array) -> Array:
        """root^-1 times the `right_sides`."""
        return self._solve(right_sides, transposed=False)

    def backward(self, right_sides: Array) -> Array:
        """root^-T times the `right_sides`."""
        return self._solve(right_sides, transposed=True)

    def _solve(self, right_sides: Array, transposed: bool) -> Array:
        # LAPACK is called directly, because scipy's checks take longer than a small solve.
        lapack = scipy.linalg.lapack
        solve: Any = lapack.strtrs if self.root.dtype == np.float32 else lapack.dtrtrs
        solution: Array = solve(self.root, right_sides, lower=True, trans=int(transposed))[0]
        return solution.astype(float, copy=False)


def factorise(basis: StepBasis, S_inverse: Array, Q: Array, precision: Precision) -> Cholesky:
    """The factor of N, in this `precision` if that suffices and otherwise in double precision.

    Raises:
        LinAlgError: if N is not positive definite even in double precision.
    """
    N = _assemble(basis, S_inverse, Q, precision)
    diagonal = N.ravel()[:: len(N) + 1]
    diagonal *= 1 + _DIAGONAL_ROUNDINGS * np.finfo(precision).eps
    lapack = scipy.linalg.lapack
    cholesky: Any = lapack.spotrf if precision is np.float32 else lapack.dpotrf
    # The transpose is in Fortran order, so LAPACK works in place.
    root, failed = cholesky(N.T, lower=True, overwrite_a=True, clean=False)
    if not failed:
        return Cholesky(root)
    if precision is np.float32:
        return factorise(basis, S_inverse, Q, np.float64)
    raise np.linalg.LinAlgError("The Newton system is not positive definite.")


def _assemble(basis: StepBasis, S_inverse: Array, Q: Array, precision: Precision) -> Array:
    """The upper triangle of N.

    A pair has two blocks, so two pairs meet in four terms. Each has a sign, a block X of S^-1, and a block Z of Q with
    the column scales on both sides. Entry (a, b) of one pair and entry (c, d) of the other then have

        N[ab, cd] = Re P[a, c, b, d] + Im P[b, c, a, d],
        P[a, c, b, d] = sum over the terms of  sign (X_ac conj(Z_bd) + Z_ac conj(X_bd)) / 2.
    """
    rank, width = basis.rank, basis.width
    complex_type = np.result_type(precision, 1j)
    scaled_Q = Q[:width, :width] * np.outer(basis.column_scales, basis.column_scales)
    inverse_blocks = basis.blocks(S_inverse).reshape(-1, rank**2).astype(complex_type)
    Q_blocks = basis.blocks(scaled_Q).reshape(-1, rank**2).astype(complex_type)
    inverse_indices, Q_indices = _term_indices(basis.count)

    pairs, order = len(Q_indices), unknowns(basis.count, rank)
    N: Array = np.empty((order, order), precision)
    by_pairs = N.reshape(pairs, rank, rank, pairs, rank, rank).transpose(0, 3, 1, 2, 4, 5)
    for rows in pieces(pairs, 4 * pairs * rank**4):
        # The columns start at the diagonal.
        for offsets in pieces(pairs - rows.start, 4 * rank**4):
            columns = slice(rows.start + offsets.start, rows.start + offsets.stop)
            X = inverse_blocks[inverse_indices[rows, columns]] * _HALF_SIGNS
            Z = Q_blocks[Q_indices[rows, columns]]
            P = np.concatenate([X, Z], axis=2).mT @ np.concatenate([Z, X], axis=2).conj()
            P = P.reshape(*P.shape[:2], rank, rank, rank, rank)
            np.add(P.real.swapaxes(3, 4), P.imag.transpose(0, 1, 4, 2, 3, 5), out=by_pairs[rows, columns])
    return N


@cache
def _pairs(count: int) -> tuple[Array, Array]:
    """j and k of all pairs j < k among K + 1."""
    j, k = np.triu_indices(count + 1, 1)
    return j, k


@cache
def _term_indices(count: int) -> tuple[Array, Array]:
    """Flat indices (pairs, pairs, 4) of the blocks of S^-1 and of Q in which the pairs (j, k) and (j', k') meet."""
    j, k = _pairs(count)

    def index(row: Array, column: Array) -> Array:
        return row[:, None] * (count + 1) + column

    in_inverse = np.stack([index(j, j), index(j, k), index(k, j), index(k, k)], axis=2)
    in_Q = np.stack([index(k, k), index(k, j), index(j, k), index(j, j)], axis=2)
    return in_inverse, in_Q
