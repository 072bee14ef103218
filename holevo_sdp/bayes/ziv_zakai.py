"""The quantum Ziv-Zakai bound, from the chance of mistaking one value for another."""

from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, pieces
from holevo_sdp.bayes.mesh import ORDER, TOLERANCE, WEIGHTS, Interpolant, Mesh, nodes, series_tail
from holevo_sdp.bayes.overlaps import Overlaps
from holevo_sdp.bayes.path import Path
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound
from holevo_sdp.bayes.setting import Setting
from holevo_sdp.bayes.states import state_errors

# The valleys of H are filled on this many points in each cell.
_FILL_POINTS = 2001

# How often a cell of the inner integral may be halved.
_HALVINGS = 7

# Up to this many copies, no peak of H is narrower than the first nodes' spacing.
_FEW = 50


def ziv_zakai_bound(family: Any, prior: Any, *, copies: Any = 1) -> BayesBound:
    """(1/2) int t max_{t' >= t} H(t') dt, with H(t) = int min(p(x), p(x + t)) (1 - |rho_x - rho_(x + t)|_1 / 2) dx.

    rho is the joint state of the copies. The bound sees that distant values can look alike, which the Fisher
    information cannot. The arguments are those of `optimal_biased_bound`.

    Raises:
        TooLargeError: for mixed states beyond 50 qubits, or else a joint dimension of 64. Those that commute may have
            1,000 patterns of counts.
    """
    setting = Setting(prior, copies, None)
    path = Path(family, setting.prior.centre)
    inner, share = setting.scanned(path.signatures).resolved(path.signatures)
    density, distances, _ = setting.values(inner)
    masses, variance = inner.integrals(np.array([density, density * distances**2]))
    kept = np.flatnonzero(masses + variance / variance.sum() > 1e-13)
    edges, copies = inner.edges[kept[0] : kept[-1] + 2], [int(number) for number in setting.copies]
    # Where distant states agree, many copies give a peak that can fall between the nodes. One copy shows a kink there.
    if max(copies) > _FEW and 1 not in copies:
        copies.append(1)
    overlaps = Overlaps(path, edges, copies)

    def sample(shifts: Array) -> Array:
        """H for each number of copies, and then its errors."""
        parts = [_confusion(setting, overlaps, shifts.ravel()[part]) for part in pieces(shifts.size, 64 * len(edges))]
        return np.concatenate(parts, axis=1).reshape(-1, *shifts.shape)

    def assess(mesh: Mesh) -> tuple[Array, bool]:
        heights, noise = np.split(mesh.values, 2)
        own, filled = mesh.integrals(nodes(mesh.edges)), _filled_from(mesh, heights)
        # The tip of a kink is further from its polynomial than the rest.
        errors = np.maximum(mesh.roughness(heights) - 10 * noise.max(2), 0) * (own + 10 * filled)
        return (errors / (np.vecdot(own + filled, heights.mean(2))[:, None] + 1e-300)).max(0), True

    # With n copies H falls within about 1/sqrt(n) of the prior's width, which the first cells must not step over.
    reach, least = np.ptp(edges), setting.prior.spread / setting.copies.max() ** 0.5
    first_cells = np.append(0, np.geomspace(least, reach, 2 + int(np.log2(reach / least))))
    outer, more = Mesh.over(first_cells, sample).refined(assess)
    heights, noise = np.split(outer.values, 2)
    totals, errors = np.split(outer.integrals(outer.values * nodes(outer.edges)).sum(1) / 2, 2)
    errors += np.vecdot(_filled_from(outer, heights), noise.max(2)) / 2
    filling, coarse = (_valleys(outer, heights, points) for points in (_FILL_POINTS, _FILL_POINTS // 2))
    totals += filling
    errors += abs(filling - coarse) + totals * (share + more + TOLERANCE)
    totals, errors, spread = totals[: len(setting.copies)], errors[: len(setting.copies)], float(variance.sum())
    widened = around(totals, errors + state_errors(path, setting, totals, spread))
    return bayes_bound("Ziv-Zakai", setting.shape, around(totals, errors), widened, variance=spread)


def _confusion(setting: Setting, overlaps: Overlaps, shifts: Array) -> Array:
    """H (C, T) at these shifts, above its errors."""
    from scipy.optimize.elementwise import find_root

    density, edges = setting.prior.density, overlaps.edges
    low, high = edges[0], edges[-1] - shifts

    def difference(x: Any, shift: Any) -> Any:
        return density(x) - density(x + shift)

    # The smaller density has a kink where the two cross.
    crossing = find_root(difference, (low, high), args=(shifts,))
    cuts = np.column_stack([edges + 0 * shifts[:, None], edges - shifts[:, None], np.nan_to_num(crossing.x, nan=low)])
    cuts = np.sort(np.clip(cuts, low, high[:, None]))
    owners, first = np.nonzero(np.diff(cuts))
    cells, sums = cuts[owners[:, None], first[:, None] + np.arange(2)], np.zeros((len(shifts), 2, len(overlaps.copies)))
    # The trace distance has kinks too, wherever an eigenvalue of the difference changes sign.
    for halvings in range(_HALVINGS, -1, -1):
        results = _over_cells(setting, overlaps, cells, shifts[owners])
        is_rough = (results[:, 1].max(1) > 10 * TOLERANCE) & (halvings > 0)
        np.add.at(sums, owners[~is_rough], results[~is_rough])
        if not is_rough.any():
            break
        left, right = cells[is_rough].T
        cells = np.column_stack([left, (left + right) / 2, (left + right) / 2, right]).reshape(-1, 2)
        owners = np.repeat(owners[is_rough], 2)
    return sums.reshape(len(shifts), -1).T


def _over_cells(setting: Setting, overlaps: Overlaps, cells: Array, shifts: Array) -> Array:
    """The integrals and their errors (N, 2, C) over `cells` (N, 2), each with its own shift."""
    x = nodes(cells)[:, 0]
    pairs = np.array([x, x + shifts[:, None]])
    terms = setting.prior.density(pairs).min(0) * np.diff(cells) / 2
    matters = terms.max(1) * np.maximum(shifts / setting.prior.spread, 1) ** 2 > 1e-15
    terms = np.tile(terms * matters[:, None], (len(overlaps.copies), 1, 1))
    if matters.any():
        terms[:, matters] *= overlaps(pairs[:, matters].reshape(2, -1)).reshape(len(terms), -1, ORDER)
    # The rule is exact for twice the degree whose coefficients are seen, so a smooth term's error is far smaller.
    tails, sizes = series_tail(terms), terms.max(-1) + 1e-300
    return np.stack([(terms @ WEIGHTS).T, (tails * np.minimum(10 * np.sqrt(tails / sizes), 1)).T], axis=1)


def _filled_from(mesh: Mesh, heights: Array) -> Array:
    """(C, cells): the integral of t over the valleys that are filled to a height in each cell."""
    moments, shares = (nodes(mesh.edges) * mesh.weights).ravel()[::-1], []
    for backwards in heights.reshape(len(heights), -1)[:, ::-1]:
        is_record = backwards >= np.maximum.accumulate(backwards)
        sources = np.maximum.accumulate(np.arange(len(moments)) * is_record)
        shares.append(np.bincount(sources // ORDER, moments * ~is_record, len(mesh.halves))[::-1])
    return np.array(shares)


def _valleys(mesh: Mesh, heights: Array, points: int) -> Array:
    """(C,): what filling the valleys of H adds to the bound."""
    t = np.linspace(mesh.edges[:-1], mesh.edges[1:], points, axis=1).ravel()
    added = []
    for values in heights:
        dense = Interpolant(mesh.edges, values)(t)
        added.append(np.trapezoid(t * (np.maximum.accumulate(dense[::-1])[::-1] - dense), t) / 2)
    return np.array(added)
