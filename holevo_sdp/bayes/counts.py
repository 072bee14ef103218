"""The outcome counts k that n copies of a classical state can show, and the best estimate from them.

Their chances are multinomial: P(k) = n! prod_m (P_m^k_m / k_m!).
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, pieces, reciprocal
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.models.inputs import as_finite_real

# Lower log chances add nothing to any sum, and products of their exponentials would be slow subnormal numbers.
_LEAST_LOG = -300

# The most count vectors, over all the numbers of copies, and the most counts in one table of them.
_MAX_COUNT_VECTORS, _MAX_COUNTS = 500_000, 2**25


@dataclass(frozen=True)
class PosteriorMean:
    """At N nodes: the prior's `weights`, the `target` less `offset`, and the outcomes' log chances `logs` (M, N).

    The target is (N,), or (N, K) for several wanted quantities.
    """

    weights: Array
    target: Array
    logs: Array
    offset: Array | float

    def __call__(self, counts: ArrayLike) -> Array:
        """The posterior mean of the target, given how often each outcome occurred, (..., M)."""
        counts = as_finite_real(counts, "counts").values
        if counts.shape[-1:] != self.logs.shape[:1] or counts.min() < 0:
            raise ModelError(f"counts must hold {len(self.logs)} numbers that are not negative, one for each outcome.")
        posterior = scipy.special.softmax(counts @ self.logs + np.log(self.weights), axis=-1)
        mean: Array = self.offset + posterior @ self.target
        return mean

    def errors(self, copies: int) -> tuple[float, Array]:
        """The mean square error, and the bias at the nodes, of one wanted quantity."""
        counts = count_vectors(copies, len(self.logs))
        total, bias = 0.0, np.zeros(len(self.target))
        for part in pieces(len(counts), len(self.target)):
            chances = multinomial_chances(counts[part], self.logs)
            estimates = chances @ (self.weights * self.target) * reciprocal(chances @ self.weights)
            misses = estimates[:, None] - self.target
            weighted_misses = np.multiply(chances, misses, out=chances)
            bias += weighted_misses.sum(0)
            total += np.einsum("kn,kn->n", weighted_misses, misses) @ self.weights
        return total, bias

    def gains(self, copies: int) -> Array:
        """(K, K): the second moments of the estimates, by which the mean square errors lie below the prior's."""
        counts, total = count_vectors(copies, len(self.logs)), np.zeros(self.target.shape[1:] * 2)
        weighted = self.weights[:, None] * np.column_stack([np.ones(len(self.weights)), self.target])
        for part in pieces(len(counts), len(self.target)):
            sums = multinomial_chances(counts[part], self.logs) @ weighted
            total += sums[:, 1:].T * reciprocal(sums[:, 0]) @ sums[:, 1:]
        return total


def require_countable(copies: list[int], outcomes: int) -> None:
    most = min(_MAX_COUNT_VECTORS, _MAX_COUNTS // outcomes)
    if sum(number_of_count_vectors(min(number, most), outcomes) for number in copies) > most:
        raise TooLargeError(
            f"{max(copies)} copies with {outcomes} outcomes give over {most:,} "
            "count vectors to sum. optimal_biased_bound is a lower bound for any number, and tight for many."
        )


def number_of_count_vectors(copies: int, outcomes: int) -> int:
    return math.comb(copies + outcomes - 1, min(copies, outcomes - 1))


def count_vectors(copies: int, outcomes: int) -> Array:
    """Every way to split `copies` among the outcomes, as rows."""
    # A tree with a level for each outcome but the last. A node has a child for each count that it has copies left for.
    left, levels = np.array([copies]), []
    for _ in range(outcomes - 1):
        parents = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parents)) - np.searchsorted(parents, parents)
        left = left[parents] - taken
        levels.append((parents, taken))
    # Each row is read from a leaf up to the root.
    rows, columns = np.arange(len(left)), [left]
    for parents, taken in reversed(levels):
        columns.append(taken[rows])
        rows = parents[rows]
    return np.array(columns, float).T


def log_chances(chances: Array) -> Array:
    """They stay finite, so that an impossible outcome with a count of 0 adds 0 to log P(k)."""
    return np.log(np.maximum(chances, np.finfo(float).tiny))


def multinomial_chances(counts: Array, logs: Array) -> Array:
    """P(k) (K, N), from the `counts` (K, M) and the outcomes' log chances (M, N) at N points."""
    log_orderings = scipy.special.gammaln(counts[0].sum() + 1) - scipy.special.gammaln(counts + 1).sum(1, keepdims=True)
    return np.exp(np.maximum(counts @ logs + log_orderings, _LEAST_LOG))
