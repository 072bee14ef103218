"""Mean square errors that follow from the states at the nodes: the bounds from the moments, and the MMSE."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, read_only
from holevo_sdp.bayes.counts import PosteriorMean, log_chances, number_of_count_vectors, require_countable
from holevo_sdp.bayes.gains import Gain, admitted, holevo_gain, single_copy_gain
from holevo_sdp.bayes.joint.grid import Integrals
from holevo_sdp.bayes.joint.study import Rule, Study
from holevo_sdp.bayes.moments import Moments, block_moments, joint_levels
from holevo_sdp.bayes.path import Accuracy
from holevo_sdp.bayes.readout import Ensemble, best_measurement, measurement_of
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound
from holevo_sdp.bayes.states import state_errors
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SolverName
from holevo_sdp.models.born import probabilities
from holevo_sdp.models.model import as_one_copy, is_classical
from holevo_sdp.models.povm import Povm

PERSONICK, HOLEVO, NAGAOKA_HAYASHI, LEAST_RISK = (
    "Personick",
    "Bayesian Holevo",
    "Bayesian Nagaoka-Hayashi",
    "Least risk",
)

# Of the tolerance, the integration and the solver get these shares.
_INTEGRATION_SHARE, _SOLVER_SHARE = 0.1, 0.5

# The rule settles on Personick's matrix. The other bounds are taken to be at most so many times as sensitive to it.
_OTHER_BOUNDS = 2

# The blocks' factors have at most so many entries over all nodes, and so have the chances of all count vectors.
_MAX_FACTOR_ENTRIES, _MAX_CHANCES = 2**29, 2**32


class Settings(NamedTuple):
    solver: SolverName
    tol: float
    effort: float | None = None


class _Risks(NamedTuple):
    """On one rule: the `matrices` (C, K, K) of squared errors, the prior's weighted `variance`, and a `source`."""

    matrices: Array
    variance: float
    accuracy: Accuracy
    source: Any


def from_moments(name: str, study: Study, settings: Settings) -> BayesBound:
    assert study.states is not None
    states, root, centre = study.states, study.root, study.prior.centre[None]
    if is_classical(states.states(centre)):
        return _of_outcomes(name, study, settings.tol)

    def admit(block: Moments) -> Moments:
        return block if name in (PERSONICK, HOLEVO) else admitted(block, len(root), settings.effort)

    def integrate(rule: Rule) -> Integrals[_Risks]:
        factors, accuracy = study.in_domain(states.factors, rule.x)
        ensemble = Ensemble(factors, rule.weights, *_centred(study, rule))
        joint_levels(factors, int(study.copies.max()))
        # The largest block comes first, and so a refusal comes at once.
        blocks = [list(map(admit, block_moments(*ensemble[:3], int(count)))) for count in study.copies]
        # The imaginary parts hold the observables' commutators, on which the other bounds rest.
        matrices = ensemble.second_moments - np.array([sum(block.gains for block in own) for own in blocks])
        risks = _Risks(matrices.real, _weighted(root, ensemble.second_moments).item(), accuracy, (ensemble, blocks))
        witnesses = root @ (matrices.real if name == PERSONICK else matrices) @ root.T
        return Integrals(risks, _weighted(root, risks.matrices), witnesses.reshape(len(blocks), -1))

    most_nodes = _MAX_FACTOR_ENTRIES / joint_levels(states.factors(centre)[0], int(study.copies.max()))
    risks, errors = study.integrated(integrate, _INTEGRATION_SHARE * settings.tol, most_nodes)
    (ensemble, blocks), values = risks.source, _weighted(root, risks.matrices)
    if name == PERSONICK or len(root) == 1:
        build = partial(best_measurement, ensemble, study.copies, root) if len(root) == 1 else None
        matrix = read_only(risks.matrices.reshape(study.shape + risks.matrices.shape[1:]))
        ends = around(values, errors)
        return _reported(name, study, risks, ends, tol=settings.tol, matrix=matrix, build_measurement=build)

    allowed = _SOLVER_SHARE * settings.tol * np.maximum(values, 0)
    gains = [_gain(name, own, root, settings, error) for own, error in zip(blocks, allowed, strict=True)]
    least, most = np.array([gain[:2] for gain in gains]).T
    ends = Ends(risks.variance - most - _OTHER_BOUNDS * errors, risks.variance - least + _OTHER_BOUNDS * errors)
    extras: dict[str, Any] = {"method": f"{gains[-1].method}, widened by an estimate of the quadrature error"}
    if name == LEAST_RISK:
        extras["build_measurement"] = partial(measurement_of, ensemble, study.copies, blocks[0], gains[0].bras)
        extras["widest"] = np.inf
    return _reported(name, study, risks, ends, tol=settings.tol, **extras)


