"""Sorts the directions of parameter space by how much the state reveals about them.

Each mode is measured in units of its own error. So no decision depends on the parameters' units, a faint mode counts
as much as a bright one if it is known as well, and a small level cannot pass noise off as information.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, identity, norm, reciprocal, triangular_factor
from holevo_sdp.geometry.metric import DEPENDENCE, SCORE_ROUNDING, Metric
from holevo_sdp.models.precision import SAFETY, error_beyond_rounding

# The noise assigned to a derivative that is exactly zero: less than any other, and safe to square.
_NO_NOISE = 1e-100


class Directions(NamedTuple):
    """Combinations of the p parameters, as rows (B, ., p). Rows that a point does not use are zero.

    Attributes:
        regular: those with finite, nonzero information.
        singular: those with infinite information, scaled so that their poles are orthonormal.
        hidden: those that leave the state unchanged to within its errors, scaled so that their error has norm 1.
        blur: the errors can move a hidden row by about these rows.
        units: (B, p), the change of each parameter that has an error of norm 1.
        is_absent: (B, .), the hidden rows along which the change of the state vanishes to the rounding of its terms.
    """

    regular: Array
    singular: Array
    hidden: Array
    blur: Array
    units: Array
    is_absent: Array

    @classmethod
    def all_regular(cls, points: int, count: int) -> "Directions":
        none = np.empty((points, 0, count))
        return cls(identity(count), none, none, none, np.empty((points, 0)), np.empty((points, 0), bool))


def sort_directions(metric: Metric) -> Directions:
    kernel, precision = metric.kernel, metric.precision
    points, count = precision.sizes.shape
    candidates, singular = np.broadcast_to(np.eye(count), (points, count, count)), np.empty((points, 0, count))
    if kernel.poles.size:
        singular, candidates, _ = _split(candidates, kernel.poles, kernel.limits)

    # Rounding is magnified to what a longer calculation leaves, but no error grows by more than that.
    gains, allowances = metric.per_score(metric.gains)[:, None], DEPENDENCE * precision.sizes
    margins = 1 + allowances * reciprocal(precision.derivatives)
    errors = metric.per_score(metric.errors) + pole_leaks(metric, singular)
    errors = np.minimum(errors * margins[..., None], errors + allowances[..., None] * gains)
    scores, noise = _in_units_of_errors(metric.scores, errors + DEPENDENCE * np.abs(metric.scores))
    visible, hidden, sizes = _split(candidates, scores, SAFETY * noise)
    hidden, units = SAFETY * hidden, 1 / np.maximum(noise, _NO_NOISE)

    # Unmixed parameters keep exact zeros exact, so they stay wherever nothing is hidden.
    regular = np.where(hidden.any((1, 2), keepdims=True), visible, candidates)
    is_moving = noise[:, None] > 0
    blur = np.concatenate([visible, singular], axis=1)
    # In units of its rounding, the size of a hidden row is larger by the errors' excess over that.
    excess = error_beyond_rounding(precision, kernel) * margins
    shares = np.abs(hidden / units[:, None]) ** 2
    is_absent = (sizes + EPS**0.5) * np.vecdot(shares, excess[:, None]) <= SAFETY
    remainders = norm(hidden @ (metric.scores * reciprocal(gains)))
    is_absent &= remainders <= SAFETY * np.vecdot(np.abs(hidden), (precision.rounding + allowances)[:, None])
    return Directions(regular * is_moving, singular * is_moving, hidden, blur * is_moving, units, is_absent)


def pole_leaks(metric: Metric, singular: Array) -> Array | float:
    """(B, p, m): to cancel the error of a pole takes a little of each `singular` direction, with all its scores."""
    if not singular.size:
        return 0
    pole_errors = metric.kernel.errors + SCORE_ROUNDING * metric.precision.sizes
    return pole_errors[..., None] * np.abs(singular @ metric.scores).sum(1, keepdims=True)


def _in_units_of_errors(scores: Array, errors: Array) -> tuple[Array, Array]:
    """The scores with each mode divided by its largest relative error, and the norms (B, p) of their errors then."""
    shares = errors * reciprocal(errors.max(2, keepdims=True) + _NO_NOISE**2)
    largest = shares.max(1, keepdims=True)
    scales = reciprocal(largest * (largest > _NO_NOISE))
    return scores * scales, norm(errors * scales)


def _split(candidates: Array, parts: Array, limits: Array) -> tuple[Array, Array, Array]:
    """The combinations of `candidates` whose `parts` (B, p, .) exceed their `limits` (B, p), and the others.

    The first are scaled so that their parts are orthonormal. The sizes of all, in units of the limits, come last.
    """
    scales = reciprocal(norm(candidates * np.maximum(limits, _NO_NOISE)[:, None]))
    rows = candidates * scales[..., None]
    # Unused rows get a part of their own, or they would mingle with the combinations that vanish.
    padding = 2 * np.eye(rows.shape[1]) * (scales == 0)[:, None]
    triangle = triangular_factor(np.concatenate([rows @ parts, padding], axis=2).mT)
    mixing, sizes, _ = np.linalg.svd(triangle.mT)
    rows, above = adjoint(mixing) @ rows, sizes > 1
    used = norm(adjoint(mixing) * (scales > 0)[:, None]) > 0.5
    return rows * reciprocal(sizes * (above & used))[..., None], rows * ~above[..., None], sizes
