"""The default route: the search with its own proof, helped by the Nagaoka-Hayashi bound where that proof stalls."""

from functools import cache
from typing import NamedTuple

import numpy as np

from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.most_informative import exact, search
from holevo_sdp.solvers.most_informative.povm import Levels, Outcomes
from holevo_sdp.solvers.nagaoka_hayashi import structured as nagaoka_hayashi
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket

# The most levels that the search takes: those of the support, and of the part of the kernel that matters.
MAX_LEVELS = 128

# The Nagaoka-Hayashi bound gets so many operations at effort 1, and at most this share of a limited amount.
_RELAXATION_WORK, _RELAXATION_WORK_SHARE = 1e12, 0.25

# That bound is solved to this share of the tolerance, which leaves the rest to the measurement.
_RELAXATION_SHARE = 0.1

# Observables count as commuting if their cost is within this share of the tolerance, so that a near miss is searched.
_COMMUTING_SHARE = 0.01

# With more wanted quantities than this, branch and bound seldom has enough cells.
_FEW_QUANTITIES = 4


class Solution(NamedTuple):
    """A proved `lower` value, and the `outcomes` whose cost is the upper value."""

    method: str
    lower: float
    outcomes: Outcomes


def admit(count: int, sizes: list[int]) -> None:
    """Refuse blocks of these ranks or sizes if they are too large, for any `count` of wanted quantities."""
    levels = sum(sizes)
    if levels > MAX_LEVELS:
        raise TooLargeError(
            f"The search for a measurement would run over {levels} levels or more; the limit is {MAX_LEVELS}. "
            "nagaoka_hayashi_bound and holevo_bound are lower bounds on this one."
        )


def require_levels(problem: BlockProblem) -> int:
    """The number of levels, if the search can take so many."""
    sizes = [block.size for block in problem.blocks]
    admit(problem.count, sizes)
    return sum(sizes)


def usual_work(problem: BlockProblem) -> float:
    require_levels(problem)
    if _has_pure_blocks(problem):
        return nagaoka_hayashi.usual_work(problem)
    return search.usual_work(Levels(problem))


def solve(problem: BlockProblem, lower: float, tol: float, effort: float, most_work: float = np.inf) -> Solution:
    """The best measurement found in about `most_work` operations, and the best lower value.

    The given `lower` is the Holevo bound.
    """
    require_levels(problem)
    levels = Levels(problem)
    outcomes = search.commuting(levels)
    if outcomes.cost <= lower * (1 + _COMMUTING_SHARE * tol):
        return Solution("commuting observables", lower, levels.in_blocks(outcomes))

    @cache
    def relaxation() -> NagaokaHayashiBracket:
        work = min(_RELAXATION_WORK * effort, _RELAXATION_WORK_SHARE * most_work)
        try:
            return nagaoka_hayashi.solve(problem, _RELAXATION_SHARE * tol, work)
        except TooLargeError:
            return NagaokaHayashiBracket.around_sld(problem)

    if _has_pure_blocks(problem):
        observables = list(map(Block.operators, problem.blocks, relaxation().observables))
        outcomes = levels.from_blocks(exact.on_pure_blocks(observables))
        if outcomes.cost <= relaxation().lower * (1 + tol):
            return Solution("pure blocks", relaxation().lower, levels.in_blocks(outcomes))

    # Low rank and symmetry leave a continuum of optimal outcomes. There cells prove little, and the relaxation much.
    has_continuum = not levels.is_full_rank or len(problem.blocks) > 1
    relaxed = lower
    if has_continuum or problem.count > _FEW_QUANTITIES:
        relaxed = max(lower, relaxation().lower)
    proved, outcomes = search.solve(levels, relaxed, tol, effort, (1 - _RELAXATION_WORK_SHARE) * most_work)
    if outcomes.cost > proved * (1 + tol):
        relaxed = max(lower, relaxation().lower)

    if proved > relaxed:
        method = "search and branch and bound"
    elif relaxed > lower:
        method = "search and Nagaoka-Hayashi"
    else:
        method = "search and Holevo"
    return Solution(method, max(proved, relaxed), levels.in_blocks(outcomes))


def _has_pure_blocks(problem: BlockProblem) -> bool:
    return all(block.rank == 1 for block in problem.blocks)
