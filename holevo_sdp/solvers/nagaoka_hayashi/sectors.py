"""How the first-order method holds a block's matrices R and S: as a stack of sectors (sectors, order, order).

In general there is one sector, of order K r. For two observables S = 1 + M is diagonal in the circular components

    Y_+ = (Y_1 + i Y_2) / sqrt(2),      Y_- = (Y_1 - i Y_2) / sqrt(2),

and the constraint L >= Y Y^H may be asked of each by itself (Nagaoka). That leaves two sectors of order r, which take
a quarter of the work. Exchanging the observables exchanges them.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from holevo_sdp.arrays import Array, adjoint, from_spectrum
from holevo_sdp.solvers.nagaoka_hayashi.certificate import antisymmetric_part

_TO_CIRCULAR = np.array([[1, 1j], [1, -1j]]) / 2**0.5
_FROM_CIRCULAR = adjoint(_TO_CIRCULAR)


class OneSector(NamedTuple):
    """The matrices as they are, for three or more `observables`."""

    observables: int
    rank: int

    @property
    def shape(self) -> tuple[int, int]:
        """The number of sectors, and their order."""
        return 1, self.observables * self.rank

    def rows(self, observables: Array) -> Array:
        """(sectors, order, n) from Y (K, r, n)."""
        return observables.reshape(*self.shape, -1)

    def plain_rows(self, rows: Array) -> Array:
        """The inverse of `rows`."""
        return rows.reshape(self.observables, self.rank, -1)

    def plain(self, matrices: Array) -> Array:
        """The matrix (K r, K r) that has these sectors."""
        return matrices[0]

    def antisymmetric(self, matrices: Array) -> Array:
        return antisymmetric_part(matrices[0], self.observables)[None]

    def symmetric_moments(self, outer: Array, R: Array) -> Array:
        """An L (K r, K r) whose symmetric part dominates `outer` = Y Y^H, from an R >= 0 that nearly makes it so.

        Dropping the antisymmetric blocks E_jk = -E_kj of Y Y^H + R is made up for by |E_jk| in the blocks jj and kk.
        """
        L = outer + R[0]
        by_blocks = (self.observables, self.rank) * 2
        E = antisymmetric_part(L, self.observables).reshape(by_blocks)
        first, second = np.triu_indices(self.observables, 1)
        blocks = L.reshape(by_blocks)
        for j, k, modulus in zip(first, second, _modulus(1j * E[first, :, second]), strict=True):
            blocks[j, :, j] += modulus
            blocks[k, :, k] += modulus
        return L


class CircularSectors(NamedTuple):
    """The sectors of Y_+ and Y_-, with the methods of `OneSector`."""

    rank: int

    @property
    def shape(self) -> tuple[int, int]:
        return 2, self.rank

    def rows(self, observables: Array) -> Array:
        return _mixed(_TO_CIRCULAR, observables)

    def plain_rows(self, rows: Array) -> Array:
        return _mixed(_FROM_CIRCULAR, rows)

    def plain(self, matrices: Array) -> Array:
        return np.einsum("js,sab,sk->jakb", _FROM_CIRCULAR, matrices, _TO_CIRCULAR).reshape(2 * self.rank, -1)

    def antisymmetric(self, matrices: Array) -> Array:
        return 0.5 * (matrices - matrices[::-1])

    def symmetric_moments(self, outer: Array, R: Array) -> Array:
        """For two observables the repair of R = 0 is the best L there is, so R is not needed."""
        return OneSector(2, self.rank).symmetric_moments(outer, np.zeros(1))


Sectors: TypeAlias = OneSector | CircularSectors


def sectors_for(count: int, rank: int) -> Sectors:
    return CircularSectors(rank) if count == 2 else OneSector(count, rank)


def _mixed(coefficients: Array, pair: Array) -> Array:
    return (coefficients.astype(pair.dtype) @ pair.reshape(2, -1)).reshape(pair.shape)


def _modulus(hermitian: Array) -> Array:
    values, vectors = np.linalg.eigh(hermitian)
    return from_spectrum(np.abs(values), vectors)
