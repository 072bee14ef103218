"""The Gill-Massar bound."""

import numpy as np

from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.inputs import Matrix
from holevo_sdp.models.model import require_matrices
from holevo_sdp.models.names import Interest


@threaded
def gill_massar_bound(
    model: AnyModel,
    weight: Weight = None,
    *,
    interest: Interest = None,
    jacobian: Matrix | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-8,
) -> Bound:
    """The Gill-Massar bound on Tr(W Cov) for measurements on one copy at a time.

    The Fisher matrix F of any measurement obeys Tr(J^-1 F) <= n - 1, where J is the SLD Fisher matrix. That gives

        (Tr sqrt(V))^2 / (n - 1),    V = sqrt(W) A J^-1 A^T sqrt(W).

    A qubit attains it. Above dimension 2 it is valid but loose, and often below the SLD bound.

    Parameters
    ----------
    model : Model
        The state rho of dimension n and its derivatives D_j along p parameters, at one point or a batch of points.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), one for each point (..., K, K), the diagonal (K,), or a dict from
        each wanted parameter's name to a number. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance. The name of a vector
        parameter stands for all its entries.
    jacobian : array_like, optional
        A, (K, p) or (..., K, p): the derivatives of K wanted functions of the parameters, in place of `interest`.
        By default A is the rows of the identity that `interest` picks.
    solver : {"auto", "clarabel", "scs"}
        "auto" is the closed form. The others solve an SDP in cvxpy, as an independent check.
    tol : float
        The relative width that an SDP's bracket should reach. The model's own errors widen it further.

    Returns
    -------
    Bound
        The bracket, without `observables`. It is infinite if the state does not determine a wanted quantity.

    Raises
    ------
    ConvergenceError
        If the solver's bracket stays wider than both `tol` and 1e-4.

    References
    ----------
    R. D. Gill and S. Massar, "State estimation for large ensembles", Phys. Rev. A 61, 042312 (2000).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> round(hs.gill_massar_bound(model), 4)  # (2 + sqrt(1 - z^2))^2
    7.84
    """
    return gill_massar(Question.pose(model, weight, interest, jacobian), solver, tol)


def gill_massar(question: Question, solver: SolverName = "auto", tol: float = 1e-8) -> Bound:
    check_settings(solver, tol)
    dimension = require_matrices(question.model).dimension
    lower, upper = np.tile(question.one_at_a_time_cost, (2, 1))
    if solver != "auto":
        from holevo_sdp.solvers import gill_massar as programme  # it imports cvxpy, which takes half a second

        for point in np.flatnonzero(question.posed):
            lower[point], upper[point] = programme.solve(question.matrix[point], tol, solver)
    share = 1 / max(dimension - 1, 1)
    method = "closed form" if solver == "auto" else solver
    least, most = question.single_copy_ends(Ends(lower, upper))
    solved, widened = Ends(lower * share, upper * share), Ends(least * share, most * share)
    return question.answer("Gill-Massar", method, solved, widened, tol=tol)
