"""Calls to a user's function around some points, in the form that `differentiate` needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holevo_sdp.arrays import EPS, Array, real_view
from holevo_sdp.errors import ModelError
from holevo_sdp.models.families.outputs import Output


class Sampler:
    """Each of the `lines` runs through a point along a parameter. `states` holds the function's values there."""

    def __init__(
        self, function: Callable[..., Any], output: Output, lines: list[tuple[dict[str, Any], str]], states: Array
    ) -> None:
        self._function, self._output, self.lines = function, output, lines
        self.origins = np.array([point[name] for point, name in self.lines], float)
        self.epsilon = max(float(np.finfo(states.dtype).eps), EPS) if states.dtype.kind in "fc" else EPS
        self._states = states.astype(complex, copy=False)
        self._recent: dict[int, dict[float, Array | None]] = {}
        self.failure: Exception | None = None

    def changes(self, lines: Array, offsets: Array) -> Array:
        origins, states = self.origins[lines, None], self._states[lines]
        arguments = origins + offsets
        values = np.full((*offsets.shape, *states.shape[1:]), np.nan, complex)
        with np.errstate(all="ignore"):  # leaving the domain is expected
            for line, row, wanted, origin in zip(lines.tolist(), values, arguments.tolist(), states, strict=True):
                self._fill(line, row, wanted, origin)
            changes = self._output.rescaled(self._output.aligned(values, states) - states[:, None], states, -1)
            # The argument is rounded too; this corrects for it to first order.
            stretch = np.where(offsets, offsets / (arguments - origins), 0)
            changes = real_view(changes.reshape(*offsets.shape, -1)) * stretch[..., None]
        return np.where(np.abs(changes) < 1e100, changes, np.nan)

    def is_valid(self, line: int, offset: float) -> bool:
        with np.errstate(all="ignore"):
            value = self._value(line, self.origins[line] + offset)
        if value is None:
            return False
        try:
            self._output.model(value, np.zeros((1, *value.shape)), value.ndim)
        except ModelError:
            return False
        return True

    def slopes(self, rows: Array) -> Array:
        """Derivatives (L, N) of the changes, in the shape and units of the states."""
        return self._output.rescaled(rows.view(complex).reshape(self._states[:, None].shape), self._states, 1)[:, 0]

    def _fill(self, line: int, row: Array, arguments: list[float], origin: Array) -> None:
        self._recent.setdefault(line, {})[self.origins[line]] = origin
        known = {}
        for index, argument in enumerate(arguments):
            known[argument] = value = self._value(line, argument)
            if value is not None:
                row[index] = value
        self._recent[line] = known

    def _value(self, line: int, argument: float) -> Array | None:
        """The function's value, or None if it has none of the right shape. The last row's values are reused."""
        if argument in (recent := self._recent[line]):
            return recent[argument]
        point, name = self.lines[line]
        try:
            value = self._output.read(self._function(**{**point, name: argument}))
        except Exception as error:  # however a function refuses an argument, that is the edge of its domain
            self.failure = error
            return None
        # The function may write its next result into the same array.
        return value.copy() if value.shape == self._states.shape[1:] else None
