"""The optimal biased bound of Liu and Yuan for one parameter, between a primal and a dual trial function.

With the copies' information J, the mean estimate m, the flux z (zero at both ends), and m' = J v and z' = p q,

    OBB <= P = int p (J v^2 + (m - f)^2),      OBB >= P - int p (J (z/p - v)^2 + (m - f - q)^2).

v and q are polynomials in each cell. Nothing is divided by J, and z dies at the right rate where p does.

The best v and the best q each solve a problem of one form, so the two are solved side by side:

    minimise int (w (y - g)^2 + W (Y - h)^2) over y and a continuous Y with Y' = r y.

              y   Y   r   w     g    W     h   Y at the ends
    primal    v   m   J   p J   0    p     f   free
    dual      q   z   p   p     -f   J/p   0   zero

`_condense` reduces each cell to the values of Y at its edges, and `_sweep` finds those.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from holevo_sdp.arrays import Array, pieces, reciprocal
from holevo_sdp.bayes.result import BayesBound, bayes_bound
from holevo_sdp.bayes.setting import Setting, Values, read_information
from holevo_sdp.bounds.report import Ends
from holevo_sdp.mesh import NODES, ORDER, Assessment, Interpolant, Mesh, refine_worst

# The trial polynomials have half the degree that the nodes could hold, so that their cost is integrated exactly.
_BASIS = legendre.legvander(NODES, ORDER // 2).T

_METHOD = "primal and dual finite elements, widened by an estimate of the quadrature error"

# Zero information would make a cell's equations singular. This much, in units of 1 / spread^2, changes no digit.
_LEAST_INFORMATION = 1e-40

# The normal equations' diagonal is raised by this share, since they are singular where a weight falls steeply.
_RIDGE = 1e-14

# A cell whose polynomials for p, J and f cost a smaller relative error than this is halved without new samples.
_RESOLVED = 1e-13

# The inverse curvature at a free end. It stands for infinity, and its products do not overflow.
_FREE_END = 1e150


class _Trial(NamedTuple):
    """A pair of trial functions for each number of copies.

    In each cell (C, cells): the primal's `costs`, the duality `gaps` and the `quadrature_errors`. At the nodes: the
    `bias` m - f. In all (C,): how far the bound `falls` or `rises` within the errors of the model's information.
    """

    costs: Array
    gaps: Array
    quadrature_errors: Array
    bias: Array
    falls: Array
    rises: Array


class _Cells(NamedTuple):
    """Each cell's least cost, up to a constant, given Y = L at its left edge and Y = R at its right one:

        stiffness L^2 - 2 load L + (R - gain L - drift)^2 / compliance.

    The axes are cells, primal or dual, and copies.
    """

    stiffness: Array
    load: Array
    gain: Array
    drift: Array
    compliance: Array


def of_one_parameter(setting: Setting, source: Any) -> BayesBound:
    def assess(mesh: Mesh) -> Assessment[tuple[Values, _Trial]]:
        values = setting.values(mesh)
        parts = pieces(len(setting.copies), values.p.size * len(_BASIS))
        trials = [_trial(mesh, values, setting.copies[part], setting.prior.spread) for part in parts]
        trial = _Trial(*map(np.concatenate, zip(*trials, strict=True)))
        per_cost = reciprocal(trial.costs.sum(1))[:, None]
        gaps = (trial.gaps * per_cost).max(0)
        quadrature_errors = (trial.quadrature_errors * per_cost).max(0)
        return Assessment((values, trial), gaps + quadrature_errors, needs_samples=quadrature_errors > _RESOLVED)

    edges, information = read_information(setting, source)
    mesh, assessment = refine_worst(setting.mesh(edges, information), assess)
    (p, f, _), trial = assessment.result

    primal = trial.costs.sum(1)
    dual = primal - trial.gaps.sum(1)
    missing_mass = abs(mesh.integrals(p).sum() - 1)
    error = trial.quadrature_errors.sum(1) + setting.prior.beyond(trial.costs) + primal * missing_mass
    ends = Ends(dual - error, primal + error)
    # However little information there is, a constant estimate costs no more than the variance.
    variance = float(mesh.integrals(p * f**2).sum())
    ceiling = np.maximum(variance, ends.upper)
    widened = Ends(ends.lower - trial.falls, np.minimum(ends.upper + trial.rises, ceiling))
    bias = Interpolant(mesh.edges, trial.bias.reshape(setting.shape + p.shape))
    return bayes_bound("Optimal biased", setting.shape, ends, widened, variance=variance, method=_METHOD, bias=bias)


def _trial(mesh: Mesh, values: Values, copies: Array, spread: float) -> _Trial:
    p, f, (single, least, most) = values
    n = copies[:, None, None]
    J = n * np.maximum(single, _LEAST_INFORMATION / spread**2)

    def pair(primal: Array | float, dual: Array | float) -> Array:
        both = np.empty((2, *J.shape))
        both[0], both[1] = primal, dual
        return both

    (v, q), (m, z) = _least_squares(mesh, r=pair(J, p), w=pair(p * J, p), g=pair(0, -f), W=pair(p, J / p), h=pair(f, 0))
    bias = m - f
    variances = mesh.integrals(p * J * v**2)
    costs = variances + mesh.integrals(p * bias**2)
    gaps = mesh.integrals(p * (J * (z / p - v) ** 2 + (bias - q) ** 2))

    # What the cost would gain or lose, to first order, if p, J or f were off by their roughness.
    rough_p, rough_J, rough_f = mesh.roughness(np.array([p, single, f]))
    errors = costs * rough_p / p.max(1)
    errors += variances * rough_J * reciprocal(np.abs(single).max(1))
    errors += 2 * rough_f * mesh.integrals(p * np.abs(bias))

    # The dual loses (z^2/p) dJ if J is larger, and the primal gains p (J v)^2 d(1/J) if it is smaller.
    excess = n * np.abs(most - single)
    deficit = n * np.abs(single - least)
    smaller_J = np.maximum(J - deficit, J / 1000)
    falls = mesh.integrals(z**2 / p * excess).sum(1)
    rises = mesh.integrals(p * v**2 * deficit * J / smaller_J).sum(1)
    return _Trial(costs, gaps, errors, bias, falls, rises)


def _least_squares(mesh: Mesh, r: Array, w: Array, g: Array, W: Array, h: Array) -> tuple[Array, Array]:
    """The y and Y of the module's problem. All axes are primal or dual, copies, cells and nodes.

    In a cell y = sum_k c_k B_k and Y = L + sum_k c_k int r B_k, for the Legendre polynomials B. Then its cost is
    |c A + L e - b|^2, with an entry for y and one for Y at each node, and Y = L + c . s at its right edge.
    """
    slopes = r[..., None, :, :] * _BASIS[:, None]
    running = mesh.running(slopes).swapaxes(-2, -3)
    s = mesh.integrals(slopes).mT
    root_w = np.sqrt(w * mesh.weights)
    root_W = np.sqrt(W * mesh.weights)
    A = np.concatenate([_BASIS * root_w[..., None, :], running * root_W[..., None, :]], axis=-1)
    e = np.concatenate([np.zeros_like(root_w), root_W], axis=-1)
    b = np.concatenate([root_w * g, root_W * h], axis=-1)

    responses, cells = _condense(A, e, b, s)
    L, multiplier = _sweep(cells)
    c = responses[..., 0] + responses[..., 1] * L[..., None] + responses[..., 2] * multiplier[..., None]
    y = c @ _BASIS
    Y = L[..., None] + (c[..., None, :] @ running)[..., 0, :]
    return y, Y


def _condense(A: Array, e: Array, b: Array, s: Array) -> tuple[Array, _Cells]:
    """The cell problem: minimise |c A + L e - b|^2 over c, subject to L + c . s = R.

    With a multiplier for the constraint, A A^T c = A b - L A e + multiplier s. So c = c_0 + L c_1 + multiplier c_2, and
    R = gain L + drift + compliance multiplier. Return the columns c_0, c_1 and c_2, and the costs that they leave.
    """
    normal = A @ A.mT * (1 + _RIDGE * np.eye(len(_BASIS)))
    sides = np.concatenate([A @ np.stack([b, -e], axis=-1), s[..., None]], axis=-1)
    responses = np.linalg.solve(normal, sides)
    fits = responses.mT @ A
    # Without the constraint the residual is L e_left - b_left, the parts of e and b that no c can fit.
    b_left = b - fits[..., 0, :]
    e_left = e + fits[..., 1, :]
    increments = (s[..., None, :] @ responses)[..., 0, :]
    cells = _Cells(
        stiffness=np.vecdot(e_left, e_left),
        load=np.vecdot(e_left, b_left),
        gain=1 + increments[..., 1],
        drift=increments[..., 0],
        compliance=increments[..., 2],
    )
    return responses, _Cells(*(part.transpose(2, 0, 1) for part in cells))


def _sweep(cells: _Cells) -> tuple[Array, Array]:
    """Each cell's L and multiplier, (2, C, cells), by Riccati's recursion.

    Backward: let the cells to the right of an edge cost (Y - centre)^2 / inverse_curvature at least. Minimising over R,
    with coupling = 1 / (inverse_curvature + compliance), gives the same form one cell further left:

        1 / inverse_curvature <- stiffness + coupling gain^2,
        centre / inverse_curvature <- load + coupling gain (centre - drift).

    Forward: a cell left to itself would miss the centre at its right edge by miss = gain L + drift - centre, and

        multiplier = -coupling miss,      R = centre + inverse_curvature coupling miss.

    A tridiagonal solve would lose the digits of a soft cell beside a stiff one. This only ever adds stiffnesses.
    """
    # At the right end the primal's Y is free, and the dual's is held at zero.
    centre = np.zeros_like(cells.load[0])
    inverse_curvature = np.zeros_like(centre)
    inverse_curvature[0] = _FREE_END
    right_edges = []
    for stiffness, load, gain, drift, compliance in reversed(list(zip(*cells, strict=True))):
        coupling = 1 / (inverse_curvature + compliance)
        right_edges.append((centre, inverse_curvature, coupling))
        coupled_gain = coupling * gain
        inverse_curvature = 1 / (stiffness + coupled_gain * gain)
        centre = inverse_curvature * (load + coupled_gain * (centre - drift))

    # At the left end the primal's Y takes its best value, and the dual's is zero again.
    Y = np.array([centre[0], np.zeros_like(centre[1])])
    lefts, multipliers = [], []
    for gain, drift, right_edge in zip(cells.gain, cells.drift, reversed(right_edges), strict=True):
        centre, inverse_curvature, coupling = right_edge
        miss = gain * Y + drift - centre
        lefts.append(Y)
        multipliers.append(-coupling * miss)
        Y = centre + inverse_curvature * coupling * miss
    return np.array(lefts).transpose(1, 2, 0), np.array(multipliers).transpose(1, 2, 0)
