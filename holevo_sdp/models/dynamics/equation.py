"""A Lindblad equation and its derivatives, from what users pass to a list of terms.

    d rho/dt = -i [h, rho] + sum_k rate_k (J_k rho J_k^H - {J_k^H J_k, rho}/2)

Each operator and rate is a sum of constant parts times real signals s_m(t), where s_0 = 1. So the equation, and its
derivative along each parameter, is a sum of constant terms that are multiplied by up to three signals.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from holevo_sdp.errors import ModelError
from holevo_sdp.models.dynamics.operators import (
    Operator,
    as_hermitian,
    as_operator,
    dagger,
    depth,
    is_zero,
    largest,
    listed,
)
from holevo_sdp.models.inputs import as_finite_real
from holevo_sdp.models.names import Names, parameter_names

# The parts of an operator or rate, each with the number of its signal. Zero has none.
Parts: TypeAlias = list[tuple[int, Any]]

Role: TypeAlias = Literal["Hamiltonian", "jump", "rate", "slope of a rate"]

# Takes what a user gave, its label, its role, and the shape of the operators.
Reader: TypeAlias = Callable[[Any, str, Role, tuple[int, ...]], Parts]

# Gives an operator on another space. Its second argument is the operator's role, or "Kraus operator".
Change: TypeAlias = Callable[[Operator, str], Operator]


class Term(NamedTuple):
    """The map X -> Y + Y^H, with Y = `drift` X + the sum over `pairs` of left X right^H, times some `signals`.

    It belongs to the equation itself if its `row` is 0, and otherwise to its derivative along the parameter `row` - 1.
    """

    row: int
    signals: tuple[int, ...]
    hamiltonian: Operator | None
    pairs: list[tuple[Operator, Operator]]

    def drift(self) -> Operator:
        """-i h, less the half of the decay that keeps the trace."""
        parts = [] if self.hamiltonian is None else [-1j * self.hamiltonian]
        if self.pairs:
            decay = _total([dagger(right) @ left for left, right in self.pairs])
            parts.append((decay + dagger(decay)) / -2)
        return _total(parts)

    def size(self) -> float:
        """About the largest entry of the map."""
        turning = 0 if self.hamiltonian is None else largest(self.hamiltonian)
        return turning + 2 * sum(largest(left) * largest(right) for left, right in self.pairs)

    def mapped(self, change: Change) -> "Term":
        hamiltonian = None if self.hamiltonian is None else change(self.hamiltonian, "Hamiltonian")
        pairs = [(change(left, "jump"), change(right, "jump")) for left, right in self.pairs]
        return self._replace(hamiltonian=hamiltonian, pairs=pairs)


class Equation(NamedTuple):
    """The `terms` of an equation in a space of this `dimension`, whose parameters have these `names`."""

    terms: list[Term]
    dimension: int
    names: tuple[str, ...]

    def mapped(self, change: Change, dimension: int) -> "Equation":
        return Equation([term.mapped(change) for term in self.terms], dimension, self.names)


class Given(NamedTuple):
    """The arguments that state an equation, as a user gave them."""

    h: Any
    dh: Any
    jumps: Any
    djumps: Any
    rates: Any
    drates: Any


def constant_parts(value: Any, label: str, role: Role, shape: tuple[int, ...]) -> Parts:
    """The `Reader` for what does not depend on time."""
    if is_zero(value):
        return []
    if role in ("Hamiltonian", "jump"):
        operator = (as_hermitian if role == "Hamiltonian" else as_operator)(value, label, shape)
        return [(0, operator)] if largest(operator) else []
    number = as_finite_real(value, label).values
    if number.ndim:
        raise ModelError(f"{label} has shape {number.shape}, but must be a number.")
    if role == "rate" and number < 0:
        raise ModelError(f"{label} is {number:g}, but cannot be negative.")
    return [(0, float(number))] if number else []


def read_equation(given: Given, shape: tuple[int, ...], names: Names, read: Reader = constant_parts) -> Equation:
    """For operators of this `shape`."""
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ModelError(f"h has shape {shape}, but must be one square matrix. Only a channel's may depend on time.")
    jumps = [] if given.jumps is None else listed(given.jumps, 2)
    count = len(jumps)
    names, (dh, djumps, drates) = by_parameter(
        names,
        dh=(given.dh, 2 if depth(given.dh) > 1 else 0),
        djumps=(given.djumps, 3 if count != 1 or depth(given.djumps) > 3 else 2),
        drates=(given.drates, 1 if count != 1 or depth(given.drates) > 1 else 0),
    )

    def read_row(items: list[Any], label: str, role: Role) -> list[Parts]:
        return [read(item, f"{label}[{index}]", role, shape) for index, item in enumerate(items)]

    hamiltonian = read(given.h, "h", "Hamiltonian", shape)
    operators = read_row(jumps, "jumps", "jump")
    rates = read_row(_rate_row(given.rates, "rates", count, default=1), "rates", "rate")
    terms = _terms(0, hamiltonian, [(0.5, *both, both[1]) for both in zip(rates, operators, strict=True)])
    for index, name in enumerate(names, start=1):
        jump_label, rate_label = f"djumps[{name!r}]", f"drates[{name!r}]"
        jump_slopes = read_row(operator_row(djumps[name], jump_label, count), jump_label, "jump")
        rate_slopes = read_row(_rate_row(drates[name], rate_label, count, default=0), rate_label, "slope of a rate")
        products = [(0.5, slope, jump, jump) for slope, jump in zip(rate_slopes, operators, strict=True)]
        products += [(1.0, *factors) for factors in zip(rates, jump_slopes, operators, strict=True)]
        terms += _terms(index, read(dh[name], f"dh[{name!r}]", "Hamiltonian", shape), products)
    return Equation(terms, shape[0], names)


def read_hamiltonian(h: Any, dh: Any, names: Names) -> tuple[Operator, list[Operator], tuple[str, ...]]:
    """A constant Hamiltonian, its derivatives, and their names."""
    hamiltonian = as_hermitian(h, "h")
    names, (given,) = by_parameter(names, dh=(dh, 2 if depth(dh) > 1 else 0))
    slopes = [
        0 * hamiltonian if is_zero(slope) else as_hermitian(slope, f"dh[{name!r}]", hamiltonian.shape)
        for name, slope in given.items()
    ]
    return hamiltonian, slopes, names


def by_parameter(names: Names, **derivatives: tuple[Any, int]) -> tuple[tuple[str, ...], list[dict[str, Any]]]:
    """The names, and each set of derivatives (given with its items' axes) by name, with None for a missing one."""
    given = {label: value for label, (value, _) in derivatives.items() if value is not None}
    keys = dict.fromkeys(key for value in given.values() if isinstance(value, Mapping) for key in value)
    lists = {
        label: listed(value, derivatives[label][1]) for label, value in given.items() if not isinstance(value, Mapping)
    }
    counts = {label: len(items) for label, items in lists.items()} | ({"names in dicts": len(keys)} if keys else {})
    if len(set(counts.values())) > 1:
        raise ModelError(
            f"Give derivatives along the same parameters in {' and '.join(given)}. Their numbers are {counts}."
        )
    names = parameter_names(names, max(counts.values(), default=0), keys or None)
    tables = given | {label: dict(zip(names, items, strict=True)) for label, items in lists.items()}
    return names, [{name: tables.get(label, {}).get(name) for name in names} for label in derivatives]


def operator_row(value: Any, label: str, count: int) -> list[Any]:
    """`count` operators as they were given. None or zeros may stand for them all."""
    if value is None or (depth(value) < 2 and not np.any(value)):
        return [None] * count
    if len(items := listed(value, 2)) != count:
        raise ModelError(f"{label} has {len(items)} operators, but needs {count}.")
    return items


def _rate_row(value: Any, label: str, count: int, default: float) -> list[Any]:
    """One number may stand for all jumps."""
    if value is None:
        return [default] * count
    items = listed(value, 0) if depth(value) else [value] * max(count, 1)
    if len(items) != count:
        raise ModelError(f"{label} has {len(items)} entries, but there are {count} jumps.")
    return items


def _terms(index: int, hamiltonian: Parts, products: list[tuple[float, Parts, Parts, Parts]]) -> list[Term]:
    """Each of the `products` is a number, a rate, a left operator and a right one. They are multiplied out."""
    hamiltonians, pairs = defaultdict(list), defaultdict(list)
    for signal, operator in hamiltonian:
        hamiltonians[_varying(signal)].append(operator)
    for number, *factors in products:
        for (first, rate), (second, left), (third, right) in itertools.product(*factors):
            pairs[_varying(first, second, third)].append((number * rate * left, right))
    return [
        Term(index, signals, _total(hamiltonians[signals]) if signals in hamiltonians else None, pairs[signals])
        for signals in sorted(hamiltonians.keys() | pairs.keys())
    ]


def _varying(*signals: int) -> tuple[int, ...]:
    return tuple(sorted(signal for signal in signals if signal))


def _total(operators: list[Operator]) -> Operator:
    return sum(operators[1:], operators[0])
