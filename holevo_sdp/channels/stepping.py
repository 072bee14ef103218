"""Takes vectors through the cells of time.

On each cell the weights of the equation's terms are polynomials. Where they are constant, as in a wait, the exponential
is taken in a Krylov basis. Elsewhere the equation is integrated.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, pieces
from holevo_sdp.channels.driven import Segments, integrate
from holevo_sdp.channels.generator import Generator
from holevo_sdp.channels.krylov import evolve
from holevo_sdp.channels.signals import Weights
from holevo_sdp.channels.spaces import Kets

# The integrators hold about so many jets.
WORKSPACE = 16

# The integrator's first step turns the fastest entry by this angle. A signal turns by the second across its cell.
_FIRST_ANGLE, _CELL_ANGLE = 0.15, 3


class Stepper(NamedTuple):
    """For vectors (C, R, Z) of a `space`, under a `generator` with these `weights`.

    Each weight multiplies a Hamiltonian with these `energies` (weights, levels) on its diagonal, and a map of these
    `sizes` (weights,). It feeds each row by terms of the size `sources` (weights, R). The results come with the errors
    of their R rows.
    """

    generator: Generator
    space: Kets
    weights: Weights
    energies: Array
    sizes: Array
    sources: Array

    def forwards(self, state: Array, times: Array) -> tuple[Array, Array]:
        """From the time 0 to each of the `times`, in one pass."""
        results, errors = np.empty((len(times), *state.shape), complex), np.zeros((len(times), state.shape[1]))
        results[times == 0] = state
        edges, error = self.weights.edges, np.zeros(state.shape[1])
        for cell in np.flatnonzero(edges[:-1] < times.max()).tolist():
            left, right = edges[cell], min(edges[cell + 1], times.max())
            inside = np.flatnonzero((times > left) & (times <= right))
            states, added = self._across(cell, state, np.append(times[inside], right) - left)
            results[inside], errors[inside] = states[:-1], error + added[:-1]
            state, error = states[-1], error + added[-1]
        return results, errors

    def backwards(self, start: Array, times: Array) -> tuple[Array, Array]:
        """From each of the `times` to 0."""
        results, errors = np.repeat(start[None], len(times), axis=0), np.zeros((len(times), start.shape[1]))
        edges = self.weights.edges
        for index, time in enumerate(times):
            for cell in reversed(np.flatnonzero(edges[:-1] < time).tolist()):
                duration = min(edges[cell + 1], time) - edges[cell]
                states, added = self._across(cell, results[index], duration[None], is_backwards=True)
                results[index], errors[index] = states[0], errors[index] + added[0]
        return results, errors

    def each_segment(self, start: Array, edges: Array) -> tuple[Array, Array]:
        """The same `start` across each of the K segments between the `edges`, with the relative error (K,) of each row.

        A step of the integrator costs a small system far more in calls than in work. Here no segment waits for the one
        before it, so all take their steps together.
        """
        cells = np.searchsorted(self.weights.edges, edges[:-1], side="right") - 1
        starts, stops = edges[:-1] - self.weights.edges[cells], edges[1:] - self.weights.edges[cells]
        results, errors = np.empty((len(cells), *start.shape), complex), np.zeros(len(cells))
        is_wait = self.weights.is_constant[cells]
        for cell in np.unique(cells[is_wait]).tolist():
            chosen = cells == cell
            results[chosen], errors[chosen] = self._waited(cell, start, (stops - starts)[chosen])
        driven = np.flatnonzero(~is_wait)
        for part in pieces(len(driven), WORKSPACE // 4 * start.size):
            chosen = driven[part]
            together = np.broadcast_to(start, (len(chosen), *start.shape))
            ends, added = self._driven(cells[chosen], starts[chosen], stops[chosen], together, np.ones(1))
            results[chosen], errors[chosen] = ends[0], added[0, :, 0]
        return results, errors

    def _across(self, cell: int, start: Array, durations: Array, is_backwards: bool = False) -> tuple[Array, Array]:
        """From the cell's left edge for these `durations`, or back to that edge. The last duration is the longest."""
        if self.weights.is_constant[cell]:
            states, errors = self._waited(cell, start, durations)
            return states, errors[:, None].repeat(start.shape[1], axis=1)
        left, right = np.zeros(1), durations[-1:]
        first, last = (right, left) if is_backwards else (left, right)
        states, errors = self._driven(np.array([cell]), first, last, start[None], durations / right)
        return states[:, 0], errors[:, 0]

    def _waited(self, cell: int, start: Array, durations: Array) -> tuple[Array, Array]:
        weights = self.weights.means[cell, None]
        return evolve(lambda jets: self.generator(weights, jets[None])[0], start, durations)

    def _driven(self, cells: Array, starts: Array, stops: Array, states: Array, shares: Array) -> tuple[Array, Array]:
        """The `states` (K, C, R, Z) of K segments, after these `shares` of the way from their starts to their stops."""
        generator, weights = self.generator, self.weights.along(cells, starts, stops)
        means, lengths = self.weights.means[cells], np.abs(stops - starts)
        speeds = np.abs(means) @ self.sizes + _CELL_ANGLE / np.diff(self.weights.edges)[cells]
        first_step = min(_FIRST_ANGLE / (speeds * lengths).max(), 1)
        frame = (stops - starts)[:, None] * (means @ self.energies)
        segments = Segments(states, frame, lengths[:, None] * (self.weights.peaks[cells] @ self.sources), first_step)
        return integrate(lambda at, jets: generator(weights(at), jets), self.space, segments, shares)
