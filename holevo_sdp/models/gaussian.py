"""Gaussian states of bosonic modes, by their first and second moments."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, read_only, shaped
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import BaseModel, holding
from holevo_sdp.models.checks import Input
from holevo_sdp.models.inputs import (
    Derivatives,
    Matrix,
    Numbers,
    as_derivatives,
    as_numbers,
    as_real,
    require_dimension,
    shape_of,
)
from holevo_sdp.models.model import declared
from holevo_sdp.models.moments import Moments
from holevo_sdp.models.names import Names, parameter_names
from holevo_sdp.models.precision import Errors
from holevo_sdp.threads import threads_for

_QUARTER_TURN = np.array([[0, 1], [-1, 0]])
_SYMPLECTIC_FORMS = {
    "xpxp": lambda modes: np.kron(np.eye(modes), _QUARTER_TURN),
    "xxpp": lambda modes: np.kron(_QUARTER_TURN, np.eye(modes)),
}


class GaussianModel(BaseModel[Moments]):
    """A Gaussian state of m modes with its derivatives, checked once and immutable.

    The quadratures r obey [x, p] = i hbar, and cov is <{dr, dr^T}>/2, so the vacuum has hbar/2 times the identity.
    No bound depends on the mean itself. Of the bounds, it has the SLD, the RLD and the Holevo bound.

    Parameters
    ----------
    cov : array_like
        The covariance matrix, (..., 2m, 2m). Leading axes are a batch.
    dmean : array_like or dict, optional
        The derivatives of the mean, (..., p, 2m), or a dict from name to derivative. None means zero.
    dcov : array_like or dict, optional
        The derivatives of cov, (..., p, 2m, 2m), or a dict. None, or a name that one dict lacks, means zero.
    hbar : float
        1 by default; 2 where the vacuum's covariance is the identity.
    ordering : {"xpxp", "xxpp"}
        "xpxp" for (x1, p1, x2, p2, ...), or "xxpp" for (x1, x2, ..., p1, p2, ...).
    names : list of str, optional
        The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...
    atol : float, optional
        The error of cov and of each derivative, relative to the state's own fluctuations.

    Raises
    ------
    ModelError
        If cov violates the uncertainty relation, or neither `dmean` nor `dcov` is given.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> thermal = hs.GaussianModel([[1, 0], [0, 1]], {"x": [1, 0], "p": [0, 1]})  # N = 1/2 photons
    >>> round(hs.sld_bound(thermal), 4), round(hs.holevo_bound(thermal), 4)  # 2 N + 1 and 2 N + 2
    (2.0, 3.0)
    """

    def __init__(
        self,
        cov: Matrix,
        dmean: Derivatives | None = None,
        dcov: Derivatives | None = None,
        *,
        hbar: float = 1,
        ordering: str = "xpxp",
        names: Names = None,
        atol: float | None = None,
    ) -> None:
        vars(self).update(vars(gaussian_model(cov, dmean, dcov, hbar, ordering, names, declared(atol))))

    @property
    def cov(self) -> Array:
        """The covariance matrix, (..., 2m, 2m), read-only."""
        return read_only(shaped(self._state.cov, self._batch))

    @property
    def dcov(self) -> Array:
        """The derivatives of the covariance matrix, (..., p, 2m, 2m), read-only."""
        return read_only(shaped(self._state.slopes[..., :-1], self._batch))

    @property
    def dmean(self) -> Array:
        """The derivatives of the mean, (..., p, 2m), read-only."""
        return read_only(shaped(self._state.slopes[..., -1], self._batch))

    def __repr__(self) -> str:
        return self._describe(f"modes={self._state.cov.shape[-1] // 2}")


def gaussian_model(
    cov: Matrix,
    dmean: Derivatives | None,
    dcov: Derivatives | None,
    hbar: float,
    ordering: str,
    names: Names,
    errors: Errors | None,
) -> GaussianModel:
    """`GaussianModel`, for a source that knows the `errors`.

    Those of the entries are in units of the state's own fluctuations, and have the mean as a last column.
    """
    shape = shape_of(cov)
    if len(shape) < 2 or shape[-1] != shape[-2] or shape[-1] % 2:
        raise ModelError(f"cov has shape {shape}, but m modes need (..., 2m, 2m).")
    require_dimension("cov", shape[-1], "Trace out the modes that carry no information.")
    commutators = _commutators(shape[-1] // 2, hbar, ordering)
    values, epsilon = as_numbers(cov, "cov")
    slopes, keys = moment_derivatives(dmean, dcov, shape)
    given = Input(shape[:-2], parameter_names(names, slopes.values.shape[-3], keys), epsilon, slopes.epsilon, errors)
    flat = as_real(values, "cov").reshape(-1, *shape[-2:]), slopes.values.reshape(-1, *slopes.values.shape[-3:])
    with threads_for(shape[-1]):
        return holding(GaussianModel, Moments(*flat, commutators, given), given.names, given.batch)


def _commutators(modes: int, hbar: float, ordering: str) -> Array:
    """[r, r^T]/2i."""
    if ordering not in list(_SYMPLECTIC_FORMS):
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
