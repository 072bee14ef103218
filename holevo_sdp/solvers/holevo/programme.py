"""The Holevo bound as a semidefinite programme, solved by Clarabel or SCS.

The programme is that of Albarelli, Friel and Datta (arXiv:1906.05724), with a constraint for each nuisance
parameter too. It is posed on a small space of observables, which grows until the certificate, taken on
the whole model, closes.
"""

import cvxpy as cp
import numpy as np

from holevo_sdp.arrays import Array, adjoint, real_view, take
from holevo_sdp.solvers import conic
from holevo_sdp.solvers.holevo.certificate import (
    Dual,
    HolevoBracket,
    HolevoProblem,
    OneConstraintProblem,
    certify,
    primal_point,
    sld_point,
)
from holevo_sdp.solvers.holevo.structured import EDGE_SLACK_SHARE

# The space of observables grows at most this often, because each round solves a larger SDP.
_ROUNDS = 8

# Observables are of order 1, so a direction in which they are smaller than this is no new one.
_LEAST_SINGULAR_VALUE = 1e-10

# The Gram matrix has eigenvalues from 0 to 2. Those below this are the zeros of pure modes, moved by rounding.
_LEAST_EIGENVALUE = 1e-14


def holevo_programme(
    root: Array, derivatives: Array, target: Array, direction: Array | None = None
) -> tuple[cp.Problem, cp.Variable]:
    """Minimise Tr V over real V >= Z[X] and locally unbiased X.

    Column k of X holds observable k in a basis B_a of Hermitian operators.

    Args:
        root: R, with (R^H R)_ab = tr(B_a rho B_b), so that Z[X] = (R X)^H (R X).
        derivatives: tr(B_a D_j), a column for every parameter, wanted or not.
        target: G, the weighted Jacobian. Its zero columns are the nuisance constraints tr(X_k D_j) = 0.
        direction: if given, the constraints hold only along it.
    """
    count = len(target)
    X = cp.Variable((len(derivatives), count))
    V = cp.Variable((count, count), symmetric=True)
    RX = cp.matmul(root, X)
    dominates_z = conic.positive_semidefinite(cp.bmat([[V, RX.H], [RX, np.eye(len(root))]]))
    unbiased = conic.unbiased(X.T @ derivatives, target, direction)
    return cp.Problem(cp.Minimize(cp.trace(V)), [dominates_z, unbiased]), X


def solve(problem: HolevoProblem, tol: float, solver: str) -> HolevoBracket:
    """Brackets of relative width `tol`, or the narrowest that were found. Each point is its own SDP."""
    bracket = HolevoBracket.around(sld_point(problem))
    for point in np.arange(len(bracket.lower))[:, None]:
        _solve_point(take(problem, point), point, bracket, tol, solver)
    return bracket


def _solve_point(problem: HolevoProblem, point: Array, bracket: HolevoBracket, tol: float, solver: str) -> None:
    count = problem.target.shape[1]
    direction = problem.target[0] if isinstance(problem, OneConstraintProblem) else None
    basis = _span(problem, problem.amplitudes)
    conic.require_cone(solver, 2 * (count + len(basis)))
    for _ in range(_ROUNDS):
        derivatives = problem.responses(basis)[0]
        programme, coordinates = holevo_programme(_root(problem, basis), derivatives, problem.target[0], direction)
        if not conic.run(programme, solver, tol):
            return
        # The multiplier of the matrix inequality has 1 + H in its corner.
        corner = conic.multiplier(programme.constraints[0])[None, :count, :count]
        dual = Dual.nearest(corner.imag, EDGE_SLACK_SHARE * tol)
        certificate = certify(problem, dual)
        bracket.tighten(point, certificate.lower, dual, certificate.primal)
        observables = np.transpose(coordinates.value) @ basis
        gap = bracket.tighten(point, certificate.lower, dual, primal_point(problem, observables[None]))
        if gap <= tol:
            return
        larger = _span(problem, certificate.primal.observables, basis)
        if len(larger) == len(basis) or 2 * (count + len(larger)) > conic.SOLVERS[solver].largest_cone:
            return
        basis = larger


def _span(problem: HolevoProblem, observables: Array, *known: Array) -> Array:
    """An orthonormal basis (q, M) for `known` rows, the observables, and their images under i t."""
    rows = np.concatenate([*known, observables[0], problem.commute(observables)[0]])
    _, sizes, basis = np.linalg.svd(real_view(rows), full_matrices=False)
    return basis[sizes > _LEAST_SINGULAR_VALUE].view(complex)


def _root(problem: HolevoProblem, basis: Array) -> Array:
    """R, with R^H R the Gram matrix of the basis in the state's inner product."""
    commutators = real_view(basis) @ real_view(problem.commute(basis)[0]).T
    values, vectors = np.linalg.eigh(np.eye(len(basis)) + 1j * commutators)
    kept = values > _LEAST_EIGENVALUE
    return adjoint(vectors[:, kept] * np.sqrt(values[kept]))
