"""The default route: the interior-point method where its steps are cheap, and otherwise splitting first.

Splitting alone is not enough. It has a slow tail, above all where eigenvalues are tiny.
"""

import math
from typing import NamedTuple, Self

from holevo_sdp.errors import TooLargeError
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.blocks import Problem
from holevo_sdp.solvers.nagaoka_hayashi import interior_point, splitting
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Bracket
from holevo_sdp.solvers.nagaoka_hayashi.newton_system import unknowns

# The largest order of the matrix inequality, and the most entries of the Newton systems, over all blocks.
MAX_ORDER, _MAX_NEWTON_ENTRIES = 1024, 2**27

# Splitting takes about this many steps for each block, and is given up after the second number.
_USUAL_STEPS, _MOST_STEPS = 300, 5000


class _Work(NamedTuple):
    """Rough seconds on one core, for a whole `interior` solve and for one splitting `step`."""

    interior: float
    step: float

    @classmethod
    def of(cls, problem: Problem) -> Self:
        sizes = [unknowns(problem.count, block.rank) for block in problem.blocks]
        orders = [problem.count * block.rank + block.size for block in problem.blocks]
        if (order := math.hypot(*orders)) > MAX_ORDER:
            raise TooLargeError(
                f"The Nagaoka-Hayashi bound needs a matrix inequality of order {order:.0f}; the limit is {MAX_ORDER}. "
                "holevo_bound is a lower bound on it, at any size."
            )
        interior = sum(2e-3 + 3e-8 * size**2 + 3e-11 * size**3 for size in sizes)
        fits = sum(size**2 for size in sizes) <= _MAX_NEWTON_ENTRIES
        return cls(interior if fits else math.inf, sum(1e-4 + 1e-7 * n**2 + 5e-10 * n**3 for n in orders))


def seconds(problem: Problem) -> float:
    """A rough time on one core."""
    work = _Work.of(problem)
    return min(work.interior, 3 * _USUAL_STEPS * len(problem.blocks) * work.step)


def solve(problem: Problem, tol: float) -> Bracket:
    """A bracket of relative width `tol`, or the narrowest that was found."""
    work = _Work.of(problem)
    bracket = Bracket.around_sld(problem)
    if bracket.gap > tol and work.interior > _USUAL_STEPS * len(problem.blocks) * work.step:
        bracket.method = "splitting"
        steps = int(min(work.interior / work.step, _MOST_STEPS))
        for guesses in tracked(splitting.guesses(problem, tol, steps, lambda: bracket.gap), "Nagaoka-Hayashi"):
            if guesses and bracket.tighten(guesses) <= tol:
                break
    if bracket.gap > tol and work.interior < math.inf:
        bracket.method = "interior point"
        for guesses in tracked(interior_point.guesses(problem, tol), "Nagaoka-Hayashi"):
            if guesses and bracket.tighten(guesses) <= tol:
                break
    return bracket
