"""The default route: the search with its own proof, helped by the Nagaoka-Hayashi bound where that proof stalls."""

from typing import NamedTuple

from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.most_informative import search
from holevo_sdp.solvers.most_informative.povm import Levels, Outcomes
from holevo_sdp.solvers.nagaoka_hayashi import structured as nagaoka_hayashi

# The most levels that the search takes: those of the support, and of the part of the kernel that matters.
MAX_LEVELS = 128

# At effort 1, the most estimated seconds that are spent on the Nagaoka-Hayashi bound.
_RELAXATION_SECONDS = 20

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


def seconds(problem: BlockProblem) -> float:
    """A rough time on one core."""
    overhead, eigendecompositions = 0.05, 1e-4 * require_levels(problem) ** 3 * problem.count**2
    return overhead + eigendecompositions


def solve(problem: BlockProblem, lower: float, tol: float, effort: float) -> Solution:
    """The best measurement found, and the best lower value. The given `lower` is the Holevo bound."""
    require_levels(problem)
    levels = Levels(problem)
    outcomes = search.commuting(levels)
    if outcomes.cost <= lower * (1 + _COMMUTING_SHARE * tol):
        return Solution("commuting observables", lower, levels.in_blocks(outcomes))

    # Low rank and symmetry leave a continuum of optimal outcomes. There cells prove little, and the relaxation much.
    has_continuum = not levels.is_full_rank or len(problem.blocks) > 1
    if has_continuum or problem.count > _FEW_QUANTITIES:
        relaxed = _relaxation(problem, lower, tol, effort)
        proved, outcomes = search.solve(levels, relaxed, tol, effort)
    else:
        relaxed = lower
        proved, outcomes = search.solve(levels, lower, tol, effort)
        if outcomes.cost > proved * (1 + tol):
            relaxed = _relaxation(problem, lower, tol, effort)

    if proved > relaxed:
        method = "search and branch and bound"
    elif relaxed > lower:
        method = "search and Nagaoka-Hayashi"
    else:
        method = "search and Holevo"
    return Solution(method, max(proved, relaxed), levels.in_blocks(outcomes))


def _relaxation(problem: BlockProblem, lower: float, tol: float, effort: float) -> float:
    """The Nagaoka-Hayashi bound's lower value if it is affordable and better, and otherwise `lower`."""
    try:
        is_affordable = nagaoka_hayashi.seconds(problem) < _RELAXATION_SECONDS * effort
    except TooLargeError:
        return lower
    if not is_affordable:
        return lower
    return max(lower, nagaoka_hayashi.solve(problem, _RELAXATION_SHARE * tol).lower)
