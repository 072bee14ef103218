"""The optimal biased bound of Liu and Yuan, between a primal and a dual trial function.

With the mean estimate m, the flux z (zero at both ends), and m' = J v and z' = p q,

    OBB <= P = int p (J v^2 + (m - f)^2),      OBB >= P - int p (J (z/p - v)^2 + (m - f - q)^2).

v and q are polynomials in each cell. Nothing is divided by J, and z dies at the right rate where p does.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from holevo_sdp.arrays import Array, pieces, reciprocal
from holevo_sdp.bayes.mesh import NODES, ORDER, Interpolant, Mesh
from holevo_sdp.bayes.result import BayesBound, bayes_bound
from holevo_sdp.bayes.setting import Setting, Target, Values, relative, with_information
from holevo_sdp.bounds.report import Ends

# The trial polynomials have half the degree that the nodes could hold, so that their cost is integrated exactly.
_BASIS = legendre.legvander(NODES, ORDER // 2).T

_METHOD = "primal and dual finite elements, widened by an estimate of the quadrature error"


class _Trial(NamedTuple):
    """For each number of copies: the cells' `costs`, `gaps` and `doubts` about the data, and the nodes' `bias`."""

    costs: Array
    gaps: Array
    doubts: Array
    bias: Array
    falls: Array
    rises: Array


def optimal_biased_bound(source: Any, prior: Any, *, copies: Any = 1, target: Target = None) -> BayesBound:
    """The least int p ((f' + b')^2 / (n J) + b^2) over all biases b. Every estimator and measurement obeys it.

    Args:
        source: a `Family` with one parameter, or one copy's Fisher information J as a number or a function.
        prior: p, as (a, b) for a uniform one, or as a continuous scipy.stats distribution.
        copies: n, or an array of such numbers, which share the evaluations of `source`.
        target: f, the function of the parameter that is estimated. By default the parameter itself.

    Returns:
        The bracket, and the optimal `bias` as a function.
    """
    setting = Setting(prior, copies, target)

    @lru_cache(maxsize=1)
    def trial(mesh: Mesh) -> _Trial:
        values = setting.values(mesh)
        parts = pieces(len(setting.copies), values.density.size * len(_BASIS))
        solved = [_solve(mesh, values, setting.copies[part], setting.prior.spread) for part in parts]
        return _Trial(*map(np.concatenate, zip(*solved, strict=True)))

    def assess(mesh: Mesh) -> tuple[Array, Array]:
        costs, gaps, doubts, *_ = trial(mesh)
        gaps, doubts = ((part * reciprocal(costs.sum(1))[:, None]).max(0) for part in (gaps, doubts))
        return gaps + doubts, doubts > 1e-13

    mesh, _ = with_information(setting, source).refined(assess)
    costs, gaps, doubts, bias, falls, rises = trial(mesh)
    upper, excess = costs.sum(1), abs(mesh.integrals(setting.values(mesh).density).sum() - 1)
    doubt = doubts.sum(1) + setting.prior.beyond(costs) + upper * excess
    function = Interpolant(mesh.edges, bias.reshape(setting.shape + bias.shape[1:]))
    density, f, _ = setting.values(mesh)
    variance = float(mesh.integrals(density * f**2).sum())
    ends = Ends(upper - gaps.sum(1) - doubt, upper + doubt)
    widened = Ends(ends.lower - falls, np.minimum(ends.upper + rises, np.maximum(variance, ends.upper)))
    return bayes_bound("Optimal biased", setting.shape, ends, widened, variance=variance, method=_METHOD, bias=function)


def _solve(mesh: Mesh, values: Values, copies: Array, spread: float) -> _Trial:
    p, f, (single, least, most) = values
    J = copies[:, None, None] * np.maximum(single, 1e-40 / spread**2)
    zero, same = np.zeros_like(J), np.broadcast_to(p, J.shape)
    # The primal and the dual are the same kind of problem, and are solved side by side.
    (v, q), (m, z) = _least_squares(
        mesh,
        rates=np.array([J, same]),
        weights=np.array([[p * J, same], [same, J / p]]),
        goals=np.array([[zero, zero - f], [zero + f, zero]]),
    )
    bias = m - f
    variance, square = mesh.integrals(np.array([p * J * v**2, p * bias**2]))
    gaps = mesh.integrals(p * (J * (z / p - v) ** 2 + (bias - q) ** 2))
    # What the cost would gain or lose, to first order, if p, J or f were off by their roughness.
    doubts = (variance + square) * relative(mesh.roughness(p), p) + variance * relative(mesh.roughness(single), single)
    doubts += 2 * mesh.roughness(f) * mesh.integrals(p * np.abs(bias))
    # The dual loses (z^2/p) dJ if J is larger, and the primal gains p (J v)^2 d(1/J) if it is smaller.
    larger, smaller = copies[:, None, None] * np.abs([most - single, single - least])[:, None]
    falls = mesh.integrals(z**2 / p * larger).sum(1)
    rises = mesh.integrals(p * v**2 * smaller * J / np.maximum(J - smaller, J / 1e3)).sum(1)
    return _Trial(variance + square, gaps, doubts, bias, falls, rises)


def _least_squares(mesh: Mesh, rates: Array, weights: Array, goals: Array) -> tuple[Array, Array]:
    """The y and the continuous Y with Y' = `rates` y that come nearest to their `goals`, in their `weights`.

    The axes are (y or Y), primal or dual, copies, cells and nodes. The dual's Y is zero at both ends.
    """
    slopes = rates[..., None, :, :] * _BASIS[:, None]
    rises, climbs = mesh.integrals(slopes).mT, mesh.running(slopes).swapaxes(-2, -3)
    roots = np.sqrt(weights * mesh.weights)
    design = np.concatenate([_BASIS * roots[0, ..., None, :], climbs * roots[1, ..., None, :]], axis=-1)
    wanted = np.concatenate(roots * goals, axis=-1)
    entry = np.concatenate([0 * roots[0], roots[1]], axis=-1)

    # Each cell's best coefficients for Y = 0 at its left edge; their change with that Y; and with a pull on its right.
    normal = design @ design.mT * (1 + 1e-14 * np.eye(len(_BASIS)))
    sides = np.concatenate([design @ np.stack([wanted, -entry], axis=-1), rises[..., None]], axis=-1)
    responses = np.linalg.solve(normal, sides)
    fitted, moved, _ = np.moveaxis(responses.mT @ design, -2, 0)
    drift, gain, compliance = np.moveaxis((rises[..., None, :] @ responses)[..., 0, :], -1, 0)
    stiffness, load = np.vecdot(entry + moved, entry + moved), np.vecdot(entry + moved, wanted - fitted)
    left, pulls = _sweep(*(np.moveaxis(part, -1, 0) for part in (stiffness, load, gain + 1, drift, compliance)))
    coefficients = (responses @ np.stack([np.ones_like(left), left, pulls], axis=-1)[..., None])[..., 0]
    return coefficients @ _BASIS, left[..., None] + (coefficients[..., None, :] @ climbs)[..., 0, :]


def _sweep(stiffness: Array, load: Array, gain: Array, drift: Array, compliance: Array) -> tuple[Array, Array]:
    """Y at each cell's left edge and the pull on its right one, by Riccati's recursion over the first axis.

    A tridiagonal solve would lose the digits of a soft cell beside a stiff one. This only ever adds stiffnesses.
    """
    is_free = np.array([[1.0], [0.0]])
    give, rest, ahead = is_free * 1e150 + 0 * load[0], 0 * load[0], []
    for cell in reversed(range(len(load))):
        spring = 1 / (give + compliance[cell])
        ahead.append((spring, give * spring, rest))
        coupled = gain[cell] * spring
        give = 1 / (stiffness[cell] + gain[cell] * coupled)
        rest = give * (load[cell] + coupled * (rest - drift[cell]))
    edge, left, pulls = is_free * rest, [], []
    for cell, (spring, share, rest) in enumerate(reversed(ahead)):
        stretch = gain[cell] * edge + drift[cell] - rest
        left.append(edge)
        pulls.append(-spring * stretch)
        edge = rest + share * stretch
    return np.stack(left, axis=-1), np.stack(pulls, axis=-1)
