"""The one way from two ends to a `Bound`, for states and over a prior alike."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from holevo_sdp.arrays import Array, reported
from holevo_sdp.bounds.bound import WIDEST_GAP, Bound
from holevo_sdp.errors import ConvergenceError
from holevo_sdp.models.checks import place

Result = TypeVar("Result", bound=Bound)

# A closed bracket's ends can cross by this share, through rounding.
_CROSSING = 1e-10


class Ends(NamedTuple):
    """A bracket at each of B points."""

    lower: Array
    upper: Array


def report(
    kind: type[Result],
    name: str,
    batch: tuple[int, ...],
    method: str | Sequence[str],
    solved: Ends,
    widened: Ends,
    notes: Array,
    *,
    tol: float,
    widest: float = WIDEST_GAP,
    **extras: Any,
) -> Result:
    """The result whose bracket is `widened`: the one that was `solved` for the model as given, and the model's errors.

    Only the first is the method's doing. If it misses `tol` that joins the `notes` (B,), and if it is wider than
    `widest` too, ConvergenceError is raised.
    """
    lower, upper = solved
    methods, gaps = np.full(len(lower), method, object), np.zeros(len(lower))
    if lower is not upper:
        if (is_crossed := lower > upper * (1 + _CROSSING)).any():
            raise ArithmeticError(
                f"The {name} bound{place(int(is_crossed.argmax()), batch)} has a lower end above its upper end, so one "
                "of their checks is at fault. Try another solver, and please report this model."
            )
        for point in np.flatnonzero(~(upper <= lower * (1 + tol))).tolist():
            gaps[point] = upper[point] / lower[point] - 1 if lower[point] > 0 else np.inf
            notes[point] = f"The bracket stopped at {gaps[point]:.1e}, short of tol={tol:g}. {notes[point]}".strip()

    columns = np.minimum(*widened), widened.upper, methods, notes
    bound = kind(name, *(reported(column, batch) for column in columns), **extras)
    if not gaps.max() <= widest:
        worst = int(gaps.argmax())
        raise ConvergenceError(
            f"The {name} bound{place(worst, batch)} lies in [{columns[0][worst]:.10g}, {widened.upper[worst]:.10g}], "
            f"and could not be narrowed. The method was: {methods[worst]}. This error's `bound` is still valid.",
            bound,
        )
    return bound
