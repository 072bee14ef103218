"""A function that returns a state, and the models along it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from holevo_sdp.arrays import Array, norm, pieces
from holevo_sdp.errors import ModelError
from holevo_sdp.models.audit import Noise, Tolerance, checked_atol
from holevo_sdp.models.base import BaseModel
from holevo_sdp.models.families.numerical import numerical_derivatives
from holevo_sdp.models.families.outputs import ClassicalOutput, GaussianOutput, Output
from holevo_sdp.models.families.sampling import Sampler
from holevo_sdp.models.inputs import as_finite_real, require_size
from holevo_sdp.models.names import Names, parameter_names

Function = Callable[..., Any]
Point = dict[str, Any]


class Family:
    """States as a function of parameters. `at` gives the `Model` at a point.

    Args:
        f: returns a density matrix or a ket, as an array or a `qutip.Qobj`. A ket's global phase may jump between
            calls. Outside its domain `f` may raise, or return NaN or anything that is no state.
        parameters: the arguments of `f` that are parameters; by default all. The others are settings. A dict
            also gives their default values.
        derivative: takes the same arguments and returns the derivatives, in the order of `parameters` or as a dict.
            Without it `f` is differentiated numerically, at about 7 calls per parameter, and the error is measured
            and becomes the model's noise level.
        atol: the least noise level, as for `Model`. It is for errors that vary smoothly, and so cannot be measured.
    """

    def __init__(
        self, f: Function, parameters: Names = None, *, derivative: Function | None = None, atol: float | None = None
    ) -> None:
        if not callable(f):
            raise ModelError(f"A Family needs a function, but got {type(f).__name__}. For arrays use Model.")
        self.function, self.derivative, self._output = f, derivative, Output()
        self._atol = checked_atol(atol)
        arguments = inspect.signature(f).parameters.values()
        named = [item for item in arguments if item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)]
        self._defaults = {item.name: item.default for item in named if item.default is not item.empty}
        self._arguments = tuple(item.name for item in named)
        self._takes_any = any(item.kind is item.VAR_KEYWORD for item in arguments)
        if parameters is None:  # functools.partial turns arguments into settings
            parameters = [name for name in self._arguments if name not in getattr(f, "keywords", ())]
        if isinstance(parameters, Mapping):
            self._defaults |= parameters
        listed = [parameters] if isinstance(parameters, str) else list(parameters)
        if not listed:
            raise ModelError("There are no parameters. Give the function a named argument for each.")
        self.parameters = parameter_names(listed, len(listed))
        self._require_known(self.parameters)
        self.settings = tuple(name for name in self._arguments if name not in self.parameters)

    @classmethod
    def classical(cls, f: Function, parameters: Names = None, **options: Any) -> Self:
        """A family whose `f` returns probabilities. The `options` are `derivative` and `atol`."""
        family = cls(f, parameters, **options)
        family._output = ClassicalOutput()
        return family

    @classmethod
    def gaussian(
        cls, f: Function, parameters: Names = None, *, hbar: float = 1, ordering: str = "xpxp", **options: Any
    ) -> Self:
        """A family whose `f` returns (mean, cov), and `derivative` (dmean, dcov). See `GaussianModel`."""
        family = cls(f, parameters, **options)
        family._output = GaussianOutput(hbar, ordering)
        return family

    def __call__(self, *values: Any, **named: Any) -> Any:
        """What the function returns for these arguments, which are read as in `at`."""
        return self.function(**self.point(*values, **named))

    def at(self, /, *values: Any, **named: Any) -> Any:
        """The `Model` or `GaussianModel` at a point.

        `values` are the parameters in their order, and `named` holds parameters or settings. Arguments that are left
        out take the function's defaults. Arrays of parameters are broadcast against each other into a batch.

        Raises:
            ModelError: if the function returns no state there, or has no derivative that can be trusted.
        """
        point = self.point(*values, **named)
        columns = [as_finite_real(point[name], f"The parameter {name!r}").values for name in self.parameters]
        try:
            columns = list(np.broadcast_arrays(*columns))
        except ValueError:
            raise ModelError(f"The parameters' shapes {[part.shape for part in columns]} do not broadcast.") from None
        points = self.points(point, np.column_stack([column.ravel() for column in columns]))
        return self.model_at(points, columns[0].shape)

    def point(self, /, *values: Any, **named: Any) -> Point:
        """Internal: every argument of the function by name."""
        # Values beyond the parameters are unambiguous only where the parameters come first.
        leading = self._arguments[: len(self.parameters)] == self.parameters
        order = self._arguments if leading else self.parameters
        if len(values) > len(order):
            raise ModelError(f"There are {len(values)} values for {list(order)}. Give settings by name.")
        self._require_known(named)
        positional = dict(zip(order, values, strict=False))
        if twice := positional.keys() & named.keys():
            raise ModelError(f"{sorted(twice)} given both by position and by name.")
        point = self._defaults | positional | named
        if missing := [name for name in (*self.parameters, *self.settings) if name not in point]:
            raise ModelError(f"No value for {missing}. Give each by name, or a default in the function.")
        return point

    def point_from(self, given: Any) -> Point:
        """Internal: from a dict of arguments, or the parameters' values in their order."""
        return self.point(**given) if isinstance(given, Mapping) else self.point(*np.atleast_1d(given).tolist())

    def points(self, origin: Point, values: Array) -> list[Point]:
        """Internal: `origin` with its parameters replaced by each row of `values` (B, p)."""
        return [origin | dict(zip(self.parameters, row, strict=True)) for row in values.tolist()]

    def state(self, point: Point) -> Array:
        """Internal: the function's value as one array of its own."""
        value = self._output.read(self._called(point)).copy()
        if value.dtype.kind not in "biufc":
            raise ModelError(f"The function must return numbers, but returns {value.dtype.name}.")
        return value

    def states(self, points: list[Point]) -> Array:
        first = self.state(points[0])
        require_size("The derivatives", (len(points), len(self.parameters), *first.shape), "Use sweep.")
        values = [first, *map(self.state, points[1:])]
        if len(shapes := {value.shape for value in values}) > 1:
            raise ModelError(f"The function returns the shapes {sorted(shapes)}, but a batch needs one. Use sweep.")
        return np.array(values)

    def check(self, states: Array) -> BaseModel:
        """Internal: raise unless these are states, up to the noise that `at` allows. The model has no derivative."""
        values, quiet = states[0] if len(states) == 1 else states, np.full((len(states), 1), self._atol or 0.0)
        noise = Noise(quiet[:, 0], quiet) if self.derivative is None else self._atol
        return self._output.model(values, np.zeros(values.shape), states.ndim - 1, None, noise)

    def model_at(self, points: list[Point], batch: tuple[int, ...], negligible: float = 0) -> BaseModel:
        """Internal: `model`, for points whose states are not yet known."""
        return self.model(points, self.states(points), batch, negligible)

    def model(self, points: list[Point], states: Array, batch: tuple[int, ...], negligible: float = 0) -> BaseModel:
        """Internal: the model of `states` at these points of a flattened `batch`. Slopes to `negligible` are zero."""
        shape = states.shape[1:]
        values = states.reshape(batch + shape)
        noise: Tolerance = self._atol
        if self.derivative is not None:
            slopes = np.array([self._supplied(self.derivative(**point), shape) for point in points])
        else:
            if not (np.isfinite(states).all() and norm(states.reshape(len(states), -1) + 0j).all() and shape):
                self._output.model(values, np.zeros(values.shape), len(shape))  # it says what is wrong
            slopes, noise = self._differentiate(points, states, negligible)
        slopes = slopes.reshape(*batch, len(self.parameters), *shape)
        return self._output.model(values, slopes, len(shape), self.parameters, noise)

    def _differentiate(self, points: list[Point], states: Array, negligible: float) -> tuple[Array, Noise]:
        lines = [(point, name) for point in points for name in self.parameters]
        owners, parts = np.arange(len(lines)) // len(self.parameters), []
        for part in pieces(len(lines), states[0].size * 4):
            sampler = Sampler(self.function, self._output, lines[part], states[owners[part]])
            try:
                parts.append(numerical_derivatives(sampler, negligible))
            except ModelError:
                self.check(states)  # what is no state has no derivative, and that is the better complaint
                raise
        slopes, *errors = map(np.concatenate, zip(*parts, strict=True))
        noise, shares = (np.maximum(part, self._atol or 0).reshape(len(points), -1) for part in errors)
        return slopes, Noise(noise.max(1), shares)

    def _supplied(self, slopes: Any, shape: tuple[int, ...]) -> Array:
        rows = self._output.read_derivatives(slopes, shape, self.parameters)
        if [row.shape for row in rows] != [shape] * len(self.parameters):
            raise ModelError(
                f"derivative returns the shapes {[row.shape for row in rows]}, but the parameters "
                f"{list(self.parameters)} each need {shape}."
            )
        return np.array(rows)

    def _called(self, point: Point) -> Any:
        try:
            return self.function(**point)
        except (TypeError, IndexError, ValueError) as error:
            has_count = any(isinstance(self._defaults.get(name), int) for name in self.parameters)
            if isinstance(error, ModelError) or (isinstance(error, ValueError) and not has_count):
                raise
            given = {name: point[name] for name in self.parameters}
            raise ModelError(
                f"The function raised {error!r} at {given}. Note that each parameter is passed as one float: a "
                "vector needs an argument for each entry, and sizes and other settings stay out of `parameters`."
            ) from error

    def _require_known(self, names: Any) -> None:
        if not self._takes_any and (unknown := [name for name in names if name not in self._arguments]):
            raise ModelError(f"The function has no argument {unknown[0]!r}. It has {list(self._arguments)}.")

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"Family({name}, parameters={self.parameters}, settings={self.settings})"


def require_family(family: object) -> Family:
    if not isinstance(family, Family):
        raise ModelError(f"Expected a Family, but got {type(family).__name__}. Wrap the function: Family(f).")
    return family
