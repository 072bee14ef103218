"""How far each bound lies below the prior's variance v: its gain.

With the local cost c(X) of some observables, that of Holevo, of Nagaoka and Hayashi, or of a measurement,

    bound = v + min over X of (c(X) - 2 sum_k tr(D_k X_k)) = v - g / h,     h = min c(X) subject to <G, R(X)> = 1.

Here g is Personick's gain, R are the responses to orthonormal scores of (rho_0, D), and G, of norm 1, holds the
coefficients of Personick's observables in those scores. So h is the local problem with one constraint, and the local
solvers find it. A measurement can tell the blocks apart, so for the last two costs each block is a problem of its own.
"""

from typing import NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, real_view
from holevo_sdp.bayes.moments import Moments
from holevo_sdp.bounds.holevo import solve_holevo
from holevo_sdp.bounds.most_informative import solve_most_informative
from holevo_sdp.bounds.nagaoka_hayashi import solve_nagaoka_hayashi
from holevo_sdp.bounds.settings import SolverName
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.holevo.certificate import OneConstraintProblem
from holevo_sdp.solvers.most_informative import structured as most_informative
from holevo_sdp.solvers.most_informative.povm import Levels
from holevo_sdp.solvers.nagaoka_hayashi import structured as nagaoka_hayashi

# Combinations of the wanted quantities with less than this share of the largest gain are left to `_Whitened.rest`.
_NO_GAIN = 1e-14

# The solvers are asked for a relative width between these. They cannot reach less, and more would save nothing.
_NARROWEST, _WIDEST = 1e-12, 0.1

# Of a measurement's width, the Nagaoka-Hayashi bound that may prove it gets this share.
_RELAXATION_SHARE = 0.2


class Gain(NamedTuple):
    """A gain lies between `least` and `most`. The `bras` (M, d) of each block reach the least, where there are any."""

    least: float
    most: float
    method: str
    bras: list[Array]


class _Solved(NamedTuple):
    """A bracket of h, and the `bras` on the support that reach its upper end."""

    lower: float
    upper: float
    method: str
    bras: Array


class _Whitened(NamedTuple):
    """Orthonormal `scores` (q, .), the `target` G (q, q), Personick's `gain` on them, and the `rest` of his gain.

    That rest is on levels and in directions that are too faint to solve for.
    """

    scores: Array
    target: Array
    gain: float
    rest: float

    @classmethod
    def of(cls, scores: Array, kernel_gain: float) -> Self:
        """From the weighted scores (K', .) of Personick's observables, and the gain of those on the kernel."""
        _, sizes, directions = np.linalg.svd(real_view(scores), full_matrices=False)
        is_kept = sizes**2 > _NO_GAIN * sizes[0] ** 2
        gain = float(sizes[is_kept] @ sizes[is_kept])
        target = np.diag(sizes[is_kept]) / (gain or 1) ** 0.5
        rest = kernel_gain + float(sizes[~is_kept] @ sizes[~is_kept])
        return cls(np.ascontiguousarray(directions[is_kept]).view(complex), target, gain, rest)

    def width(self, error: float) -> float:
        """The relative width of h that leaves this `error` in the gain."""
        return float(np.clip(error / self.gain, _NARROWEST, _WIDEST))

    def gains(self, lower: float, upper: float) -> tuple[float, float]:
        """The least and the most, from a bracket of h. The root of a gain is a norm of D, so the rest adds to that."""
        return self.gain / upper, min(((self.gain / lower) ** 0.5 + self.rest**0.5) ** 2, self.gain + self.rest)


class _Support(NamedTuple):
    """One block on the support of rho_0: its `roots` (r,), and the weighted `scores` (K', r, r).

    The observables are centred. Their means gain `mean_gain` for every bound alike, since they commute with all else.
    `kernel_gain` is Personick's gain from the entries between the support and the kernel.
    """

    roots: Array
    scores: Array
    mean_gain: float
    kernel_gain: float

    @classmethod
    def of(cls, moments: Moments, root: Array) -> Self:
        roots = np.sqrt(moments.populations[moments.populations > 0])
        rows = roots[:, None] * np.tensordot(root, moments.S[:, : len(roots)], 1)
        scores, kernel_gain = rows[..., : len(roots)], float(np.linalg.norm(rows[..., len(roots) :]) ** 2)
        means = scores.diagonal(axis1=1, axis2=2).real @ roots / (roots @ roots)
        centred = scores - means[:, None, None] * np.diag(roots)
        return cls(roots, centred, float((means @ means) * (roots @ roots)), kernel_gain)

    def modes(self) -> tuple[Array, Array]:
        """The amplitudes (K', M) on the pairs of levels, and their purities."""
        first, second = np.triu_indices(len(self.roots))
        ratios = (self.roots[second] / self.roots[first]) ** 2
        return self.scores[:, first, second] * np.sqrt(1 + ratios * (first < second)), (1 - ratios) / (1 + ratios)


