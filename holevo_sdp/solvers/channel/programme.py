"""The channel's cost as an SDP in cvxpy:

    maximise  2 <g, z> - sum_c u_c price_c   subject to   [[sum_c u_c E_c, B^H], [B, S x 1]] >= 0  in every block.

The multiplier of that inequality is [[sigma, -sigma V^H], [-V sigma, .]], and the last block's partial trace is L.
"""

from functools import reduce

import cvxpy as cp
import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten
from holevo_sdp.solvers import conic
from holevo_sdp.solvers.channel.certificate import ChannelBracket, Guess, certify
from holevo_sdp.solvers.channel.listed import Listed
from holevo_sdp.solvers.channel.problem import Problem, mixed, moments

# Each guess divides by a matrix that may be singular, S or sigma. It is raised by each of these in turn.
_FLOORS = (1e-12, 1e-9, 1e-6)


def solve(problem: Problem, tol: float, solver: str) -> ChannelBracket:
    """The problems of a batch are solved one by one."""
    assert isinstance(problem.images, Listed)
    singles = (
        problem._replace(images=Listed(images[None]), target=target[None])
        for images, target in zip(problem.images.images, problem.target, strict=True)
    )
    brackets = [_solved(single, tol, solver) for single in singles]
    return ChannelBracket(*map(np.concatenate, zip(*brackets, strict=True)))


def _solved(problem: Problem, tol: float, solver: str) -> ChannelBracket:
    """In units in which the central probe's SLD bound is 1."""
    assert isinstance(problem.images, Listed)
    images, centre = problem.images.images[0], problem.probes.centre[None]
    start = problem.images.least_squares(centre, problem.target)
    units = np.sqrt((problem.target * start).sum((1, 2)))
    problem, start = problem._replace(target=problem.target / units), start / units
    (unknowns, _, blocks, rows, size), order = images.shape, problem.couplings.shape[-1]
    conic.require_cone(solver, 2 * (size + order * rows))

    operators, prices = problem.probes.operators, problem.probes.prices
    z, u, coupling = cp.Variable(start.shape[1:]), cp.Variable(len(prices)), cp.Variable(len(problem.couplings) or 1)
    metric = cp.Constant(np.eye(order))
    if len(problem.couplings):
        metric += cp.reshape(coupling @ flatten(problem.couplings), (order, order), order="C")
    cones = []
    for block in range(blocks):
        b = cp.reshape(z @ images[:, :, block].reshape(unknowns, -1), (order * rows, size), order="C")
        allowed = cp.reshape(u @ flatten(operators[:, block]), (size, size), order="C")
        cones.append(conic.positive_semidefinite(cp.bmat([[allowed, b.H], [b, cp.kron(metric, np.eye(rows))]])))
    signs = [u[-1] >= 0] if problem.probes.has_energy else []
    objective = cp.Maximize(2 * cp.sum(cp.multiply(problem.target[0], z)) - prices @ u)

    one = np.eye(order)[None]
    guesses = [Guess(start, one, np.zeros((1, len(prices))), centre, problem.images(start), 0 * one)]
    if conic.run(cp.Problem(objective, cones + signs), solver, tol):
        multipliers = np.array([conic.multiplier(cone) for cone in cones])
        guesses += _guesses(problem, z.value[None], metric.value[None], u.value[None], multipliers)
    return reduce(ChannelBracket.best_of, (certify(problem, guess) for guess in guesses)).scaled(units)


def _guesses(problem: Problem, z: Array, metric: Array, u: Array, multipliers: Array) -> list[Guess]:
    """V is S^-1 B, and it also follows from the multiplier's V sigma."""
    images = problem.images(z)
    _, order, blocks, rows, size = images.shape
    probe, cover = (
        multipliers[None, :, :size, :size],
        multipliers[:, size:, size:].reshape(blocks, order, rows, order, rows),
    )
    weighted = -multipliers[:, size:, :size].reshape(1, blocks, order, rows, size).swapaxes(1, 2)
    guesses = []
    for floor in _FLOORS:
        inner = (1 - floor) * metric + floor * np.eye(order)
        raised = (1 - floor) * probe + floor * problem.probes.centre
        from_multiplier = adjoint(np.linalg.solve(raised[:, None], adjoint(weighted)))
        for vectors in (mixed(np.linalg.inv(inner), images), from_multiplier):
            excess = np.einsum("nkala->kl", cover) - moments(vectors @ raised[:, None], vectors)
            guesses.append(Guess(z, inner, u, raised, vectors, excess))
        # For the SLD bound, the best z and V for a given sigma are known exactly.
        best = problem.images.least_squares(raised, problem.target)
        guesses.append(Guess(best, inner, u, raised, problem.images(best), excess))
    return guesses
