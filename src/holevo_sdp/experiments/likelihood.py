"""Maximum likelihood for many repetitions of an experiment at once, by Fisher scoring."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.models.distribution import Distribution
from holevo_sdp.models.families.family import Family, Point
from holevo_sdp.models.families.survey import survey
from holevo_sdp.models.model import Model, require_matrices
from holevo_sdp.models.povm import Povm

_STEPS = 40

# A fit is done once its next step is shorter than this many standard deviations.
_SETTLED = 0.01


class Data(NamedTuple):
    """The `counts` (T, M) of one stage in T trials. Without a `povm`, the family's own outcomes were counted."""

    povm: Povm | None
    counts: Array


def statistics(model: Model, povm: Povm | None, trials: Array) -> tuple[Array, Array]:
    """Probabilities (T, M) and their derivatives (T, p, M), for a model with a point for each of these `trials`."""
    if povm is None:
        assert isinstance(model.state, Distribution)
        return model.state.p, model.state.dp
    if povm.parts.ndim > 2 and len(povm.parts) > 1:
        povm = Povm(povm.parts[trials])
    rho, drho = model.state.matrices()
    return povm.means(rho[:, None])[:, 0], povm.means(drho)


def maximise(family: Family, origin: Point, start: Array, stages: list[Data]) -> Array:
    """The local maxima (T, p) above `start`. A step that lowers the likelihood or leaves the domain is halved."""
    inside, steps = start.copy(), np.zeros_like(start)
    heights, lengths = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    active = np.arange(len(start))
    for _ in range(_STEPS):
        trial_points = inside[active] + steps[active]
        steps[active] /= 2
        lengths[active] /= 2
        for indices, model in survey(family, family.points(origin, trial_points), {}):
            trials = active[indices]
            height, step, length = _scoring_step(require_matrices(model), stages, trials)
            better = height >= heights[trials]
            moved = trials[better]
            inside[moved] = trial_points[indices[better]]
            heights[moved], steps[moved], lengths[moved] = height[better], step[better], length[better]
        if not (active := active[lengths[active] > _SETTLED]).size:
            break
    return inside


def _scoring_step(model: Model, stages: list[Data], trials: Array) -> tuple[Array, Array, Array]:
    """The log-likelihood (T,), the step (T, p) towards its maximum, and that step's length in standard deviations."""
    terms = []
    for povm, all_counts in stages:
        (p, dp), counts = statistics(model, povm, trials), all_counts[trials]
        scores = dp * reciprocal(p * (p > 1e-15))[:, None]
        information = counts.sum(1)[:, None, None] * scores @ dp.mT
        height = np.where(p.min(1) < -1e-14, np.nan, np.vecdot(counts, np.log(np.maximum(p, 1e-300))))
        terms.append((height, np.vecdot(scores, counts[:, None]), information))
    height, gradient, information = (np.sum(parts, axis=0) for parts in zip(*terms, strict=True))
    # Each parameter is put in units of its own effect on the state, so that what the outcomes cannot see stays still.
    units = reciprocal(np.linalg.norm(model.modes.entries, axis=2))
    inverse = np.linalg.pinv(information * units[:, None] * units[..., None], rtol=1e-12, hermitian=True)
    step = units * np.vecdot(inverse, (units * gradient)[:, None])
    return height, step, np.sqrt(np.abs(np.vecdot(step, gradient)))
