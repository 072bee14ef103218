"""Local descent of a measurement's cost, by L-BFGS over isometries V, in the letters of `povm`.

With the Fisher matrix J = sum_m d_m d_m^T / p_m, the cost is the maximum over multipliers a (K, p) of
2 tr(a G^T) - tr(a J a^T). With nuisance parameters the best J can be singular, and the cost has a kink there. A
proximal term -e |a - a0|^2 smooths it. Up to a constant, the smoothed cost and half its gradient in V are

    cost = tr(a (G + e a0)^T),                               a = (G + e a0) (J + e)^-1,
    row m of the gradient = V_m (|x_m|^2 rho - 2 x_m.A),     x_m = a d_m / p_m,   A_k = sum_j a_kj D_j.

The centre a0 is moved to a between runs of L-BFGS, so the term vanishes in the limit.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, hermitian_part, norm, real_view, squared_norm
from holevo_sdp.solvers.most_informative.certificate import DualPoint
from holevo_sdp.solvers.most_informative.povm import Levels, isometry, merged
from holevo_sdp.solvers.most_informative.quasi_newton import minimise
from holevo_sdp.solvers.work import CALL

# e is this share of the least eigenvalue that J should have. A larger one smooths more, but a0 converges more slowly.
_PROXIMAL_SHARE = 3e-3

# A smaller row of G counts as having this norm, so that J + e stays invertible.
_LEAST_TARGET_NORM = 1e-6

# L-BFGS is restarted this often, after so many steps, because its preconditioner and the centre go out of date.
_RUNS, _STEPS = 4, 150

# The centre has converged once the proximal term moves G by less than this share of the tolerance.
_CENTRE_TOLERANCE_SHARE = 0.01

# The preconditioner's T is shifted by this share of its mean eigenvalue, because early on it need not be positive.
_PRECONDITIONER_SHIFT = 1e-2


class Evaluation(NamedTuple):
    """The smoothed `cost` of the measurement `bras`, with a, the |x_m|^2 (M,), and half the `gradient` (M, n)."""

    bras: Array
    multipliers: Array
    squared_estimates: Array
    gradient: Array
    cost: float

    @property
    def completeness_multiplier(self) -> Array:
        """T, the multiplier of the constraint V^H V = 1. At the optimum, gradient + V T = 0.

        There either triangle of -V^H gradient would give it. Before that, large estimates spoil the lower one.
        """
        upper_triangle = (adjoint(self.bras) @ self.gradient) * _upper_half(self.bras.shape[1])
        return hermitian_part(-2 * upper_triangle)


@cache
def _upper_half(size: int) -> Array:
    """1 above the diagonal, and 1/2 on it."""
    return np.tri(size).T - np.eye(size) / 2


class _ProximalTerm(NamedTuple):
    """The `weight` e and the `centre` a0."""

    weight: float
    centre: Array


def descend(levels: Levels, bras: Array, centre: Array, tol: float) -> Evaluation:
    """A local minimum near the isometry `bras`. The first `centre` a0 is the last known multipliers, or zero."""
    # The norm of a row of G is about the share of the shots, and so of J, that its wanted quantity needs.
    weight = _PROXIMAL_SHARE * max(float(norm(levels.target).min()), _LEAST_TARGET_NORM)
    for _ in range(_RUNS):
        point, steps = _minimise(levels, merged(bras, levels.populations), _ProximalTerm(weight, centre))
        centre_change = np.abs(point.multipliers - centre).max()
        if steps < _STEPS and _PROXIMAL_SHARE * centre_change < _CENTRE_TOLERANCE_SHARE * tol:
            break
        bras, centre = point.bras, point.multipliers
    return point


def most_work(levels: Levels, outcomes: int) -> float:
    """The operations of a `descend` that takes all its steps."""
    entries, products = outcomes * levels.size, len(levels.derivatives) + 4
    return _RUNS * _STEPS * (150 * CALL + entries * (4000 + 16 * levels.size * products))


def _evaluate(levels: Levels, bras: Array, proximal: _ProximalTerm) -> Evaluation:
    probabilities, slopes, bras_times_derivatives = levels.statistics(bras)
    classical_scores = slopes / probabilities
    smoothed_fisher = classical_scores @ slopes.T
    smoothed_fisher.flat[:: len(smoothed_fisher) + 1] += proximal.weight
    smoothed_target = levels.target + proximal.weight * proximal.centre
    multipliers = levels.best_multipliers(smoothed_fisher, smoothed_target)
    cost = float(np.vdot(multipliers, smoothed_target))

    estimates = (multipliers @ classical_scores).T
    squared_estimates = squared_norm(estimates)
    gradient = bras * np.outer(squared_estimates, levels.floored_populations)
    # 2 x_m.A has these real coefficients (M, p) of the D_j.
    coefficients = estimates @ (2 * multipliers)
    by_outcome = real_view(bras_times_derivatives).swapaxes(0, 1)
    gradient -= (coefficients[:, None] @ by_outcome)[:, 0].view(complex)
    return Evaluation(bras, multipliers, squared_estimates, gradient, cost)


def _minimise(levels: Levels, bras: Array, proximal: _ProximalTerm) -> tuple[Evaluation, int]:
    """One run of L-BFGS from `bras`, and the steps that it took.

    It goes on until rounding stops it, because the dual point has only half the digits of the cost.

    It moves a free matrix Z, whose `isometry` is V = Z R^-1, with R triangular and R^H R = Z^H Z. The gradient in Z is
    2 (gradient + V T) R^-H. Row m has about the curvature |x_m|^2 rho + T, which is diagonal in the basis B of the dual
    point. So L-BFGS gets the coordinates C in Z = (C * scales) B^H, which make that curvature the identity.
    """
    start = _evaluate(levels, bras, proximal)
    dual = DualPoint.of(levels, start.multipliers, start.completeness_multiplier, _PRECONDITIONER_SHIFT)
    B, B_adjoint = dual.basis, adjoint(dual.basis)
    scales = (1 + np.outer(start.squared_estimates, dual.q)) ** -0.5

    def free_matrix(coordinates: Array) -> Array:
        C = coordinates.view(complex).reshape(scales.shape)
        return (C * scales) @ B_adjoint

    def cost_and_gradient(coordinates: Array) -> tuple[float, Array]:
        Z = free_matrix(coordinates)
        # LAPACK is called directly, because scipy's checks take longer than these small factorisations.
        R = scipy.linalg.lapack.zpotrf(adjoint(Z) @ Z)[0]
        R_inverse = scipy.linalg.lapack.ztrtri(R)[0]
        point = _evaluate(levels, Z @ R_inverse, proximal)
        along_isometries = point.gradient + point.bras @ point.completeness_multiplier
        gradient = along_isometries @ (adjoint(R_inverse) @ B) * (2 * scales)
        return point.cost, real_view(gradient).ravel()

    first_C = np.linalg.solve(B_adjoint.T, bras.T).T / scales
    coordinates, steps = minimise(cost_and_gradient, real_view(first_C).ravel(), _STEPS)
    return _evaluate(levels, isometry(free_matrix(coordinates)), proximal), steps
