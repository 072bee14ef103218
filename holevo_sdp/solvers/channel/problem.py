"""One programme for the best input of a channel.

The Kraus operators are stacked into an isometry Q. For real y (K, p) and Hermitian gauges h_k on the Kraus index,

    B_k = sum_j y_kj dQ_j - i h_k Q,      beta_k = i Q^H B_k,
    A = sum_kl (S^-1)_kl (B_k^H B_l + s beta_k beta_l),
    cost(s) = max over y, h and S > 0 of  <y, G> - lambda_max(A).

S is 1 for the SLD bound, and 1 + iM with a real antisymmetric M for the Holevo bound. For the Nagaoka-Hayashi bound it
acts on the Kraus index too, and is 1 plus a matrix that changes its sign when k and l are exchanged. With tr(sigma A)
in the place of lambda_max(A), cost(0) is the bound of the probe whose reduced state is sigma.

Here z = (y, h), the rows sqrt(s) beta_k are part of B_k, and g = (G/2, 0). Matrices on the input are held as blocks,
and arrays run over T problems that are solved together:

    z (T, K, m),    B and V (T, K q, blocks, rows, b),    sigma (T, blocks, b, b),    S (T, K q, K q),

where q is 1, or the number of Kraus operators for the Nagaoka-Hayashi bound.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Protocol, Self

import numpy as np

from holevo_sdp.arrays import Array, adjoint, from_spectrum, hermitian_part, read_only, real_view


class Probes(NamedTuple):
    """The sigma >= 0 that are allowed: tr(sigma E) equals the `prices` (c,) for these `operators` (c, blocks, b, b).

    The first operator is the identity, and the others are orthogonal to it and to each other. If there is a limit on
    the energy, that is a last one, whose mean need only stay below its price. The `centre` is strictly allowed.
    """

    operators: Array
    prices: Array
    has_energy: bool
    centre: Array

    @classmethod
    def all(cls, blocks: int, size: int) -> Self:
        one = np.broadcast_to(np.eye(size, dtype=complex), (blocks, size, size))
        return cls(one[None], np.ones(1), False, one / (blocks * size))

    def with_zero_means(self, operators: Array) -> Self:
        """For traceless `operators`."""
        return self._replace(
            operators=np.concatenate([self.operators, operators]), prices=np.pad(self.prices, (0, len(operators)))
        )

    def with_energy(self, energy: Array, most: float) -> Self:
        """The energy is counted from its lowest level, in units of what that leaves of the limit."""
        levels, vectors = np.linalg.eigh(energy)
        levels = (levels - levels.min()) / (most - levels.min())
        shares = 1 / ((1 + 2 * levels) * levels.size)
        shares.flat[levels.argmin()] += 1 - shares.sum()
        operators = np.concatenate([self.operators, from_spectrum(levels, vectors)[None]])
        return type(self)(operators, np.append(self.prices, 1), True, from_spectrum(shares, vectors).astype(complex))


class Border(NamedTuple):
    """The f unknowns beside z in a Newton system: the coordinates of S, and the multipliers of the probes' constraints.

    Attributes:
        responses: (T, f, blocks, b, b), how each changes the slack Z.
        across: (T, f, K m), and within: (T, f, f), their entries in the matrix, without the term that Z brings.
    """

    responses: Array
    across: Array
    within: Array


class Linearisation(NamedTuple):
    """The point at which a Newton system is built: V, sigma, and the inverses of S and Z."""

    vectors: Array
    probe: Array
    inverse_metric: Array
    inverse_slack: Array
    border: Border


# From a right side (T, K m + f) to the step in z and the border, and to Herm(sigma dZ Z^-1) for the dZ that it causes.
NewtonSolver = Callable[[Array], tuple[Array, Array]]


class Images(Protocol):
    """The linear map from z to B."""

    def __call__(self, z: Array) -> Array: ...

    def adjoint(self, vectors: Array, count: int) -> Array:
        """From (T, `count` q, blocks, rows, b) to (T, `count`, m)."""

    def least_squares(self, probe: Array, responses: Array) -> Array:
        """The z for which B sigma has these `responses` under `adjoint`."""

    def newton(self, point: Linearisation) -> NewtonSolver: ...


class Problem(NamedTuple):
    """With the `target` g (T, K, m), and the `couplings` (., K q, K q) that span S - 1."""

    images: Images
    target: Array
    couplings: Array
    probes: Probes


def couplings_of(count: int, gauges: Array) -> Array:
    """For `count` wanted quantities: each pair of them, antisymmetric, times each of the `gauges` (., q, q)."""
    first, second = np.triu_indices(count, 1)
    pairs = np.zeros((len(first), count, count), complex)
    pairs[np.arange(len(first)), first, second], pairs[np.arange(len(first)), second, first] = 1j, -1j
    order = count * gauges.shape[-1]
    return np.einsum("ukl,vab->uvkalb", pairs, gauges).reshape(-1, order, order)


@lru_cache(maxsize=16)
def hermitian_basis(size: int) -> Array:
    """(size^2, size, size), orthonormal."""
    return read_only(from_coordinates(np.eye(size * size), size))


def from_coordinates(coordinates: Array, size: int) -> Array:
    """The Hermitian matrices that have these coordinates Re + Im."""
    return hermitian_part((1 + 1j) * coordinates.reshape(*coordinates.shape[:-1], size, size))


def coordinates_of(hermitian: Array) -> Array:
    return (hermitian.real + hermitian.imag).reshape(*hermitian.shape[:-2], -1)


def rows_of(array: Array, leading: int) -> Array:
    """With all but the `leading` axes as one real axis, so that a dot product is Re tr(A^H B)."""
    return real_view(array.reshape(*array.shape[:leading], -1))


def mixed(matrices: Array, vectors: Array) -> Array:
    """`matrices` (T, K q, K q) on the first index of `vectors` (T, K q, ...)."""
    return (matrices @ vectors.reshape(*vectors.shape[:2], -1)).reshape(vectors.shape)


def on_input(left: Array, right: Array) -> Array:
    """left^H right (T, blocks, b, b), summed over the wanted quantities."""
    return (adjoint(left) @ right).sum(1)


def moments(left: Array, right: Array) -> Array:
    """tr(left_k right_l^H), (T, K q, K q)."""
    return left.reshape(*left.shape[:2], -1) @ adjoint(right.reshape(*right.shape[:2], -1))
