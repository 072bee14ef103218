"""Derivatives of array-valued functions whose scale, domain and noise are all unknown.

A function along one parameter is a line. It is sampled at 7 Chebyshev nodes within a step h of the origin, and written
as the series sum_k c_k T_k. Its slope is that of the series. The last two coefficients expose truncation, noise and
kinks alike, so each entry's slope has the error

    gain x (2 |c_5| + 2 |c_6| + epsilon |value|) / h,

where the gain is the sum of the moduli of the weights that give the slope. A declared error of the function adds
atol / 4h. There are three stages.

1. The first step moves the function by a share of its size that grows with its errors.
2. If an entry is rough there, narrower steps are tried. Each entry keeps the step that leaves it the least error, so a
   faint entry that changes fast keeps its digits beside a large one. A step on which the series does not converge
   underrates the slope and its error alike, and gives way to a narrower one on which it does.
3. If narrowing does not help, the function is noisy, and wider steps are tried for as long as the series converges.

A function that moves by no more than its rounding is constant. One whose error stays large has no derivative.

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

# A function moves in proportion to the step if two of its rates agree to this share.
_PROPORTIONAL = 1e-3

# How often a step is probed, narrowed and widened at most, and by which factors.
_PROBES, _NARROWINGS, _WIDENINGS = 6, 19, 4
_NARROWER, _WIDER = 8, 4

# A step must span so many of the last digits of its origin.
_LEAST_STEP = 256 * EPS

# Relative errors of a slope. Below the first, the series converges. Below the second it can be trusted, and has met
# no edge of the function's domain.
_CONVERGES, _TRUSTED = 0.6, 1e-3

# A value that has been through a long calculation may be off by this many of its last digits.
_ROUNDINGS = 10_000

# Two samples of one noise rarely differ by this factor.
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


class _Probe(NamedTuple):
    """How far some lines `moved` on their `steps`, at least by their rounding, and at what `rates`."""

    steps: Array
    moved: Array
    rates: Array


def differentiate(function: Lines) -> Derivatives:
    first_steps, lines = _first_steps(function), np.arange(len(function.origins))
    best = _attempt(function, lines, first_steps, has_moved=np.zeros((len(lines), 1), bool))
    # A function that hardly moves, however long the step, can only be noisy. It has no kink to be refused for.
    is_still = norm(best.changes) < _CHANGE / 100
    is_constant = norm(best.changes) <= _BEYOND_CHANCE * function.epsilon

    was_narrowed = np.zeros(len(lines), bool)
    if (rough := np.flatnonzero(_rough_entries(function, lines, best).any(1))).size:
        was_narrowed = _narrow(function, best, first_steps, rough)
        _widen(function, best, first_steps, rough[~was_narrowed[rough]])

    if some(is_constant):  # unless a faint entry has a clear slope
        is_constant &= (np.abs(best.slopes) <= _BEYOND_CHANCE * best.errors).all(1)
        best.slopes[is_constant], best.errors[is_constant] = 0, 0
    is_trusted = is_still | _is_settled(function, best, _ROUNDINGS * np.maximum(function.moduli, 1))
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
    lines, before = np.arange(len(steps)), _Probe(*np.zeros((3, len(steps))))
    for _ in range(_PROBES):
        probe = _probe(function, lines, steps[lines])
        is_short = probe.moved < wanted[lines] / 8
        if not some(is_short):
            break
        # Unusually long steps are only for a function that has shown that it responds to them. Below the state's
        # rounding, its small entries can show that by moving in proportion.
        is_proportional = np.abs(probe.rates - before.rates) < _PROPORTIONAL * probe.rates
        responds = is_proportional | (probe.moved > _BEYOND_CHANCE * before.moved)
        is_in_vain = (probe.steps > usual[lines]) & is_short & ~responds
        steps[lines[is_in_vain]] = before.steps[is_in_vain]

        is_usual = probe.steps < usual[lines]
        grown = np.minimum(probe.steps * wanted[lines] / probe.moved, np.where(is_usual, usual[lines], np.inf))
        goes_on = is_short & (is_usual | responds)
        lines, before = lines[goes_on], take(probe, goes_on)
        steps[lines] = grown[goes_on]
        if not lines.size:
            break
    return steps


def _probe(function: Lines, lines: Array, steps: Array) -> _Probe:
    """One call for each line, on the other side if the first is outside the domain."""
    moved = norm(function.changes(lines, steps[:, None])[:, 0])
    if some(is_outside := np.isnan(moved)):
        moved[is_outside] = norm(function.changes(lines[is_outside], -steps[is_outside, None])[:, 0])
    return _Probe(steps, np.maximum(moved, SAFETY * function.epsilon), moved / steps)


def _narrow(function: Lines, best: Fit, first_steps: Array, lines: Array) -> Array:
    """Improve `best` in place, while narrower steps help a rough entry. Return the lines (L,) on which one did."""
    steps, was_narrowed = first_steps.copy(), np.zeros(len(first_steps), bool)
    for _ in range(_NARROWINGS):
        steps /= _NARROWER
        is_rough = _rough_entries(function, lines, take(best, lines))
        goes_on = is_rough.any(1) & (steps[lines] > _LEAST_STEP * np.abs(function.origins[lines]))
        lines, is_rough = lines[goes_on], is_rough[goes_on]
        if not lines.size:
            break
        old = take(best, lines)
        new = _attempt(function, lines, steps[lines], has_moved=old.changes > 0)
        is_overruled = _overruled(old, new)
        _keep(best, lines, new, is_overruled | (2 * new.errors < old.errors))

        has_helped = (is_rough & (is_overruled | (_BEYOND_CHANCE * new.errors < old.errors))).any(1)
        was_narrowed[lines[has_helped]] = True
        lines = lines[has_helped | ~_is_settled(function, take(best, lines), SAFETY * function.moduli[lines])]
    return was_narrowed


def _overruled(wide: Fit, narrow: Fit) -> Array:
    """(L, N): the entries whose slope on the `wide` step is shown to be wrong by the `narrow` one.

    Among many noisy entries some disagree by chance. So it takes a line whose series converges only now, or else a
    disagreement that chance does not explain.
    """
    converges_now = (relative_errors(wide) > _TRUSTED) & (relative_errors(narrow) < _CONVERGES)
    margins = np.where(converges_now, 1, _BEYOND_CHANCE**3)[:, None]
    return np.abs(narrow.slopes - wide.slopes) > margins * narrow.errors + wide.errors


def _widen(function: Lines, best: Fit, first_steps: Array, lines: Array) -> None:
    """Improve `best` in place on these noisy `lines`, until the truncation outweighs the noise."""
    steps = first_steps.copy()
    for _ in range(_WIDENINGS):
        if not lines.size:
            break
        steps *= _WIDER
        old = take(best, lines)
        new = _attempt(function, lines, steps[lines], has_moved=old.changes > 0)
        has_helped = (2 * new.errors.sum(1) < old.errors.sum(1)) & (relative_errors(new) < _CONVERGES / 2)
        lines = lines[has_helped]
        _keep_better(best, lines, take(new, has_helped))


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
    """(L,): whether the error is small, or no more than the rounding of values with these `moduli` explains."""
    is_settled = relative_errors(fit) <= _TRUSTED
    if not some(~is_settled):
        return is_settled
    own = function.epsilon * moduli + function.atol
    return (fit.errors * fit.steps <= _GAINS.min() * own).all(1) | is_settled


def _attempt(function: Lines, lines: Array, steps: Array, has_moved: Array) -> Fit:
    """Central fits. Where one is rough and only one side is inside the domain, that side's fit if it is better."""
    fit = _fit(function, lines, steps, np.zeros(len(lines), int), has_moved)
    rough = np.flatnonzero(relative_errors(fit) > _TRUSTED)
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
