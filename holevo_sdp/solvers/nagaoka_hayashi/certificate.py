"""The check that every route to the Nagaoka-Hayashi bound ends in.

Stack the K observables of a block as Y (K r, n). Call a K x K block matrix symmetric if exchanging the blocks (j, k)
and (k, j) leaves it alone, and antisymmetric if that changes its sign. Summed over the blocks of the state,

    NH = min tr L,  over symmetric L >= Y Y^H, with Y Hermitian and unbiased,
       = max 2 tr(y G^T) - tr(W^H S^-1 W),  over S = 1 + antisymmetric > 0 and W = y F + C,

where y is real and C is orthogonal to every Hermitian Y. Any guess is first made feasible and then evaluated, so a
poor solver can only widen the bracket.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint
from holevo_sdp.solvers.blocks import BlockProblem


class Guess(NamedTuple):
    """Y, L, S and W in one block. Their errors are about uniform once rows are scaled by u = `scales` (K, r).

    u is the product of a factor for the observable and one for the level.
    """

    observables: Array
    moments: Array
    slack: Array
    forces: Array
    scales: Array


@dataclass
class NagaokaHayashiBracket:
    """The best values so far, and the Y (K, r, n) and L of each block and the y (K, p) behind them."""

    problem: BlockProblem
    lower: float
    upper: float
    observables: list[Array]
    moments: list[Array]
    multipliers: Array
    method: str = "closed form"

    @classmethod
    def around_sld(cls, problem: BlockProblem) -> "NagaokaHayashiBracket":
        """It is closed already if the SLD observables commute on the support."""
        observables = problem.combine(problem.target)
        moments = [stacked(rows) @ adjoint(stacked(rows)) for rows in observables]
        scales = [np.ones(rows.shape[:2]) for rows in observables]
        upper = sum(map(_primal_value, observables, moments, scales))
        return cls(problem, float(np.vdot(problem.target, problem.target)), upper, observables, moments, problem.target)

    @property
    def gap(self) -> float:
        return self.upper / self.lower - 1

    def tighten(self, guesses: list[Guess]) -> float:
        """Take what is better, and return the relative gap."""
        observables, moments, slacks, forces, scales = zip(*guesses, strict=True)
        feasible = self.problem.feasible(observables)
        if (upper := sum(map(_primal_value, feasible, moments, scales))) < self.upper:
            self.upper, self.observables, self.moments = upper, feasible, list(moments)

        hermitian = self.problem.hermitian(forces)
        multipliers = self.problem.responses(hermitian)
        parts = zip(forces, hermitian, self.problem.combine(multipliers), strict=True)
        cost = sum(map(_dual_cost, [force + stacked(kept - cut) for force, cut, kept in parts], slacks, scales))
        gain = float(np.vdot(multipliers, self.problem.target))
        if gain**2 / cost > self.lower:
            self.lower, self.multipliers = gain**2 / cost, multipliers * gain / cost
        return self.gap


def stacked(rows: Array) -> Array:
    return rows.reshape(-1, rows.shape[-1])


def exchanged(matrix: Array, count: int) -> Array:
    """Blocks (j, k) and (k, j) swapped."""
    return matrix.reshape((count, len(matrix) // count) * 2).swapaxes(0, 2).reshape(matrix.shape)


def antisymmetric_part(matrix: Array, count: int) -> Array:
    part: Array = (matrix - exchanged(matrix, count)) / 2
    return part


def _primal_value(observables: Array, moments: Array, scales: Array) -> float:
    """tr L, after the least shift along diag(u^2) that makes L dominate Y Y^H."""
    rows, u = stacked(observables), scales.ravel()
    moments = (moments + exchanged(moments, len(scales))) / 2
    least = np.linalg.eigvalsh((moments - rows @ adjoint(rows)) / np.outer(u, u))[0]
    return float(moments.trace().real - least * (u @ u))


def _dual_cost(forces: Array, slack: Array, scales: Array) -> float:
    """tr(W^H S^-1 W), after shrinking the antisymmetric part of S until S is positive."""
    identity, u = np.eye(len(slack)), scales.ravel()
    twist = antisymmetric_part(slack, len(scales))
    least = np.linalg.eigvalsh((identity + twist) * np.outer(u, u))[0]
    # Adding shift / u^2 to the diagonal would do. Only factors of product form keep S antisymmetric, and these
    # shrink at least as much, by Cauchy-Schwarz.
    shift = 2 * max(-least, 0) / u.max() ** 2 + 1e-14
    by_observable, by_level = (1 + shift * (part.max() / part) ** 4 for part in (scales[:, 0], scales[0]))
    shrink = np.outer(by_observable, by_level).ravel() ** -0.25
    root = np.linalg.cholesky(identity + twist * np.outer(shrink, shrink))
    whitened = scipy.linalg.solve_triangular(root, forces, lower=True, check_finite=False)
    return float(np.vdot(whitened, whitened).real)
