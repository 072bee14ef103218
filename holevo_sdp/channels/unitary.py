"""Evolution under a constant Hamiltonian, in its eigenbasis, where no time is too long.

With the phases u_a = exp(-i E_a t), the derivative of exp(-i H t) has the entries

    dH_ab (u_a - u_b) / g  =  -i t dH_ab u_a exp(i g t / 2) sinc(g t / 2),      g = E_a - E_b.

The first form is two products with one matrix that all times share, but it cancels for close levels. For those the
second is exact, and all but u_a changes so slowly that a few times stand for many.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from holevo_sdp.arrays import EPS, Array, adjoint, reciprocal, similar
from holevo_sdp.channels.process import Accuracy, Link, Passage
from holevo_sdp.models.dynamics.equation import Equation
from holevo_sdp.models.dynamics.operators import dense
from holevo_sdp.models.inputs import require_size

# Two levels are close while their phases differ by less than this.
_CLOSE = 0.5

# A polynomial through so many points follows such a phase to rounding.
_POINTS = chebyshev.chebpts1(12)
_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, len(_POINTS) - 1))

# Times within this factor share their close levels. It is also the most by which the first form cancels.
_RANGE = 16


class Eigenbasis(NamedTuple):
    """The `energies` and the `basis` of a Hamiltonian, and in that basis the `slopes` of its `parameters`.

    A derivative that is zero is left out of the slopes, which are numbered from 1.
    """

    energies: Array
    basis: Array
    slopes: dict[int, Array]
    parameters: int

    @classmethod
    def of(cls, equation: Equation) -> "Eigenbasis":
        """For an equation without jumps or signals."""
        operators = {term.row: term.hamiltonian for term in equation.terms}
        energies, basis = np.linalg.eigh(dense(operators.pop(0, np.zeros((equation.dimension,) * 2))))
        slopes = {index: adjoint(basis) @ (slope @ basis) for index, slope in operators.items()}
        return cls(energies, basis, slopes, len(equation.names))

    def backwards(self) -> "Eigenbasis":
        return self._replace(energies=-self.energies, slopes={index: -slope for index, slope in self.slopes.items()})

    def solve(self, start: Array, times: Array, links: Sequence[Link]) -> Passage:
        """One input (R, n, C) at the `times` (T,), as (T, R, n, C)."""
        energies, basis, slopes, count = self
        require_size("The output", (len(times), *start.shape), "Ask for fewer times at once.")
        start, phases = adjoint(basis) @ start, np.exp(-1j * np.outer(energies, times))[..., None]
        jets = phases * start[:, :, None]  # (R, n, T, C), so that all times are columns of one product
        used, horizons = [link for link in links if link.derivative in slopes], np.zeros(len(times))
        for chosen in similar(times, _RANGE) if used else ():
            response, horizons[chosen] = _Response(energies, times[chosen], phases[:, chosen]), times[chosen].max()
            for index, source, target in used:
                jets[target][:, chosen] += response(slopes[index], start[source])
        jets = (basis @ jets.reshape(*jets.shape[:2], -1)).reshape(jets.shape)

        sizes = np.outer(horizons, [np.abs(slopes.get(index + 1, 0)).max() for index in range(count)])
        errors = EPS * (len(basis) ** 0.5 + times * np.abs(energies).max())
        return Passage(np.moveaxis(jets, 2, 0), Accuracy.of(errors, sizes, decay=0 * errors))


class _Response:
    """The derivative of exp(-i H t) at some `times`, whose `phases` are (n, T, 1)."""

    def __init__(self, energies: Array, times: Array, phases: Array) -> None:
        self.times, self.phases = times, phases
        gaps, longest = energies[:, None] - energies, times.max()
        self.is_close = np.abs(gaps * longest) < _CLOSE
        self.inverse_gaps = reciprocal(gaps * ~self.is_close)

        if len(times) <= len(_POINTS):
            samples, self.interpolation = times, np.eye(len(times))
        else:
            samples = longest * (_POINTS + 1) / 2
            self.interpolation = chebyshev.chebvander(2 * times / longest - 1, len(_POINTS) - 1) @ _SERIES
        angles = np.outer(samples, gaps[self.is_close] / 2)
        self.slow_factors = np.exp(1j * angles) * np.sinc(angles / np.pi)

    def __call__(self, slope: Array, start: Array) -> Array:
        """For dH = `slope`, on `start` (n, C), as (n, T, C)."""
        quotients, moved = slope * self.inverse_gaps, self.phases * start[:, None]
        after = (quotients @ moved.reshape(len(slope), -1)).reshape(moved.shape)

        close, entries, sampled = np.zeros(slope.shape, complex), slope[self.is_close], []
        for factors in self.slow_factors:
            close[self.is_close] = entries * factors
            sampled.append((close @ start).ravel())
        slow = (self.interpolation @ sampled).reshape(-1, *start.shape).swapaxes(0, 1)
        return self.phases * ((quotients @ start)[:, None] - 1j * self.times[:, None] * slow) - after
