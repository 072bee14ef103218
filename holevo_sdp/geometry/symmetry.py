"""Schur-Weyl duality: m copies of an n-level system split into a block for each Young diagram, repeated.

The blocks are built in the Gelfand-Tsetlin basis, where the states and one-body operators of all the copies need
nothing of size n^m. For qubits they are the spins m/2, m/2 - 1, ...
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array

Row = tuple[int, ...]
Pattern = tuple[Row, ...]  # rows of lengths 1 to n; the last is the diagram

# A level of many copies with less weight than this, at every point, is left out.
_NO_WEIGHT = 1e-20

# The eigenvalues of the lowering operators' squares are whole numbers, so any below this share of the largest are 0.
_ROUNDING = 1e-9


def diagrams(copies: int, rows: int, widest: int | None = None) -> Iterator[Row]:
    """The ways to split `copies` into this many descending parts, the most symmetric first."""
    if rows == 1:
        yield (copies,)
        return
    for first in range(copies if widest is None else min(copies, widest), (copies - 1) // rows, -1):
        yield from ((first, *rest) for rest in diagrams(copies - first, rows - 1, first))


def patterns(top: Row, rank: int, least: int) -> Iterator[Pattern]:
    """The basis under the row `top`, keeping the vectors that have `least` copies in the first `rank` levels."""
    if len(top) == 1:
        yield (top,)
        return
    spare = sum(top) - least if len(top) > rank else sum(top)
    ranges = (range(high, max(low, high - spare) - 1, -1) for high, low in pairwise(top))
    for row in product(*ranges):
        if sum(top) - sum(row) <= spare:
            yield from ((*below, top) for below in patterns(row, rank, least))


def log_multiplicity(diagram: Row) -> float:
    """Of the number of times that the block of this `diagram` is repeated."""
    shifted = [length + len(diagram) - 1 - index for index, length in enumerate(diagram)]
    gaps = sum(math.log(high - low) for high, low in combinations(shifted, 2))
    return math.lgamma(sum(diagram) + 1) + gaps - sum(math.lgamma(length + 1) for length in shifted)


class Irrep(NamedTuple):
    """One block, by the patterns of its basis. `occupations` (d, n) counts the copies in each level."""

    basis: list[Pattern]

    @property
    def occupations(self) -> Array:
        return np.diff([[0, *map(sum, pattern)] for pattern in self.basis])

    @property
    def log_multiplicity(self) -> float:
        return log_multiplicity(self.basis[0][-1])

    def raising(self) -> Array:
        """(n - 1, d, d): the sum over copies of |k><k + 1|."""
        positions = {pattern: index for index, pattern in enumerate(self.basis)}
        steps = np.zeros((len(self.basis[0]) - 1, len(positions), len(positions)))
        for pattern, source in positions.items():
            for k, row in enumerate(pattern[:-1]):
                for i, entry in enumerate(row):
                    raised = (*pattern[:k], (*row[:i], entry + 1, *row[i + 1 :]), *pattern[k + 1 :])
                    if raised in positions:
                        steps[k, positions[raised], source] = _amplitude(pattern, k, i)
        return steps

    def one_body(self, operators: Array) -> Array:
        """The sums over copies of Hermitian `operators` (p, n, n), as (p, d, d)."""
        steps = self.raising()
        upper = np.zeros((len(operators), *steps.shape[1:]), complex)
        for column in range(1, operators.shape[-1]):
            jump = steps[column - 1]
            for row in range(column - 1, -1, -1):
                upper += operators[:, row, column, None, None] * jump
                jump = steps[row - 1] @ jump - jump @ steps[row - 1]
        diagonals = operators.diagonal(axis1=1, axis2=2).real @ self.occupations.T
        return upper + upper.conj().mT + diagonals[..., None] * np.eye(len(self.basis))

    def embeddings(self) -> Array:
        """(multiplicity, n^m, d): the block's isometries into the tensor power."""
        occupations, steps = self.occupations, self.raising()
        levels, copies = occupations.shape[1], int(occupations[0].sum())
        lowering = [
            _on_every_copy(scipy.sparse.coo_array(([1.0], ([k + 1], [k])), (levels, levels)), copies)
            for k in range(levels - 1)
        ]
        digits = np.sort(np.indices((levels,) * copies).reshape(copies, -1), axis=0)
        depths = occupations @ np.arange(levels)
        top = np.flatnonzero((np.repeat(np.arange(levels), occupations[depths.argmin()]) == digits.T).all(1))
        highest = scipy.linalg.null_space(
            np.sum([(step[top] @ step[top].T).toarray() for step in lowering], axis=0), rcond=_ROUNDING
        )
        images = np.zeros((levels**copies, highest.shape[1], len(depths)))
        images[top, :, depths.argmin()] = highest
        # Every other vector is reached by lowering, which acts alike in the block and in the tensor power.
        for depth in range(depths.min(), depths.max()):
            known, new = np.flatnonzero(depths == depth), np.flatnonzero(depths == depth + 1)
            recipe = np.linalg.pinv(steps[:, known][..., new].reshape(-1, len(new))).T.reshape(
                levels - 1, len(known), -1
            )
            for step, weights in zip(lowering, recipe, strict=True):
                images[..., new] += (step @ images[..., known].reshape(len(images), -1)).reshape(
                    *images.shape[:2], -1
                ) @ weights
        return images.swapaxes(0, 1)


