"""What a family's function may return. Each kind is held as one array, and knows how to become a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from holevo_sdp.arrays import EPS, Array, from_spectrum, norm
from holevo_sdp.errors import ModelError
from holevo_sdp.models.audit import Tolerance
from holevo_sdp.models.base import BaseModel
from holevo_sdp.models.gaussian import GaussianModel, moment_derivatives
from holevo_sdp.models.inputs import densified, shape_of
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Names


class Output:
    """A density matrix or a ket."""

    def read(self, value: Any) -> Array:
        try:
            array = value if type(value) is np.ndarray else np.asarray(densified(value))
        except ValueError as error:
            raise ModelError(
                "The function returns parts of different shapes. For (mean, cov) use Family.gaussian."
            ) from error
        return array[:, 0] if array.shape[1:] == (1,) else array

    def read_derivatives(self, value: Any, shape: tuple[int, ...], names: tuple[str, ...]) -> list[Array]:
        """An array like those of `read` for each of the `names`. One derivative may stand alone."""
        value = _in_order(value, names)
        return [self.read(part) for part in ([value] if shape_of(value) in (shape, (*shape, 1)) else value)]

    def aligned(self, values: Array, origins: Array) -> Array:
        """`values` (L, m, *shape), free of whatever may jump between calls without changing the state."""
        if origins.ndim > 2:
            return values
        overlaps = np.vecdot(values, origins[:, None])
        turned: Array = values * (overlaps / np.abs(overlaps))[..., None]
        return turned

    def rescaled(self, changes: Array, origins: Array, power: int) -> Array:
        """`changes` (L, m, *shape) in units where the `origins` have norm 1 (power -1), or back from those (1)."""
        sizes = norm(origins.reshape(len(origins), -1))
        scaled: Array = changes * (sizes**power).reshape(-1, *[1] * origins.ndim)
        return scaled

    def model(self, values: Array, slopes: Array, axes: int, names: Names = None, atol: Tolerance = None) -> BaseModel:
        """The model whose states have the last `axes` axes of `values`."""
        if axes not in (1, 2):
            raise ModelError(f"The function returns an array with {axes} axes, but a ket has 1 and a matrix 2.")
        return (Model.from_ket if axes == 1 else Model)(values, slopes, names, atol=atol)


class ClassicalOutput(Output):
    """Probabilities."""

    def read(self, value: Any) -> Array:
        return np.ravel(value)

    def aligned(self, values: Array, origins: Array) -> Array:
        return values

    def model(self, values: Array, slopes: Array, axes: int, names: Names = None, atol: Tolerance = None) -> BaseModel:
        return Model.from_probabilities(values, slopes, names, atol=atol)


@dataclass(frozen=True)
class GaussianOutput(Output):
    """(mean, cov), held as cov with the mean as a last column."""

    hbar: float
    ordering: str

    def read(self, value: Any) -> Array:
        shapes = [np.shape(part) for part in value] if isinstance(value, tuple | list) else []
        if len(shapes) != 2 or shapes[1] != (np.size(value[0]),) * 2:
            raise ModelError(f"Expected (mean, cov) of shapes (2m,) and (2m, 2m), but got the shapes {shapes}.")
        return np.column_stack([value[1], value[0]])

    def read_derivatives(self, value: Any, shape: tuple[int, ...], names: tuple[str, ...]) -> list[Array]:
        """From (dmean, dcov) as `GaussianModel` takes them, or from such a pair for each parameter."""
        value, size = list(_in_order(value, names)), shape[0]
        if len(value) != 2 or _is_pair_of_moments(value[0]):
            return [self.read(pair) for pair in value]
        dmean, dcov = _in_order(value[0], names, np.zeros(size)), _in_order(value[1], names, np.zeros((size, size)))
        return list(moment_derivatives(dmean, dcov, (size, size))[0].values)

    def rescaled(self, changes: Array, origins: Array, power: int) -> Array:
        """Each principal quadrature in its standard deviation, and the mean no finer than it is rounded."""
        variances, axes = np.linalg.eigh(origins[..., :-1])
        deviations = np.sqrt(np.maximum(variances, EPS**2 * np.abs(variances).max(1, keepdims=True)))
        distances = np.maximum(norm((origins[:, None, :, -1] @ axes)[:, 0] / deviations), 1)
        root = from_spectrum(deviations**power, axes)[:, None]
        mean = changes[..., -1:] * distances[:, None, None, None] ** power
        scaled: Array = root @ np.concatenate([changes[..., :-1] @ root, mean], axis=3)
        return scaled

    def model(self, values: Array, slopes: Array, axes: int, names: Names = None, atol: Tolerance = None) -> BaseModel:
        cov, dmean, dcov = values[..., :-1], slopes[..., -1], slopes[..., :-1]
        return GaussianModel(cov, dmean, dcov, hbar=self.hbar, ordering=self.ordering, names=names, atol=atol)


def _in_order(derivatives: Any, names: tuple[str, ...], missing: Array | None = None) -> Any:
    """A dict's values in the order of `names`. It may lack some only if there is a value for the `missing`."""
    if not isinstance(derivatives, Mapping):
        return derivatives
    if derivatives.keys() - set(names) or (missing is None and len(derivatives) < len(names)):
        raise ModelError(f"derivative returns {list(derivatives)}, but the parameters are {list(names)}.")
    return [derivatives.get(name, missing) for name in names]


def _is_pair_of_moments(value: Any) -> bool:
    return isinstance(value, tuple | list) and [len(shape_of(part)) for part in value] == [1, 2]
