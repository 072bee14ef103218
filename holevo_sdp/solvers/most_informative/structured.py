"""The default route: the search with its own proof, helped by the Nagaoka-Hayashi bound where that proof stalls."""

from contextlib import suppress
from typing import NamedTuple

from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.most_informative import search
from holevo_sdp.solvers.most_informative.povm import Levels, Outcomes
from holevo_sdp.solvers.nagaoka_hayashi import structured as nagaoka_hayashi

# The most levels that the search takes: those of the support, and of the part of the kernel that matters.
MAX_LEVELS = 128

# At effort 1, the most estimated seconds that are spent on the Nagaoka-Hayashi bound.
_HELP = 20


class Solution(NamedTuple):
    method: str
    lower: float
    outcomes: Outcomes


def admit(count: int, sizes: list[int]) -> None:
    """Refuse blocks of these ranks or sizes if they are too large, for any `count` of wanted quantities."""
    if (levels := sum(sizes)) > MAX_LEVELS:
        raise TooLargeError(
            f"The search for a measurement would run over {levels} levels or more; the limit is {MAX_LEVELS}. "
            "nagaoka_hayashi_bound and holevo_bound are lower bounds on this one."
        )


def require_levels(problem: BlockProblem) -> int:
    admit(problem.count, sizes := [block.size for block in problem.blocks])
    return sum(sizes)


def seconds(problem: BlockProblem) -> float:
    """A rough time on one core."""
    return 0.05 + 1e-4 * require_levels(problem) ** 3 * problem.count**2


def solve(problem: BlockProblem, lower: float, tol: float, effort: float) -> Solution:
    """`lower` is the Holevo bound."""
    require_levels(problem)
    levels = Levels(problem)
    if (outcomes := search.commuting(levels)).cost <= lower * (1 + tol / 100):
        return Solution("commuting observables", lower, levels.in_blocks(outcomes))

    def relaxation() -> float:
        with suppress(TooLargeError):
            if nagaoka_hayashi.seconds(problem) < _HELP * effort:
                return max(lower, nagaoka_hayashi.solve(problem, tol / 10).lower)
        return lower

    # Low rank and symmetry leave a continuum of optimal outcomes. There cells prove little, and the relaxation much.
    is_first = not levels.populations.all() or len(problem.blocks) > 1 or problem.count > 4
    relaxed = relaxation() if is_first else lower
    proved, outcomes = search.solve(levels, relaxed, tol, effort)
    if not is_first and outcomes.cost > proved * (1 + tol):
        relaxed = relaxation()
    proof = "branch and bound" if proved > relaxed else "Nagaoka-Hayashi" if relaxed > lower else "Holevo"
    return Solution(f"search and {proof}", max(proved, relaxed), levels.in_blocks(outcomes))
