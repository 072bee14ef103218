"""The choices that every optimised bound offers."""

from typing import Literal, get_args

from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import as_between

SolverName = Literal["auto", "clarabel", "scs"]

# A solver aims at this share of the tolerance, and leaves the rest to the model's rounding.
SOLVER_SHARE = 0.9


def check_settings(solver: str, tol: float | None) -> None:
    """A `tol` of None stands for each bound's own."""
    if solver not in get_args(SolverName):
        raise ModelError(f"solver is {solver!r}, but must be one of {list(get_args(SolverName))}.")
    if tol is not None:
        as_between(tol, "tol", 0, 1)
