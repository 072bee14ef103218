"""A block that is given as a ket, or as a factor a with rho = a a^H. No n x n matrix is formed."""

from functools import cached_property

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, norm, real_view, triangular_factor
from holevo_sdp.models.checks import Input
from holevo_sdp.models.eigenpairs import pair_modes, pair_operators
from holevo_sdp.models.inputs import MAX_DIMENSION
from holevo_sdp.models.modes import Eigensystem
from holevo_sdp.models.precision import Precision, Unresolved, beyond_rounding, is_resolved


class FactorBlock:
    """a (B, n, r) and its derivatives (B, p, n, r), reduced to the r (p + 1) dimensions that they span.

    The errors are those of a, so they apply to the roots of the eigenvalues. The rank cannot change to first order.
    """

    def __init__(self, a: Array, da: Array, given: Input) -> None:
        self.jet = np.concatenate([a[:, None], da], axis=1)
        norms = given.finite_norms([flatten(self.jet)[:, 0]], [flatten(self.jet)[:, 1:]])
        reduced = _from_columns(_blocked_factor(_columns(self.jet)), self.jet.shape[1])
        a, da = reduced[:, 0], reduced[:, 1:]
        traces = 2 * np.vecdot(real_view(flatten(a))[:, None], real_view(flatten(da)))
        error, scale_error, slope_errors, rounding = _checked_errors(given, *norms, traces)
        da = da - traces[..., None, None] / 2 * a[:, None]

        self._rotation, roots, right = np.linalg.svd(a)
        self._rank = rank = roots.shape[1]
        resolved = is_resolved(roots, error[:, None])
        given.refuse(~resolved[:, 0], error, "lies wholly within its error, {:.1e}", "Lower atol.")
        support = roots * resolved
        self._values, self._errors = np.zeros((2, len(a), 1, a.shape[1]))
        self._values[:, 0, :rank] = support**2
        self._errors[:, 0, :rank] = (roots + error[:, None]) ** 2 * (1 + scale_error[:, None]) - support**2

        # D = da a^H + a da^H, and in the eigenbasis the second term has only the support's rows.
        slopes = right[:, None, :rank] @ adjoint(da) @ self._rotation[:, None]
        rows = support[:, None, :, None] * slopes
        rows[..., :rank] += adjoint(rows[..., :rank]).copy()
        modes = pair_modes(self._values, self._errors, rows[:, :, None], np.zeros((1, 1, 1, 1, 1)))
        # Whatever the levels, an amplitude is at most twice an entry of da. An error of a turns da by its own size.
        errors = 2 * (slope_errors + error[:, None] * norms[1])
        self.modes = modes._replace(errors=errors[..., None] / rank**0.5)
        rates = given.known.rates + np.zeros_like(errors)
        self.precision = Precision(2 * error + scale_error, errors, 2 * rounding, 2 * norms[1], rates)
        self.unresolved = None if resolved.all() else _lost_columns(slopes, roots + error[:, None], ~resolved, errors)

    @cached_property
    def indices(self) -> Array:
        return np.arange(self.jet.shape[2])[None]

    def jets(self) -> tuple[Array, Array]:
        products = (self.jet @ adjoint(self.jet[:, :1]))[:, :, None]
        return products[:, 0], products[:, 1:] + adjoint(products[:, 1:])

    def eigensystem(self, modes: slice) -> Eigensystem:
        return Eigensystem(self.indices, self._values, self._errors, lambda: self._vectors, self._rank, modes)

    def operators(self, amplitudes: Array, poles: Array) -> Array:
        basis = self._vectors[:, None]
        rotated: Array = basis @ pair_operators(self.eigensystem(slice(None)), self.modes.gains, amplitudes)
        return rotated @ adjoint(basis)

    @cached_property
    def _vectors(self) -> Array:
        return (np.linalg.qr(_columns(self.jet)).Q @ self._rotation)[:, None]


def _checked_errors(given: Input, lengths: Array, norms: Array, traces: Array) -> tuple[Array, Array, Array, Array]:
    """The error of a, that of its scale, those of its derivatives, and the part of the last that is rounding."""
    known = given.known
    excess = given.normalisation(lengths**2)
    error = given.state_epsilon + EPS + known.atol + np.zeros(len(lengths))
    if known.state_entries is not None:
        error += norm(known.state_entries.reshape(len(error), -1))

    rounding = (given.derivative_epsilon + EPS) * norms
    errors = rounding + given.declared_errors(norms)
    if known.derivative_entries is not None:
        errors += norm(known.derivative_entries.reshape(*norms.shape, -1))
    drift = given.derivative_trace(traces, 2 * norms, 2 * errors, excess)
    cancelled = given.cancelled(2 * norms, drift)
    errors += beyond_rounding(drift, errors) + cancelled
    return error, excess, errors, rounding + (given.state_epsilon + EPS) * norms + known.rounding + cancelled


def _lost_columns(slopes: Array, highest_roots: Array, is_lost: Array, errors: Array) -> Unresolved:
    """A column that is within its error of zero has no pole, but could be a faint level that carries information."""
    levels = highest_roots**2 * is_lost
    largest_slopes = 2 * norm(norm(slopes) * np.sqrt(levels)[:, None])
    return Unresolved(np.zeros((*errors.shape, 1)), levels.max(1, keepdims=True), largest_slopes, errors)


def _columns(jet: Array) -> Array:
    """The matrix [a, da_1, ..., da_p]."""
    return flatten(jet.swapaxes(1, 2))


def _from_columns(columns: Array, count: int) -> Array:
    return columns.reshape(*columns.shape[:2], count, -1).swapaxes(1, 2)


def _blocked_factor(columns: Array) -> Array:
    """R of a QR factorisation, a block of rows at a time: the blocks stay in cache, and nothing large is copied.

    A state small enough for dense operators is a single block, so that `operators` finds the Q of this R.
    """
    starts = range(0, columns.shape[1], MAX_DIMENSION)
    factors = [triangular_factor(columns[:, start : start + MAX_DIMENSION]) for start in starts]
    return factors[0] if len(factors) == 1 else triangular_factor(np.concatenate(factors, axis=1))
