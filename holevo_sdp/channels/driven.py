"""One cell of a driven evolution, x' = A(t) x, by scipy's DOP853.

The fastest part of A is usually the diagonal of the Hamiltonian, which only turns each entry of x by a phase u(t). The
integrator follows y = x / u in the frame that turns along, where

    y' = (A(t) (u y) + i frequencies u y) / u,

and so takes steps on the scale of the transitions that the drive makes, and not of all energies.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy

from holevo_sdp.arrays import Array, real_view
from holevo_sdp.channels.spaces import Kets
from holevo_sdp.errors import TooLargeError

MAX_STEPS = 10**6

# What one step may add to the norm of the error. Each is charged this in full, which is some ten times its true error.
_STEP_ERROR = 1e-14

# The pace is known after so many steps.
_SETTLED_STEPS = 100


def integrate(
    generator: Callable[[float, Array], Array], space: Kets, energies: Array, start: Array, times: Array
) -> tuple[Array, float]:
    """x (T, C, R, Z) at `times` > 0, of which the last is the longest, and its error relative to a row of `start`.

    `generator` gives A(t) x, and the levels of the frame have these `energies`.
    """
    exponents, turning = -1j * energies, 1j * space.frequencies(energies)

    def in_frame(time: float, real: Array) -> Array:
        phases = space.phases(np.exp(time * exponents))
        jets = real.view(complex).reshape(start.shape) * phases
        changes = generator(time, jets)
        jets *= turning
        changes += jets
        changes *= phases.conj()
        return changes.view(float).ravel()

    vector, end = real_view(start).ravel(), times[-1]
    solver = scipy.integrate.DOP853(in_frame, 0, vector, end, atol=_STEP_ERROR / math.sqrt(len(vector)))
    solver.rtol = 0  # its constructor takes no less than 2e-14, which would let large entries be off by far more
    results, steps = np.empty((len(times), len(vector))), 0
    while solver.status == "running":
        before, _ = solver.t, solver.step()
        steps += 1
        if solver.status == "failed" or (steps >= _SETTLED_STEPS and steps * end > MAX_STEPS * solver.t):
            raise TooLargeError(
                f"The driven evolution needs over {MAX_STEPS:.0e} steps. Go to a rotating frame, or remove the fastest "
                "decay."
            )
        if (passed := np.flatnonzero((times > before) & (times <= solver.t) & (times < end))).size:
            results[passed] = solver.dense_output()(times[passed]).T
    results[times == end] = solver.y

    phases = np.array([space.phases(np.exp(time * exponents)) for time in times])
    return results.view(complex).reshape(-1, *start.shape) * phases[:, None, None], steps * _STEP_ERROR
