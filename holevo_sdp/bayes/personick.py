"""Personick's bound: the least mean square error over all measurements, joint ones included.

For the copies' joint state rho, let rho_0 = int p rho and rho_1 = int p f rho. Measuring an observable S and reporting
its eigenvalue costs int p f^2 - 2 tr(rho_1 S) + tr(rho_0 S^2), which is least at

    rho_0 S + S rho_0 = 2 rho_1,   where it is   int p f^2 - tr(rho_1 S).

If rho is block diagonal so is S, and the blocks' traces add.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import EPS, Array, adjoint, pieces, projectors, read_only, reciprocal, tensor_power
from holevo_sdp.bayes.path import Accuracy, Path
from holevo_sdp.bayes.prior import PriorLike
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound
from holevo_sdp.bayes.setting import Function, Setting
from holevo_sdp.bayes.states import block_factors, converged, require_blocks, state_errors
from holevo_sdp.bounds.measurement import Measurement
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.mesh import ORDER, Mesh, nodes
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import require_size
from holevo_sdp.threads import one_thread

_MAX_NODES, _MAX_DIMENSION, _MAX_QUBITS, _MAX_PURE = 4096, 1024, 300, 10**6


@one_thread()  # it works on many small matrices
def personick_bound(
    family: Family, prior: PriorLike, *, copies: ArrayLike = 1, target: Function | None = None
) -> BayesBound:
    """The least mean square error of any estimator and any measurement, joint ones included.

    It is int p f^2 dx - tr(rho_1 S), where rho_0 S + S rho_0 = 2 rho_1, with rho_0 = int p rho dx and
    rho_1 = int p f rho dx for the joint state rho of the n copies.

    Parameters
    ----------
    family : Family
        The state of one copy as a function of one parameter x.
    prior : pair of floats, or distribution
        The density p: (a, b) for a uniform one, or a continuous scipy.stats distribution.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    target : callable, optional
        The function f(x) that is estimated. By default x itself.

    Returns
    -------
    BayesBound
        The `value` and an estimated bracket. Its `measurement` is that of S, whose `estimates` are the values to
        report, and whose `covariance` is their mean square error.

    Raises
    ------
    ModelError
        If an argument is invalid, or the model is not defined wherever the prior has weight.
        Also if the estimated quantity has no finite variance under the prior.
    TooLargeError
        Beyond 300 mixed qubits or a million copies, or else if the copies span over 1024 dimensions.
    ConvergenceError
        If the integration leaves a bracket wider than 1e-4 of the value. The error's `bound` holds that bracket.

    References
    ----------
    S. Personick, "Application of quantum estimation theory to analog communication over quantum channels",
    IEEE Trans. Inf. Theory 17, 240 (1971).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> family, prior, povm = hs.examples.noon()
    >>> print(f"{hs.bayes.personick_bound(family, prior, copies=5).value:.6f}")
    0.001436
    """
    setting = Setting(prior, copies, target)
    path = Path(family, setting.prior.centre)
    if setting.copies.max() > _MAX_PURE:
        raise TooLargeError(f"The limit is {_MAX_PURE:,} copies. optimal_biased_bound takes any number.")

    def evaluate(mesh: Mesh) -> tuple[Array, tuple[Array, Array, Array, Accuracy]]:
        p, f, _ = setting.values(mesh)
        weights, f = (p * mesh.weights).ravel(), f.ravel()
        factors, accuracy = path.factors(nodes(mesh.edges))
        if factors.shape[2] > 1:
            require_blocks(factors.shape[1], int(setting.copies.max()), _MAX_DIMENSION, _MAX_QUBITS)
        values = np.array([_least_error(factors, weights, f, int(number)) for number in setting.copies])
        return values, (factors, weights, f, accuracy)

    mesh, mesh_error = setting.resolving_states(path)
    most_cells = max(_MAX_NODES // ORDER, 2 * len(mesh.halves))
    _, values, change, (factors, weights, f, accuracy) = converged(setting, mesh, evaluate, most_cells)
    variance = float(weights @ f**2)
    error = change + mesh_error * values
    # The value is a difference from the prior's variance, and so has the rounding of that.
    rounding = 16 * EPS * variance
    widened = around(values, error + rounding + state_errors(accuracy, setting.copies, values, variance))
    build = partial(_measurement, factors, weights, f, setting.copies, setting.offset)
    return bayes_bound(
        "Personick", setting.shape, around(values, error), widened, variance=variance, build_measurement=build
    )


def _least_error(factors: Array, weights: Array, f: Array, copies: int) -> float:
    blocks: Iterable[Array]
    if factors.shape[2] == 1:
        blocks = [_pure_coordinates(factors[..., 0], weights, copies)[..., None]]
    else:
        blocks = block_factors(factors, copies)
    gain = 0.0
    for block in blocks:
        _, rho_1, S = _solve(block, weights, f)
        gain += np.vdot(rho_1, S).real
    return float(weights @ f**2 - gain)


def _pure_coordinates(kets: Array, weights: Array, copies: int) -> Array:
    """The copies' joint kets (N, R) in a basis of their span, by pivoted Cholesky on their overlaps.

    Only the R columns that it needs are ever formed, which LAPACK's version cannot offer.
    """
    rows = np.empty((min(len(kets), _MAX_DIMENSION), len(kets)), complex)
    residuals = np.ones(len(kets))  # each joint ket's squared distance from the span so far
    for rank in range(len(rows)):
        pivot = (weights * residuals).argmax()
        if weights[pivot] * residuals[pivot] <= 4 * copies * EPS * weights.max():
            return rows[:rank].T
        overlaps = (kets @ kets[pivot].conj()) ** copies
        rows[rank] = (overlaps - rows[:rank, pivot].conj() @ rows[:rank]) / residuals[pivot] ** 0.5
        residuals -= np.abs(rows[rank]) ** 2
        residuals[pivot] = 0
    if len(rows) < len(kets):
        raise TooLargeError(
            f"Over the prior, {copies} copies span more than {_MAX_DIMENSION} dimensions. optimal_biased_bound takes "
            "any number."
        )
    return rows.T


def _solve(factors: Array, weights: Array, f: Array) -> tuple[Array, Array, Array]:
    """The eigenvectors of rho_0, and in their basis rho_1 and S, for the states with these `factors` (N, d, r)."""
    moments = np.zeros((2, factors.shape[1], factors.shape[1]), complex)
    for part in pieces(len(factors), factors[0].size):
        columns = factors[part].swapaxes(0, 1)
        weighted = columns * np.array([weights[part], (weights * f)[part]])[:, None, :, None]
        moments += weighted.reshape(2, len(columns), -1) @ adjoint(columns.reshape(len(columns), -1))
    values, vectors = np.linalg.eigh(moments[0])
    rho_1 = adjoint(vectors) @ moments[1] @ vectors
    # In this basis S_jk = 2 (rho_1)_jk / (value_j + value_k). It is taken as zero on the kernel of rho_0.
    sums = values[:, None] + values
    sums[sums <= 4 * EPS * values[-1]] = 0
    return vectors, rho_1, 2 * rho_1 * reciprocal(sums)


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
    parts = projectors(bras), offset + estimates[:, None], chances.sum(0), np.array([[error]])
    return Measurement(*map(read_only, parts))
