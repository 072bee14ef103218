"""The Gill-Massar bound."""

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.model import require_matrices
from holevo_sdp.models.names import Interest


@threaded
def gill_massar_bound(
    model: AnyModel,
    weight: ArrayLike | None = None,
    *,
    interest: Interest = None,
    jacobian: ArrayLike | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-8,
) -> Bound:
    """The Gill-Massar bound for measurements on one copy at a time, (Tr sqrt(W^1/2 G J^-1 G^T W^1/2))^2 / (n - 1).

    It follows from Tr(J^-1 F) <= n - 1, where J is the SLD matrix, F any measurement's Fisher matrix and n the
    dimension. A qubit attains it. Above dimension 2 it is valid but loose, and often below the SLD bound.
    The arguments are those of `holevo_bound`; "auto" is the closed form.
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
