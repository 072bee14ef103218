"""Personick's bound: the least mean square error over all measurements, joint ones included."""

from functools import partial
from typing import Any

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, pieces, projectors, read_only, reciprocal, tensor_power
from holevo_sdp.bayes.mesh import ORDER, Mesh, nodes
from holevo_sdp.bayes.path import Path
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound
from holevo_sdp.bayes.setting import Setting, Target
from holevo_sdp.bayes.states import block_factors, converged, require_blocks, state_errors
from holevo_sdp.bounds.measurement import Measurement
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.models.inputs import require_size

_MAX_NODES, _MAX_DIMENSION, _MAX_QUBITS, _MAX_PURE = 4096, 1024, 300, 10**6


def personick_bound(family: Any, prior: Any, *, copies: Any = 1, target: Target = None) -> BayesBound:
    """The least mean square error of any measurement and estimator, int p f^2 - tr(G1 S).

    Here G0 = int p rho, G1 = int p f rho and G0 S + S G0 = 2 G1, for the joint state rho of the copies. The result's
    `measurement` is that of S. Its `estimates` are the values to report, and its `covariance` their mean square error.
    The arguments are those of `optimal_biased_bound`.

    Raises:
        TooLargeError: beyond 300 mixed qubits, or else if the copies span over 1024 dimensions.
    """
    setting = Setting(prior, copies, target)
    path = Path(family, setting.prior.centre)
    if setting.copies.max() > _MAX_PURE:
        raise TooLargeError(f"The limit is {_MAX_PURE:,} copies. optimal_biased_bound takes any number.")

    def evaluate(mesh: Mesh) -> tuple[Array, tuple[Array, Array, Array]]:
        density, f, _ = setting.values(mesh)
        factors, weights = path.factors(nodes(mesh.edges)), (density * mesh.weights).ravel()
        if factors.shape[2] > 1:
            require_blocks(factors.shape[1], int(setting.copies.max()), _MAX_DIMENSION, _MAX_QUBITS)
        sample = factors, weights, f.ravel()
        return np.array([_least_error(*sample, int(number)) for number in setting.copies]), sample

    mesh, share = setting.scanned(path.signatures).resolved(path.signatures)
    most = max(_MAX_NODES // ORDER, 2 * len(mesh.halves))
    _, values, change, (factors, weights, f) = converged(setting, mesh, evaluate, most)
    variance, error = float(weights @ f**2), change + share * values
    # The value is a difference from the prior's variance, and so has the rounding of that.
    widened = around(values, error + 16 * EPS * variance + state_errors(path, setting, values, variance))
    build = partial(_measurement, factors, weights, f, setting.copies, setting.offset)
    return bayes_bound(
        "Personick", setting.shape, around(values, error), widened, variance=variance, build_measurement=build
    )


def _least_error(factors: Array, weights: Array, f: Array, copies: int) -> float:
    if factors.shape[2] == 1:
        blocks: Any = [_pure_coordinates(factors[..., 0], weights, copies)[..., None]]
    else:
        blocks = block_factors(factors, copies)
    gains = (np.vdot(*_solve(block, weights, f)[1:]).real for block in blocks)
    return float(weights @ f**2 - sum(gains))


def _pure_coordinates(kets: Array, weights: Array, copies: int) -> Array:
    """The copies' joint kets (N, R) in a basis of their span, by pivoted Cholesky on their overlaps.

    Only the R columns that it needs are ever formed, which LAPACK's version cannot offer.
    """
    rows, rest = np.empty((min(len(kets), _MAX_DIMENSION), len(kets)), complex), np.ones(len(kets))
    for rank in range(len(rows)):
        pivot = (weights * rest).argmax()
        if weights[pivot] * rest[pivot] <= 4 * copies * EPS * weights.max():
            return rows[:rank].T
        overlaps = (kets @ kets[pivot].conj()) ** copies
        rows[rank] = (overlaps - rows[:rank, pivot].conj() @ rows[:rank]) / rest[pivot] ** 0.5
        rest -= np.abs(rows[rank]) ** 2
        rest[pivot] = 0
    if len(rows) < len(kets):
        raise TooLargeError(
            f"Over the prior, {copies} copies span more than {_MAX_DIMENSION} dimensions. optimal_biased_bound takes "
            "any number."
        )
    return rows.T


def _solve(factors: Array, weights: Array, f: Array) -> tuple[Array, Array, Array]:
    """The eigenvectors of G0, and in their basis G1 and S, for the states with these `factors` (N, d, r)."""
    moments = np.zeros((2, factors.shape[1], factors.shape[1]), complex)
    for part in pieces(len(factors), factors[0].size):
        columns = factors[part].swapaxes(0, 1)
        weighted = columns * np.array([weights[part], (weights * f)[part]])[:, None, :, None]
        moments += weighted.reshape(2, len(columns), -1) @ adjoint(columns.reshape(len(columns), -1))
    values, vectors = np.linalg.eigh(moments[0])
    first, sums = adjoint(vectors) @ moments[1] @ vectors, values[:, None] + values
    return vectors, first, 2 * first * reciprocal(sums * (sums > 4 * EPS * values[-1]))


def _measurement(factors: Array, weights: Array, f: Array, copies: Array, offset: float) -> Measurement:
    if len(copies) > 1:
        raise ModelError("Each number of copies has its own measurement. Ask for one number at a time.")
    count = int(copies[0])
    require_size("The effects", (factors.shape[1] ** min(count, 32),) * 3, "The bound's value does not need them.")
    joint = tensor_power(factors, count)
    basis, _, observable = _solve(joint, weights, f)
    estimates, vectors = np.linalg.eigh(observable)
    bras = adjoint(basis @ vectors)
    chances = weights[:, None] * (np.abs(bras @ joint) ** 2).sum(2)
    error = np.vdot(chances, (estimates - f[:, None]) ** 2)
    return Measurement(
        *map(read_only, (projectors(bras), offset + estimates[:, None], chances.sum(0), np.array([[error]])))
    )
