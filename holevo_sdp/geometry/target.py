"""Weight, parameters of interest and functions of the parameters, all as one matrix G."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from holevo_sdp.arrays import EPS, Array, identity, norm, reciprocal
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.directions import Directions
from holevo_sdp.geometry.spectral import SpectralForm
from holevo_sdp.models.checks import place
from holevo_sdp.models.inputs import LARGEST_DEFECT, Matrix, as_finite_real, per_point
from holevo_sdp.models.names import Interest, parameter_indices
from holevo_sdp.models.precision import SAFETY

# A matrix, its diagonal, a number for each wanted parameter's name, or None for the identity.
Weight: TypeAlias = Matrix | Mapping[str, float] | None

# Errors that could turn a hidden direction further than this leave it open whether a quantity changes along it.
_LARGEST_BLUR = 1e-3

# A quantity with less than this share outside the singular directions lies along them, to rounding.
_REVEALED = 1e-13

# A weighted sum of drifts that cancel is left with up to this share of them.
_CANCELLED = 1e3 * EPS


class Target(NamedTuple):
    """K wanted quantities and the price of their errors. The first axis is the batch's, or has length 1.

    jacobian: (., K, p). root: (., K', K), with root^T root the weight. labels: the quantities' names.
    """

    jacobian: Array
    root: Array
    labels: tuple[str, ...]

    @property
    def matrix(self) -> Array:
        """G = root x jacobian. Directions of zero weight drop out of it, and so become nuisance."""
        return self.root @ self.jacobian

    def whitened(self, form: SpectralForm) -> Array:
        """The jacobian (B, K, q) in the coordinates of `form`. What a change of rank reveals has a zero row."""
        rows: Array = self.jacobian @ form.transform.mT
        if form.directions.singular.size:
            rows *= (norm(rows) > _REVEALED * norm(self.jacobian @ form.directions.singular.mT))[..., None]
        return rows

    def undetermined(self, directions: Directions) -> Array:
        """(B, K): the weighted quantities that change along a direction in which the state does not."""
        if not directions.hidden.size:
            return np.zeros((len(directions.hidden), len(self.labels)), bool)
        drift = self.jacobian @ directions.hidden.mT
        noise = SAFETY * norm(self.jacobian @ directions.blur.mT)
        noise = np.minimum(noise, _LARGEST_BLUR * norm(self.jacobian * directions.units[:, None]))
        sizes = norm(drift)
        lost = sizes > noise
        # Quantities that are lost one by one may be determined in the combinations that carry weight.
        root = self.root * lost[:, None]
        counts = norm(root @ drift) > np.vecdot(np.abs(root), (noise + _CANCELLED * sizes)[:, None])
        return (root * counts[..., None]).any(1)


def make_target(
    names: tuple[str, ...], batch: tuple[int, ...], weight: Weight, interest: Interest, jacobian: Matrix | None
) -> Target:
    if jacobian is None:
        wanted = parameter_indices(names, interest)
        rows, labels = identity(len(names)).take(wanted, axis=1), tuple(repr(names[index]) for index in wanted)
    elif interest is None:
        rows = _jacobian(jacobian, len(names), batch)
        labels = tuple(f"row {index} of the jacobian" for index in range(rows.shape[1]))
    else:
        raise ModelError("Give interest or jacobian, not both. A jacobian's rows are the wanted quantities.")
    root = (
        identity(len(labels))
        if weight is None
        else _weight_root(_in_order(weight, names, interest, jacobian), len(labels), batch)
    )
    return Target(rows, root, labels)


def _in_order(weight: Any, names: tuple[str, ...], interest: Interest, jacobian: Any) -> Any:
    """A dict from names to weights, as the diagonal over the wanted parameters."""
    if not isinstance(weight, Mapping):
        return weight
    wanted = parameter_indices(names, interest)
    given = {index: value for name, value in weight.items() for index in parameter_indices(names, name)}
    if jacobian is not None or given.keys() != set(wanted):
        raise ModelError(
            f"weight has the names {list(weight)}, but a dict needs one number for each parameter of interest, "
            f"{[names[index] for index in wanted]}, and no jacobian."
        )
    return [given[index] for index in wanted]


def _jacobian(jacobian: Any, count: int, batch: tuple[int, ...]) -> Array:
    rows = np.atleast_2d(as_finite_real(jacobian, "jacobian").values)
    if rows.shape[-1] != count:
        raise ModelError(f"jacobian has shape {rows.shape}, but {count} parameters need (K, {count}).")
    return per_point(rows, "jacobian", batch)


def _weight_root(weight: Any, count: int, batch: tuple[int, ...]) -> Array:
    given, epsilon = as_finite_real(weight, "weight")
    matrices = np.diag(np.atleast_1d(given)) if given.ndim < 2 else given
    if matrices.shape[-2:] != (count, count):
        raise ModelError(
            f"weight has shape {given.shape}, but {count} wanted quantities need ({count}, {count}) "
            f"or the diagonal ({count},). Nuisance parameters get no weight."
        )
    shape, matrices = batch if given.ndim > 2 else (), per_point(matrices, "weight", batch)

    # At unit diagonal, the tests and the rank do not depend on the quantities' units.
    scales = np.sqrt(np.abs(matrices).diagonal(axis1=1, axis2=2))
    divisors = np.where(scales, scales, EPS * scales.max(1, keepdims=True))
    inverse = reciprocal(divisors) + ~divisors.any(1, keepdims=True)
    correlation = matrices * inverse[:, None] * inverse[..., None]
    values, vectors = np.linalg.eigh(correlation)
    for defects, complaint in (
        (np.abs(correlation - correlation.mT).max((1, 2)), "is not symmetric: it is off by"),
        (-values[:, 0], "is not positive semidefinite: it has an eigenvalue of minus"),
    ):
        if defects.max() > LARGEST_DEFECT:
            raise ModelError(
                f"weight{place(int(defects.argmax()), shape)} {complaint} {defects.max():.2e}, relative to "
                "its diagonal. Give a real symmetric matrix with no negative eigenvalue."
            )
    kept = values > np.maximum(4 * epsilon * values[:, -1:] * count**0.5, -4 * values[:, :1])
    root: Array = (vectors * np.sqrt(values * kept)[:, None]).mT * scales[:, None]
    return root[:, -max(int(kept.sum(1).max()), 1) :]
