"""From Kraus operators, a superoperator, or a function that returns either, to a checked process."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, hermitian_part, norm
from holevo_sdp.channels.process import Accuracy
from holevo_sdp.channels.steps import Step
from holevo_sdp.channels.tables import Kraus, Superoperator, by_rows
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import state_of
from holevo_sdp.models.dynamics.equation import by_parameter, operator_row
from holevo_sdp.models.dynamics.operators import Operator, as_operator, dagger, dense, depth, is_zero, largest, listed
from holevo_sdp.models.families.arguments import Arguments
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import LARGEST_DEFECT, require_dimension, shape_of
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Names
from holevo_sdp.models.precision import beyond_rounding


def kraus_step(kraus: Any, dkraus: Any, names: Names) -> Step:
    operators, error = _kraus_operators(kraus)
    count, shape = len(operators), operators[0].shape
    names, (rows,) = by_parameter(names, dkraus=(dkraus, 3 if count > 1 or depth(dkraus) > 3 else 2))
    slopes = [
        [
            None if is_zero(item) else as_operator(item, f"dkraus[{name!r}][{index}]", shape)
            for index, item in enumerate(operator_row(row, f"dkraus[{name!r}]", count))
        ]
        for name, row in rows.items()
    ]
    sizes = np.array([sum(largest(slope) for slope in row if slope is not None) for row in slopes])
    jets = [list(jet) for jet in zip(operators, *slopes, strict=True)]
    return Step(Kraus(jets, Accuracy.of(error, sizes, decay=math.inf if count > 1 else 0)), names)


def superoperator_step(s: Any, ds: Any, names: Names) -> Step:
    choi = _choi_matrix(s, "s")
    error = _channel_defect(choi)
    names, (rows,) = by_parameter(names, ds=(ds, 2 if depth(ds) > 1 else 0))
    slopes = [
        0 * choi if is_zero(row) else _choi_matrix(row, f"ds[{name!r}]", shape_of(s)) for name, row in rows.items()
    ]
    matrices = _superoperators(np.array([choi, *slopes]))
    accuracy = Accuracy.of(error, np.abs(matrices[1:]).max((1, 2)), decay=math.inf)
    return Step(Superoperator(by_rows(matrices), accuracy), names)


def function_step(function: Callable[..., Any], point: dict[str, Any]) -> Step:
    """`Family` differentiates the operators, laid out as one ket, or else the Choi state.

    The first keeps a weak Kraus operator's digits.
    The second is smooth even where the operators are not, as sqrt(p) at 0.
    """
    if not callable(function):
        raise ModelError(f"from_function needs a function, but got {type(function).__name__}.")
    if not point:
        raise ModelError("Give the value of each parameter by name, as in Channel.from_function(f, angle=0.3).")
    value = function(**Arguments(function, point).point())
    if getattr(value, "issuper", False):
        return _differentiated_choi(lambda **at: _choi_matrix(function(**at), "The superoperator"), point)
    _kraus_operators(value)

    def operators(**at: Any) -> Array:
        return np.array([dense(as_operator(item, "A Kraus operator")) for item in listed(function(**at), 2)])

    try:
        return _differentiated_kraus(operators, point)
    except ModelError:
        return _differentiated_choi(lambda **at: _choi_of_kraus(operators(**at)), point)


def _differentiated_kraus(operators: Callable[..., Array], point: dict[str, Any]) -> Step:
    own = operators(**point)
    root = math.sqrt(own.shape[-1])
    model = Family(lambda **at: operators(**at).ravel() / root, point).at()
    jets = root * np.asarray(state_of(model).factor_jet()).reshape(-1, *own.shape)
    accuracy = _accuracy(model, _kraus_operators(own)[1], decay=math.inf if len(own) > 1 else 0)
    return Step(Kraus([list(jet) for jet in jets.swapaxes(0, 1)], accuracy), model.names)


def _differentiated_choi(choi: Callable[..., Array], point: dict[str, Any]) -> Step:
    own = choi(**point)
    error, inputs, size = _channel_defect(own), own.shape[1], own.shape[0] * own.shape[1]
    model = Family(lambda **at: choi(**at).reshape(size, size) / inputs, point).at()
    jets = inputs * np.array([model.rho, *model.drho]).reshape(-1, *own.shape)
    return Step(Superoperator(by_rows(_superoperators(jets)), _accuracy(model, error, math.inf)), model.names)


def _accuracy(model: Model, defect: float, decay: float) -> Accuracy:
    """The `model` is the mean over the inputs, and one input may meet all of its error."""
    precision, spread = state_of(model).precision, model.dimension**0.25
    accuracy = Accuracy.of(defect + precision.state[0], precision.sizes[0], decay)
    return accuracy._replace(slope_errors=spread * precision.derivatives[0], rounding=precision.rounding[0])


def _kraus_operators(kraus: Any) -> tuple[list[Operator], float]:
    """The checked operators, and their error as far as the trace shows it."""
    given = listed(kraus, 2)
    if not given:
        raise ModelError("kraus is empty. Give at least one operator.")
    if getattr(given[0], "issuper", False):
        raise ModelError("kraus is a superoperator. Use Channel.from_superoperator.")
    shape = as_operator(given[0], "kraus[0]").shape
    operators = [
        as_operator(np.zeros(shape) if is_zero(item) else item, f"kraus[{index}]", shape)
        for index, item in enumerate(given)
    ]
    total = sum(dagger(operator) @ operator for operator in operators)
    excess = largest(total - (np.eye if isinstance(total, np.ndarray) else scipy.sparse.eye_array)(shape[1]))
    if excess > LARGEST_DEFECT:
        raise ModelError(
            f"The Kraus operators do not preserve the trace: the sum of K^H K is off the identity by {excess:.2e}."
        )
    return operators, max(excess, EPS)


def _choi_matrix(value: Any, label: str, shape: tuple[int, ...] | None = None) -> Array:
    """C[a, c, b, d], the share of the input's entry (c, d) in the output's (a, b). QuTiP stacks the columns of both."""
    if getattr(value, "issuper", False):
        value, shape = sys.modules["qutip"].to_super(value), None
    elif hasattr(value, "issuper"):
        raise ModelError(f"{label} is an operator, and no superoperator. For a unitary use Channel.from_kraus.")
    given = shape_of(value)
    if len(given) != 2 or any(math.isqrt(length) ** 2 != length for length in given):
        raise ModelError(f"{label} has shape {given}, but a superoperator needs (n_out^2, n_in^2).")
    outputs, inputs = map(math.isqrt, given)
    require_dimension("The Choi matrix", outputs * inputs, "Give Kraus operators, or a Lindblad equation.")
    return dense(as_operator(value, label, shape)).reshape(outputs, outputs, inputs, inputs).transpose(1, 3, 0, 2)


def _choi_of_kraus(operators: Array) -> Array:
    require_dimension("The Choi matrix", operators[0].size, "Give Kraus operators that have a derivative.")
    return np.tensordot(operators, operators.conj(), (0, 0))


def _superoperators(chois: Array) -> Array:
    count, outputs, inputs = chois.shape[:3]
    return chois.swapaxes(2, 3).reshape(count, outputs**2, inputs**2)


def _channel_defect(choi: Array) -> float:
    """Raise unless this is the Choi matrix of a channel. What it is off by is its error."""
    matrix = choi.reshape(choi.shape[0] * choi.shape[1], -1)
    skew = float(np.abs(matrix - adjoint(matrix)).max())
    excess = float(np.abs(np.trace(choi, axis1=0, axis2=2) - np.eye(choi.shape[1])).max())
    least = float(np.linalg.eigvalsh(hermitian_part(matrix))[0])
    convention = "QuTiP's convention stacks the columns of rho, and a Liouvillian goes to Channel.from_lindblad."
    if skew > LARGEST_DEFECT:
        raise ModelError(f"The map does not keep states Hermitian: it is off by {skew:.2e}. {convention}")
    if excess > LARGEST_DEFECT:
        raise ModelError(f"The map does not preserve the trace: it is off by {excess:.2e}. {convention}")
    if least < -LARGEST_DEFECT:
        raise ModelError(f"The map is not completely positive: its Choi matrix has the eigenvalue {least:.2e}.")
    return max(skew, excess, float(beyond_rounding(np.array(-least), EPS * norm(flatten(matrix)))), EPS)
