"""Tells noise from mistakes. A small defect of the input shows its error, and a large one is refused."""

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, norm, some
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import LARGEST_DEFECT, PARAMETERS_LAST
from holevo_sdp.models.precision import ROUNDED_ZERO, SAFETY, TAIL_RATE, Errors

# Input in single precision has been through some operations, and may be off by this many of its last digits.
_ROUNDINGS = 16

_IF_NOISE = " If this is noise, declare its level with atol. A Family's function may also return QuTiP's Result itself."

HERMITIAN = "Check for a missing conjugate or transpose."


def place(flat_index: int, batch: tuple[int, ...]) -> str:
    """Where in a batch a message applies, as the end of a phrase."""
    if not batch:
        return ""
    index = tuple(map(int, np.unravel_index(flat_index, batch)))
    return f" at batch index {index[0] if len(index) == 1 else index}"


def checked_atol(atol: float | None) -> float | None:
    if atol is not None and not (isinstance(atol, Real) and 0 <= atol < 0.1):
        raise ModelError(f"atol is {atol!r}, but must be a number from 0 to below 0.1, or None.")
    return atol


def largest_defect(epsilon: float) -> float:
    """For input whose type rounds to `epsilon`."""
    return LARGEST_DEFECT + _ROUNDINGS * epsilon


class Input(NamedTuple):
    """All about a model's input but its numbers. Arrays run over the B points of the batch, then the p parameters.

    Attributes:
        batch, names: for the messages.
        state_epsilon, derivative_epsilon: the relative rounding errors of the types that the numbers came in.
        errors: what else is known about their errors, or None.
        is_ambiguous: whether the derivatives would have the same shape with the parameters on the last axis.
    """

    batch: tuple[int, ...]
    names: tuple[str, ...]
    state_epsilon: float
    derivative_epsilon: float
    errors: Errors | None
    is_ambiguous: bool = False

    @property
    def known(self) -> Errors:
        return self.errors or _NO_ERRORS

    @property
    def lasting_errors(self) -> Errors | None:
        """What must be kept beside the numbers once they are in double precision."""
        if (epsilon := max(self.state_epsilon, self.derivative_epsilon)) == EPS:
            return self.errors
        return self.known._replace(atol=self.known.atol + epsilon)

    def refuse(self, is_bad: Array, values: Array, complaint: str, remedy: str) -> None:
        """Raise at the first bad point (B,) or derivative (B, p), with its value put into `complaint`."""
        if some(is_bad):
            index = tuple(np.argwhere(is_bad)[0])
            subject = f"The derivative along {self.names[index[1]]!r}" if is_bad.ndim == 2 else "The state"
            raise ModelError(f"{subject}{place(index[0], self.batch)} {complaint.format(values[index])}. {remedy}")

    def finite_norms(self, state: Sequence[Array], derivatives: Sequence[Array]) -> tuple[Array, Array]:
        """The norms (B,) and (B, p) of a state and its derivatives, whose entries are the last axes of these parts."""
        with np.errstate(over="ignore", invalid="ignore"):
            both = total_norm(state), total_norm(derivatives)
            if not np.isfinite(both[0].sum() + both[1].sum()):
                for norms in both:
                    complaint = "holds NaN or infinity (its norm is {})"
                    self.refuse(~np.isfinite(norms), norms, complaint, "Check the function that produced it.")
        return both

    def state_defect(self, defect: Array, complaint: str, remedy: str) -> Array:
        """The size of a defect (B,), if it is small enough to be noise. The limit is the same on every route."""
        size: Array = np.abs(defect)
        limit = largest_defect(self.state_epsilon) + SAFETY * self.known.atol
        self.refuse(size > limit, defect, complaint, remedy + _IF_NOISE)
        return size

    def derivative_defect(self, defect: Array, norms: Array, errors: Array, complaint: str, remedy: str) -> Array:
        """The size of a defect (B, p), if it is noise for derivatives with these `norms` and known `errors`."""
        size: Array = np.abs(defect)
        limit = largest_defect(self.derivative_epsilon) * norms + SAFETY * errors + ROUNDED_ZERO
        if self.is_ambiguous:
            remedy = f"{PARAMETERS_LAST.strip()} Otherwise: {remedy}"
        self.refuse(size > limit, defect, complaint, remedy + _IF_NOISE)
        return size

    def normalisation(self, traces: Array) -> Array:
        return self.state_defect(traces - 1, "is not normalised: its trace is 1 {:+.2e}", "Normalise it.")

    def derivative_trace(self, traces: Array, norms: Array, errors: Array, missing: Array) -> Array:
        """A tail that was cut takes its slope with it, so the weight (B,) that is `missing` allows a larger trace."""
        errors = errors + TAIL_RATE / SAFETY * missing[:, None] * norms
        complaint = "has trace {:.2e}, but the derivative of a normalised state has none"
        return self.derivative_defect(
            traces, norms, errors, complaint, "Normalise the state before differentiating it."
        )

    def declared_errors(self, norms: Array) -> Array:
        """(B, p): the errors that all entries of derivatives with these `norms` share."""
        if self.errors is None:
            return np.zeros(norms.shape)
        return np.reshape(self.errors.atol, (-1, 1)) * norms + self.errors.derivatives

    def cancelled(self, norms: Array, defects: Array) -> Array:
        """(B, p): the `norms` of the derivatives that are the rest of a cancellation, and 0 for the others.

        Such a derivative is as small as a rounded zero, and has a defect that would otherwise have been refused.
        """
        is_cancelled = (defects > largest_defect(self.derivative_epsilon) * norms) & (norms < SAFETY * ROUNDED_ZERO)
        return np.where(is_cancelled & (self.errors is None), norms, 0)


def total_norm(parts: Sequence[Array]) -> Array:
    """The norm over the last axes of all `parts`."""
    return norm(parts[0]) if len(parts) == 1 else norm(np.stack([norm(part) for part in parts], axis=-1))


_NO_ERRORS = Errors()
