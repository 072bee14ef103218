"""Small array operations, each written over leading batch axes."""

import math
from collections.abc import Iterator
from functools import lru_cache, reduce
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record = TypeVar("Record", bound=tuple[Any, ...])

EPS = float(np.finfo(float).eps)

# Long axes are worked through in pieces of this many numbers, so that temporaries stay in cache.
_PIECE = 2**17


def adjoint(matrix: Array) -> Array:
    return matrix.conj().mT


def real_view(rows: Array) -> Array:
    """Rows as real vectors, whose dot product is the real part of the complex one."""
    return np.ascontiguousarray(rows).view(float)


def flatten(matrices: Array) -> Array:
    """Each matrix as one row."""
    return matrices.reshape(*matrices.shape[:-2], matrices.shape[-2] * matrices.shape[-1])


def squared_norm(rows: Array) -> Array:
    real = real_view(rows)
    return np.vecdot(real, real)


def norm(rows: Array) -> Array:
    return np.sqrt(squared_norm(rows))


def some(flags: Array) -> bool:
    """`flags.any()`, which for a small array takes five times as long."""
    return bool(np.count_nonzero(flags))


@lru_cache(maxsize=64)
def identity(size: int) -> Array:
    """(1, size, size), read-only."""
    return read_only(np.eye(size)[None])


def anywhere(flags: Array, axis: int | tuple[int, ...]) -> Array:
    """`flags.any(axis)`, for an array that has further axes."""
    return cast(Array, flags.any(axis))


def normalised(rows: Array) -> Array:
    """Rows of norm 1. Those that are zero stay so."""
    return rows * reciprocal(norm(rows))[..., None]


def reciprocal(values: Array) -> Array:
    """1 / values, and 0 where they are 0: a zero marks a slot that this point of a batch does not use."""
    return 1 / np.where(values, values, np.inf)


def trace_norm(hermitian: Array) -> Array:
    return np.abs(np.linalg.eigvalsh(hermitian)).sum(-1)


def from_spectrum(values: Array, vectors: Array) -> Array:
    """The matrix with these eigenvalues and orthonormal eigenvectors."""
    return (vectors * values[..., None, :]) @ adjoint(vectors)


def transformed(stack: Array, matrix: Array) -> Array:
    """matrix A matrix^H for each A of a `stack` (..., count, n, n)."""
    return matrix[..., None, :, :] @ stack @ adjoint(matrix)[..., None, :, :]


def expectations(matrix: Array, vectors: Array) -> Array:
    """v^H matrix v for each column v."""
    return np.vecdot(vectors.mT, (matrix @ vectors).mT)


def projectors(bras: Array) -> Array:
    return bras.conj()[..., None] * bras[..., None, :]


def hermitian_part(matrices: Array) -> Array:
    total = np.conjugate(matrices.mT, order="C")
    total += matrices
    total *= 0.5
    return total


def triangular_factor(columns: Array) -> Array:
    """R of a QR factorisation."""
    return cast(Array, np.linalg.qr(columns, mode="r"))


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def reported(values: Array, batch: tuple[int, ...]) -> Any:
    """Values (B,) as a result holds them: a plain scalar, or a read-only array for a batch."""
    return read_only(values.reshape(batch)) if batch else values.item()


def shaped(values: Array, batch: tuple[int, ...]) -> Array:
    """An array over the flattened `batch`, with the batch's axes restored."""
    return values.reshape(batch + values.shape[1:])


def source_points(own: tuple[int, ...], batch: tuple[int, ...]) -> Array:
    """For each flat point of a `batch`, the point that it comes from if the shape `own` is broadcast to it."""
    return np.broadcast_to(np.arange(math.prod(own)).reshape(own), batch).ravel()


def pieces(length: int, width: int, least: int = 1) -> Iterator[slice]:
    """Slices of an axis whose every element stands for `width` numbers."""
    step = max(_PIECE // width, least)
    return (slice(start, start + step) for start in range(0, length, step))


def similar(values: Array, factor: float) -> Iterator[Array]:
    """The indices of the positive `values`, in groups that lie within this `factor` of their largest."""
    left = np.flatnonzero(values > 0)
    while left.size:
        is_large = values[left] * factor > values[left].max()
        yield left[is_large]
        left = left[~is_large]


def take(record: Record, points: Array | slice) -> Record:
    """Some points of a named tuple of batched arrays, or of such tuples."""
    return type(record)(*(take(part, points) if isinstance(part, tuple) else part[points] for part in record))


def at_points(record: Record, points: Array) -> Record:
    """The same for a tuple in which some parts hold for all points: scalars, and arrays of length 1."""
    parts: list[Any] = list(record)
    for index, part in enumerate(record):
        if hasattr(part, "_fields"):
            parts[index] = at_points(part, points)
        elif isinstance(part, np.ndarray) and len(part) > 1:
            parts[index] = part[points]
    return type(record)(*parts)


def tensor_power(matrices: Array, copies: int) -> Array:
    return reduce(kron, [matrices] * copies)


def kron(left: Array, right: Array) -> Array:
    """The Kronecker product of the last two axes."""
    product: Array = left[..., :, None, :, None] * right[..., None, :, None, :]
    return product.reshape(*product.shape[:-4], left.shape[-2] * right.shape[-2], -1)
