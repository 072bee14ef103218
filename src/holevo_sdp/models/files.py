"""A model from a .npz or Matlab .mat file. Nothing in it is unpickled or evaluated."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, adjoint
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import as_numbers, shape_of
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Names


def read_model(
    path: Path, names: Names = None, atol: float | None = None, rho: str = "rho", drho: str = "drho"
) -> Model:
    """From the variables called `rho` and `drho`, and from `names` if the file has that and none are given."""
    variables = _variables(path, {rho, drho, "names"})
    if missing := [name for name in (rho, drho) if name not in variables]:
        raise ModelError(f"{path} has no variable {missing[0]!r}. {_contents(variables)} Choose with --rho and --drho.")
    state, slopes = variables[rho], variables[drho]
    shape, stack = shape_of(state), shape_of(slopes)
    if len(shape) != 2 or shape[0] != shape[1] or shape not in (stack[:2], stack[-2:]) or len(stack) > 3:
        raise ModelError(
            f"In {path}, {rho!r} must be one n x n matrix, and {drho!r} a cell array of them, or a stack "
            f"n x n x p or p x n x n. {_contents(variables)}"
        )
    if isinstance(slopes, np.ndarray) and slopes.ndim == 3:
        slopes = _parameters_first(slopes, shape)
    if names is None and "names" in variables:
        names = [name.strip() for name in np.ravel(variables["names"]).astype(str)]
    return Model(state, slopes, names, atol=atol)


def _variables(path: Path, needed: set[str]) -> dict[str, Any]:
    readers: dict[str, Callable[[Path, set[str]], dict[str, Any]]] = {".npz": _read_npz, ".mat": _read_mat}
    if path.suffix.lower() not in readers:
        raise ModelError(f"{path} is not a .npz or .mat file.")
    try:
        return readers[path.suffix.lower()](path, needed)
    except Exception as error:  # the readers have no common exception for a damaged or foreign file
        raise ModelError(
            f"{path} cannot be read ({error}). Save numeric arrays with numpy.savez, or with save -v7 or -v7.3."
        ) from error


def _read_npz(path: Path, needed: set[str]) -> dict[str, Any]:
    with np.load(path, allow_pickle=False) as archive:
        is_complete = needed - {"names"} <= set(archive)
        return {name: archive[name] for name in archive if name in needed or not is_complete}


def _read_mat(path: Path, _: set[str]) -> dict[str, Any]:
    from pymatreader import read_mat

    with warnings.catch_warnings(action="ignore"):  # about objects elsewhere in a saved workspace
        return {name: value for name, value in read_mat(path).items() if not name.startswith(("__", "#"))}


def _contents(variables: dict[str, Any]) -> str:
    def kind(value: Any) -> str:
        if isinstance(value, Mapping):
            return f"struct of {', '.join(value)}"
        return "text" if isinstance(value, str) else " x ".join(map(str, shape_of(value))) or "scalar"

    return f"It holds {', '.join(f'{name} ({kind(value)})' for name, value in variables.items()) or 'nothing'}."


def _parameters_first(stack: Array, shape: tuple[int, ...]) -> Array:
    """A cube is read the way that makes its slices Hermitian. If both do, they give the same slices."""
    as_numbers(stack, "drho")
    layouts = [layout for layout in (stack, np.moveaxis(stack, 2, 0)) if layout.shape[1:] == shape]
    return min(layouts, key=lambda layout: float(np.abs(1.0 * layout - adjoint(layout)).max()))
