"""From what users pass to operators that are sparse wherever that pays."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import scipy

from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import LARGEST_DEFECT, as_numbers, shape_of

# A numpy array or a scipy.sparse array.
Operator: TypeAlias = Any

# Products with a dense matrix are faster unless it is larger than this, and mostly zeros.
_LEAST_SPARSE_SIZE, _SPARSE_SHARE = 32 * 32, 1 / 8


def as_operator(value: Any, label: str, shape: tuple[int, ...] | None = None) -> Operator:
    """One matrix. Where its `shape` is known, 0 and None stand for the zero matrix."""
    if shape is not None and (value is None or (np.isscalar(value) and value == 0)):
        return stored(scipy.sparse.csr_array((shape[0], shape[1]), dtype=complex))
    if hasattr(value, "data_as"):  # qutip.Qobj
        value = value.data_as()
    matrix = as_numbers(value, label).values if is_dense(value) else scipy.sparse.csr_array(value)
    if matrix.ndim != 2 or shape not in (None, matrix.shape):
        needed = f"a matrix of shape {shape}" if shape else "a matrix"
        raise ModelError(f"{label} has shape {matrix.shape}, but must be {needed}.")
    if not np.isfinite(largest(matrix)):
        raise ModelError(f"{label} holds NaN or infinity.")
    return stored(matrix.astype(complex))


def as_hermitian(value: Any, label: str, shape: tuple[int, ...] | None = None) -> Operator:
    matrix = as_operator(value, label, shape)
    if matrix.shape[0] != matrix.shape[1]:
        raise ModelError(f"{label} has shape {matrix.shape}, but must be square.")
    if (skew := largest(matrix - dagger(matrix))) > LARGEST_DEFECT * largest(matrix):
        raise ModelError(f"{label} is not Hermitian: an entry is off by {skew:.2e}. Give losses as jumps.")
    return (matrix + dagger(matrix)) / 2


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


def stored(matrix: Operator) -> Operator:
    size = matrix.shape[0] * matrix.shape[1]
    if size > _LEAST_SPARSE_SIZE and nonzeros(matrix) <= _SPARSE_SHARE * size:
        return scipy.sparse.csr_array(matrix)
    return dense(matrix)


def is_dense(matrix: Operator) -> bool:
    return not scipy.sparse.issparse(matrix)


def dense(matrix: Operator) -> Operator:
    return matrix if is_dense(matrix) else matrix.toarray()


def dagger(matrix: Operator) -> Operator:
    return matrix.conj().T


def nonzeros(matrix: Operator) -> int:
    return int(np.count_nonzero(matrix) if is_dense(matrix) else matrix.count_nonzero())


def largest(matrix: Operator) -> float:
    return float(abs(matrix).max())


def beside_identity(matrix: Operator, dimension: int) -> Operator:
    return stored(scipy.sparse.kron(scipy.sparse.csr_array(matrix), scipy.sparse.eye_array(dimension), format="csr"))
