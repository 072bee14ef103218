"""The exceptions that this package raises."""

from typing import Any


class ModelError(ValueError):
    """The input is no valid model, weight or question. The message gives the place and the remedy."""


class TooLargeError(Exception):
    """The job exceeds a documented size limit, and was refused before it took the memory."""


class ConvergenceError(RuntimeError):
    """A bracket stayed too wide to quote. `bound` holds the best one found, which is still valid."""

    def __init__(self, message: str, bound: Any = None) -> None:
        super().__init__(message)
        self.bound = bound

    @property
    def lower(self) -> Any:
        return self.bound.lower

    @property
    def upper(self) -> Any:
        return self.bound.upper
