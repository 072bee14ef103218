"""Operators and rates that depend on time, from what users pass to constant parts times real signals.

A function of time is called only here. Once its values at the nodes of the cells are known, they are factorised as

    f(t) = sum_m s_m(t) part_m,

and the signals s_m stand for it, as polynomials on each cell.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, real_view
from holevo_sdp.channels.schedule import UNDERFLOW, find_cells
from holevo_sdp.channels.signals import Signals
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.mesh import ORDER, nodes
from holevo_sdp.models.dynamics.equation import Equation, Given, Parts, Role, constant_parts, read_equation
from holevo_sdp.models.dynamics.operators import (
    Entries,
    Operator,
    as_operator,
    assembled,
    dagger,
    depth,
    entries_of,
    largest,
)
from holevo_sdp.models.inputs import LARGEST_DEFECT, require_size, shape_of
from holevo_sdp.models.names import Names

# The most parts that one function may need.
_MOST_PARTS = 256

# What is left of a function after its parts counts as rounding below this share of its largest entry.
_LEFT_OVER = 128 * EPS

# The axes of one operator or rate in each argument.
_AXES = Given(h=2, dh=2, jumps=2, djumps=2, rates=0, drates=0)


@dataclass(frozen=True, eq=False)
class _Function:
    """A user's function of time, whose values have this `shape`. The `label` is the argument that it came in."""

    call: Callable[[float], Any]
    shape: tuple[int, ...]
    label: str

    def signatures(self, times: Array) -> Array:
        """One number for each time, which changes whenever the value does."""
        if self.shape:
            left, right = self._probes
            values = [left @ (self._matrix(time) @ right) for time in times.tolist()]
        else:
            values = list(map(self.call, times.tolist()))
        signatures = np.array(values, complex)
        if not (is_finite := np.isfinite(signatures)).all():
            raise ModelError(f"A function in {self.label} gives NaN or infinity at time {times[is_finite.argmin()]:g}.")
        return signatures

    def table(self, times: Array) -> tuple[Array, Array]:
        """The flat places (P,) of the entries that are ever nonzero, and their values (times, P)."""
        if not self.shape:
            return np.zeros(1, int), self.signatures(times)[:, None]
        places, rows = [], []
        for time in times.tolist():
            entries = entries_of(self._matrix(time))
            places.append(entries.rows * self.shape[1] + entries.columns)
            rows.append(entries.values)
            require_size(f"The values of {self.label}", (4, len(times), len(rows[-1])), "Give it as [h0, [h1, f]].")
        used, columns = np.unique(np.concatenate(places), return_inverse=True)
        table = np.zeros((len(times), len(used)), complex)
        table[np.repeat(np.arange(len(times)), list(map(len, rows))), columns] = np.concatenate(rows)
        return used, table

    @cached_property
    def _probes(self) -> list[Array]:
        rng = np.random.default_rng(0)
        return [np.exp(2j * np.pi * rng.random(size)) for size in self.shape]

    def _matrix(self, time: float) -> Operator:
        value = self.call(time)
        if hasattr(value, "data_as"):  # qutip.Qobj
            value = value.data_as(copy=False)
        matrix: Operator = value if type(value) is np.ndarray or scipy.sparse.issparse(value) else np.asarray(value)
        if matrix.shape != self.shape:
            raise ModelError(
                f"A function in {self.label} gives the shape {self.shape} at first, but {matrix.shape} at time "
                f"{time:g}."
            )
        return matrix


@dataclass(frozen=True, eq=False)
class _Varying:
    """A sum of `summands`: constant operators, functions of time, and products of both. None stands for 1."""

    summands: Sequence[tuple[Any, _Function | None]]
    shape: tuple[int, ...]


def read_driven(given: Given, names: Names, asked: Array, breaks: Array) -> tuple[Equation, Signals | None]:
    """The equation up to the times that are `asked` for, and its signals unless it is constant."""
    # An evolution that takes no time is the identity, whatever the interval on which its operators are read.
    asked = np.unique(asked[asked > 0]) if asked.any() else np.array([EPS])
    finder = _Finder(asked[-1] / 2)
    given = Given(*map(finder.marked, given, given._fields, _AXES))
    shape = shape_of(given.h[0] if isinstance(given.h, list | tuple) and depth(given.h) == 3 else given.h)
    functions = list(finder.functions.values())
    if not functions:
        return read_equation(given, shape, names), None

    cells = find_cells([function.signatures for function in functions], asked, breaks)
    times = nodes(cells.edges).ravel()
    signals, parts, left_over = [np.ones(len(times))], {}, 0.0
    for function in functions:
        parts[function], rest = _factorised(function, times, signals)
        left_over = max(left_over, rest)
    values = np.array(signals)
    equation = read_equation(given, shape, names, _Expander(parts, values, times).read)
    return equation, Signals(cells._replace(error=cells.error + left_over), values.reshape(len(values), -1, ORDER))


