"""The Gill-Massar bound as a semidefinite programme, solved by Clarabel or SCS.

In whitened parameters it is the least Tr(G F^-1 G^T) over Fisher matrices F with Tr F <= 1, divided by n - 1:

    minimise Tr V,   subject to   [[V, G], [G^T, F]] >= 0   and   Tr F <= 1.
"""

import cvxpy as cp
import numpy as np

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.solvers import conic


def solve(target: Array, tol: float, solver: str) -> tuple[float, float]:
    """The bracket for one `target` G (K, p), without the factor 1/(n - 1)."""
    count, parameters = target.shape
    conic.require_cone(solver, count + parameters)
    # The solvers work best on values of order 1, so G is scaled to norm 1 and the bracket is scaled back.
    scale = float(np.vdot(target, target))
    G = target / scale**0.5
    V = cp.Variable((count, count), symmetric=True)
    F = cp.Variable((parameters, parameters), symmetric=True)
    cramer_rao = cp.bmat([[V, G], [G.T, F]]) >> 0
    programme = cp.Problem(cp.Minimize(cp.trace(V)), [cramer_rao, cp.trace(F) <= 1])
    # Inverting F magnifies the solver's error, so it is asked for two more digits.
    if not conic.run(programme, solver, tol / 100):
        return scale, count * scale

    # For any A, Cauchy-Schwarz gives <A, G>^2 <= Tr(G F^-1 G^T) Tr(A F A^T) <= Tr(G F^-1 G^T) |A|_2^2.
    A = cramer_rao.dual_value[:count, count:]
    lower = (np.vdot(A, G) / np.linalg.norm(A, 2)) ** 2
    # Any positive F of trace 1 gives an upper value.
    values, vectors = np.linalg.eigh(F.value)
    values = np.maximum(np.abs(values), EPS)
    upper = ((G @ vectors) ** 2 / values).sum() * values.sum()
    return scale * float(lower), scale * float(upper)
