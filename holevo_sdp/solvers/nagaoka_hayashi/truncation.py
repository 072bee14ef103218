"""A smaller problem in which the faintest levels count as kernel, as thermal tails and many copies allow.

Its solution is only a guess for the whole problem, and is certified there.
"""

import numpy as np

from holevo_sdp.arrays import adjoint, squared_norm
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess, stacked


def truncated(problem: BlockProblem, faint: float) -> BlockProblem:
    """Without the last rows of each block, as far as both their weight and their information are below `faint`."""
    blocks = []
    for block in problem.blocks:
        sizes = block.roots**2 + squared_norm(block.scores).sum(0)
        rank = 1 + np.flatnonzero(sizes > faint).max(initial=0)
        blocks.append(Block(block.roots[:rank], block.scores[:, :rank]))
    return BlockProblem.orthonormalised(blocks, problem.target)


def padded(guesses: list[Guess], problem: BlockProblem) -> list[Guess]:
    """Guesses for the whole `problem`, from those for its truncation."""
    count, whole = problem.count, []
    heads = [guess.forces.reshape(count, -1, guess.forces.shape[1]) for guess in guesses]
    responses = sum(
        block.responses(np.pad(head, [(0, 0), (0, block.rank - head.shape[1]), (0, 0)]))
        for block, head in zip(problem.blocks, heads, strict=True)
    )
    for block, guess, head in zip(problem.blocks, guesses, heads, strict=True):
        rank = head.shape[1]
        observables, forces = block.combine(problem.target), block.combine(np.asarray(responses))
        observables[:, :rank], forces[:, :rank] = guess.observables.reshape(head.shape), head
        mirrored = adjoint(observables[:, :rank, rank : block.rank])
        observables[:, rank:, :rank] = mirrored * block.roots[rank:, None] / block.roots[:rank]
        rows = stacked(observables)
        moments, slack = rows @ adjoint(rows), np.eye(len(rows), dtype=complex)
        kept = np.arange(len(rows)) % block.rank < rank
        moments[np.ix_(kept, kept)], slack[np.ix_(kept, kept)] = guess.moments, guess.slack
        scales = np.pad(guess.scales, [(0, 0), (0, block.rank - rank)], "edge")
        whole.append(Guess(rows, moments, slack, stacked(forces), scales))
    return whole
