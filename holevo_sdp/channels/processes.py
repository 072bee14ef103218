"""The kinds of process. Each takes a factor a of the input state a a^H to the output and its derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, hermitian_part, norm, reciprocal
from holevo_sdp.channels.evolution import evolve
from holevo_sdp.channels.operators import Operator, dagger, dense, largest, nonzeros, stored
from holevo_sdp.models.inputs import require_size

# A sparse Hamiltonian up to this dimension is diagonalised, like a dense one: then no time is too long.
_DIAGONALISED = 256

# A jump acts as a sparse matrix on the flattened state if that has at most this many entries per row.
_SUPEROPERATOR_ROW = 64


class ChannelOutput(NamedTuple):
    """`jets` (T, 1 + p, n, .): the state or a factor of it, then its derivatives. `errors` (T,) are relative.

    Each derivative is a sum of terms of about these `sizes` (T, p), which may cancel. Only a share of it may be
    `surviving` (T, p) from earlier times.
    """

    jets: Array
    errors: Array
    sizes: Array
    surviving: Array
    is_factor: bool


@dataclass(frozen=True)
class Kraus:
    """`operators`: the k Kraus operators, then their derivatives along each parameter."""

    operators: list[list[Operator]]

    @cached_property
    def _sizes(self) -> Array:
        return np.array([[sum(map(largest, row)) for row in self.operators[1:]]])

    def __call__(self, a: Array) -> ChannelOutput:
        rows, first = len(self.operators), self.operators[0]
        require_size("The output's factor", (rows, first[0].shape[0], len(first) * a.shape[1]), "Start from a ket.")
        jets = np.array([np.hstack([operator @ a for operator in row]) for row in self.operators])
        return ChannelOutput(jets[None], np.zeros(1), self._sizes, np.ones_like(self._sizes), is_factor=True)

    def backwards(self, jet: Array) -> Array:
        """The adjoint of the map from a to the jet of the output's factor."""
        columns = jet.conj().reshape(len(jet), jet.shape[1], len(self.operators[0]), -1).transpose(0, 2, 3, 1)
        pairs = zip(chain(*columns), chain(*self.operators), strict=True)
        return adjoint(np.sum([part @ operator for part, operator in pairs], axis=0))

    def mapped(self, change: Callable[[Operator], Operator]) -> "Kraus":
        return Kraus([list(map(change, row)) for row in self.operators])

    def without_derivatives(self) -> "Kraus":
        return Kraus(self.operators[:1])

    def at(self, times: Array) -> "Kraus":
        return self


class Unitary(NamedTuple):
    """`hamiltonians`: H, then its derivatives."""

    hamiltonians: list[Operator]
    times: Array

    def __call__(self, a: Array) -> ChannelOutput:
        require_size("The output", (len(self.times), len(self.hamiltonians), *a.shape), "Ask for fewer times at once.")
        if scipy.sparse.issparse(self.hamiltonians[0]) and len(a) > _DIAGONALISED:
            return _evolve_jet([_Action(-1j * h) for h in self.hamiltonians], a, self.times, is_factor=True)
        energies, basis = np.linalg.eigh(dense(self.hamiltonians[0]))
        slopes = np.reshape([adjoint(basis) @ (slope @ basis) for slope in self.hamiltonians[1:]], (-1, *basis.shape))
        start, gaps = adjoint(basis) @ a, (energies[:, None] - energies) / (2 * np.pi)
        jets = np.empty((len(self.times), len(self.hamiltonians), *a.shape), complex)
        for jet, time in zip(jets, self.times, strict=True):
            # The divided differences of exp(-i E t), in a form that is exact for equal energies too.
            half = np.exp(-0.5j * time * energies)[:, None]
            jet[0] = half**2 * start
            jet[1:] = -1j * time * half * ((slopes * np.sinc(time * gaps)) @ (half * start))
        sizes = np.outer(self.times, np.abs(slopes).max((1, 2)))
        errors = EPS * (len(a) ** 0.5 + self.times * np.abs(energies).max())
        return ChannelOutput(basis @ jets, errors, sizes, np.ones_like(sizes), is_factor=True)

    def mapped(self, change: Callable[[Operator], Operator]) -> "Unitary":
        return Unitary(list(map(change, self.hamiltonians)), self.times)

    def without_derivatives(self) -> "Unitary":
        return Unitary(self.hamiltonians[:1], self.times)

    def at(self, times: Array) -> "Unitary":
        """At the `times` with these indices."""
        return self._replace(times=self.times[times])


