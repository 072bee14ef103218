"""One point of a model as blocks of matrices, for the bounds that single-copy measurements obey."""

import math
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, transformed
from holevo_sdp.errors import TooLargeError
from holevo_sdp.geometry.irreducible import Decomposition, Part, decomposition, whole_slds
from holevo_sdp.geometry.symmetry import Irrep, diagrams, patterns
from holevo_sdp.models.eigenpairs import pair_operators
from holevo_sdp.models.state import DirectSum

# The most levels that one block of several copies may have, and all of them together.
_MAX_BLOCK, _MAX_LEVELS = 1024, 4096

# Roots of eigenvalues are kept above this, so that their squares and ratios stay finite.
_LEAST_ROOT = 1e-140

# The scores have norm 1. A part of the kernel that they reach by less than this is rounding.
_UNREACHED = 1e-13

# A block of lower rank is solved about as fast as its parts would be.
_LEAST_SPLIT_RANK = 4


class EigenBlock(NamedTuple):
    """`roots` (r,) of the nonzero eigenvalues, descending; `rows` (q, r, n), the support's rows of q SLDs.

    The last n - r columns are `kernel` (., n - r), the part of the kernel that the SLDs reach. `errors` are those
    of all eigenvalues, so on the whole kernel they are the most that its levels could be.
    """

    roots: Array
    rows: Array
    kernel: Array
    errors: Array

    @property
    def lost_roots(self) -> Array:
        """B (., n - r), such that rho could be as high as B^H B on the last columns."""
        return np.sqrt(self.errors[len(self.roots) :, None]) * self.kernel

    def widened(self, vectors: Array) -> Array:
        """From `vectors` (..., ., r + whole kernel) to those (..., ., n) of this block's basis."""
        rank = len(self.roots)
        return np.concatenate([vectors[..., :rank], vectors[..., rank:] @ self.kernel], axis=-1)


