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
from holevo_sdp.solvers.most_informative import branch_and_bound
from holevo_sdp.solvers.most_informative.certificate import DualPoint, local_maxima
from holevo_sdp.solvers.most_informative.descent import Evaluation, descend
from holevo_sdp.solvers.most_informative.exact import one_at_a_time
from holevo_sdp.solvers.most_informative.povm import COST_ROUNDING, Levels, Outcomes, are_new, isometry, mixture

# At effort 1: the rounds of the search, and the cells of all its proofs.
_ROUNDS, _CELLS = 20, 1_000_000

# Above this dimension there are fewer cells, because each costs an eigendecomposition.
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


def solve(levels: Levels, lower: float, tol: float, effort: float, prove: bool = True) -> tuple[float, Outcomes]:
    """A lower value, at least the known `lower`, and the best measurement found.

    If it is not to `prove` anything, the search ends where it would have started its first proof.
    """
    rng = np.random.default_rng(0)
    informative = _informative_bras(levels, rng)
    bras, best = _start(levels, informative, rng)
    multipliers = np.zeros_like(levels.target)
    candidate = None
    rounds = max(round(_ROUNDS * effort), 1)
    cells = int(_CELLS * effort * min(_DIMENSION_FOR_ALL_CELLS / levels.size, 1) ** 2)

    for number in tracked(range(1, rounds + 1), "Most informative", "round"):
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

        if candidate is not None and (candidate.ceiling > goal or number == rounds):
            if not prove or levels.count > _MOST_PROVABLE:
                break
            # Half of the cells are kept back, in case the proof finds a violator that the ascents have missed.
            proof = branch_and_bound.prove(candidate.dual, goal, tol, cells // 2)
            lower = max(lower, proof.lower)
            if lower >= goal or _lacks_cells(proof, goal):
                break
            cells -= proof.cells
            candidate = None
            violators = np.concatenate([proof.witnesses, violators])

        bras = _with_new_outcomes(levels, point.bras, violators)
        multipliers = point.multipliers
    return lower, levels.pruned(best)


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
