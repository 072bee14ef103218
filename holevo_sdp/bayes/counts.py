"""The outcome counts k that n copies of a classical state can show, and their multinomial chances

P(k) = n! prod_m (P_m^k_m / k_m!).
"""

import math

import numpy as np
import scipy

from holevo_sdp.arrays import Array

# Lower log chances add nothing to any sum, and products of their exponentials would be slow subnormal numbers.
_LEAST_LOG = -300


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