class BlockForm:
    """The `state` at one `point` of a batch, and the SLDs with these `amplitudes` (q, M), as a direct sum of blocks.

    For one copy they are the state's own blocks, without the empty ones. For several copies they are those of Schur and
    Weyl. Each is split further by its symmetry, if that leaves an `asymmetry` of no more than `most_asymmetry` in all.
    A block that is repeated is held once, with its eigenvalues multiplied.
    """

    def __init__(self, state: DirectSum, amplitudes: Array, point: int, most_asymmetry: float = 0) -> None:
        self._state, self._amplitudes, self._point = state, amplitudes, point
        self._most_asymmetry = most_asymmetry
        self._values = [system.values[point] for system in state.eigensystems]
        self._irreps = [] if state.copies == 1 else self._listed_irreps()

    @property
    def ranks(self) -> list[int]:
        """Those of the `blocks`. For several copies they are known before anything is built, and so before a split."""
        if self._irreps:
            return [np.isfinite(self._log_roots(irrep)).sum() for irrep in self._irreps]
        return [len(block.roots) for block in self.blocks]

    @property
    def blocks(self) -> list[EigenBlock | Part]:
        blocks: list[EigenBlock | Part] = []
        for block, split in zip(self.unsplit_blocks, self._splits, strict=True):
            blocks += [block] if split is None else split.parts
        return blocks

    @property
    def asymmetry(self) -> float:
        """The share by which a single-copy bound could lie below that of the `blocks`."""
        return sum(split.asymmetry for split in self._splits if split is not None)

    @cached_property
    def unsplit_blocks(self) -> list[EigenBlock]:
        if not self._irreps:
            return self._own_blocks
        roots, slds, _ = self._one_copy
        blocks = []
        for irrep in self._irreps:
            logs = self._log_roots(irrep)
            roots = np.maximum(np.exp(logs[np.isfinite(logs)]), _LEAST_ROOT)
            blocks.append(_reduced(roots, np.zeros(len(logs)), irrep.one_body(slds / self._state.copies)))
        return blocks

    def unsplit(self, operators: list[Array]) -> list[Array]:
        """From operators (count, n, n) on each of the `blocks` to those on each of the `unsplit_blocks`."""
        joined, remaining = [], iter(operators)
        for block, split in zip(self.unsplit_blocks, self._splits, strict=True):
            if split is None:
                joined.append(next(remaining))
            else:
                nothing = np.zeros((len(operators[0]), *block.rows.shape[2:] * 2), complex)
                joined.append(sum((part.repeated(next(remaining)) for part in split.parts), nothing))
        return joined

    def lift(self, operators: list[Array]) -> Array:
        """From operators (count, n, n) on each of the `blocks` to their direct sum in the user's basis."""
        bases, operators = self._own_bases(), self.unsplit(operators)
        if not self._irreps:
            return np.asarray(sum(map(transformed, operators, bases)))
        basis, total = np.hstack(bases)[:, self._one_copy[2]], 0
        for irrep, block, parts in zip(self._irreps, self.unsplit_blocks, operators, strict=True):
            images = _in_every_copy(basis, block.widened(irrep.embeddings()), self._state.copies)
            wide = images.swapaxes(0, 1).reshape(images.shape[1], -1)
            total += (images[None] @ parts[:, None]).swapaxes(1, 2).reshape(len(parts), *wide.shape) @ adjoint(wide)
        return np.asarray(total)

    @cached_property
    def _splits(self) -> list[Decomposition | None]:
        most = self._most_asymmetry / len(self.unsplit_blocks)
        return [
            decomposition(roots, errors[: len(roots)], rows, most) if most and len(roots) >= _LEAST_SPLIT_RANK else None
            for roots, rows, _, errors in self.unsplit_blocks
        ]

    @cached_property
    def _own_blocks(self) -> list[EigenBlock]:
        """One copy's blocks."""
        blocks, gains = [], self._state.modes.gains[None, self._point]
        for system, values in zip(self._state.eigensystems, self._values, strict=True):
            operators = pair_operators(system, gains, self._amplitudes[None])[0]
            for index in np.flatnonzero(values[:, 0]):
                roots = np.sqrt(values[index][values[index] > 0])
                blocks.append(_reduced(roots, system.errors[self._point, index], operators[:, index]))
        return blocks

    def _own_bases(self) -> list[Array]:
        """The basis of each of one copy's blocks, as columns in the user's basis."""
        bases = []
        for system, values in zip(self._state.eigensystems, self._values, strict=True):
            vectors = system.vectors()[self._point]
            for index in np.flatnonzero(values[:, 0]):
                basis = np.zeros((self._state.single_dimension, vectors.shape[-1]), complex)
                basis[system.indices[index]] = vectors[index]
                bases.append(basis)
        return list(map(EigenBlock.widened, self._own_blocks, bases))

    @cached_property
    def _one_copy(self) -> tuple[Array, Array, Array]:
        """One copy as a single block: its roots, its whole SLDs, and the order that puts the support first."""
        roots, slds = [], []
        for block in self._own_blocks:
            _, rank, size = block.rows.shape
            roots.append(np.pad(block.roots, (0, size - rank)))
            slds.append(whole_slds(block.rows))
        joined = np.concatenate(roots)
        order = np.argsort(-joined, kind="stable")
        matrices = np.array([scipy.linalg.block_diag(*parts) for parts in zip(*slds, strict=True)])
        return joined[order[: np.count_nonzero(joined)]], matrices[:, order[:, None], order], order

    def _listed_irreps(self) -> list[Irrep]:
        """Each with its basis in the order of descending eigenvalues."""
        rank, copies = sum(map(np.count_nonzero, self._values)), self._state.copies
        refusal = TooLargeError(
            f"{copies} copies of this state have a block of over {_MAX_BLOCK} levels, or over {_MAX_LEVELS} in all. "
            "Take fewer; holevo_bound is the limit of many."
        )
        if math.comb(copies + rank - 1, rank - 1) > _MAX_BLOCK:  # the symmetric block, counted without listing it
            raise refusal
        irreps, room, levels = [], _MAX_LEVELS, len(self._one_copy[2])
        for diagram in diagrams(copies, rank):
            # The SLDs move one copy at a time, so no more than one is ever in the kernel.
            basis = list(islice(patterns(diagram + (0,) * (levels - rank), rank, copies - 1), _MAX_BLOCK + 1))
            if len(basis) > _MAX_BLOCK or (room := room - len(basis)) < 0:
                raise refusal
            order = np.argsort(-self._log_roots(Irrep(basis)), kind="stable")
            irreps.append(Irrep([basis[position] for position in order]))
        return irreps

    def _log_roots(self, irrep: Irrep) -> Array:
        roots, occupations = self._one_copy[0], irrep.occupations
        logs: Array = irrep.log_multiplicity / 2 + occupations[:, : len(roots)] @ np.log(roots)
        logs[occupations[:, len(roots) :].any(1)] = -np.inf
        return logs


def _reduced(roots: Array, errors: Array, operators: Array) -> EigenBlock:
    rank = len(roots)
    inside, outside = operators[:, :rank, :rank], operators[:, :rank, rank:]
    if not outside.size:
        return EigenBlock(roots, inside, np.empty((0, 0)), errors)
    _, sizes, directions = np.linalg.svd((roots[:, None] * outside).reshape(-1, outside.shape[-1]), full_matrices=False)
    kernel = adjoint(directions[sizes > _UNREACHED])
    rows = np.concatenate([inside, outside @ kernel], axis=2)
    return EigenBlock(roots, rows, kernel, errors)


def _in_every_copy(basis: Array, vectors: Array, copies: int) -> Array:
    """Apply the tensor power of `basis` (n, n') to `vectors` (., n'^copies, d)."""
    count, _, width = vectors.shape
    for done in range(copies):
        vectors = basis @ vectors.reshape(count * len(basis) ** done, basis.shape[1], -1)
    return vectors.reshape(count, -1, width)
