"""The default route: the interior-point method where its steps are cheap, and otherwise splitting first.

Splitting alone is not enough. It has a slow tail, above all where eigenvalues are tiny.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

from holevo_sdp.errors import TooLargeError
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi import interior_point, splitting
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess, NagaokaHayashiBracket
from holevo_sdp.solvers.nagaoka_hayashi.newton_system import unknowns
from holevo_sdp.solvers.nagaoka_hayashi.truncation import padded, truncated

# The largest order of the matrix inequality, and the most entries of the Newton systems, over all blocks.
MAX_ORDER, _MAX_NEWTON_ENTRIES = 1024, 2**27

# Splitting takes about this many steps for each block, and is given up after the second number.
_USUAL_STEPS, _MOST_STEPS = 300, 5000

# A solve of over so many seconds is first tried without the levels that hold less than this share of the tolerance.
_QUICK, _FAINT = 0.05, 3e-4

# A bracket that stops below this width has met rounding, which a more careful solve would meet too.
_WORTH_A_RETRY = 1e-6


class _Work(NamedTuple):
    """Rough seconds on one core, for a whole `interior` solve and for one splitting `step`."""

    interior: float
    step: float
    blocks: int

    @classmethod
    def of(cls, problem: BlockProblem) -> Self:
        sizes = [unknowns(problem.count, block.rank) for block in problem.blocks]
        orders = [problem.count * block.rank + block.size for block in problem.blocks]
        _require_order(orders)
        interior = sum(2e-3 + 3e-8 * size**2 + 3e-11 * size**3 for size in sizes)
        fits = sum(size**2 for size in sizes) <= _MAX_NEWTON_ENTRIES
        return cls(interior if fits else math.inf, sum(1e-4 + 1e-7 * n**2 + 5e-10 * n**3 for n in orders), len(sizes))

    @property
    def splits(self) -> bool:
        return self.interior > _USUAL_STEPS * self.blocks * self.step


def admit(count: int, ranks: list[int]) -> None:
    """Refuse blocks of these ranks if they are too large for `count` wanted quantities, whatever their kernels."""
    _require_order([(count + 1) * rank for rank in ranks])


def _require_order(orders: list[int]) -> None:
    if (order := math.hypot(*orders)) > MAX_ORDER:
        raise TooLargeError(
            f"The Nagaoka-Hayashi bound needs a matrix inequality of order {order:.0f} or more; the limit is "
            f"{MAX_ORDER}. holevo_bound is a lower bound on it, at any size."
        )


def seconds(problem: BlockProblem) -> float:
    """A rough time on one core."""
    work = _Work.of(problem)
    return min(work.interior, 3 * _USUAL_STEPS * work.blocks * work.step)


def solve(problem: BlockProblem, tol: float) -> NagaokaHayashiBracket:
    """A bracket of relative width `tol`, or the narrowest that was found."""
    work, bracket = _Work.of(problem), NagaokaHayashiBracket.around_sld(problem)

    def run(method: str, steps: Iterable[list[Guess] | None], most: float = math.inf) -> None:
        """Until the bracket closes, or has been checked `most` times."""
        if bracket.gap > tol:
            bracket.method = method
            for checks, guesses in enumerate(filter(None, tracked(steps, "Nagaoka-Hayashi")), start=1):
                if bracket.tighten(guesses) <= tol or checks >= most:
                    return

    if work.interior > _QUICK:
        head = truncated(problem, _FAINT * tol)
        if (smaller := _Work.of(head)).interior < work.interior / 2 and not smaller.splits:
            steps = interior_point.guesses(head, tol / 2)
            run("interior point", (guesses and padded(guesses, problem) for guesses in steps), most=8)
    if work.splits:
        budget = int(min(work.interior / work.step, _MOST_STEPS))
        run("splitting", splitting.guesses(problem, tol, budget, lambda: bracket.gap))
    if work.interior < math.inf:
        run("interior point", interior_point.guesses(problem, tol))
        if bracket.gap > _WORTH_A_RETRY:
            run("interior point", interior_point.guesses(problem, tol, is_careful=True))
    return bracket
