"""Between matrices in the eigenbasis of C blocks and vectors over their modes."""

from functools import lru_cache

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, reciprocal
from holevo_sdp.models.modes import Eigensystem, Modes
from holevo_sdp.models.precision import SAFETY


def pair_modes(values: Array, value_errors: Array, rows: Array, row_errors: Array) -> Modes:
    """The modes of blocks with these descending eigenvalues (B, C, n).

    `rows` (B, p, C, r, n) are the derivatives' first r rows in the eigenbasis. Their errors have the same shape, or
    are one number (B, p, C, 1, 1) for each block.
    """
    rank, size = rows.shape[-2:]
    first, second, positions, multiplicities = _pairs(rank, size)
    levels = np.array([values, value_errors])
    lower = levels.take(second, axis=-1)
    (smaller, smaller_error), (total, total_error) = lower, levels.take(first, axis=-1) + lower
    inverse = reciprocal(total)  # zero at points of lower rank, where some of these rows are the kernel's
    gains = np.sqrt(inverse * multiplicities)
    rises = flatten(total_error * inverse)

    entry_errors = row_errors[..., 0] if row_errors.shape[-1] == 1 else flatten(row_errors).take(positions, axis=-1)
    inverse *= 2
    return Modes(
        amplitudes=flatten(flatten(rows).take(positions, axis=-1) * gains[:, None]),
        errors=flatten(entry_errors * gains[:, None]),
        gains=flatten(gains),
        mixedness=flatten(np.where(inverse, smaller * inverse, 1)),
        falls=np.minimum(rises, 1 / SAFETY),  # a level that is not resolved cannot fall below zero
        rises=rises,
        mixedness_errors=flatten(smaller_error * inverse),
    )


def pair_operators(system: Eigensystem, gains: Array, amplitudes: Array) -> Array:
    """The Hermitian X (B, K, C, n', n') for which tr(D_j X) is the real product of V_j with `amplitudes` (B, K, M)."""
    size = system.values.shape[-1]
    first, second, _, _ = _pairs(system.rank, size)
    upper = np.zeros((*amplitudes.shape[:2], len(system.indices), size, size), complex)
    upper[..., first, second] = system.by_block(amplitudes) * system.by_block(gains)[:, None] / 2
    return upper + adjoint(upper)


def pair_derivatives(system: Eigensystem, gains: Array, amplitudes: Array) -> Array:
    """The derivatives (B, p, C, n', n') that have these `amplitudes`, without their entries inside the kernel."""
    mean_levels = (system.values[..., None] + system.values[..., None, :]) / 2
    return pair_operators(system, gains, amplitudes) * mean_levels[:, None]


@lru_cache(maxsize=256)
def _pairs(rank: int, size: int) -> tuple[Array, Array, Array, Array]:
    """Each pair's two levels, its place among the flattened rows, and twice the number of entries in the pair."""
    first, second = np.triu_indices(rank, m=size)
    return first, second, first * size + second, np.where(first < second, 4.0, 2.0)
