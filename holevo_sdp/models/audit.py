"""Tells noise from mistakes: small defects set the noise level, large ones are refused."""

from functools import reduce
from numbers import Real
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, norm, real_view
from holevo_sdp.errors import ModelError
from holevo_sdp.models.modes import Kernel

LARGEST_DEFECT = 1e-6

# A kernel-kernel block, as a share of its derivative's norm, is noise below the first and real above the second.
NOISE_BLOCK, REAL_BLOCK = 1e-6, 1e-2

# A visible defect is one sample of the noise; the rest may be this much larger.
_MARGIN = 4

# Only the erratic part of a solver's error can be measured. At default tolerances the smooth part reaches this.
_SOLVER_DEFECT = 1e-4

# Even exact derivatives have been through some hundred operations.
DERIVATIVE_ROUNDING = 1e-13

# A derivative that should vanish, such as -i[H, rho] for a stationary state, comes out about this large.
ROUNDED_ZERO = 1e-14

# The reciprocal of a smaller one, and what is built from that, would overflow.
_LEAST_EIGENVALUE = 1e-200


def place(flat_index: int, batch: tuple[int, ...]) -> str:
    """Where in a batch a message applies, as the end of a phrase."""
    if not batch:
        return ""
    index = tuple(map(int, np.unravel_index(flat_index, batch)))
    return f" at batch index {index[0] if len(index) == 1 else index}"


class Noise(NamedTuple):
    """Errors that whatever computed a model has measured, or can bound.

    state: (B,), relative to the state's norm. derivatives: (B, p), each relative to its own norm.
    """

    state: Array
    derivatives: Array


Tolerance = float | Noise | None


def checked_atol(atol: float | None) -> float | None:
    if atol is not None and not (isinstance(atol, Real) and 0 <= atol < 0.1):
        raise ModelError(f"atol is {atol!r}, but must be a number from 0 to below 0.1, or None.")
    return atol


