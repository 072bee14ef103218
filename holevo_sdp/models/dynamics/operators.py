"""From what users pass to operators that are sparse wherever that pays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import LARGEST_DEFECT, as_numbers, shape_of

# A numpy array or a scipy.sparse array.
Operator: TypeAlias = Any

# Products with a dense matrix are faster unless it is larger than this, and mostly zeros.
_LEAST_SPARSE_SIZE, _SPARSE_SHARE = 32 * 32, 1 / 8

# A sparse Hamiltonian up to this dimension is diagonalised, like a dense one.
DIAGONALISED = 256


class Entries(NamedTuple):
    """Some entries of a matrix, as three vectors."""

    rows: Array
    columns: Array
    values: Array


def as_operator(value: Any, label: str, shape: tuple[int, ...] | None = None) -> Operator:
    """A copy of one matrix, which is real if its entries are."""
    if hasattr(value, "data_as"):  # qutip.Qobj
        value = value.data_as(copy=False)
    matrix = as_numbers(value, label).values if is_dense(value) else scipy.sparse.csr_array(value)
    if matrix.ndim != 2 or shape not in (None, matrix.shape):
        needed = f"a matrix of shape {shape}" if shape else "a matrix"
        raise ModelError(f"{label} has shape {matrix.shape}, but must be {needed}.")
    if not np.isfinite(_numbers(matrix)).all():
        raise ModelError(f"{label} holds NaN or infinity.")
    if np.iscomplexobj(matrix) and _numbers(matrix).imag.any():
        return stored(matrix.astype(complex))
    return stored(matrix.real.astype(float))


def as_hermitian(
    value: Any, label: str, shape: tuple[int, ...] | None = None, remedy: str = "Give losses as jumps."
) -> Operator:
    matrix = as_operator(value, label, shape)
    if matrix.shape[0] != matrix.shape[1]:
        raise ModelError(f"{label} has shape {matrix.shape}, but must be square.")
    skew = largest(matrix - dagger(matrix))
    if skew > LARGEST_DEFECT * largest(matrix):
        raise ModelError(f"{label} is not Hermitian: an entry is off by {skew:.2e}. {remedy}")
    return (matrix + dagger(matrix)) / 2 if skew else matrix


def listed(value: Any, axes: int) -> list[Any]:
    """The items of a list, array or dict, where one item has `axes` axes and may stand alone."""
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if depth(value) > axes or (isinstance(value, list | tuple) and not value) else [value]


def depth(value: Any) -> int:
    """The number of axes, where a zero may stand for any matrix."""
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        return 1 + max(map(depth, value), default=0)
    return len(shape_of(value))


def is_zero(value: Any) -> bool:
    """Whether this is None, or a 0 that stands for a zero matrix."""
    return value is None or (np.isscalar(value) and value == 0)


def stored(matrix: Operator) -> Operator:
    if _is_sparse_enough(matrix.shape, nonzeros(matrix)):
        return scipy.sparse.csr_array(matrix)
    return dense(matrix)


def entries_of(matrix: Operator) -> Entries:
    if is_dense(matrix):
        rows, columns = matrix.nonzero()
        return Entries(rows, columns, matrix[rows, columns])
    listing = matrix.tocoo()
    return Entries(listing.row.astype(int), listing.col.astype(int), listing.data)


def assembled(parts: Sequence[Entries], shape: tuple[int, int]) -> Operator:
    """The matrix in which all these entries add up."""
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    if shape[0] * shape[1] <= _LEAST_SPARSE_SIZE:
        matrix = np.zeros(shape, values.dtype)
        np.add.at(matrix, (rows, columns), values)
        return matrix
    places = rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False)
    summed = scipy.sparse.csr_array((values, places), shape)
    summed.eliminate_zeros()
    return stored(summed)


def product(matrix: Operator, stack: Array) -> Array:
    """The product with each matrix of a `stack` (..., R, n, C). A dense `matrix` may have the leading axes too."""
    if is_dense(matrix):
        return matrix[..., None, :, :] @ stack
    columns = stack.swapaxes(0, -2)
    images = matrix @ columns.reshape(len(columns), -1)
    return images.reshape(-1, *columns.shape[1:]).swapaxes(0, -2)


def is_dense(matrix: Operator) -> bool:
    return type(matrix) is np.ndarray or not scipy.sparse.issparse(matrix)


def dense(matrix: Operator) -> Operator:
    return matrix if is_dense(matrix) else matrix.toarray()


def dagger(matrix: Operator) -> Operator:
    return matrix.conj().mT if is_dense(matrix) else matrix.conj(copy=False).T


def nonzeros(matrix: Operator) -> int:
    return int(np.count_nonzero(_numbers(matrix)))


def largest(matrix: Operator) -> float:
    return float(np.abs(_numbers(matrix)).max(initial=0))


def norm_bound(matrix: Operator) -> float:
    """At least the largest singular value."""
    moduli = abs(matrix)
    return float(np.sqrt(moduli.sum(0).max()) * np.sqrt(moduli.sum(1).max()))


def _numbers(matrix: Operator) -> Array:
    return matrix if is_dense(matrix) else matrix.data


def _is_sparse_enough(shape: tuple[int, ...], count: int) -> bool:
    size = shape[0] * shape[1]
    return size > _LEAST_SPARSE_SIZE and count <= _SPARSE_SHARE * size
