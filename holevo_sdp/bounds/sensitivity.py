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
from holevo_sdp.solvers.holevo import structured as holevo
from holevo_sdp.solvers.holevo.certificate import certify
from holevo_sdp.solvers.nagaoka_hayashi import structured as nagaoka_hayashi

# A gradient has about half the digits of its value, so these are tighter than usual.
_HOLEVO_TOLERANCE, _NAGAOKA_HAYASHI_TOLERANCE = 1e-10, 1e-9


class Sensitivity(NamedTuple):
    """d `value` = tr(d rho C_0) + sum_j tr(d D_j C_j), with the `cotangents` C (1 + p, n', n') in a `basis`."""

    value: float
    cotangents: Array
    basis: Array


class _Optimum(NamedTuple):
    """X (K, n', n') and Q (n', n') in the eigenbasis, and y (K, q) for the whitened parameters."""

    value: float
    observables: Array
    moment: Array
    multipliers: Array


def sensitivity(question: Question, bound: str) -> Sensitivity:
    """For one point of a single copy in a single block, whose bound is neither zero nor infinite."""
    (system,) = question.state.eigensystems
    value, observables, moment, multipliers = OPTIMA[bound](question, system)
    multipliers, basis, weights = multipliers @ question.form.transform[0], system.vectors()[0, 0], system.values[0, 0]
    derivatives = pair_derivatives(system, question.modes.gains, question.modes.amplitudes)[0, :, 0]
    if question.form.directions.singular.any():
        # The observables' blocks inside the kernel cost nothing, but the derivatives' changes can see them.
        responses = (flatten(observables) @ adjoint(flatten(derivatives))).real
        amplitudes, blocks = question.solution(question.target.matrix - responses)
        observables = observables + transformed(question.operators(0 * amplitudes, blocks)[0], adjoint(basis))
    # Between support and kernel, Q follows from the fact that turning the whole model changes no bound.
    rank = np.count_nonzero(weights)
    forces = np.tensordot(multipliers, derivatives, 1)
    commutator = (forces[:, :rank] @ observables[..., rank:] - observables[:, :rank] @ forces[..., rank:]).sum(0)
    moment[:rank, rank:] = 2 * commutator / weights[:rank, None]
    moment[rank:, :rank] = adjoint(moment[:rank, rank:])
    return Sensitivity(value, np.concatenate([[moment], np.tensordot(-2 * multipliers.T, observables, 1)]), basis)


def _in_eigenbasis(question: Question, system: Eigensystem, amplitudes: Array) -> Array:
    return pair_operators(system, question.modes.gains, amplitudes[None])[0, :, 0]


def _sld(question: Question, system: Eigensystem) -> _Optimum:
    amplitudes = (question.matrix @ question.form.scores).view(question.modes.amplitudes.dtype)
    observables = _in_eigenbasis(question, system, amplitudes[0])
    return _Optimum(question.sld_cost[0], observables, (observables @ observables).sum(0), question.matrix[0])


def _holevo(question: Question, system: Eigensystem) -> _Optimum:
    problem, size = holevo_problem(question, slice(None))
    bracket = holevo.solve(problem, _HOLEVO_TOLERANCE)
    amplitudes, dual = size * certify(problem, bracket.dual).primal.observables, bracket.dual.antisymmetric
    multipliers = problem.responses(amplitudes + dual @ problem.commute(amplitudes))
    observables = _in_eigenbasis(question, system, amplitudes[0])
    moment = (observables @ (observables - 1j * np.tensordot(dual[0], observables, 1))).sum(0)
    return _Optimum(size.item() ** 2 * bracket.lower[0], observables, moment, multipliers[0])


def _nagaoka_hayashi(question: Question, system: Eigensystem) -> _Optimum:
    reduction = Reduction(question, 0, nagaoka_hayashi.admit)
    with reduction.threads():
        bracket, (block,) = (
            nagaoka_hayashi.solve(reduction.problem, _NAGAOKA_HAYASHI_TOLERANCE),
            reduction.problem.blocks,
        )
    rotation, levels = reduction.scale**0.5 * reduction.rotation, np.eye(system.values.shape[-1])
    observables = transformed(block.operators(bracket.observables[0]), reduction.frame.blocks[0].widened(levels))
    moment = np.zeros(levels.shape, complex)
    blocks = bracket.moments[0].reshape((reduction.problem.count, block.rank) * 2)
    moment[: block.rank, : block.rank] = (
        reduction.scale * np.einsum("kakb", blocks) / np.outer(block.roots, block.roots)
    )
    return _Optimum(
        reduction.scale * bracket.lower, np.tensordot(rotation, observables, 1), moment, rotation @ bracket.multipliers
    )


OPTIMA: dict[str, Callable[[Question, Eigensystem], _Optimum]] = {
    "sld": _sld,
    "holevo": _holevo,
    "nagaoka_hayashi": _nagaoka_hayashi,
}
