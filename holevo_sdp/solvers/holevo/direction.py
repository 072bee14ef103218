"""The Newton direction for the dual function f(H).

A step is written B -> B + U A U^T, with U the eigenvectors of H = iB and A antisymmetric. In these
coordinates the Hessian acts on each row of A separately, so a product with it costs K^3, although it has
K^4/4 entries. Conjugate gradients need nothing else.

With the gradient S, and a_k the step's row for the eigenvalue beta_k, the model that is maximised is

    <S, dB> - sum_k a_k (C_k + Z / (2 + 2 beta_k)) a_k^H.

C_k is the Gram matrix of i t X in the weights 1/(1 + t beta_k), after its part along V has been removed. The second
term is half the barrier's curvature. H's eigenvalues come in opposite pairs, and each of a pair takes half of it.
"""

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten
from holevo_sdp.solvers.holevo.certificate import (
    Certificate,
    Dual,
    HolevoProblem,
    OneConstraintProblem,
    resolvent_products,
)

# The squared residual, relative to the first, at which a direction is good enough. Looser costs Newton steps.
_RESIDUAL = 1e-7


def newton_direction(
    problem: HolevoProblem, dual: Dual, certificate: Certificate, gradient: Array, multiplier: Array
) -> Array:
    """The step in B (B, K, K) for this `gradient`, where 1 + H >= 0 has the `multiplier` Z.

    The constraint adds the curvature tr(dH Z dH (1 + H)^-1) to that of f.
    """
    vectors = dual.vectors
    edge = multiplier[:, None] / (4 + 4 * dual.values)[..., None, None]
    curvature = _curvature(problem, certificate) + edge + edge[:, ::-1].conj()
    conjugates = vectors.conj()
    curvature = vectors.mT[:, None] @ curvature @ conjugates[:, None]
    rotated = conjugates.mT @ gradient @ conjugates
    step = (vectors @ _conjugate_gradients(curvature, rotated - rotated.mT) @ vectors.mT).real
    # Antisymmetrising doubled the gradient, and doubles the step once more.
    return (step - step.mT) / 4


def _curvature(problem: HolevoProblem, certificate: Certificate) -> Array:
    """For each eigenvalue of H, the Gram matrix of the part of i t X that V cannot absorb."""
    commuted = problem.commute(certificate.primal.observables)
    if isinstance(problem, OneConstraintProblem):
        return resolvent_products(commuted, commuted, certificate.resolvents)
    count = commuted.shape[1]
    products = resolvent_products(
        commuted, np.concatenate([commuted, problem.amplitudes], axis=1), certificate.resolvents
    )
    own, shared = products[..., :count], products[..., count:]
    return own - shared @ np.linalg.solve(certificate.information, adjoint(shared))


def _conjugate_gradients(curvature: Array, right_side: Array) -> Array:
    """The antisymmetric A for which Q - Q^T is `right_side`, where row k of Q is A_k curvature_k."""
    points, count, _ = shape = right_side.shape
    diagonal = np.maximum(curvature.diagonal(axis1=2, axis2=3).real, EPS)
    preconditioner = flatten(1 / (diagonal + diagonal.mT))
    residual = flatten(right_side)
    direction = residual * preconditioner
    size = np.vecdot(residual, direction).real[:, None]
    enough = _RESIDUAL * size
    solution = np.zeros(residual.shape, complex)
    # Near the edge, rounding makes it take several times as many steps as there are unknowns.
    for _ in range(4 * count * (count - 1)):
        rows = (direction.reshape(points, count, 1, count) @ curvature).reshape(shape)
        image = flatten(rows - rows.mT)
        along_direction = np.vecdot(direction, image).real[:, None]
        # A point stands still once it has converged, or where rounding has made its curvature negative.
        moving = (size > enough) & (along_direction > 0)
        length = size / np.where(moving, along_direction, np.inf)
        solution += length * direction
        residual = residual - length * image
        preconditioned = residual * preconditioner
        previous = np.where(moving, size, np.inf)
        size = np.where(moving, np.vecdot(residual, preconditioned).real[:, None], 0)
        if not np.count_nonzero(size > enough):
            break
        direction = preconditioned + size / previous * direction
    return solution.reshape(shape)
