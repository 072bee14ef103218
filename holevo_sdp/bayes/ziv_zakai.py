"""The quantum Ziv-Zakai bound, from the chance of mistaking one value for another.

    H(t) = int min(p(x), p(x + t)) (1 - |rho_x - rho_(x + t)|_1 / 2) dx,     bound = (1/2) int t max_{t' >= t} H(t') dt.

An outer mesh over the shift t holds H, and each of its samples is an inner integral over x. Taking the maximum fills
the valleys of H, so the bound is (1/2) int t H and what that filling adds.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, pieces, reciprocal
from holevo_sdp.bayes.joint.study import Asked, single_parameter
from holevo_sdp.bayes.overlaps import Overlaps
from holevo_sdp.bayes.path import Path
from holevo_sdp.bayes.prior import Prior, PriorLike
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound
from holevo_sdp.bayes.setting import Setting
from holevo_sdp.bayes.states import state_errors
from holevo_sdp.errors import ModelError
from holevo_sdp.mesh import (
    ORDER,
    TOLERANCE,
    Assessment,
    Interpolant,
    Marking,
    Mesh,
    nodes,
    refine,
    refine_worst,
    series_tail,
)
from holevo_sdp.models.families.family import Family
from holevo_sdp.threads import one_thread

# The valleys of H are filled on this many points in each cell.
_FILL_POINTS = 2001

# How often a cell of the inner integral may be halved.
_HALVINGS = 7

# Up to this many copies, no peak of H is narrower than the first nodes' spacing.
_FEW = 50

# Outer cells with less of the prior's mass and variance than this are dropped, far below the tolerance.
_NEGLIGIBLE_TAIL = 1e-13

# Where the smaller density adds less than this to the bound, the states are not compared, which is the costly step.
_NEGLIGIBLE_TERM = 1e-15


@one_thread()  # it works on many small matrices
def ziv_zakai_bound(family: Family, prior: PriorLike, *, copies: ArrayLike = 1) -> BayesBound:
    """The quantum Ziv-Zakai bound, which sees that distant values of the parameter can look alike.

    It is (1/2) int t max_{t' >= t} H(t') dt, with H(t) = int min(p(x), p(x + t)) (1 - |rho_x - rho_(x + t)|_1 / 2) dx
    for the joint state rho of the n copies. The mean square error of every estimator and measurement obeys it.

    Parameters
    ----------
    family : Family
        The state of one copy as a function of one parameter x.
    prior : pair of floats, or distribution
        The density p: (a, b) for a uniform one, or a continuous scipy.stats distribution.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.

    Returns
    -------
    BayesBound
        The `value` and an estimated bracket.

    Raises
    ------
    ModelError
        If an argument is invalid, or the model is not defined wherever the prior has weight.
        Also if the estimated quantity has no finite variance under the prior.
    TooLargeError
        For mixed states beyond 50 qubits, or else a joint dimension of 64. States that commute may have as many
        copies as give 1,000 ways to count their outcomes.
    ConvergenceError
        If the integration leaves a bracket wider than 1e-4 of the value. The error's `bound` holds that bracket.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> family, prior, povm = hs.examples.dephased_qubit(1)
    >>> print(f"{hs.bayes.ziv_zakai_bound(family, prior, copies=5).value:.6f}")
    0.090189
    """
    if (single := single_parameter(Asked(family, prior))) is None:
        raise ModelError(
            "The Ziv-Zakai bound is for one parameter, with no nuisance parameters. personick_bound and "
            "optimal_biased_bound take several."
        )
    setting = Setting(single[0], copies, None)
    path = Path(family, setting.prior.centre)
    inner, inner_error = setting.resolving_states(path)
    p, f, _ = setting.values(inner)
    masses, variances = inner.integrals(np.array([p, p * f**2]))
    variance = float(variances.sum())
    kept = np.flatnonzero(masses + variances / variance > _NEGLIGIBLE_TAIL)
    edges = inner.edges[kept[0] : kept[-1] + 2]

    numbers = [int(number) for number in setting.copies]
    # Where distant states agree, many copies give a peak that can fall between the nodes. One copy shows a kink there.
    if max(numbers) > _FEW and 1 not in numbers:
        numbers.append(1)
    factors, accuracy = path.factors(nodes(edges))
    totals, errors = _outer_integral(setting.prior, Overlaps(factors, edges, numbers))

    totals = totals[: len(setting.copies)]
    errors = errors[: len(setting.copies)] + totals * inner_error
    widened = around(totals, errors + state_errors(accuracy, setting.copies, totals, variance))
    return bayes_bound("Ziv-Zakai", setting.shape, around(totals, errors), widened, variance=variance)


def _outer_integral(prior: Prior, overlaps: Overlaps) -> tuple[Array, Array]:
    """The bound (C,) and its error."""

    def sample(shifts: Array) -> Array:
        """H for each number of copies, and then its errors."""
        parts = pieces(shifts.size, 64 * len(overlaps.edges))
        heights = [_inner_integrals(prior, overlaps, shifts.ravel()[part]) for part in parts]
        return np.concatenate(heights, axis=1).reshape(-1, *shifts.shape)

    def assess(mesh: Mesh) -> Assessment[None]:
        heights, noise = np.split(mesh.values, 2)
        # A cell's height counts over the cell itself, and over the valleys that are filled to it.
        own = mesh.integrals(nodes(mesh.edges))
        filled = _filled_from(mesh, heights)
        totals = np.vecdot(own + filled, heights.mean(2))
        roughness = np.maximum(mesh.roughness(heights) - 10 * noise.max(2), 0)
        # The tip of a kink is further from its polynomial than the other points.
        errors = roughness * (own + 10 * filled)
        return Assessment(None, (errors * reciprocal(totals)[:, None]).max(0))

    # With n copies H falls within about 1/sqrt(n) of the prior's width, which the first cells must not step over.
    longest = np.ptp(overlaps.edges)
    shortest = prior.spread / max(overlaps.copies) ** 0.5
    edges = np.append(0, np.geomspace(shortest, longest, 2 + int(np.log2(longest / shortest))))
    mesh, assessment = refine_worst(Mesh.over(edges, sample), assess)

    heights, noise = np.split(mesh.values, 2)
    unfilled, errors = np.split(mesh.integrals(mesh.values * nodes(mesh.edges)).sum(1) / 2, 2)
    filling = _valleys(mesh, heights, _FILL_POINTS)
    totals = unfilled + filling
    errors += np.vecdot(_filled_from(mesh, heights), noise.max(2)) / 2
    errors += abs(filling - _valleys(mesh, heights, _FILL_POINTS // 2))
    errors += totals * (assessment.errors.sum() + TOLERANCE)
    return totals, errors


def _inner_integrals(prior: Prior, overlaps: Overlaps, shifts: Array) -> Array:
    """H (C, T) at these shifts, above its errors.

    The intervals of all the shifts are laid end to end on one mesh, on which the k-th runs from u = k to k + 1.
    """
    owners, starts, widths = _smooth_intervals(prior, overlaps.edges, shifts)

    def sample(u: Array) -> Array:
        k = u[:, 0].astype(int)
        x = starts[k, None] + widths[k, None] * (u - k[:, None])
        t = shifts[owners[k]]
        pairs = np.array([x, x + t[:, None]])
        weights = prior.density(pairs).min(0) * widths[k, None]
        matters = weights.max(1) * np.maximum(t / prior.spread, 1) ** 2 > _NEGLIGIBLE_TERM
        terms = np.zeros((len(overlaps.copies), *u.shape))
        if matters.any():
            compared = overlaps(pairs[:, matters].reshape(2, -1))
            terms[:, matters] = weights[matters] * compared.reshape(len(terms), -1, ORDER)
        return terms

    def mark(mesh: Mesh, _: Array | None) -> Marking[Array]:
        """The trace distance has kinks, wherever an eigenvalue of the difference changes sign."""
        tails = series_tail(mesh.values)
        # The rule is exact for twice the degree whose coefficients are seen, so a smooth term's error is far smaller.
        sizes = np.abs(mesh.values).max(-1) + np.finfo(float).tiny
        discount = np.minimum(10 * np.sqrt(tails / sizes), 1)
        errors = tails * discount * mesh.halves[:, 0]
        has_room = 2 * mesh.halves[:, 0] > 0.5**_HALVINGS
        return Marking(errors, has_room & (errors.max(0) > 10 * TOLERANCE))

    mesh, errors = refine(Mesh.over(np.arange(len(owners) + 1.0), sample), mark, most_cells=np.inf)
    cell_owners = owners[mesh.edges[:-1].astype(int)]
    rows = np.concatenate([mesh.integrals(mesh.values), errors])
    return np.array([np.bincount(cell_owners, row, len(shifts)) for row in rows])


def _smooth_intervals(prior: Prior, edges: Array, shifts: Array) -> tuple[Array, Array, Array]:
    """Intervals of x in which x and x + t each stay in one cell: their shift's index, their starts and widths."""
    from scipy.optimize.elementwise import find_root

    def difference(x: Any, t: Any) -> Any:
        return prior.density(x) - prior.density(x + t)

    low, high = edges[0], edges[-1] - shifts
    # The smaller density has a kink where the two cross.
    crossings = np.nan_to_num(find_root(difference, (low, high), args=(shifts,)).x, nan=low)
    cuts = np.column_stack([np.tile(edges, (len(shifts), 1)), edges - shifts[:, None], crossings])
    cuts = np.sort(np.clip(cuts, low, high[:, None]))
    widths = np.diff(cuts)
    owners, places = np.nonzero(widths)
    return owners, cuts[owners, places], widths[owners, places]


def _filled_from(mesh: Mesh, heights: Array) -> Array:
    """(C, cells): the integral of t over the valleys that are filled to a height in each cell."""
    moments, shares = (nodes(mesh.edges) * mesh.weights).ravel()[::-1], []
    for backwards in heights.reshape(len(heights), -1)[:, ::-1]:
        is_record = backwards >= np.maximum.accumulate(backwards)
        sources = np.maximum.accumulate(np.where(is_record, np.arange(len(moments)), 0))
        shares.append(np.bincount(sources // ORDER, np.where(is_record, 0, moments), len(mesh.halves))[::-1])
    return np.array(shares)


def _valleys(mesh: Mesh, heights: Array, points: int) -> Array:
    """(C,): what filling the valleys of H adds to the bound."""
    t = np.linspace(mesh.edges[:-1], mesh.edges[1:], points, axis=1).ravel()
    added = []
    for values in heights:
        dense = Interpolant(mesh.edges, values)(t)
        filled = np.maximum.accumulate(dense[::-1])[::-1]
        added.append(np.trapezoid(t * (filled - dense), t) / 2)
    return np.array(added)
