"""One minus the trace distance between the copies of a family's states, at very many pairs of points.

The family is called only on the nodes that resolve it. In between, its states are interpolated.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from holevo_sdp.arrays import (
    EPS,
    Array,
    adjoint,
    expectations,
    norm,
    pieces,
    squared_norm,
    tensor_power,
    trace_norm,
)
from holevo_sdp.bayes.counts import count_vectors, log_chances, multinomial_chances, number_of_count_vectors
from holevo_sdp.bayes.states import require_blocks
from holevo_sdp.geometry.symmetry import spin_factors
from holevo_sdp.mesh import ORDER, Interpolant
from holevo_sdp.models.inputs import require_size

_MAX_DIMENSION, _MAX_QUBITS, _MAX_COUNT_VECTORS = 64, 50, 1000

# States commute if one basis diagonalises them all to this, which is the rounding of an eigendecomposition.
_COMMUTING = 1e-13


class Overlaps:
    """For each number of `copies`, from the states' `factors` at the nodes of cells that resolve them."""

    def __init__(self, factors: Array, edges: Array, copies: list[int]) -> None:
        self.edges, self.copies = edges, copies
        table, self._overlap, self._width = _tabulated(factors, max(copies))
        self._between = Interpolant(edges, np.moveaxis(table, 0, -1).reshape(*table.shape[1:], -1, ORDER))

    def __call__(self, pairs: Array) -> Array:
        """(C, N), from pairs of points (2, N)."""
        parts = []
        for part in pieces(pairs.shape[1], self._width, least=ORDER):
            values = np.moveaxis(self._between(pairs[:, part].clip(self.edges[0], self.edges[-1])), (-2, -1), (0, 1))
            parts.append([self._overlap(values, number) for number in self.copies])
        return np.concatenate(parts, axis=1)


def _tabulated(factors: Array, copies: int) -> tuple[Array, Callable[[Array, int], Array], int]:
    """The states (N, ...) in a smooth form, the function that compares two, and the numbers that it handles."""
    count, dimension, rank = factors.shape
    if rank == 1:
        # A ket's phase may jump, but rho times a fixed vector is smooth. Of two such, one is far from zero.
        fixed = np.random.default_rng(0).normal(size=(dimension, 4)).view(complex)
        return (factors @ (adjoint(factors) @ fixed)).mT, _of_kets, 2 * dimension
    require_size("The states along the prior", (count, dimension, dimension), "optimal_biased_bound needs none.")
    rho = factors @ adjoint(factors)
    number = number_of_count_vectors(min(copies, _MAX_COUNT_VECTORS), dimension)
    if (number <= _MAX_COUNT_VECTORS or copies == 1) and (chances := _if_commuting(rho)) is not None:
        return chances, _of_distributions, number
    require_blocks(dimension, copies, _MAX_DIMENSION, _MAX_QUBITS)
    return rho, _of_matrices, (copies + 1 if dimension == 2 else dimension**copies) ** 2


def _if_commuting(rho: Array) -> Array | None:
    """The eigenvalues (N, n) in a common basis, if the states have one."""
    _, basis = np.linalg.eigh(np.tensordot(np.random.default_rng(0).normal(size=len(rho)), rho, 1))
    chances = expectations(rho, basis).real
    return chances if np.abs(rho @ basis - chances[:, None] * basis).max() < _COMMUTING else None


def _of_kets(multiples: Array, copies: int) -> Array:
    """1 - sqrt(1 - F) = F / (1 + sqrt(1 - F)) for the copies' fidelity F, from two multiples (2, N, 2, n) of kets."""
    sizes = norm(multiples)
    kets = np.where(sizes[..., :1] > sizes[..., 1:], multiples[:, :, 0], multiples[:, :, 1])
    first, second = kets / sizes.max(-1, keepdims=True)
    # 1 - fidelity, from the part of one ket that is orthogonal to the other, is exact also for close states.
    apart = squared_norm(second - np.vecdot(first, second)[:, None] * first)
    logs = copies * np.log1p(-np.minimum(apart, 1 - EPS / 2))
    return np.exp(logs) / (1 + np.sqrt(-np.expm1(logs)))


def _of_distributions(chances: Array, copies: int) -> Array:
    """The sum over the counts k of the smaller P(k), from the outcomes' `chances` (2, N, M)."""
    counts = count_vectors(copies, chances.shape[-1])
    first, second = (multinomial_chances(counts, logs.T) for logs in log_chances(chances))
    return np.minimum(first, second).sum(0)


def _of_matrices(rho: Array, copies: int) -> Array:
    """1 - |rho - rho'|_1 / 2 for the copies of the states (2, N, n, n), block by block."""
    blocks: Iterable[Any]
    if rho.shape[-1] == 2 and copies > 1:
        blocks = (np.split(a @ adjoint(a), 2) for a in spin_factors(rho.reshape(-1, 2, 2), copies))
    else:
        blocks = [tensor_power(rho, copies)]
    return 1 - np.sum([trace_norm(first - second) for first, second in blocks], axis=0) / 2
