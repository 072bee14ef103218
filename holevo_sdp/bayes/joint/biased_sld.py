"""The best trial functions for the SLD bound, in the letters of `trial_space`. Both solve linear equations:

    (N J + div^H div) Z = -div^H f,      (1 + D^H (N J)^-1 D) m = f.

Conjugate gradients solve them, with the separable problem that has E[J_ii | u_i] on each axis as the preconditioner.
Where J is far from diagonal that fails, and a dense factorisation takes over if it fits.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.bayes.joint.grid import along
from holevo_sdp.bayes.joint.trial_space import TrialSpace

# The most unknowns of a dense system.
MAX_DENSE = 6000

# Conjugate gradients get so many steps if a dense system could take over, and otherwise the second number.
_FEW_STEPS, _MOST_STEPS = 60, 600

# On a large grid they get fewer than the most, so that the steps times the nodes stay below this.
_MOST_NODE_STEPS = 2**23

# They have converged once so many steps together gain less than this share of the tolerance.
_LAST_STEPS, _GAIN_SHARE = 3, 0.003

# If J_ii (J^-1)_ii is typically above this, they would stall before they converge.
_NEARLY_SINGULAR = 1e4


def best_functions(space: TrialSpace, f: Array, J: Array, tol: float) -> tuple[Array, Array]:
    """The coefficients of Z and of m, for the field `f` (K, N) and all the copies' information `J` (N, p, p)."""
    inverse = np.linalg.inv(J)
    is_nearly_singular = np.median(np.einsum("nii,nii->n", J, inverse)) > _NEARLY_SINGULAR
    J, inverse = (np.ascontiguousarray(np.moveaxis(matrices, 0, -1)) for matrices in (J, inverse))

    def solve(dense: Callable[[], Array], unknowns: int, iterate: Callable[[int], tuple[Array, bool]]) -> Array:
        if unknowns > MAX_DENSE:
            return iterate(min(max(_MOST_NODE_STEPS // f.shape[1], _FEW_STEPS), _MOST_STEPS))[0]
        solution, has_converged = iterate(_LAST_STEPS if is_nearly_singular else _FEW_STEPS)
        if is_nearly_singular or not has_converged:
            with suppress(np.linalg.LinAlgError):  # any trial function gives a valid end
                return dense()
        return solution

    def flux_equations(Z: Array) -> Array:
        return space.flux_adjoint(_times(J, space.flux(Z))) + space.diverges * space.divergence(Z)[:, None]

    def mean_equations(m: Array) -> Array:
        return m + space.slopes_adjoint(_times(inverse, space.slopes(m)))

    forces = -space.expansion(f)[:, None] * space.diverges
    flux_guide, mean_guide = _flux_preconditioner(space, J), _mean_preconditioner(space, inverse)
    # The preconditioned forces give the size of the bound.
    enough = _GAIN_SHARE * tol * _best_multiple_gain(flux_equations, flux_guide(forces), forces)
    Z = solve(
        lambda: space.solve_flux(J[None, :, None], forces),
        forces[0].size,
        lambda steps: _conjugate_gradients(flux_equations, flux_guide, forces, enough, steps),
    )
    m = solve(
        lambda: space.solve_mean(inverse[None, :, None], space.fit(f)),
        space.size,
        lambda steps: _conjugate_gradients(mean_equations, mean_guide, space.fit(f), enough, steps),
    )
    return Z, m


def _times(matrices: Array, field: Array) -> Array:
    """Of `matrices` (p, p, N) and a `field` (K, p, N), node by node."""
    return np.einsum("ijn,kjn->kin", matrices, field)


def _flux_preconditioner(space: TrialSpace, J: Array) -> Callable[[Array], Array]:
    """Each axis is turned to make its own term diagonal. What is left at each index is a diagonal plus rank one."""
    turns, diagonals = [], []
    for axis, basis in enumerate(space.bases):
        weighted = np.sqrt(space.marginal(J[axis, axis], axis))[:, None] * basis.V
        _, sizes, directions = np.linalg.svd(weighted[:, 1:], full_matrices=False)
        turns.append(scipy.linalg.block_diag(np.eye(1), directions))
        diagonals.append(np.append(weighted[:, 0] @ weighted[:, 0] or 1, sizes**2))
    inverse = space.exists / np.reshape(np.meshgrid(*diagonals, indexing="ij"), space.exists.shape)
    pull = inverse * space.diverges

    def precondition(residual: Array) -> Array:
        turned = along(residual.reshape(-1, space.size), turns).reshape(residual.shape)
        solved = turned * inverse - pull * (turned * pull).sum(1, keepdims=True) / (1 + pull.sum(0))
        return along(solved.reshape(-1, space.size), [turn.T for turn in turns]).reshape(residual.shape)

    return precondition


def _mean_preconditioner(space: TrialSpace, inverse: Array) -> Callable[[Array], Array]:
    turns, diagonals = [], []
    for axis, basis in enumerate(space.bases):
        weighted = basis.dU / np.sqrt(space.marginal(1 / inverse[axis, axis], axis))[:, None]
        _, sizes, directions = np.linalg.svd(weighted, full_matrices=False)
        turns.append(directions)
        diagonals.append(sizes**2)
    diagonal = 1 + reduce(np.add.outer, diagonals).ravel()
    return lambda residual: along(along(residual, turns) / diagonal, [turn.T for turn in turns])


def _best_multiple_gain(equations: Callable[[Array], Array], direction: Array, forces: Array) -> float:
    curvature = np.vdot(direction, equations(direction))
    return float(np.vdot(direction, forces) ** 2 / curvature) if curvature > 0 else 0


def _conjugate_gradients(
    equations: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    right_side: Array,
    enough: float,
    most_steps: int,
) -> tuple[Array, bool]:
    """The solution, and whether its last steps gained less than `enough`. scipy's could only stop on the residual."""
    solution, residual = np.zeros_like(right_side), right_side
    direction = precondition(residual)
    size, gains = np.vdot(residual, direction), []
    for _ in range(most_steps):
        image = equations(direction)
        if not (size > 0 and (curvature := np.vdot(direction, image)) > 0):
            return solution, True
        length = size / curvature
        solution, residual = solution + length * direction, residual - length * image
        gains.append(length * size)
        if len(gains) > _LAST_STEPS and sum(gains[-_LAST_STEPS:]) <= enough:
            return solution, True
        preconditioned = precondition(residual)
        size, previous = np.vdot(residual, preconditioned), size
        direction = preconditioned + size / previous * direction
    return solution, False
