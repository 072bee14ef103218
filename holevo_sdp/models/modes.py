"""What every kind of model hands to the geometry."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from holevo_sdp.arrays import Array, norm, reciprocal


class Kernel(NamedTuple):
    """How the derivatives meet the kernel of the state.

    blocks: (B, p, f), the kernel-kernel blocks in orthonormal real coordinates. They are zero at a point
        whose rank does not change, and f = 0 if it changes nowhere in the batch.
    errors: (B, p), the size below which such a block is noise.
    coupling_errors: (B, p), the same for the support-kernel blocks.
    """

    blocks: Array
    errors: Array
    coupling_errors: Array

    @classmethod
    def absent(cls, errors: Array) -> "Kernel":
        """For states whose rank cannot change."""
        return cls(np.empty((*errors.shape, 0)), errors, errors)


class Modes(NamedTuple):
    """The derivatives at B points, on the M modes in which the Fisher metrics are diagonal.

    For a density matrix a mode is a pair a <= b of eigenvectors, with eigenvalues l_a >= l_b. The pair
    (b, a) is its complex conjugate, and is implied.

    entries: (B, p, M), here (D_j)_ab. Noise is of one size on all of them. Real if the model is.
    gains: (B, M), such that V = entries x gains gives the SLD matrix Re V V^H. Zero on unused modes.
    mixedness: (B, M), 1 - t with t = (l_a - l_b)/(l_a + l_b): 0 for a pure pair, 1 for a classical one.
        It is kept in place of t because the RLD divides by it.
    errors: (B, p), the norm of the noise in each derivative's entries.
    """

    entries: Array
    gains: Array
    mixedness: Array
    errors: Array
    kernel: Kernel

    @property
    def amplitudes(self) -> Array:
        amplitudes: Array = self.entries * self.gains[:, None]
        return amplitudes

    @property
    def relative_errors(self) -> Array:
        shares: Array = self.errors * reciprocal(norm(self.entries))
        return shares

    def drop_faint_noise(self) -> None:
        """Zero the entries that are within their error, where a tiny eigenvalue would make that error count."""
        errors = self.errors[..., None]
        faint = errors * self.gains[:, None] ** 2 > norm(self.entries)[..., None]
        self.entries[faint & (np.abs(self.entries) <= errors)] = 0


class Eigensystem(NamedTuple):
    """The matrix whose pairs of eigenvectors are the modes, and how many `copies` of it the state holds.

    values: (B, n'), descending. vectors: builds the eigenvectors (B, n, n'), which span all that matters.
    rank: the modes are the pairs that begin with one of this many eigenvectors.
    """

    values: Array
    vectors: Callable[[], Array]
    rank: int
    copies: int = 1


class State(Protocol):
    """One way of holding B states and their derivatives."""

    @property
    def modes(self) -> Modes: ...

    @property
    def dimension(self) -> int: ...

    def matrices(self) -> tuple[Array, Array]:
        """rho (B, n, n) and its derivatives (B, p, n, n)."""

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> Array:
        """The Hermitian (B, K, n, n) with these amplitudes (B, K, M) and kernel blocks (B, K, f).

        A classical state gives only their diagonals, as columns (B, K, n, 1).
        """

    def eigensystem(self) -> Eigensystem | None:
        """None for a classical state, whose modes are its outcomes."""
