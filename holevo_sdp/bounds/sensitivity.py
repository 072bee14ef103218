"""How a bound responds to its model, by the envelope theorem.

At the optimum a bound equals its Lagrangian, tr(rho Q) - 2 sum_kj y_kj (tr(D_j X_k) - G_kj), where the second moment Q,
the observables X and the multipliers y may be held fixed. No eigenvector is differentiated, so repeated eigenvalues are
no special case.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, transformed
from holevo_sdp.bounds.holevo import holevo_problem
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import Reduction
from holevo_sdp.models.eigenpairs import pair_derivatives, pair_operators
from holevo_sdp.models.modes import Eigensystem
from holevo_sdp.solvers.blocks import Block
from holevo_sdp.solvers.holevo import structured as holevo
from holevo_sdp.solvers.holevo.certificate import certify
from holevo_sdp.solvers.nagaoka_hayashi import structured as nagaoka_hayashi

# A gradient has about half the digits of its value, so these are tighter than usual.
_HOLEVO_TOLERANCE, _NAGAOKA_HAYASHI_TOLERANCE = 1e-10, 1e-9


class Sensitivity(NamedTuple):
    """d `value` = tr(d rho C_0) + sum_j tr(d D_j C_j). Each block has `cotangents` C (1 + p, n', n') in a basis."""

    value: float
    cotangents: list[Array]
    bases: list[Array]


class _Optimum(NamedTuple):
    """Each block's X (K, n', n') and Q (n', n') in its eigenbasis, and y (K, q) for the whitened parameters."""

    value: float
    observables: list[Array]
    moments: list[Array]
    multipliers: Array


def sensitivity(question: Question, bound: str) -> Sensitivity:
    """For one point of a single copy, whose blocks differ in size, and whose bound is neither zero nor infinite."""
    systems, modes = question.state.eigensystems, question.modes
    value, observables, moments, multipliers = OPTIMA[bound](question)
    multipliers, bases = multipliers @ question.form.transform[0], [system.vectors()[0, 0] for system in systems]
    derivatives = [pair_derivatives(system, modes.gains, modes.amplitudes)[0, :, 0] for system in systems]
    if question.form.directions.singular.any():
        # The observables' blocks inside the kernel cost nothing, but the derivatives' changes can see them.
        responses = sum((flatten(x) @ adjoint(flatten(d))).real for x, d in zip(observables, derivatives, strict=True))
        amplitudes, poles = question.solution(question.target.matrix - responses)
        inside = question.state.block_operators(0 * amplitudes, poles)
        observables = [
            x + transformed(part[0, :, 0], adjoint(basis))
            for x, part, basis in zip(observables, inside, bases, strict=True)
        ]
    blocks = zip(systems, observables, moments, derivatives, strict=True)
    return Sensitivity(value, [_cotangents(*block, multipliers) for block in blocks], bases)


def _cotangents(
    system: Eigensystem, observables: Array, moment: Array, derivatives: Array, multipliers: Array
) -> Array:
    """Between support and kernel, Q follows from the fact that turning a whole block changes no bound."""
    weights = system.values[0, 0]
    rank, forces = np.count_nonzero(weights), np.tensordot(multipliers, derivatives, 1)
    commutator = (forces[:, :rank] @ observables[..., rank:] - observables[:, :rank] @ forces[..., rank:]).sum(0)
    moment[:rank, rank:] = 2 * commutator / weights[:rank, None]
    moment[rank:, :rank] = adjoint(moment[:rank, rank:])
    return np.concatenate([[moment], np.tensordot(-2 * multipliers.T, observables, 1)])


def _in_eigenbases(question: Question, amplitudes: Array) -> list[Array]:
    return [pair_operators(system, question.modes.gains, amplitudes)[0, :, 0] for system in question.state.eigensystems]


def _sld(question: Question) -> _Optimum:
    observables = _in_eigenbases(
        question, (question.matrix @ question.form.scores).view(question.modes.amplitudes.dtype)
    )
    return _Optimum(question.sld_cost[0], observables, [(x @ x).sum(0) for x in observables], question.matrix[0])


def _holevo(question: Question) -> _Optimum:
    problem, size = holevo_problem(question, slice(None))
    bracket = holevo.solve(problem, _HOLEVO_TOLERANCE)
    amplitudes, dual = size * certify(problem, bracket.dual).primal.observables, bracket.dual.antisymmetric
    multipliers = problem.responses(amplitudes + dual @ problem.commute(amplitudes))
    observables = _in_eigenbases(question, amplitudes)
    moments = [(x @ (x - 1j * np.tensordot(dual[0], x, 1))).sum(0) for x in observables]
    return _Optimum(size.item() ** 2 * bracket.lower[0], observables, moments, multipliers[0])


def _nagaoka_hayashi(question: Question) -> _Optimum:
    reduction = Reduction(question, 0, nagaoka_hayashi.admit, _NAGAOKA_HAYASHI_TOLERANCE)
    with reduction.threads():
        bracket = nagaoka_hayashi.solve(reduction.problem, _NAGAOKA_HAYASHI_TOLERANCE)
    rotation, blocks = reduction.scale**0.5 * reduction.rotation, reduction.problem.blocks
    # Each block's stack holds the observables, and then the second moment.
    stacks = [
        np.concatenate([np.tensordot(rotation, block.operators(rows), 1), [reduction.scale * _second_moment(block, L)]])
        for block, rows, L in zip(blocks, bracket.observables, bracket.moments, strict=True)
    ]
    solved = zip(reduction.frame.unsplit_blocks, reduction.frame.unsplit(stacks), strict=True)
    observables, moments = [], []
    for system in question.state.eigensystems:
        levels = np.eye(system.values.shape[-1])
        stack = np.zeros((len(rotation) + 1, *levels.shape), complex)
        if system.values.any():  # the problem has no empty blocks
            frame, reached = next(solved)
            stack += transformed(reached, frame.widened(levels))
        observables.append(stack[:-1])
        moments.append(stack[-1])
    return _Optimum(reduction.scale * bracket.lower, observables, moments, rotation @ bracket.multipliers)


def _second_moment(block: Block, moments: Array) -> Array:
    """Q (n, n) on the support, and zero elsewhere, from L (K r, K r)."""
    count = len(moments) // block.rank
    traced = np.einsum("kakb", moments.reshape((count, block.rank) * 2))
    return np.pad(traced / np.outer(block.roots, block.roots), (0, block.size - block.rank))


OPTIMA: dict[str, Callable[[Question], _Optimum]] = {
    "sld": _sld,
    "holevo": _holevo,
    "nagaoka_hayashi": _nagaoka_hayashi,
}
