"""The price of not knowing the nuisance parameters."""

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import BOUNDS, bound_names
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends, report
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.names import Interest, parameter_indices


@threaded
def information_loss(
    model: AnyModel,
    weight: ArrayLike | None = None,
    *,
    interest: Interest,
    bound: str = "holevo",
    solver: SolverName = "auto",
    tol: float | None = None,
    **options: float,
) -> Bound:
    """How much higher a `bound` on the parameters of `interest` is than it would be if the others were known.

    `bound` is one of the names of `compare`, and the `options` are its own, such as `solver` and `tol`. The bracket is
    the difference of two, so its width is relative to the bounds, and a loss of zero has an infinite `gap`. The loss
    is infinite wherever the bound with nuisance parameters is.
    """
    check_settings(solver, tol)
    if options.keys() - ({"effort"} if bound == "most_informative" else set()):
        raise ModelError(f"The bound {bound!r} has no option {next(iter(options))!r}.")
    if tol is not None:
        options["tol"] = tol
    (name,), wanted = bound_names([bound]), parameter_indices(model.names, interest)
    labels = [model.names[index] for index in wanted]
    fixed = model.fix([index for index in range(len(model.names)) if index not in wanted])
    unknown, known = (
        BOUNDS[name](Question.pose(each, weight, labels, None), solver, **options) for each in (model, fixed)
    )
    with np.errstate(invalid="ignore"):
        differences = np.reshape([unknown.lower - known.upper, unknown.upper - known.lower], (2, -1))
    differences[1, np.isinf(np.ravel(unknown.upper))] = np.inf
    lower, upper = np.where(np.isinf(unknown.lower).ravel(), np.inf, np.maximum(differences, 0))
    notes = np.ravel(np.where(unknown.note == "", known.note, unknown.note)).astype(object)
    ends, method = Ends(lower, upper), np.ravel(unknown.method).tolist()
    return report(
        Bound, f"Loss in the {unknown.name}", model.batch_shape, method, Ends(lower, lower), ends, notes, tol=0
    )
