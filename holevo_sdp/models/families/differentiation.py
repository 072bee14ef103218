"""Derivatives of array-valued functions whose scale, domain and noise are all unknown.

A function along one parameter is a line. It is sampled at 7 Chebyshev nodes within a step h of the origin, and written
as the series sum_k c_k T_k. Its slope is that of the series. The last two coefficients expose truncation, noise and
kinks alike, so each entry's slope has the error

    gain x (2 |c_5| + 2 |c_6| + epsilon |value|) / h,

where the gain is the sum of the moduli of the weights that give the slope. A declared error of the function adds
atol / 4h. The first step moves the function by a share of its size that grows with its errors. If an entry is rough
there, narrower steps are tried, or else wider ones, and each entry keeps the step that leaves it the least error. So a
faint entry that changes fast keeps its digits beside a large one.

Many lines are sampled and fitted together. Arrays run over L lines, and then over the N entries of the function.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial import chebyshev

from holevo_sdp.arrays import EPS, Array, norm, reciprocal, some, take
from holevo_sdp.models.precision import NEGLIGIBLE_ERROR, SAFETY

# The first step moves the function by about this share of its size, unless its values are less exact than usual.
_CHANGE = 2e-3

# The search for that step starts at this share of the origin, or at the second number if the origin is 0.
_FIRST_SHARE, _FIRST_STEP = 2.0**-40, 2.0**-60

# How often a step is probed, narrowed and widened at most, and by which factors.
_PROBES, _NARROWINGS, _WIDENINGS = 6, 19, 4
_NARROWER, _WIDER = 8, 4

# With a larger relative error, a function has no derivative, unless that error is only the rounding of its values.
_TRUSTED = 1e-3

# A series that converges this well has met no edge of the function's domain.
_INSIDE = 1e-6

# A value that has been through a long calculation may be off by this many of its last digits.
_ROUNDINGS = 1000

# An estimate of noise can shrink by chance, but rarely by this factor.
_BEYOND_CHANCE = 16

# For the sides -1, 0 and 1: the nodes in units of the step, and the maps from values there to the series and slope.
_POINTS = chebyshev.chebpts2(7).round(15)
_NODES = np.array([_POINTS - 1, 2 * _POINTS, _POINTS + 1]) / 2
_SERIES = chebyshev.chebfit(_POINTS, np.eye(7), 6)
_SLOPES = chebyshev.chebval([1, 0, -1], chebyshev.chebder(_SERIES)).T * [[2], [1], [2]]
_GAINS = np.abs(_SLOPES).sum(1)
_WEIGHTS = np.array([[slope, *_SERIES[5:]] for slope in _SLOPES])


class Lines(Protocol):
    """L functions of one variable, whose values at the `origins` have a norm of about 1.

    Each entry is off by `epsilon` times its `moduli` (L, N), and by `atol`.
    """

    origins: Array
    moduli: Array
    epsilon: float
    atol: float

    def changes(self, lines: Array, offsets: Array) -> Array:
        """f(origin + offset) - f(origin), (len(lines), m, N) for offsets (len(lines), m). NaN where f fails."""

    def is_valid(self, line: int, offset: float) -> bool:
        """Whether f returns what it should there. This may be slow."""


class Fit(NamedTuple):
    """What one step shows of each entry, (L, N).

    Attributes:
        slopes, errors: the derivative and its error, which is infinite if the function failed.
        noise: the erratic error of the function's values.
        changes: how far the entry moved within the step.
        steps: that step.
    """

    slopes: Array
    errors: Array
    noise: Array
    changes: Array
    steps: Array


class Derivatives(NamedTuple):
    """The best `fit` of each entry. For each line: how fast any entry could change, and whether it is trusted."""

    fit: Fit
    rates: Array
    is_trusted: Array


def differentiate(function: Lines) -> Derivatives:
    first_steps, lines = _first_steps(function), np.arange(len(function.origins))
    best = _attempt(function, lines, first_steps, has_moved=np.zeros((len(lines), 1), bool))
    first_changes = norm(best.changes)

    was_narrowed = np.zeros(len(lines), bool)
    if (rough := np.flatnonzero(_rough_entries(function, lines, best).any(1))).size:
        was_narrowed = _narrow(function, best, first_steps, rough)
        _widen(function, best, first_steps, rough[~was_narrowed[rough]])

    is_constant = first_changes <= _BEYOND_CHANCE * SAFETY * function.epsilon
    if some(is_constant):
        is_constant &= (np.abs(best.slopes) <= _BEYOND_CHANCE * best.errors).all(1)
        best.slopes[is_constant], best.errors[is_constant] = 0, 0
    # A function that hardly moves, however long the step, can only be noisy. It has no kink to be refused for.
    is_still = first_changes < _CHANGE / 100
    is_trusted = is_still | _is_settled(function, best, np.maximum(function.moduli, 1))
    if function.atol:  # a function that is known to be inexact has its errors carried, however large
        is_trusted |= np.isfinite(best.errors).all(1)
    # The function was smooth on these steps. A first step that needed no narrowing had room to spare.
    rates = 1 / (best.steps.min(1) * np.where(was_narrowed, 1, _NARROWER))
    return Derivatives(best, rates, is_trusted)


def relative_errors(fit: Fit) -> Array:
    """(L,): the error of each line's slope, over the rate at which the function changes."""
    rates = norm(fit.changes / fit.steps)
    return norm(fit.errors) * reciprocal(rates)


