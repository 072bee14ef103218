"""The search for the best measurement, by column generation. Each round has four parts:

1. Descend to a local minimum of the cost. That gives an upper value, and multipliers (a, T).
2. Look for violators of that dual point: vectors with sum_k <A_k>^2 > <rho> <T>, in the letters of `certificate`.
3. If they leave room for the bracket to close, try to prove that it does.
4. Add the violators to the measurement as new outcomes.

Restarts are no substitute for the last part: at dimension 16 a single descent almost never finds the optimum.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, norm
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.most_informative import branch_and_bound, descent
from holevo_sdp.solvers.most_informative.ascent import local_maxima
from holevo_sdp.solvers.most_informative.certificate import DualPoint
from holevo_sdp.solvers.most_informative.descent import Evaluation, descend
from holevo_sdp.solvers.most_informative.exact import one_at_a_time
from holevo_sdp.solvers.most_informative.povm import COST_ROUNDING, Levels, Outcomes, are_new, isometry, mixture
from holevo_sdp.solvers.work import CALL

# At effort 1: the rounds of the search, and the cells of all its proofs.
_ROUNDS, _CELLS = 20, 1_000_000

# A search seldom needs more rounds than this.
_USUAL_ROUNDS = 8

# Of a limited amount of work, this share is kept for the proofs.
_PROOF_SHARE = 0.25

# A proof gets this share of the cells. The rest is kept back, in case it finds a violator that the ascents have missed.
_CELL_SHARE = 0.75

# Above this dimension there are fewer cells, because each costs a factorisation.
_DIMENSION_FOR_ALL_CELLS = 16

# Beyond this many wanted quantities, no affordable number of cells proves anything.
_MOST_PROVABLE = 6

# The search aims at this share of the tolerance, so that rounding cannot leave the bracket just wider than that.
_GOAL_SHARE = 0.9

# A ratio that exceeds 1 by less than this share of the tolerance does not keep the bracket open.
_VIOLATION_SHARE = 0.25

# The ascents to find violators, for each wanted quantity and level. That is several for each outcome of an optimum.
_STARTS = 5

# A new outcome starts with this amplitude, which is small enough to keep the measurement near its local minimum.
_NEW_AMPLITUDE = 0.03

# Random bras that cost so many times more than the SLDs' bases are a poor start, and get only this share of the shots.
_POOR_START, _POOR_START_SHARE = 100, 0.01

# The shifts of T that are tried, in tolerances. Each loses about its own size, so the first is always affordable.
_FIRST_SHIFT, _LARGER_SHIFTS = 0.1, (1, 10, 100, 1000)

# A larger shift can only help if T has an eigenvalue below so many times that shift.
_NEARLY_SINGULAR = 10

# The shares of the shots that are tried for a second measurement. They span decades, because the best one varies so.
_MIXING_SHARES = 10.0 ** -np.arange(2, 11)

# The search ends if the dual point misses the goal by less than this share of what the proof lost for lack of cells.
_NEGLIGIBLE_MISS = 0.25


class _Candidate(NamedTuple):
    """A `dual` point that waits for a proof, and the `ceiling` that its known violators put on the lower value."""

    dual: DualPoint
    ceiling: float


def commuting(levels: Levels) -> Outcomes:
    """The eigenbasis of a generic sum of the SLD observables, which is optimal if they commute."""
    # Irrational coefficients keep different joint eigenvalues from adding up to the same one.
    coefficients = np.sqrt(np.arange(2, 2 + levels.count)) / norm(levels.target)
    observable = np.tensordot(coefficients, levels.observables, 1)
    return levels.outcomes(adjoint(np.linalg.eigh(observable).eigenvectors))


def usual_work(levels: Levels) -> float:
    return _USUAL_ROUNDS * _round_work(levels, 2 * levels.count * levels.size)


def solve(
    levels: Levels, lower: float, tol: float, effort: float, most_work: float = np.inf, prove: bool = True
) -> tuple[float, Outcomes]:
    """A lower value, at least the known `lower`, and the best measurement found in about `most_work` operations.

    If it is not to `prove` anything, the search ends where it would have started its first proof.
    """
    rng = np.random.default_rng(0)
    informative = _informative_bras(levels, rng)
    bras, best = _start(levels, informative, rng)
    multipliers = np.zeros_like(levels.target)
    candidate = None
    rounds = max(round(_ROUNDS * effort), 1)
    cells = int(_CELLS * effort * min(_DIMENSION_FOR_ALL_CELLS / levels.size, 1) ** 2)
    cells = int(min(cells, _PROOF_SHARE * most_work / _cell_work(levels)))
    work_left = (1 - _PROOF_SHARE) * most_work

    for number in tracked(range(1, rounds + 1), "Most informative", "round"):
        work = _round_work(levels, len(bras))
        work_left -= work
        is_last = number == rounds or work_left < work
        point = descend(levels, bras, multipliers, tol)
        outcomes = _best_mixture(levels, point.bras, informative)
        if outcomes.cost < best.cost:
            best = outcomes
        goal = best.cost / (1 + _GOAL_SHARE * tol)
        if lower >= goal:
            break

        to_beat = lower if candidate is None else candidate.ceiling
        violators, better = _find_violators(levels, point, to_beat, tol, rng)
        if better is not None:
            candidate = better

        if candidate is not None and (candidate.ceiling > goal or is_last):
            if not prove or levels.count > _MOST_PROVABLE:
                break
            proof = branch_and_bound.prove(candidate.dual, goal, tol, int(_CELL_SHARE * cells))
            lower = max(lower, proof.lower)
            if lower >= goal * (1 - COST_ROUNDING) or _lacks_cells(proof, goal):
                break
            cells -= proof.cells
            candidate = None
            violators = np.concatenate([proof.witnesses, violators])
        if is_last:
            break

        bras = _with_new_outcomes(levels, point.bras, violators)
        multipliers = point.multipliers
    return lower, levels.pruned(best)


def _round_work(levels: Levels, outcomes: int) -> float:
    """A descent, and the ascents: some hundred products of each start with the A_k."""
    entries = _STARTS * levels.count * levels.size**2
    return descent.most_work(levels, outcomes) + 200 * entries * (3000 + 12 * levels.count * levels.size)


def _cell_work(levels: Levels) -> float:
    return 2 * CALL + levels.size**2 * (1500 + 20 * levels.size)


def _random_bras(outcomes: int, size: int, rng: np.random.Generator) -> Array:
    return isometry(rng.normal(size=(outcomes, 2 * size)).view(complex))


def _informative_bras(levels: Levels, rng: np.random.Generator) -> Array:
    """A measurement that sees every parameter: random on half of the shots, and in the SLDs' bases on the others."""
    parameters = len(levels.derivatives)
    random = _random_bras(levels.size + 2 * parameters, levels.size, rng)
    sld_bases, _ = one_at_a_time(levels.slds, np.ones(parameters))
    return np.vstack([random, sld_bases]) / 2**0.5


