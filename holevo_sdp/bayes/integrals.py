"""Integrals over a prior's support by scipy, and the test of whether they diverge.

`cubature` takes all cells at once, since a family is far cheaper on arrays of points. A cell that it does not finish
holds a singularity or a sharp peak, and goes to `quad`, which extrapolates. So does a cut tail that matters.

Extrapolation gives a divergent power a finite value too, so divergence is tested first: int g diverges at a point, or
at infinity, if r g does not fall on the way there, where r is the distance from that point, or from the prior's centre.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.bayes.prior import Prior
from holevo_sdp.errors import ModelError
from holevo_sdp.mesh import TOLERANCE, Sampler

# What so many subdivisions leave unfinished is better left to extrapolation.
_SUBDIVISIONS = 12

# A peak is located to this share of the prior's spread, below which numerical slopes are mostly rounding.
_PEAK_RESOLUTION = 1e-12

# r g counts as constant if it keeps this share of its value, which leaves room for the noise of slopes.
_NO_FALL = 0.99

# A value whose error is below this share of it is taken as found, and no second way to it is tried.
_FOUND = 1e-6


class Integral(NamedTuple):
    """The `values` (K,) of K integrals, and the largest values (K,) of their integrands `at_peaks` or in slow tails.

    The `error`, the `size` before cells cancel, and whether it `diverges` are those of the first. The others only
    measure its uncertainty, and need few digits. A divergent integral keeps the value of the part that was summed.
    """

    values: Array
    error: float
    size: float
    diverges: bool
    at_peaks: Array


@np.errstate(over="ignore", invalid="ignore")  # a divergent integrand may overflow
def integrate(integrands: Sampler, edges: Array, prior: Prior, noise_rows: tuple[int, ...] = ()) -> Integral:
    """`integrands` maps points (...) to (K, ...). Its `noise_rows` bound the first's noise, which no rule removes."""
    starts, widths = edges[:-1], np.diff(edges)
    values, errors = _one_rule(integrands, starts, widths)
    noise = np.abs(values[list(noise_rows)]).sum(0)
    tolerances = TOLERANCE * np.abs(values[0]).sum() / len(starts) + noise / 10
    is_open = errors > tolerances
    if is_open.any():
        values[:, is_open], errors[is_open] = _subdivided(
            integrands, starts[is_open], widths[is_open], tolerances[is_open]
        )

    # Subdivision may have found a peak, and with it a larger value and more noise.
    noise = np.abs(values[list(noise_rows)]).sum(0)
    tolerance = TOLERANCE * np.abs(values[0]).sum()
    diverges, at_peaks = not np.isfinite(tolerance), np.zeros(len(values))
    for cell in np.flatnonzero(errors > tolerance + noise):
        part = _around_peak(integrands, edges[cell], edges[cell + 1], prior, tolerance + noise[cell])
        at_peaks = np.maximum(at_peaks, part.at_peaks)
        if part.diverges:
            diverges = True
            break
        is_better = part.error < errors[cell] or abs(part.values[0] - values[0, cell]) > part.error + errors[cell]
        if is_better:
            values[:, cell], errors[cell] = part.values, part.error

    totals, error, size = values.sum(1), errors.sum(), np.abs(values[0]).sum()
    for side in (0, -1):
        last_cell = abs(values[0, side])
        if not prior.is_cut[side] or diverges:
            continue
        if last_cell <= tolerance:
            error += last_cell
            continue
        try:
            tail = _tail(integrands, edges[side], prior.support[side], prior, tolerance)
        except ModelError:  # the model is not defined that far out, so the last cell stands for the tail
            error += last_cell
            continue
        totals += tail.values
        error += tail.error
        diverges = tail.diverges
        at_peaks = np.maximum(at_peaks, tail.at_peaks)
    # The integrands' numerical slopes are good to about a tenth of the tolerance.
    return Integral(totals, error + TOLERANCE / 10 * size, size, diverges, at_peaks)


def _on_unit_interval(integrands: Sampler, starts: Array, widths: Array) -> Sampler:
    """The integrands (nodes, K, cells) as functions of u (nodes, 1), with x = start + width u in every cell."""
    known: dict[float, Array] = {}

    def at(u: Array) -> Array:
        # scipy asks for each node three times, to within rounding: for the value, and for the two rules of its error.
        keys = u[:, 0].round(14).tolist()
        new = [index for index, key in enumerate(keys) if key not in known]
        if new:
            terms = integrands(starts + widths * u[new]) * widths
            known.update(zip([keys[index] for index in new], terms.swapaxes(0, 1), strict=True))
        return np.array([known[key] for key in keys])

    return at


def _one_rule(integrands: Sampler, starts: Array, widths: Array) -> tuple[Array, Array]:
    """The integrals (K, cells) without subdivision, and the first's errors (cells,)."""
    result = scipy.integrate.cubature(_on_unit_interval(integrands, starts, widths), [0], [1], rule="gk15", atol=np.inf)
    return np.asarray(result.estimate), np.asarray(result.error)[0]


