"""Derivatives of array-valued functions whose scale, domain and noise are all unknown.

A function along one parameter is a line. It is sampled at Chebyshev nodes and differentiated as a Chebyshev
series, whose last two coefficients expose truncation, noise and kinks alike. The steps are chosen for a line
as a whole, from how far the function moves. Many lines are sampled and fitted together.
"""

from collections.abc import Generator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial import chebyshev

from holevo_sdp.arrays import EPS, Array, norm

# A roughness is the error of a derivative, relative to the rate at which the function changes.
_SMOOTH, TRUSTED = 1e-10, 1e-3

# The first step moves the function by about this share of its norm.
_CHANGE = 2e-3

_PROBES, _NARROWINGS = 6, 14

# For the sides -1, 0 and 1: the nodes in units of the step, and the maps from values there to the series and slope.
_POINTS = chebyshev.chebpts2(7).round(15)
_NODES = np.array([_POINTS - 1, 2 * _POINTS, _POINTS + 1]) / 2
_SERIES = chebyshev.chebfit(_POINTS, np.eye(7), 6)
_SLOPES = chebyshev.chebval([1, 0, -1], chebyshev.chebder(_SERIES)).T * [[2], [1], [2]]
_GAINS = np.abs(_SLOPES).sum(1)


class Lines(Protocol):
    """L functions of one variable, each with values of norm about 1."""

    origins: Array
    epsilon: float

    def changes(self, lines: Array, offsets: Array) -> Array:
        """f(origin + offset) - f(origin), (len(lines), m, N) for offsets (len(lines), m). NaN where f fails."""

    def is_valid(self, line: int, offset: float) -> bool:
        """Whether f returns what it should there. This may be slow."""


class Fit(NamedTuple):
    """One attempt at a derivative. `change` is how far the function moved, and `noise` how erratic it was."""

    roughness: float
    error: float
    change: float
    noise: float
    is_noisy: bool
    slope: Array


Search = Generator[tuple[float, int], Fit, Fit]


def differentiate(function: Lines) -> list[Fit]:
    """The best fit for each line. Its roughness is above `TRUSTED` if there is no derivative to be had."""
    searches = {line: _search(function, line, step) for line, step in enumerate(_first_steps(function).tolist())}
    requests = {line: next(search) for line, search in searches.items()}
    results = {}
    while requests:
        steps, sides = zip(*requests.values(), strict=True)
        fits = _fit(function, np.array(list(requests)), np.array(steps), np.array(sides))
        for line, fit in zip(list(requests), fits, strict=True):
            try:
                requests[line] = searches[line].send(fit)
            except StopIteration as finished:
                results[line] = finished.value
                del requests[line]
    return [results[line] for line in searches]


def _first_steps(function: Lines) -> Array:
    """Grow each step from almost nothing until the function moves. From above, a period could hide the motion."""
    sizes = np.abs(function.origins)
    steps, usual = np.maximum(sizes * 2.0**-40, 2.0**-60), np.maximum(sizes, 1)
    lines, (before, rates_before) = np.arange(len(steps)), np.zeros((2, len(steps)))
    for _ in range(_PROBES):
        moved = norm(function.changes(lines, steps[lines, None])[:, 0])
        if (outside := lines[np.isnan(moved)]).size:
            moved[np.isnan(moved)] = norm(function.changes(outside, -steps[outside, None])[:, 0])
        step = steps[lines]
        rates, moved = moved / step, np.maximum(moved, 4 * function.epsilon)
        # Unusually long steps are only for a function that has shown that it responds to them. Below the state's
        # rounding, its small entries can show that by moving in proportion.
        responds = (moved > 2 * before) | (np.abs(rates - rates_before) < 1e-3 * rates)
        going = (moved < _CHANGE / 8) & ((step < usual[lines]) | responds)
        limit = np.where(step < usual[lines], usual[lines], np.inf)
        lines, before, rates_before = lines[going], moved[going], rates[going]
        steps[lines] = np.minimum(step * _CHANGE / moved, limit)[going]
        if not lines.size:
            break
    return steps


def _search(function: Lines, line: int, step: float) -> Search:
    """Ask for fits until one is smooth, or neither a wider nor a narrower step helps."""
    best = first = yield from _attempt(function, line, step)
    if first.change <= 64 * function.epsilon:
        return _constant(first)
    if best.roughness > _SMOOTH and best.is_noisy:
        wider = yield from _widened(function, line, step, first)
        if wider.roughness < min(best.roughness / 4, TRUSTED):
            return wider
    for _ in range(_NARROWINGS):
        step /= 16
        if best.roughness <= _SMOOTH or step < 256 * EPS * abs(function.origins[line]):
            break
        fit = yield from _attempt(function, line, step)
        if fit.roughness < best.roughness:
            best = fit
        elif best.roughness < TRUSTED and fit.roughness > 4 * best.roughness:
            break
    # A function that only jitters, however long the step, does not depend on this parameter.
    return _constant(first) if best.roughness > TRUSTED and first.change < 1e-2 * _CHANGE else best


def _widened(function: Lines, line: int, step: float, noisy: Fit) -> Search:
    """A fit at the width that balances this noise against the truncation of a typical function."""
    width = step * (20 * noisy.error * step) ** 0.2 / noisy.change
    wide = yield from _attempt(function, line, width)
    if wide.error * width < 4 * noisy.error * step:
        return wide
    return min(wide, (yield from _attempt(function, line, width / 2.5)), key=lambda fit: fit.roughness)


def _attempt(function: Lines, line: int, step: float) -> Search:
    """A central fit, or a one-sided one if that is better and only one side is inside the domain."""
    central = yield step, 0
    if central.roughness <= _SMOOTH:
        return central
    sides = [side for side in (-1, 1) if function.is_valid(line, side * step)]
    if len(sides) != 1:
        return central
    one_sided = yield step, sides[0]
    return one_sided if one_sided.roughness < central.roughness else central


def _constant(fit: Fit) -> Fit:
    return fit._replace(roughness=0.0, slope=np.zeros_like(fit.slope))


def _fit(function: Lines, lines: Array, steps: Array, sides: Array) -> list[Fit]:
    values = function.changes(lines, steps[:, None] * _NODES[sides + 1])
    slopes = (_SLOPES[sides + 1, None] @ values)[:, 0] / steps[:, None]
    coefficients = norm(_SERIES[1:] @ values)
    # Odd and even terms are taken in pairs, because either kind can vanish by symmetry.
    head, middle, tail = np.maximum(coefficients[:, ::2], coefficients[:, 1::2]).T
    errors = _GAINS[sides + 1] * np.maximum(tail, function.epsilon)
    changes = norm(values).max(1)
    roughness = np.nan_to_num(errors / np.maximum(changes, function.epsilon), nan=np.inf)
    columns = roughness, errors / steps, changes, coefficients[:, -2:].min(1), tail * head > 10 * middle**2
    return list(map(Fit, *(column.tolist() for column in columns), slopes))
