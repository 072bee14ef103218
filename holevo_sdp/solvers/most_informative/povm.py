"""Rank-one measurements and their best estimators. The cost of any of them is an upper value.

A measurement is an isometry V (M, n), whose row m is the bra of effect m.
"""

from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, flatten, norm, normalised, projectors, real_view, squared_norm
from holevo_sdp.solvers.blocks import BlockProblem

# Outcomes are priced as if the kernel had this weight, so that no estimate magnifies the rounding of rho.
_KERNEL_POPULATION = 1e-14


class Outcomes(NamedTuple):
    """`bras` (M, n), locally unbiased `estimates` (M, K), and their variance."""

    bras: Array
    estimates: Array
    cost: float


class Levels:
    """All blocks as one matrix: descending `populations` (n,) of rho, `derivatives` (p, n, n) and `target` G (K, p)."""

    def __init__(self, problem: BlockProblem) -> None:
        populations = np.concatenate([np.pad(block.roots**2, (0, block.size - block.rank)) for block in problem.blocks])
        self._order = order = np.argsort(-populations, kind="stable")
        self.populations, self.target, self.count, self.size = (
            populations[order],
            problem.target,
            problem.count,
            len(order),
        )
        self.priced_populations = np.where(self.populations, self.populations, _KERNEL_POPULATION)
        slds = direct_sum([block.operators(block.scores) for block in problem.blocks]).take(order, 1).take(order, 2)
        self.slds, self.observables = slds, np.tensordot(self.target, slds, 1)
        # About the share of the shots that the least wanted quantity needs.
        self.least_share = max(float(norm(self.target).min()), 1e-6)
        self.derivatives = slds * (self.populations[:, None] + self.populations) / 2

    def in_blocks(self, outcomes: Outcomes) -> Outcomes:
        """With the levels back in the order of the problem's blocks."""
        return outcomes._replace(bras=outcomes.bras.take(np.argsort(self._order), 1))

    def statistics(self, bras: Array) -> tuple[Array, Array, Array]:
        """The probabilities (M,), their derivatives (p, M), and V D_j (p, M, n)."""
        images = bras @ self.derivatives
        return (
            np.abs(bras) ** 2 @ self.priced_populations + 1e-300,
            np.vecdot(real_view(images), real_view(bras)),
            images,
        )

    def outcomes(self, bras: Array) -> Outcomes:
        """With the estimator of least variance. The cost is infinite if none is unbiased."""
        probabilities, slopes, _ = self.statistics(bras)
        roots = np.sqrt(probabilities)
        scores = slopes / roots
        whitened = np.linalg.lstsq(scores, self.target.T, rcond=1e-10)[0]
        estimates, bias = whitened / roots[:, None], scores @ whitened - self.target.T
        is_unbiased = (squared_norm(bias.T) <= 1e-22 * squared_norm(self.target) + 1e-30).all()
        cost = np.abs(bras) ** 2 @ self.populations @ squared_norm(estimates)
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
        shares = scipy.optimize.nnls(moments, moments.sum(1), maxiter=50 * len(bras))[0]
        fewer = self.outcomes(isometry((np.sqrt(shares)[:, None] * bras)[shares > 0]))
        return fewer if fewer.cost <= cost * (1 + 1e-9) else outcomes


def direct_sum(blocks: list[Array]) -> Array:
    """Of stacks (count, n_b, n_b)."""
    if len(blocks) == 1:
        return blocks[0]
    return np.array([scipy.linalg.block_diag(*parts) for parts in zip(*blocks, strict=True)])


def isometry(rows: Array) -> Array:
    """Gram-Schmidt on the columns, so that a level is only ever mixed with heavier ones.

    An outcome with a large estimate must stay almost clear of the heavy levels. The nearest isometry would spoil that.
    """
    columns, triangle = np.linalg.qr(rows)
    unflipped: Array = columns * np.copysign(1, triangle.diagonal().real)
    return unflipped


def overlaps(rows: Array, populations: Array) -> Array:
    """Of each pair of rows, plainly and as these `populations` see them, on average. Parallel rows have 1.

    Two rows that are close to one vector of the kernel can still stand for very different estimates.
    """
    both = normalised(np.hstack([normalised(rows), normalised(rows * np.sqrt(populations))]))
    products: Array = both @ adjoint(both)
    return products


def are_new(rows: Array, populations: Array) -> Array:
    """Which rows point away from all earlier ones."""
    is_new: Array = np.triu(np.abs(overlaps(rows, populations)) ** 2, 1).max(0) < 1 - 1e-3
    return is_new


def merged(bras: Array, populations: Array) -> Array:
    """Without negligible rows, and with nearly parallel ones joined."""
    sizes = squared_norm(bras)
    order = np.argsort(-sizes)[: np.count_nonzero(sizes > 1e-9)]
    sizes, products = sizes[order], overlaps(bras[order], populations)
    leaders, groups = np.unique((np.abs(products) ** 2 > 1 - 1e-4).argmax(0), return_inverse=True)
    members = (groups == np.arange(len(leaders))[:, None]) * sizes
    return isometry((members * products[leaders]) @ normalised(bras[order]) / np.sqrt(members.sum(1, keepdims=True)))
