"""The linear map that moves a whole jet:  x' = A x  and  x_j' = A x_j + A_j x,  with A = sum_m w_m(t) A_m."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.models.dynamics.liouvillian import Products
from holevo_sdp.models.dynamics.operators import Entries, Operator, assembled, entries_of, nonzeros

# Up to so many entries, all parts are joined into one matrix.
# Each product would cost more in calls than in work.
_JOINED_ENTRIES = 2**16


class Part(NamedTuple):
    """A `linear_map`, times a `factor` and the w_m with m = `weight`, from the rows `sources` into the `targets`."""

    linear_map: Operator | Products
    factor: float
    weight: int
    sources: range
    targets: range


class Generator:
    """The sum of some `parts` on jets of this `shape` (R, Z). The maps take their entries as this kind of `number`."""

    def __init__(self, parts: Sequence[Part], shape: tuple[int, ...], number: type, weights: int) -> None:
        self.parts, self.number, self.matrix = parts, number, None
        are_matrices = parts and not any(isinstance(part.linear_map, Products) for part in parts)
        if are_matrices and sum(nonzeros(part.linear_map) * len(part.sources) for part in parts) <= _JOINED_ENTRIES:
            self.matrix = _joined(parts, shape[0], weights)

    def __call__(self, weights: Array, jets: Array) -> Array:
        """For the complex `jets` (K, C, R, Z) of K segments of time, each with its own `weights` (K, M)."""
        numbers: Array = jets.view(self.number)
        segments, columns = jets.shape[:2]
        if self.matrix is None:
            changes = np.ascontiguousarray(self._part_by_part(weights, np.ascontiguousarray(numbers.T)).T)
        else:
            images = (self.matrix @ numbers.reshape(segments * columns, -1).T).T
            changes = weights[:, None, None] @ images.reshape(segments, columns, weights.shape[1], -1)
        return changes.view(complex).reshape(jets.shape)

    def _part_by_part(self, weights: Array, numbers: Array) -> Array:
        """With `numbers` (N, R, C, K), all rows are columns of one product, and a large matrix is read once."""
        changes = np.zeros_like(numbers)
        for linear_map, factor, weight, sources, targets in self.parts:
            if weights[:, weight].any():
                chosen = numbers[:, sources.start : sources.stop]
                images = (linear_map @ chosen.reshape(len(numbers), -1)).reshape(chosen.shape)
                images *= factor * weights[:, weight]
                changes[:, targets.start : targets.stop] += images
        return changes


def _joined(parts: Sequence[Part], rows: int, weights: int) -> Operator:
    """The matrices of the whole jet for each weight, one above the other."""
    first: Operator = parts[0].linear_map
    length, entries = first.shape[0], []
    for linear_map, factor, weight, sources, targets in parts:
        own = entries_of(linear_map)
        for source, target in zip(sources, targets, strict=True):
            first_row = (weight * rows + target) * length
            entries.append(Entries(first_row + own.rows, source * length + own.columns, factor * own.values))
    return assembled(entries, (weights * rows * length, rows * length))