def _first_steps(function: Lines) -> Array:
    """Grow each step from almost nothing until the function moves. From above, a period could hide the motion."""
    sizes = np.abs(function.origins)
    steps, usual = np.maximum(sizes * _FIRST_SHARE, _FIRST_STEP), np.maximum(sizes, 1)
    # The fifth coefficient grows as the fifth power of the change, and should be about as large as the errors.
    wanted = np.maximum((function.epsilon * function.moduli.max(1) + function.atol) ** (1 / 5), _CHANGE)
    lines, (step_before, moved_before, rates_before) = np.arange(len(steps)), np.zeros((3, len(steps)))
    for _ in range(_PROBES):
        step = steps[lines]
        moved = norm(function.changes(lines, step[:, None])[:, 0])
        if some(is_outside := np.isnan(moved)):
            moved[is_outside] = norm(function.changes(lines[is_outside], -step[is_outside, None])[:, 0])
        rates, moved = moved / step, np.maximum(moved, SAFETY * function.epsilon)
        # Unusually long steps are only for a function that has shown that it responds to them. Below the state's
        # rounding, its small entries can show that by moving in proportion.
        responds = (moved > _BEYOND_CHANCE * moved_before) | (np.abs(rates - rates_before) < _TRUSTED * rates)
        is_usual = step < usual[lines]
        goes_on = (moved < wanted[lines] / _NARROWER) & (is_usual | responds)
        grown = np.minimum(step * wanted[lines] / moved, np.where(is_usual, usual[lines], np.inf))
        is_in_vain = (step > usual[lines]) & ~responds
        steps[lines[is_in_vain]] = step_before[is_in_vain]
        lines, step_before, moved_before, rates_before = (part[goes_on] for part in (lines, step, moved, rates))
        steps[lines] = grown[goes_on]
        if not lines.size:
            break
    return steps


def _narrow(function: Lines, best: Fit, first_steps: Array, lines: Array) -> Array:
    """Improve `best` in place, while narrower steps help a rough entry. Return the lines (L,) on which one did."""
    steps, was_narrowed = first_steps.copy(), np.zeros(len(first_steps), bool)
    for _ in range(_NARROWINGS):
        is_rough = _rough_entries(function, lines, take(best, lines))
        steps /= _NARROWER
        goes_on = is_rough.any(1) & (steps[lines] > 256 * EPS * np.abs(function.origins[lines]))
        if not (lines := lines[goes_on]).size:
            break
        fit = _attempt(function, lines, steps[lines], has_moved=best.changes[lines] > 0)
        # A step that is far too wide underrates the slope and its error alike. The narrower one then contradicts it.
        errors = best.errors[lines]
        contradicts = np.abs(fit.slopes - best.slopes[lines]) > 2 * (fit.errors + errors)
        has_helped = (is_rough[goes_on] & (contradicts | (_BEYOND_CHANCE * fit.errors < errors))).any(1)
        _keep(best, lines, fit, contradicts | (2 * fit.errors < errors))
        was_narrowed[lines[has_helped]] = True
        lines = lines[has_helped | ~_is_settled(function, take(best, lines), function.moduli[lines])]
    return was_narrowed


