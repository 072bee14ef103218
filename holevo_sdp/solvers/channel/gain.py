"""The information F that any adaptive strategy can have gathered, for one parameter.

With f(s) = 1 / cost(s), one more use, or one unit of time, adds at most

    g(F) = min over s of  F / s + f(s).

g is concave. A solve at s gives the line F / s + 1 / lower above it. With u = upper and the part b of u that lies on
the rows of beta, it also gives the point (s b / u^2, (u + b) / u^2) below it. Following the lines gives an F that holds
for every strategy, and following the chords between the points shows how much lower the limit's own formula could be.
Both are piecewise linear, so that F grows by exponentials.
"""

import bisect
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.solvers.channel.cost import Costs

# A slope of 0 is replaced by this, so that one formula serves.
_FLAT = 1e-200

# The first values of s run from a share of one use, or of the shortest time, to a multiple of all of them. One more
# stands for infinity.
_FIRST_USE, _SHORTEST, _LONGEST, _PER_DECADE, _ENDLESS = 0.1, 1e-8, 1e3, 3, 1e10

_MOST_ROUNDS, _MOST_PIECES = 8, 30

# Up to so many uses, a value of s is sought for each by itself.
_FEW_USES = 300

# A new s lies at least this share of the way between two known ones.
_INSIDE = 1e-3


class Information(NamedTuple):
    """The `most` that any strategy has, and the `least` that this limit could be if it were computed exactly."""

    most: Array
    least: Array


class _Ramp(NamedTuple):
    """The function that is `gains` + `slopes` (F - `starts`) from each start to the next."""

    starts: Array
    gains: Array
    slopes: Array

    def at(self, values: Array) -> Array:
        index = np.maximum(np.searchsorted(self.starts, values, side="right") - 1, 0)
        return self.gains[index] + self.slopes[index] * (values - self.starts[index])

    def followed(self, first: float, times: Array, in_steps: bool) -> Array:
        """F after these `times`, from F = `first`. It grows `in_steps` of one use, or continuously."""
        starts, gains, slopes = (part.tolist() for part in self)
        now, value, end = 0.0, first, times.max()
        stretches: list[tuple[float, ...]] = []
        while not stretches or now < end:
            index = max(bisect.bisect_right(starts, value) - 1, 0)
            slope = max(slopes[index], _FLAT)
            gain, rate = gains[index] + slope * (value - starts[index]), math.log1p(slope) if in_steps else slope
            stretches.append((now, value, gain / slope, rate))
            if index + 1 == len(starts):
                break
            duration = math.log1p(slope * (starts[index + 1] - value) / gain) / rate
            if in_steps:
                duration = max(math.ceil(duration), 1)
            now, value = (
                now + duration,
                value + gain / slope * math.expm1(rate * duration) if in_steps else starts[index + 1],
            )
        begins, values, scales, rates = np.array(stretches).T
        current = np.searchsorted(begins, times, side="right") - 1
        return values[current] + scales[current] * np.expm1(rates[current] * (times - begins[current]))


