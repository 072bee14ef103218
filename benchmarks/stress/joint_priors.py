"""The bounds over a prior of several parameters, checked by their widths and by the theorems that order them."""

from itertools import pairwise

import numpy as np
from scipy import stats

from holevo_sdp import bayes
from tests import priors


def drawn(seed, most_parameters, least_dimension=2):
    """A family of dimension up to 6, a prior of one of four kinds, and a question."""
    rng = np.random.default_rng(seed)
    count = rng.integers(2, most_parameters + 1)
    family, box, _ = priors.random_family(rng, rng.integers(least_dimension, 7), count)
    centres, widths, mixing = np.mean(box, axis=1), np.ptp(box, axis=1), rng.normal(size=(count, 2 * count))
    kinds = [
        box,
        [stats.beta(*rng.choice([1, 2, 4], 2), low, high - low) for low, high in box],
        stats.multivariate_normal(centres, np.corrcoef(mixing) * np.outer(widths, widths) / 100),
        [box[0], *(stats.norm(centre, width / 8) for centre, width in zip(centres[1:], widths[1:], strict=True))],
    ]
    wanted = rng.integers(2, count + 1)
    root = rng.normal(size=(wanted, wanted)) if rng.random() < 0.5 else np.eye(wanted)
    return family, kinds[seed % 4], {"interest": range(wanted), "weight": root.T @ root}


def faults_of(bounds, widest):
    faults = [
        f"{bound.name} is open by {bound.gap:.1e}"
        for bound, limit in zip(bounds, widest, strict=True)
        if bound.gap > limit
    ]
    return faults + [f"{low.name} is above {high.name}" for low, high in pairwise(bounds) if low.lower > high.upper]


def moments(seed):
    family, prior, asked = drawn(seed, 4)
    rising = bayes.personick_bound, bayes.holevo_bound, bayes.nagaoka_hayashi_bound, bayes.least_risk
    bounds = [bound(family, prior, **asked) for bound in rising]
    return max(bound.gap for bound in bounds), faults_of(bounds, [1e-6] * 4)


def biased(seed):
    """Without qubits, whose information about so many parameters is often singular."""
    family, prior, asked = drawn(seed, 3, least_dimension=3)
    copies = 10 ** (seed // 4 % 7)
    bounds = [bayes.optimal_biased_bound(family, prior, copies=copies, **asked)]
    if copies == 1:
        bounds.append(bayes.personick_bound(family, prior, **asked))
    return bounds[0].gap, faults_of(bounds, [1e-6] * len(bounds))


def biased_holevo(seed):
    family, prior, asked = drawn(seed, 3, least_dimension=3)
    copies = 10 ** (seed // 4 % 7)
    bounds = [
        bayes.optimal_biased_bound(family, prior, copies=copies, **asked, local=local, tol=tol)
        for local, tol in (("sld", 1e-3), ("holevo", None))
    ]
    if copies == 1:
        bounds.append(bayes.least_risk(family, prior, **asked, tol=1e-3))
    widest = 1e-4 if len(prior if isinstance(prior, list) else prior.mean) == 2 else 1e-2
    return bounds[1].gap, faults_of(bounds, [np.inf, widest, np.inf][: len(bounds)])
