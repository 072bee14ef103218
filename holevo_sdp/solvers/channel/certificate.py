"""The check that every route to a channel's cost ends in.

Lower, for every probe: any z, any S > 0, and any multipliers u of the probes' constraints, that of the energy not
negative,

    cost >= <g, z>^2 / (lambda_max(A - sum_c u_c E_c) + sum_c u_c price_c).

Nothing inverts sigma, so this closes where the best sigma is singular.

Upper: any allowed sigma, and any V whose V sigma has the responses g. With Z_kl = tr(V_k sigma V_l^H), the cost is at
most tr Z for the SLD bound, tr Z + |Im Z|_1 for the Holevo bound, and tr L for the Nagaoka-Hayashi bound, where L >= Z
stays the same when k and l are exchanged.
"""

from typing import NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import Array, hermitian_part, reciprocal, trace_norm
from holevo_sdp.solvers.channel.problem import Probes, Problem, mixed, moments, on_input, rows_of

# S and sigma are kept this far from singular, so that rounding cannot break a factorisation.
_MARGIN = 1e-14


class Guess(NamedTuple):
    """A dual point: `z`, the `metric` S and the `multipliers` u. A primal one: the `probe` sigma, the `vectors` V, and
    the `excess` L - Z. Neither has to be feasible.
    """

    z: Array
    metric: Array
    multipliers: Array
    probe: Array
    vectors: Array
    excess: Array


class ChannelBracket(NamedTuple):
    """Both ends (T,), the dual point behind `lower`, and the `probe` and the `vectors` behind `upper`."""

    lower: Array
    z: Array
    metric: Array
    multipliers: Array
    upper: Array
    probe: Array
    vectors: Array

    def best_of(self, other: Self) -> "ChannelBracket":
        is_higher, is_lower = other.lower > self.lower, other.upper < self.upper
        choices = zip([is_higher] * 4 + [is_lower] * 3, other, self, strict=True)
        return ChannelBracket(
            *(np.where(is_new.reshape(-1, *[1] * (new.ndim - 1)), new, old) for is_new, new, old in choices)
        )

    def scaled(self, factors: Array) -> "ChannelBracket":
        """For a target that is larger by these `factors` (T,)."""
        degrees = 2, 1, 0, 2, 2, 0, 1
        return ChannelBracket(*((part.T * factors**degree).T for part, degree in zip(self, degrees, strict=True)))


def certify(problem: Problem, guess: Guess) -> ChannelBracket:
    metric, multipliers = _positive(guess.metric), guess.multipliers.copy()
    if problem.probes.has_energy:
        multipliers[:, -1] = np.maximum(multipliers[:, -1], 0)
    probe = _allowed(problem.probes, guess.probe)
    vectors, doubt = _unbiased(problem, probe, guess)
    upper = _cost(problem, moments(vectors @ probe[:, None], vectors), guess.excess) + doubt
    return ChannelBracket(
        _lower(problem, guess.z, metric, multipliers), guess.z, metric, multipliers, upper, probe, vectors
    )


def _positive(metric: Array) -> Array:
    """S, drawn towards 1 as far as it takes."""
    if metric.shape[-1] == 1:
        return metric
    least = np.linalg.eigvalsh(metric)[:, :1, None]
    share = np.maximum(_MARGIN - least, 0) / (1 - np.minimum(least, _MARGIN))
    return metric + share * (np.eye(metric.shape[-1]) - metric)


def _lower(problem: Problem, z: Array, metric: Array, multipliers: Array) -> Array:
    """S acts by its Cholesky factor, because its inverse would lose half the digits."""
    operators, prices = problem.probes.operators[1:], problem.probes.prices[1:]
    whitened = mixed(np.linalg.inv(np.linalg.cholesky(metric)), problem.images(z))
    shifted = on_input(whitened, whitened)
    if len(prices):
        shifted -= np.tensordot(multipliers[:, 1:], operators, 1)
    largest = np.linalg.eigvalsh(shifted).max((1, 2)) + multipliers[:, 1:] @ prices
    return (problem.target * z).sum((1, 2)) ** 2 * reciprocal(largest)


def _allowed(probes: Probes, probe: Array) -> Array:
    """The equalities are met by projection, and the inequalities by a step towards the centre."""
    count = len(probes.prices) - probes.has_energy
    rows = rows_of(probes.operators[:count], 1)
    corrections = (probes.prices[:count] - rows_of(probe, 1) @ rows.T) / np.vecdot(rows, rows)
    probe = hermitian_part(probe + (corrections @ rows).view(complex).reshape(probe.shape))

    deficit = np.maximum(-np.linalg.eigvalsh(probe).min((1, 2)), 0)
    share = deficit / (deficit + np.linalg.eigvalsh(probes.centre).min()) if deficit.any() else deficit
    if probes.has_energy:
        energy = rows_of(probes.operators[-1], 0)
        surplus = np.maximum(rows_of(probe, 1) @ energy - 1, 0)
        share = np.maximum(share, surplus / (surplus + 1 - rows_of(probes.centre, 0) @ energy))
    return probe + (share + _MARGIN)[:, None, None, None] * (probes.centre - probe)


def _unbiased(problem: Problem, probe: Array, guess: Guess) -> tuple[Array, Array]:
    """V with the responses g, and what the bias that rounding leaves could cost."""

    def bias(vectors: Array) -> Array:
        return problem.target - problem.images.adjoint(vectors @ probe[:, None], problem.target.shape[1])

    vectors = guess.vectors + problem.images(problem.images.least_squares(probe, bias(guess.vectors)))
    return vectors, 2 * np.abs(bias(vectors) * guess.z).sum((1, 2))


def _cost(problem: Problem, second: Array, excess: Array) -> Array:
    """Of the `second` moments Z."""
    trace, count, order = np.einsum("tkk->t", second).real, problem.target.shape[1], second.shape[-1]
    if not len(problem.couplings):
        return trace
    if order == count:
        return trace + trace_norm(1j * second.imag)
    # Kraus operators that no gauge links were laid into the same rows, though their outputs differ.
    blocks = (count, order // count) * 2
    second = second * np.tile(problem.couplings.any(0).reshape(blocks).any((0, 2)), (count, count))
    cover = (second + excess).reshape(-1, *blocks)
    cover = hermitian_part((cover + cover.swapaxes(1, 3)).reshape(second.shape) / 2)
    return np.einsum("tkk->t", cover).real - order * np.linalg.eigvalsh(cover - second)[:, 0]
