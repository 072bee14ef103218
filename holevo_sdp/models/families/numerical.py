"""A family's numerical derivatives, or the reason why one cannot be trusted."""

import math
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, norm, reciprocal
from holevo_sdp.errors import ModelError
from holevo_sdp.models.families.differentiation import TRUSTED, differentiate
from holevo_sdp.models.families.sampling import Sampler

# Below this roughness, a function has no noise but rounding.
_EXACT = 1e-8

# A change of the state that is no larger than rounding.
_STILL = 1e-13


class Derivatives(NamedTuple):
    """For each line: the derivative, the states' `noise`, and the derivative's relative error."""

    slopes: Array
    noise: Array
    shares: Array


def numerical_derivatives(sampler: Sampler, negligible: float) -> Derivatives:
    """Along the `sampler`'s lines.

    Where a state stands still, its slope has a large relative error. An integral over the parameter can allow that:
    slopes up to `negligible` count as zero, and errors may be a hundred times as large.
    """
    fits = differentiate(sampler)
    roughness, errors, noise = np.array([(fit.roughness, fit.error, fit.noise) for fit in fits]).T
    sizes = norm(rows := np.array([fit.slope for fit in fits]))
    # At and beside a stationary point the slope is lost in its error, although the function is smooth.
    visible = sizes > np.maximum(errors, negligible)
    shares = errors * reciprocal(sizes) * visible
    is_noise = (shares > 10 * TRUSTED) & (roughness > _EXACT)
    doubtful = ((roughness > TRUSTED) | is_noise) & ~(errors < 100 * negligible)
    if negligible and doubtful.any():
        still = _on_a_plateau(sampler, np.flatnonzero(doubtful), negligible)
        doubtful[still], rows[still], shares[still], noise[still] = False, 0, 0, 0
    if doubtful.any():
        line = int(doubtful.argmax())
        raise _no_derivative(sampler, line, np.fmax(roughness[line], shares[line])) from sampler.failure
    return Derivatives(sampler.slopes(rows * visible[:, None]), noise, shares)


def _on_a_plateau(sampler: Sampler, lines: Array, negligible: float) -> Array:
    """Those `lines` whose slope is below `negligible` on one side. Their steps grew until the plateau ended."""
    offsets = np.full((len(lines), 2), [-0.1, 0.1]) * _STILL / negligible
    still: Array = lines[np.fmin(*norm(sampler.changes(lines, offsets)).T) < _STILL]
    return still


def _no_derivative(sampler: Sampler, line: int, error: float) -> ModelError:
    point, name = sampler.lines[line]
    where = ", ".join(f"{key}={value:.12g}" for key, value in point.items() if isinstance(value, float))
    subject = f"The derivative along {name!r} at {where}"
    if math.isinf(error):
        return ModelError(
            f"{subject} does not exist: the function fails on both sides, or changes its shape. "
            f"If {name!r} is a setting, leave it out of `parameters`."
        )
    return ModelError(
        f"{subject} cannot be trusted: its relative error is about {error:.0e}. The function has a jump, a kink or "
        "an infinite slope there, or is too noisy. Tighten its solver's tolerances, or supply `derivative`."
    )
