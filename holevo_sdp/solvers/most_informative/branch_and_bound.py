"""An upper bound on kappa = max |M(u, s)|^2, in the letters of `certificate`, which proves a lower value.

The directions u and the range of s are covered by cells. If the maximum lies in a cell, then the centre shows a known
share of it, which tends to 1 as the cell shrinks:

    |M(centre)| >= share sqrt(kappa),    so    kappa <= max over the cells of |M(centre)|^2 / share^2.

Cells whose bound is too large are halved along every axis. The inequality holds whenever the halving stops.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, norm, normalised
from holevo_sdp.solvers.most_informative.certificate import DualPoint

# The half-width of the first cells in t. Across it s changes by a factor of about 2, which keeps their share useful.
_FIRST_HALF_WIDTH = 0.75

# Bounds only tend to kappa, so they may stop this share of the tolerance above the largest |M|^2 that was seen.
_TOLERANCE_SHARE = 0.1

# If the goal is out of reach they may stop further above, by this share of the miss, which saves cells for a next try.
_MISS_SHARE = 0.25

# One round of halving takes at most this share of the cells that are left, so that its worst can be halved again.
_LEVEL_SHARE = 0.7


class Proof(NamedTuple):
    """A proved `lower` value, and the number of `cells` that it took.

    No number of cells could prove more than `ceiling` from the same dual point, because of the bras in `witnesses`.
    """

    lower: float
    ceiling: float
    witnesses: Array
    cells: int


class _Cells(NamedTuple):
    """Boxes in K coordinates, with their `centres` (., K) and common `half_widths` (K,).

    The first coordinate is t = asinh(s / sqrt(q_min)), for the least positive q. It is logarithmic in s, but reaches 0.
    The others place u on a face of the cube [-1, 1]^K, where the entry that `faces` (.,) names is 1. The opposite faces
    are not needed, because -u has the same |M|.
    """

    faces: Array
    centres: Array
    half_widths: Array

    def on_cube(self) -> Array:
        """The centres' directions (., K), not yet normalised."""
        count = len(self.half_widths)
        on_first_face = np.column_stack([np.ones(len(self.centres)), self.centres[:, 1:]])
        rolled_axes = (np.arange(count) - self.faces[:, None]) % count
        return np.take_along_axis(on_first_face, rolled_axes, 1)

    def halved(self, chosen: Array) -> "_Cells":
        """The 2^K parts of each chosen cell."""
        count = len(self.half_widths)
        half_widths = self.half_widths / 2
        offsets = half_widths * np.array(list(product((-1, 1), repeat=count)))
        centres = (self.centres[chosen, None] + offsets).reshape(-1, count)
        return _Cells(np.repeat(self.faces[chosen], len(offsets)), centres, half_widths)


def prove(dual: DualPoint, goal: float, tol: float, budget: int) -> Proof:
    """Bound kappa on at most `budget` cells, finely enough to reach `goal` or to show how far short it falls."""
    s_unit = dual.q[dual.rank - 1] ** 0.5
    kappa_for_goal = dual.value / goal
    cells = _first_cells(dual, s_unit)
    largest_seen, closing_bound, used = 0.0, 0.0, 0
    while True:
        used += len(cells.centres)
        on_cube = cells.on_cube()
        u = normalised(on_cube)
        s = s_unit * np.sinh(cells.centres[:, 0])
        shares = np.maximum(_least_shares(cells, on_cube), 0)

        # Most cells close under the bound that closed the last ones, and need no eigenvalues.
        squared_norms = np.zeros(len(s))
        in_doubt = ~dual.are_below(u, s, closing_bound * shares**2)
        squared_norms[in_doubt] = dual.squared_norms(u[in_doubt], s[in_doubt])
        best = squared_norms.argmax()
        if squared_norms[best] > largest_seen:
            largest_seen, best_u, best_s = squared_norms[best], u[best], s[best]

        # A cell is closed once it allows the goal. If a centre has ruled the goal out, being near that one will do.
        near_largest = largest_seen * (1 + _TOLERANCE_SHARE * tol) + _MISS_SHARE * (largest_seen - kappa_for_goal)
        closing_bound = max(closing_bound, kappa_for_goal, near_largest)
        bounds = _bounds(squared_norms, shares)
        # If the cells run short, only the worst are halved, and the rest close under a higher bound.
        affordable = int(_LEVEL_SHARE * max(budget - used, 0)) // 2 ** len(dual.A)
        if np.count_nonzero(bounds > closing_bound) > affordable:
            closing_bound = np.sort(bounds)[-affordable - 1]
        is_open = bounds > closing_bound
        if not is_open.any():
            break
        cells = cells.halved(is_open)

    # The norm of M may belong to its least eigenvalue, which is the largest one of -u.
    vectors = dual.best_vectors(np.array([best_u, -best_u]), np.array([best_s, best_s]))
    return Proof(dual.value / closing_bound, dual.value / largest_seen, dual.bras(vectors), used)


