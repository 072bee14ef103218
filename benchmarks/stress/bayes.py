"""The bounds over a prior, checked by their order and against plain sums over the prior's quantiles."""

from itertools import pairwise

import numpy as np

import holevo_sdp as hs
from tests import states, textbook


def excluded(bound, definition, study):
    """Whether the bracket misses the definition's value by more than that value's own error."""
    fine, coarse = (definition(study, points) for points in (3001, 1000))
    slack = 10 * abs(fine - coarse) + 1e-11 * fine
    return not bound.lower - slack <= fine <= bound.upper + slack


def vanishes_at_its_ends(prior):
    """The density is read just inside, since scipy gives 0 at an end that is rounded outwards."""
    ends = np.array([end for end in prior.support() if np.isfinite(end)])
    nearer, further = (prior.pdf(ends + share * (prior.median() - ends)) for share in (1e-10, 1e-5))
    return (nearer <= further / 2).all()


def over_a_prior(seed):
    study = states.bayesian_case(seed)
    family, prior, options = hs.Family(study.state), study.prior, {"copies": study.copies, "target": study.target}
    personick = hs.bayes.personick_bound(family, prior, **options)
    mmse = hs.bayes.mmse(family, study.povm, prior, **options)
    chain = [hs.bayes.optimal_biased_bound(family, prior, **options), personick, mmse]
    if vanishes_at_its_ends(prior):
        chain.insert(0, hs.bayes.van_trees_bound(family, prior, **options))
    pairs = [*pairwise(chain), (chain[-3], hs.bayes.averaged_cramer_rao(family, prior, **options))]
    faults = [f"{low.name} above {high.name}" for low, high in pairs if low.lower > high.upper * (1 + 1e-10)]
    for bound, definition in ((personick, textbook.personick), (mmse, textbook.mmse)):
        if excluded(bound, definition, study):
            faults.append(f"{bound.name} misses its definition")
    return max(bound.gap for bound in chain), faults


def ziv_zakai(seed):
    study = states.bayesian_case(seed)
    arguments = hs.Family(study.state), study.prior
    bound, above = (
        each(*arguments, copies=study.copies) for each in (hs.bayes.ziv_zakai_bound, hs.bayes.personick_bound)
    )
    return bound.gap, ["above Personick"] * (bound.lower > above.upper * (1 + 1e-10))