def spin_factors(qubits: Array, copies: int) -> Iterator[Array]:
    """Factors (N, d, .) of the blocks of `copies` copies of each of N density matrices (N, 2, 2).

    A repeated block comes once, multiplied. In each, the state's axis is turned from z to the qubit's Bloch vector.
    """
    values, vectors = np.linalg.eigh(qubits)
    logs, (up, down) = np.log(np.maximum(values[:, ::-1], np.finfo(float).tiny)), vectors[..., 1].T
    polar, azimuth = 2 * np.arctan2(np.abs(down), np.abs(up)), np.angle(down * up.conj())
    for diagram in diagrams(copies, 2):
        occupations, spins, axes = _spin(diagram[0] - diagram[1])
        # The copies that are paired into singlets add one to each level.
        weights = np.exp(log_multiplicity(diagram) + logs @ (occupations + diagram[1]).T)
        if (is_kept := weights.max(0) > _NO_WEIGHT).any():
            tilted = axes @ (np.exp(1j * np.outer(polar, spins))[..., None] * axes[is_kept].T)
            # The tilt is about x, which leaves the axis at an azimuth of a quarter turn.
            turns = np.exp(1j * np.outer(azimuth - np.pi / 2, occupations[:, 1]))
            yield turns[..., None] * tilted * np.sqrt(weights[:, None, is_kept])


@lru_cache(maxsize=512)
def _spin(unpaired: int) -> tuple[Array, Array, Array]:
    """For the symmetric block of so many qubits: its occupations, and the eigenvalues and vectors of its S_x."""
    irrep = Irrep(list(patterns((unpaired, 0), 2, 0)))
    spins, axes = scipy.linalg.eigh_tridiagonal(np.zeros(unpaired + 1), irrep.raising()[0].diagonal(1) / 2)
    return irrep.occupations, spins, axes


def _amplitude(pattern: Pattern, k: int, i: int) -> float:
    """Of raising entry i of row k."""

    def gaps(row: Row) -> list[int]:
        return [entry - j - (pattern[k][i] - i) for j, entry in enumerate(row)]

    above, below = math.prod(gaps(pattern[k + 1])), math.prod(gap - 1 for gap in gaps(pattern[k - 1] if k else ()))
    return math.sqrt(-above * below / math.prod(gap * (gap - 1) for gap in gaps(pattern[k]) if gap))


def _on_every_copy(operator: "scipy.sparse.coo_array", copies: int) -> "scipy.sparse.csr_array":
    total = operator.tocsr()
    for _ in range(copies - 1):
        total = scipy.sparse.kronsum(operator, total, format="csr")
    return total
