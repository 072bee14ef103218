"""The names of parameters, and the ways to pick some of them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from holevo_sdp.errors import ModelError

Names = Iterable[str] | None
Interest = str | int | Iterable[str | int] | None


def parameter_names(names: Names, count: int, derivatives: Any = None) -> tuple[str, ...]:
    """The names given, else the keys of a dict of derivatives, else theta0, theta1, ..."""
    keys = tuple(derivatives) if isinstance(derivatives, Mapping) else None
    if names is None and keys is None:
        return tuple(f"theta{index}" for index in range(count))
    given = (names,) if isinstance(names, str) else tuple(derivatives if names is None else names)
    if keys not in (None, given):
        raise ModelError(f"names is {given}, but the derivatives are named {keys}. Leave names out.")
    if not all(isinstance(name, str) for name in given):
        raise ModelError(f"Parameter names must be strings, but are {given}.")
    if len(given) != count:
        raise ModelError(f"There are {len(given)} names for {count} derivatives: {given}.")
    if len(set(given)) < count:
        repeated = next(name for name in given if given.count(name) > 1)
        raise ModelError(f"The name {repeated!r} is repeated. Give each parameter its own.")
    return tuple(map(str, given))


def joint_names(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    """Two parameters that share a name are one."""
    return tuple(dict.fromkeys(first + second))


def parameter_indices(names: tuple[str, ...], interest: Interest) -> list[int]:
    """The positions of the parameters named or numbered; all of them for None."""
    if interest is None:
        return list(range(len(names)))
    if isinstance(interest, set | frozenset):
        raise ModelError("The parameters are given as a set, which has no order. Give a list.")
    items = interest if isinstance(interest, Iterable) and not isinstance(interest, str) else [interest]
    indices = [index for item in items for index in _vector_entries(names, item) or [_parameter_index(names, item)]]
    if not indices:
        raise ModelError("interest is empty. Name at least one parameter, or leave it out to want them all.")
    if len(set(indices)) < len(indices):
        repeated = next(index for index in indices if indices.count(index) > 1)
        raise ModelError(f"The parameter {names[repeated]!r} is repeated in interest. List it once.")
    return indices


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """The names of the entries of a parameter with this `shape`: theta[0], theta[1], ..., or its own for a number."""
    return [f"{name}[{', '.join(map(str, index))}]" for index in np.ndindex(shape)] if shape else [name]


def _vector_entries(names: tuple[str, ...], item: object) -> list[int]:
    """The name of a vector of parameters stands for all its entries."""
    if not isinstance(item, str) or item in names:
        return []
    return [index for index, name in enumerate(names) if name.startswith(f"{item}[")]


def _parameter_index(names: tuple[str, ...], item: object) -> int:
    if isinstance(item, str) and item in names:
        return names.index(item)
    if isinstance(item, int | np.integer) and not isinstance(item, bool) and -len(names) <= item < len(names):
        return int(item) % len(names)
    raise ModelError(
        f"There is no parameter {item!r}. Use one of {list(names)}, or an index from 0 to {len(names) - 1}."
    )
