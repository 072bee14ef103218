"""Qubits that all obey the same local equation, and processes in their total spin, on spin blocks.

Take one qubit away from the spin j, which leaves the spin k = j +- 1/2, act on it, and couple it back into the spin j'.
With the Clebsch-Gordan isometry C(k, j) and A(j', k, j) = C(k, j')^T (1 x A) C(k, j), the sum over n qubits of
A rho B^H has the blocks

    rho'_j' = sum over j and k of  w(j, k) A(j', k, j) rho_j B(j', k, j)^H,
    w(j, j - 1/2) = 2j (n/2 + j + 1) / (2j + 1),      w(j, j + 1/2) = (2j + 2) (n/2 - j) / (2j + 1).

Each block carries its whole weight, so no multiplicity ever magnifies an error.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint
from holevo_sdp.channels.evolution import Evolution
from holevo_sdp.channels.flow import Flow
from holevo_sdp.channels.process import Accuracy, Link, Passage, Process
from holevo_sdp.channels.spaces import Matrices
from holevo_sdp.channels.spins import block_entries, block_levels, block_sizes, on_block, summed_over_qubits
from holevo_sdp.channels.tables import Kraus
from holevo_sdp.errors import ModelError
from holevo_sdp.models.dynamics.equation import Equation, Term
from holevo_sdp.models.dynamics.liouvillian import Coordinates, coordinates_of
from holevo_sdp.models.dynamics.operators import Entries, Operator


def on_every_qubit(process: Process, qubits: int) -> Process:
    """A qubit's `process` on each of so many. Without jumps it is a rotation of the total spin."""
    if isinstance(process, Kraus) and process.branches == 1 and not process.batch:
        process = _as_rotation(process, qubits)
    if not isinstance(process, Flow):
        raise ModelError(
            "symmetric=True needs a qubit's channel that consists of Lindblad evolutions and unitary pulses. Give its "
            "noise to Channel.from_lindblad, or leave symmetric out."
        )
    if process.branches > 1:
        return LocalNoise(process, qubits)
    return process.mapped(lambda operator, _: summed_over_qubits(operator, qubits + 1), qubits + 1)


def _as_rotation(pulse: Kraus, qubits: int) -> Flow:
    """The Hamiltonian h, with its derivatives, for which the pulse is exp(-i h) up to a phase."""
    unitary: Array = np.asarray(pulse.operators[0][0], complex)
    slopes = pulse.operators[0][1:]
    # With the determinant 1 and a positive trace, the two energies differ by at most pi.
    phase = np.sqrt(np.linalg.det(unitary))
    phase *= np.copysign(1, (np.trace(unitary) / phase).real)
    triangle, basis = scipy.linalg.schur(unitary / phase, output="complex")
    energies = -np.angle(triangle.diagonal())
    quotients = (
        -1j * np.exp(-0.5j * (energies[:, None] + energies)) * np.sinc((energies[:, None] - energies) / (2 * np.pi))
    )
    in_eigenbasis = {0: np.diag(energies)}
    for index, slope in enumerate(slopes, start=1):
        if slope is not None:
            in_eigenbasis[index] = adjoint(basis) @ slope @ basis / (phase * quotients)
    terms = [Term(index, (), basis @ each @ adjoint(basis), []) for index, each in in_eigenbasis.items()]
    return Flow(Equation(terms, 2, ("",) * len(slopes)), None, np.array(1.0), pulse.accuracy.repeated(qubits))


@dataclass
class SpinBlocks(Matrices):
    """The spin blocks of so many `systems`, on each of which the operators of an equation act."""

    @cached_property
    def coordinates(self) -> Coordinates:
        return coordinates_of(block_sizes(self.systems))

    @property
    def levels(self) -> int:
        return block_levels(self.systems)

    def energies(self, hamiltonian: Operator) -> Array:
        projections = np.concatenate([(size - 1) / 2 - np.arange(size) for size in block_sizes(self.systems)])
        return (hamiltonian[0, 0] - hamiltonian[1, 1]).real * projections

    def linear_map(self, term: Term) -> Operator:
        places = _Places(self.systems)
        return self.coordinates.matrix(itertools.chain(places.drift(term.drift()), places.jumps(term.pairs)))


