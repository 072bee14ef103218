"""The choices that every optimised bound offers."""

from numbers import Real
from typing import Literal, get_args

from holevo_sdp.errors import ModelError

SolverName = Literal["auto", "clarabel", "scs"]


def check_settings(solver: str, tol: float) -> None:
    if solver not in get_args(SolverName):
        raise ModelError(f"solver is {solver!r}, but must be one of {list(get_args(SolverName))}.")
    if not (isinstance(tol, Real) and 0 < tol < 1):
        raise ModelError(f"tol is {tol!r}, but must be a relative width between 0 and 1.")
