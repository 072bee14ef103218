"""The search: descend, add the outcomes that the dual point says are missing, and repeat.

Restarts are no substitute for those outcomes: at dimension 16 a single descent almost never finds the optimum.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, norm
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.most_informative.certificate import Pencil
from holevo_sdp.solvers.most_informative.descent import Iterate, descend
from holevo_sdp.solvers.most_informative.exact import one_at_a_time
from holevo_sdp.solvers.most_informative.povm import Levels, Outcomes, are_new, isometry

# At effort 1: the rounds of the search, and the cells of all its proofs at dimension 16 or less.
_ROUNDS, _CELLS = 20, 1_000_000

# Beyond this many wanted quantities, no affordable number of cells proves anything.
_MOST_PROVABLE = 6


class Hope(NamedTuple):
    """A dual point, and the most that it can prove as far as is known."""

    promise: float
    pencil: Pencil


def commuting(levels: Levels) -> Outcomes:
    """The eigenbasis of a generic sum of the SLD observables, which is optimal if they commute."""
    observable = np.tensordot(np.sqrt(np.arange(2, 2 + levels.count)) / norm(levels.target), levels.observables, 1)
    return levels.outcomes(adjoint(np.linalg.eigh(observable).eigenvectors))


def solve(levels: Levels, lower: float, tol: float, effort: float, prove: bool = True) -> tuple[float, Outcomes]:
    """A lower value, at least the known `lower`, and the best measurement found."""
    rng = np.random.default_rng(0)
    bras, spare, best = _start(levels, rng)
    size, centre, hope = levels.size, np.zeros_like(levels.target), None
    rounds, cells = max(round(_ROUNDS * effort), 1), int(_CELLS * effort * min(16 / size, 1) ** 2)
    for remaining in tracked(range(rounds - 1, -1, -1), "Most informative", "round"):
        point = descend(levels, bras, centre, tol)
        best = min(best, _informative(levels, point.bras, spare), key=lambda outcomes: outcomes.cost)
        if lower >= (goal := best.cost / (1 + 0.9 * tol)):
            break
        missing: list[Array] = []
        for pencil in _pencils(levels, point, tol):
            to_beat = hope.promise if hope else lower
            if missing and pencil.value < to_beat:
                break
            found, ratios = pencil.climb(5 * levels.count * size, rng)
            missing.append(found[np.argsort(-ratios)[: np.count_nonzero(ratios > 1 + tol / 4)]])
            if (promise := pencil.value / max(ratios.max(), 1)) > to_beat:
                hope = Hope(promise, pencil)
        if hope and (hope.promise > goal or not remaining):
            if not prove or levels.count > _MOST_PROVABLE:
                break
            proof = hope.pencil.prove(goal, tol, cells // 2)
            lower, hope, cells = max(lower, proof.lower), None, cells - proof.cells
            # Where the cells run out long before the dual point's own limit, a better point would not help.
            if lower >= goal or goal - proof.promise < (proof.promise - proof.lower) / 4:
                break
            missing.insert(0, proof.witness)
        bras, centre = _extended(levels, point.bras, np.concatenate(missing)), point.multipliers
    return lower, levels.pruned(best)


def _start(levels: Levels, rng: np.random.Generator) -> tuple[Array, Array, Outcomes]:
    """Bras to descend from, `spare` ones that see every parameter, and the first measurement to beat."""
    parameters, size = len(levels.derivatives), levels.size
    spare, bras = (
        isometry(rng.normal(size=(rows, 2 * size)).view(complex))
        for rows in (size + 2 * parameters, 2 * max(levels.count * size, parameters))
    )
    # Random directions hardly see the light levels, which can hold most of the information. The SLDs' bases do.
    separate = one_at_a_time(levels.observables, norm(levels.target))[0]
    spare = np.vstack([spare, one_at_a_time(levels.slds, np.ones(parameters))[0]]) / 2**0.5
    best = _informative(levels, separate, spare)
    if levels.outcomes(bras).cost > 100 * best.cost:
        bras = np.vstack([0.99**0.5 * separate, 0.1 * bras])
    return bras, spare, best


def _pencils(levels: Levels, point: Iterate, tol: float) -> Iterator[Pencil]:
    """Where T is nearly singular its errors matter most, and a larger pad can prove more than it costs."""
    prices = point.prices
    values = np.linalg.eigvalsh(prices)
    for pad in tol * 10.0 ** np.arange(-1, 4):
        if pad < tol or values[0] < 10 * pad * values.mean():
            yield Pencil(levels, point.multipliers, prices, pad)


def _informative(levels: Levels, bras: Array, spare: Array) -> Outcomes:
    """Where the Fisher matrix is nearly singular, a small share of an informative measurement can lower the cost."""
    best = levels.outcomes(bras)
    for share in 10.0 ** -np.arange(2, 11):
        mixed = levels.outcomes(np.vstack([(1 - share) ** 0.5 * bras, share**0.5 * spare]))
        best = mixed if mixed.cost * (1 + 1e-9) < best.cost else best
    return best


def _extended(levels: Levels, bras: Array, candidates: Array) -> Array:
    """With a little of up to 2 n `candidates` that point somewhere new."""
    is_new = are_new(np.vstack([bras, candidates]), levels.populations)[len(bras) :]
    return isometry(np.vstack([bras, 0.03 * candidates[is_new][: 2 * bras.shape[1]]]))