class _Places:
    """For each flat entry of the spin blocks of some `qubits`: its block's `size` 2j + 1, its `row` and `column`."""

    def __init__(self, qubits: int) -> None:
        self.qubits, sizes = qubits, np.array(block_sizes(qubits), np.int32)
        self.size = np.repeat(sizes, sizes**2)
        self.flat = np.arange(len(self.size), dtype=np.int32)
        self.row, self.column = np.divmod(self.flat - self._start(self.size), self.size)

    def drift(self, operator: Operator) -> Iterator[Entries]:
        """Those of rho -> (the sum of `operator` over the qubits) rho, which stays in each block."""
        (up, upper), (lower, down) = operator
        projection = (self.size - 1) / 2 - self.row
        yield self._entries(0, 0, 0, self.qubits * (up + down) / 2 + (up - down) * projection)
        yield self._entries(0, -1, 0, upper * np.sqrt(self.row * (self.size - self.row)))
        yield self._entries(0, 1, 0, lower * np.sqrt((self.row + 1) * (self.size - self.row - 1)))

    def jumps(self, pairs: Sequence[tuple[Operator, Operator]]) -> Iterator[Entries]:
        """Those of rho -> the sum over the qubits and the `pairs` of left rho right^H."""
        # The qubit goes from the level s to s' on the left of rho, and from t to t' on its right.
        strengths = sum((np.multiply.outer(left, right.conj()) for left, right in pairs), np.zeros((2,) * 4))
        for growth in (-2, 0, 2):  # 2 (j' - j)
            values: dict[tuple[int, int], Array] = {}
            for away in (step for step in (-1, 1) if abs(growth - step) == 1):  # 2 (k - j)
                for s_new, s, t_new, t in np.argwhere(strengths).tolist():
                    left = self._amplitudes(away, growth, s_new, s, self.row)
                    right = self._amplitudes(away, growth, t_new, t, self.column)
                    shifts = growth // 2 + s_new - s, growth // 2 + t_new - t
                    values[shifts] = values.get(shifts, 0) + strengths[s_new, s, t_new, t] * (left * right)
            for shifts, numbers in values.items():
                yield self._entries(growth, *shifts, numbers)

    def _amplitudes(self, away: int, growth: int, new: int, old: int, level: Array) -> Array:
        """sqrt(w) A(j', k, j) on each entry's `level`, for A = |new><old|. It is worked out once for each block."""
        size, levels = np.ogrid[1 : self.qubits + 2, : self.qubits + 1]
        two_j, rest = size - 1, size + away
        share = two_j * (self.qubits + two_j + 2) if away < 0 else (two_j + 2) * (self.qubits - two_j)
        two_m = two_j - 2 * levels - (1 - 2 * old)  # that of the other qubits
        table = (
            np.sqrt(share / (2 * size))
            * _coupling(rest, two_m, old, -away)
            * _coupling(rest, two_m, new, growth - away)
        )
        return table[self.size - 1, level]

    def _entries(self, growth: int, row_shift: int, column_shift: int, values: Array) -> Entries:
        """From each entry with a value into the block of the size `growth` larger, at its own place shifted."""
        kept = values.nonzero()
        size = self.size[kept] + growth
        targets = self._start(size) + (self.row[kept] + row_shift) * size + self.column[kept] + column_shift
        return Entries(targets, self.flat[kept], values[kept])

    def _start(self, size: Array) -> Array:
        """Where the block of this `size` begins."""
        return block_entries(self.qubits) - size * (size + 1) * (size + 2) // 6


def _coupling(size: Array, two_m: Array, level: int, step: int) -> Array:
    """The Clebsch-Gordan coefficient of |k, m> and a qubit's `level` in the spin k + `step`/2. `size` is 2k + 1."""
    direction = 1 - 2 * level
    is_level = np.abs(two_m) < size
    square = (size + step * (1 + direction * two_m)) / np.maximum(2 * size, 1)
    return np.sqrt(square * is_level) * (-direction if step < 0 else 1)


class LocalNoise(Flow):
    """A qubit's `flow` with jumps on each of so many `qubits`, from spin blocks to spin blocks."""

    def __init__(self, flow: Flow, qubits: int) -> None:
        super().__init__(flow.equation, flow.signals, flow.times)
        self.inputs = self.outputs = qubits + 1
        self._solver = Evolution(flow.equation, flow.signals, float(flow.times.max()), SpinBlocks(2, systems=qubits))

    @property
    def _is_by_segments(self) -> bool:
        return False

    def for_columns(self, count: int) -> Process:
        return self


class IntoBlocks(Process):
    """Adds the empty lower blocks to a state on the Dicke levels of some `qubits`. Its adjoint drops them."""

    batch, branches = (), math.inf

    def __init__(self, qubits: int, is_adjoint: bool = False) -> None:
        self.inputs = self.outputs = qubits + 1
        self._length = (qubits + 1) ** 2 if is_adjoint else block_entries(qubits)

    def on_matrices(self, values: Array, links: Sequence[Link]) -> Passage:
        resized = np.zeros((*values.shape[:-2], self._length, 1), complex)
        resized[..., : self.inputs**2, :] = values[..., : self.inputs**2, :]
        return Passage(resized, Accuracy.of(0, np.zeros(0)))

    @property
    def adjoint(self) -> "IntoBlocks":
        return IntoBlocks(self.inputs - 1, is_adjoint=True)


class Collective(Process):
    """A `process` in the total spin of some `qubits`, which acts on each spin block by itself."""

    def __init__(self, process: Process, qubits: int, forwards: "Collective | None" = None) -> None:
        self.process, self.qubits, self._forwards = process, qubits, forwards
        self.inputs = self.outputs = qubits + 1
        self.batch, self.branches = process.batch, process.branches
        self._blocks: dict[int, Process] = {}

    def block(self, size: int) -> Process:
        if self._forwards is not None:
            return self._forwards.block(size).adjoint
        if size not in self._blocks:
            self._blocks[size] = self.process.mapped(partial(on_block, qubits=self.qubits, size=size), size)
        return self._blocks[size]

    def on_factors(self, values: Array, links: Sequence[Link]) -> Passage:
        """A factor has met no local noise, and lies on the Dicke levels."""
        return self.block(self.qubits + 1).on_factors(values, links)

    def on_matrices(self, values: Array, links: Sequence[Link]) -> Passage:
        passages, start = [], 0
        for size in block_sizes(self.qubits):
            if start < values.shape[-2]:
                passages.append(self.block(size).on_matrices(values[..., start : start + size**2, :], links))
            start += size**2
        images, accuracies = zip(*passages, strict=True)
        worst = (reduce(np.maximum, parts) for parts in zip(*accuracies, strict=True))
        return Passage(np.concatenate(images, axis=-2), Accuracy(*worst))

    @cached_property
    def adjoint(self) -> "Collective":
        return self._forwards or Collective(self.process, self.qubits, forwards=self)
