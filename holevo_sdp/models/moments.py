"""The modes of a Gaussian state, from its covariance matrix and the derivatives of its moments.

Let S whiten the covariance and diagonalise the commutators. Its columns are the normal modes a of the state, whose
purities tau are hbar/2 over their symplectic eigenvalues. The commutation operator is diagonal on these operators:

    operator    entry              gain^2                     1 - t
    a           S^H d(mean)        2                          1 - tau_a
    a b         S^H d(cov) S^*     2 / (1 + tau_a tau_b)      (1 - tau_a)(1 - tau_b) / (1 + tau_a tau_b)
    a^H b       S^H d(cov) S       2 / (1 - tau_a tau_b)      (1 - tau_a)(1 + tau_b) / (1 - tau_a tau_b)

The squared gains are halved where a = b. The code holds the impurities 1 - tau, which play the part of levels.
"""

import copy
from typing import NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, hermitian_part, norm, reciprocal
from holevo_sdp.models.checks import Input
from holevo_sdp.models.inputs import LARGEST_DEFECT
from holevo_sdp.models.modes import Modes, mixed_geometry
from holevo_sdp.models.precision import SAFETY, Kernel, Precision, Unresolved, beyond_rounding, is_resolved, read_kernel


class NormalModes(NamedTuple):
    """Ascending `impurities` (B, m), their `errors`, and S (B, 2m, m).

    The whitened covariance is off by `noise` (B,), of which the diagonalisation's `rounding` is a part.
    """

    impurities: Array
    errors: Array
    vectors: Array
    noise: Array
    rounding: Array


