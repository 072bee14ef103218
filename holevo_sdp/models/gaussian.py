"""Gaussian states of bosonic modes, by their first and second moments."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, hermitian_part, norm, read_only, reciprocal
from holevo_sdp.errors import ModelError
from holevo_sdp.models.audit import Audit, Tolerance
from holevo_sdp.models.base import NEEDS_MATRICES, BaseModel
from holevo_sdp.models.inputs import Numbers, as_derivatives, as_numbers, as_real, require_dimension, shape_of
from holevo_sdp.models.modes import Modes
from holevo_sdp.models.names import Names, parameter_names

_QUARTER_TURN = np.array([[0, 1], [-1, 0]])
_SYMPLECTIC_FORMS = {
    "xpxp": lambda modes: np.kron(np.eye(modes), _QUARTER_TURN),
    "xxpp": lambda modes: np.kron(_QUARTER_TURN, np.eye(modes)),
}


class GaussianModel(BaseModel):
    """A Gaussian state of m modes with its derivatives, checked once and immutable.

    The quadratures obey [x, p] = i hbar, and cov is <{dr, dr^T}>/2, so the vacuum has hbar/2 times the identity.
    No bound depends on the mean itself.

    Args:
        cov: the covariance matrix, (..., 2m, 2m). Leading axes are a batch.
        dmean: derivatives of the mean, (..., p, 2m) or a dict from name to derivative. None means zero.
        dcov: derivatives of cov, (..., p, 2m, 2m) or a dict. None, or a name that one dict lacks, means zero.
        hbar: 1 by default; 2 where the vacuum's covariance is the identity.
        ordering: "xpxp" for (x1, p1, x2, p2, ...), or "xxpp" for (x1, x2, ..., p1, p2, ...).
        names, atol: as for `Model`. A mode within `atol` of pure counts as pure.
    """

    def __init__(
        self,
        cov: Any,
        dmean: Any = None,
        dcov: Any = None,
        *,
        hbar: float = 1,
        ordering: str = "xpxp",
        names: Names = None,
        atol: Tolerance = None,
    ) -> None:
        shape = shape_of(cov)
        if len(shape) < 2 or shape[-1] != shape[-2] or shape[-1] % 2:
            raise ModelError(f"cov has shape {shape}, but m modes need (..., 2m, 2m).")
        require_dimension("cov", shape[-1], "Trace out the modes that carry no information.")
        commutators = _commutators(shape[-1] // 2, hbar, ordering)
        values, epsilon = as_numbers(cov, "cov")
        slopes, keys = moment_derivatives(dmean, dcov, shape)
        names = parameter_names(names, slopes.values.shape[-3], keys)
        audit = Audit(shape[:-2], names, atol, epsilon, slopes.epsilon)
        flat = as_real(values, "cov").reshape(-1, *shape[-2:]), slopes.values.reshape(-1, *slopes.values.shape[-3:])
        self._hold(Moments(*flat, commutators, audit), names, shape[:-2], audit)

    @property
    def cov(self) -> Array:
        return read_only(self.shaped(self._state.matrices()[0]))

    @property
    def dcov(self) -> Array:
        return read_only(self.shaped(self._state.matrices()[1][..., :-1]))

    @property
    def dmean(self) -> Array:
        return read_only(self.shaped(self._state.matrices()[1][..., -1]))

    def __repr__(self) -> str:
        return self._describe(f"modes={self._state.dimension // 2}")


class Moments:
    """cov (B, 2m, 2m), and its derivatives with the mean's as a last column, (B, p, 2m, 2m + 1).

    In the normal modes a of the state, whose purities are tau, the commutation operator is diagonal on the
    operators a, a a and a^H a. Those are the modes of the spectral form.
    """

    def __init__(self, cov: Array, slopes: Array, commutators: Array, audit: Audit) -> None:
        self.dimension = cov.shape[-1]
        audit.finite_norms(flatten(cov))
        norms = audit.finite_norms(flatten(slopes))
        self._cov, self._slopes = hermitian_part(cov), slopes.copy()
        self._slopes[..., :-1] = hermitian_part(slopes[..., :-1])
        remedy = "Symmetrise it."
        skew = audit.state_defect(_relative_skew(cov), "has a covariance that is not symmetric, by {:.2e}", remedy)
        slope_skew = norm(flatten(slopes - self._slopes))
        audit.derivative_defect(slope_skew, norms, "is not symmetric: it is off by {:.2e}", remedy)

        impurities, vectors = _normal_modes(self._cov, commutators, skew, audit)
        rows = adjoint(vectors)[:, None] @ self._slopes
        first, second = np.triu_indices(self.dimension // 2)
        squeezing = (rows[..., :-1] @ vectors.conj()[:, None])[..., first, second]
        mixing = (rows[..., :-1] @ vectors[:, None])[..., first, second]
        entries = np.concatenate([rows[..., -1], squeezing, mixing], axis=2)

        purer, other = impurities[:, first], impurities[:, second]
        minus = purer + other - purer * other  # 1 - tau_a tau_b
        inverse = reciprocal(np.concatenate([2 - minus, minus], axis=1))
        gains = np.sqrt(np.tile(1 + (first < second), 2) * inverse)
        mixedness = np.where(inverse, np.concatenate([purer * other, purer * (2 - other)], axis=1) * inverse, 1)

        # Mixing two pure modes is no change of the state. Heating them changes its rank.
        sizes = norm(entries)
        errors = audit.errors(flatten(slopes), sizes, slope_skew * reciprocal(norms) * sizes)
        blocks = mixing * (minus == 0)[:, None]
        entries[..., -len(first) :] -= blocks
        self.modes = Modes(
            entries,
            np.concatenate([np.full_like(impurities, 2**0.5), gains], axis=1),
            np.concatenate([impurities, mixedness], axis=1),
            errors,
            audit.kernel(np.concatenate([blocks.real, blocks.imag], axis=2), sizes, errors),
        )

    def matrices(self) -> tuple[Array, Array]:
        return self._cov, self._slopes

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> NoReturn:
        raise ModelError(NEEDS_MATRICES)

    def eigensystem(self) -> NoReturn:
        raise ModelError(NEEDS_MATRICES)


def _commutators(modes: int, hbar: float, ordering: str) -> Array:
    """[r, r^T]/2i."""
    if ordering not in _SYMPLECTIC_FORMS:
        raise ModelError(f"ordering is {ordering!r}, but must be one of {list(_SYMPLECTIC_FORMS)}.")
    if not (isinstance(hbar, Real) and 0 < hbar < np.inf):
        raise ModelError(f"hbar is {hbar!r}, but must be a positive number.")
    return 0.5 * float(hbar) * _SYMPLECTIC_FORMS[ordering](modes)


def moment_derivatives(dmean: Any, dcov: Any, shape: tuple[int, ...]) -> tuple[Numbers, Any]:
    """Both kinds of derivative side by side, and whichever was given as a dict."""
    if dmean is None and dcov is None:
        raise ModelError("There are no derivatives. Give dmean, dcov or both.")
    if isinstance(dmean, Mapping) and isinstance(dcov, Mapping):
        keys = [*dmean, *dcov]
        dmean = {key: dmean.get(key, np.zeros(shape[-1])) for key in keys}
        dcov = {key: dcov.get(key, np.zeros(shape[-2:])) for key in keys}
    parts = {}
    if dcov is not None:
        parts["dcov"] = as_derivatives(dcov, "dcov", shape, 2)
    if dmean is not None:
        parts["dmean"] = as_derivatives(dmean, "dmean", shape[:-1], 1)
    counts = {label: part.values.shape[len(shape) - 2] for label, part in parts.items()}
    if len(set(counts.values())) > 1:
        raise ModelError(f"The numbers of derivatives differ: {counts}. Give zeros where a parameter has no effect.")
    slopes = np.zeros((*shape[:-2], max(counts.values()), shape[-1], shape[-1] + 1))
    for label, part in parts.items():
        slopes[..., -1 if label == "dmean" else slice(-1)] = as_real(part.values, label)
    return Numbers(slopes, max(part.epsilon for part in parts.values())), dmean if isinstance(dmean, Mapping) else dcov


def _relative_skew(cov: Array) -> Array:
    skew: Array = np.abs(cov - cov.mT).max((1, 2)) * reciprocal(np.abs(cov).max((1, 2)))
    return skew


def _normal_modes(cov: Array, commutators: Array, skew: Array, audit: Audit) -> tuple[Array, Array]:
    """Ascending 1 - tau (B, m), and vectors (B, 2m, m) that whiten cov and diagonalise the commutators."""
    scales = reciprocal(np.sqrt(np.abs(cov.diagonal(axis1=1, axis2=2))))
    variances, axes = np.linalg.eigh(cov * scales[:, None] * scales[..., None])
    audit.refuse(
        variances[:, 0] <= EPS * variances[:, -1],
        variances[:, 0],
        "has a covariance that is not positive definite: at unit diagonal it has the eigenvalue {:.2e}",
        "No state has such a covariance.",
    )
    whitening = scales[..., None] * axes / np.sqrt(variances)[:, None]
    negated, vectors = np.linalg.eigh(whitening.mT @ commutators @ whitening * 1j)
    modes = cov.shape[-1] // 2
    impurities = 1 + negated[:, :modes]
    # Squeezing along a slanted axis magnifies the rounding of cov.
    condition = variances[:, -1] / variances[:, 0]
    excess = audit.state_defect(
        np.maximum(-impurities[:, 0] - 8 * EPS * condition, 0),
        "breaks the uncertainty relation: hbar/2 exceeds a symplectic eigenvalue by {:.2e} of its size",
        "Check hbar and ordering: the vacuum's covariance is hbar/2.",
    )
    noise = audit.noise(2 * condition, cov.shape[-1], skew, excess)
    return np.where(impurities > noise[:, None], impurities, 0), whitening @ vectors[..., :modes]
