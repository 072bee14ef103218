"""Where an evolution takes place: on kets, or on Hermitian matrices. The integrators see only complex vectors."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.models.dynamics.equation import Term
from holevo_sdp.models.dynamics.liouvillian import Coordinates, Products, coordinates_of, linear_map
from holevo_sdp.models.dynamics.operators import Operator, stored


@dataclass
class Kets:
    """Kets of this `dimension`, which are their own vectors. Maps act on this kind of `number`.

    The operators of an equation act on each of so many `systems`.
    """

    dimension: int
    number: type = complex
    systems: int = 1

    @property
    def levels(self) -> int:
        return self.dimension

    def packed(self, values: Array) -> Array:
        """From (R, n, C) to the vectors (C, R, Z)."""
        return np.ascontiguousarray(np.moveaxis(values, -1, 0), complex)

    def unpacked(self, vectors: Array) -> Array:
        """From (T, C, R, Z) to (T, R, n, C)."""
        return np.moveaxis(vectors, 1, -1)

    def linear_map(self, term: Term) -> Operator | Products:
        return stored(term.drift())

    def energies(self, hamiltonian: Operator) -> Array:
        """The diagonal of a Hamiltonian, over all levels."""
        return hamiltonian.diagonal().real

    def phases(self, of_levels: Array) -> Array:
        """What multiplies each entry of a vector, if the levels are multiplied by these phases."""
        return of_levels

    def frequencies(self, energies: Array) -> Array:
        """Those of the `phases`, for levels with these `energies`."""
        return energies


@dataclass
class Matrices(Kets):
    """Hermitian matrices of this `dimension`. Maps act on the real and imaginary parts of their coordinates."""

    number: type = float

    @cached_property
    def coordinates(self) -> Coordinates:
        return coordinates_of((self.dimension,))

    def packed(self, values: Array) -> Array:
        return self.coordinates.packed(np.moveaxis(_mixed(values, (1 - 1j) / 2), -1, 0))

    def unpacked(self, vectors: Array) -> Array:
        return _mixed(np.moveaxis(self.coordinates.unpacked(vectors), 1, -1), (1 + 1j) / 2)

    def linear_map(self, term: Term) -> Operator | Products:
        return linear_map(term, self.dimension)

    def phases(self, of_levels: Array) -> Array:
        return of_levels.take(self.coordinates.first, -1) * of_levels.conj().take(self.coordinates.second, -1)

    def frequencies(self, energies: Array) -> Array:
        return energies.take(self.coordinates.first, -1) - energies.take(self.coordinates.second, -1)


def _mixed(values: Array, weight: complex) -> Array:
    """Beside other levels, a Hermitian matrix has the blocks X_st = X_ts^H, which are the columns of `values`.

    Each w X_st + conj(w) X_ts is Hermitian itself. The weight w = (1 + i) / 2 undoes the weight (1 - i) / 2.
    """
    others = isqrt(values.shape[-1])
    if others == 1:
        return values
    blocks = values.reshape(*values.shape[:-1], others, others)
    return (weight * blocks + weight.conjugate() * blocks.mT).reshape(values.shape)
