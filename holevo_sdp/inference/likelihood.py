"""Maximum likelihood for many repetitions of an experiment at once, by Fisher scoring.

Scoring stalls at the edge of the domain, and at a fold where a parameter's information vanishes. The estimate would
stay near its start, which is the truth. Those trials go on with a simplex search.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, from_spectrum, norm, reciprocal
from holevo_sdp.models.base import state_of
from holevo_sdp.models.born import probabilities
from holevo_sdp.models.families.arguments import Point
from holevo_sdp.models.families.source import Source
from holevo_sdp.models.families.survey import survey
from holevo_sdp.models.model import Model, as_one_copy, require_matrices
from holevo_sdp.models.povm import Povm
from holevo_sdp.models.precision import ROUNDED_ZERO, is_resolved

# Scoring has stalled after this many steps, or this many that it had to take back.
_STEPS, _SETBACKS = 40, 3

# A fit is done once its next step is shorter than this many standard deviations.
_SETTLED = 0.01

# A direction with less than this share of the largest information has only the derivatives' errors.
_UNSEEN = 1e-12

# The simplex is opened up to so many times, each time smaller by this factor and the other way round.
_OPENINGS, _SHRINKING = 6, 0.7


class Data(NamedTuple):
    """The `counts` (T, M) of one stage in T trials. Without a `povm`, the family's own outcomes were counted."""

    povm: Povm | None
    counts: Array


def statistics(model: Model, povm: Povm | None, trials: Array) -> tuple[Array, Array]:
    """Probabilities (T, M) and their derivatives (T, p, M), for a model with a point for each of these `trials`."""
    if povm is not None and povm.parts.ndim > 2 and len(povm.parts) > 1:
        povm = Povm(povm.parts[trials])
    return probabilities(as_one_copy(model), povm)


def maximise(source: Source, origin: Point, start: Array, stages: list[Data]) -> Array:
    """The local maxima (T, p) above `start`. A step that lowers the likelihood or leaves the domain is halved."""
    count, parameters = start.shape
    best, steps, spreads = start.copy(), np.zeros_like(start), np.zeros((count, parameters, parameters))
    heights, lengths, setbacks = np.full(count, -np.inf), np.full(count, np.inf), np.zeros(count, int)
    active = np.arange(count)
    for iteration in range(_STEPS):
        candidates = best[active] + steps[active]
        steps[active] /= 2
        setbacks[active] += 1
        for indices, model in survey(source, source.arguments.points(origin, candidates), {}):
            trials = active[indices]
            height, gradient, spread = _quadratic(require_matrices(source.in_own_parameters(model)), stages, trials)
            better = height >= heights[trials]
            moved, whitened = trials[better], np.vecdot(spread, gradient[:, None])[better]
            best[moved], heights[moved] = candidates[indices[better]], height[better]
            steps[moved], lengths[moved] = np.vecdot(spread[better].mT, whitened[:, None]), norm(whitened)
            setbacks[moved] -= 1
            if not iteration:
                spreads[trials] = spread
        if not (active := active[(lengths[active] > _SETTLED) & (setbacks[active] < _SETBACKS)]).size:
            break
    for trial in np.flatnonzero((lengths > _SETTLED) & spreads.any((1, 2))).tolist():
        best[trial] = _simplex_search(source, origin, best[trial], spreads[trial], stages, trial)
    return _unmirrored(source, origin, start, best)


def _unmirrored(source: Source, origin: Point, start: Array, estimates: Array) -> Array:
    """A parameter that enters only by its square, as a width does, keeps the sign that it started with."""
    for index in np.flatnonzero((start * estimates < 0).any(0)):
        crossed = np.flatnonzero(start[:, index] * estimates[:, index] < 0)
        pair = np.tile(estimates[crossed[np.abs(estimates[crossed, index]).argmax()]], (2, 1))
        pair[1, index] *= -1
        with suppress(Exception), np.errstate(all="ignore"):  # the mirror image may lie outside the domain
            if np.abs(np.diff(source.signatures(origin, pair), axis=0)).max() < ROUNDED_ZERO:
                estimates[crossed, index] *= -1
    return estimates


def _log_likelihood(p: Array, counts: Array) -> Array:
    return np.where(p.min(1) < -ROUNDED_ZERO, -np.inf, np.vecdot(counts, np.log(np.maximum(p, np.finfo(float).tiny))))


def _quadratic(model: Model, stages: list[Data], trials: Array) -> tuple[Array, Array, Array]:
    """The log-likelihood (T,), its gradient (T, p), and rows (T, p, p) that each go one standard deviation."""
    terms = []
    for povm, all_counts in stages:
        (p, dp), counts = statistics(model, povm, trials), all_counts[trials]
        scores = dp * reciprocal(p * is_resolved(p, EPS))[:, None]
        information = counts.sum(1)[:, None, None] * scores @ dp.mT
        terms.append((_log_likelihood(p, counts), np.vecdot(scores, counts[:, None]), information))
    height, gradient, information = (np.sum(parts, axis=0) for parts in zip(*terms, strict=True))
    # Each parameter is put in units of its own effect on the state, so that what the outcomes cannot see stays still.
    units = reciprocal(state_of(model).precision.sizes)
    values, axes = np.linalg.eigh(information * units[:, None] * units[..., None])
    deviations = np.sqrt(reciprocal(values * (values > _UNSEEN * values[:, -1:])))
    # The symmetric root keeps each row close to one parameter, and so to the usual edges of a domain.
    return height, gradient, from_spectrum(deviations, axes) * units[:, None]


@np.errstate(all="ignore")  # leaving the domain is expected
def _simplex_search(
    source: Source, origin: Point, start: Array, spread: Array, stages: list[Data], trial: int
) -> Array:
    """One trial's maximum, by Nelder and Mead. It needs no derivative, and slides along an edge of any shape."""
    spread, trials = spread[spread.any(1)], np.array([trial])

    def depth(offset: Array) -> float:
        try:
            model = require_matrices(source.states(origin, start + offset[None] @ spread))
        except Exception:  # however a function refuses an argument, that is the edge of its domain
            return np.inf
        return -sum(_log_likelihood(statistics(model, povm, trials)[0], counts[trials])[0] for povm, counts in stages)

    offset, before = np.zeros(len(spread)), np.inf
    corners = np.vstack([offset, np.eye(len(spread))])
    # A simplex can collapse against the edge, so it is opened again, the other way round, until that gains nothing.
    for size in _SHRINKING * (-_SHRINKING) ** np.arange(_OPENINGS):
        options: Any = {"initial_simplex": offset + size * corners, "xatol": 10 * _SETTLED, "fatol": _SETTLED}
        result = scipy.optimize.minimize(depth, offset, method="Nelder-Mead", options=options)
        offset, gain, before = result.x, before - result.fun, result.fun
        if gain < _SETTLED:
            break
    return start + offset @ spread
