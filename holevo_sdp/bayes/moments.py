"""The prior's moments of the copies' joint state, rho_0 = E rho and D_k = E f_k rho, block by block.

An estimator that measures observables X_k has the mean square error E |f|^2 - 2 sum_k tr(D_k X_k) + their second
moments in rho_0. So these matrices are all that the least error depends on. Personick's observables solve

    rho_0 S_k + S_k rho_0 = 2 D_k.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, from_spectrum, pieces, reciprocal, tensor_power
from holevo_sdp.errors import TooLargeError
from holevo_sdp.geometry.symmetry import Irrep, diagrams, patterns, spin_factors

# The most levels of the blocks of one mixed state's copies, or of the span of pure ones; and the most mixed qubits.
_MAX_LEVELS, _MAX_QUBITS = 1024, 300

# The most copies of a ket, whose overlaps have the rounding of so many factors.
_MAX_PURE = 10**6

# An empty level of one copy counts as having this weight, so that it has a logarithm.
_LEAST_LEVEL = 1e-20


class _JointBlock(NamedTuple):
    """`factors` (N, d, .) of one block at each node, and a way to its `embeddings` (repeats, n^copies, d)."""

    factors: Array
    embeddings: Callable[[], Array]


class Moments(NamedTuple):
    """One block, in the eigenbasis of its rho_0. One that is repeated comes once, multiplied.

    populations: (d,), descending, and zero where they are rounding. basis: (d, d), their vectors. D: (K, d, d).
    leading: (N, d), each node's heaviest vector times the root of the node's weight, before the change of basis.
    """

    populations: Array
    basis: Array
    D: Array
    leading: Array
    embeddings: Callable[[], Array]

    @property
    def S(self) -> Array:
        """Personick's observables (K, d, d), which are zero on the kernel."""
        return 2 * self.D * reciprocal(self.populations[:, None] + self.populations)

    @property
    def gains(self) -> Array:
        """tr(S_j rho_0 S_k), (K, K). Its real part is how far Personick's matrix lies below the prior's E f f^T."""
        scores = flatten(np.sqrt(self.populations)[:, None] * self.S)
        return scores @ adjoint(scores)

    def effects(self, bras: Array) -> Array:
        """(M, n^copies, n^copies), for `bras` (M, d) in the eigenbasis that measure this block and each repeat."""
        kets = (self.embeddings() @ self.basis @ adjoint(bras)).transpose(2, 1, 0)
        return kets @ adjoint(kets)


def block_moments(factors: Array, weights: Array, f: Array, copies: int) -> Iterator[Moments]:
    """For states with these `factors` (N, n, r) and `weights` (N,), and the wanted quantities `f` (N, K)."""
    coefficients = np.vstack([weights, weights * f.T])
    for block, embeddings in _joint_blocks(factors, weights, copies):
        size = block.shape[1]
        moments = np.zeros((len(coefficients), size, size), complex)
        for part in pieces(len(block), block[0].size):
            columns = block[part].swapaxes(0, 1)
            weighted = columns * coefficients[:, None, part, None]
            moments += weighted.reshape(len(moments), size, -1) @ adjoint(columns.reshape(size, -1))
        negated, basis = np.linalg.eigh(-moments[0])
        populations = np.where(negated < 2 * EPS * negated[0], -negated, 0)
        leading = np.sqrt(weights)[:, None] * block[..., 0]
        yield Moments(populations, basis, adjoint(basis) @ moments[1:] @ basis, leading, embeddings)


def joint_levels(factors: Array, copies: int) -> int:
    """About how many entries the blocks' factors have at one node. Too many copies are refused."""
    _, dimension, rank = factors.shape
    if copies == 1:
        return dimension * rank
    if rank == 1:
        if copies > _MAX_PURE:
            raise TooLargeError(f"The limit is {_MAX_PURE:,} copies. optimal_biased_bound takes any number.")
        return min(dimension * copies, _MAX_LEVELS)
    if dimension == 2 and copies <= _MAX_QUBITS:
        return copies**3 // 6 + 4 * copies
    return sum(len(irrep.basis) ** 2 for irrep in _irreps(dimension, rank, copies))


