"""How far the model's own errors can move a bound.

For one row G of the target, the Cramer-Rao cost of the scores V is C = G J^-1 G^T. Its multipliers are y = G J^-1,
and its observable is X = y V. Let the scores be off by dV, so that X is off by dX = |y| dV.

Any y is a dual point of the true model, which gives

    true C >= C^2 / (sum (|X| + dX)^2 / (1 - falls) + (|y| tails)^2).

For the upper end, X is made unbiased for the true model by adding u W, where W are the orthonormal scores. With their
errors dW, and e = | |W| dW^T |, that takes |u| <= | |X| dW^T | / (1 - e), and

    true C <= C + 2 sum |X| dX + 2 |u| | |W| dX^T | + |u|^2 + sum rises (|X| + |u| |W|)^2.

Poles count as a change of rank for the lower end. For the upper end they lie on the highest level that is possible.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, at_points, flatten, norm, reciprocal, some, squared_norm
from holevo_sdp.geometry.directions import pole_leaks
from holevo_sdp.geometry.metric import SCORE_ROUNDING, Metric
from holevo_sdp.geometry.spectral import SpectralForm, spectral_form
from holevo_sdp.geometry.target import Target
from holevo_sdp.models.precision import NEGLIGIBLE_ERROR, ROUNDED_ZERO, TAIL_RATE, Kernel

# The other bounds have other optimal observables, and are taken to be at most this much more sensitive.
_OTHER_OPTIMA = 2


class CostRange(NamedTuple):
    """Of independent parts of the Cramer-Rao cost, (B, .) each: the value, and the range that holds the true one.

    `shifts` are how far the errors can move the observable of each part.
    """

    centre: Array
    lower: Array
    upper: Array
    shifts: Array

    def total(self) -> tuple[Array, Array]:
        """The bracket of the cost itself."""
        return self.lower.sum(1), self.upper.sum(1)

    def around_joint(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Widen the bracket of a bound that adds mean commutators to the cost, and so is at most twice that."""
        least, most = self.total()
        centre = self.centre.sum(1)
        moved = _growth(np.sqrt(centre), norm(self.shifts))
        return self._widened(lower, upper, 2 * (centre - least), 2 * (most - centre), moved, ceiling=2)

    def around_single_copy(self, lower: Array, upper: Array, count: int) -> tuple[Array, Array]:
        """Widen that of a bound for one copy at a time, which is at most the squared sum of `count` parts' roots."""
        least, centre, most = (np.sqrt(part).sum(1) ** 2 for part in (self.lower, self.centre, self.upper))
        moved = _growth(np.sqrt(centre), self.shifts.sum(1))
        return self._widened(lower, upper, centre - least, most - centre, moved, ceiling=count)

    def _widened(
        self, lower: Array, upper: Array, fall: Array, rise: Array, moved: Array, ceiling: int
    ) -> tuple[Array, Array]:
        """Where the errors are large, the bound's place between the cost and `ceiling` times the cost is tighter."""
        least, most = self.total()
        lower = np.fmax(lower - _OTHER_OPTIMA * (np.maximum(fall, 0) + moved), least)
        upper = np.fmin(upper + _OTHER_OPTIMA * (rise + moved), ceiling * most)
        return lower, np.maximum(upper, lower)


@np.errstate(over="ignore")
def _growth(size: Array, shift: Array) -> Array:
    """(size + shift)^2 - size^2."""
    return shift * (2 * size + shift)


