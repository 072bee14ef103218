"""Rank-one measurements and their best estimators. The cost of any of them is an upper value.

A measurement is an isometry V (M, n), whose row m is the bra of effect m. With <.> the mean in that row's vector,
outcome m has the probability p_m = <rho> and the slopes d_jm = <D_j>. If it reports the estimates x_m (K,), then

    cost = sum_m p_m |x_m|^2,      and the estimator is unbiased if  sum_m x_km d_jm = G_kj.
"""

from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, flatten, norm, normalised, projectors, real_view, reciprocal, squared_norm
from holevo_sdp.solvers.blocks import BlockProblem

# Costs that differ by less than this share count as equal, because the estimator's rounding can move them so far.
COST_ROUNDING = 1e-9

# Estimates are chosen as if the kernel had this weight, so that none magnifies the rounding of rho.
_KERNEL_POPULATION = 1e-14

# This is added to every probability, so that a row of zeros gets the estimate 0 and not 0/0.
_LEAST_PROBABILITY = 1e-300

# The estimator ignores directions that the outcomes see by less than this share, as it would magnify their rounding.
_LEAST_SINGULAR_VALUE = 1e-10

# A bias is rounding if it is below the first share of its own row of G, or below the second of all G, whose norm is 1.
_RELATIVE_BIAS, _ABSOLUTE_BIAS = 1e-11, 1e-15

# Pruning has many equal solutions, so its least squares get more steps for each outcome than scipy's three.
_PRUNING_STEPS = 50

# A row whose squared overlap with another is within this of 1 adds nothing that a descent could not reach from there.
_NEW_ROW_DISTANCE = 1e-3

# Rows whose squared overlap is within this of 1 are joined, because trading weight between them slows a descent.
_MERGE_DISTANCE = 1e-4

# An effect of less trace than this is one that a descent was removing, and it is dropped.
_LEAST_EFFECT = 1e-9


class Outcomes(NamedTuple):
    """`bras` (M, n), locally unbiased `estimates` (M, K), and their variance."""

    bras: Array
    estimates: Array
    cost: float


