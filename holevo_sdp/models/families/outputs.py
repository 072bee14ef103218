"""What a family's function may return. Each kind is held as one array, and knows how to become a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel
from holevo_sdp.models.families.solver_results import final_state, is_solver_result
from holevo_sdp.models.families.units import QuadratureUnits, Units
from holevo_sdp.models.gaussian import gaussian_model, moment_derivatives
from holevo_sdp.models.inputs import densified, shape_of, unvectorised
from holevo_sdp.models.model import classical_model, ket_model, matrix_model
from holevo_sdp.models.names import Names
from holevo_sdp.models.precision import Errors, is_resolved


class Output:
    """A density matrix or a ket."""

    def read(self, value: Any) -> Array:
        if type(value) is not np.ndarray:
            state = final_state(value) if is_solver_result(value) else value
            try:
                value = np.asarray(densified(unvectorised(state)))
            except ValueError as error:
                raise ModelError(
                    "The function returns parts of different shapes. For (mean, cov) use Family.gaussian."
                ) from error
        return value[:, 0] if value.shape[1:] == (1,) else value

    def read_derivatives(self, value: Any, shape: tuple[int, ...], names: tuple[str, ...]) -> list[Array]:
        """An array like those of `read` for each of the `names`. One derivative may stand alone."""
        value = unvectorised(_in_order(value, names))
        return [self.read(part) for part in ([value] if shape_of(value) in (shape, (*shape, 1)) else value)]

    def aligned(self, values: Array, origins: Array) -> Array:
        """`values` (L, m, *shape), free of whatever may jump between calls without changing the state."""
        if origins.ndim > 2:
            return values
        overlaps = np.vecdot(values, origins[:, None])
        return values * (overlaps / np.abs(overlaps))[..., None]

    def units(self, states: Array) -> Units:
        return Units(states)

    def signatures(self, states: Array) -> Array:
        """(L, N): real numbers that are as smooth as the `states`."""
        if states.ndim == 2:  # the means of fixed projectors, since a ket's phase may jump
            bras = np.random.default_rng(0).normal(size=(states.shape[1], 6)).view(complex)
            return np.abs(states @ bras / 4) ** 2
        return (states.real + states.imag).reshape(len(states), -1)

    def traceless(self, states: Array, slopes: Array, errors: Array) -> tuple[Array, Array]:
        """Numerical `slopes` (B, p, *shape) and their `errors`, after using that the trace does not change."""
        if states.ndim == 2:
            return slopes, errors
        diagonal = np.arange(states.shape[-1])
        return _without_trace(states, slopes, errors, (..., diagonal, diagonal))

    def model(self, values: Array, slopes: Array, axes: int, names: Names, errors: Errors | None) -> AnyModel:
        """The model whose states have the last `axes` axes of `values`."""
        if axes not in (1, 2):
            raise ModelError(f"The function returns an array with {axes} axes, but a ket has 1 and a matrix 2.")
        return (ket_model if axes == 1 else matrix_model)(values, slopes, names, errors)

    def checked(self, states: Array, atol: Array | float) -> AnyModel:
        """Raise unless all `states` (B, *shape) are states. The model that is returned has no derivative."""
        values, errors = states[0] if len(states) == 1 else states, Errors(atol) if np.any(atol) else None
        return self.model(values, np.zeros(values.shape), states.ndim - 1, None, errors)


class ClassicalOutput(Output):
    """Probabilities."""

    def read(self, value: Any) -> Array:
        return np.ravel(value)

    def aligned(self, values: Array, origins: Array) -> Array:
        return values

    def signatures(self, states: Array) -> Array:
        return states.real

    def traceless(self, states: Array, slopes: Array, errors: Array) -> tuple[Array, Array]:
        return _without_trace(states, slopes, errors, (...,))

    def model(self, values: Array, slopes: Array, axes: int, names: Names, errors: Errors | None) -> AnyModel:
        return classical_model(values, slopes, names, errors)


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

    def units(self, states: Array) -> Units:
        return QuadratureUnits(states)

    def signatures(self, states: Array) -> Array:
        variance = np.abs(states[..., :-1]).max()
        scaled = np.concatenate([states[..., :-1] / variance, states[..., -1:] / variance**0.5], axis=-1)
        return np.arcsinh(scaled.real.reshape(len(states), -1))

    def traceless(self, states: Array, slopes: Array, errors: Array) -> tuple[Array, Array]:
        return slopes, errors

    def model(self, values: Array, slopes: Array, axes: int, names: Names, errors: Errors | None) -> AnyModel:
        cov, dmean, dcov = values[..., :-1], slopes[..., -1], slopes[..., :-1]
        return gaussian_model(cov, dmean, dcov, self.hbar, self.ordering, names, errors)


def _without_trace(states: Array, slopes: Array, errors: Array, diagonal: tuple[Any, ...]) -> tuple[Array, Array]:
    """D - tr(D) rho, wherever the errors explain the trace. A larger one is left for the model to judge.

    In a cold state this gives the slope of the full level from those of the faint ones, which are known far better.
    """
    own = errors[diagonal]
    traces, total = slopes[diagonal].sum(-1, keepdims=True).real, own.sum(-1, keepdims=True)
    is_noise = ~is_resolved(np.abs(traces), total)
    traces, total = ((part * is_noise).reshape(*part.shape[:2], *[1] * (states.ndim - 1)) for part in (traces, total))
    rho = states[:, None]
    added = total * np.abs(rho)
    # A level's own error is part of the trace, and so cancels in proportion to the level.
    added[diagonal] += (2 * EPS - 2 * np.abs(rho[diagonal])) * own * is_noise
    return slopes - traces * rho, np.abs(errors + added)


def _in_order(derivatives: Any, names: tuple[str, ...], missing: Array | None = None) -> Any:
    """A dict's values in the order of `names`. It may lack some only if there is a value for the `missing`."""
    if not isinstance(derivatives, Mapping):
        return derivatives
    entries = dict(derivatives)
    for name in derivatives.keys() - set(names):  # a vector's derivatives may be stacked under its name
        if parts := [entry for entry in names if entry.startswith(f"{name}[")]:
            entries |= dict(zip(parts, entries.pop(name), strict=False))
    if entries.keys() - set(names) or (missing is None and len(entries) < len(names)):
        raise ModelError(f"derivative returns {list(entries)}, but the parameters are {list(names)}.")
    return [entries.get(name, missing) for name in names]


def _is_pair_of_moments(value: Any) -> bool:
    return isinstance(value, tuple | list) and [len(shape_of(part)) for part in value] == [1, 2]