def cost_range(form: SpectralForm, target: Target, rows: Array, is_lost: Array) -> CostRange:
    """For the target's `rows` (B, K, q) in the coordinates of `form`. It sees a hidden direction where `is_lost`."""
    metric, kernel = form.metric, form.metric.kernel
    share = 2 * form.noise + metric.rises.max(1) + form.rounding
    if some(kernel.tails):
        share = share + squared_norm(np.vecdot(np.abs(form.transform), kernel.tails[:, None]))
    shows = (share > NEGLIGIBLE_ERROR) | is_lost
    if kernel.levels.size:
        shows |= kernel.levels.any(1) & form.directions.singular.any((1, 2))
    cost = squared_norm(flatten(rows))[:, None]
    margin = cost * np.minimum(share, 1)[:, None]
    if not some(shows):
        return CostRange(cost, cost - margin, cost + margin, np.zeros(cost.shape))

    # One norm for all errors is only an upper estimate. Where it would show, they are taken mode by mode.
    parts = np.zeros((4, *rows.shape[:2]))
    parts[:3, :, :1] = cost, cost - margin, cost + margin
    if not shows.all():
        form, target, rows, is_lost = at_points(form, shows), at_points(target, shows), rows[shows], is_lost[shows]
    parts[:, shows] = _refined_range(form, target, rows, is_lost)
    return CostRange(*parts)


def _refined_range(form: SpectralForm, target: Target, rows: Array, is_lost: Array) -> CostRange:
    kernel = form.metric.kernel
    # Along its principal axes, a small part of the cost is not hidden among large ones.
    axes = np.linalg.svd(np.concatenate([rows.real, rows.imag], axis=2), full_matrices=True).U.mT
    target = target._replace(root=axes @ target.root)
    parts = _mode_by_mode(form, target)
    if is_lost.any():
        lower = np.where(is_lost[:, None], np.maximum(parts.lower, _along_hidden(form, target)), parts.lower)
        parts = parts._replace(lower=lower, upper=np.where(is_lost[:, None], np.inf, parts.upper))
    if (is_in_doubt := form.directions.singular.any((1, 2)) & kernel.levels.any(1)).any():
        inside = spectral_form(_poles_on_levels(form))
        is_finite = ~target.undetermined(inside.directions).any(1, keepdims=True)
        upper = np.maximum(np.where(is_finite, _mode_by_mode(inside, target).upper, np.inf), parts.centre)
        parts = parts._replace(upper=np.where((is_in_doubt & ~is_lost)[:, None], upper, parts.upper))
    return parts


@np.errstate(over="ignore", invalid="ignore")  # an error too large to hold makes an end infinite
def _mode_by_mode(form: SpectralForm, target: Target) -> CostRange:
    """The two inequalities above, in their letters."""
    metric, g = form.metric, (target.root @ target.whitened(form)).conj()
    dV = metric.entry_errors() + pole_leaks(metric, form.directions.singular)
    W, X, y = np.abs(form.scores), np.abs(g @ form.scores), np.abs(g @ form.transform)
    dW, dX = np.abs(form.transform) @ dV, y @ dV
    falls, rises = (metric.per_score(part)[:, None] for part in (metric.falls, metric.rises))
    C = squared_norm(g)
    rounding = _target_errors(form, target) * (C > 0) + form.rounding / 2 * np.sqrt(C)

    largest = np.vecdot((X + dX) ** 2, 1 / (1 - falls)) + np.vecdot(y, metric.kernel.tails[:, None]) ** 2
    lower = np.maximum(C * reciprocal(np.sqrt(largest)) - rounding, 0) ** 2

    e = _spectral_norm(W @ dW.mT)[:, None]
    u, turned = norm(X @ dW.mT) * reciprocal(np.maximum(1 - e, 0)) + rounding, norm(dX @ W.mT)
    unbiased = C + 2 * np.vecdot(X, dX) + 2 * u * turned + u**2 + 2 * np.sqrt(C) * rounding
    on_levels = np.sqrt(np.vecdot(X**2, rises)) + u * np.sqrt(np.vecdot(W**2, rises).sum(1, keepdims=True))
    upper = np.where((e < 1) | (C == 0), unbiased + on_levels**2, np.inf)
    return CostRange(C, np.nan_to_num(lower), np.where(np.isnan(upper), np.inf, upper), u + turned)


def _target_errors(form: SpectralForm, target: Target) -> Array:
    """(B, K): those of the whitened rows of G. To cancel the error of a pole takes a little of a singular direction."""
    transform = np.abs(form.transform)
    errors = SCORE_ROUNDING * norm(np.abs(target.matrix) @ transform.mT)
    if form.directions.singular.size:
        pole_errors = norm(np.vecdot(transform, form.metric.kernel.errors[:, None]))
        errors += pole_errors[:, None] * norm(target.matrix @ form.directions.singular.mT)
    return errors


