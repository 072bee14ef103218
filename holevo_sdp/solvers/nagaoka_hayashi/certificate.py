"""The check that every route to the Nagaoka-Hayashi bound ends in.

Stack the K observables of a block as Y (K r, n). Call a K x K block matrix symmetric if exchanging the blocks (j, k)
and (k, j) leaves it alone, and antisymmetric if that changes its sign. Summed over the blocks of the state,

    NH = min tr L,  over symmetric L >= Y Y^H, with Y = rho^(1/2) X for Hermitian, unbiased X,
       = max 2 tr(y G^T) - tr(W^H S^-1 W),  over S = 1 + antisymmetric > 0 and W = y F + C,

where F are the scores, y is real, and C is orthogonal to every such Y. Any guess is first made feasible and then
evaluated, so a poor solver can only widen the bracket.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint
from holevo_sdp.solvers.blocks import BlockProblem

# S is kept this far from singular, so that rounding cannot break its Cholesky factorisation.
_SLACK_MARGIN = 1e-14


class Guess(NamedTuple):
    """A primal and a dual point in one block. Neither has to be feasible.

    observables: Y (K r, n). moments: L (K r, K r). slack: S (K r, K r). forces: W (K r, n), which tends to S Y.
    scales: u (K, r), a factor for the observable times one for the level. The errors of L / (u u^T) and of S * (u u^T),
        entry by entry, are about uniform.
    """

    observables: Array
    moments: Array
    slack: Array
    forces: Array
    scales: Array


@dataclass(frozen=True)
class NagaokaHayashiBracket:
    """The best values so far, and the points behind them.

    `upper` comes from each block's `observables` Y (K, r, n) and `moments` L, and `lower` from the `multipliers`
    y (K, p). `method` is the last one that was tried.
    """

    problem: BlockProblem
    lower: float
    upper: float
    observables: list[Array]
    moments: list[Array]
    multipliers: Array
    method: str

    @classmethod
    def around_sld(cls, problem: BlockProblem) -> Self:
        """From the SLD observables, and S = 1 with y = G. It is closed already if they commute on the support."""
        observables = problem.combine(problem.target)
        moments = [stacked(rows) @ adjoint(stacked(rows)) for rows in observables]
        scales = [np.ones(rows.shape[:2]) for rows in observables]
        lower = float(np.vdot(problem.target, problem.target))
        upper = sum(map(_primal_value, observables, moments, scales))
        return cls(problem, lower, upper, observables, moments, problem.target, "closed form")

    @property
    def gap(self) -> float:
        return self.upper / self.lower - 1

    def tightened(self, guesses: list[Guess], method: str) -> Self:
        """With whatever is better in these guesses, one for each block, which the `method` has found."""
        bracket = replace(self, method=method)
        upper, observables = _upper_value(self.problem, guesses)
        if upper < self.upper:
            moments = [guess.moments for guess in guesses]
            bracket = replace(bracket, upper=upper, observables=observables, moments=moments)
        lower, multipliers = _lower_value(self.problem, guesses)
        if lower > self.lower:
            bracket = replace(bracket, lower=lower, multipliers=multipliers)
        return bracket


def stacked(rows: Array) -> Array:
    """(K r, n) from (K, r, n)."""
    return rows.reshape(-1, rows.shape[-1])


def symmetric_part(matrix: Array, count: int) -> Array:
    """Of a matrix of `count` x `count` blocks."""
    return 0.5 * (matrix + _exchanged(matrix, count))


def antisymmetric_part(matrix: Array, count: int) -> Array:
    """Of a matrix of `count` x `count` blocks."""
    return 0.5 * (matrix - _exchanged(matrix, count))


def _exchanged(matrix: Array, count: int) -> Array:
    """Blocks (j, k) and (k, j) swapped."""
    rank = len(matrix) // count
    return matrix.reshape(count, rank, count, rank).swapaxes(0, 2).reshape(matrix.shape)


def _upper_value(problem: BlockProblem, guesses: list[Guess]) -> tuple[float, list[Array]]:
    """The value of the guesses' (Y, L) once they are feasible, and that Y."""
    observables = problem.feasible([guess.observables for guess in guesses])
    value = 0.0
    for Y, guess in zip(observables, guesses, strict=True):
        value += _primal_value(Y, guess.moments, guess.scales)
    return value, observables


def _primal_value(observables: Array, moments: Array, scales: Array) -> float:
    """tr L, after the least shift along diag(u^2) that makes the symmetric part of L dominate Y Y^H."""
    Y = stacked(observables)
    L = symmetric_part(moments, len(scales))
    u = scales.ravel()
    least = np.linalg.eigvalsh((L - Y @ adjoint(Y)) / np.outer(u, u))[0]
    return float(L.trace().real - least * (u @ u))


def _lower_value(problem: BlockProblem, guesses: list[Guess]) -> tuple[float, Array]:
    """The value of the guesses' (S, W) once they are feasible, and the y that belongs to it."""
    # W is feasible if its Hermitian part is y F, so that part is replaced by its projection onto the scores.
    hermitian_parts = problem.hermitian([guess.forces for guess in guesses])
    y = problem.constrained(problem.responses(hermitian_parts))
    cost = 0.0
    for block, guess, hermitian in zip(problem.blocks, guesses, hermitian_parts, strict=True):
        W = guess.forces + stacked(block.combine(y) - hermitian)
        S = _feasible_slack(guess.slack, guess.scales)
        whitened = scipy.linalg.solve_triangular(np.linalg.cholesky(S), W, lower=True, check_finite=False)
        cost += float(np.vdot(whitened, whitened).real)
    # Any multiple t W is feasible too, and 2 t gain - t^2 cost is largest at t = gain / cost.
    gain = float(np.vdot(y, problem.target))
    return gain**2 / cost, y * gain / cost


def _feasible_slack(slack: Array, scales: Array) -> Array:
    """S = 1 + M, where M is the antisymmetric part of `slack`, shrunk until S is positive."""
    identity = np.eye(len(slack))
    M = antisymmetric_part(slack, len(scales))
    u = scales.ravel()
    least = np.linalg.eigvalsh((identity + M) * np.outer(u, u))[0]
    shift = 2 * max(-least, 0) / u.max() ** 2 + _SLACK_MARGIN

    # Adding shift (max u / u)^2 to the diagonal would make S positive, and so would dividing M's rows and columns by
    # the root of that diagonal. But M stays antisymmetric only under a factor for the observable times one for the
    # level. The factors below have that form, and by Cauchy-Schwarz they shrink at least as much.
    observable_scales, level_scales = scales[:, 0], scales[0]
    by_observable = 1 + shift * (observable_scales.max() / observable_scales) ** 4
    by_level = 1 + shift * (level_scales.max() / level_scales) ** 4
    shrink = np.outer(by_observable, by_level).ravel() ** -0.25
    return identity + M * np.outer(shrink, shrink)