class _Finder:
    """Collects the `functions` of time among some arguments. Each is tried once, at this `time`."""

    def __init__(self, time: float) -> None:
        self.time = time
        self.functions: dict[int, _Function] = {}

    def marked(self, value: Any, label: str, axes: int) -> Any:
        """`value` with a `_Varying` in the place of each operator or rate, of so many `axes`, that depends on time."""
        if isinstance(value, Mapping):
            return {name: self.marked(item, label, axes) for name, item in value.items()}
        if isinstance(value, list | tuple):
            if axes and self._is_product(value, label):
                return _Varying([(value[0], self._function(value[1], label))], shape_of(value[0]))
            return [item if isinstance(item, Number) else self.marked(item, label, axes) for item in value]
        if not _is_function(value):
            return value
        if (items := _evo_items(value)) is not None:
            if not any(type(item) is list for item in items):
                return sum(items[1:], items[0])
            summands = [
                (item[0], self._function(item[1], label)) if type(item) is list else (item, None) for item in items
            ]
            return _Varying(summands, tuple(value.shape))

        call = _of_time_alone(value)
        example = self._tried(call, label)
        if isinstance(example, Mapping):  # one function gives several derivatives, jumps or rates
            return {name: self.marked(_item_of(call, name), label, axes) for name in example}
        if depth(example) > axes:
            return [self.marked(_item_of(call, index), label, axes) for index in range(len(example))]
        return _Varying([(None, self._function(value, label))], shape_of(example))

    def _is_product(self, value: Sequence[Any], label: str) -> bool:
        """Whether this is QuTiP's [operator, coefficient]. Two operators in a list may be a matrix and a function."""
        if len(value) != 2 or _is_function(value[0]) or depth(value[0]) != 2:
            return False
        if isinstance(value[1], str) or (isinstance(value[1], np.ndarray) and value[1].ndim == 1):
            raise ModelError(
                f"A coefficient in {label} is a string or an array. Give a function of time, or wrap the list in "
                "qutip.QobjEvo with its args or tlist."
            )
        return _is_function(value[1]) and not depth(self._tried(_of_time_alone(value[1]), label))

    def _function(self, given: Any, label: str) -> _Function:
        """A function that is given several times, as in h and dh, is called for one of them."""
        if id(given) not in self.functions:
            call = _of_time_alone(given)
            self.functions[id(given)] = _Function(call, shape_of(self._tried(call, label)), label)
        return self.functions[id(given)]

    def _tried(self, call: Callable[[float], Any], label: str) -> Any:
        try:
            example = call(self.time)
        except (KeyError, TypeError) as error:
            raise ModelError(
                f"A function in {label} raised {error!r}. It is called with the time alone. To pass it args, wrap the "
                "list in qutip.QobjEvo."
            ) from error
        if not (isinstance(example, Number | Mapping | np.ndarray | np.generic) or depth(example)):
            raise ModelError(f"A function in {label} returns {example!r}, but must return a number or an operator.")
        return example


def _is_function(value: Any) -> bool:
    return callable(value) and not hasattr(value, "full")  # a Qobj can be called, but is constant


def _evo_items(value: Any) -> list[Any] | None:
    """The constant operators and the [operator, coefficient] of a QobjEvo, if it is a sum of those alone."""
    if "qutip" not in sys.modules or not isinstance(value, sys.modules["qutip"].QobjEvo):
        return None
    items = value.to_list()
    return None if any(_is_function(item[0] if type(item) is list else item) for item in items) else items


def _of_time_alone(function: Any) -> Callable[[float], Any]:
    """QuTiP's older functions take a dict of arguments after the time."""
    if inspect.isfunction(function) and function.__code__.co_argcount - len(function.__defaults__ or ()) == 2:
        return lambda time: function(time, {})
    return function


def _item_of(call: Callable[[float], Any], key: Any) -> Callable[[float], Any]:
    return lambda time: call(time)[key]