class Audit:
    """The checks on one model. Arrays run over the B points of the flattened batch, then the p parameters."""

    def __init__(
        self,
        batch: tuple[int, ...],
        names: tuple[str, ...],
        atol: Tolerance,
        state_epsilon: float,
        derivative_epsilon: float,
    ) -> None:
        self._batch, self._names = batch, names
        self._state_epsilon, self._derivative_epsilon = state_epsilon, derivative_epsilon
        self._measured = atol if isinstance(atol, Noise) else None
        # Whether tiny eigenvalues can magnify the derivatives' noise: where that was measured, or faint ones are kept.
        self.has_faint_noise = self._measured is not None
        self._atol = None if isinstance(atol, Noise) else checked_atol(atol)
        limit = max(LARGEST_DEFECT, self._atol or 0)
        self._state_limit: Array | float = limit + 16 * state_epsilon
        self._derivative_limit: Array | float = limit + 16 * derivative_epsilon
        if self._measured is not None:
            self._state_limit += _SOLVER_DEFECT + _MARGIN * self._measured.state
            self._derivative_limit += _SOLVER_DEFECT + _MARGIN * self._measured.derivatives

    def refuse(self, bad: Array, values: Array, complaint: str, remedy: str) -> None:
        """Raise at the first bad point (B,) or derivative (B, p), with its value put into `complaint`."""
        if bad.any():
            index = tuple(np.argwhere(bad)[0])
            subject = f"The derivative along {self._names[index[1]]!r}" if bad.ndim == 2 else "The state"
            raise ModelError(f"{subject}{place(index[0], self._batch)} {complaint.format(values[index])}. {remedy}")

    def finite_norms(self, rows: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            norms = norm(rows)
        self.refuse(
            ~np.isfinite(norms),
            norms,
            "holds NaN or infinity (its norm is {})",
            "Check the function that produced it.",
        )
        return norms

    def state_defect(self, defect: Array, complaint: str, remedy: str) -> Array:
        """The size of a defect (B,), if it is small enough to be noise."""
        size: Array = np.abs(defect)
        self.refuse(size > self._state_limit, defect, complaint, remedy + _IF_NOISE)
        return size

    def derivative_defect(self, defect: Array, norms: Array, complaint: str, remedy: str) -> Array:
        """The size of a defect (B, p), if it is small enough to be noise beside derivatives of these norms."""
        size: Array = np.abs(defect)
        limit = self._derivative_limit * norms + ROUNDED_ZERO
        self.refuse(size > limit, defect, complaint, remedy + _IF_NOISE)
        return size

    def normalisation(self, total: Array) -> Array:
        return self.state_defect(total - 1, "is not normalised: its trace is 1 {:+.2e}", "Normalise it.")

    def derivative_trace(self, traces: Array, norms: Array, dimension: int) -> Array:
        """The norm of the derivatives' parts along the identity."""
        root = dimension**0.5
        complaint = "has trace {:.2e}, but the derivative of a normalised state has none"
        remedy = "Normalise the state before differentiating it."
        parts: Array = self.derivative_defect(traces, root * norms, complaint, remedy) / root
        return parts

    def noise(self, largest: Array, dimension: int, *defects: Array) -> Array:
        """The level (B,) up to which an eigenvalue counts as zero, given the largest one. It is kept as `level`."""
        rounding = (2 * self._state_epsilon + 4 * dimension**0.5 * EPS) * largest
        if self._measured is not None:
            defects = (*defects, self._measured.state * largest)
        visible = reduce(np.maximum, [_MARGIN * defect for defect in defects], rounding)
        self._is_clean: Array = (visible <= _MARGIN * rounding) & (self._measured is None)
        self.level: Array = visible if self._atol is None else np.full(len(largest), float(self._atol))
        return self.level

    def support(self, eigenvalues: Array, noise: Array, spared: Array | bool = False) -> Array:
        """Eigenvalues (B, n), with those up to the noise level set to zero unless they are `spared`."""
        self.has_faint_noise |= bool(np.any(spared))
        kept: Array = np.where((eigenvalues > noise[:, None]) | spared, eigenvalues, 0)
        self.refuse(
            np.count_nonzero(kept, axis=1) == 0, noise, "lies wholly below the noise level, {:.1e}", "Lower atol."
        )
        return kept

    def faint_but_moving(self, eigenvalues: Array, slopes: Array, norms: Array, errors: Array) -> Array:
        """Which `eigenvalues` (B, n) below the noise level are real and carry a derivative, by `slopes` (B, p, n).

        To cut those would fake a change of rank, and turn the huge bound of a cold or decayed state into zero.
        Clean input is taken at its word. In noisy input they are real if their slopes are near the noise too.
        """
        slopes, level = np.abs(slopes), self.level[:, None]
        moves = (slopes > np.maximum(REAL_BLOCK * norms, errors)[..., None]) & (norms > 0)[..., None]
        is_real = self._is_clean[:, None, None] | (errors[..., None] > slopes * np.sqrt(level)[:, None])
        is_faint = (eigenvalues > _LEAST_EIGENVALUE) & (eigenvalues <= level) & (self._atol is None)
        found: Array = (moves & is_real).any(1) & is_faint
        return found

    def errors(self, rows: Array, norms: Array, *defects: Array) -> Array:
        """The norm (B, p) of the noise in the derivatives, given as `rows`. They are no cleaner than the state."""
        rounding = max(DERIVATIVE_ROUNDING, 2 * self._derivative_epsilon)
        errors = np.maximum(self.level, rounding)[:, None] * norms
        if self._measured is not None:
            errors = np.maximum(errors, self._measured.derivatives * norms)
        defect = reduce(np.maximum, defects)
        if self._atol is None:
            errors = np.maximum(errors, _MARGIN * defect)
        # A defect this large was let through only because the whole derivative is a rounded zero.
        is_zero = defect > self._derivative_limit * norms
        if self._atol is None:
            is_zero |= _is_cancelled(rows, norms)
        return np.where(is_zero, _MARGIN * norms, errors)

    def kernel(
        self, blocks: Array, norms: Array, errors: Array, leaks: Array | float = 0, spills: Array | float = 0
    ) -> Kernel:
        """Decide where kernel-kernel `blocks` (B, p, f) are a change of rank.

        Noise in the state tilts its kernel, which `leaks` (B, p) into these blocks and `spills` into the
        support-kernel ones.
        """
        # Eigenvalues that were cut as noise may be real, and have derivatives well above their own size.
        tails = np.minimum(100 * errors, REAL_BLOCK * norms)
        noise = np.maximum(NOISE_BLOCK * norms, np.maximum(errors, tails) + leaks)
        sizes = norm(blocks)
        real = sizes > noise
        if real.any():
            shares = sizes / np.where(real, norms, 1)
            self.refuse(
                real & (shares <= REAL_BLOCK) & (self._measured is None),
                shares,
                "has {:.1e} of its norm inside the kernel of the state. That could be an error of "
                "differentiation or a change of rank, and the two give very different bounds",
                "Let Family differentiate the state, or, if it is an error, declare it with atol.",
            )
            blocks = blocks * real.any(-1)[:, None, None]
        else:
            blocks = np.empty((*sizes.shape, 0))
        return Kernel(blocks, noise, noise + spills)


def _is_cancelled(rows: Array, norms: Array) -> Array:
    """(B, p): the rest of a cancellation is tiny beside another derivative, and has only a few significant bits."""
    is_tiny: Array = norms < np.minimum(ROUNDED_ZERO, 100 * ROUNDED_ZERO * norms.max(1, keepdims=True))
    if not is_tiny.any():
        return is_tiny
    mantissas, _ = np.frexp(np.abs(real_view(rows)).max(-1))
    is_tiny &= mantissas * 2**8 % 1 == 0
    return is_tiny


_IF_NOISE = " If this is noise, declare its level with atol."
