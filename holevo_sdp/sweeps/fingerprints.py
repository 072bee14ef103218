"""Knows a function by what decides its results: its instructions, and all the values that they reach.

Comments, docstrings, line numbers and file names play no part. Installed libraries are known by their names alone.
"""

import copyreg
import dis
import functools
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARY_FOLDERS = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})

# A variable on which only these are called is a log. It grows while the sweep runs, but cannot change a result.
_RECORDING = {"append", "extend", "add", "write"}

_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, range, slice, type(Ellipsis))


def fingerprint(value: Any) -> str:
    return hashlib.sha256(repr(_Describer().described(value)).encode()).hexdigest()


class _Describer:
    """Turns any object into nested lists of constants, which are the same in every process."""

    def __init__(self) -> None:
        self._open: list[int] = []

    def described(self, value: Any) -> Any:
        if type(value) in _CONSTANTS:
            return value
        if id(value) in self._open:  # such as a function that calls itself
            return ["again", self._open.index(id(value))]
        self._open.append(id(value))
        try:
            return self._content(value)
        finally:
            self._open.pop()

    def _content(self, value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            return [value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, Set):
            return sorted(repr(self.described(item)) for item in value)
        if isinstance(value, list | tuple | Mapping | np.ndarray):
            items = value.items() if isinstance(value, Mapping) else value.flat if hasattr(value, "flat") else value
            return [self.described(type(value)), *map(self.described, items)]
        if isinstance(value, CodeType):
            instructions = [(each.opname, each.argval) for each in dis.get_instructions(value) if each.opname != "NOP"]
            return self.described([value.co_argcount, value.co_varnames, instructions])
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType):
            return self.described(_function_parts(value))
        if isinstance(value, type):
            return self.described(_class_parts(value))
        return self.described(_object_parts(value))


def _is_library(module_name: str | None) -> bool:
    if module_name is None or module_name.partition(".")[0] in {*sys.stdlib_module_names - {"__main__"}, "holevo_sdp"}:
        return True
    return module_name != "__main__" and (getattr(sys.modules.get(module_name), "__file__", None) or "").startswith(
        _LIBRARY_FOLDERS
    )


def _function_parts(function: FunctionType) -> list[Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that was never assigned
            variables[name] = cell.cell_contents
    if _is_library(function.__globals__.get("__name__", "__main__")):  # a decorator closes over the user's function
        return [function.__module__, function.__qualname__, variables]
    codes = list(_nested_codes(function.__code__))
    attributes = sorted({name for code in codes for name in code.co_names})
    variables = {name: function.__globals__[name] for name in attributes if name in function.__globals__} | variables
    read = _variables_read(codes)
    reached = {name: _used_part(value, attributes) for name, value in variables.items() if name in read}
    imported = [_used_part(sys.modules[name], attributes) for name in _modules_imported(codes) if name in sys.modules]
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        vars(function),
        reached,
        [part for part in imported if isinstance(part, dict)],
    ]


def _nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_codes(constant)


def _variables_read(codes: list[CodeType]) -> set[str]:
    return {
        load.argval
        for code in codes
        for load, following in pairwise(dis.get_instructions(code))
        if load.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
        and not (following.opname in ("LOAD_ATTR", "LOAD_METHOD") and following.argval in _RECORDING)
    }


def _modules_imported(codes: list[CodeType]) -> list[str]:
    return [each.argval for code in codes for each in dis.get_instructions(code) if each.opname == "IMPORT_NAME"]


def _used_part(value: Any, attributes: list[str], within: tuple[ModuleType, ...] = ()) -> Any:
    """Of one of the user's own modules, the `attributes` that the code names. Any other value is used whole."""
    if not isinstance(value, ModuleType) or _is_library(value.__name__) or value in within:
        return value
    return {
        name: _used_part(vars(value)[name], attributes, (*within, value)) for name in attributes if name in vars(value)
    }


def _class_parts(kind: type) -> list[Any]:
    if _is_library(kind.__module__):
        return [kind.__module__, kind.__qualname__]
    members = {
        name: member
        for name, member in vars(kind).items()
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
    }
    return [kind.__bases__, members]


def _object_parts(value: Any) -> list[Any]:
    if hasattr(value, "data_as"):  # qutip.Qobj, without what it has cached
        return [value.data_as()]
    if hasattr(value, "tocsr"):  # scipy.sparse, likewise
        rows = value.tocsr().sorted_indices()
        return [rows.shape, rows.indptr, rows.indices, rows.data]
    # Methods, properties and wrappers such as functools.cache stand for the functions inside them.
    if inner := [getattr(value, name) for name in ("__func__", "__wrapped__", "fget") if hasattr(value, name)]:
        own = {name: part for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("__")}
        return [type(value), inner, getattr(value, "__self__", None), own]
    if isinstance(value, functools.cached_property):
        return [value.func]
    try:
        # This is what pickle would store. Nothing is loaded.
        reduced = copyreg.dispatch_table.get(type(value), lambda each: each.__reduce_ex__(4))(value)
    except Exception:  # a lock or an open file has no such form, and counts by its type
        return [type(value), getattr(value, "__name__", None)]
    if isinstance(reduced, str):
        return [type(value), reduced]
    _, arguments, state, *items = (*reduced, None, None, None)[:5]
    if isinstance(state, dict):
        state = {
            name: part
            for name, part in state.items()
            if not isinstance(getattr(type(value), str(name), None), functools.cached_property)
        }
    return [type(value), arguments, state, [list(part or ()) for part in items]]
