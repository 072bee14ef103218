"""From the variables of a file to a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, adjoint
from holevo_sdp.errors import ModelError
from holevo_sdp.files.formats import PICKLED, DataFile, shape
from holevo_sdp.models.model import Model


def read_model(
    path: Path,
    names: Sequence[str] = (),
    atol: float | None = None,
    rho: str | None = None,
    drho: Sequence[str] = (),
    psi: str | None = None,
    dpsi: Sequence[str] = (),
) -> Model:
    """From the density matrix `rho` or the ket `psi`, and from the derivatives in the variables `drho` or `dpsi`.

    Each is the name of a variable, or of a struct's field such as "s.rho". Without `names`, those of the file are used.
    """
    file = DataFile(path)
    if (rho or drho) and (psi or dpsi):
        raise ModelError("Give a density matrix with --rho and --drho, or a ket with --psi and --dpsi, but not both.")
    if psi or dpsi or (not rho and not drho and _holds_only_a_ket(file)):
        psi = psi or "psi"
        dpsi = dpsi or [_beside(psi, "dpsi")]
        return _ket_model(file, psi, dpsi, names, atol)
    rho = rho or "rho"
    drho = drho or [_beside(rho, "drho")]
    return _matrix_model(file, rho, drho, names, atol)


def _holds_only_a_ket(file: DataFile) -> bool:
    return file.find("dpsi") is not None and (file.find("drho") is None or file.find("rho") is None)


def _beside(address: str, name: str) -> str:
    """The address of `name` in the struct that holds `address`, or at the top of the file if none does."""
    struct, dot, _ = address.rpartition(".")
    return struct + dot + name


def _matrix_model(file: DataFile, rho: str, drho: Sequence[str], names: Sequence[str], atol: float | None) -> Model:
    state = _numbers(file, rho)
    size = shape(state)
    if len(size) != 2 or size[0] != size[1]:
        raise _misshapen(file, rho, "one n x n matrix. For a ket, use --psi")
    slopes = [matrix for address in drho for matrix in _matrices(file, address, size)]
    return Model(state, slopes, names or _names(file, drho), atol=atol)


def _matrices(file: DataFile, address: str, size: tuple[int, ...]) -> list[Any]:
    """The derivatives of a density matrix that one variable holds."""
    value = _numbers(file, address)
    if shape(value) == size:
        return [value]
    if isinstance(value, list):
        if all(shape(cell) == size for cell in value):
            return value
    elif len(shape(value)) == 3:
        layouts = [layout for layout in (value, np.moveaxis(value, 2, 0)) if layout.shape[1:] == size]
        if layouts:
            # A cube is read the way that makes its slices Hermitian. If both do, they give the same slices.
            return list(min(layouts, key=_distance_from_hermitian))
    matrix = f"{size[0]} x {size[1]}"
    raise _misshapen(file, address, f"a {matrix} matrix, a cell array of them, or a stack {matrix} x p or p x {matrix}")


def _distance_from_hermitian(stack: Array) -> float:
    return float(np.abs(np.subtract(stack, adjoint(stack), dtype=complex)).max(initial=0))


def _ket_model(file: DataFile, psi: str, dpsi: Sequence[str], names: Sequence[str], atol: float | None) -> Model:
    ket = _squeezed(_numbers(file, psi))
    if ket.ndim != 1:
        raise _misshapen(file, psi, "one vector. For a density matrix, use --rho")
    slopes = [vector for address in dpsi for vector in _vectors(file, address, ket, atol)]
    return Model.from_ket(ket, slopes, names or _names(file, dpsi), atol=atol)


def _vectors(file: DataFile, address: str, ket: Array, atol: float | None) -> list[Array]:
    """The derivatives of a ket that one variable holds."""
    value = _numbers(file, address)
    size = len(ket)
    # In a cell array, or a stack of columns as QuTiP gives, the first axis is known to count the parameters.
    if isinstance(value, list) or shape(value)[1:] == (size, 1):
        vectors = [_squeezed(cell) for cell in value]
        if all(vector.shape == ket.shape for vector in vectors):
            return vectors
    else:
        matrix = np.atleast_2d(_squeezed(value))
        if matrix.shape == (size, size):
            return list(_rows_or_columns(file, address, matrix, ket, atol))
        for layout in (matrix, matrix.T):
            if layout.shape[1:] == ket.shape:
                return list(layout)
    raise _misshapen(file, address, f"a vector of length {size}, a cell array of them, or {size} x p or p x {size}")


def _rows_or_columns(file: DataFile, address: str, square: Array, ket: Array, atol: float | None) -> Array:
    """A square matrix is read the way that gives derivatives which keep the ket's norm."""
    if np.array_equal(square, square.T):
        return square
    valid = []
    for layout in (square, square.T):
        try:
            Model.from_ket(ket, layout, atol=atol)
        except ModelError:
            continue
        valid.append(layout)
    if len(valid) == 2:
        raise ModelError(
            f"In {file.path}, either the rows or the columns of {address!r} could be the derivatives. "
            "Save them as a cell array, or each as a variable of its own, and list those with --dpsi."
        )
    # If neither is valid, building the model will say why.
    return valid[0] if valid else square


def _squeezed(value: Any) -> Array:
    if hasattr(value, "toarray"):  # scipy.sparse
        value = value.toarray()
    return np.squeeze(np.asarray(value))


def _numbers(file: DataFile, address: str) -> Any:
    """A dense or sparse array, or a list of them."""
    value = file.find(address)
    if value is None:
        raise ModelError(
            f"{file.path} has no variable {address!r}. {file.contents()} "
            "Choose with --rho and --drho, or with --psi and --dpsi."
        )
    if value is PICKLED:
        raise _pickled(file, address, "Save a plain array of numbers.")
    cells = value if isinstance(value, list) else [value]
    if not all(hasattr(cell, "dtype") and cell.dtype.kind in "biufc" for cell in cells):
        raise _misshapen(file, address, "an array of numbers")
    return value


def _names(file: DataFile, derivatives: Sequence[str]) -> list[str] | None:
    """The names that are saved next to the derivatives, or else at the top of the file."""
    for address in dict.fromkeys([_beside(derivatives[0], "names"), "names"]):
        value = file.find_text(address)
        if value is PICKLED:
            raise _pickled(file, address, "Give --names instead.")
        if value is None:
            continue
        try:
            return _texts(value)
        except (TypeError, UnicodeDecodeError) as error:
            raise ModelError(f"In {file.path}, {address!r} is not text in UTF-8. Give --names instead.") from error
    return None


def _texts(value: Any) -> list[str]:
    if isinstance(value, bytes):
        value = value.decode("utf-8")
    if isinstance(value, str):
        # The rows of a char matrix are padded to one length.
        return [value.strip(" \0")]
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist()
    if not isinstance(value, list):
        raise TypeError(f"{type(value).__name__} is not text.")
    return [text for cell in value for text in _texts(cell)]


def _misshapen(file: DataFile, address: str, form: str) -> ModelError:
    return ModelError(f"In {file.path}, {address!r} must be {form}. {file.contents()}")


def _pickled(file: DataFile, address: str, remedy: str) -> ModelError:
    return ModelError(f"In {file.path}, {address!r} holds Python objects, which are never unpickled. {remedy}")
