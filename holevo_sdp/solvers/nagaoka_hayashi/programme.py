"""The Nagaoka-Hayashi bound as a semidefinite programme, solved by Clarabel or SCS.

Minimise tr L, subject to [[L, Y], [Y^H, 1]] >= 0 with Hermitian blocks L_jk = L_kj and locally unbiased observables
Y_k = rho^(1/2) X_k. It is posed in the balanced units of `scaling`.
"""

from itertools import combinations_with_replacement

import cvxpy as cp
import numpy as np

from holevo_sdp.arrays import flatten
from holevo_sdp.solvers import conic
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket
from holevo_sdp.solvers.nagaoka_hayashi.scaling import balanced


def solve(problem: BlockProblem, tol: float, solver: str) -> NagaokaHayashiBracket:
    for block in problem.blocks:
        conic.require_cone(solver, 2 * (problem.count * block.rank + block.size))
    bracket = NagaokaHayashiBracket.around_sld(problem)
    bracket.method = solver
    scaled, scales = balanced(problem)
    cost, responses, matrices = 0, 0, []
    for block, (u, v) in zip(scaled.blocks, scales, strict=True):
        L, Y = _moments(block.rank, problem.count), cp.vstack([_observable(block) for _ in range(problem.count)])
        matrices.append(cp.bmat([[L, Y], [Y.H, np.diag(v**-2)]]))
        cost += cp.real(cp.trace(np.diag(u.ravel() ** 2) @ L))
        responses += cp.real(cp.reshape(Y, (problem.count, -1), order="C") @ flatten(block.scores).conj().T)
    cones = [conic.positive_semidefinite(matrix) for matrix in matrices]
    if conic.run(cp.Problem(cp.Minimize(cost), [*cones, responses == scaled.target]), solver, tol / 10):
        solutions = zip(scales, matrices, cones, strict=True)
        bracket.tighten([units.guess(matrix.value, conic.multiplier(cone)) for units, matrix, cone in solutions])
    return bracket


def _moments(rank: int, count: int) -> cp.Expression:
    blocks = {pair: conic.hermitian(rank) for pair in combinations_with_replacement(range(count), 2)}
    return cp.bmat([[blocks[min(j, k), max(j, k)] for k in range(count)] for j in range(count)])


def _observable(block: Block) -> cp.Expression:
    inside = cp.multiply(block.shares, conic.hermitian(block.rank))
    if block.size == block.rank:
        return inside
    return cp.hstack([inside, cp.Variable((block.rank, block.size - block.rank), complex=True)])