def _subdivided(integrands: Sampler, starts: Array, widths: Array, tolerances: Array) -> tuple[Array, Array]:
    """The same with subdivision. The first integrand steers that, since the others may be too noisy to converge."""
    at = _on_unit_interval(integrands, starts, widths)

    def first(u: Array) -> Array:
        return at(u)[:, 0] / tolerances

    regions = scipy.integrate.cubature(first, [0], [1], atol=1, rtol=TOLERANCE, max_subdivisions=_SUBDIVISIONS).regions
    values = [scipy.integrate.cubature(at, region.a, region.b, atol=np.inf).estimate for region in regions]
    errors = [region.error * tolerances for region in regions]
    return np.sum(values, axis=0), np.sum(errors, axis=0)


def _around_peak(integrands: Sampler, low: float, high: float, prior: Prior, tolerance: float) -> Integral:
    """The integral over a cell, split at its peak, since `quad` extrapolates only towards the ends of a range."""
    resolution = max(_PEAK_RESOLUTION * prior.spread, 100 * np.spacing(max(abs(low), abs(high))))
    peak, at_peak = _peak(integrands, low, high, resolution)
    if min(peak - low, high - peak) < 10 * resolution:
        peak = low if peak - low < high - peak else high
    else:
        # Extrapolation takes the singularity to lie exactly at the end, so it is found to the last digit.
        last_digit = max(np.spacing(abs(peak)), resolution / 10**6)
        peak, _ = _peak(integrands, peak - resolution, peak + resolution, 4 * last_digit)

    values, error = np.zeros(len(at_peak)), 0.0
    for end in {low, high} - {peak}:
        direction, length = np.sign(end - peak), abs(end - peak)
        distances = np.minimum(resolution * np.array([1e3, 1e6]), length * np.array([1 / 2000, 1 / 2]))
        near, far = distances * np.abs(integrands(peak + direction * distances)[0])
        if near > max(_NO_FALL * far, tolerance):
            return Integral(values, 0, 0, True, at_peak)
        side, side_error = _quad(integrands, peak, direction * length, 1, tolerance)
        # A finite peak looks divergent from afar, and misleads the extrapolation. Break points then lead up to it.
        if side_error > max(_FOUND * abs(side[0]), tolerance) or abs(side[0]) < far / 2 or side[0] * at_peak[0] < 0:
            points = np.geomspace(distances[0] / length, 1, 12)[:-1]
            graded, graded_error = _quad(integrands, peak, direction * length, 1, tolerance, points)
            if abs(graded[0]) > abs(side[0]) + side_error or graded_error < side_error or side[0] * graded[0] < 0:
                side, side_error = graded, graded_error
        values, error = values + side, error + side_error
    return Integral(values, error, abs(values[0]), not np.isfinite(values[0]), at_peak)


def _peak(integrands: Sampler, low: float, high: float, resolution: float) -> tuple[float, Array]:
    """Where the first integrand is largest, by ever finer grids, and the integrands there."""
    while True:
        grid = np.linspace(low, high, 33)
        terms = integrands(grid[1:-1])
        best = int(np.abs(terms[0]).argmax())
        low, peak, high = grid[best : best + 3]
        if high - low <= resolution:
            return peak, terms[:, best]


def _tail(integrands: Sampler, edge: float, end: float, prior: Prior, tolerance: float) -> Integral:
    """The integral from the last `edge` to the `end` of the support."""
    if np.isfinite(end):
        return _around_peak(integrands, min(edge, end), max(edge, end), prior, tolerance)
    distances = (edge - prior.centre) * np.array([1, 1.5])
    terms = integrands(prior.centre + distances)
    near, far = np.abs(distances * terms[0])
    at_probes = terms.max(1)
    if far > _NO_FALL * near:
        return Integral(np.zeros(len(terms)), 0, 0, True, at_probes)
    values, error = _quad(integrands, edge, distances[0], np.inf, tolerance)
    return Integral(values, error, abs(values[0]), not np.isfinite(values[0]), at_probes)


def _quad(
    integrands: Sampler, origin: float, unit: float, end: float, tolerance: float, points: Array | None = None
) -> tuple[Array, float]:
    """The integrals (K,) over x = origin + unit u for 0 < u < end, and the first's error."""

    @cache
    def at(u: float) -> Array:
        return integrands(np.array([origin + unit * u]))[:, 0] * abs(unit)

    def row(index: int, epsabs: float, epsrel: float, limit: int) -> Any:
        def function(u: float) -> float:
            return float(at(u)[index])

        # With full_output scipy reports trouble in its error estimate alone, and does not warn.
        return scipy.integrate.quad(
            function, 0, end, epsabs=epsabs, epsrel=epsrel, limit=limit, points=points, full_output=True
        )

    value, error, *_ = row(0, tolerance, TOLERANCE, limit=50)
    rows = len(at(0.5))
    others = [abs(row(index, tolerance, 0.1, limit=15)[0]) for index in range(1, rows)]
    return np.array([value, *others]), error
