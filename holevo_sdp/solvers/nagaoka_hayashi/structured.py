"""The default route to the Nagaoka-Hayashi bound.

Four stages, each only if the bracket is still open:

1. The interior-point method without the faintest levels, if that saves much time.
2. Splitting, if it should be faster than the interior-point method. It has a slow tail, above all where eigenvalues
   are tiny, so it gets only as long as that method would take.
3. The interior-point method, if its Newton matrices fit in memory.
4. The same without its shortcuts, if it has stalled early.
"""

import math
from itertools import islice
from typing import NamedTuple, Self

from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.blocks import BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi import interior_point, splitting
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket
from holevo_sdp.solvers.nagaoka_hayashi.newton_matrix import unknowns
from holevo_sdp.solvers.nagaoka_hayashi.truncation import padded, truncated

# The largest order of the matrix inequality. Several blocks count as one with as many entries.
MAX_ORDER = 1024

# The most entries of all Newton matrices together, which then take 1 GiB.
_MAX_NEWTON_ENTRIES = 2**27

# Splitting takes about this many steps for each block, and is given up after the second number.
_USUAL_STEPS, _MOST_STEPS = 300, 5000

# A solve that takes fewer seconds than this is too quick for a truncation to pay.
_SECONDS_TO_TRUNCATE = 0.05

# Levels that hold less than this share of the tolerance are left out, and then seldom keep the bracket open.
_TRUNCATED_SHARE = 3e-4

# If so many solutions of the truncated problem leave the bracket open, then the missing levels matter.
_TRUNCATED_CHECKS = 8

# A bracket that stops below this width has met rounding, which a more careful solve would meet too.
_GAP_TO_RETRY = 1e-6


class _Seconds(NamedTuple):
    """Rough times on one core. A whole `interior_point` solve takes forever if it does not fit in memory."""

    interior_point: float
    splitting_step: float
    usual_splitting: float

    @classmethod
    def of(cls, problem: BlockProblem) -> Self:
        orders = [problem.count * block.rank + block.size for block in problem.blocks]
        _require_order(orders)
        step = sum(map(_splitting_step_seconds, orders))

        newton_orders = [unknowns(problem.count, block.rank) for block in problem.blocks]
        interior = math.inf
        if sum(order**2 for order in newton_orders) <= _MAX_NEWTON_ENTRIES:
            interior = sum(map(_interior_point_seconds, newton_orders))
        return cls(interior, step, _USUAL_STEPS * len(problem.blocks) * step)

    @property
    def favour_splitting(self) -> bool:
        return self.usual_splitting < self.interior_point


def _interior_point_seconds(order: int) -> float:
    """For one block whose Newton matrix has this `order`."""
    overhead, assembly, factorisation = 2e-3, 3e-8 * order**2, 3e-11 * order**3
    return overhead + assembly + factorisation


def _splitting_step_seconds(order: int) -> float:
    """For one block whose matrix inequality has this `order`."""
    overhead, projection, eigendecomposition = 1e-4, 1e-7 * order**2, 5e-10 * order**3
    return overhead + projection + eigendecomposition


def admit(count: int, ranks: list[int]) -> None:
    """Refuse blocks of these ranks if they are too large for `count` wanted quantities, whatever their kernels."""
    _require_order([(count + 1) * rank for rank in ranks])


def _require_order(orders: list[int]) -> None:
    order = math.hypot(*orders)
    if order > MAX_ORDER:
        raise TooLargeError(
            f"The Nagaoka-Hayashi bound needs a matrix inequality of order {order:.0f} or more; the limit is "
            f"{MAX_ORDER}. holevo_bound is a lower bound on it, at any size."
        )


def seconds(problem: BlockProblem) -> float:
    """A rough time on one core. It allows splitting three times its usual steps, for the slow tail."""
    times = _Seconds.of(problem)
    return min(times.interior_point, 3 * times.usual_splitting)


def solve(problem: BlockProblem, tol: float) -> NagaokaHayashiBracket:
    """A bracket of relative width `tol`, or the narrowest that was found."""
    times = _Seconds.of(problem)
    bracket = NagaokaHayashiBracket.around_sld(problem)
    if bracket.gap > tol and times.interior_point > _SECONDS_TO_TRUNCATE:
        bracket = _try_truncation(bracket, tol, times)
    if bracket.gap > tol and times.favour_splitting:
        most_steps = int(min(times.interior_point / times.splitting_step, _MOST_STEPS))
        bracket = splitting.tighten(bracket, tol, most_steps)
    if math.isinf(times.interior_point):
        return bracket
    if bracket.gap > tol:
        bracket = _try_interior_point(bracket, tol, is_careful=False)
    if bracket.gap > max(tol, _GAP_TO_RETRY):
        bracket = _try_interior_point(bracket, tol, is_careful=True)
    return bracket


def _try_truncation(bracket: NagaokaHayashiBracket, tol: float, whole_times: _Seconds) -> NagaokaHayashiBracket:
    smaller = truncated(bracket.problem, _TRUNCATED_SHARE * tol)
    times = _Seconds.of(smaller)
    if times.favour_splitting or times.interior_point >= whole_times.interior_point / 2:
        return bracket
    # Half of the tolerance is left for the missing levels.
    for guesses in islice(interior_point.guesses(smaller, tol / 2), _TRUNCATED_CHECKS):
        bracket = bracket.tightened(padded(guesses, bracket.problem), "interior point")
        if bracket.gap <= tol:
            break
    return bracket


def _try_interior_point(bracket: NagaokaHayashiBracket, tol: float, is_careful: bool) -> NagaokaHayashiBracket:
    for guesses in interior_point.guesses(bracket.problem, tol, is_careful):
        bracket = bracket.tightened(guesses, "interior point")
        if bracket.gap <= tol:
            break
    return bracket
