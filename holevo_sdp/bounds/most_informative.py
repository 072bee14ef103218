"""The most informative bound."""

from dataclasses import replace
from functools import partial

import numpy as np

from holevo_sdp.arrays import Array, projectors
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.holevo import HOLEVO_TOLERANCE, holevo_solution
from holevo_sdp.bounds.lost_levels import rise_of_measurement
from holevo_sdp.bounds.measured import classical_estimates
from holevo_sdp.bounds.measurement import Measurement, measurement_on
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.realisation import Design, needs_spare_shots, realise
from holevo_sdp.bounds.reduction import Reduction, Route, principal_axes, reductions
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.geometry.blocks import BlockForm
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.inputs import Matrix, as_between
from holevo_sdp.models.model import require_dense, require_matrices
from holevo_sdp.models.names import Interest
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.most_informative import exact, structured
from holevo_sdp.solvers.most_informative.povm import Outcomes, direct_sum
from holevo_sdp.solvers.most_informative.structured import Solution

_NAME = "Most informative"

# At most this share of the shots goes to removing a bias, which stays well inside the default tolerance.
_SPARE_SHOTS = 2.5e-7


@threaded
def most_informative_bound(
    model: AnyModel,
    weight: Weight = None,
    *,
    interest: Interest = None,
    jacobian: Matrix | None = None,
    solver: SolverName = "auto",
    tol: float = 1e-6,
    effort: float = 1,
) -> Bound:
    """The least Tr(W Cov) that a measurement on one copy reaches, with the best measurement found.

    It is the minimum over all POVMs {E_m} of

        Tr(W A F^-1 A^T),    F_ij = sum_m tr(D_i E_m) tr(D_j E_m) / tr(rho E_m).

    The search is seeded, so the result is the same on every run.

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
        Where the lower end comes from. "auto" is branch and bound, helped by the Nagaoka-Hayashi bound. The others
        solve the Nagaoka-Hayashi SDP, and then the next level of its hierarchy.
    tol : float
        The relative width that the bracket should reach. One that stays wider is returned, and `note` says so.
    effort : float
        Multiplies the rounds of the search and the cells of the proof.

    Returns
    -------
    Bound
        Its `lower` holds for every measurement. Its `upper` is the cost of its `measurement`, plus what the model's
        errors could add. It is infinite if the state does not determine a wanted quantity.

    Raises
    ------
    TooLargeError
        If the search would run over more than 128 levels, after symmetry has removed the repeated ones.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> bound = hs.most_informative_bound(model)
    >>> round(bound, 4)  # (2 + sqrt(1 - z^2))^2
    7.84
    >>> print(bound.measurement.covariance.trace().round(4))
    7.84
    """
    return most_informative(Question.pose(model, weight, interest, jacobian), solver, tol, effort)


def most_informative(
    question: Question, solver: SolverName = "auto", tol: float = 1e-6, effort: float = 1, most_work: float = np.inf
) -> Bound:
    check_settings(solver, tol)
    as_between(effort, "effort", 0, np.inf)
    if (route := Route.of(question, solver)) is Route.CLASSICAL:
        bound = question.sld_answer(_NAME)
        return replace(bound, build_measurement=partial(_read_the_outcomes, question))

    spare = np.where(needs_spare_shots(question), min(tol / 4, _SPARE_SHOTS), 0)
    rises = np.full(len(spare), np.inf)
    method: str | list[str]
    if route is Route.ONE_AT_A_TIME:
        method, lower = "closed form", question.one_at_a_time_cost
        upper = lower
        build = partial(_construct, question, None, spare)
    elif route is Route.PURE:
        method, lower, upper, optimal, _ = holevo_solution(question, solver, min(tol / 2, HOLEVO_TOLERANCE))
        build = partial(_construct, question, optimal, spare)
    else:
        method, lower, upper, _, fall = holevo_solution(question, "auto", HOLEVO_TOLERANCE)
        method, lower, upper, designs = [method] * len(lower), lower - fall, upper.copy(), []
        feels_lost_levels = question.feels_lost_levels()
        for reduction in reductions(question, _NAME, structured.admit, tol):
            point, scale = reduction.point, reduction.scale
            holevo, width = lower[point] / scale, tol - spare[point] - reduction.frame.asymmetry
            with reduction.threads():
                method[point], least, outcomes = solve_most_informative(
                    reduction.problem, holevo, solver, width, effort, most_work
                )
            lower[point] = max(lower[point], reduction.lowered(least))
            upper[point] = scale * outcomes.cost
            designs.append(_design(reduction, outcomes))
            if feels_lost_levels[point]:
                rises[point] = rise_of_measurement(designs[-1])
        build = partial(realise, question, designs, spare)
    solved = Ends(lower, upper / (1 - spare))
    bound = question.answer(_NAME, method, solved, question.single_copy_ends(solved, rises), tol=tol, widest=np.inf)
    return replace(bound, build_measurement=build)


def solve_most_informative(
    problem: BlockProblem, lower: float, solver: SolverName, tol: float, effort: float, most_work: float = np.inf
) -> Solution:
    if solver == "auto":
        return structured.solve(problem, lower, tol, effort, most_work)
    from holevo_sdp.solvers.most_informative import programme  # it imports cvxpy, which takes half a second

    return programme.solve(problem, tol, effort, solver)


def _design(reduction: Reduction, outcomes: Outcomes) -> Design:
    estimates = reduction.scale**0.5 * outcomes.estimates @ reduction.rotation.T
    return Design(reduction.point, reduction.frame, outcomes.bras, estimates)


def _construct(question: Question, pure_optimum: Array | None, spare: Array) -> Measurement:
    """The exact cases: from the SLD observables, or from a pure state's optimal ones."""
    modes, designs = question.modes, []
    require_dense(require_matrices(question.model), "The effects", 2)
    optimal = question.matrix @ question.form.scores if pure_optimum is None else pure_optimum
    for point in np.flatnonzero(question.posed).tolist():
        rotation, sizes, _ = principal_axes(question.matrix[point])
        units = ((rotation / sizes).T @ optimal[point]).view(modes.amplitudes.dtype)
        frame = BlockForm(question.state, units, point)
        scores = [Block.of_rows(block.roots, block.rows) for block in frame.blocks]
        observables = sizes[:, None, None] * direct_sum([block.operators(block.scores) for block in scores])
        is_sld = pure_optimum is None
        bras, estimates = exact.one_at_a_time(observables, sizes) if is_sld else exact.on_pure_state(observables)
        designs.append(Design(point, frame, bras, estimates @ rotation.T))
    return realise(question, designs, spare)


def _read_the_outcomes(question: Question) -> Measurement:
    model = require_matrices(question.model)
    require_dense(model, "The effects", model.dimension)
    effects = projectors(np.eye(model.dimension, dtype=complex))
    return measurement_on(model, effects[None], classical_estimates(question))
