"""Local descent of a measurement's cost, by L-BFGS over isometries.

The cost is the maximum over multipliers a of 2 tr(a G^T) - tr(a F a^T), with F the Fisher matrix of the outcomes.
With nuisance parameters the best F can be singular. A proximal term in a smooths that, and leaves the limit alone.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, hermitian_part, real_view, squared_norm
from holevo_sdp.solvers.most_informative.certificate import Pencil
from holevo_sdp.solvers.most_informative.povm import Levels, isometry, merged

_PROXIMITY, _LEGS, _STEPS = 3e-3, 4, 150


class Iterate(NamedTuple):
    """A measurement with its `multipliers` a, the squares (M,) of its estimates, and half the cost's gradient."""

    bras: Array
    multipliers: Array
    squares: Array
    gradient: Array
    cost: float

    @property
    def prices(self) -> Array:
        """T, the multiplier of the constraint that the effects sum to 1.

        Either triangle of -V^H gradient would give it at the optimum. Before that, large estimates spoil the lower one.
        """
        half = adjoint(self.bras) @ self.gradient * _upper_half(self.bras.shape[1])
        return hermitian_part(-2 * half)


@cache
def _upper_half(size: int) -> Array:
    return np.tri(size).T - np.eye(size) / 2


def evaluate(levels: Levels, bras: Array, centre: Array) -> Iterate:
    probabilities, slopes, images = levels.statistics(bras)
    proximity = _PROXIMITY * levels.least_share
    scores, pull = slopes / probabilities, levels.target + proximity * centre
    information = scores @ slopes.T
    information.flat[:: len(information) + 1] += proximity
    multipliers = np.linalg.solve(information, pull.T).T
    estimates = multipliers @ scores
    squares = squared_norm(estimates.T)
    gradient = bras * np.outer(squares, levels.priced_populations)
    gradient -= ((estimates.T @ (2 * multipliers))[:, None] @ real_view(images).swapaxes(0, 1))[:, 0].view(complex)
    return Iterate(bras, multipliers, squares, gradient, float(np.vdot(multipliers, pull)))


def descend(levels: Levels, bras: Array, centre: Array, tol: float) -> Iterate:
    """From the isometry `bras`, and the last multipliers as the `centre` of the proximal term."""
    for _ in range(_LEGS):
        point, steps = _leg(levels, evaluate(levels, merged(bras, levels.populations), centre), centre)
        moved = np.abs(point.multipliers - centre).max()
        bras, centre = point.bras, point.multipliers
        if steps < _STEPS and moved * _PROXIMITY < tol / 100:
            break
    return point


def _leg(levels: Levels, start: Iterate, centre: Array) -> tuple[Iterate, int]:
    # Row m has the curvature |x_m|^2 rho + T, and these coordinates make that the identity.
    pencil = Pencil(levels, start.multipliers, start.prices, pad=1e-2)
    basis, inverse = pencil.basis, adjoint(pencil.basis)
    scales = (1 + np.outer(start.squares, pencil.populations)) ** -0.5

    def rows(coordinates: Array) -> Array:
        unscaled: Array = (coordinates.view(complex).reshape(scales.shape) * scales) @ inverse
        return unscaled

    def objective(coordinates: Array) -> tuple[float, Array]:
        """Of the `isometry` V = Z R^-1, where R^H R = Z^H Z."""
        free = rows(coordinates)
        undo = scipy.linalg.lapack.ztrtri(scipy.linalg.lapack.zpotrf(adjoint(free) @ free)[0])[0]
        point = evaluate(levels, free @ undo, centre)
        gradient = point.gradient + point.bras @ point.prices
        return point.cost, real_view(gradient @ (adjoint(undo) @ basis) * (2 * scales)).ravel()

    origin = real_view(np.linalg.solve(inverse.T, start.bras.T).T / scales).ravel()
    options: Any = {"maxiter": _STEPS, "maxfun": 2 * _STEPS, "ftol": 1e-16, "gtol": 1e-11}
    result = scipy.optimize.minimize(objective, origin, jac=True, method="L-BFGS-B", options=options)
    return evaluate(levels, isometry(rows(result.x)), centre), result.nit