class Levels:
    """The blocks of a problem as one matrix of `size` n, in the eigenbasis of rho with the heaviest level first.

    populations: the eigenvalues (n,) of rho. floored_populations: the same, with a tiny weight on the kernel.
    derivatives: D (p, n, n). slds: their SLDs (p, n, n). observables: the SLD observables (K, n, n).
    target: G (K, p), for a `count` K of wanted quantities. direction: that of the problem's one constraint, or None.
    """

    def __init__(self, problem: BlockProblem) -> None:
        populations = np.concatenate([np.pad(block.roots**2, (0, block.size - block.rank)) for block in problem.blocks])
        slds = direct_sum([block.operators(block.scores) for block in problem.blocks])
        self._order = np.argsort(-populations, kind="stable")
        self.size = len(populations)
        self.count = problem.count
        self.target, self.direction = problem.target, problem.direction
        self.populations = populations[self._order]
        self.floored_populations = np.where(self.populations > 0, self.populations, _KERNEL_POPULATION)
        self.slds = slds.take(self._order, 1).take(self._order, 2)
        self.observables = np.tensordot(self.target, self.slds, 1)
        self.derivatives = self.slds * (self.populations[:, None] + self.populations) / 2

    @property
    def is_full_rank(self) -> bool:
        return bool(self.populations.all())

    def from_blocks(self, bras: Array) -> Outcomes:
        """The `outcomes` of bras whose levels are in the order of the problem's blocks."""
        return self.outcomes(bras.take(self._order, 1))

    def in_blocks(self, outcomes: Outcomes) -> Outcomes:
        """With the levels back in the order of the problem's blocks."""
        return outcomes._replace(bras=outcomes.bras.take(np.argsort(self._order), 1))

    def statistics(self, bras: Array) -> tuple[Array, Array, Array]:
        """The probabilities (M,), their slopes (p, M), and the products V D_j (p, M, n) found on the way."""
        probabilities = np.abs(bras) ** 2 @ self.floored_populations + _LEAST_PROBABILITY
        products = bras @ self.derivatives
        slopes = np.vecdot(real_view(products), real_view(bras))
        return probabilities, slopes, products

    def outcomes(self, bras: Array) -> Outcomes:
        """With the estimator of least variance. The cost is infinite if none is unbiased.

        In z_m = sqrt(p_m) x_m the cost is |z|^2, so this is the least-norm solution of the condition for no bias.
        """
        probabilities, slopes, _ = self.statistics(bras)
        roots = np.sqrt(probabilities)
        constraints = slopes / roots
        if self.direction is None:
            z = np.linalg.lstsq(constraints, self.target.T, rcond=_LEAST_SINGULAR_VALUE)[0]
            bias = (constraints @ z).T - self.target
        else:
            unscaled = (self.direction @ constraints).T
            z = unscaled * np.vdot(self.direction, self.target) * reciprocal(squared_norm(unscaled.ravel()))
            bias = self.target * (not z.any())
        estimates = z / roots[:, None]

        allowed_bias = np.hypot(_RELATIVE_BIAS * norm(self.target), _ABSOLUTE_BIAS)
        if not (norm(bias) <= allowed_bias).all():
            return Outcomes(bras, estimates, np.inf)
        true_probabilities = np.abs(bras) ** 2 @ self.populations
        return Outcomes(bras, estimates, float(true_probabilities @ squared_norm(estimates)))

    def best_multipliers(self, fisher: Array, target: Array) -> Array:
        """The a (K, p) that maximises 2 tr(a G^T) - tr(a J a^T), for J = `fisher` and G = `target`."""
        if self.direction is None:
            return np.linalg.solve(fisher, target.T).T
        return self.direction * np.vdot(self.direction, target) / np.vdot(self.direction @ fisher, self.direction)

    def pruned(self, outcomes: Outcomes) -> Outcomes:
        """At most n^2 + K p + 1 of the outcomes, reweighted to the same sum, responses and cost (Caratheodory)."""
        bras, estimates, cost = outcomes
        if len(bras) <= self.size**2 + 1:
            return outcomes
        probabilities, slopes, _ = self.statistics(bras)
        effects = projectors(bras)
        responses = estimates[:, :, None] * slopes.T[:, None]
        variances = probabilities * squared_norm(estimates)
        # Each outcome has a column, and non-negative least squares uses no more columns than there are rows.
        terms = np.column_stack([flatten(effects.real + effects.imag), flatten(responses), variances]).T
        weights = scipy.optimize.nnls(terms, terms.sum(1), maxiter=_PRUNING_STEPS * len(bras))[0]
        reweighted = np.sqrt(weights)[:, None] * bras
        fewer = self.outcomes(isometry(reweighted[weights > 0]))
        if fewer.cost <= cost * (1 + COST_ROUNDING):
            return fewer
        return outcomes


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
    return columns * np.copysign(1, triangle.diagonal().real)


def mixture(bras: Array, other_bras: Array, share: float) -> Array:
    """The measurement that uses the other one on this `share` of the shots."""
    return np.vstack([(1 - share) ** 0.5 * bras, share**0.5 * other_bras])


def are_new(rows: Array, populations: Array) -> Array:
    """Which rows point away from all earlier ones."""
    with_earlier = np.triu(np.abs(_overlaps(rows, populations)) ** 2, 1)
    return with_earlier.max(0) < 1 - _NEW_ROW_DISTANCE


def merged(bras: Array, populations: Array) -> Array:
    """Without negligible rows, and with nearly parallel ones joined."""
    traces = squared_norm(bras)
    largest_first = np.argsort(-traces)[: np.count_nonzero(traces > _LEAST_EFFECT)]
    bras, traces = bras[largest_first], traces[largest_first]

    # Each row joins the group that is led by the largest row parallel to it, which may be itself.
    overlaps = _overlaps(bras, populations)
    is_parallel = np.abs(overlaps) ** 2 > 1 - _MERGE_DISTANCE
    leaders, groups = np.unique(is_parallel.argmax(0), return_inverse=True)
    is_member = groups == np.arange(len(leaders))[:, None]
    weights = np.where(is_member, traces, 0)

    # A group keeps its trace and takes its mean direction. The overlap with the leader aligns the members' phases.
    sums = (weights * overlaps[leaders]) @ normalised(bras)
    return isometry(sums / np.sqrt(weights.sum(1, keepdims=True)))


def _overlaps(rows: Array, populations: Array) -> Array:
    """The mean of two overlaps of each pair of rows: the plain one, and the one weighted by these `populations`.

    Parallel rows have modulus 1. The plain overlap is not enough, because two rows that are close to one vector of the
    kernel can still stand for very different estimates.
    """
    plain, weighted = normalised(rows), normalised(rows * np.sqrt(populations))
    both = normalised(np.hstack([plain, weighted]))
    return both @ adjoint(both)
