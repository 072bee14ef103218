"""A Hermitian matrix A held as the real matrix Re A + Im A.

That keeps sums, inner products and the exchange of blocks, in half the memory. Products with it are real products of
the same cost as complex ones, and need no transposed copy. Everything here works on stacks, in either precision.
"""

import numpy as np

from holevo_sdp.arrays import Array, adjoint

# A = _HALF_TURN p + conj(_HALF_TURN) p^T, for the packed p.
_HALF_TURN = 0.5 + 0.5j


def unpacked(matrices: Array) -> Array:
    half = _HALF_TURN * matrices
    return half + adjoint(half)


def packed_outer(left: Array, right: Array) -> Array:
    """left right^H, which must be Hermitian. For a complex number, Re w + Im w = Re(w conj(1 + i))."""
    return _as_real(left) @ _as_real((1 + 1j) * right).mT


def packed_anticommutator(left: Array, right: Array) -> Array:
    """left right^H + right left^H."""
    return packed_outer(np.concatenate([left, right], axis=-1), np.concatenate([right, left], axis=-1))


def packed_times(matrices: Array, columns: Array) -> Array:
    """The product of the packed `matrices` with complex `columns`."""
    product = matrices @ _as_real(_HALF_TURN * columns)
    product += matrices.mT @ _as_real(_HALF_TURN.conjugate() * columns)
    return product.view(columns.dtype)


def _as_real(matrices: Array) -> Array:
    """With the real and imaginary part of each column side by side."""
    return np.ascontiguousarray(matrices).view(matrices.real.dtype)
