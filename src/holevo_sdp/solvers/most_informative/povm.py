"""Rank-one measurements and their best estimators. The cost of any of them is an upper value.

A measurement is an isometry V (M, n), whose row m is the bra of effect m.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls

from holevo_sdp.arrays import Array, adjoint, flatten, real_view, squared_norm
from holevo_sdp.solvers.blocks import Problem

# Outcomes are priced as if every level had at least this weight, so that no estimate magnifies the rounding of rho.
_LEAST_WEIGHT = 1e-14


class Outcomes(NamedTuple):
    """`bras` (M, n), locally unbiased `estimates` (M, K), and their variance."""

    bras: Array
    estimates: Array
    cost: float


class Levels:
    """All blocks as one matrix: `weights` (n,) of rho, whitened `derivatives` (p, n, n) and `target` G (K, p)."""

    def __init__(self, weights: Array, derivatives: Array, target: Array) -> None:
        self.weights, self.derivatives, self.target = weights, derivatives, target
        self.count, self.size = len(target), len(weights)

    @classmethod
    def of(cls, problem: Problem) -> Self:
        weights = np.concatenate([np.pad(block.roots**2, (0, block.size - block.rank)) for block in problem.blocks])
        slds = direct_sum([block.operators(block.scores) for block in problem.blocks])
        return cls(weights, slds * (weights[:, None] + weights) / 2, problem.target)

    @cached_property
    def priced_weights(self) -> Array:
        return np.where(self.weights, self.weights, _LEAST_WEIGHT)

    def statistics(self, bras: Array) -> tuple[Array, Array, Array]:
        """The probabilities (M,), their derivatives (p, M), and V D_j (p, M, n)."""
        images = bras @ self.derivatives
        return np.abs(bras) ** 2 @ self.priced_weights + 1e-300, np.vecdot(real_view(images), real_view(bras)), images

    def outcomes(self, bras: Array) -> Outcomes:
        """With the estimator of least variance. The cost is infinite if none is unbiased."""
        probabilities, slopes, _ = self.statistics(bras)
        roots = np.sqrt(probabilities)
        scores = slopes / roots
        whitened = np.linalg.lstsq(scores, self.target.T, rcond=1e-10)[0]
        estimates, bias = whitened / roots[:, None], scores @ whitened - self.target.T
        is_unbiased = (squared_norm(bias.T) <= 1e-22 * squared_norm(self.target) + 1e-30).all()
        cost = np.abs(bras) ** 2 @ self.weights @ squared_norm(estimates)
        return Outcomes(bras, estimates, float(cost) if is_unbiased else np.inf)

    def pruned(self, outcomes: Outcomes) -> Outcomes:
        """At most n^2 + K p + 1 of the outcomes, reweighted to the same sum, responses and cost (Caratheodory)."""
        bras, estimates, cost = outcomes
        if len(bras) <= self.size**2 + 1:
            return outcomes
        probabilities, slopes, _ = self.statistics(bras)
        effects, responses = projectors(bras), estimates[:, :, None] * slopes.T[:, None]
        variances = probabilities * squared_norm(estimates)
        moments = np.column_stack([flatten(effects.real + effects.imag), flatten(responses), variances]).T
        shares = nnls(moments, moments.sum(1), maxiter=50 * len(bras))[0]
        fewer = self.outcomes(isometry((np.sqrt(shares)[:, None] * bras)[shares > 0]))
        return fewer if fewer.cost <= cost * (1 + 1e-9) else outcomes


def direct_sum(blocks: list[Array]) -> Array:
    """Of stacks (count, n_b, n_b)."""
    return np.array([block_diag(*parts) for parts in zip(*blocks, strict=True)])


def projectors(bras: Array) -> Array:
    effects: Array = bras.conj()[..., None] * bras[..., None, :]
    return effects


def isometry(rows: Array) -> Array:
    """The nearest one."""
    left, _, right = np.linalg.svd(rows, full_matrices=False)
    nearest: Array = left @ right
    return nearest


def merged(bras: Array) -> Array:
    """Without weightless rows, and with nearly parallel ones joined."""
    weights = squared_norm(bras)
    order = np.argsort(-weights)[: np.count_nonzero(weights > 1e-9)]
    weights, units = weights[order], bras[order] / np.sqrt(weights[order, None])
    overlaps = units @ adjoint(units)
    leaders = (np.abs(overlaps) ** 2 > 1 - 1e-4).argmax(0)
    members = (leaders == np.unique(leaders)[:, None]) * weights
    return isometry((members * overlaps[np.unique(leaders)]) @ units / np.sqrt(members.sum(1, keepdims=True)))
