"""The level of the hierarchy above Nagaoka-Hayashi, as a semidefinite programme for Clarabel or SCS.

kappa <= 1 says that P(x) = |x|^2 rho - 2 x.A + T >= 0 for every x. Nagaoka-Hayashi asks that P be a sum of squares,
and this level asks that of (1 + |x|^2) P(x). With x_0 = 1, every polynomial here is homogeneous.
"""

from collections import defaultdict
from itertools import combinations_with_replacement, product

import cvxpy as cp
import numpy as np

from holevo_sdp.arrays import flatten, from_spectrum
from holevo_sdp.solvers import conic
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.most_informative import search
from holevo_sdp.solvers.most_informative.certificate import lower_value
from holevo_sdp.solvers.most_informative.povm import Levels
from holevo_sdp.solvers.most_informative.structured import Solution, require_levels
from holevo_sdp.solvers.nagaoka_hayashi import programme as nagaoka_hayashi


def solve(problem: BlockProblem, tol: float, effort: float, solver: str) -> Solution:
    """The measurement comes from the search, and the lower value from the two SDPs alone."""
    require_levels(problem)
    lower, levels = nagaoka_hayashi.solve(problem, tol / 4, solver).lower, Levels(problem)
    if (outcomes := search.commuting(levels)).cost > lower * (1 + tol):
        _, outcomes = search.solve(levels, lower, tol, effort, prove=False)
    if outcomes.cost > lower * (1 + tol):
        lower = max(lower, next_level(levels, tol, solver))
    return Solution(solver, lower, levels.in_blocks(outcomes))


def next_level(levels: Levels, tol: float, solver: str) -> float:
    """A lower value, or 0 where this level proves nothing: if rho is singular or the programme too large."""
    count, n, populations = levels.count, levels.size, levels.populations
    monomials = list(combinations_with_replacement(range(count + 1), 2))
    if not populations.all() or 2 * n * len(monomials) > conic.SOLVERS[solver].largest_cone:
        return 0
    # Each level is measured in the size that P has there at the SLD point.
    scales = populations + (np.abs(levels.observables) ** 2 @ populations).sum(0)
    derivatives = flatten(levels.derivatives / np.sqrt(np.outer(scales, scales)))

    a, T, Q = cp.Variable(levels.target.shape), conic.hermitian(n), conic.hermitian(n * len(monomials))
    P = {(0, 0): T}
    for k in range(1, count + 1):
        P[k, k], P[0, k] = np.diag(populations / scales), cp.reshape(-2 * a[k - 1] @ derivatives, (n, n), order="C")
    terms = defaultdict(list)
    for (i, left), (j, right) in product(enumerate(monomials), repeat=2):
        terms[tuple(sorted(left + right))].append(Q[i * n : (i + 1) * n, j * n : (j + 1) * n])
    for k, (monomial, coefficient) in product(range(count + 1), P.items()):
        terms[tuple(sorted((*monomial, k, k)))].append(-coefficient)
    residuals, trace = [cp.sum(parts) for parts in terms.values()], cp.real(cp.trace(np.diag(scales) @ T))
    matched = [cp.real(residual) + cp.imag(residual) == 0 for residual in residuals]
    objective = cp.Maximize(2 * cp.sum(cp.multiply(a, levels.target)) - trace)
    if not conic.run(cp.Problem(objective, [conic.positive_semidefinite(Q), *matched]), solver, tol / 10):
        return 0

    # With Q made positive, what is left over is absorbed by adding `slack` (1 + |x|^2) to P.
    values, vectors = np.linalg.eigh(Q.value)
    clipped = from_spectrum(np.maximum(values, 0), vectors)
    Q.variables()[0].value = clipped.real + clipped.imag
    slack = sum(float(np.linalg.norm(residual.value, 2)) for residual in residuals)
    return lower_value(levels, a.value, trace.value + slack * scales.sum(), 1 + slack * (scales / populations).max())