def holevo_gain(blocks: list[Moments], root: Array, solver: SolverName, error: float) -> Gain:
    """To within about this `error`, for the weight with this `root`."""
    supports = [_Support.of(block, root) for block in blocks]
    amplitudes, purities = (
        np.concatenate(parts, axis=-1) for parts in zip(*map(_Support.modes, supports), strict=True)
    )
    whitened = _Whitened.of(amplitudes, sum(support.kernel_gain for support in supports))
    lower, upper, method = 1.0, 1.0, "closed form"
    if len(whitened.target) > 1:
        problem = OneConstraintProblem(whitened.scores[None], purities[None], whitened.target[None])
        bracket = solve_holevo(problem, solver, whitened.width(error))
        lower, upper, method = bracket.lower[0], bracket.upper[0], "structured dual" if solver == "auto" else solver
    mean_gain, (least, most) = sum(support.mean_gain for support in supports), whitened.gains(lower, upper)
    return Gain(mean_gain + least, mean_gain + most, method, [])


def admitted(moments: Moments, count: int, effort: float | None) -> Moments:
    """The block, unless it is too large for `single_copy_gain` with `count` wanted quantities."""
    if count > 1:
        admit = nagaoka_hayashi.admit if effort is None else most_informative.admit
        admit(count, [int(np.count_nonzero(moments.populations))])
    return moments


def single_copy_gain(
    blocks: list[Moments], root: Array, solver: SolverName, error: float, effort: float | None
) -> Gain:
    """That of Nagaoka and Hayashi if the `effort` is None, and otherwise that of the best measurement."""
    gains = [_block_gain(block, root, solver, error / len(blocks), effort) for block in blocks]
    method = max(gains, key=lambda gain: (gain.method != "closed form", gain.most)).method
    bras = [gain.bras[0] for gain in gains]
    return Gain(sum(gain.least for gain in gains), sum(gain.most for gain in gains), method, bras)


def _block_gain(moments: Moments, root: Array, solver: SolverName, error: float, effort: float | None) -> Gain:
    support = _Support.of(moments, root)
    whitened, rank = _Whitened.of(flatten(support.scores), support.kernel_gain), len(support.roots)
    if whitened.gain == 0:
        solved = _Solved(1, 1, "closed form", np.eye(rank))
    else:
        # The SVD leaves the scores of a small direction only as Hermitian as the rounding of the largest.
        block = Block(support.roots, whitened.scores.reshape(-1, rank, rank))
        block = Block(block.roots, block.hermitian(block.scores))
        if len(whitened.target) == 1 or (rank == 2 and solver == "auto"):
            solved = _best_observable(block, whitened.target)
        elif whitened.gain < error:
            solved = _best_observable(block, whitened.target)._replace(lower=1)
        else:
            problem = BlockProblem.orthonormalised([block], whitened.target, whitened.target)
            if effort is None:
                bracket = solve_nagaoka_hayashi(problem, solver, whitened.width(error))
                solved = _Solved(bracket.lower, bracket.upper, bracket.method, np.empty((0, rank)))
            else:
                guess = _pretty_good_bras(moments, rank)
                solved = _best_measurement(problem, guess, solver, whitened.width(error), effort)
    least, most = whitened.gains(solved.lower, solved.upper)
    bras = np.pad(solved.bras, [(0, 0), (0, len(moments.populations) - rank)])
    return Gain(support.mean_gain + least, support.mean_gain + most, solved.method, [bras])


def _best_observable(block: Block, target: Array) -> _Solved:
    """To measure the observable that gains most. That is optimal if there is no other, and on two levels."""
    cost = float(target[0, 0] ** -2)
    return _Solved(cost, cost, "closed form", adjoint(np.linalg.eigh(block.operators(block.scores[:1])[0])[1]))


def _pretty_good_bras(moments: Moments, rank: int) -> Array:
    """The pretty good measurement of the nodes' heaviest vectors. Under a symmetric prior it is often optimal."""
    bras = moments.leading.conj() @ moments.basis[:, :rank]
    if len(bras) < rank:
        return np.eye(rank)
    left, _, right = np.linalg.svd(bras, full_matrices=False)
    return left @ right


def _best_measurement(problem: BlockProblem, guess: Array, solver: SolverName, tol: float, effort: float) -> _Solved:
    """A search would be slow to find the continuum of outcomes that symmetry allows, so the `guess` is tried first."""
    lower = solve_nagaoka_hayashi(problem, solver, _RELAXATION_SHARE * tol).lower
    levels = Levels(problem)
    outcomes = levels.from_blocks(guess)
    if outcomes.cost <= lower * (1 + tol):
        return _Solved(lower, outcomes.cost, "pretty good measurement", levels.in_blocks(outcomes).bras)
    method, proved, outcomes = solve_most_informative(problem, lower, solver, tol, effort)
    return _Solved(proved, outcomes.cost, method.replace("Holevo", "Nagaoka-Hayashi"), outcomes.bras)