def _factorised(function: _Function, times: Array, signals: list[Array]) -> tuple[Parts, float]:
    """Its parts, whose signals are appended to `signals`, and the share of its size so far that they leave over."""
    places, table = function.table(times)
    rest = real_view(table)
    sizes = np.abs(rest).max(1, initial=0)
    # Every part is a combination of whole values, and so keeps what they all have, such as a symmetry.
    constant = rest[sizes.argmin()] * (bool(function.shape) or (rest == rest[0]).all())
    rest = rest - constant

    def part(row: Array) -> Any:
        values = row.view(complex) if row[1::2].any() else row[::2]
        if not function.shape:
            return values[0]
        return assembled(
            [Entries(*np.divmod(places, function.shape[1]), values)], (function.shape[0], function.shape[1])
        )

    parts = [(0, part(constant))] if constant.any() else []
    for signal, row in _crosses(rest, _LEFT_OVER * sizes.max()):
        if len(parts) == _MOST_PARTS:
            raise TooLargeError(
                f"A function in {function.label} is no sum of {_MOST_PARTS} constant operators times functions of "
                "time. Go to a frame in which it is."
            )
        parts.append((len(signals), part(row)))
        signals.append(signal)
    so_far = np.maximum.accumulate(sizes) + np.finfo(float).tiny
    return parts, float((np.abs(rest).max(1, initial=0) / (so_far + UNDERFLOW * sizes.max())).max())


def _crosses(rest: Array, threshold: float) -> Iterator[tuple[Array, Array]]:
    """Gaussian elimination, in place. Each step takes the column and the row of the largest entry out of `rest`."""
    while rest.size:
        time, place = np.unravel_index(np.abs(rest).argmax(), rest.shape)
        if abs(rest[time, place]) <= threshold:
            return
        signal, row = rest[:, place] / rest[time, place], rest[time].copy()
        rest -= np.outer(signal, row)
        yield signal, row


class _Expander(NamedTuple):
    """Knows the `parts` of each function, and the `values` (signals, N) of the signals at some `times`."""

    parts: dict[_Function, Parts]
    values: Array
    times: Array

    def read(self, value: Any, label: str, role: Role, shape: tuple[int, ...]) -> Parts:
        """The `Reader` for what may depend on time."""
        items = value if isinstance(value, list) and any(isinstance(item, _Varying) for item in value) else [value]
        if not any(isinstance(item, _Varying) for item in items):
            return constant_parts(value, label, role, shape)
        summands = [
            each for item in items for each in (item.summands if isinstance(item, _Varying) else [(item, None)])
        ]
        is_operator = role in ("Hamiltonian", "jump")
        parts = [part for summand in summands for part in self._parts(*summand, label, shape if is_operator else ())]
        if role == "Hamiltonian":
            self._require_hermitian(parts, label)
            parts = [(signal, (operator + dagger(operator)) / 2) for signal, operator in parts]
        if is_operator:
            return [(signal, operator) for signal, operator in parts if largest(operator)]
        return self._real_rate(parts, label, may_be_negative=role != "rate")

    def _parts(self, given: Any, function: _Function | None, label: str, shape: tuple[int, ...]) -> Parts:
        if given is None and function is not None:
            if function.shape != shape:
                raise ModelError(f"{label} gives the shape {function.shape}, but needs {shape or 'a number'}.")
            return self.parts[function]
        operator = as_operator(given, label, shape)
        return [(0, operator)] if function is None else [(at, number * operator) for at, number in self.parts[function]]

    def _require_hermitian(self, parts: Parts, label: str) -> None:
        """The parts need not be Hermitian, as in a exp(iwt) + a^H exp(-iwt). Their sum must be, at every time."""
        skews = [(signal, operator - dagger(operator)) for signal, operator in parts]
        if not any(largest(skew) for _, skew in skews):
            return
        signals = self.values[[signal for signal, _ in skews]]
        overlaps = np.array([[(one.conj() * other).sum().real for _, other in skews] for _, one in skews])
        defects = np.sqrt(np.abs(np.vecdot(signals.T @ overlaps, signals.T)))
        size = max(np.sqrt((abs(operator) ** 2).sum()) for _, operator in parts)
        if (is_skew := defects > LARGEST_DEFECT * size).any():
            raise ModelError(
                f"{label} is not Hermitian at time {self.times[is_skew.argmax()]:.6g}: it is off by up to "
                f"{defects.max():.2e}. Add the conjugate of each complex term, and give losses as jumps."
            )

    def _real_rate(self, parts: Parts, label: str, may_be_negative: bool) -> Parts:
        rates = sum((number * self.values[signal] for signal, number in parts), np.zeros(len(self.times), complex))
        defects = np.abs(rates.imag) + (0 if may_be_negative else np.maximum(-rates.real, 0))
        if (is_bad := defects > _LEFT_OVER * np.abs(rates).max()).any():
            time, rate = self.times[is_bad.argmax()], np.real_if_close(rates[is_bad.argmax()])
            kind = "complex" if may_be_negative else "negative or complex"
            raise ModelError(f"{label} is {rate:.3g} at time {time:.6g}, but cannot be {kind}.")
        return [(signal, float(number.real)) for signal, number in parts if number.real]
