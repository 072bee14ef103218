"""The Nagaoka-Hayashi bound."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.holevo import HOLEVO_TOLERANCE, holevo_solution
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import Reduction, Route, reductions
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SOLVER_SHARE, SolverName, check_settings
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.model import require_dense, require_matrices
from holevo_sdp.models.names import Interest
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi import structured
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket

_NAME = "Nagaoka-Hayashi"


@threaded
def nagaoka_hayashi_bound(
    model: AnyModel,
    weight: ArrayLike | None = None,
    *,
    interest: Interest = None,
    jacobian: ArrayLike | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-6,
) -> Bound:
    """The Nagaoka-Hayashi bound on Tr(W Cov) for measurements on one copy at a time; Nagaoka's bound when K = 2.

    It is the least sum_kl W_kl tr(rho L_kl) over Hermitian L_kl = L_lk with L >= X X^T, where the Hermitian X_k
    are locally unbiased. For m copies at a time, pass `model.copies(m)`. The arguments are those of `holevo_bound`.

    Raises:
        ConvergenceError: if the bracket stays wider than both `tol` and 1e-4.
        TooLargeError: if the matrix inequality, of order about (K + 1) x rank, exceeds 1024.
    """
    return nagaoka_hayashi(Question.pose(model, weight, interest, jacobian), solver, tol)


def nagaoka_hayashi(question: Question, solver: SolverName = "auto", tol: float = 1e-6) -> Bound:
    check_settings(solver, tol)
    route = Route.of(question, solver)
    if route is Route.CLASSICAL:
        return question.sld_answer(_NAME, question.observables)
    if route is Route.ONE_AT_A_TIME:
        cost = question.one_at_a_time_cost
        solved = Ends(cost, cost)
        widened = question.single_copy_ends(solved)
        return question.answer(_NAME, "closed form", solved, widened, observables=question.observables)
    if route is Route.PURE:
        method, lower, upper, optimal, _ = holevo_solution(question, "auto", min(tol, HOLEVO_TOLERANCE))
        solved, observables = Ends(lower, upper), partial(question.observables, optimal)
        return question.answer(
            _NAME, method, solved, question.single_copy_ends(solved), tol=tol, observables=observables
        )

    lower, upper = np.tile(question.sld_cost, (2, 1))
    methods, solutions = ["closed form"] * len(lower), []
    for reduction in reductions(question, _NAME, structured.admit):
        with reduction.threads():
            bracket, point = _solve(reduction.problem, solver, SOLVER_SHARE * tol), reduction.point
        lower[point], upper[point] = reduction.scale * bracket.lower, reduction.scale * bracket.upper
        methods[point] = bracket.method
        solutions.append((reduction, bracket.observables))
    solved, observables = Ends(lower, upper), partial(_observables, question, solutions)
    return question.answer(_NAME, methods, solved, question.single_copy_ends(solved), tol=tol, observables=observables)


def _solve(problem: BlockProblem, solver: SolverName, tol: float) -> NagaokaHayashiBracket:
    if solver == "auto":
        return structured.solve(problem, tol)
    from holevo_sdp.solvers.nagaoka_hayashi import programme  # it imports cvxpy, which takes half a second

    return programme.solve(problem, tol, solver)


def _observables(question: Question, solutions: list[tuple[Reduction, list[Array]]]) -> Array:
    model = require_matrices(question.model)
    require_dense(model, "The observables", question.matrix.shape[1])
    beyond = np.zeros((*question.matrix.shape[:2], model.dimension, model.dimension), complex)
    for reduction, optimal in solutions:
        sld = reduction.problem.combine(reduction.problem.target)
        beyond[reduction.point] = reduction.operators([best - rows for best, rows in zip(optimal, sld, strict=True)])
    return question.observables(beyond=beyond)
