"""The solution of a Lindblad or Schroedinger equation together with its derivatives, and how accurate it is."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from holevo_sdp.arrays import EPS, Array, flatten, norm, reciprocal
from holevo_sdp.channels.generator import Generator, Part
from holevo_sdp.channels.process import Accuracy, Link, Passage
from holevo_sdp.channels.signals import Signals, Weights
from holevo_sdp.channels.spaces import Kets
from holevo_sdp.channels.stepping import WORKSPACE, Stepper
from holevo_sdp.channels.tables import own_links
from holevo_sdp.models.dynamics.equation import Equation
from holevo_sdp.models.dynamics.liouvillian import Products
from holevo_sdp.models.dynamics.operators import Operator, dagger, largest, norm_bound
from holevo_sdp.models.inputs import require_size

# The drive of a small system is cut into at least so many segments.
_SEGMENTS = 32

# A level that takes more weak jumps is far below rounding.
_MOST_JUMPS = 16


class Evolution:
    """Under an `equation` with these `signals` up to the time `end`, in a `space`."""

    def __init__(self, equation: Equation, signals: Signals | None, end: float, space: Kets) -> None:
        self.equation, self.signals, self.space = equation, signals, space
        self._weights = Weights([term.signals for term in equation.terms], signals, end)
        self._is_backwards = False

    def backwards(self) -> "Evolution":
        """The adjoint, which runs from each time back to 0."""
        adjoint = copy.copy(self)
        adjoint._maps = [each.transpose() if isinstance(each, Products) else dagger(each) for each in self._maps]
        adjoint._is_backwards = not self._is_backwards
        return adjoint

    def solve(self, start: Array, times: Array, links: Sequence[Link]) -> Passage:
        """One input (R, n, C) at the `times` (T,), as (T, R, n, C)."""
        require_size("The output and the workspace", (len(times) + WORKSPACE, *start.shape), "Ask for fewer times.")
        # One more time, before anything has decayed, shows whether a derivative was ever there.
        end = times.max()
        early = end / max(self._weights.integrals(end[None])[0] @ self._sizes[:, 0], 1)
        stepper, vectors, units = self._prepared(start, links, end)
        # A constant equation is the same in both directions of time, and all its times share one pass.
        advance = stepper.backwards if self._is_backwards and self.signals is not None else stepper.forwards
        vectors, errors = advance(vectors, np.append(times, early))
        jets, accuracy = self.space.unpacked(vectors * units[:, None]), self._accuracy(times, errors[:-1, 0])
        rows = [link.target for link in links]
        if self.signals is None and links:
            rates = norm(flatten(jets[-1]))[rows] / (early or 1)
            accuracy = accuracy._replace(peaks=np.minimum(np.outer(times, rates), accuracy.sizes))
        elif links:  # the integrator saw how large each derivative's terms really were
            sizes = units[rows] / units[0] * errors[:-1, rows] * reciprocal(errors[:-1, :1])
            accuracy = accuracy._replace(sizes=sizes, peaks=sizes, rates=accuracy.rates + 2 * accuracy.sizes)
        return Passage(jets[:-1], accuracy)

    def segments(self, identity: Array, times: Array) -> tuple[Array, Array, Accuracy]:
        """Edges of K segments, their tables (K, R, n, n), and the accuracy of their products up to the `times`."""
        end = times.max()
        edges = np.union1d(self._weights.stretches(end, _SEGMENTS, 1)[0], times)
        stepper, vectors, units = self._prepared(identity, own_links(len(identity) - 1), end)
        tables, errors = stepper.each_segment(vectors, edges)
        accuracy = self._accuracy(times, np.append(0, np.cumsum(errors))[np.searchsorted(edges, times)])
        return edges, self.space.unpacked(tables * units[:, None]), accuracy

    def _prepared(self, start: Array, links: Sequence[Link], end: Array) -> tuple[Stepper, Array, Array]:
        """The vectors (C, R, Z) are in units (R,) that make every row about as large, and so as accurate."""
        units, sizes = norm(flatten(start)), self._weights.integrals(end[None])[0] @ self._sizes
        for index, source, target in links:
            units[target] += sizes[index] * units[source]
        units[units == 0] = 1
        vectors = self.space.packed(start / units[:, None, None])
        generator = self._generator(links, units, vectors.shape[1:])
        sources = np.zeros((self._weights.count, len(units)))
        for index, source, target in links:
            sources[:, target] += self._sizes[:, index] * units[source] / units[target]
        return Stepper(generator, self.space, self._weights, self._energies, self._sizes[:, 0], sources), vectors, units

    def _accuracy(self, times: Array, errors: Array) -> Accuracy:
        """With the integrators' `errors` at these `times`."""
        areas = self._weights.integrals(times)
        integrals = areas @ self._sizes
        sizes = integrals[:, 1:-1]
        accuracy = Accuracy.of(errors, sizes, decay=integrals[:, -1])
        accuracy = accuracy._replace(peaks=sizes, rates=accuracy.rates + self._jump_rates)
        if self.signals is None:
            return accuracy
        # The polynomials that stand for the functions of time are off by this much, in each row's terms.
        misfits = self.signals.cells.error * (areas[:, 1:] @ self._sizes[1:])
        errors = errors + 2 * EPS * integrals[:, 0] + misfits[:, 0]
        return accuracy._replace(error=errors, slope_errors=misfits[:, 1:-1])

    def _generator(self, links: Sequence[Link], units: Array, shape: tuple[int, ...]) -> Generator:
        parts, rows = [], range(shape[0])
        for term, linear_map, weight in zip(self.equation.terms, self._maps, self._weights.of_terms, strict=True):
            if term.row == 0:
                parts.append(Part(linear_map, 1, weight, rows, rows))
            for index, source, target in links:
                if index == term.row:
                    factor = units[source] / units[target]
                    parts.append(Part(linear_map, factor, weight, rows[source : source + 1], rows[target : target + 1]))
        return Generator(parts, shape, self.space.number, self._weights.count)

    @cached_property
    def _maps(self) -> list[Operator | Products]:
        return [self.space.linear_map(term) for term in self.equation.terms]

    @cached_property
    def _energies(self) -> Array:
        """(weights, levels): the diagonal of the Hamiltonian that each weight multiplies."""
        energies = np.zeros((self._weights.count, self.space.levels))
        for term, weight in zip(self.equation.terms, self._weights.of_terms, strict=True):
            if term.row == 0 and term.hamiltonian is not None:
                energies[weight] = self.space.energies(term.hamiltonian)
        return energies

    @cached_property
    def _jump_rates(self) -> Array:
        """(p,): a level that k weak jumps fill changes k times as fast as the logarithm of their rate."""
        terms, rates = self.equation.terms, np.zeros(len(self.equation.names) + 1)
        strengths = {id(right): largest(left) for term in terms if term.row == 0 for left, right in term.pairs}
        for term in terms:
            for left, right in term.pairs:
                if strengths.get(id(right)):
                    rates[term.row] = max(rates[term.row], largest(left) / strengths[id(right)])
        return min(self.space.levels, _MOST_JUMPS) * rates[1:]

    @cached_property
    def _sizes(self) -> Array:
        """(weights, 1 + p + 1): the size of the part of A that each weight multiplies, of each A_j, and its decay."""
        sizes = np.zeros((self._weights.count, len(self.equation.names) + 2))
        for term, weight in zip(self.equation.terms, self._weights.of_terms, strict=True):
            sizes[weight, term.row] = term.size()
            if term.row == 0:
                sizes[weight, -1] = 4 * math.fsum(norm_bound(left) * norm_bound(right) for left, right in term.pairs)
        return self.space.systems * sizes
