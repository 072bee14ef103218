"""The result of a Bayesian bound."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, reported
from holevo_sdp.bounds.bound import WIDEST_GAP, Bound
from holevo_sdp.errors import ConvergenceError

ESTIMATE = "quadrature; the bracket is an error estimate, not a proof"


@dataclass(frozen=True, eq=False, repr=False)
class BayesBound(Bound):
    """A `Bound` on the mean square error, averaged over the prior. An array of copies is its batch.

    Attributes:
        bias: the optimal bias, or that of the MMSE estimator, as a function of the parameter. The batch's axes come
            first in its values. None for the other bounds.
        estimator: for `mmse`, the function from the outcomes' counts (..., M) to the estimate.
    """

    bias: Callable[[Any], Any] | None = field(default=None, kw_only=True)
    estimator: Callable[[Any], Any] | None = field(default=None, kw_only=True)


def report(
    name: str, shape: tuple[int, ...], lower: Array, upper: Array, method: str = ESTIMATE, note: str = "", **extras: Any
) -> BayesBound:
    """From the ends (C,) for each number of copies."""
    with np.errstate(divide="ignore", invalid="ignore"):
        gap = float(np.where(upper == lower, 0, upper / lower - 1).max())
    if gap > 1e-8:
        note = f"The bracket stopped at {gap:.1e}: an integrand has kinks, noise or a slow tail. {note}".strip()
    columns = np.maximum(lower, 0), upper, np.full(len(lower), method, object), np.full(len(lower), note, object)
    lower, upper, methods, notes = (reported(part, shape) for part in columns)
    bound = BayesBound(name, lower, upper, methods, notes, **extras)
    if not 0 <= gap <= WIDEST_GAP:
        raise ConvergenceError(f"The {name} bound could not be resolved. {note} Read this error's `bound`.", bound)
    return bound
