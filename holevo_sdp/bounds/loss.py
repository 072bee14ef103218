"""The price of not knowing the nuisance parameters."""

from typing import Any

import numpy as np

from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import BOUNDS, bound_names
from holevo_sdp.bounds.question import Question
from holevo_sdp.models.base import BaseModel, require_model
from holevo_sdp.models.names import Interest, parameter_indices


def information_loss(
    model: BaseModel, weight: Any = None, *, interest: Interest, bound: str = "holevo", **options: Any
) -> Bound:
    """How much higher a `bound` on the parameters of `interest` is than it would be if the others were known.

    `bound` is one of the names of `compare`, and the `options` are its own, such as `solver` and `tol`. The bracket is
    the difference of two, so its width is relative to the bounds, and a loss of zero has an infinite `gap`. The loss
    is infinite wherever the bound with nuisance parameters is.
    """
    (name,), wanted = bound_names([bound]), parameter_indices(require_model(model).names, interest)
    labels = [model.names[index] for index in wanted]
    fixed = model.fix([index for index in range(len(model.names)) if index not in wanted])
    unknown, known = (BOUNDS[name](Question.pose(each, weight, labels, None), **options) for each in (model, fixed))
    with np.errstate(invalid="ignore"):
        differences = np.reshape([unknown.lower - known.upper, unknown.upper - known.lower], (2, -1))
    lower, upper = np.where(np.isinf(unknown.lower).ravel(), np.inf, np.maximum(differences, 0))
    notes = np.ravel(np.where(unknown.note == "", known.note, unknown.note)).astype(object)
    lower, upper, notes = map(model.reported, (lower, upper, notes))
    return Bound(f"Loss in the {unknown.name}", lower, upper, unknown.method, notes)