class _Knots(NamedTuple):
    """For ascending `s`: the `offsets` of the lines above g, and the points (`touches`, `gains`) below it."""

    s: Array
    offsets: Array
    touches: Array
    gains: Array

    @classmethod
    def of(cls, s: Array, costs: Costs) -> Self:
        return cls(s, 1 / costs.lower, s * costs.tails / costs.upper**2, (costs.upper + costs.tails) / costs.upper**2)

    def joined(self, other: Self) -> "_Knots":
        s, offsets, touches, gains = np.hstack([self, other])[:, np.argsort(np.append(self.s, other.s))]
        return _Knots(s, offsets, touches, gains)

    def lines(self) -> _Ramp:
        """Each line takes over where it crosses the one before it. Any other place would do too."""
        touches, slopes = np.maximum.accumulate(self.touches), 1 / self.s
        crossings = np.diff(self.offsets) / np.maximum(-np.diff(slopes), _FLAT)
        starts = np.append(0, np.clip(crossings, touches[:-1], touches[1:]))
        return _Ramp(starts, self.offsets + slopes * starts, slopes)

    def chords(self) -> _Ramp:
        touches = np.maximum.accumulate(self.touches)
        return _Ramp(touches, self.gains, np.append(np.diff(self.gains) / np.maximum(np.diff(touches), _FLAT), 0))

    def asked_by(self, values: Array, tol: float) -> Array:
        """New s for those of the `values` of F at which line and chord differ by more than `tol`.

        sqrt(F) / s is the size of beta, which changes slowly. Where g is straight, the chord's own slope is its 1 / s.
        """
        chords = self.chords()
        values = values[(values > chords.starts[0]) & (values < chords.starts[-1])]
        values = values[self.lines().at(values) > (1 + tol) * chords.at(values)]
        roots, intervals = np.sqrt(chords.starts), np.unique(np.searchsorted(chords.starts, values) - 1)
        left, right = self.s[intervals], self.s[intervals + 1]
        of_chords = np.clip(
            1 / np.maximum(chords.slopes[intervals], _FLAT),
            left * (right / left) ** _INSIDE,
            right * (left / right) ** _INSIDE,
        )
        return np.union1d(np.sqrt(values) / np.interp(np.sqrt(values), roots, roots / self.s), of_chords)

    def subdivided(self, first: float, values: Array, tol: float) -> Array:
        """New s, so many between each two that all add the same to the relative error of the `values` of F.

        A gap between line and chord falls as the square of the number of pieces, and counts for the time spent there.
        """
        lines, chords = self.lines(), self.chords()
        left, right = np.maximum(chords.starts[:-1], first), np.minimum(chords.starts[1:], values.max())
        gaps = np.maximum(lines.gains[1:] / np.interp(lines.starts[1:], chords.starts, chords.gains) - 1, 0)
        next_value = np.maximum(right, values.min())
        shares = (
            np.maximum(right - left, 0) / chords.gains[:-1] * np.interp(next_value, *chords[:2]) / (next_value + _FLAT)
        )
        roots = np.cbrt(gaps * shares)
        counts = np.minimum(np.ceil(roots * np.sqrt(2 * roots.sum() / tol)), _MOST_PIECES).astype(int)
        parts = [
            np.geomspace(self.s[index], self.s[index + 1], counts[index] + 1)[1:-1]
            for index in np.flatnonzero(counts > 1)
        ]
        return np.concatenate([[], *parts])


def _first_values(low: float, length: float) -> Array:
    high = _LONGEST * length
    return np.append(np.geomspace(low, high, math.ceil(_PER_DECADE * math.log10(high / low))), _ENDLESS * length)


def after_uses(cost: Callable[[Array], Costs], uses: Array, tol: float) -> Information:
    """For these numbers of `uses` (T,). The first use gives f(0)."""
    s = np.append(0, _first_values(_FIRST_USE, uses.max()))
    first = _Knots.of(s, cost(s))
    knots, start = _Knots(*np.array(first)[:, 1:]), Information(first.offsets[0], first.gains[0])
    is_few = uses.max() <= _FEW_USES
    later = np.arange(uses.max()) if is_few else uses - 1.0
    for _ in range(_MOST_ROUNDS):
        chords = knots.joined(_Knots(*np.array(first)[:, :1])).chords()
        most = knots.lines().followed(float(start.most), later, in_steps=True)
        least = chords.followed(float(start.least), later, in_steps=True)
        if (most <= least * (1 + tol)).all():
            break
        s = knots.asked_by(most[:-1], tol / 2) if is_few else knots.subdivided(float(start.least), most, tol)
        if not s.size:
            break
        knots = knots.joined(_Knots.of(s, cost(s)))
    chosen = uses.astype(int) - 1 if is_few else slice(None)
    return Information(most[chosen], least[chosen])


def after_times(cost: Callable[[Array], Costs], start: Information, times: Array, tol: float) -> Information:
    """For these `times` (T,) > 0, from the information at the `start`."""
    s = _first_values(_SHORTEST * times.min(), times.max())
    knots, allowed = _Knots.of(s, cost(s)), (start.most / start.least if start.least else 1) * (1 + tol)
    for _ in range(_MOST_ROUNDS):
        most = knots.lines().followed(float(start.most), times, in_steps=False)
        # Before the first point, g falls no faster than the root of F.
        first = max(float(start.least), knots.touches[0])
        delay = 2 * (first - math.sqrt(first * start.least)) / knots.gains[0]
        least = knots.chords().followed(first, np.maximum(times - delay, 0), in_steps=False)
        least = np.where(times > delay, least, start.least)
        if (most <= least * allowed).all() or not (s := knots.subdivided(float(start.least), most, tol)).size:
            break
        knots = knots.joined(_Knots.of(s, cost(s)))
    return Information(most, least)
