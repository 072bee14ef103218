"""The Nagaoka-Hayashi bound."""

from functools import partial

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.holevo import HOLEVO_TOLERANCE, holevo_solution
from holevo_sdp.bounds.lost_levels import rise_of_observables
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import Reduction, Route, reductions
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SOLVER_SHARE, SolverName, check_settings
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.inputs import Matrix
from holevo_sdp.models.model import require_dense, require_matrices
from holevo_sdp.models.names import Interest
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi import structured
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket
from holevo_sdp.solvers.work import MOST_WORK

_NAME = "Nagaoka-Hayashi"


@threaded
def nagaoka_hayashi_bound(
    model: AnyModel,
    weight: Weight = None,
    *,
    interest: Interest = None,
    jacobian: Matrix | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-6,
) -> Bound:
    """The Nagaoka-Hayashi bound on Tr(W Cov) for measurements on one copy at a time.

    It is the minimum over Hermitian X_k and Hermitian L_kl = L_lk of

        sum_kl W_kl tr(rho L_kl),    subject to    [L_kl] >= [X_k X_l],    tr(D_j X_k) = A_kj,

    where [.] is a matrix of K x K blocks. For K = 2 it is Nagaoka's bound. Qubits and pure states attain it. For m
    copies at a time, pass `model.copies(m)`.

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
        "auto" uses a closed form where there is one, and else a structured solver. The others solve the SDP in cvxpy.
    tol : float
        The relative width that the bracket should reach. The model's own errors widen it further.

    Returns
    -------
    Bound
        The bracket and the optimal `observables`. It is infinite if the state does not determine a wanted quantity.

    Raises
    ------
    ConvergenceError
        If the solver's bracket stays wider than both `tol` and 1e-4.
    TooLargeError
        If the matrix inequality, of order about (K + 1) x rank, exceeds 2048 even after symmetry has split it.

    References
    ----------
    L. O. Conlon, J. Suzuki, P. K. Lam and S. M. Assad, "Efficient computation of the Nagaoka-Hayashi bound for
    multiparameter estimation with separable measurements", npj Quantum Inf. 7, 110 (2021).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> round(hs.nagaoka_hayashi_bound(model), 4)  # (2 + sqrt(1 - z^2))^2
    7.84
    >>> round(2 * hs.nagaoka_hayashi_bound(model.copies(2), interest=["x", "y"]), 4)  # 3 + z^2, down from 4
    3.36
    """
    return nagaoka_hayashi(Question.pose(model, weight, interest, jacobian), solver, tol)


def nagaoka_hayashi(
    question: Question, solver: SolverName = "auto", tol: float = 1e-6, most_work: float = MOST_WORK
) -> Bound:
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
    rises, feels_lost_levels = np.full(len(lower), np.inf), question.feels_lost_levels()
    for reduction in reductions(question, _NAME, structured.admit, tol):
        with reduction.threads():
            bracket = solve_nagaoka_hayashi(
                reduction.problem, solver, SOLVER_SHARE * tol - reduction.frame.asymmetry, most_work
            )
        point = reduction.point
        lower[point] = reduction.lowered(bracket.lower)
        upper[point] = reduction.scale * bracket.upper
        if feels_lost_levels[point]:
            operators = list(map(Block.operators, reduction.problem.blocks, bracket.observables))
            rises[point] = reduction.scale * rise_of_observables(reduction.frame, operators)
        methods[point] = bracket.method
        solutions.append((reduction, bracket.observables))
    solved, observables = Ends(lower, upper), partial(_observables, question, solutions)
    widened = question.single_copy_ends(solved, rises)
    return question.answer(_NAME, methods, solved, widened, tol=tol, observables=observables)


def solve_nagaoka_hayashi(
    problem: BlockProblem, solver: SolverName, tol: float, most_work: float = MOST_WORK
) -> NagaokaHayashiBracket:
    if solver == "auto":
        return structured.solve(problem, tol, most_work)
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
