"""Segments of a driven evolution, x' = A(s) x for s from 0 to 1, by scipy's DOP853.

The fastest part of A is usually the diagonal of the Hamiltonian, which only turns each entry of x by a phase u(s). The
integrator follows y = x / u in the frame that turns along, where

    y' = (A(s) (u y) + i frequencies u y) / u,

and so takes steps on the scale of the transitions that the drive makes, and not of all energies.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, real_view
from holevo_sdp.channels.spaces import Kets
from holevo_sdp.errors import TooLargeError

# The most steps in one segment, and in all that are integrated together.
_MOST_STEPS, _MOST_IN_ALL = 2e5, 2e6

# The norm of the error that the integrator's estimate may show in one step, relative to the size of a row.
_STEP_ERROR = 5e-14

# That estimate is of a lower order than the method, and most of it never shows. Each step is charged this share of it,
# and a few in full, which average out over many segments. The tests compare the sum with exact solutions.
_LASTING_SHARE, _FULL_STEPS = 1 / 16, 2

# Between two steps the solution is interpolated, which is less accurate by up to this factor.
_INTERPOLATION = 100

# A row counts as at least this share of the terms that feed it, which may cancel, and as more than underflow.
_LEAST_SHARE, _LEAST_SIZE = 1 / 256, 1e-140

# It also counts as this much larger than it has been, so that the tolerance need not change in every step.
_HEADROOM = 1.2

# The pace is known after so many steps.
_SETTLED_STEPS = 100


class Segments(NamedTuple):
    """K stretches of time that are integrated together.

    Attributes:
        start: x (K, C, R, Z) at s = 0.
        energies: (K, levels), those of each frame.
        sources: (K, R), the size of the terms that feed each row from another.
        first_step: one that is surely short enough.
    """

    start: Array
    energies: Array
    sources: Array
    first_step: float


def integrate(
    generator: Callable[[float, Array], Array], space: Kets, segments: Segments, stops: Array
) -> tuple[Array, Array]:
    """x (T, K, C, R, Z) at the `stops` > 0, and the errors (T, K, R) of its rows. `generator` gives A(s) x."""
    start, energies, sources, first_step = segments
    exponents, shape = -1j * energies[:, None, None], start.shape
    turning = 1j * space.frequencies(energies)[:, None, None]

    def in_frame(position: float, real: Array) -> Array:
        phases = space.phases(np.exp(position * exponents))
        jets = real.view(complex).reshape(shape) * phases
        changes = generator(position, jets)
        jets *= turning
        changes += jets
        changes *= phases.conj()
        return changes.view(float).ravel()

    vector = real_view(start).ravel()
    tolerance = _STEP_ERROR * math.sqrt(len(start) / len(vector))
    solver: Any = scipy.integrate.DOP853(in_frame, 0, vector, 1, atol=_STEP_ERROR, first_step=first_step)
    solver.rtol = 0  # its constructor takes no less than 2e-14, which would let large entries be off by far more
    results, steps = np.empty((len(stops), len(vector))), 0
    most_steps = min(_MOST_STEPS, _MOST_IN_ALL / len(start))
    following, peaks = stops.min(), np.zeros(sources.shape)
    while solver.status == "running":
        # Each row is held to its own size, which for a derivative can be far below that of the operators.
        rows = solver.y.reshape(len(start), -1, shape[2], 2 * shape[3])
        sizes = np.sqrt(np.einsum("kcrz,kcrz->kr", rows, rows)).clip(_LEAST_SHARE * sources + _LEAST_SIZE)
        if (sizes > peaks).any():
            peaks = np.maximum(peaks, _HEADROOM * sizes)
            solver.atol = np.broadcast_to(peaks[:, None, :, None] * tolerance, rows.shape).ravel()
        failure = solver.step()
        steps += 1
        if failure or (steps >= _SETTLED_STEPS and steps > most_steps * solver.t):
            raise TooLargeError(
                f"The driven evolution needs over {most_steps * len(start):.0e} steps. Go to a rotating frame, or "
                "remove the fastest decay."
            )
        if following < solver.t:
            is_passed = (stops >= following) & (stops < solver.t)
            results[is_passed] = solver.dense_output()(stops[is_passed]).T
            following = stops[stops >= solver.t].min()
    results[stops == 1] = solver.y

    phases = space.phases(np.exp(np.multiply.outer(stops, exponents)))
    charged = _LASTING_SHARE * steps + _FULL_STEPS / math.sqrt(len(start)) + _INTERPOLATION * (stops < 1)
    return results.view(complex).reshape(-1, *shape) * phases, np.multiply.outer(charged * _STEP_ERROR, peaks)
