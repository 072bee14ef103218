"""A primal-dual interior-point method for

    minimise  sum_c u_c price_c - 2 <g, z>   subject to   Z = sum_c u_c E_c - B^H S^-1 B >= 0,  S >= 0,  u_energy >= 0.

V = S^-1 B is an unknown of its own, which keeps the steps long beside a singular S. The multiplier of Z is the probe
sigma. S and u_energy are the blocks of one small matrix, whose multiplier holds R = L - Z and the energy that is left
over. On the central path each of the two pairs (X, Z) has X Z = mu, and

    miss = B - S V = 0,      residual = sum_c u_c E_c - Herm(V^H (B + miss)) - Z = 0.

Let D be the change of the miss along x = (z, the coordinates of S, u), and C that of each Z. Newton's step solves

    (2 D^H S^-1 D sigma + sum over pairs of C^H X C Z^-1) dx = -gradient - 2 D^H S^-1 miss sigma + sum of C^H aim,
    dZ = residual + C dx,     dX = Herm(aim - X (C dx) Z^-1) - X,     dV = S^-1 (miss + D dx),

with aim = (mu - X residual - correction) Z^-1. Mehrotra's predictor sets mu, and gives the second-order terms of
X Z, of the miss and of the residual.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, hermitian_part
from holevo_sdp.solvers.channel.certificate import ChannelBracket, Guess, certify
from holevo_sdp.solvers.channel.problem import (
    Border,
    Linearisation,
    NewtonSolver,
    Problem,
    mixed,
    moments,
    on_input,
    rows_of,
)

_MOST_STEPS = 50

# Beside very weak Kraus operators the gap can outrun the residuals. The path is then followed again, more slowly.
_PACES = (0, 0.6)

# A point is checked once its duality gap is within this factor of the tolerance, and aims at this share of it.
_CHECKED, _AIM = 10, 0.05

# Below this relative duality gap, steps are rounding.
_EXHAUSTED = 1e-14

# A step goes from the first to the second share of the way to the boundary, the longer it is.
_CAUTIOUS, _BOLD = 0.9, 0.99


class _State(NamedTuple):
    """A point or a step. `pairs` are arrays (2, T, blocks, n, n) of an X and its Z. The small one may be absent."""

    z: Array
    multipliers: Array
    vectors: Array
    pairs: list[Array]


class _System(NamedTuple):
    """What both steps from one point share. For each pair: the inverse Cholesky `factors` of X and Z, and Z^-1."""

    factors: list[Array]
    inverses: list[Array]
    inverse_metric: Array
    miss: Array
    residual: Array
    solve: NewtonSolver


def solve(problem: Problem, tol: float) -> ChannelBracket:
    """It starts from the SLD solution for the central probe, in units in which that costs 1."""
    probe = np.broadcast_to(problem.probes.centre, (len(problem.target), *problem.probes.centre.shape))
    z = problem.images.least_squares(probe, problem.target)
    units = np.sqrt((problem.target * z).sum((1, 2)))
    problem = problem._replace(target=problem.target / units[:, None, None])
    small = _small_basis(problem)
    start = _start(problem, probe, z / units[:, None, None], small.shape[-1])

    bracket = certify(problem, _guess(problem, start))
    for pace in _PACES:
        bracket = _followed(problem, small, start, bracket, tol, pace)
    return bracket.scaled(units)


def _followed(
    problem: Problem, small: Array, state: _State, bracket: ChannelBracket, tol: float, pace: float
) -> ChannelBracket:
    """Follow the path where the `bracket` is open. A step aims at no less than `pace` times the gap."""
    is_open = bracket.upper > bracket.lower * (1 + tol)
    with suppress(np.linalg.LinAlgError):  # rounding has reached the boundary, and the best bracket stands
        for _ in range(_MOST_STEPS):
            if not is_open.any():
                return bracket
            state = _advanced(problem, small, state, is_open, tol, pace)
            gaps = _gap(state.pairs) / _value(problem, state)
            if gaps[is_open].max() < _CHECKED * tol or gaps[is_open].min() < _AIM * tol:
                bracket = bracket.best_of(certify(problem, _guess(problem, state)))
                is_open &= (bracket.upper > bracket.lower * (1 + tol)) & (gaps > _EXHAUSTED)
    return bracket.best_of(certify(problem, _guess(problem, state)))


def _small_basis(problem: Problem) -> Array:
    """(f, n, n): how each unknown beside z changes the small matrix."""
    couplings, probes = problem.couplings, problem.probes
    order = couplings.shape[-1] if len(couplings) else 0
    size = order + probes.has_energy
    basis = np.zeros((len(couplings) + len(probes.prices), size, size), complex)
    basis[: len(couplings), :order, :order] = couplings[:, :order, :order]
    basis[-1, order:, order:] = 1
    return basis


def _start(problem: Problem, probe: Array, z: Array, small_size: int) -> _State:
    probes, count = problem.probes, len(z)
    slack = np.broadcast_to(np.linalg.inv(probes.centre) / np.prod(probes.centre.shape[:2]), probe.shape)
    multipliers, pairs = np.zeros((count, len(probes.prices))), [np.array([probe, slack])]
    multipliers[:, 0] = 2
    if small_size:
        shares = np.full(small_size, 1 / problem.couplings.shape[-1])
        if probes.has_energy:
            multipliers[:, -1], shares[-1] = 1, 1 - np.vdot(probes.centre, probes.operators[-1]).real
        pair = np.array([np.diag(shares), np.eye(small_size)], complex)
        pairs.append(pair[:, None, None].repeat(count, axis=1))
    return _State(z, multipliers, problem.images(z), pairs)


def _guess(problem: Problem, state: _State) -> Guess:
    order = problem.couplings.shape[-1]
    if len(problem.couplings):
        excess, metric = state.pairs[1][:, :, 0, :order, :order]
    else:
        excess = metric = np.eye(order)[None].repeat(len(state.z), axis=0)
    return Guess(state.z, metric, state.multipliers, state.pairs[0][0], state.vectors, excess)


def _advanced(problem: Problem, small: Array, state: _State, is_open: Array, tol: float, pace: float) -> _State:
    """One step for the problems that are still open."""
    system, gap = _linearised(problem, small, state), _gap(state.pairs)
    predictor = _step(problem, small, state, system, [0 * inverse for inverse in system.inverses], system.miss)
    length = np.minimum(_reach(system, predictor), 1)[:, None, None, None]

    left = _gap([pair + length * change for pair, change in zip(state.pairs, predictor.pairs, strict=True)]) / gap
    order = sum(pair.shape[2] * pair.shape[3] for pair in state.pairs)
    mu = np.maximum(gap * np.clip(left**2, pace, 1), _AIM * np.minimum(tol * _value(problem, state), gap)) / order
    aims = [mu[:, None, None, None] * np.eye(dx.shape[-1]) - length * dx @ dz for dx, dz in predictor.pairs]
    miss = system.miss
    if len(problem.couplings):
        miss = miss - length[..., None] * mixed(_guess(problem, predictor).metric, predictor.vectors)
    curvature = on_input(predictor.vectors, mixed(_guess(problem, state).metric, predictor.vectors))
    step = _step(problem, small, state, system._replace(residual=system.residual - length * curvature), aims, miss)

    reach = _reach(system, step)
    share = _CAUTIOUS + (_BOLD - _CAUTIOUS) * np.minimum(length.ravel(), reach)
    lengths = (np.minimum(share * reach, 1) * is_open)[:, None]
    return _State(
        z=state.z + lengths[..., None] * step.z,
        multipliers=state.multipliers + lengths * step.multipliers,
        vectors=state.vectors + lengths[..., None, None, None] * step.vectors,
        pairs=[pair + lengths[..., None, None] * change for pair, change in zip(state.pairs, step.pairs, strict=True)],
    )


def _linearised(problem: Problem, small: Array, state: _State) -> _System:
    factors = [np.linalg.inv(np.linalg.cholesky(pair)) for pair in state.pairs]
    inverses = [adjoint(factor[1]) @ factor[1] for factor in factors]
    (probe, slack), order = state.pairs[0], problem.couplings.shape[-1]
    metric = _guess(problem, state).metric
    inverse_metric = inverses[1][:, 0, :order, :order] if len(problem.couplings) else metric

    images = problem.images(state.z)
    miss = images - mixed(metric, state.vectors)
    allowed = _combined(state.multipliers, problem.probes.operators)
    residual = allowed - hermitian_part(on_input(state.vectors, images + miss)) - slack
    border = _border(problem, small, state, inverse_metric, inverses[-1])
    solver = problem.images.newton(Linearisation(state.vectors, probe, inverse_metric, inverses[0], border))
    return _System(factors, inverses, inverse_metric, miss, residual, solver)


def _border(problem: Problem, small: Array, state: _State, inverse_metric: Array, small_inverse: Array) -> Border:
    """Along a coupling M, the miss changes by -M V and Z by V^H M V. Along a multiplier, Z changes by its E."""
    (count, wanted, unknowns), coupled, vectors = state.z.shape, len(problem.couplings), state.vectors
    operators = problem.probes.operators
    responses = np.empty((count, len(small), *operators.shape[1:]), complex)
    responses[:, coupled:] = operators
    across, within = np.zeros((count, len(small), wanted * unknowns)), np.zeros((count, len(small), len(small)))
    if small.size:
        within += rows_of(small, 1) @ rows_of(state.pairs[1][0] @ small @ small_inverse, 2).mT
    if coupled:
        turned = problem.couplings @ vectors.reshape(count, 1, vectors.shape[1], -1)
        shape = (count, coupled, *vectors.shape[1:])
        weighted = (inverse_metric[:, None] @ turned).reshape(shape) @ state.pairs[0][0][:, None, None]
        responses[:, :coupled] = (adjoint(vectors)[:, None] @ turned.reshape(shape)).sum(2)
        pulled = problem.images.adjoint(weighted.reshape(count, -1, *shape[3:]), coupled * wanted)
        across[:, :coupled] = -2 * pulled.reshape(count, coupled, -1)
        within[:, :coupled, :coupled] += 2 * rows_of(turned, 2) @ rows_of(weighted, 2).mT
    return Border(responses, across, within)


def _step(problem: Problem, small: Array, state: _State, system: _System, products: list[Array], miss: Array) -> _State:
    """Towards these `products` X Z, from this `miss`."""
    (count, wanted, unknowns), coupled = state.z.shape, len(problem.couplings)
    probes, probe, vectors = problem.probes, state.pairs[0][0], state.vectors
    aims = [hermitian_part((products[0] - probe @ system.residual) @ system.inverses[0])]
    aims += [
        hermitian_part(product @ inverse) for product, inverse in zip(products[1:], system.inverses[1:], strict=True)
    ]

    aimed, missed = vectors @ aims[0][:, None], mixed(system.inverse_metric, miss) @ probe[:, None]
    along_z = 2 * (problem.target - problem.images.adjoint(aimed + missed, wanted))
    beside = np.zeros((count, len(small)))
    beside[:, coupled:] = rows_of(aims[0], 1) @ rows_of(probes.operators, 1).T - probes.prices
    if small.size:
        beside += rows_of(aims[1], 1) @ rows_of(small, 1).T
    if coupled:
        beside[:, :coupled] += rows_of(moments(aimed + 2 * missed, vectors), 1) @ rows_of(problem.couplings, 1).T
    change, reaction = system.solve(np.concatenate([along_z.reshape(count, -1), beside], axis=1))

    dz, dborder = change[:, : wanted * unknowns].reshape(state.z.shape), change[:, wanted * unknowns :]
    dimages = problem.images(dz)
    dmiss = dimages - mixed(_combined(dborder[:, :coupled], problem.couplings), vectors) if coupled else dimages
    dslack = system.residual + _combined(dborder[:, coupled:], probes.operators)
    dslack -= hermitian_part(on_input(vectors, dimages + dmiss))
    pairs = [np.array([aims[0] - reaction - probe, dslack])]
    if small.size:
        primal, dsmall = state.pairs[1][0], _combined(dborder, small)[:, None]
        pairs.append(np.array([aims[1] - hermitian_part(primal @ dsmall @ system.inverses[1]) - primal, dsmall]))
    return _State(dz, dborder[:, coupled:], mixed(system.inverse_metric, miss + dmiss), pairs)


def _combined(coefficients: Array, matrices: Array) -> Array:
    return (coefficients @ rows_of(matrices, 1)).view(complex).reshape(len(coefficients), *matrices.shape[1:])


def _reach(system: _System, step: _State) -> Array:
    """(T,): the multiple of the `step` that meets the boundary."""
    pairs = zip(system.factors, step.pairs, strict=True)
    least = [np.linalg.eigvalsh(factor @ change @ adjoint(factor)).min((0, 2, 3)) for factor, change in pairs]
    return 1 / np.maximum(-np.minimum(least[0], least[-1]), _EXHAUSTED)


def _gap(pairs: list[Array]) -> Array:
    return sum((np.vecdot(*rows_of(pair, 2)) for pair in pairs), np.zeros(1))


def _value(problem: Problem, state: _State) -> Array:
    return np.abs(np.vecdot(rows_of(problem.target, 1), rows_of(state.z, 1)))
