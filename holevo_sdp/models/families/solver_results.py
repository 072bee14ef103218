"""The state at the end of one of QuTiP's solvers, and the error that its tolerances allow."""

from typing import Any

from holevo_sdp.errors import ModelError

# The tolerances hold for each step. Over many steps the error was measured at up to this multiple of them.
_ACCUMULATION = 30


def is_solver_result(value: Any) -> bool:
    return hasattr(value, "stats") and hasattr(value, "times")


def final_state(result: Any) -> Any:
    if hasattr(result, "num_trajectories"):
        raise ModelError(
            "The function returns an average over trajectories, whose sampling error has no derivative. Use "
            "qutip.mesolve, or Channel.from_lindblad."
        )
    if result.final_state is None:
        raise ModelError("The solver's result holds no state. Leave e_ops out, or set the option store_final_state.")
    return result.final_state


def solver_error(result: Any) -> float:
    """That of each entry of the final state. A method without tolerances, which diagonalises, has none."""
    return _ACCUMULATION * float(result.options.get("atol", 0) + result.options.get("rtol", 0))
