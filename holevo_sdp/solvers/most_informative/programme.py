"""The level of the hierarchy above Nagaoka-Hayashi, as a semidefinite programme for Clarabel or SCS.

In the letters of `certificate`, kappa <= 1 says that P(x) = |x|^2 rho - 2 x.A + T >= 0 for every real x (K,).
Nagaoka-Hayashi asks that P be a sum of squares, and this level asks that of (1 + |x|^2) P(x):

    maximise 2 tr(a G^T) - tr T,   subject to   (1 + |x|^2) P(x) = sum_ij m_i(x) m_j(x) Q_ij,   Q >= 0,

where the m_i are the monomials of degree up to 2, and the Q_ij are n x n blocks. With x_0 = 1 every polynomial is
homogeneous, and a monomial is the sorted tuple of its factors' indices.
"""

from collections import defaultdict
from itertools import combinations_with_replacement, product
from typing import TypeAlias

import cvxpy as cp
import numpy as np

from holevo_sdp.arrays import Array, flatten, from_spectrum
from holevo_sdp.solvers import conic
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.most_informative import search
from holevo_sdp.solvers.most_informative.certificate import lower_value
from holevo_sdp.solvers.most_informative.povm import Levels
from holevo_sdp.solvers.most_informative.structured import Solution, require_levels
from holevo_sdp.solvers.nagaoka_hayashi import programme as nagaoka_hayashi

Monomial: TypeAlias = tuple[int, ...]

# The Nagaoka-Hayashi bound is solved to this share of the tolerance, which leaves the rest to the measurement.
_RELAXATION_SHARE = 0.25


def solve(problem: BlockProblem, tol: float, effort: float, solver: str) -> Solution:
    """The measurement comes from the search, and the lower value from the two SDPs alone."""
    require_levels(problem)
    lower = nagaoka_hayashi.solve(problem, _RELAXATION_SHARE * tol, solver).lower
    levels = Levels(problem)
    outcomes = search.commuting(levels)
    if outcomes.cost > lower * (1 + tol):
        _, outcomes = search.solve(levels, lower, tol, effort, prove=False)
    if outcomes.cost > lower * (1 + tol):
        lower = max(lower, next_level(levels, tol, solver))
    return Solution(solver, lower, levels.in_blocks(outcomes))


def next_level(levels: Levels, tol: float, solver: str) -> float:
    """A lower value, or 0 where this level proves nothing: if rho is singular or the programme too large."""
    monomials = list(combinations_with_replacement(range(levels.count + 1), 2))
    order = levels.size * len(monomials)
    if not levels.is_full_rank or 2 * order > conic.SOLVERS[solver].largest_cone:
        return 0
    # Each level is measured in the size that P has there at the SLD point.
    scales = levels.populations + (np.abs(levels.observables) ** 2 @ levels.populations).sum(0)

    a = cp.Variable(levels.target.shape) if levels.direction is None else cp.Variable() * levels.direction
    T = conic.hermitian(levels.size)
    Q = conic.hermitian(order)
    residuals = _residuals(_polynomial(levels, scales, a, T), Q, monomials, levels)
    trace = cp.real(cp.trace(np.diag(scales) @ T))
    objective = cp.Maximize(2 * cp.sum(cp.multiply(a, levels.target)) - trace)
    # A Hermitian matrix is zero if its Re + Im is.
    matched = [cp.real(residual) + cp.imag(residual) == 0 for residual in residuals]
    # The residuals add up in the certificate, so the solver is asked for one more digit.
    if not conic.run(cp.Problem(objective, [conic.positive_semidefinite(Q), *matched]), solver, tol / 10):
        return 0

    # The solver's Q is only nearly positive, so the residuals are evaluated at its positive part.
    values, vectors = np.linalg.eigh(Q.value)
    conic.assign_hermitian(Q, from_spectrum(np.maximum(values, 0), vectors))
    error = sum(float(np.linalg.norm(residual.value, 2)) for residual in residuals)
    # Adding error (1 + |x|^2) to the scaled P makes it positive. The constant goes into T, and the rest into kappa.
    kappa = 1 + error * (scales / levels.populations).max()
    return lower_value(levels, a.value, trace.value + error * scales.sum(), kappa)


def _polynomial(levels: Levels, scales: Array, a: cp.Expression, T: cp.Expression) -> dict[Monomial, cp.Expression]:
    """The coefficients of P, with rows and columns divided by the roots of the `scales`. T is in those units."""
    derivatives = flatten(levels.derivatives / np.sqrt(np.outer(scales, scales)))
    P: dict[Monomial, cp.Expression] = {(0, 0): T}
    for k in range(1, levels.count + 1):
        P[k, k] = np.diag(levels.populations / scales)
        P[0, k] = cp.reshape(-2 * a[k - 1] @ derivatives, (levels.size, levels.size), order="C")
    return P


def _residuals(
    P: dict[Monomial, cp.Expression], Q: cp.Expression, monomials: list[tuple[int, int]], levels: Levels
) -> list[cp.Expression]:
    """The coefficients of sum_ij m_i m_j Q_ij - (1 + |x|^2) P."""
    n = levels.size
    terms = defaultdict(list)
    for (i, left), (j, right) in product(enumerate(monomials), repeat=2):
        terms[tuple(sorted(left + right))].append(Q[i * n : (i + 1) * n, j * n : (j + 1) * n])
    for k, (monomial, coefficient) in product(range(levels.count + 1), P.items()):
        terms[tuple(sorted((*monomial, k, k)))].append(-coefficient)
    return [cp.sum(parts) for parts in terms.values()]