def of_measurement(name: str, study: Study, effects: Povm | None, tol: float) -> BayesBound:
    """The MMSE. Without `effects`, a classical family's outcomes are counted."""
    risks, errors = _counted(study, effects, tol)
    ends = around(_weighted(study.root, risks.matrices), errors)
    return _reported(name, study, risks, ends, tol=tol, estimator=risks.source)


def _of_outcomes(name: str, study: Study, tol: float) -> BayesBound:
    """Outcomes commute, so every bound from the moments is the MMSE of counting them."""
    risks, errors = _counted(study, None, tol)
    ends = around(_weighted(study.root, risks.matrices), errors)
    matrix = read_only(risks.matrices.reshape(study.shape + risks.matrices.shape[1:]))
    return _reported(name, study, risks, ends, tol=tol, estimator=risks.source, matrix=matrix)


def _counted(study: Study, effects: Povm | None, tol: float) -> tuple[_Risks, Array]:
    assert study.states is not None
    states, root = study.states, study.root
    outcomes = states.states(study.prior.centre[None]).dimension if effects is None else effects.traces.size
    numbers = [int(number) for number in study.copies]
    require_countable(numbers, outcomes)

    def integrate(rule: Rule) -> Integrals[_Risks]:
        models = study.in_domain(states.states, rule.x)
        chances = np.maximum(probabilities(as_one_copy(models), effects)[0], 0).T
        f, offset = _centred(study, rule)
        estimator = PosteriorMean(rule.weights, f, log_chances(chances / chances.sum(0)), offset)
        second_moments = rule.weights * f.T @ f
        matrices = second_moments - np.array([estimator.gains(number) for number in numbers])
        risks = _Risks(matrices, _weighted(root, second_moments).item(), Accuracy.of(models), estimator)
        return Integrals(risks, _weighted(root, matrices), (root @ matrices @ root.T).reshape(len(numbers), -1))

    most_nodes = _MAX_CHANCES / sum(number_of_count_vectors(number, outcomes) for number in numbers)
    risks, errors = study.integrated(integrate, tol / 2, most_nodes)
    # log P(k|x) is a difference of terms of size n log n, and has their rounding.
    return risks, errors + 5 * EPS * study.copies * np.log(study.copies) * risks.variance


def _gain(name: str, blocks: list[Moments], root: Array, settings: Settings, error: float) -> Gain:
    if name == HOLEVO:
        return holevo_gain(blocks, root, settings.solver, error)
    return single_copy_gain(blocks, root, settings.solver, error, settings.effort)


def _centred(study: Study, rule: Rule) -> tuple[Array, Array]:
    """The wanted quantities (N, K) less their means, and those means."""
    f = study.wanted(rule.x)
    mean = rule.weights @ f
    study.require_variance((f - mean) @ study.root.T, rule.weights)
    return f - mean, study.offset + mean


def _weighted(root: Array, matrices: Array) -> Array:
    """Tr(W matrix) for each."""
    return (root @ matrices * root).sum((-1, -2))


def _reported(name: str, study: Study, risks: _Risks, ends: Ends, tol: float, **extras: Any) -> BayesBound:
    # The value is a difference from the prior's variance, and so has the rounding of that.
    errors = 16 * EPS * risks.variance + state_errors(risks.accuracy, study.copies, ends.upper, risks.variance)
    widened = Ends(ends.lower - errors, ends.upper + errors)
    return bayes_bound(name, study.shape, ends, widened, variance=risks.variance, tol=tol, **extras)
