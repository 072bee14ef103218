"""The Nagaoka-Hayashi bound as a semidefinite programme, solved by Clarabel or SCS.

    minimise tr L,  subject to [[L, Y], [Y^H, 1]] >= 0,

with Hermitian blocks L_jk = L_kj and locally unbiased observables Y_k = rho^(1/2) X_k. It is posed in the balanced
units of `scaling`.
"""

from dataclasses import replace
from itertools import combinations_with_replacement

import cvxpy as cp
import numpy as np

from holevo_sdp.arrays import flatten
from holevo_sdp.solvers import conic
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket
from holevo_sdp.solvers.nagaoka_hayashi.scaling import balanced


def solve(problem: BlockProblem, tol: float, solver: str) -> NagaokaHayashiBracket:
    """The bracket from the solver's point, or the one around the SLD bound if the solver fails."""
    for block in problem.blocks:
        conic.require_cone(solver, 2 * (problem.count * block.rank + block.size))
    scaled, scales = balanced(problem)
    cost, responses, matrices = 0, 0, []
    for block, (u, v) in zip(scaled.blocks, scales, strict=True):
        L = _moments(block.rank, problem.count)
        Y = cp.vstack([_observable(block) for _ in range(problem.count)])
        matrices.append(cp.bmat([[L, Y], [Y.H, np.diag(v**-2)]]))
        cost += cp.real(cp.trace(np.diag(u.ravel() ** 2) @ L))
        flat_observables = cp.reshape(Y, (problem.count, -1), order="C")
        responses += cp.real(flat_observables @ flatten(block.scores).conj().T)
    cones = [conic.positive_semidefinite(matrix) for matrix in matrices]
    programme = cp.Problem(cp.Minimize(cost), [*cones, conic.unbiased(responses, scaled.target, scaled.direction)])

    bracket = NagaokaHayashiBracket.around_sld(problem)
    # Making the solver's point feasible magnifies its error, so it is asked for one more digit.
    if not conic.run(programme, solver, tol / 10):
        return replace(bracket, method=solver)
    guesses = [
        block_scales.guess(matrix.value, conic.multiplier(cone))
        for block_scales, matrix, cone in zip(scales, matrices, cones, strict=True)
    ]
    return bracket.tightened(guesses, solver)


def _moments(rank: int, count: int) -> cp.Expression:
    """A variable L whose blocks (j, k) and (k, j) are the same Hermitian matrix."""
    blocks = {pair: conic.hermitian(rank) for pair in combinations_with_replacement(range(count), 2)}
    return cp.bmat([[blocks[min(j, k), max(j, k)] for k in range(count)] for j in range(count)])


def _observable(block: Block) -> cp.Expression:
    """A variable Y_k (r, n) that belongs to a Hermitian X_k. The kernel's columns are free."""
    support = cp.multiply(block.root_ratios, conic.hermitian(block.rank))
    if block.size == block.rank:
        return support
    kernel = cp.Variable((block.rank, block.size - block.rank), complex=True)
    return cp.hstack([support, kernel])
