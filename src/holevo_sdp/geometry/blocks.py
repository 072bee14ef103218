"""One point of a model as blocks of matrices, for the bounds that single-copy measurements obey."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, transformed
from holevo_sdp.errors import TooLargeError
from holevo_sdp.geometry.symmetry import Irrep, diagrams, patterns
from holevo_sdp.models.eigenpairs import pair_operators
from holevo_sdp.models.modes import Eigensystem

# The most levels that one block of several copies may have, and all of them together.
_MAX_BLOCK, _MAX_LEVELS = 1024, 4096

# Roots of eigenvalues are kept above this, so that their squares and ratios stay finite.
_LEAST_ROOT = 1e-140


class Block(NamedTuple):
    """`roots` (r,) of the nonzero eigenvalues, descending; `rows` (q, r, n), the support's rows of q SLDs.

    The last n - r columns are `kernel` (., n - r), the part of the kernel that the SLDs reach.
    """

    roots: Array
    rows: Array
    kernel: Array

    def widened(self, vectors: Array) -> Array:
        """From `vectors` (..., ., r + whole kernel) to those (..., ., n) of this block's basis."""
        rank = len(self.roots)
        return np.concatenate([vectors[..., :rank], vectors[..., rank:] @ self.kernel], axis=-1)


class BlockForm:
    """The state at one `point` of a batch, and the SLDs with these `amplitudes` (q, M), as a direct sum of blocks.

    A block that is repeated is held once, with its eigenvalues multiplied.
    """

    def __init__(self, system: Eigensystem, gains: Array, amplitudes: Array, point: int) -> None:
        self._system, self._point = system, point
        values = system.values[point]
        operators = pair_operators(amplitudes[None], gains[None, point], system.rank, len(values))[0]
        self._single = _reduced(np.sqrt(values[values > 0]), operators)
        self._irreps: list[Irrep] = []
        self.blocks = [self._single] if system.copies == 1 else self._of_copies()

    def lift(self, operators: list[Array]) -> Array:
        """From operators (count, n, n) on each block to their direct sum in the user's basis."""
        basis = self._single.widened(self._system.vectors()[self._point])
        if not self._irreps:
            return transformed(operators[0], basis)
        total = 0
        for irrep, block, parts in zip(self._irreps, self.blocks, operators, strict=True):
            images = _in_every_copy(basis, block.widened(irrep.embeddings()), self._system.copies)
            wide = images.swapaxes(0, 1).reshape(images.shape[1], -1)
            total += (images[None] @ parts[:, None]).swapaxes(1, 2).reshape(len(parts), *wide.shape) @ adjoint(wide)
        return np.asarray(total)

    def _of_copies(self) -> list[Block]:
        roots, rows, _ = self._single
        rank, levels, copies = len(roots), rows.shape[-1], self._system.copies
        refusal = TooLargeError(
            f"{copies} copies of this state have a block of over {_MAX_BLOCK} levels, or over {_MAX_LEVELS} in all. "
            "Take fewer; holevo_bound is the limit of many."
        )
        if math.comb(copies + rank - 1, rank - 1) > _MAX_BLOCK:  # the symmetric block, counted without listing it
            raise refusal
        room = _MAX_LEVELS
        for diagram in diagrams(copies, rank):
            # The SLDs move one copy at a time, so no more than one is ever in the kernel.
            basis = list(islice(patterns(diagram + (0,) * (levels - rank), rank, copies - 1), _MAX_BLOCK + 1))
            if len(basis) > _MAX_BLOCK or (room := room - len(basis)) < 0:
                raise refusal
            self._irreps.append(Irrep(basis))
        square = np.zeros((len(rows), levels, levels), complex)
        square[:, :rank], square[:, rank:, :rank] = rows, adjoint(rows[..., rank:])
        blocks = []
        for index, irrep in enumerate(self._irreps):
            occupations = irrep.occupations
            logs = irrep.log_multiplicity / 2 + occupations[:, :rank] @ np.log(roots)
            logs[occupations[:, rank:].any(1)] = -np.inf
            order = np.argsort(-logs, kind="stable")
            self._irreps[index] = irrep = Irrep([irrep.basis[position] for position in order])
            kept = np.maximum(np.exp(logs[order][np.isfinite(logs[order])]), _LEAST_ROOT)
            blocks.append(_reduced(kept, irrep.one_body(square / copies)))
        return blocks


def _reduced(roots: Array, operators: Array) -> Block:
    rank = len(roots)
    inside, outside = operators[:, :rank, :rank], operators[:, :rank, rank:]
    if not outside.size:
        return Block(roots, inside, np.empty((0, 0)))
    _, sizes, directions = np.linalg.svd((roots[:, None] * outside).reshape(-1, outside.shape[-1]), full_matrices=False)
    kernel = adjoint(directions[sizes > 1e-13])
    return Block(roots, np.concatenate([inside, outside @ kernel], axis=2), kernel)


def _in_every_copy(basis: Array, vectors: Array, copies: int) -> Array:
    """Apply the tensor power of `basis` (n, n') to `vectors` (., n'^copies, d)."""
    count, _, width = vectors.shape
    for done in range(copies):
        vectors = basis @ vectors.reshape(count * len(basis) ** done, basis.shape[1], -1)
    return vectors.reshape(count, -1, width)
