"""A model from a .npz or Matlab .mat file. Nothing in it is unpickled or evaluated."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, adjoint
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import as_numbers, shape_of
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Names

_PICKLED = object()


def read_model(
    path: Path, names: Names = None, atol: float | None = None, rho: str = "rho", drho: str = "drho"
) -> Model:
    """From the variables called `rho` and `drho`, and from `names` if the file has that and none are given."""
    variables = _variables(path, [rho, drho] if names is not None else [rho, drho, "names"])
    if missing := [name for name in (rho, drho) if name not in variables]:
        raise ModelError(f"{path} has no variable {missing[0]!r}. {_contents(path)} Choose with --rho and --drho.")
    if pickled := [name for name, value in variables.items() if value is _PICKLED]:
        remedy = "Give --names instead." if pickled == ["names"] else "Save a plain array of numbers."
        raise ModelError(f"In {path}, {pickled[0]!r} holds Python objects, which are never unpickled. {remedy}")
    state, slopes = variables[rho], variables[drho]
    shape, stack = shape_of(state), shape_of(slopes)
    if len(shape) != 2 or shape[0] != shape[1] or shape not in (stack[:2], stack[-2:]) or len(stack) > 3:
        raise ModelError(
            f"In {path}, {rho!r} must be one n x n matrix, and {drho!r} a cell array of them, or a stack "
            f"n x n x p or p x n x n. {_contents(path)}"
        )
    if isinstance(slopes, np.ndarray) and slopes.ndim == 3:
        slopes = _parameters_first(slopes, shape)
    if names is None and "names" in variables:
        names = [name.strip() for name in np.ravel(variables["names"]).astype(str)]
    return Model(state, slopes, names, atol=atol)


def _variables(path: Path, needed: list[str] | None) -> dict[str, Any]:
    """Those `needed` that the file has, or all."""
    readers = {".npz": _read_npz, ".mat": _read_mat}
    if path.suffix.lower() not in readers:
        raise ModelError(f"{path} is not a .npz or .mat file.")
    try:
        return readers[path.suffix.lower()](path, needed)
    except Exception as error:  # the readers have no common exception for a damaged or foreign file
        raise ModelError(
            f"{path} cannot be read ({error}). Save numeric arrays with numpy.savez, or with save -v7 or -v7.3."
        ) from error


def _read_npz(path: Path, needed: list[str] | None) -> dict[str, Any]:
    def read(name: str) -> Any:
        try:
            return archive[name]
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            return _PICKLED

    with np.load(path, allow_pickle=False) as archive:
        return {name: read(name) for name in archive if needed is None or name in needed}


def _read_mat(path: Path, needed: list[str] | None) -> dict[str, Any]:
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):  # about objects elsewhere in a saved workspace
        variables = read_mat(path, variable_names=needed)
    return {name: _with_complex_entries(value) for name, value in variables.items() if not name.startswith(("__", "#"))}


def _with_complex_entries(value: Any) -> Any:
    """From a v7.3 file, a complex sparse matrix comes with records (real, imag) as its entries."""
    if isinstance(value, list):
        return list(map(_with_complex_entries, value))
    if hasattr(value, "indptr") and value.dtype.names:
        value.data = value.data["real"] + 1j * value.data["imag"]
    return value


def _contents(path: Path) -> str:
    def kind(value: Any) -> str:
        if isinstance(value, Mapping):
            return f"struct of {', '.join(value)}"
        if value is _PICKLED:
            return "Python objects"
        return "text" if isinstance(value, str) else " x ".join(map(str, shape_of(value))) or "scalar"

    listing = ", ".join(f"{name} ({kind(value)})" for name, value in _variables(path, None).items())
    return f"It holds {listing or 'nothing'}."


def _parameters_first(stack: Array, shape: tuple[int, ...]) -> Array:
    """A cube is read the way that makes its slices Hermitian. If both do, they give the same slices."""
    as_numbers(stack, "drho")
    layouts = [layout for layout in (stack, np.moveaxis(stack, 2, 0)) if layout.shape[1:] == shape]
    return min(layouts, key=lambda layout: float(np.abs(1.0 * layout - adjoint(layout)).max()))
