"""From a user's function to states and models at many points."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, norm, normalised, pieces
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, BaseModel, state_of
from holevo_sdp.models.batches import stacked
from holevo_sdp.models.families.arguments import Arguments, Point
from holevo_sdp.models.families.differentiation import Derivatives, differentiate, relative_errors
from holevo_sdp.models.families.outputs import Output
from holevo_sdp.models.families.sampling import Sampler
from holevo_sdp.models.families.solver_results import is_solver_result, solver_error
from holevo_sdp.models.gaussian import GaussianModel
from holevo_sdp.models.inputs import require_size
from holevo_sdp.models.model import require_matrices
from holevo_sdp.models.precision import SAFETY, Errors


class Value(NamedTuple):
    """What the function returns at a point, as one `array` of its own, and the error that is declared for it."""

    array: Array
    atol: float


@dataclass(frozen=True)
class Source:
    """A `function` with these `arguments` and this kind of `output`, its `derivative` if known, and its `atol`.

    What it returns is taken as it is if it is of one of the `finished` kinds.
    """

    function: Callable[..., Any]
    arguments: Arguments
    output: Output
    derivative: Callable[..., Any] | None
    atol: float | None
    finished: tuple[type[Any], ...] = (BaseModel,)

    def value(self, point: Point) -> Value | AnyModel:
        """A function may return a model, which is then taken as it is."""
        returned = self._called(point)
        if isinstance(returned, self.finished):
            return returned
        array = self.output.read(returned).copy()
        if array.dtype.kind not in "biufc":
            raise ModelError(f"The function must return a state or a model, but returns {type(returned).__name__}.")
        if type(returned) is not np.ndarray and is_solver_result(returned):
            return Value(array, max(solver_error(returned), self.atol or 0))
        return Value(array, self.atol or 0)

    def values(self, points: list[Point]) -> list[Value | AnyModel]:
        first = self.value(points[0])
        if isinstance(first, Value):
            require_size("The derivatives", (len(points), len(self.arguments.names), *first.array.shape), "Use sweep.")
        return [first, *map(self.value, points[1:])]

    def model(self, points: list[Point], values: Sequence[Value | AnyModel], batch: tuple[int, ...]) -> AnyModel:
        """The model that has these `values` at the `points` of a flattened `batch`."""
        if isinstance(values[0], BaseModel):
            return stacked(_models(values), batch) if batch else values[0]
        states, atol = stacked_values(values)
        shape, names = states.shape[1:], self.arguments.names
        errors = None if self.atol is None and not atol.any() else Errors(atol)
        if self.derivative is not None:
            slopes = np.array([self._supplied(self.derivative(**point), shape) for point in points])
        else:
            if not (np.isfinite(states).all() and states.reshape(len(states), -1).any(1).all() and shape):
                self.output.checked(states, atol)  # it says what is wrong
            slopes, errors = self._differentiated(points, states, atol)
        states, slopes = states.reshape(batch + shape), slopes.reshape(*batch, len(names), *shape)
        return self.output.model(states, slopes, len(shape), names, errors)

    def moved(self, origin: Point, coordinates: Array) -> AnyModel:
        """The batch of models in this source's parameters, at `origin` moved to each row of `coordinates` (B, p)."""
        points = self.arguments.points(origin, coordinates)
        return self.in_own_parameters(self.model(points, self.values(points), (len(points),)))

    def states(self, origin: Point, coordinates: Array) -> AnyModel:
        """The same states, checked but not differentiated. The derivatives of the result mean nothing."""
        return self.checked(self.values(self.arguments.points(origin, coordinates)))

    def signatures(self, origin: Point, coordinates: Array) -> Array:
        """(B, N): real numbers of size 1 that tell those states apart, and are as smooth as they are."""
        values = self.values(self.arguments.points(origin, coordinates))
        if isinstance(values[0], Value):
            states, atol = stacked_values(values)
            if not np.isfinite(states).all() or states.ndim == 1:
                self.output.checked(states, atol)  # it says what is wrong
            return self.output.signatures(states)
        model = self.checked(values)
        if isinstance(model, GaussianModel):  # it holds no mean, but the mean's derivatives are as smooth
            return np.hstack(
                [normalised(part.reshape(1, -1)).reshape(len(values), -1) for part in (model.cov, model.dmean)]
            )
        state = state_of(require_matrices(model))
        return state.diagonal_jet()[0] if state.is_diagonal else self.output.signatures(state.single_matrices()[0])

    def checked(self, values: Sequence[Value | AnyModel]) -> AnyModel:
        """Raise unless the `values` are states. The derivatives of the result mean nothing."""
        if isinstance(values[0], BaseModel):
            return stacked(_models(values), (len(values),))
        return self.output.checked(*stacked_values(values))

    def for_moving(self, point: Point) -> "Source":
        """For calls that move the parameters. If the function returns a model, only that model's parameters can."""
        if not isinstance(model := self.value(point), BaseModel):
            return self
        known = (*self.arguments.names, *self.arguments.settings)
        arguments = self.arguments.restricted(model.names)
        if [name for name in model.names if name not in known] or not arguments.names:
            raise ModelError(
                f"The function returns a model with the parameters {list(model.names)}. This call moves them, so each "
                f"must be an argument of the function, which has {list(known)}. Give the derivatives those names."
            )
        return replace(self, arguments=arguments)

    def in_own_parameters(self, model: AnyModel) -> AnyModel:
        """A model that the function returned, in this source's order of parameters and with its settings known."""
        names = self.arguments.names
        if model.names == names:
            return model
        return model.reparametrize(np.eye(len(model.names))[:, [model.names.index(name) for name in names]], names)

    def _differentiated(self, points: list[Point], states: Array, atol: Array) -> tuple[Array, Errors]:
        count = len(self.arguments.names)
        lines = [(point, index) for point in points for index in range(count)]
        owners, parts = np.arange(len(lines)) // count, []
        for part in pieces(len(lines), states[0].size * 4):
            sampler = Sampler(self.function, self.arguments, self.output, lines[part], states[owners[part]], atol.max())
            derivatives = differentiate(sampler)
            if not derivatives.is_trusted.all():
                self.output.checked(
                    states, atol
                )  # what is no state has no derivative, and that is the better complaint
                raise self._no_derivative(sampler, derivatives) from sampler.failure
            slopes, errors, noise = (array.reshape(-1, *states.shape[1:]) for array in derivatives.fit[:3])
            units = sampler.units
            parts.append((units.original(slopes), units.for_model(errors), units.for_model(noise), derivatives.rates))
        *arrays, rates = map(np.concatenate, zip(*parts, strict=True))
        slopes, errors, noise = (array.reshape(len(points), count, *states.shape[1:]) for array in arrays)
        if not slopes.imag.any():
            slopes = slopes.real
        slopes, errors = self.output.traceless(states, slopes, errors)
        return slopes, Errors(
            atol=atol,
            state_entries=noise.max(1),
            derivative_entries=errors,
            # Derivatives that are parallel by the structure of the state, as for too few outcomes, stay so to rounding.
            rounding=SAFETY * EPS * norm(slopes.reshape(len(points), count, -1)),
            rates=rates.reshape(len(points), count),
        )

    def _no_derivative(self, sampler: Sampler, derivatives: Derivatives) -> ModelError:
        line = int(derivatives.is_trusted.argmin())
        (point, index), error = sampler.lines[line], relative_errors(derivatives.fit)[line]
        name = self.arguments.names[index]
        where = ", ".join(f"{key}={value:.12g}" for key, value in point.items() if isinstance(value, float))
        subject = f"The derivative along {name!r} at {where or 'this point'}"
        if math.isinf(error):
            return ModelError(
                f"{subject} does not exist: the function fails on both sides, or changes its shape. "
                f"If {name!r} is a setting, leave it out of `parameters`."
            )
        return ModelError(
            f"{subject} cannot be trusted: its relative error is about {error:.0e}. The function has a jump, a kink or "
            "an infinite slope there, or is too noisy. Tighten its solver's tolerances, or supply `derivative`."
        )

    def _supplied(self, slopes: Any, shape: tuple[int, ...]) -> Array:
        names = self.arguments.names
        rows = self.output.read_derivatives(slopes, shape, names)
        if [row.shape for row in rows] != [shape] * len(names):
            raise ModelError(
                f"derivative returns the shapes {[row.shape for row in rows]}, but the parameters "
                f"{list(names)} each need {shape}."
            )
        return np.array(rows)

    def _called(self, point: Point) -> Any:
        try:
            return self.function(**point)
        except (TypeError, IndexError, ValueError) as error:
            parameters = self.arguments.parameters
            has_count = any(isinstance(self.arguments.defaults.get(name), int) for name in parameters)
            if isinstance(error, ModelError) or (isinstance(error, ValueError) and not has_count):
                raise
            given = {name: point[name] for name in parameters}
            raise ModelError(
                f"The function raised {error!r} at {given}. Note that each parameter is passed as one float, unless "
                'its default is an array, as in Family(f, {"theta": np.zeros(3)}). Sizes and other settings stay out '
                "of `parameters`."
            ) from error


def stacked_values(values: Sequence[Value | AnyModel]) -> tuple[Array, Array]:
    """The arrays (B, *shape) and their declared errors (B,)."""
    arrays = [value for value in values if isinstance(value, Value)]
    if len(arrays) < len(values):
        raise ModelError(_MIXED_KINDS)
    if len(shapes := {value.array.shape for value in arrays}) > 1:
        raise ModelError(f"The function returns the shapes {sorted(shapes)}, but a batch needs one. Use sweep.")
    return np.array([value.array for value in arrays]), np.array([value.atol for value in arrays], float)


def _models(values: Sequence[Value | AnyModel]) -> list[AnyModel]:
    models = [value for value in values if isinstance(value, BaseModel)]
    if len(models) < len(values):
        raise ModelError(_MIXED_KINDS)
    return models


_MIXED_KINDS = "The function returns a model at some points and a state at others, but a batch needs one kind."
