"""The one place that calls cvxpy's solvers."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.errors import TooLargeError

# A solver measures its residuals and not the bracket, which is wider, so it gets this share of the tolerance.
_TOLERANCE_SHARE = 0.01

# Clarabel stalls on degenerate models with its default regularisation, which is a tenth of this.
_CLARABEL_REGULARISATION = 1e-7


class Solver(NamedTuple):
    """A conic solver: cvxpy's name for it, its settings for a tolerance, and the largest real cone it gets."""

    name: str
    settings: Callable[[float], dict[str, Any]]
    largest_cone: int


def _clarabel_settings(tol: float) -> dict[str, Any]:
    # Clarabel also stalls on degenerate models if it decomposes or rescales them.
    tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), _TOLERANCE_SHARE * tol)
    switches = dict.fromkeys(("chordal_decomposition_enable", "equilibrate_enable"), False)
    return tolerances | switches | {"static_regularization_constant": _CLARABEL_REGULARISATION}


def _scs_settings(tol: float) -> dict[str, Any]:
    return {"eps": _TOLERANCE_SHARE * tol, "max_iters": 20_000}


SOLVERS = {
    "clarabel": Solver("CLARABEL", _clarabel_settings, largest_cone=128),
    "scs": Solver("SCS", _scs_settings, largest_cone=512),
}


def require_cone(solver: str, size: int) -> None:
    limit = SOLVERS[solver].largest_cone
    if size > limit:
        raise TooLargeError(
            f'This SDP has a matrix inequality of order {size}; the limit for {solver} is {limit}. Use solver="auto".'
        )


def hermitian(order: int) -> cp.Expression:
    """A Hermitian variable, by its real coordinates Re + Im."""
    half = (0.5 + 0.5j) * cp.Variable((order, order))
    return half + half.H


def assign_hermitian(variable: cp.Expression, matrix: Array) -> None:
    """Give a `hermitian` variable this value, at which every expression that holds it is then evaluated."""
    (coordinates,) = variable.variables()
    coordinates.value = matrix.real + matrix.imag


def positive_semidefinite(matrix: cp.Expression) -> cp.Constraint:
    """The constraint that a Hermitian `matrix` >= 0, on the real matrix of twice the order."""
    real, imaginary = cp.real(matrix), cp.imag(matrix)
    return cp.bmat([[real, -imaginary], [imaginary, real]]) >> 0


def multiplier(constraint: cp.Constraint) -> Array:
    """The Hermitian multiplier of a `positive_semidefinite` constraint.

    It takes all four blocks of the real one. cvxpy's own complex constraint reads two, and so loses half
    the digits of an interior-point solution.
    """
    (a, b), (c, d) = (np.hsplit(half, 2) for half in np.vsplit(constraint.dual_value, 2))
    return a + d + 1j * (c - b)


def run(programme: cp.Problem, solver: str, tol: float) -> bool:
    """Solve in place, and say whether there is a point to check. The status is no evidence either way."""
    name, settings, _ = SOLVERS[solver]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            programme.solve(solver=name, **settings(tol))
        except cp.SolverError:
            return False
    return programme.status in cp.settings.SOLUTION_PRESENT


def unbiased(responses: cp.Expression, target: Array, direction: Array | None) -> cp.Constraint:
    """The responses equal the target: in every entry, or only along a `direction`."""
    if direction is None:
        return responses == target
    return cp.sum(cp.multiply(direction, responses - target)) == 0
