"""The exceptions that this package raises."""

from typing import Any


class ModelError(ValueError):
    """The input is no valid model, weight or question. The message gives the place and the remedy."""


class TooLargeError(Exception):
    """The job exceeds a documented size limit, and was refused before it took the memory."""


class ConvergenceError(RuntimeError):
    """A bracket stayed too wide to quote.

    Parameters
    ----------
    message : str
        Which bound it was, and how far it came.
    bound : Bound, optional
        The best bracket found, which is still valid. It is kept as the attribute `bound`.
    """

    def __init__(self, message: str, bound: Any = None) -> None:
        super().__init__(message)
        self.bound = bound

    @property
    def lower(self) -> Any:
        """The lower end of `bound`."""
        return self.bound.lower

    @property
    def upper(self) -> Any:
        """The upper end of `bound`."""
        return self.bound.upper
