"""The patterns of counts that many copies of a classical state can show."""

import math

import numpy as np
import scipy

from holevo_sdp.arrays import Array


def number_of_patterns(copies: int, outcomes: int) -> int:
    return math.comb(copies + outcomes - 1, min(copies, outcomes - 1))


def patterns(copies: int, outcomes: int) -> Array:
    """Every way to split `copies` among the outcomes, as rows."""
    left, choices = np.array([copies]), []
    for _ in range(outcomes - 1):
        parents = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parents)) - np.searchsorted(parents, parents)
        left = left[parents] - taken
        choices.append((parents, taken))
    rows, columns = np.arange(len(left)), [left]
    for parents, taken in reversed(choices):
        columns.append(taken[rows])
        rows = parents[rows]
    return np.array(columns, float).T


def pattern_chances(counts: Array, logs: Array) -> Array:
    """(patterns, N), from their `counts` (patterns, M) and the outcomes' log chances (M, N) at N points."""
    orders = scipy.special.gammaln(counts[0].sum() + 1) - scipy.special.gammaln(counts + 1).sum(1, keepdims=True)
    return np.exp(np.maximum(counts @ logs + orders, -300))
