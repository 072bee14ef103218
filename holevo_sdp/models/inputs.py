"""From what users pass (lists, dicts, sparse matrices, Qobjs) to arrays of a known shape."""

import math
import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.errors import ModelError, TooLargeError

MAX_DIMENSION = 8192
MAX_ENTRIES = 2**28

# Information that is multiplied by a larger count could overflow.
_LARGEST_COUNT = 1e100

# Up to this size a defect is noise, whether or not that was declared.
LARGEST_DEFECT = 1e-6

_SMALLER = "Split a batch, or use Model.from_ket, from_factor or from_probabilities, which form no matrix."


PARAMETERS_LAST = (
    " If the parameters are on the last axis, as from jax.jacfwd, move them before the state's axes with np.moveaxis."
)


class Shaped(Protocol):
    """A matrix of another library, such as scipy.sparse or QuTiP."""

    @property
    def shape(self) -> tuple[int, ...]: ...


# An array or nested lists. Their items are left open, because mypy sees [[1, 0], [0, 0.5]] as a list of objects.
Matrix: TypeAlias = ArrayLike | Sequence[Any]

# A state, an operator, or a list of them.
Operand: TypeAlias = Matrix | Shaped

# One for each parameter: stacked, listed or by name.
Derivatives: TypeAlias = Operand | Mapping[str, Operand]

# What `numpy.random.default_rng` takes. It is quoted because numpy loads that module on first use.
Seed: TypeAlias = "int | np.integer[Any] | Sequence[int] | np.random.SeedSequence | np.random.Generator | None"


class Numbers(NamedTuple):
    """An array in double precision, and the relative rounding error of the type that it came in."""

    values: Array
    epsilon: float


def joint_batch(first: tuple[int, ...], second: tuple[int, ...], complaint: str) -> tuple[int, ...]:
    """The shape that both broadcast to. The `complaint` has a {} for each of them."""
    try:
        return first if first == second else np.broadcast_shapes(first, second)
    except ValueError:
        raise ModelError(complaint.format(first, second)) from None


def require_size(label: str, shape: tuple[int, ...], remedy: str = _SMALLER) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise TooLargeError(
            f"{label} would have shape {shape}, or {math.prod(shape):.2g} entries; "
            f"the limit is {MAX_ENTRIES:.2g}. {remedy}"
        )


def require_dimension(label: str, dimension: int, remedy: str = _SMALLER) -> None:
    if dimension > MAX_DIMENSION:
        raise TooLargeError(
            f"{label} would be a dense matrix of dimension {large_number(dimension)}; the limit is "
            f"{MAX_DIMENSION}. {remedy}"
        )


def large_number(value: float) -> str:
    """The dimension of many copies can have more digits than Python will print."""
    if value == math.inf:
        return "beyond 1e300000"
    return str(value) if value < 10**12 else f"1e{math.log10(value):.0f}"


def shape_of(value: Any) -> tuple[int, ...]:
    """The shape that `value` will have as an array, found without building it."""
    if _is_nested(value):
        return (len(value), *shape_of(value[0]))
    if hasattr(value, "shape"):
        return tuple(value.shape)
    return np.shape(value) if hasattr(value, "__array__") else ()


def as_numbers(value: Any, label: str) -> Numbers:
    require_size(label, shape_of(value))
    try:
        array = np.asarray(densified(value))
    except ValueError as error:
        raise ModelError(f"The parts of {label} differ in shape. Give them all the same one.") from error
    if array.dtype.kind not in "biufc":
        kind = (
            f"an array of {array.dtype.name}"
            if isinstance(value, np.ndarray | list | tuple)
            else f"a {type(value).__name__}"
        )
        raise ModelError(f"{label} must hold numbers, but is {kind}. Give an array, or a list of numbers.")
    if array.size == 0:
        raise ModelError(f"{label} is empty: its shape is {array.shape}.")
    return Numbers(array.astype(complex if array.dtype.kind == "c" else float, copy=False), epsilon_of(array.dtype))


def epsilon_of(dtype: np.dtype[Any]) -> float:
    """The relative rounding error of numbers that came in this type."""
    return max(float(np.finfo(dtype).eps), EPS) if dtype.kind in "fc" else EPS


def as_sparse_jet(rho: Any, drho: Any) -> tuple[list["scipy.sparse.csr_array"], float, float] | None:
    """rho and its derivatives as sparse matrices, and the epsilon of each. None unless all are sparse and fit."""
    if (state := _as_sparse(rho)) is None:
        return None
    parts = list(drho.values()) if isinstance(drho, Mapping) else list(drho) if _is_nested(drho) else [drho]
    slopes = [slope for slope in map(_as_sparse, parts) if slope is not None and slope.shape == state.shape]
    if not parts or len(slopes) < len(parts) or state.shape[0] != state.shape[1]:
        return None
    return [state, *slopes], epsilon_of(state.dtype), max(epsilon_of(slope.dtype) for slope in slopes)