class Lindblad(NamedTuple):
    """`hamiltonians`, `jumps` (k in a row) and `rates` (1 + p, k) each hold the value, then its derivatives."""

    hamiltonians: list[Operator]
    jumps: list[list[Operator]]
    rates: Array
    times: Array

    def __call__(self, a: Array) -> ChannelOutput:
        self._require_room(len(a))
        return self.on_matrix(a @ adjoint(a))

    def on_matrix(self, start: Array) -> ChannelOutput:
        """For a Hermitian matrix in place of a factor."""
        self._require_room(len(start))
        return _evolve_jet(self.actions(), start, self.times, is_factor=False)

    def _require_room(self, dimension: int) -> None:
        shape = (len(self.times) + 16, len(self.hamiltonians), dimension, dimension)
        require_size("The output and the workspace", shape, "Ask for fewer times at once.")

    def without_derivatives(self) -> "Lindblad":
        return Lindblad(self.hamiltonians[:1], self.jumps[:1], self.rates[:1], self.times)

    def at(self, times: Array) -> "Lindblad":
        """At the `times` with these indices."""
        return self._replace(times=self.times[times])

    def backwards(self, jet: Array) -> Array:
        """The adjoint of the map from the input state to the output's jet, at the only time."""
        actions = self.actions(is_adjoint=True)
        units = _units(actions, self.times)

        def generator(parts: Array) -> Array:
            rates = np.array([actions[0](part) for part in parts])
            for part, action, unit in zip(parts[1:], actions[1:], units[1:], strict=True):
                rates[0] += action(part * (1 / unit))
            rates += adjoint(rates)
            return rates

        return evolve(generator, hermitian_part(jet) * np.reshape(units, (-1, 1, 1)), self.times)[0][0, 0]

    def mapped(self, change: Callable[[Operator], Operator]) -> "Lindblad":
        jumps = [list(map(change, row)) for row in self.jumps]
        return Lindblad(list(map(change, self.hamiltonians)), jumps, self.rates, self.times)

    def actions(self, is_adjoint: bool = False) -> list["_Action"]:
        """The generator and its derivatives, each as the half that gives the whole when its adjoint is added."""
        actions = []
        for row, (hamiltonian, slopes, rates) in enumerate(zip(*self[:3], strict=True)):
            pairs = [
                (rate / 2 * jump + (row > 0) * base_rate * slope, jump)
                for jump, slope, base_rate, rate in zip(self.jumps[0], slopes, self.rates[0], rates, strict=True)
            ]
            decay = sum((dagger(right) @ left for left, right in pairs), 0 * hamiltonian)
            drift = -1j * hamiltonian - (decay + dagger(decay)) / 2
            if is_adjoint:
                drift, pairs = dagger(drift), [(dagger(left), dagger(right)) for left, right in pairs]
            actions.append(_Action(drift, pairs))
        return actions


Process: TypeAlias = Kraus | Unitary | Lindblad


class _Action:
    """X -> drift X + the sum over `pairs` of left X right^H."""

    def __init__(self, drift: Operator, pairs: Sequence[tuple[Operator, Operator]] = ()) -> None:
        self.size = largest(drift) + sum(largest(left) * largest(right) for left, right in pairs)
        self._drift, self._dense_pairs, products = stored(drift), [], []
        for left, right in pairs:
            if nonzeros(left) * nonzeros(right) > _SUPEROPERATOR_ROW * drift.shape[0] ** 2:
                self._dense_pairs.append((left, dagger(right)))
            elif nonzeros(left):
                products.append(
                    scipy.sparse.kron(scipy.sparse.csr_array(left), scipy.sparse.csr_array(right).conj(), format="csr")
                )
        self._superoperator = stored(sum(products)) if products else None

    def __call__(self, matrix: Array) -> Array:
        result: Array = self._drift @ matrix
        if self._superoperator is not None:
            result += (self._superoperator @ matrix.ravel()).reshape(matrix.shape)
        for left, right in self._dense_pairs:
            result += left @ matrix @ right
        return result


def _units(actions: list[_Action], times: Array) -> list[float]:
    """In these units every derivative is about as large as the state, and so as accurate."""
    return [1] + [action.size * times.max() or 1 for action in actions[1:]]


def _evolve_jet(actions: list[_Action], start: Array, times: Array, is_factor: bool) -> ChannelOutput:
    """Solve x' = A x together with x_j' = A x_j + A_j x, where `actions` are A and the A_j."""
    units = _units(actions, times)

    def generator(jet: Array) -> Array:
        rates = np.array([actions[0](part) for part in jet])
        for rate, action, unit in zip(rates[1:], actions[1:], units[1:], strict=True):
            rate += action(jet[0] * (1 / unit))
        if not is_factor:
            rates += adjoint(rates)
        return rates

    jet = np.zeros((len(actions), *start.shape), complex)
    jet[0] = start
    # One more time, before anything has decayed, shows whether a derivative was ever there.
    end = times.max()
    all_times = np.append(times, end / max(end * actions[0].size, 1))
    jets, errors = evolve(generator, jet, all_times)
    jets *= np.reshape(units, (-1, 1, 1))
    sizes = np.outer(all_times, [action.size for action in actions[1:]])
    shares = norm(flatten(jets[:, 1:])) * reciprocal(sizes) + errors[:, None] + EPS
    surviving = np.minimum(shares[:-1] / shares[-1], 1)
    return ChannelOutput(jets[:-1], errors[:-1], sizes[:-1], surviving, is_factor)
