"""A primal-dual interior-point method with Mehrotra's corrector. It takes about six steps, each of cost r^6.

It follows the central path, on which the primal slack R = L - Y Y^H and the dual point (S, W) obey

    S Y = W,    S R = mu,

as mu falls to zero. The duality gap there is mu times the total order of S. The dual point is always feasible, and the
primal one becomes so on the way. `newton_system` derives the step. This module chooses the start, mu and the lengths.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import adjoint, from_spectrum
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess, NagaokaHayashiBracket, antisymmetric_part, stacked
from holevo_sdp.solvers.nagaoka_hayashi.newton_matrix import Precision
from holevo_sdp.solvers.nagaoka_hayashi.newton_system import (
    BlockState,
    BlockStep,
    NewtonSystem,
    State,
    newton_system,
    solve,
)

# This is several times what a solve needs, so only one that has stalled reaches it.
_MOST_STEPS = 40

# The first mu belongs to this duality gap, because the bound is of order 1 in the problem's units.
_FIRST_GAP = 0.5

# The first S goes at most this far from 1 towards singular, which leaves room for a long first step.
_FIRST_ANTISYMMETRY = 0.6

# Above this duality gap single precision will do, because later steps absorb its errors.
_SINGLE_PRECISION_GAP = 1e-4

# No step aims at a gap below this share of the tolerance. One that did would keep L from ever becoming symmetric.
_LEAST_GAP_SHARE = 0.2

# A point is certified once its duality gap is below so many tolerances. Before that the bracket would not close.
_GAP_TO_CERTIFY = 3

# After a predictor of this length a second corrector converges, and saves a fifth of the factorisations.
_LONG_PREDICTOR = 0.5

# A step goes 90% of the way to the boundary, and up to 9% further if the whole step fits, as it does near the optimum.
_BOUNDARY_FRACTION, _EXTRA_FRACTION = 0.9, 0.09

# A boundary beyond this length restricts no step, so the cap only prevents a division by zero.
_FARTHEST_BOUNDARY = 2


class Lengths(NamedTuple):
    """The multiples of a step that are added to (Y, R) and to (S, W)."""

    primal: float
    dual: float


def tighten(bracket: NagaokaHayashiBracket, tol: float) -> NagaokaHayashiBracket:
    """The bracket once its relative width is `tol`, or when rounding has ended the progress."""
    for guess in guesses(bracket.problem, tol):
        bracket = bracket.tightened(guess, "interior point")
        if bracket.gap <= tol:
            break
    return bracket


def guesses(problem: BlockProblem, tol: float) -> Iterator[list[Guess]]:
    """The iterates that may be within `tol` of the optimum, and then the last one."""
    state = start(problem)
    # The progress bar gets a bare iterator, because the most steps are no estimate of their number.
    for _ in tracked(iter(range(_MOST_STEPS)), "Nagaoka-Hayashi"):
        try:
            state = next_state(state, tol)
        except np.linalg.LinAlgError:
            break  # Rounding has ended the progress.
        if state.duality_gap < _GAP_TO_CERTIFY * tol:
            yield _as_guesses(state)
    yield _as_guesses(state)


def start(problem: BlockProblem) -> State:
    """The SLD observables, with an R and an S that suit their commutators."""
    mu = _FIRST_GAP / _total_order(problem)
    return State(problem, [_block_start(block, problem, mu) for block in problem.blocks])


def next_state(state: State, tol: float) -> State:
    """One predictor-corrector step."""
    gap, order = state.duality_gap, _total_order(state.problem)
    precision: Precision = np.float32 if gap > _SINGLE_PRECISION_GAP else np.float64
    system = newton_system(state, precision)

    # The predictor aims straight at the final gap. The further it gets, the lower the corrector can aim.
    least_gap = _LEAST_GAP_SHARE * tol
    predictor = solve(system, least_gap / order)
    boundary = _lengths_to_boundary(system, predictor)
    lengths = Lengths(min(boundary.primal, 1), min(boundary.dual, 1))
    predicted_gap = advance(state, predictor, lengths).duality_gap
    mu = max(predicted_gap**2 / gap, least_gap) / order

    step = solve(system, mu, trial=predictor)
    if min(lengths) > _LONG_PREDICTOR:
        step = solve(system, mu, trial=step)
    return advance(state, step, _safe_lengths(system, step))


def advance(state: State, step: list[BlockStep], lengths: Lengths) -> State:
    primal, dual = lengths
    blocks = [
        BlockState(Y + primal * dY, R + primal * dR, S + dual * dS, W + dual * dW)
        for (Y, R, S, W), (dY, dR, dS, dW) in zip(state.blocks, step, strict=True)
    ]
    return State(state.problem, blocks)


def _total_order(problem: BlockProblem) -> int:
    """The orders of S, summed over the blocks."""
    return problem.count * sum(block.rank for block in problem.blocks)


def _block_start(block: Block, problem: BlockProblem, mu: float) -> BlockState:
    """R = mu (1 + M)^-1, with the M that makes L symmetric for two observables. It is a good start for more too.

    M shares its eigenvectors with the antisymmetric part of Y Y^H. Where that has the eigenvalue a, M has the m that
    solves mu m / (1 - m^2) = a.
    """
    Y = stacked(block.combine(problem.target))
    a, vectors = np.linalg.eigh(antisymmetric_part(Y @ adjoint(Y), problem.count))
    m = 2 * a / (mu + np.hypot(mu, 2 * a))
    R = from_spectrum(mu / (1 + m), vectors)

    # For more than two observables M has to be made antisymmetric, and that can take an eigenvalue below -1.
    M = antisymmetric_part(from_spectrum(m, vectors), problem.count)
    least = np.linalg.eigvalsh(M)[0]
    S = np.eye(len(M)) + _FIRST_ANTISYMMETRY * M / max(-least, 1)
    return BlockState(Y, R, S, W=Y)


def _lengths_to_boundary(system: NewtonSystem, step: list[BlockStep]) -> Lengths:
    """The lengths at which the first R and the first S become singular."""
    least_eigenvalues = []
    for block, change in zip(system.blocks, step, strict=True):
        # These have the eigenvalues of R^-1 dR and S^-1 dS.
        relative = block.whiteners @ np.array([change.dR, change.dS]) @ adjoint(block.whiteners)
        least_eigenvalues.append(np.linalg.eigvalsh(relative)[:, 0])
    rates = np.maximum(-np.min(least_eigenvalues, axis=0), 1 / _FARTHEST_BOUNDARY)
    return Lengths(*(1 / rates).tolist())


def _safe_lengths(system: NewtonSystem, step: list[BlockStep]) -> Lengths:
    """Lengths of at most 1 that keep R and S well inside their cones."""
    boundary = _lengths_to_boundary(system, step)
    fraction = _BOUNDARY_FRACTION + _EXTRA_FRACTION * min(boundary.primal, boundary.dual, 1)
    return Lengths(min(fraction * boundary.primal, 1), min(fraction * boundary.dual, 1))


def _as_guesses(state: State) -> list[Guess]:
    count = state.problem.count
    return [
        Guess(point.Y, point.L, point.S, point.W, scales=np.ones((count, block.rank)))
        for block, point in zip(state.problem.blocks, state.blocks, strict=True)
    ]