def _as_sparse(value: Any) -> "scipy.sparse.csr_array | None":
    matrix = value.data_as(copy=False) if hasattr(value, "data_as") else value  # qutip.Qobj
    if not hasattr(matrix, "tocsr") or matrix.ndim != 2:
        return None
    rows = scipy.sparse.csr_array(matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def unvectorised(value: Any) -> Any:
    """`value` with each of QuTiP's operator-kets, which are columns, as the matrix that it stands for."""
    if "qutip" not in sys.modules or type(value) is np.ndarray:
        return value
    if isinstance(value, Mapping):
        return {name: unvectorised(part) for name, part in value.items()}
    if _is_nested(value) and not np.isscalar(value[0]):
        return [unvectorised(part) for part in value]
    return sys.modules["qutip"].vector_to_operator(value) if getattr(value, "isoperket", False) else value


def as_real(array: Array, label: str) -> Array:
    """Drop an imaginary part that is only rounding, as a trace of complex matrices leaves."""
    if array.dtype.kind != "c":
        return array
    imaginary = np.abs(array.imag).max()
    if imaginary > LARGEST_DEFECT * np.abs(array.real).max():
        raise ModelError(f"{label} must be real, but has an imaginary part of {imaginary:.1e}.")
    return array.real


def as_finite_real(value: Any, label: str) -> Numbers:
    array, epsilon = as_numbers(value, label)
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ModelError(f"{label} holds NaN or infinity at index {place}.")
    return Numbers(as_real(array, label), epsilon)


def as_derivatives(value: Any, label: str, shape: tuple[int, ...], axes: int) -> Numbers:
    """Derivatives of an array of `shape`, whose last `axes` axes are one point's, as (..., p, *point)."""
    batch, point = shape[:-axes], shape[-axes:]
    if isinstance(value, Mapping):
        require_size(label, (len(value), *shape))
        parts = [_one_derivative(part, f"{label}[{name!r}]", shape, axes) for name, part in value.items()]
        if not parts:
            raise ModelError(f"{label} is empty. Give at least one derivative.")
        return Numbers(np.stack([part.values for part in parts], len(batch)), max(p.epsilon for p in parts))
    array, epsilon = as_numbers(value, label)
    given = array.shape
    array = _without_column_axis(array, point)
    if array.shape == shape:
        array = array.reshape(*batch, 1, *point)
    fits = array.ndim == len(shape) + 1 and array.shape[-axes:] == point
    if not fits or any(size not in (1, full) for size, full in zip(array.shape, batch, strict=False)):
        expected = ", ".join(map(str, (*batch, "p", *point)))
        sharing = " Give a batch axis length 1 to share derivatives along it." if batch else ""
        advice = PARAMETERS_LAST if given[:-1] == shape else sharing
        raise ModelError(f"{label} has shape {given}, but p derivatives need ({expected}).{advice}")
    full = batch + array.shape[len(batch) :]
    require_size(label, full)
    return Numbers(array if array.shape == full else np.broadcast_to(array, full), epsilon)


def per_point(matrices: Array, label: str, batch: tuple[int, ...]) -> Array:
    """One matrix for all points, or one for each, behind a single leading axis."""
    shape = matrices.shape[-2:]
    if matrices.ndim == 2:
        return matrices[None].copy()
    try:
        return np.broadcast_to(matrices, batch + shape).reshape(-1, *shape).copy()
    except ValueError:
        raise ModelError(
            f"{label} has leading axes {matrices.shape[:-2]}, but the model's batch has {batch}."
        ) from None


def as_vector(value: Any, label: str) -> Numbers:
    if getattr(value[0] if _is_nested(value) else value, "isoperket", False):
        raise ModelError(f"{label} is an operator-ket, which stands for a density matrix. Use Model(rho, drho).")
    array, epsilon = as_numbers(value, label)
    if array.ndim == 0:
        raise ModelError(f"{label} is a single number, but needs shape (..., n).")
    return Numbers(array[..., 0] if array.ndim > 1 and array.shape[-1] == 1 else array, epsilon)


def as_count(value: Any, label: str, least: int = 1) -> int:
    if isinstance(value, int) and value > _LARGEST_COUNT:
        raise TooLargeError(f"{label} is {large_number(value)}; the limit is {_LARGEST_COUNT:g}.")
    if isinstance(value, bool) or not (isinstance(value, Real) and float(value).is_integer() and float(value) >= least):
        raise ModelError(f"{label} is {value!r}, but must be a whole number of at least {least}.")
    return int(float(value))


def as_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ModelError(
            f"seed is {seed!r}, but must be a whole number from 0 on, a numpy Generator or None."
        ) from None


def as_between(value: Any, label: str, low: float, high: float) -> float:
    if not (isinstance(value, Real) and low < float(value) < high):
        raise ModelError(f"{label} is {value!r}, but must be a number between {low:g} and {high:g}.")
    return float(value)


def _one_derivative(value: Any, label: str, shape: tuple[int, ...], axes: int) -> Numbers:
    array, epsilon = as_numbers(value, label)
    array = _without_column_axis(array, shape[-axes:])
    if array.shape not in (shape, shape[-axes:]):
        raise ModelError(f"{label} has shape {array.shape}, but the state has shape {shape}.")
    return Numbers(np.broadcast_to(array, shape), epsilon)


def _without_column_axis(array: Array, point: tuple[int, ...]) -> Array:
    """QuTiP and Matlab keep a vector as an n x 1 matrix."""
    return array[..., 0] if point != (1,) and array.shape[-2:] == (*point, 1) else array


def _is_nested(value: Any) -> bool:
    holds_objects = isinstance(value, np.ndarray) and value.dtype == object and value.ndim > 0
    return (holds_objects or isinstance(value, list | tuple)) and len(value) > 0


def densified(value: Any) -> Any:
    if _is_nested(value):
        return list(value) if np.isscalar(value[0]) else [densified(part) for part in value]
    if hasattr(value, "toarray"):  # scipy.sparse
        return value.toarray()
    return value.full() if hasattr(value, "full") else value  # qutip.Qobj