def _start(levels: Levels, informative: Array, rng: np.random.Generator) -> tuple[Array, Outcomes]:
    """Bras to descend from, and the first measurement to beat."""
    outcomes = 2 * max(levels.count * levels.size, len(levels.derivatives))
    random = _random_bras(outcomes, levels.size, rng)
    sld_bases, _ = one_at_a_time(levels.observables, norm(levels.target))
    best = _best_mixture(levels, sld_bases, informative)
    # Random directions hardly see the light levels, which can hold most of the information. The SLDs' bases do.
    if levels.outcomes(random).cost > _POOR_START * best.cost:
        return mixture(sld_bases, random, _POOR_START_SHARE), best
    return random, best


def _best_mixture(levels: Levels, bras: Array, informative: Array) -> Outcomes:
    """Where the Fisher matrix J is nearly singular, a small share of an informative measurement can lower the cost."""
    best = levels.outcomes(bras)
    for share in _MIXING_SHARES:
        mixed = levels.outcomes(mixture(bras, informative, share))
        if mixed.cost * (1 + COST_ROUNDING) < best.cost:
            best = mixed
    return best


def _find_violators(
    levels: Levels, point: Evaluation, to_beat: float, tol: float, rng: np.random.Generator
) -> tuple[Array, _Candidate | None]:
    """Violators of the point's multipliers, and the best of its dual points if that has a ceiling above `to_beat`."""
    T = point.completeness_multiplier
    violators: list[Array] = []
    candidate = None
    for shift in _shifts(T, tol):
        dual = DualPoint.of(levels, point.multipliers, T, shift)
        # The value only falls as the shift grows. The first shift is examined in any case, for its violators.
        if violators and dual.value < to_beat:
            break
        bras, ratios = local_maxima(dual, _STARTS * levels.count * levels.size, rng)
        violating = np.count_nonzero(ratios > 1 + _VIOLATION_SHARE * tol)
        worst_first = np.argsort(-ratios)
        violators.append(bras[worst_first[:violating]])
        ceiling = dual.value / max(ratios.max(), 1)
        if ceiling > to_beat:
            candidate = _Candidate(dual, ceiling)
            to_beat = ceiling
    return np.concatenate(violators), candidate


def _shifts(T: Array, tol: float) -> list[float]:
    """Where T is nearly singular its errors matter most, and a larger shift can prove more than it costs."""
    values = np.linalg.eigvalsh(T)
    larger = [tol * multiple for multiple in _LARGER_SHIFTS]
    helpful = [shift for shift in larger if values[0] < _NEARLY_SINGULAR * shift * values.mean()]
    return [tol * _FIRST_SHIFT, *helpful]


def _lacks_cells(proof: branch_and_bound.Proof, goal: float) -> bool:
    """Whether the cells ran out so far below the dual point's own ceiling that a better point would not help."""
    return goal - proof.ceiling < _NEGLIGIBLE_MISS * (proof.ceiling - proof.lower)


def _with_new_outcomes(levels: Levels, bras: Array, violators: Array) -> Array:
    """With a little of the first 2 n `violators` that point somewhere new."""
    is_new = are_new(np.vstack([bras, violators]), levels.populations)[len(bras) :]
    added = violators[is_new][: 2 * levels.size]
    return isometry(np.vstack([bras, _NEW_AMPLITUDE * added]))
