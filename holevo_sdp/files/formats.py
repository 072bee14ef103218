"""The variables of a file, whichever format it has."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from holevo_sdp.errors import ModelError

# Stands for a variable that only unpickling could read.
PICKLED = object()

# A reader takes the names of the variables that are needed, or None for all.
Reader = Callable[[Path, list[str] | None], dict[str, Any]]

_HOW_TO_SAVE = "Save numeric arrays with numpy.savez, or with save -v7 in Matlab or Octave."
_FROM_OCTAVE = "In Octave, write it with save -v7."

# Files that are mistaken for a .npz or .mat file, by their first bytes.
_FOREIGN = {
    (b"# Created by Octave", b"# name:"): f"is in Octave's text format. {_FROM_OCTAVE}",
    (b"Octave-1-",): f"is in Octave's binary format. {_FROM_OCTAVE}",
    (b"\x89HDF",): f"is a plain HDF5 file, not one of Matlab's v7.3. {_HOW_TO_SAVE}",
    (b"version https://git-lfs",): "is a Git LFS pointer, not the data. Fetch that with git lfs pull.",
    (b"\x93NUMPY",): "is a .npy file, which holds one unnamed array. Use numpy.savez(file, rho=rho, drho=drho).",
    (b"\x1f\x8b",): "is compressed with gzip. Unpack it first.",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): f"is a pickle, which is never loaded. {_HOW_TO_SAVE}",
    (b"<!DOCTYPE", b"<!doctype", b"<html"): "is a web page, not the data. Download the raw file.",
}
_HEAD_BYTES = 128


class DataFile:
    """A file whose variables are read on demand, so that the rest of a saved workspace does not matter."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._reader = _reader_for(path)

    def find(self, address: str) -> Any:
        """The variable, or the field of a struct such as "s.rho". None if the file has no such thing."""
        return _look_up(self._read(_roots(address)), address)

    def find_text(self, address: str) -> Any:
        """Like `find`, for a variable that should hold text."""
        if self._reader is not _read_mat:
            return self.find(address)
        try:
            return _look_up(_read_mat_with_strings(self.path, _roots(address)), address)
        except Exception:
            # mat-io refuses some valid files, such as those in which scipy saved a Greek letter.
            return self.find(address)

    def contents(self) -> str:
        """A sentence that lists the variables."""
        listing = ", ".join(_described(self._read(None)))
        return f"It holds {listing or 'nothing'}."

    def _read(self, needed: list[str] | None) -> dict[str, Any]:
        try:
            return self._reader(self.path, needed)
        except Exception as error:  # the readers have no common exception for a damaged file
            raise ModelError(f"{self.path} cannot be read ({error}). It may be cut short. {_HOW_TO_SAVE}") from error


def shape(value: Any) -> tuple[int, ...]:
    """The shape of an array, a sparse matrix or a cell array of them."""
    if isinstance(value, list) and value:
        return (len(value), *shape(value[0]))
    return tuple(getattr(value, "shape", ()))


def _reader_for(path: Path) -> Reader:
    """The content decides, because a file's suffix is often wrong or missing."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise ModelError(f"{path} cannot be opened: {error.strerror}.") from error
    if not head:
        raise ModelError(f"{path} is empty.")
    if head.startswith(b"PK"):
        return _read_npz
    if head.startswith(b"MATLAB"):
        return _read_mat
    for signatures, complaint in _FOREIGN.items():
        if head.lstrip().startswith(signatures):
            raise ModelError(f"{path} {complaint}")
    if b"\0" not in head:
        raise ModelError(f"{path} is text, as from save -ascii, and not a .npz or .mat file. {_HOW_TO_SAVE}")
    # Matlab's version 4 has no signature.
    if path.suffix.lower() == ".mat":
        return _read_mat
    raise ModelError(f"{path} is not a .npz or .mat file. {_HOW_TO_SAVE}")


def _read_npz(path: Path, needed: list[str] | None) -> dict[str, Any]:
    def read(name: str) -> Any:
        try:
            return archive[name]
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            return PICKLED

    # Given a path, numpy would leave a damaged file open.
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return {name: read(name) for name in archive if needed is None or name in needed}


def _read_mat(path: Path, needed: list[str] | None) -> dict[str, Any]:
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):  # about objects elsewhere in a saved workspace
        variables = read_mat(path, variable_names=needed)
    return {name: _with_complex_entries(value) for name, value in variables.items() if not name.startswith(("__", "#"))}


def _read_mat_with_strings(path: Path, needed: list[str]) -> dict[str, Any]:
    """pymatreader drops Matlab's strings, and joins a column of letters into one word. mat-io does neither."""
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):  # about a deprecated option, and objects elsewhere in the file
        # Importing mat-io sets this option, with which pandas 2.2 would need pyarrow. The context sets it back.
        with pd.option_context("future.infer_string", False):
            from matio import load_from_mat
        variables: dict[str, Any] = load_from_mat(path, variable_names=needed)
    return variables


def _with_complex_entries(value: Any) -> Any:
    """From a v7.3 file, a complex sparse matrix comes with records (real, imag) as its entries."""
    if isinstance(value, list):
        return list(map(_with_complex_entries, value))
    if isinstance(value, dict):
        return {name: _with_complex_entries(field) for name, field in value.items()}
    if hasattr(value, "indptr") and value.dtype.names:
        value.data = value.data["real"] + 1j * value.data["imag"]
    return value


def _roots(address: str) -> list[str]:
    """The variables that an address can lie in. A name in a .npz file may have a dot of its own."""
    return [address, address.partition(".")[0]]


def _look_up(variables: dict[str, Any], address: str) -> Any:
    if address in variables:
        return variables[address]
    value: Any = variables
    for name in address.split("."):
        if value is PICKLED:
            return PICKLED
        value = _fields(value).get(name)
    return value


def _fields(value: Any) -> Mapping[str, Any]:
    """The fields of a struct, which comes as a dict or as an array of records. Other values have none."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        return {name: value.flat[0][name] for name in value.dtype.names}
    return {}


def _described(variables: Mapping[str, Any], prefix: str = "") -> Iterable[str]:
    """Each variable and field under the address that an option takes."""
    for name, value in sorted(variables.items()):
        if fields := _fields(value):
            yield from _described(fields, f"{prefix}{name}.")
        elif value is not None:  # None is a Matlab object, whose name may be lost
            yield f"{prefix}{name} ({_kind(value)})"


def _kind(value: Any) -> str:
    if value is PICKLED:
        return "Python objects"
    if isinstance(value, str) or (isinstance(value, np.ndarray) and value.dtype.kind in "SU"):
        return "text"
    return " x ".join(map(str, shape(value))) or "scalar"
