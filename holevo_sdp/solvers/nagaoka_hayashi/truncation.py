"""A smaller problem in which the faintest levels count as kernel, as thermal tails and many copies allow.

Its solution is only a guess for the whole problem, and is certified there.
"""

import numpy as np

from holevo_sdp.arrays import Array, adjoint, squared_norm
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess, stacked


def truncated(problem: BlockProblem, threshold: float) -> BlockProblem:
    """Without the last rows of each block, as far as their weight plus their information is below `threshold`."""
    blocks = []
    for block in problem.blocks:
        sizes = block.roots**2 + squared_norm(block.scores).sum(0)
        rank = 1 + np.flatnonzero(sizes > threshold).max(initial=0)
        blocks.append(Block(block.roots[:rank], block.scores[:, :rank]))
    return BlockProblem.orthonormalised(blocks, problem.target)


def padded(guesses: list[Guess], problem: BlockProblem) -> list[Guess]:
    """Guesses for the whole `problem`, from those for its truncation."""
    forces = []
    for block, guess in zip(problem.blocks, guesses, strict=True):
        kept_rows = guess.forces.reshape(problem.count, -1, block.size)
        missing = block.rank - kept_rows.shape[1]
        forces.append(np.pad(kept_rows, [(0, 0), (0, missing), (0, 0)]))
    multipliers = problem.responses(forces)
    return [
        _padded_block(guess, block, problem.target, multipliers)
        for block, guess in zip(problem.blocks, guesses, strict=True)
    ]


def _padded_block(guess: Guess, block: Block, target: Array, multipliers: Array) -> Guess:
    """The missing rows are filled in as for the SLD bound: Y = G F, W = y F, L = Y Y^H and S = 1."""
    count, kept = guess.scales.shape
    observables = block.combine(target)
    observables[:, :kept] = guess.observables.reshape(count, kept, -1)
    # X is Hermitian, so the kept rows fix the first columns of the missing ones.
    mirrored = adjoint(observables[:, :kept, kept : block.rank])
    observables[:, kept:, :kept] = mirrored * block.roots[kept:, None] / block.roots[:kept]
    Y = stacked(observables)

    forces = block.combine(multipliers)
    forces[:, :kept] = guess.forces.reshape(count, kept, -1)

    is_kept = np.tile(np.arange(block.rank) < kept, count)
    kept_entries = np.ix_(is_kept, is_kept)
    L = Y @ adjoint(Y)
    L[kept_entries] = guess.moments
    S = np.eye(len(Y), dtype=complex)
    S[kept_entries] = guess.slack
    scales = np.pad(guess.scales, [(0, 0), (0, block.rank - kept)], "edge")
    return Guess(Y, L, S, stacked(forces), scales)
