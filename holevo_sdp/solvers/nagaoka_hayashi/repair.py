"""From a point of the first-order method to a guess that is feasible already.

The certificate would mend any guess, but by a shift as large as the worst violation. These repairs act only where the
violations are, and so the bracket closes some hundred steps sooner.
"""

import numpy as np

from holevo_sdp.arrays import Array, adjoint, from_spectrum
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess, stacked
from holevo_sdp.solvers.nagaoka_hayashi.packed import unpacked
from holevo_sdp.solvers.nagaoka_hayashi.step_map import Iterate, Point, StepMap, Units

# S is kept off its boundary by this share of |Y's residual| / sqrt(tr R), in scaled units. The lower value loses about
# margin x tr R by that, and |Y's residual|^2 / margin through S^-1.
_MARGIN = 0.3

# The negative part of S, summed over the observables, is made up for so many times. That is nearly always enough.
_NEGATIVE_PART_FACTOR = 1.5


def guesses(step_map: StepMap, point: Point) -> list[Guess]:
    trace = sum(float(np.maximum(block.values, 0).sum()) for block in point.blocks)
    residual = float(np.linalg.norm(step_map.observables_step(point)))
    margin = _MARGIN * residual / np.sqrt(trace + residual) if residual else 0
    blocks = zip(step_map.units, step_map.iterates(point), strict=True)
    return [_guess(units, iterate, margin) for units, iterate in blocks]


def _guess(units: Units, iterate: Iterate, margin: float) -> Guess:
    Y = stacked(iterate.Y)
    L = units.sectors.symmetric_moments(Y @ adjoint(Y), unpacked(iterate.R))
    S = _positive_slack(units, units.sectors.antisymmetric(unpacked(iterate.S)), margin)
    # W comes from the repaired S. One from before the repair would lose up to a thousand times more on steep spectra.
    return Guess(Y, L, S, S @ Y, units.u)


def _positive_slack(units: Units, M: Array, margin: float) -> Array:
    """S = 1 + T M T (K r, K r), from the sectors of an antisymmetric M for which 1 + M is nearly positive.

    Let 1 + M + B be positive, with the same matrix B (r, r) for every observable. Then T = (1 + B)^(-1/2) keeps it so,
    restores the identity, and leaves M antisymmetric.
    """
    count, rank = units.u.shape
    values, vectors = np.linalg.eigh((np.eye(M.shape[1]) + M) / units.inverse_U)
    negative_part = units.sectors.plain(from_spectrum(np.maximum(-values, 0), vectors))
    summed = np.einsum("kakb->ab", negative_part.reshape(count, rank, count, rank))
    least_u = units.u.min(0)
    B = (_NEGATIVE_PART_FACTOR * summed + margin * np.eye(rank)) / np.outer(least_u, least_u)

    values, vectors = np.linalg.eigh(B)
    T = from_spectrum((1 + np.maximum(values, 0)) ** -0.5, vectors)
    blocks = units.sectors.plain(M).reshape(count, rank, count, rank).swapaxes(1, 2)
    return np.eye(count * rank) + (T @ blocks @ T).swapaxes(1, 2).reshape(count * rank, -1)
