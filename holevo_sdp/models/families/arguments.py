"""The arguments of a user's function: which are parameters, which are settings, and their values at a point."""

import copy
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import as_finite_real
from holevo_sdp.models.names import entry_names, parameter_names

# A value for every argument of the function, by name.
Point = dict[str, Any]


class Arguments:
    """Those of `function`. A dict of `parameters` gives their defaults, and an array among those makes a vector.

    Attributes:
        parameters, settings: names of arguments.
        shapes: that of each parameter, which is () for a number.
        names: those of the p real coordinates, with one for each entry of a vector.
    """

    def __init__(self, function: Callable[..., Any], parameters: Iterable[str] | Mapping[str, Any] | None) -> None:
        arguments = inspect.signature(function).parameters.values()
        named = [item for item in arguments if item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)]
        self.defaults = {item.name: item.default for item in named if item.default is not item.empty}
        self._all = tuple(item.name for item in named)
        self._takes_any = any(item.kind is item.VAR_KEYWORD for item in arguments)
        if parameters is None:  # functools.partial turns arguments into settings
            parameters = [name for name in self._all if name not in getattr(function, "keywords", ())]
        given = parameters if isinstance(parameters, Mapping) else {}
        self.defaults |= given
        if not isinstance(parameters, Iterable):
            raise ModelError(
                f"parameters is {parameters!r}, but must be names of arguments, or a dict of their defaults."
            )
        listed = [parameters] if isinstance(parameters, str) else list(parameters)
        if not listed:
            raise ModelError("There are no parameters. Give the function a named argument for each.")
        self._require_known(parameter_names(listed, len(listed)))
        self._choose({name: np.shape(given.get(name, 0)) for name in listed})

    def _choose(self, shapes: dict[str, tuple[int, ...]]) -> None:
        self.shapes, self.parameters = shapes, tuple(shapes)
        self.settings = tuple(name for name in self._all if name not in shapes)
        self.names = tuple(entry for name, shape in shapes.items() for entry in entry_names(name, shape))
        self._places = [(name, index) for name, shape in shapes.items() for index in np.ndindex(shape)]

    def restricted(self, names: tuple[str, ...]) -> Self:
        """With only those parameters that are among `names`. The others become settings."""
        arguments = copy.copy(self)
        arguments._choose({name: shape for name, shape in self.shapes.items() if entry_names(name, shape)[0] in names})
        return arguments

    def point(self, /, *values: Any, **named: Any) -> Point:
        """From the parameters' `values` in their order, any arguments by name, and the defaults."""
        if len(values) > len(self.parameters):
            raise ModelError(
                f"There are {len(values)} values for the parameters {list(self.parameters)}. Give settings by name"
                + (f", as in {self.settings[0]}=..." if self.settings else ".")
            )
        self._require_known(named)
        positional = dict(zip(self.parameters, values, strict=False))
        if twice := positional.keys() & named.keys():
            raise ModelError(f"{sorted(twice)} given both by position and by name.")
        point = self.defaults | positional | named
        if missing := [name for name in (*self.parameters, *self.settings) if name not in point]:
            raise ModelError(f"No value for {missing}. Give each by name, or a default in the function.")
        return point

    def point_from(self, given: Any) -> Point:
        """From a dict of arguments, or from the coordinates in their order."""
        if isinstance(given, Mapping):
            return self.point(**given)
        values = np.atleast_1d(given)
        if values.shape == (len(self.names),):
            return self.point(**self.points({}, values[None].astype(float))[0])
        return self.point(*values.tolist())

    def coordinates(self, point: Point) -> Array:
        """The parameters' values (..., p). Leading axes of the parameters are broadcast into a batch."""
        columns = []
        for name, shape in self.shapes.items():
            values = as_finite_real(point[name], f"The parameter {name!r}").values
            leading = values.shape[: values.ndim - len(shape)]
            if values.shape != leading + shape:
                raise ModelError(f"The parameter {name!r} has shape {values.shape}, but its default has {shape}.")
            columns += list(np.moveaxis(values.reshape(*leading, -1), -1, 0)) if shape else [values]
        try:
            return np.stack(np.broadcast_arrays(*columns), axis=-1)
        except ValueError:
            raise ModelError(f"The parameters' shapes {[part.shape for part in columns]} do not broadcast.") from None

    def points(self, origin: Point, coordinates: Array) -> list[Point]:
        """`origin` with its parameters replaced by each row of `coordinates` (B, p)."""
        columns, start = [], 0
        for shape in self.shapes.values():
            part = coordinates[:, start : (start := start + math.prod(shape))]
            columns.append(list(part.reshape(-1, *shape).copy()) if shape else part[:, 0].tolist())
        return [origin | dict(zip(self.parameters, row, strict=True)) for row in zip(*columns, strict=True)]

    def coordinate(self, point: Point, index: int) -> float:
        name, entry = self._places[index]
        return float(point[name][entry] if entry else point[name])

    def with_coordinate(self, point: Point, index: int, value: float) -> Point:
        name, entry = self._places[index]
        if not entry:
            return {**point, name: value}
        vector = np.array(point[name], float)
        vector[entry] = value
        return {**point, name: vector}

    def _require_known(self, names: Iterable[str]) -> None:
        if not self._takes_any and (unknown := [name for name in names if name not in self._all]):
            raise ModelError(f"The function has no argument {unknown[0]!r}. It has {list(self._all)}.")
