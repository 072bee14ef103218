"""The first-order method. It takes some hundred steps, each of cost (K r)^3.

`step_map` has the step, `acceleration` takes it, and `repair` makes its points feasible. This module changes the tuning
on the way, and decides when to certify.
"""

import math
from collections.abc import Iterator

from holevo_sdp.progress import tracked
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.acceleration import accelerated
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket
from holevo_sdp.solvers.nagaoka_hayashi.repair import guesses
from holevo_sdp.solvers.nagaoka_hayashi.step_map import Iterate, Point, StepMap, Tuning

# Over noisy probes, thermal and Fock states, halving or doubling any of these costs up to a third more steps.
_FIRST_TUNING = Tuning(penalty=0.7, step=0.4, padding=0.03)

# Below this residual Y hardly moves any more, and so needs only this share of the padding.
_SETTLED_RESIDUAL, _SETTLED_PADDING_SHARE = 3e-4, 1 / 30

# If the steps are unstable, these factors go on the padding and on the step in Y.
_MORE_PADDING, _SHORTER_STEP = 3, 0.7

# A slow tail starts after so many steps. Its modes differ in the penalty that they need, so this one alternates with a
# share of itself: the lower one until the steps have grown by the first factor, and the higher one by the second.
_TAIL_STEPS, _LOW_PENALTY_SHARE = 1000, 0.1
_LOW_PENALTY_GROWTH, _HIGH_PENALTY_GROWTH = 2, 1.3

# A certificate costs about eight steps. The first is due at so many tolerances of residual, or after so many steps.
_FIRST_RESIDUAL, _FIRST_CHECK = 30, 150

# The next is due when the steps have grown by this factor and number, or when the residual has fallen as far as the gap
# must. The gap falls somewhat faster, and the fall that is asked for stays between these limits.
_CHECK_GROWTH, _CHECK_INTERVAL = 1.25, 30
_FALL_EXPONENT, _DEEPEST_FALL, _SLIGHTEST_FALL = 0.8, 0.02, 0.7


def tighten(
    bracket: NagaokaHayashiBracket, tol: float, most_steps: int, most_ahead: float = math.inf
) -> NagaokaHayashiBracket:
    """The bracket once its relative width is `tol`, or after about `most_steps`.

    It also stops when its present rate would need over `most_ahead` further steps.
    """
    residual_to_check, step_to_check = _FIRST_RESIDUAL * tol, float(_FIRST_CHECK)
    gaps = {0: bracket.gap}
    for steps, step_map, point in tracked(_points(bracket.problem), "Nagaoka-Hayashi"):
        if point.residual > residual_to_check and steps < min(step_to_check, most_steps):
            continue
        bracket = bracket.tightened(guesses(step_map, point), "first order")
        gaps[steps] = bracket.gap
        if bracket.gap <= tol or steps >= most_steps or point.residual == 0 or _steps_ahead(gaps, tol) > most_ahead:
            break
        fall = (tol / bracket.gap) ** _FALL_EXPONENT
        residual_to_check = point.residual * min(max(fall, _DEEPEST_FALL), _SLIGHTEST_FALL)
        step_to_check = _CHECK_GROWTH * steps + _CHECK_INTERVAL
    return bracket


def _steps_ahead(gaps: dict[int, float], tol: float) -> float:
    """To reach `tol`, at the rate at which the `gaps` after so many steps have fallen over the later half of those."""
    now = max(gaps)
    before = max(steps for steps in gaps if steps <= now / 2)
    rate = math.log(gaps[before] / gaps[now]) / (now - before)
    return math.log(gaps[now] / tol) / rate if rate > 0 else math.inf


def _points(problem: BlockProblem) -> Iterator[tuple[int, StepMap, Point]]:
    """Every exact point, with the number of steps so far. Each pass of the loop has a tuning of its own."""
    iterates = [Iterate.at_sld(block, problem.target) for block in problem.blocks]
    tuning, steps = _FIRST_TUNING, 0
    settled_residual, penalty_change = _SETTLED_RESIDUAL, float(_TAIL_STEPS)
    while True:
        step_map = StepMap(problem, [iterate.Y for iterate in iterates], tuning)
        for taken, point in accelerated(step_map, step_map.at(iterates)):
            steps += taken
            yield steps, step_map, point
            if steps >= penalty_change:
                tuning, growth = _other_penalty(tuning)
                penalty_change = growth * steps
                break
            if point.residual < settled_residual:
                tuning = tuning._replace(padding=_SETTLED_PADDING_SHARE * tuning.padding)
                settled_residual = -math.inf
                break
        else:
            tuning = tuning._replace(padding=_MORE_PADDING * tuning.padding, step=_SHORTER_STEP * tuning.step)
        iterates = step_map.iterates(point)


def _other_penalty(tuning: Tuning) -> tuple[Tuning, float]:
    """The tuning with the other of the two penalties, and the factor by which the steps grow under it."""
    if tuning.penalty == _FIRST_TUNING.penalty:
        return tuning._replace(penalty=_LOW_PENALTY_SHARE * tuning.penalty), _LOW_PENALTY_GROWTH
    return tuning._replace(penalty=_FIRST_TUNING.penalty), _HIGH_PENALTY_GROWTH
