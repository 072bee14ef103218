"""An evolution in time as a process: many times from each input, and a table for many inputs."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from holevo_sdp.arrays import Array, shaped, source_points
from holevo_sdp.channels.evolution import Evolution
from holevo_sdp.channels.process import Accuracy, Link, Passage, Process
from holevo_sdp.channels.signals import Signals
from holevo_sdp.channels.spaces import Kets, Matrices
from holevo_sdp.channels.tables import Kraus, Superoperator, by_rows, chained, own_links
from holevo_sdp.channels.unitary import Eigenbasis
from holevo_sdp.models.dynamics.equation import Change, Equation
from holevo_sdp.models.dynamics.operators import DIAGONALISED, is_dense
from holevo_sdp.models.inputs import require_size

# A table that only saves time may have so many entries.
_TABLE_ENTRIES = 2**24

# A drive is tabulated for any input if its table has no more columns.
_SMALL = 9


class Flow(Process):
    """The solution of an `equation` with these `signals`, at an array of `times`.

    An equation that was worked out from something else has `inherited` its accuracy.
    """

    def __init__(
        self, equation: Equation, signals: Signals | None, times: Array, inherited: Accuracy | None = None
    ) -> None:
        self.equation, self.signals, self.times, self._inherited = equation, signals, times, inherited
        self.inputs = self.outputs = equation.dimension
        self.batch = times.shape
        self.branches = math.inf if any(term.pairs for term in equation.terms) else 1

    def on_factors(self, values: Array, links: Sequence[Link]) -> Passage:
        return self._evolved(values, links)

    def on_matrices(self, values: Array, links: Sequence[Link]) -> Passage:
        return self.table.on_matrices(values, links) if self.branches == 1 else self._evolved(values, links)

    @cached_property
    def adjoint(self) -> Process:
        if self._is_by_segments:
            return self.table.adjoint
        backwards = copy.copy(self)
        vars(backwards).pop("table", None)
        backwards._solver = self._solver.backwards()
        return backwards

    def mapped(self, change: Change, dimension: int) -> "Flow":
        return Flow(self.equation.mapped(change, dimension), self.signals, self.times, self._inherited)

    def for_columns(self, count: int) -> Process:
        is_worth_it = count >= self._length and math.prod(self._table_shape) <= _TABLE_ENTRIES
        return self.table if is_worth_it or self._is_by_segments else self

    @cached_property
    def table(self) -> Kraus | Superoperator:
        """The evolution of every basis vector: the unitary, or the superoperator."""
        require_size("The evolution of every input", self._table_shape, "Start from a ket, or ask for fewer times.")
        rows, length = self._table_shape[-3:-1]
        start = np.zeros((rows, length, length), complex)
        start[0] = np.eye(length)
        jets, accuracy = self._by_segments(start) if self._is_by_segments else self._evolved(start, own_links(rows - 1))
        # Which input will show a derivative, and when, is not known.
        accuracy = accuracy._replace(peaks=accuracy.sizes)
        if isinstance(self._solver, Evolution):  # its error is relative to all columns together
            accuracy = accuracy._replace(error=accuracy.error * math.sqrt(length))
        return Kraus([by_rows(jets)], accuracy) if self.branches == 1 else Superoperator(by_rows(jets), accuracy)

    @cached_property
    def _solver(self) -> Eigenbasis | Evolution:
        equation, end = self.equation, float(self.times.max())
        if self.branches > 1:
            return Evolution(equation, self.signals, end, Matrices(equation.dimension))
        is_dense_anyway = any(is_dense(term.hamiltonian) for term in equation.terms if not term.row)
        if self.signals is None and (equation.dimension <= DIAGONALISED or is_dense_anyway):
            return Eigenbasis.of(equation)
        return Evolution(equation, self.signals, end, Kets(equation.dimension))

    def _evolved(self, values: Array, links: Sequence[Link]) -> Passage:
        """The batch of `values` is broadcast against the times. Each input is evolved once, for all its times."""
        batch, solve = np.broadcast_shapes(self.batch, values.shape[:-3]), self._solver.solve
        times, starts = np.broadcast_to(self.times, batch).ravel(), values.reshape(-1, *values.shape[-3:])
        if len(starts) == 1:
            images, accuracy = solve(starts[0], times, links)
        else:
            owners = source_points(values.shape[:-3], batch)
            order = np.argsort(owners, kind="stable")
            own_times = times[order].reshape(len(starts), -1)
            parts, accuracies = zip(*(solve(*both, links) for both in zip(starts, own_times, strict=True)), strict=True)
            back = np.argsort(order)
            images = np.concatenate(parts)[back]
            accuracy = Accuracy(*(np.concatenate(part)[back] for part in zip(*accuracies, strict=True)))
        accuracy = Accuracy(*(shaped(part, batch) for part in accuracy))
        if self._inherited is not None:
            accuracy = accuracy.then(self._inherited, np.eye(len(self.equation.names)))
        return Passage(shaped(images, batch), accuracy)

    def _by_segments(self, identity: Array) -> Passage:
        """Each pass multiplies every table by the one that ends where it starts, and so doubles its span."""
        assert isinstance(self._solver, Evolution)
        times, links = self.times.ravel(), own_links(len(identity) - 1)
        edges, tables, accuracy = self._solver.segments(identity, times)
        tables, span = np.concatenate([identity[None], tables]), 1
        while span < len(tables):
            tables[span:] = chained(by_rows(tables[span:]), tables[:-span], links)
            span *= 2
        jets = shaped(tables[np.searchsorted(edges, times)], self.batch)
        return Passage(jets, Accuracy(*(shaped(part, self.batch) for part in accuracy)))

    @property
    def _is_by_segments(self) -> bool:
        if self.signals is None or self._length > _SMALL or not self.times.any():
            return False
        return (len(self.signals.cells.edges) + self.times.size) * math.prod(self._table_shape[-3:]) <= _TABLE_ENTRIES

    @property
    def _length(self) -> int:
        return self.inputs if self.branches == 1 else self.inputs**2

    @property
    def _table_shape(self) -> tuple[int, ...]:
        return *self.batch, 1 + len(self.equation.names), self._length, self._length
