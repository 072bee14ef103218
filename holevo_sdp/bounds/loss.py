"""The price of not knowing the nuisance parameters."""

import numpy as np

from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import BOUNDS, bound_names
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends, report
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.names import Interest, parameter_indices


@threaded
def information_loss(
    model: AnyModel,
    weight: Weight = None,
    *,
    interest: Interest,
    bound: str = "holevo",
    solver: SolverName = "auto",
    tol: float | None = None,
    **options: float,
) -> Bound:
    """How much a bound on the wanted parameters rises because the others are unknown.

    With C the chosen bound on Tr(W Cov) for the wanted parameters, it is

        C(the others are nuisance) - C(the others are known).

    Parameters
    ----------
    model : Model or GaussianModel
        The state rho and its derivatives D_j along p parameters, at one point or a batch of points.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), one for each point (..., K, K), the diagonal (K,), or a dict from
        each wanted parameter's name to a number. By default the identity.
    interest : str, int or list of them
        The K wanted parameters, by name or index. The name of a vector parameter stands for all its entries.
    bound : {"holevo", "sld", "rld", "gill_massar", "nagaoka_hayashi", "most_informative"}
        Which bound C is. The last three need a `Model`.
    solver : {"auto", "clarabel", "scs"}
        "auto" for the bound's own method, or the solver for its SDP in cvxpy.
    tol : float, optional
        The relative width that each of the two brackets should reach; by default the bound's own.
    **options
        Only `effort`, for "most_informative": it multiplies the work of the search and the proof.

    Returns
    -------
    Bound
        The difference of two brackets, cut off at zero. Its width is relative to the two bounds, so a loss of zero can
        have an infinite `gap`. It is infinite wherever the bound with nuisance parameters is.

    References
    ----------
    J. Suzuki, Y. Yang and M. Hayashi, "Quantum state estimation with nuisance parameters", J. Phys. A 53, 453001
    (2020), arXiv:1911.02790.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> die = hs.examples.dice.at(t1=0.2, t2=0.3)
    >>> round(hs.information_loss(die, interest="t1"), 6)  # t1 (1 - t1) - 1 / (1/t1 + 1/t3) = 0.16 - 1/7
    0.017143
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
