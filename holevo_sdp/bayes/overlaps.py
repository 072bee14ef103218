"""One minus the trace distance between the copies of a family's states, at very many pairs of points.

The family is called only on the nodes that resolve it. In between, its states are interpolated.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from holevo_sdp.arrays import (
    Array,
    adjoint,
    expectations,
    norm,
    pieces,
    squared_norm,
    tensor_power,
    trace_norm,
)
from holevo_sdp.bayes.counts import number_of_patterns, pattern_chances, patterns
from holevo_sdp.bayes.mesh import ORDER, Interpolant, nodes
from holevo_sdp.bayes.path import Path
from holevo_sdp.bayes.states import require_blocks
from holevo_sdp.geometry.symmetry import spin_factors
from holevo_sdp.models.inputs import require_size

_MAX_DIMENSION, _MAX_QUBITS, _MAX_PATTERNS = 64, 50, 1000


class Overlaps:
    """For each number of `copies`, at points between these `edges`, whose cells must resolve the states."""

    def __init__(self, path: Path, edges: Array, copies: list[int]) -> None:
        self.edges, self.copies = edges, copies
        table, self._overlap, self._width = _tabulated(path.factors(nodes(edges)), max(copies))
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
    number = number_of_patterns(min(copies, _MAX_PATTERNS), dimension)
    if (number <= _MAX_PATTERNS or copies == 1) and (chances := _if_commuting(rho)) is not None:
        return chances, _of_distributions, number
    require_blocks(dimension, copies, _MAX_DIMENSION, _MAX_QUBITS)
    return rho, _of_matrices, (copies + 1 if dimension == 2 else dimension**copies) ** 2


def _if_commuting(rho: Array) -> Array | None:
    """The eigenvalues (N, n) in a common basis, if the states have one."""
    _, basis = np.linalg.eigh(np.tensordot(np.random.default_rng(0).normal(size=len(rho)), rho, 1))
    chances = expectations(rho, basis).real
    return chances if np.abs(rho @ basis - chances[:, None] * basis).max() < 1e-13 else None


def _of_kets(multiples: Array, copies: int) -> Array:
    """From two multiples (2, N, 2, n) of each ket."""
    sizes = norm(multiples)
    kets = np.where(sizes[..., :1] > sizes[..., 1:], multiples[:, :, 0], multiples[:, :, 1])
    first, second = kets / sizes.max(-1, keepdims=True)
    # 1 - fidelity, from the part of one ket that is orthogonal to the other, is exact also for close states.
    apart = squared_norm(second - np.vecdot(first, second)[:, None] * first)
    logs = copies * np.log1p(-np.minimum(apart, 1 - 1e-16))
    return np.exp(logs) / (1 + np.sqrt(-np.expm1(logs)))


def _of_distributions(chances: Array, copies: int) -> Array:
    counts, logs = patterns(copies, chances.shape[-1]), np.log(np.maximum(chances, 1e-300))
    return np.minimum(pattern_chances(counts, logs[0].T), pattern_chances(counts, logs[1].T)).sum(0)


def _of_matrices(rho: Array, copies: int) -> Array:
    blocks: Iterable[Any]
    if rho.shape[-1] == 2 and copies > 1:
        blocks = (np.split(a @ adjoint(a), 2) for a in spin_factors(rho.reshape(-1, 2, 2), copies))
    else:
        blocks = [tensor_power(rho, copies)]
    return 1 - np.sum([trace_norm(first - second) for first, second in blocks], axis=0) / 2
