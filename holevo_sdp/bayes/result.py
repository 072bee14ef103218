"""The result of a Bayesian bound."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, reported
from holevo_sdp.bounds.bound import WIDEST_GAP, Bound
from holevo_sdp.bounds.notes import QUIET_GAP, wide_note
from holevo_sdp.bounds.report import Ends, report

ESTIMATE = "quadrature; the bracket is an error estimate, not a proof"

# An integral that stays wider than this says so.
_TOLERANCE = 1e-8

# A value below this share of the prior's variance is zero to the quadrature, and has no relative error.
_NEXT_TO_NOTHING = 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class BayesBound(Bound):
    """A `Bound` on Tr(W MSE), the weighted mean square error averaged over the prior.

    An array of copies is its batch.

    Attributes
    ----------
    bias : callable or None
        The optimal bias, or for one parameter that of the MMSE estimator, as a function of the parameters. The batch's
        axes come first in its values. With several parameters or wanted quantities, a last axis runs over the latter.
    estimator : callable or None
        For `mmse`, the function from the outcomes' counts (..., M) to the estimates.
    matrix : ndarray or None
        For `personick_bound`, (K, K): no estimator's matrix of mean square errors lies below it.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> bound = hs.bayes.optimal_biased_bound(3, (0, 1))
    >>> print(f"{bound.value:.4f} {bound.bias(0):.4f}")
    0.0642 0.4038
    """

    bias: Callable[..., Array] | None = field(default=None, kw_only=True)
    estimator: Callable[[ArrayLike], Array] | None = field(default=None, kw_only=True)
    matrix: Array | None = field(default=None, kw_only=True)


@np.errstate(invalid="ignore")  # both ends may be infinite
def bayes_bound(
    name: str,
    shape: tuple[int, ...],
    integrated: Ends,
    widened: Ends,
    *,
    variance: float = 0,
    method: str = ESTIMATE,
    note: str = "",
    tol: float = _TOLERANCE,
    widest: float = WIDEST_GAP,
    **extras: Any,
) -> BayesBound:
    """From the ends (C,) for each number of copies: as `integrated`, and as `widened` by the model's errors.

    `variance` is that of the target under the prior.
    """
    floor = _NEXT_TO_NOTHING * variance
    solved = Ends(*(np.maximum(end, 0) + floor for end in integrated))
    widened = Ends(*(np.maximum(end, 0) for end in widened))
    # A model's noise is the integrand's too, and no finer mesh would remove it.
    is_models_doing = widened.upper - integrated.upper > max(tol, QUIET_GAP) * solved.lower
    notes = np.full(len(solved.lower), note, object)
    for index in np.flatnonzero(is_models_doing).tolist():
        notes[index] = f"{note} {wide_note(widened.lower[index], widened.upper[index])}".strip()
    solved = Ends(solved.lower, np.where(is_models_doing, solved.lower, solved.upper))
    return report(BayesBound, name, shape, method, solved, widened, notes, tol=tol, widest=widest, **extras)


def weighted(bound: BayesBound, weight: float) -> BayesBound:
    """The bound for one wanted quantity, whose error has this `weight`."""
    if weight == 1:
        return bound
    ends = (np.ravel(end) for end in (bound.lower, bound.upper))
    lower, upper = (reported(weight * end if weight else np.zeros_like(end), np.shape(bound.lower)) for end in ends)
    return replace(bound, lower=lower, upper=upper)


def around(values: Array, errors: Array) -> Ends:
    return Ends(values - errors, values + errors)
