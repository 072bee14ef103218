"""The default route to the Nagaoka-Hayashi bound.

The interior-point method always takes few steps, but each grows as r^6. The first-order method is far cheaper above a
rank of ten or so, but has a slow tail where the model is nearly degenerate. The one that should be cheaper goes first,
and the other follows if the bracket is still open. All choices rest on counts of operations, and none on a clock.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self, TypeAlias

from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi import first_order, interior_point
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket
from holevo_sdp.solvers.nagaoka_hayashi.newton_matrix import unknowns
from holevo_sdp.solvers.nagaoka_hayashi.sectors import sectors_for
from holevo_sdp.solvers.work import CALL, MOST_WORK

# The largest order of the matrix inequality. Several blocks count as one with as many entries.
MAX_ORDER = 2048

# The most entries of all Newton matrices together, which then take 1 GiB.
_MAX_NEWTON_ENTRIES = 2**27

# The first-order method takes about so many steps, and is given up after the second number.
_USUAL_STEPS, _MOST_STEPS = 300, 15_000

# The interior-point method takes over from a slow tail once it should be the faster, or after so many times its work.
_PATIENCE = 2

_Method: TypeAlias = Callable[[NagaokaHayashiBracket, float], NagaokaHayashiBracket]


class _Work(NamedTuple):
    """Operations for a whole `interior_point` solve, which are infinite if it does not fit, and for one `step`."""

    interior_point: float
    step: float

    @classmethod
    def of(cls, problem: BlockProblem) -> Self:
        _require_order([problem.count * block.rank + block.size for block in problem.blocks])
        step = sum(_step_work(block, problem.count) for block in problem.blocks)
        orders = [unknowns(problem.count, block.rank) for block in problem.blocks]
        if sum(order**2 for order in orders) > _MAX_NEWTON_ENTRIES:
            return cls(math.inf, step)
        return cls(sum(map(_interior_point_work, orders)), step)


def _interior_point_work(order: int) -> float:
    """For one block whose Newton matrix has this `order`, over all steps."""
    calls, assemblies, factorisations = 4000 * CALL, 4400 * order**2, 1.5 * order**3
    return calls + assemblies + factorisations


def _step_work(block: Block, count: int) -> float:
    """For one block, with its share of the exact steps and of the certificates."""
    sectors, order = sectors_for(count, block.rank).shape
    calls, passes = 120 * CALL, 1300 * order * (order + 2 * block.size)
    products = 12 * order**2 * (order + 2 * block.size)
    return calls + sectors * (passes + products)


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


def usual_work(problem: BlockProblem) -> float:
    work = _Work.of(problem)
    return min(work.interior_point, _USUAL_STEPS * work.step)


def _methods(work: _Work, most_work: float) -> list[_Method]:
    """In the order in which they are tried."""

    def first_order_for(operations: float, ahead: float = math.inf) -> _Method:
        most_steps = int(min(operations / work.step, _MOST_STEPS))
        return partial(first_order.tighten, most_steps=most_steps, most_ahead=ahead / work.step)

    if work.interior_point < min(_USUAL_STEPS * work.step, most_work):
        return [interior_point.tighten, first_order_for(_USUAL_STEPS * work.step)]
    if (_PATIENCE + 1) * work.interior_point <= most_work:
        return [first_order_for(_PATIENCE * work.interior_point, ahead=work.interior_point), interior_point.tighten]
    return [first_order_for(most_work)]


def solve(problem: BlockProblem, tol: float, most_work: float = MOST_WORK) -> NagaokaHayashiBracket:
    """A bracket of relative width `tol`, or the narrowest that was found in about `most_work` operations."""
    work = _Work.of(problem)
    bracket = NagaokaHayashiBracket.around_sld(problem)
    for tighten in _methods(work, most_work):
        if bracket.gap > tol:
            bracket = tighten(bracket, tol)
    return bracket
