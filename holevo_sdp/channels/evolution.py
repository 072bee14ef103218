"""The solution of a Lindblad or Schroedinger equation, together with its derivatives.

Time is divided into cells, on each of which the weights of the equation's terms are polynomials. Where they are constant,
as in a wait, the exponential is taken in a Krylov basis. Elsewhere the equation is integrated.
"""

import copy
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from holevo_sdp.arrays import EPS, Array, flatten, norm
from holevo_sdp.channels.driven import integrate
from holevo_sdp.channels.generator import Generator, Part
from holevo_sdp.channels.krylov import evolve
from holevo_sdp.channels.process import Accuracy, Link, Passage
from holevo_sdp.channels.signals import Signals, Weights
from holevo_sdp.channels.spaces import Kets
from holevo_sdp.models.dynamics.equation import Equation
from holevo_sdp.models.dynamics.liouvillian import Products
from holevo_sdp.models.dynamics.operators import Operator, dagger, norm_bound
from holevo_sdp.models.inputs import require_size

# The integrators hold about so many jets.
_WORKSPACE = 16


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
        require_size("The output and the workspace", (len(times) + _WORKSPACE, *start.shape), "Ask for fewer times.")
        # One more time, before anything has decayed, shows whether a derivative was ever there.
        end = times.max()
        times = np.append(times, end / max(self._integrals(end[None])[0, 0], 1))
        integrals = self._integrals(times)
        turning, sizes, decay = integrals[:, 0], integrals[:, 1:-1], integrals[:, -1]

        # In these units every row is about as large as the others, and so as accurate.
        units = norm(flatten(start))
        for index, source, target in links:
            units[target] += sizes[:, index - 1].max() * units[source]
        units[units == 0] = 1
        vectors = self.space.packed(start / units[:, None, None])
        vectors, errors = self._solved(self._generator(links, units, vectors.shape[1:]), vectors, times)
        jets = self.space.unpacked(vectors * units[:, None])

        peaks = sizes
        if self.signals is None:
            early = norm(flatten(jets[-1]))[[link.target for link in links]] if links else sizes[-1]
            peaks = np.minimum(np.outer(times / (times[-1] or 1), early), sizes)
        else:
            errors = errors + (self.signals.error + 2 * EPS) * (1 + turning)
        return Passage(jets[:-1], Accuracy.of(errors[:-1], sizes[:-1], decay[:-1])._replace(peaks=peaks[:-1]))

    def _solved(self, generator: Generator, start: Array, times: Array) -> tuple[Array, Array]:
        """The vectors (T, C, R, Z) and their errors (T,)."""
        if not self._is_backwards or self.signals is None:
            return self._forwards_in_time(generator, start, times)
        results, errors = np.empty((len(times), *start.shape), complex), np.zeros(len(times))
        for index, time in enumerate(times):
            results[index], edges = start, self._weights.edges
            for cell in np.flatnonzero(edges[:-1] < time)[::-1]:
                duration = min(edges[cell + 1], time) - edges[cell]
                (results[index],), (error,) = self._across(
                    generator, cell, results[index], duration[None], backwards=True
                )
                errors[index] += error
        return results, errors

    def _forwards_in_time(self, generator: Generator, state: Array, times: Array) -> tuple[Array, Array]:
        results, errors = np.empty((len(times), *state.shape), complex), np.zeros(len(times))
        results[times == 0], edges, error = state, self._weights.edges, 0.0
        for cell in np.flatnonzero(edges[:-1] < times.max()):
            left, right = edges[cell], min(edges[cell + 1], times.max())
            inside = np.flatnonzero((times > left) & (times <= right))
            states, added = self._across(generator, cell, state, np.append(times[inside], right) - left)
            results[inside], errors[inside] = states[:-1], error + added[:-1]
            state, error = states[-1], error + added[-1]
        return results, errors

    def _across(
        self, generator: Generator, cell: int, start: Array, durations: Array, backwards: bool = False
    ) -> tuple[Array, Array]:
        """From the cell's left edge for these `durations`, or `backwards` to that edge. The last is the longest."""
        means = self._weights.means[cell]
        if self._weights.is_constant[cell]:
            return evolve(lambda jets: generator(means, jets), start, durations)
        weights = self._weights.polynomial(cell)
        origin, direction = (durations[-1], -1) if backwards else (0, 1)

        def at(time: float, jets: Array) -> Array:
            return generator(weights(origin + direction * time), jets)

        states, error = integrate(at, self.space, direction * means @ self._energies, start, durations)
        return states, np.full(len(durations), error)

    def _generator(self, links: Sequence[Link], units: Array, shape: tuple[int, ...]) -> Generator:
        parts, rows = [], range(shape[0])
        for term, linear_map, weight in zip(self.equation.terms, self._maps, self._weights.of_terms, strict=True):
            if term.index == 0:
                parts.append(Part(linear_map, 1, weight, rows, rows))
            for index, source, target in links:
                if index == term.index:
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
            if term.index == 0 and term.hamiltonian is not None:
                energies[weight] = self.space.energies(term.hamiltonian)
        return energies

    def _integrals(self, times: Array) -> Array:
        """(T, 1 + p + 1): up to each time, those of the size of A, of each A_j, and of the fastest decay."""
        return self._weights.integrals(times) @ self._sizes

    @cached_property
    def _sizes(self) -> Array:
        sizes = np.zeros((self._weights.count, len(self.equation.names) + 2))
        for term, weight in zip(self.equation.terms, self._weights.of_terms, strict=True):
            sizes[weight, term.index] = term.size()
            if term.index == 0:
                sizes[weight, -1] = 4 * math.fsum(norm_bound(left) * norm_bound(right) for left, right in term.pairs)
        return self.space.systems * sizes