def _widen(function: Lines, best: Fit, first_steps: Array, lines: Array) -> None:
    """Improve `best` in place on these noisy `lines`, until the truncation outweighs the noise."""
    steps = first_steps.copy()
    for _ in range(_WIDENINGS):
        if not lines.size:
            break
        steps *= _WIDER
        fit = _attempt(function, lines, steps[lines], has_moved=best.changes[lines] > 0)
        has_helped = 2 * fit.errors.sum(1) < best.errors[lines].sum(1)
        lines = lines[has_helped]
        _keep_better(best, lines, take(fit, has_helped))


def _keep_better(best: Fit, lines: Array, fit: Fit) -> None:
    _keep(best, lines, fit, 2 * fit.errors < best.errors[lines])


def _keep(best: Fit, lines: Array, fit: Fit, is_better: Array) -> None:
    for kept, offered in zip(best, fit, strict=True):
        kept[lines] = np.where(is_better, offered, kept[lines])


def _rough_entries(function: Lines, lines: Array, fit: Fit) -> Array:
    """(L, N): the entries whose error would show in the Fisher information, in which a level divides its slope."""
    weights = reciprocal(np.sqrt(function.moduli[lines] + fit.changes))
    rates = norm(fit.changes / fit.steps * weights)
    return fit.errors * weights > NEGLIGIBLE_ERROR * rates[:, None]


def _is_settled(function: Lines, fit: Fit, moduli: Array) -> Array:
    """(L,): whether the error is small, or no more than the errors of values with these `moduli` explain."""
    is_settled = relative_errors(fit) <= _TRUSTED
    if not some(~is_settled):
        return is_settled
    own = _ROUNDINGS * function.epsilon * moduli + function.atol
    return (fit.errors * fit.steps <= _GAINS.max() * own).all(1) | is_settled


def _attempt(function: Lines, lines: Array, steps: Array, has_moved: Array) -> Fit:
    """Central fits. Where one is rough and only one side is inside the domain, that side's fit if it is better."""
    fit = _fit(function, lines, steps, np.zeros(len(lines), int), has_moved)
    rough = np.flatnonzero(relative_errors(fit) > _INSIDE)
    if not rough.size:
        return fit
    sides = np.array([_valid_side(function, lines[row], steps[row]) for row in rough], int)
    if (rows := rough[sides != 0]).size:
        _keep_better(fit, rows, _fit(function, lines[rows], steps[rows], sides[sides != 0], has_moved[rows]))
    return fit


def _valid_side(function: Lines, line: int, step: float) -> int:
    """The only side that is inside the domain, or 0. Many functions fold at zero, so a step across it is outside."""
    origin = function.origins[line]
    is_above, is_below = function.is_valid(line, step), function.is_valid(line, -step)
    if is_above and is_below:
        return int(np.sign(origin)) if abs(origin) < step else 0
    return int(is_above) - int(is_below)


def _fit(function: Lines, lines: Array, steps: Array, sides: Array, has_moved: Array) -> Fit:
    values = function.changes(lines, steps[:, None] * _NODES[sides + 1])
    terms = (_WEIGHTS[sides + 1] @ values.view(float)).view(complex)
    fifth, sixth = np.abs(terms[:, 1]), np.abs(terms[:, 2])
    changes = np.maximum(np.abs(values[:, 0]), np.abs(values[:, -1])) + fifth + sixth
    # An entry that moved on a wider step, and now stands still, is the rest of a cancellation of larger numbers.
    is_stuck = has_moved & (changes == 0)
    rounding = function.epsilon * np.where(is_stuck, 1, function.moduli[lines] + changes)
    errors = (_GAINS[sides + 1] / steps)[:, None] * (2 * (fifth + sixth) + rounding)
    errors += (function.atol / (SAFETY * steps))[:, None]
    # A fifth coefficient that is far above the sixth is the function's own.
    noise = SAFETY * (sixth + np.minimum(fifth, _BEYOND_CHANCE * sixth)) + rounding * is_stuck

    fit = Fit(terms[:, 0] / steps[:, None], errors, noise, changes, steps[:, None].repeat(errors.shape[1], axis=1))
    if some(has_failed := np.isnan(errors.sum(1))):
        fit.slopes[has_failed], fit.errors[has_failed], fit.noise[has_failed], fit.changes[has_failed] = 0, np.inf, 0, 1
    return fit