def _spectral_norm(moduli: Array) -> Array:
    """An upper estimate, from the largest sums over a row and over a column."""
    return np.sqrt(moduli.sum(1).max(1) * moduli.sum(2).max(1))


def _along_hidden(form: SpectralForm, target: Target) -> Array:
    """(B, K): the lower end whose dual point y is a hidden direction, which is large but not infinite."""
    metric, y = form.metric, form.directions.hidden
    X, dX = np.abs(y @ metric.scores), np.abs(y) @ metric.entry_errors()
    largest = np.vecdot((X + dX) ** 2, 1 / (1 - metric.per_score(metric.falls)[:, None]))
    largest += np.vecdot(np.abs(y), metric.kernel.tails[:, None]) ** 2
    with np.errstate(over="ignore"):
        costs: Array = np.abs(target.matrix @ y.mT) ** 2 * reciprocal(largest)[:, None]
    return np.minimum(costs.max(2), np.finfo(float).max / 2**20)


def _poles_on_levels(form: SpectralForm) -> Metric:
    """The reading in which the rank does not change: each pole is a score, on the highest level that it could have.

    A level is raised further to the poles' error times the weakest pole, below which that error would swamp the rest.
    """
    metric = form.metric
    kernel, precision = metric.kernel, metric.precision
    sizes = norm(kernel.poles)
    pole_errors = kernel.errors + SCORE_ROUNDING * sizes
    least = (pole_errors * reciprocal(sizes * (sizes > kernel.limits))).max(1, keepdims=True)
    least *= reciprocal(norm(form.directions.singular * sizes[:, None]).max(1, keepdims=True))
    gains = (np.sqrt(reciprocal(kernel.levels + least)) * (kernel.poles.any(1) & (least > 0)))[:, None]
    exact = np.zeros_like(kernel.levels)
    return Metric(
        scores=np.concatenate([metric.scores, kernel.poles * gains], axis=2),
        errors=np.concatenate([metric.per_score(metric.errors), pole_errors[..., None] * gains], axis=2),
        gains=np.concatenate([metric.per_score(metric.gains), gains[:, 0]], axis=1),
        falls=np.concatenate([metric.per_score(metric.falls), exact], axis=1),
        rises=np.concatenate([metric.per_score(metric.rises), exact], axis=1),
        kernel=Kernel.absent(*sizes.shape),
        precision=precision,
    )


def maybe_zero(metric: Metric, target: Target) -> Array:
    """(B, p): the nuisance parameters whose derivatives could be the rest of a cancellation, or be in tiny units.

    They are as small as a rounded zero, lie on no faint level, and come from arrays, whose terms are unknown.
    """
    precision = metric.precision
    is_tiny = precision.sizes < ROUNDED_ZERO
    if not some(is_tiny):
        return is_tiny
    is_tiny &= (precision.sizes > 0) & (precision.rates == 0)
    return is_tiny & (norm(metric.scores) < TAIL_RATE * precision.sizes) & ~target.jacobian.any(1)


def information_range(metric: Metric) -> tuple[Array, Array, Array]:
    """The Fisher information (B, p) of each parameter alone, and the least and the most that it could be."""
    V, dV, kernel = np.abs(metric.scores), metric.entry_errors(), metric.kernel
    falls, rises = (metric.per_score(part)[:, None] for part in (metric.falls, metric.rises))
    least = np.vecdot(np.maximum(V - dV, 0) ** 2, 1 / (1 + rises))
    most = np.vecdot((V + dV) ** 2, 1 / (1 - falls)) + kernel.tails**2
    diverges = norm(kernel.poles) > kernel.limits
    if diverges.any():
        on_levels = squared_norm(kernel.poles * reciprocal(np.sqrt(kernel.levels))[:, None])
        is_exact = ~kernel.levels.any(1, keepdims=True)
        least = np.where(diverges & is_exact, np.inf, least + on_levels * diverges)
    return np.where(diverges, np.inf, squared_norm(V)), least, np.where(diverges, np.inf, most)
