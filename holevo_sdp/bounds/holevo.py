"""The Holevo bound."""

from functools import partial
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, real_view
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SOLVER_SHARE, SolverName, check_settings
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.inputs import Matrix
from holevo_sdp.models.names import Interest
from holevo_sdp.models.precision import NEGLIGIBLE_ERROR
from holevo_sdp.solvers.holevo import structured
from holevo_sdp.solvers.holevo.certificate import Dual, HolevoBracket, HolevoProblem, certify

# What the solver is asked for by default. The bounds that start from its solution share it.
HOLEVO_TOLERANCE = SOLVER_SHARE * 1e-8


class HolevoSolution(NamedTuple):
    """Both ends (B,), and the `optimal` amplitudes (B, K, m) for the rows of G.

    They hold if each level that is not resolved is as high as it could be. If it is empty, the lower end may `fall`.
    """

    method: str
    lower: Array
    upper: Array
    optimal: Array
    fall: Array


@threaded
def holevo_bound(
    model: AnyModel,
    weight: Weight = None,
    *,
    interest: Interest = None,
    jacobian: Matrix | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-8,
) -> Bound:
    """The Holevo bound on Tr(W Cov) for one use of the model, which joint measurements on many copies attain.

    It is the minimum over Hermitian X_1, ..., X_K of

        Tr(W Re Z) + |sqrt(W) Im Z sqrt(W)|_1,    Z_kl = tr(X_k rho X_l),

    where |.|_1 is the trace norm, and tr(D_j X_k) = A_kj for every parameter j, nuisance parameters included.

    Parameters
    ----------
    model : Model or GaussianModel
        The state rho and its derivatives D_j along p parameters, at one point or a batch of points.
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
        "auto" solves the structured dual. The others solve the SDP in cvxpy, as an independent check.
    tol : float
        The relative width that the bracket should reach. The model's own errors widen it further.

    Returns
    -------
    Bound
        The bracket and, for a `Model`, the optimal `observables`. It is infinite if the state does not determine a
        wanted quantity.

    Raises
    ------
    ConvergenceError
        If the solver's bracket stays wider than both `tol` and 1e-4.

    References
    ----------
    F. Albarelli, J. F. Friel and A. Datta, arXiv:1906.05724, for the SDP.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> round(hs.holevo_bound(model), 4)  # 3 - z^2 + 2 z
    3.84
    >>> round(hs.holevo_bound(model, {"x": 1, "y": 4}, interest=["x", "y"]), 4)  # 1 + 4 + 2 sqrt(4) z
    7.4
    """
    return holevo(Question.pose(model, weight, interest, jacobian), solver, tol)


def holevo(question: Question, solver: SolverName = "auto", tol: float = 1e-8) -> Bound:
    check_settings(solver, tol)
    method, lower, upper, optimal, purity_fall = holevo_solution(question, solver, SOLVER_SHARE * tol)
    # For one quantity, and for real observables, it is the SLD bound whatever the errors.
    equals_sld = question.matrix.shape[1] == 1 or np.isrealobj(question.modes.amplitudes)
    if equals_sld and solver == "auto":
        widened = question.costs.total()
    else:
        fall, rise = _on_own_observables(question, optimal)
        widened = question.costs.around_joint(lower - purity_fall - fall, upper + rise)
    observables = partial(question.observables, optimal)
    return question.answer("Holevo", method, Ends(lower, upper), Ends(*widened), tol=tol, observables=observables)


def _on_own_observables(question: Question, optimal: Array) -> tuple[Array, Array]:
    """(B,): how far the errors of the levels move the cost of the `optimal` amplitudes, down and up.

    These cancel their commutators on pure modes, however faint. So they can weigh far more there than the SLDs do.
    """
    metric, weights = question.form.metric, np.einsum("bkm,bkm->bm", optimal, optimal)
    return np.vecdot(weights, metric.per_score(metric.falls)), 2 * np.vecdot(weights, metric.per_score(metric.rises))


def holevo_solution(question: Question, solver: SolverName, tol: float) -> HolevoSolution:
    if (solver, tol) not in question.solutions:
        question.solutions[solver, tol] = _new_solution(question, solver, tol)
    return question.solutions[solver, tol]


def _new_solution(question: Question, solver: SolverName, tol: float) -> HolevoSolution:
    modes, matrix, scale = question.modes, question.matrix, question.sld_cost
    lower, upper, fall = scale.copy(), scale.copy(), np.zeros(len(scale))
    if solver == "auto" and not np.iscomplexobj(modes.amplitudes):  # real observables commute on average
        return HolevoSolution("closed form", lower, upper, matrix @ question.form.scores, fall)

    optimal = np.zeros((*matrix.shape[:2], modes.amplitudes.shape[2]), complex)
    if (posed := question.posed).any():
        points = slice(None) if posed.all() else posed
        problem, size = holevo_problem(question, points)
        bracket = solve_holevo(problem, solver, tol)
        lower[points] *= bracket.lower
        upper[points] *= bracket.upper
        fall[points] = scale[points] * _fall_if_pure(question, points, problem, bracket)
        optimal[points] = bracket.observables * size
    optimal = real_view(optimal) if np.iscomplexobj(modes.amplitudes) else optimal.real
    return HolevoSolution("structured dual" if solver == "auto" else solver, lower, upper, optimal, fall)


def _fall_if_pure(question: Question, points: Array | slice, problem: HolevoProblem, bracket: HolevoBracket) -> Array:
    """What the lower value loses if the levels that are not resolved are empty.

    Where an estimate of that would show, the dual is evaluated on that reading, away from the pure modes' poles.
    """
    faint = question.faint_purity()[points]
    estimate = 2 * faint * bracket.lower
    if estimate.max() <= NEGLIGIBLE_ERROR:
        return estimate
    pure = problem._replace(purities=1 - question.modes.mixedness[points])
    dual = Dual.nearest(bracket.dual.antisymmetric, faint[:, None] / 2)
    return np.clip(bracket.lower - certify(pure, dual).lower, 0, estimate)


def holevo_problem(question: Question, points: Array | slice) -> tuple[HolevoProblem, Array]:
    """The problem at some posed `points`, and the |G| (., 1, 1) that its target was divided by."""
    modes, size = question.modes, np.sqrt(question.sld_cost[points, None, None])
    scores = question.form.scores[points].view(modes.amplitudes.dtype).astype(complex, copy=False)
    # A level that is not resolved is as high as it could be, which keeps the optimum well conditioned.
    purities = 1 - np.where(modes.mixedness, modes.mixedness, modes.mixedness_errors)
    return HolevoProblem(scores, purities[points], question.matrix[points] / size), size


def solve_holevo(problem: HolevoProblem, solver: SolverName, tol: float) -> HolevoBracket:
    if solver == "auto":
        return structured.solve(problem, tol)
    from holevo_sdp.solvers.holevo import programme  # it imports cvxpy, which takes half a second

    return programme.solve(problem, tol, solver)
