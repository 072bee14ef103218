"""Calls to a user's function around some points, in the form that `differentiate` needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.errors import ModelError
from holevo_sdp.models.families.arguments import Arguments, Point
from holevo_sdp.models.families.outputs import Output
from holevo_sdp.models.inputs import epsilon_of

# A larger change is a function running away outside its domain, and its square would overflow.
_RUNAWAY = 1e100


class Sampler:
    """Each of the `lines` runs through a point along one coordinate. `states` holds the function's values there.

    The changes are in the states' natural `units`. `failure` is the last error that the function raised.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        output: Output,
        lines: list[tuple[Point, int]],
        states: Array,
        atol: float,
    ) -> None:
        self._function, self._arguments, self._output, self.atol = function, arguments, output, atol
        self.lines, self.epsilon = lines, epsilon_of(states.dtype)
        self.origins = np.array([arguments.coordinate(point, index) for point, index in lines])
        self._states = states.astype(complex, copy=False)
        self.units = output.units(states)
        self.moduli = self.units.moduli
        self.failure: Exception | None = None
        # The values of each line's last row of samples. Its ends are asked for again.
        self._recent: list[dict[float, Array | None]] = [{} for _ in lines]

    def changes(self, lines: Array, offsets: Array) -> Array:
        origins, states = self.origins[lines, None], self._states[lines]
        coordinates = origins + offsets
        values = np.full((*offsets.shape, *states.shape[1:]), np.nan, complex)
        with np.errstate(all="ignore"):  # leaving the domain is expected
            for line, row, wanted, origin in zip(lines.tolist(), values, coordinates.tolist(), states, strict=True):
                self._fill(line, row, wanted, origin)
            changes = self._output.aligned(values, states)
            changes -= states[:, None]
            changes = self.units.natural(changes, lines).reshape(*offsets.shape, -1)
            # The argument is rounded too; this corrects for it to first order.
            stretch = np.where(offsets, offsets / (coordinates - origins), 0)
            changes *= stretch[..., None]
            changes[~(np.abs(changes.view(float)).max(-1) < _RUNAWAY)] = np.nan
        return changes

    def is_valid(self, line: int, offset: float) -> bool:
        with np.errstate(all="ignore"):
            value = self._value(line, self.origins[line] + offset)
        if value is None:
            return False
        try:
            self._output.checked(value[None], self.atol)
        except ModelError:
            return False
        return True

    def _fill(self, line: int, row: Array, coordinates: list[float], origin: Array) -> None:
        self._recent[line][self.origins[line]] = origin
        known = {}
        for index, coordinate in enumerate(coordinates):
            known[coordinate] = value = self._value(line, coordinate)
            if value is not None:
                row[index] = value
        self._recent[line] = known

    def _value(self, line: int, coordinate: float) -> Array | None:
        """The function's value, or None if it has none of the right shape."""
        if coordinate in (recent := self._recent[line]):
            return recent[coordinate]
        point, index = self.lines[line]
        try:
            value = self._output.read(self._function(**self._arguments.with_coordinate(point, index, coordinate)))
        except Exception as error:  # however a function refuses an argument, that is the edge of its domain
            self.failure = error
            return None
        # The function may write its next result into the same array.
        return value.copy() if value.shape == self._states.shape[1:] else None