class Moments:
    """`cov` (B, 2m, 2m), and its derivatives with the mean's as a last column, the `slopes` (B, p, 2m, 2m + 1)."""

    def __init__(self, cov: Array, slopes: Array, commutators: Array, given: Input) -> None:
        _, norms = given.finite_norms([flatten(cov)], [flatten(slopes)])
        self.commutators, self.errors = commutators, given.lasting_errors
        self.cov, self.slopes = hermitian_part(cov), slopes.copy()
        self.slopes[..., :-1] = hermitian_part(slopes[..., :-1])
        normal = _normal_modes(self.cov, _covariance_errors(cov, self.cov, given), commutators, given)

        first, second = np.triu_indices(cov.shape[-1] // 2)
        entries = _entries(self.slopes, normal.vectors, first, second)
        sizes = norm(entries)
        errors, rounding = _slope_errors(slopes, self.slopes, norms, normal.vectors, given)
        errors = np.concatenate([errors[..., -1], np.tile(errors[..., first, second], 2)], axis=2)
        # An error of the covariance changes the axes along which each derivative is read.
        turned = (normal.noise + given.known.atol)[:, None] * sizes
        state_rounding = (given.state_epsilon / EPS * normal.rounding)[:, None]
        self.precision = Precision(
            state=normal.noise,
            derivatives=norm(errors) + turned,
            # Where squeezing has eaten most digits, nothing is known to vanish.
            rounding=np.where(state_rounding < LARGEST_DEFECT, rounding + state_rounding * sizes, 0),
            sizes=sizes,
            rates=given.known.rates + np.zeros_like(sizes),
        )
        errors += (turned / cov.shape[-1] ** 0.5)[..., None]
        self.modes = _modes(entries, errors, normal, first, second)
        self.kernel = _kernel(entries, errors, normal, first, second, self.precision)

    def reparametrised(self, mixing: Array) -> Self:
        """With the derivatives combined by the rows of `mixing` (B or 1, p_new, p)."""
        state = copy.copy(self)
        state.modes, state.kernel, state.precision = mixed_geometry(self, mixing)
        state.slopes = (mixing @ flatten(self.slopes)).reshape(len(self.slopes), -1, *self.slopes.shape[2:])
        state.errors = self.errors and self.errors.mixed(mixing)
        return state


def _covariance_errors(raw: Array, cov: Array, given: Input) -> Array:
    skews, largest = np.abs(raw - cov), np.abs(cov).max((1, 2))
    complaint = "has a covariance that is not symmetric, by {:.2e}"
    given.state_defect(2 * skews.max((1, 2)) * reciprocal(largest), complaint, "Symmetrise it.")
    return (given.state_epsilon + EPS) * np.abs(cov) + skews


def _slope_errors(raw: Array, slopes: Array, norms: Array, vectors: Array, given: Input) -> tuple[Array, Array]:
    """The errors (B, p, m, m + 1) of the slopes between normal modes, and the norm (B, p) of their rounding."""
    skews, complaint = np.abs(raw - slopes), "is not symmetric: it is off by {:.2e}"
    skew = given.derivative_defect(
        norm(flatten(skews)), norms, given.declared_errors(norms), complaint, "Symmetrise it."
    )
    rounding = (given.derivative_epsilon + EPS) * np.abs(slopes) + given.cancelled(norms, skew)[..., None, None]
    moduli = np.abs(vectors)[:, None]
    rows = moduli.mT @ (rounding + skews)
    errors = np.concatenate([rows[..., :-1] @ moduli, rows[..., -1:]], axis=-1)
    rounding_norms = norm(flatten(errors)) * norm(flatten(rounding)) * reciprocal(norm(flatten(rounding + skews)))
    if (whitened := given.known.derivative_entries) is not None:
        count = vectors.shape[-1]
        errors[..., :-1] += norm(flatten(whitened[..., :-1]))[..., None, None] / count
        errors[..., -1] += norm(whitened[..., -1])[..., None] / count**0.5
    return errors, rounding_norms


def _normal_modes(cov: Array, cov_errors: Array, commutators: Array, given: Input) -> NormalModes:
    # At unit diagonal, squeezing along x or p costs no digits.
    scales = reciprocal(np.sqrt(np.abs(cov.diagonal(axis1=1, axis2=2))))
    balance = scales[:, None] * scales[..., None]
    variances, axes = np.linalg.eigh(cov * balance)
    given.refuse(
        variances[:, 0] <= EPS * variances[:, -1],
        variances[:, 0],
        "has a covariance that is not positive definite: at unit diagonal it has the eigenvalue {:.2e}",
        "No state has such a covariance.",
    )
    whitening = scales[..., None] * axes / np.sqrt(variances)[:, None]
    negated, vectors = np.linalg.eigh(whitening.mT @ commutators @ whitening * 1j)
    count = cov.shape[-1] // 2
    impurities = 1 + negated[:, :count]

    # Squeezing along a slanted axis magnifies the errors, by the inverse of the least variance.
    rounding = count**0.5 * EPS * variances[:, -1] / variances[:, 0]
    noise = rounding + norm(flatten(cov_errors * balance)) / count**0.5 / variances[:, 0]
    if given.known.state_entries is not None:
        noise += norm(flatten(given.known.state_entries[..., :-1]))
    excess = beyond_rounding(-impurities[:, 0], noise)
    given.state_defect(
        excess,
        "breaks the uncertainty relation: hbar/2 exceeds a symplectic eigenvalue by {:.2e} of its size",
        "Check hbar and ordering: the vacuum's covariance is hbar/2.",
    )
    noise = noise + excess
    errors = (noise + given.known.atol)[:, None]
    resolved = is_resolved(impurities, errors)
    highest = np.where(resolved, errors, errors + np.maximum(impurities, 0))
    return NormalModes(impurities * resolved, highest, whitening @ vectors[..., :count], noise, 2 * rounding)


def _entries(slopes: Array, vectors: Array, first: Array, second: Array) -> Array:
    """(B, p, M): the entries of the table above."""
    rows = adjoint(vectors)[:, None] @ slopes
    mixing = (rows[..., :-1] @ vectors[:, None])[..., first, second]
    squeezing = (rows[..., :-1] @ vectors.conj()[:, None])[..., first, second]
    return np.concatenate([rows[..., -1], squeezing, mixing], axis=2)


def _modes(entries: Array, errors: Array, normal: NormalModes, first: Array, second: Array) -> Modes:
    impurities, noise = normal.impurities, normal.errors
    purer, other = impurities[:, first], impurities[:, second]
    minus = purer + other - purer * other  # 1 - tau_a tau_b
    inverse = reciprocal(np.concatenate([2 - minus, minus], axis=1))
    pair_gains = np.sqrt(np.tile(1 + (first < second), 2) * inverse)
    pair_mixedness = np.concatenate([purer * other, purer * (2 - other)], axis=1) * inverse
    pair_rises = np.tile(noise[:, first] + noise[:, second], 2) * inverse
    pair_errors = np.concatenate([noise[:, first] * other + purer * noise[:, second], 2 * noise[:, first]], axis=1)

    gains = np.concatenate([np.full_like(impurities, 2**0.5), pair_gains], axis=1)
    rises = np.concatenate([noise, pair_rises], axis=1)
    return Modes(
        amplitudes=entries * gains[:, None],
        errors=errors * gains[:, None],
        gains=gains,
        mixedness=np.concatenate([impurities, np.where(inverse, pair_mixedness, 1)], axis=1),
        falls=np.minimum(rises, 1 / SAFETY),
        rises=rises,
        mixedness_errors=np.concatenate([noise, pair_errors * inverse], axis=1),
    )


def _kernel(
    entries: Array, errors: Array, normal: NormalModes, first: Array, second: Array, precision: Precision
) -> Kernel:
    """Mixing two pure modes is no change of the state. Heating them changes its rank."""
    is_pure = normal.impurities[:, second] == 0
    if not is_pure.any():
        return Kernel.absent(*precision.sizes.shape)
    # In orthonormal coordinates, a pair of two different modes stands for two entries.
    weights = (np.sqrt(1 + (first < second)) * is_pure)[:, None]
    heating = entries[..., -len(first) :] * weights
    levels = (normal.errors[:, first] + normal.errors[:, second]) * is_pure
    unresolved = Unresolved(
        entries=np.concatenate([heating.real, heating.imag], axis=2),
        levels=np.tile(levels, 2),
        errors=norm(errors[..., -len(first) :] * weights),
        coupling_errors=precision.derivatives,
    )
    return read_kernel(unresolved, precision)
