"""Hermitian matrices as vectors, and the terms of a Lindblad equation as real matrices on them.

A Hermitian X is held by the entries a <= b, as z_ab = sqrt(2) X_ab and z_aa = X_aa. The real and imaginary parts of z
are orthonormal coordinates. They take half the room of X, and the adjoint of a map is the transpose of its matrix.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, real_view
from holevo_sdp.models.dynamics.equation import Term
from holevo_sdp.models.dynamics.operators import (
    Entries,
    Operator,
    assembled,
    dagger,
    entries_of,
    nonzeros,
    product,
    stored,
)

# Products of dense n x n matrices cost as much as a sparse matrix with so many entries for each of n^3 operations, for
# each of n^2 numbers, and for the calls. No sparse matrix has more entries than the last.
_PER_OPERATION, _PER_NUMBER, _PER_CALL, _MOST_ENTRIES = 0.15, 8, 2**12, 2**24


class Coordinates:
    """Those of a direct sum of Hermitian blocks with these `sizes`, whose M entries lie flat, block after block.

    Attributes:
        first, second: (Z,), the levels a <= b of each entry of z, counted through all blocks.
        count: that of the real coordinates, 2 Z. Those for the imaginary parts on the diagonal are always 0.
    """

    def __init__(self, sizes: tuple[int, ...]) -> None:
        lengths = np.square(sizes)
        widths = np.repeat(sizes, lengths)
        starts = np.repeat(np.cumsum(lengths) - lengths, lengths)
        rows, columns = np.divmod(np.arange(len(starts)) - starts, widths)
        self._upper = np.flatnonzero(rows <= columns)
        self._signs = np.sign(columns - rows).astype(np.int8)
        self._multiplicities = 1.0 + (rows != columns)
        self._slots = np.empty(len(starts), np.int32)
        self._slots[self._upper] = self._slots[(starts + columns * widths + rows)[self._upper]] = range(
            len(self._upper)
        )

        # What the real and the imaginary part of each entry are multiplied by, on the way to z and back.
        parts = np.column_stack([np.ones(len(starts)), self._signs])
        self._packing = (parts * np.sqrt(self._multiplicities)[:, None])[self._upper].ravel()
        self._unpacking = (parts / np.sqrt(self._multiplicities)[:, None]).ravel()

        levels = np.repeat(np.cumsum(sizes) - sizes, lengths)
        self.first, self.second = (levels + rows)[self._upper], (levels + columns)[self._upper]
        self.count = 2 * len(self._upper)

    def packed(self, entries: Array) -> Array:
        """z (..., Z) from the flat `entries` (..., M)."""
        vectors = entries.take(self._upper, -1).astype(complex, copy=False)
        vectors.view(float)[...] *= self._packing
        return vectors

    def unpacked(self, vectors: Array) -> Array:
        entries = vectors.take(self._slots, -1)
        entries.view(float)[...] *= self._unpacking
        return entries

    def matrix(self, half: Iterable[Entries]) -> Operator:
        """The real matrix of X -> Y + Y^H, where `half` are the entries of the map from the flat X to the flat Y."""
        return assembled([part for entries in half for part in self._real_entries(entries)], (self.count, self.count))

    def _real_entries(self, entries: Entries) -> Iterator[Entries]:
        """An entry below the diagonal is the conjugate of its slot, so its imaginary part has the other sign."""
        rows, columns, values = entries
        values = values * (2 / np.sqrt(self._multiplicities[rows] * self._multiplicities[columns]))
        row_signs, column_signs = self._signs[rows], self._signs[columns]
        rows, columns = 2 * self._slots[rows], 2 * self._slots[columns]
        for row_part, column_part, numbers in (
            (0, 0, values.real),
            (0, 1, -column_signs * values.imag),
            (1, 0, row_signs * values.imag),
            (1, 1, row_signs * column_signs * values.real),
        ):
            kept = numbers.nonzero()
            yield Entries(rows[kept] + row_part, columns[kept] + column_part, numbers[kept])


@lru_cache(maxsize=8)
def coordinates_of(sizes: tuple[int, ...]) -> Coordinates:
    return Coordinates(sizes)


class Products(NamedTuple):
    """A term with dense operators. It acts as its real matrix would, which has up to n^4 entries and is not formed."""

    drift: Operator
    pairs: list[tuple[Operator, Operator]]

    def __matmul__(self, columns: Array) -> Array:
        size = self.drift.shape[0]
        coordinates = coordinates_of((size,))
        matrices = coordinates.unpacked(real_view(columns.T).view(complex)).reshape(-1, size, size)
        half = product(self.drift, matrices)
        for left, right in self.pairs:
            half += product(left, adjoint(product(right, matrices)))
        return coordinates.packed((half + adjoint(half)).reshape(len(half), -1)).view(float).T

    def transpose(self) -> "Products":
        return Products(dagger(self.drift), [(dagger(left), dagger(right)) for left, right in self.pairs])


def linear_map(term: Term, dimension: int) -> Operator | Products:
    """The map of a `term` on the real coordinates of one block, in the form that is faster."""
    by_products = _PER_OPERATION * (1 + 2 * len(term.pairs)) * dimension**3
    if entry_count(term, dimension) <= min(by_products, _MOST_ENTRIES) + _PER_NUMBER * dimension**2 + _PER_CALL:
        return term_matrix(term, dimension)
    return Products(stored(term.drift()), term.pairs)


def entry_count(term: Term, dimension: int) -> int:
    return nonzeros(term.drift()) * dimension + sum(nonzeros(left) * nonzeros(right) for left, right in term.pairs)


def term_matrix(term: Term, dimension: int) -> Operator:
    levels = np.arange(dimension)
    half = [sandwich(entries_of(term.drift()), Entries(levels, levels, np.ones(dimension)), dimension)]
    half += [sandwich(entries_of(left), entries_of(right), dimension) for left, right in term.pairs]
    return coordinates_of((dimension,)).matrix(half)


def sandwich(left: Entries, right: Entries, dimension: int) -> Entries:
    """Those of X -> left X right^H on the flat X."""
    return Entries(
        np.add.outer(left.rows * dimension, right.rows).ravel(),
        np.add.outer(left.columns * dimension, right.columns).ravel(),
        np.outer(left.values, right.values.conj()).ravel(),
    )
