"""Splits a state and its derivatives into the blocks that their pattern of zeros shows."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.models.inputs import require_dimension, require_size

# The blocks of patterns up to this dimension are remembered, because a sweep meets the same one again and again.
_REMEMBERED_DIMENSION = 256


class Stack(NamedTuple):
    """C blocks of one size n, as they were given.

    Attributes:
        indices: (C, n), where each block lies in the user's basis.
        rho, drho: (B, C, n, n) and (B, p, C, n, n).
        rho_errors, drho_errors: those of each entry beyond its rounding, or None.
    """

    indices: Array
    rho: Array
    drho: Array
    rho_errors: Array | None = None
    drho_errors: Array | None = None


def one_block(*matrices: Array | None) -> Stack:
    """The whole of rho (B, n, n), drho (B, p, n, n) and their errors."""
    parts: list[Any] = [None if part is None else part[..., None, :, :] for part in matrices]
    return Stack(np.arange(parts[0].shape[-1])[None], *parts)


def outcome_blocks(*vectors: Array | None) -> Stack:
    """Probabilities (B, n), their derivatives (B, p, n) and their errors, as n blocks of size 1."""
    parts: list[Any] = [None if part is None else part[..., None, None] for part in vectors]
    return Stack(np.arange(parts[0].shape[1])[:, None], *parts)


def dense_blocks(rho: Array, drho: Array, rho_errors: Array | None, drho_errors: Array | None) -> list[Stack]:
    """The blocks that all points of a batch share. An entry that could be nonzero by its error links its levels."""
    matrices = rho, drho, rho_errors, drho_errors
    if np.count_nonzero(rho[0, 0]) == rho.shape[-1]:  # most states link the first level to every other
        return [one_block(*matrices)]
    size = rho.shape[-1]
    is_link = np.zeros((size, size), bool)
    for part in matrices:
        if part is not None:
            is_link |= part.reshape(-1, size, size).any(0)
    find = _remembered_groups if size <= _REMEMBERED_DIMENSION else _pattern_groups
    groups = find(is_link.tobytes(), size)
    if groups[0].shape[1] == size:
        return [one_block(*matrices)]
    stacks = []
    for indices in groups:
        parts: list[Any] = [
            None if part is None else part[..., indices[..., None], indices[:, None]] for part in matrices
        ]
        stacks.append(Stack(indices, *map(_contiguous, parts)))
    return stacks


def sparse_blocks(matrices: Sequence["scipy.sparse.csr_array"]) -> list[Stack]:
    """From rho and its derivatives at one point. Only the blocks themselves are made dense."""
    size = matrices[0].shape[0]
    matrices = [part if part.data.all() else _without_zeros(part) for part in matrices]
    links = [
        scipy.sparse.csr_array((np.ones(part.nnz, bool), part.indices, part.indptr), part.shape) for part in matrices
    ]
    groups = _groups(sum(links[1:], links[0]))
    require_dimension("A block of rho", groups[-1].shape[1])
    ends = np.cumsum([indices.size * indices.shape[1] for indices in groups])
    require_size("The blocks", (len(matrices), int(ends[-1])))

    # All blocks lie one after the other in a flat array, where entry (a, b) is at row_starts[a] + columns[b].
    row_starts, columns = np.empty((2, size), int)
    for indices, end in zip(groups, ends, strict=True):
        count, width = indices.shape
        row_starts[indices] = (end - width * np.arange(count * width, 0, -1)).reshape(count, width)
        columns[indices] = np.arange(width)
    flat = np.zeros((len(matrices), ends[-1]), np.result_type(float, *(part.dtype for part in matrices)))
    for row, part in zip(flat, matrices, strict=True):
        row[np.repeat(row_starts, np.diff(part.indptr)) + columns[part.indices]] = part.data

    stacks = []
    for indices, entries in zip(groups, np.split(flat, ends[:-1], axis=1), strict=True):
        jet = entries.reshape(1, len(matrices), *indices.shape, -1)
        stacks.append(Stack(indices, jet[:, 0], jet[:, 1:]))
    return stacks


def listed_blocks(rhos: Sequence[Array], drhos: Sequence[Array]) -> list[Stack]:
    """From each block's rho (B, n, n) and drho (B, p, n, n), which follow each other along the diagonal."""
    by_size, start = defaultdict(list), 0
    for rho, drho in zip(rhos, drhos, strict=True):
        size = rho.shape[-1]
        by_size[size].append((np.arange(start, start + size), rho, drho))
        start += size
    columns = [zip(*blocks, strict=True) for blocks in by_size.values()]
    return [Stack(np.array(indices), np.stack(rho, 1), np.stack(drho, 2)) for indices, rho, drho in columns]


def _without_zeros(matrix: "scipy.sparse.csr_array") -> "scipy.sparse.csr_array":
    pruned = matrix.copy()
    pruned.eliminate_zeros()
    return pruned


def _contiguous(part: Array | None) -> Any:
    return None if part is None else np.ascontiguousarray(part)


def _pattern_groups(pattern: bytes, size: int) -> list[Array]:
    return _groups(scipy.sparse.csr_array(np.frombuffer(pattern, bool).reshape(size, size)))


_remembered_groups = lru_cache(maxsize=64)(_pattern_groups)


def _groups(links: "scipy.sparse.csr_array") -> list[Array]:
    """The connected sets of levels, as an array (C, n) for each size n, in ascending order of size."""
    _, labels = scipy.sparse.csgraph.connected_components(links, directed=False)
    sizes = np.bincount(labels)[labels]
    order = np.lexsort((labels, sizes))
    distinct, starts = np.unique(sizes[order], return_index=True)
    return [levels.reshape(-1, size) for size, levels in zip(distinct, np.split(order, starts[1:]), strict=True)]
