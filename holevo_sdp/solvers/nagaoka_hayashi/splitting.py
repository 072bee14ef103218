"""Douglas-Rachford splitting with Anderson acceleration. It takes hundreds of steps, each one eigendecomposition.

In the units of `scaling`, the programme is to minimise tr(cost primal) over matrices that are positive and lie in an
affine set: L is symmetric, Y is Hermitian and unbiased, and the lower right corner is diag(v^-2). The optimal primal
and dual matrices are positive and orthogonal, so one Hermitian matrix z for each block holds both:

    primal = the positive part of z,      dual = primal - z,
    residual(z) = (the projection of primal + dual - cost onto the affine set) - primal.

The residual vanishes exactly at the optimum, and the plain iteration z <- z + residual(z) converges to it.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, norm
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket, stacked, symmetric_part
from holevo_sdp.solvers.nagaoka_hayashi.scaling import Scales, balanced

# Anderson acceleration remembers this many steps, each at the price of two copies of z.
_MEMORY = 15

# Successive steps are nearly parallel, so their Gram matrix gets a ridge of this share of its trace.
_RIDGE = 1e-10

# An accelerated step is discarded if the residual grows by this factor, which a plain step never lets it do.
_MOST_GROWTH = 2

# A certificate costs several steps. One is due after so many, and then after the larger of a number and a fifth more.
_FIRST_CHECK, _CHECK_INTERVAL, _CHECK_DIVISOR = 20, 30, 5

# An early check waits until the residual has fallen to this share, so that a nearly closed gap does not ask for many.
_LEAST_FALL = 0.7


class _Point(NamedTuple):
    """`z` and its `residual`, each packed into one real vector, and every block's `primal` and `dual` matrix."""

    z: Array
    residual: Array
    primal: list[Array]
    dual: list[Array]


class _Anderson:
    """The latest steps dz_i, and the changes dr_i of the residual r that they caused.

    The next step is r - sum_i c_i (dz_i + dr_i), where c minimises |r - sum_i c_i dr_i|. The arrays are large, so the
    newest entry overwrites the oldest in place.
    """

    def __init__(self, length: int) -> None:
        self._residual_changes = np.empty((_MEMORY, length))
        self._total_changes = np.empty((_MEMORY, length))
        self._gram = np.empty((_MEMORY, _MEMORY))
        self._recorded = 0

    @property
    def used(self) -> int:
        return min(self._recorded, _MEMORY)

    def step(self, residual: Array) -> Array:
        used = self.used
        gram = self._gram[:used, :used]
        if gram.trace() == 0:
            return residual
        ridge = _RIDGE * gram.trace() * np.eye(used)
        coefficients = np.linalg.solve(gram + ridge, self._residual_changes[:used] @ residual)
        return residual - coefficients @ self._total_changes[:used]

    def record(self, step: Array, residual_change: Array) -> None:
        slot = self._recorded % _MEMORY
        self._recorded += 1
        self._residual_changes[slot] = residual_change
        self._total_changes[slot] = step + residual_change
        products = self._residual_changes[: self.used] @ residual_change
        self._gram[slot, : self.used] = products
        self._gram[: self.used, slot] = products

    def forget(self) -> None:
        self._recorded = 0


def tighten(bracket: NagaokaHayashiBracket, tol: float, most_steps: int) -> NagaokaHayashiBracket:
    """The bracket once its relative width is `tol`, or after `most_steps`."""
    scaled, scales = balanced(bracket.problem)
    point = _evaluate(scaled, scales, _start(bracket.problem, scales))
    anderson = _Anderson(len(point.z))
    next_check, residual_to_check = _FIRST_CHECK, -np.inf
    # The progress bar gets a bare iterator, because the most steps are no estimate of their number.
    for steps in tracked(iter(range(1, most_steps + 1)), "Nagaoka-Hayashi"):
        residual_norm = float(norm(point.residual))
        is_last = steps == most_steps
        if is_last or steps >= next_check or residual_norm <= residual_to_check:
            guesses = list(map(Scales.guess, scales, point.primal, point.dual))
            bracket = bracket.tightened(guesses, "splitting")
            if is_last or bracket.gap <= tol:
                break
            next_check = steps + max(_CHECK_INTERVAL, steps // _CHECK_DIVISOR)
            # The gap falls roughly in proportion to the residual.
            residual_to_check = residual_norm * min(tol / bracket.gap, _LEAST_FALL)

        step = anderson.step(point.residual)
        following = _evaluate(scaled, scales, point.z + step)
        if anderson.used > 0 and norm(following.residual) > _MOST_GROWTH * residual_norm:
            anderson.forget()
            step = point.residual
            following = _evaluate(scaled, scales, point.z + step)
        anderson.record(step, following.residual - point.residual)
        point = following
    return bracket


def _start(problem: BlockProblem, scales: list[Scales]) -> Array:
    """z for the SLD observables Y, with L = Y Y^H, S = 1 and W = Y."""
    matrices = []
    for sld, block_scales in zip(problem.combine(problem.target), scales, strict=True):
        Y, d = stacked(sld), block_scales.d[:, None]
        primal_root = np.vstack([Y, np.eye(Y.shape[1])]) / d
        dual_root = np.vstack([np.eye(len(Y)), -adjoint(Y)]) * d
        matrices.append(primal_root @ adjoint(primal_root) - dual_root @ adjoint(dual_root))
    return _packed(matrices)


def _evaluate(scaled: BlockProblem, scales: list[Scales], z: Array) -> _Point:
    matrices = _unpacked(z, scales)
    primal = list(map(_positive_part, matrices))
    dual = list(map(np.subtract, primal, matrices))
    reflected = list(map(np.add, primal, dual))
    projected = _affine_step(scaled, scales, reflected)
    residual = _packed(list(map(np.subtract, projected, primal)))
    return _Point(z, residual, primal, dual)


def _positive_part(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    is_positive = values > 0
    root = vectors[:, is_positive] * np.sqrt(values[is_positive])
    return root @ adjoint(root)


def _affine_step(scaled: BlockProblem, scales: list[Scales], matrices: list[Array]) -> list[Array]:
    """Subtract the cost from each block's matrix, and project them all onto the affine set."""
    orders = [block_scales.order for block_scales in scales]
    observables = scaled.feasible([matrix[:order, order:] for matrix, order in zip(matrices, orders, strict=True)])
    projections = []
    for matrix, order, rows, (u, v) in zip(matrices, orders, observables, scales, strict=True):
        projection = np.empty_like(matrix)
        projection[:order, :order] = symmetric_part(matrix[:order, :order], scaled.count)
        projection[:order, order:] = stacked(rows)
        projection[order:, :order] = adjoint(stacked(rows))
        projection[order:, order:] = np.diag(v**-2)
        # The cost is symmetric, so it can be subtracted after the projection.
        diagonal = np.arange(order)
        projection[diagonal, diagonal] -= u.ravel() ** 2
        projections.append(projection)
    return projections


def _packed(matrices: list[Array]) -> Array:
    """Hermitian matrices as one real vector, Re + Im. That keeps their inner product."""
    return np.concatenate([(matrix.real + matrix.imag).ravel() for matrix in matrices])


def _unpacked(vector: Array, scales: list[Scales]) -> list[Array]:
    matrices, start = [], 0
    for block_scales in scales:
        order = block_scales.order + len(block_scales.v)
        half = vector[start : start + order**2].reshape(order, order) * (0.5 + 0.5j)
        matrices.append(half + adjoint(half))
        start += order**2
    return matrices