def _joint_blocks(factors: Array, weights: Array, copies: int) -> Iterator[_JointBlock]:
    _, dimension, rank = factors.shape
    joint_levels(factors, copies)
    if copies == 1 and (rank > 1 or dimension <= len(factors)):
        yield _JointBlock(factors, partial(_identity, dimension))
    elif rank == 1:
        coordinates = _pure_coordinates(factors[..., 0], weights, copies)
        yield _JointBlock(coordinates[..., None], partial(_pure_embedding, factors, coordinates, weights, copies))
    elif dimension == 2:
        for block in spin_factors(factors @ adjoint(factors), copies):
            yield _JointBlock(block, partial(_spin_embeddings, block.shape[1], copies))
    else:
        values, vectors = np.linalg.eigh(factors @ adjoint(factors))
        logarithms = from_spectrum(np.log(np.maximum(values, _LEAST_LEVEL)), vectors)
        for irrep in _irreps(dimension, rank, copies):
            # The tensor power is the exponential of the sum of the copies' logarithms.
            negated, block = np.linalg.eigh(-irrep.one_body(logarithms))
            yield _JointBlock(block * np.exp((irrep.log_multiplicity - negated[:, None]) / 2), irrep.embeddings)


def _irreps(dimension: int, rank: int, copies: int) -> list[Irrep]:
    """Those in which copies of a state of this `rank` have weight."""
    refusal = TooLargeError(
        f"{copies} copies of a mixed state of dimension {dimension} are too many: the limit is {_MAX_QUBITS} qubits, "
        f"or else {_MAX_LEVELS} levels in their blocks. optimal_biased_bound takes any number."
    )
    if dimension == 2 or scipy.special.comb(copies + dimension - 1, dimension - 1) > _MAX_LEVELS:
        raise refusal
    irreps, room, rows = [], _MAX_LEVELS, min(rank, dimension)
    for diagram in diagrams(copies, rows):
        basis = list(islice(patterns(diagram + (0,) * (dimension - rows), dimension, 0), room + 1))
        if (room := room - len(basis)) < 0:
            raise refusal
        irreps.append(Irrep(basis))
    return irreps


def _pure_coordinates(kets: Array, weights: Array, copies: int) -> Array:
    """The copies' joint kets (N, R) in a basis of their span, by pivoted Cholesky on their overlaps.

    Only the R columns that it needs are ever formed, which LAPACK's version cannot offer.
    """
    rows = np.empty((min(len(kets), _MAX_LEVELS), len(kets)), complex)
    residuals = np.ones(len(kets))  # each joint ket's squared distance from the span so far
    for rank in range(len(rows)):
        pivot = (weights * residuals).argmax()
        if weights[pivot] * residuals[pivot] <= 4 * copies * EPS * weights.max():
            return rows[:rank].T
        overlaps = (kets @ kets[pivot].conj()) ** copies
        rows[rank] = (overlaps - rows[:rank, pivot].conj() @ rows[:rank]) / residuals[pivot] ** 0.5
        residuals -= np.abs(rows[rank]) ** 2
        residuals[pivot] = 0
    if len(rows) < len(kets):
        raise TooLargeError(
            f"Over the prior, {copies} copies span more than {_MAX_LEVELS} dimensions. optimal_biased_bound takes "
            "any number."
        )
    return rows.T


def _identity(dimension: int) -> Array:
    return np.eye(dimension)[None]


def _pure_embedding(factors: Array, coordinates: Array, weights: Array, copies: int) -> Array:
    """The isometry that takes the `coordinates` nearest to the joint kets."""
    joint = tensor_power(factors, copies)[..., 0]
    left, _, right = np.linalg.svd(joint.T * weights @ coordinates.conj(), full_matrices=False)
    return (left @ right)[None]


def _spin_embeddings(size: int, copies: int) -> Array:
    pairs = (copies + 1 - size) // 2
    return Irrep(list(patterns((copies - pairs, pairs), 2, 0))).embeddings()
