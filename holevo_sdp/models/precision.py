"""What is zero. Every such decision compares a number with its own error, and is made here.

Nothing is cut because it is small: a level of 1e-30 that is known to 1e-46 is as good as any other. A number is in
doubt only if it is within its error, and then a bracket covers both of its readings.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, norm, reciprocal

# Errors are estimates, so a number counts as resolved only if it is this many times its error.
SAFETY = 4

# A single norm overstates the errors of the entries. They are worked out one by one if it is above this share.
NEGLIGIBLE_ERROR = 1e-10

# A derivative that should vanish, such as -i[H, rho] for a stationary state, comes out about this large.
ROUNDED_ZERO = 1e-14

# What a long calculation leaves of terms that cancel. A dependence above this share of them is never called absent.
TERM_ROUNDING = 256 * EPS

# The reciprocal of a smaller level, and what is built from that, would overflow.
_LEAST_LEVEL = 1e-200

# A finite difference of a pure state leaves up to this share of the derivative inside the kernel.
_DIFFERENCE_RESIDUE = 1e-6

# The logarithm of a faint level, as in the tail of a thermal state, may change this much faster than the state.
TAIL_RATE = 100

# All the same, no tail holds more than this share of a derivative.
_LARGEST_TAIL = 1e-2


class Errors(NamedTuple):
    """What the source of B states and their p derivatives knows about their errors, beyond the rounding of the entries.

    Attributes:
        atol: (B,), declared for each entry of the state in any basis, and for each derivative relative to its norm.
        derivatives: (B, p), of each entry of a derivative in any basis.
        state_entries, derivative_entries: of each entry as given, in the shapes of the arrays.
        rounding: (B, p), the part of `derivatives` that is the rounding of their own terms.
        rates: (B, p), how fast the logarithm of a level could change, if the source knows it.
    """

    atol: Array | float = 0
    derivatives: Array | float = 0
    state_entries: Array | None = None
    derivative_entries: Array | None = None
    rounding: Array | float = 0
    rates: Array | float = 0

    def mixed(self, mixing: Array) -> "Errors":
        """Those of the derivatives that the rows of `mixing` (B or 1, p_new, p) combine."""
        weights, entries = np.abs(mixing), self.derivative_entries
        if entries is not None:
            entries = (weights @ entries.reshape(*entries.shape[:2], -1)).reshape(len(entries), -1, *entries.shape[2:])
        derivatives, rounding, rates = (
            (weights * np.atleast_2d(part)[:, None]).sum(-1) for part in (self.derivatives, self.rounding, self.rates)
        )
        return Errors(self.atol, derivatives, self.state_entries, entries, rounding, rates)


class Precision(NamedTuple):
    """The errors of a whole model as single norms, which carry over to any basis and any measurement.

    Attributes:
        state: (B,), the norm of the state's error.
        derivatives: (B, p), the norms of the derivatives' errors.
        rounding: (B, p), the part of those that is only the rounding of the derivatives' own terms.
        sizes: (B, p), the norms of the derivatives.
        rates: (B, p), as for `Errors`.
    """

    state: Array
    derivatives: Array
    rounding: Array
    sizes: Array
    rates: Array


class Unresolved(NamedTuple):
    """The derivatives between levels that are within their error of zero, in f orthonormal real coordinates.

    Attributes:
        entries: (B, p, f).
        levels: (B, f), the highest that the level under each entry could be.
        errors: (B, p), the norm of the entries' errors.
        coupling_errors: (B, p), the same for the entries between these levels and the resolved ones.
    """

    entries: Array
    levels: Array
    errors: Array
    coupling_errors: Array


class Kernel(NamedTuple):
    """How the derivatives meet the kernel of the state, which holds the levels that are not resolved.

    Attributes:
        poles: (B, p, f), the entries that change the rank. They are zero at a point where it does not change, and
            f = 0 if it changes nowhere in the batch.
        levels: (B, f), the highest that the level under each pole could be; infinite if the poles may be errors.
        errors: (B, p), the norm of the poles' errors.
        limits: (B, p), the norm up to which a pole counts as zero.
        coupling_errors: (B, p), the norm of the errors of the entries between the support and the kernel.
        ignored: (B, p), the norm of the entries that count as zero.
        tails: (B, p), the root of the Fisher information that those entries could carry.
    """

    poles: Array
    levels: Array
    errors: Array
    limits: Array
    coupling_errors: Array
    ignored: Array
    tails: Array

    @classmethod
    def absent(cls, points: int, parameters: int) -> "Kernel":
        """For states whose levels are all resolved."""
        zeros = np.zeros((points, parameters))
        return cls(np.empty((points, parameters, 0)), np.empty((points, 0)), zeros, zeros, zeros, zeros, zeros)


def is_resolved(size: Array, error: Array | float) -> Array:
    """The one rule: whether a number that cannot be negative is known to be more than zero."""
    return size > SAFETY * error + _LEAST_LEVEL


def beyond_rounding(defect: Array, rounding: Array | float) -> Array:
    """A defect, such as a negative eigenvalue, where it shows an error that rounding does not explain; otherwise 0."""
    return np.where(defect > SAFETY * rounding, defect, 0)


def read_kernel(unresolved: Unresolved, precision: Precision, inherited: Kernel | None = None) -> Kernel:
    """Decide whether the entries on unresolved levels are a change of rank.

    They are none if their own error explains them, or a user's finite difference, or a faint tail that changes at a
    plausible rate. Then they count as zero, and the information d^2/l of such a tail widens the lower end. For the
    outcomes of a measurement the last two were judged on the state, whose kernel is `inherited`.
    """
    sizes, highest = norm(unresolved.entries), unresolved.levels.max(1, keepdims=True, initial=0)
    tail_slopes = np.maximum(precision.rates, TAIL_RATE * precision.sizes) * highest
    # A source that knows its rates has measured its own errors, and takes no finite difference.
    residues = np.where(precision.rates > 0, 0, _DIFFERENCE_RESIDUE * precision.sizes)
    plausible = np.clip(tail_slopes, residues, _LARGEST_TAIL * precision.sizes)
    limits = np.maximum(SAFETY * unresolved.errors, plausible if inherited is None else 0)
    changes_rank = sizes > limits

    # A tail's slope is at most what its rate allows, plus what shows above the error. The rate is no guide for
    # a derivative that is hardly above these errors itself.
    slopes = np.minimum(sizes, limits) + unresolved.errors
    shown = np.clip(sizes - unresolved.errors, 0, SAFETY * unresolved.errors)
    is_exact = unresolved.errors <= _DIFFERENCE_RESIDUE * precision.sizes
    slopes = np.where(is_exact, np.minimum(slopes, tail_slopes + shown), slopes)
    # Beside a pole, or in a kernel that is tilted far, an error of more than any tail could hide a pole.
    is_tilted = is_resolved(unresolved.errors, TAIL_RATE * precision.derivatives)
    could_hide_pole = (changes_rank | is_tilted) & (limits > _LARGEST_TAIL * precision.sizes)
    tails = slopes * reciprocal(np.sqrt(highest * np.where(could_hide_pole, EPS, 1)))
    # The level may lie far below the highest. If it changes at about the known rate, d^2/l is that rate times d.
    rates = np.where(is_exact, 1, SAFETY) * precision.rates
    tails = np.maximum(tails, np.sqrt(rates * np.minimum(slopes, rates * highest)))

    poles, levels = unresolved.entries[..., :0], unresolved.levels[:, :0]
    if changes_rank.any():
        poles = unresolved.entries * changes_rank.any(1)[:, None, None]
        # A pole that is a small part of its derivative may yet be a coarse finite difference, and carry nothing.
        is_small = changes_rank & (sizes < _LARGEST_TAIL * precision.sizes)
        is_doubtful = is_small if inherited is None else np.isinf(inherited.levels)
        levels = np.where(is_doubtful.any(1, keepdims=True), np.inf, unresolved.levels)
    ignored = np.where(changes_rank, 0, sizes)
    return Kernel(poles, levels, unresolved.errors, limits, unresolved.coupling_errors, ignored, tails)


def error_beyond_rounding(precision: Precision, kernel: Kernel) -> Array:
    """(B, p): each derivative's error as a multiple of its rounding.

    A dependence is truly absent only if it vanishes to the rounding of its terms. That is never so for a derivative
    of which more than rounding was ignored.
    """
    rounding = precision.rounding + _LEAST_LEVEL
    kernel_rounding = kernel.errors * rounding / (precision.derivatives + rounding)
    is_cut = is_resolved(kernel.ignored, rounding + kernel_rounding)
    return np.where(is_cut, 1 / EPS, np.clip(precision.derivatives / rounding, 1, 1 / EPS))
