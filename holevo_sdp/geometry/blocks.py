"""One point of a model as blocks of matrices, for the bounds that single-copy measurements obey."""

import math
from functools import cached_property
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


class EigenBlock(NamedTuple):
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
        self._irreps = [] if system.copies == 1 else self._listed_irreps()

    @property
    def ranks(self) -> list[int]:
        """Those of the `blocks`, which are known before the blocks are built."""
        return [np.isfinite(self._log_roots(irrep)).sum() for irrep in self._irreps] or [len(self._single.roots)]

    @cached_property
    def blocks(self) -> list[EigenBlock]:
        if not self._irreps:
            return [self._single]
        _, rows, _ = self._single
        rank, levels = rows.shape[1:]
        slds = np.zeros((len(rows), levels, levels), complex)
        slds[:, :rank], slds[:, rank:, :rank] = rows, adjoint(rows[..., rank:])
        blocks = []
        for irrep in self._irreps:
            logs = self._log_roots(irrep)
            roots = np.maximum(np.exp(logs[np.isfinite(logs)]), _LEAST_ROOT)
            blocks.append(_reduced(roots, irrep.one_body(slds / self._system.copies)))
        return blocks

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

    def _listed_irreps(self) -> list[Irrep]:
        """Each with its basis in the order of descending eigenvalues."""
        (rank, levels), copies = self._single.rows.shape[1:], self._system.copies
        refusal = TooLargeError(
            f"{copies} copies of this state have a block of over {_MAX_BLOCK} levels, or over {_MAX_LEVELS} in all. "
            "Take fewer; holevo_bound is the limit of many."
        )
        if math.comb(copies + rank - 1, rank - 1) > _MAX_BLOCK:  # the symmetric block, counted without listing it
            raise refusal
        irreps, room = [], _MAX_LEVELS
        for diagram in diagrams(copies, rank):
            # The SLDs move one copy at a time, so no more than one is ever in the kernel.
            basis = list(islice(patterns(diagram + (0,) * (levels - rank), rank, copies - 1), _MAX_BLOCK + 1))
            if len(basis) > _MAX_BLOCK or (room := room - len(basis)) < 0:
                raise refusal
            order = np.argsort(-self._log_roots(Irrep(basis)), kind="stable")
            irreps.append(Irrep([basis[position] for position in order]))
        return irreps

    def _log_roots(self, irrep: Irrep) -> Array:
        roots, occupations = self._single.roots, irrep.occupations
        logs: Array = irrep.log_multiplicity / 2 + occupations[:, : len(roots)] @ np.log(roots)
        logs[occupations[:, len(roots) :].any(1)] = -np.inf
        return logs


def _reduced(roots: Array, operators: Array) -> EigenBlock:
    rank = len(roots)
    inside, outside = operators[:, :rank, :rank], operators[:, :rank, rank:]
    if not outside.size:
        return EigenBlock(roots, inside, np.empty((0, 0)))
    _, sizes, directions = np.linalg.svd((roots[:, None] * outside).reshape(-1, outside.shape[-1]), full_matrices=False)
    kernel = adjoint(directions[sizes > 1e-13])
    return EigenBlock(roots, np.concatenate([inside, outside @ kernel], axis=2), kernel)


def _in_every_copy(basis: Array, vectors: Array, copies: int) -> Array:
    """Apply the tensor power of `basis` (n, n') to `vectors` (., n'^copies, d)."""
    count, _, width = vectors.shape
    for done in range(copies):
        vectors = basis @ vectors.reshape(count * len(basis) ** done, basis.shape[1], -1)
    return vectors.reshape(count, -1, width)
