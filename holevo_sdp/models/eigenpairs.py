"""Between matrices in the eigenbasis of a state and vectors over its modes."""

from functools import lru_cache

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, reciprocal
from holevo_sdp.models.modes import Eigensystem, Kernel, Modes


def pair_modes(eigenvalues: Array, rows: Array, errors: Array, kernel: Kernel) -> Modes:
    """The modes of descending `eigenvalues` (B, n) and the derivatives' first r `rows` (B, p, r, n)."""
    rank, dimension = rows.shape[-2:]
    first, second = _pairs(rank, dimension)
    smaller = eigenvalues.take(second, axis=1)
    inverse_mean = 2 * reciprocal(eigenvalues.take(first, axis=1) + smaller)
    entries = flatten(rows).take(first * dimension + second, axis=2)
    if not eigenvalues[:, rank - 1].all():  # at points of lower rank, some of these rows are the kernel's
        entries *= inverse_mean[:, None] > 0
    gains = np.sqrt(inverse_mean * (1 + (first < second)))
    return Modes(entries, gains, np.where(inverse_mean, smaller * inverse_mean, 1), errors, kernel)


def pair_operators(amplitudes: Array, gains: Array, rank: int, dimension: int) -> Array:
    """The Hermitian X (B, K, n, n) for which tr(D_j X) is the real product of V_j with `amplitudes`."""
    upper = np.zeros((*amplitudes.shape[:2], dimension, dimension), complex)
    first, second = _pairs(rank, dimension)
    upper[..., first, second] = amplitudes * gains[:, None] / 2
    return upper + adjoint(upper)


def pair_derivatives(modes: Modes, system: Eigensystem) -> Array:
    """The derivatives (B, p, n, n) in the eigenbasis, without their blocks inside the kernel."""
    slds = pair_operators(modes.amplitudes, modes.gains, system.rank, system.values.shape[1])
    derivatives: Array = slds * (system.values[:, None, :, None] + system.values[:, None, None]) / 2
    return derivatives


@lru_cache(maxsize=8)
def _pairs(rank: int, dimension: int) -> tuple[Array, Array]:
    return np.triu_indices(rank, m=dimension)