def _first_cells(dual: DualPoint, s_unit: float) -> _Cells:
    """Whole faces, times intervals of t. The best s is sqrt(<rho>), so it lies between the roots of the extreme q."""
    count = len(dual.A)
    least_t, largest_t = np.arcsinh(np.sqrt(dual.q[[-1, 0]]) / s_unit)
    width = 2 * _FIRST_HALF_WIDTH
    intervals = 1 + int((largest_t - least_t) / width)
    t = least_t + width * np.arange(intervals) + _FIRST_HALF_WIDTH
    centres = np.zeros((count * intervals, count))
    centres[:, 0] = np.tile(t, count)
    half_widths = np.array([_FIRST_HALF_WIDTH] + [1] * (count - 1))
    return _Cells(np.repeat(np.arange(count), intervals), centres, half_widths)


def _bounds(squared_norms: Array, shares: Array) -> Array:
    """Each cell's bound on kappa. It is infinite where the centre need not show any of it."""
    bounds = np.full(len(shares), np.inf)
    has_share = shares > 0
    bounds[has_share] = squared_norms[has_share] / shares[has_share] ** 2
    return bounds


def _least_shares(cells: _Cells, on_cube: Array) -> Array:
    """The least share of sqrt(kappa) that shows at the centre of each cell, if that cell holds the maximum.

    Let the maximum be at (u*, s*) with the vector v, and the centre (u, s) at an angle theta from u*. The Rayleigh
    quotient of any vector in the centre's matrix is a lower limit, and two vectors are tried.

    1. v itself. The angle costs cos(theta), and the wrong s costs 2 s s* / (s^2 + s*^2).
    2. v with its part in the support scaled by s / s*. Its quotient is linear over quadratic in s and stationary at s*,
       and its part across u* is bounded by kappa. With eta = |s - s*| / max(s*, sqrt(q_min)) the share is

           ((1 - eta) cos(theta) - eta sin(theta)) / (1 - eta + eta^2 / 2).
    """
    # These belong to the largest angle between the centre's u and any other in the cell.
    sine = np.minimum(norm(cells.half_widths[1:]) / norm(on_cube), 1)
    cosine = np.sqrt(1 - sine**2)
    # These are the cell's values of s / sqrt(q_min).
    t, half_width = cells.centres[:, 0], cells.half_widths[0]
    low = np.maximum(np.sinh(t - half_width), 0)
    centre = np.sinh(t)
    high = np.sinh(t + half_width)

    # The first test vector is the maximising one.
    unchanged = cosine * 2 * low * centre / (low**2 + centre**2)
    # The second rescales its part in the support along with s, and so stays sharp as s tends to 0 beside a kernel.
    eta = np.minimum((high - centre) / np.maximum(low, 1), 1)
    rescaled = (cosine * (1 - eta) - sine * eta) / (1 - eta + eta**2 / 2)
    return np.maximum(unchanged, rescaled)
