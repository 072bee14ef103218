"""A process that depends on parameters, at one value of them."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, norm, reciprocal, transformed
from holevo_sdp.channels.operators import (
    as_hermitian,
    as_operator,
    beside_identity,
    dagger,
    dense,
    depth,
    largest,
    listed,
)
from holevo_sdp.channels.processes import ChannelOutput, Kraus, Lindblad, Unitary
from holevo_sdp.errors import ModelError
from holevo_sdp.models.audit import DERIVATIVE_ROUNDING, LARGEST_DEFECT, Noise
from holevo_sdp.models.inputs import as_count, as_finite_real, as_vector, require_dimension, require_size, shape_of
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Names, parameter_names


class Channel:
    """A quantum process with its exact derivatives. Called on a state or a ket, it gives the `Model` of the output.

    Build one with `from_kraus` or `from_lindblad`. Operators may be arrays, scipy.sparse matrices or `qutip.Qobj`.
    Each set of derivatives is a list or array over the p parameters, or a dict by name; 0 stands for a zero matrix.

    Attributes:
        names: the parameters' names.
        dimension: that of the input.
        batch_shape: that of the times.
    """

    def __init__(
        self, process: Kraus | Unitary | Lindblad, names: tuple[str, ...], dimension: int, batch: tuple[int, ...] = ()
    ) -> None:
        self.process, self.names, self.dimension, self.batch_shape = process, names, dimension, batch

    @classmethod
    def from_kraus(cls, kraus: Any, dkraus: Any, names: Names = None) -> Self:
        """rho -> sum_k K_k rho K_k^H, from `kraus` (k, n_out, n_in) and `dkraus` (p, k, n_out, n_in)."""
        given = listed(kraus, 2)
        if not given:
            raise ModelError("kraus is empty. Give at least one operator.")
        shape = as_operator(given[0], "kraus[0]").shape
        operators = _operator_row(given, "kraus", len(given), shape)
        total = sum(dagger(operator) @ operator for operator in operators)
        excess = largest(total - beside_identity(np.eye(1), shape[1]))
        if excess > LARGEST_DEFECT:
            raise ModelError(
                f"The Kraus operators do not preserve the trace: the sum of K^H K is off the identity by {excess:.2e}."
            )
        names, (rows,) = _by_parameter(names, dkraus=(dkraus, 3 if len(given) > 1 or depth(dkraus) > 3 else 2))
        slopes = [_operator_row(row, f"dkraus[{name!r}]", len(given), shape) for name, row in rows.items()]
        return cls(Kraus([operators, *slopes]), names, shape[1])

    @classmethod
    def from_lindblad(
        cls,
        h: Any,
        dh: Any,
        time: Any,
        jumps: Any = (),
        djumps: Any = None,
        *,
        rates: Any = None,
        drates: Any = None,
        names: Names = None,
    ) -> Self:
        """Evolution under d rho/dt = -i [h, rho] + sum_k rates_k (J_k rho J_k^H - {J_k^H J_k, rho}/2).

        Args:
            h: the Hamiltonian (n, n), constant in time, with hbar = 1.
            dh: its derivatives (p, n, n), or None.
            time: how long it runs. An array gives a batch of models, for about the cost of its longest time.
            jumps: the k operators J. Without any, a ket stays a ket.
            djumps: their derivatives (p, k, n, n), or None.
            rates: (k,), by default 1. A rate of 0 is allowed, also as a parameter.
            drates: their derivatives (p, k), or None.
            names: the parameters' names, unless dicts give them.
        """
        hamiltonian, times = as_hermitian(h, "h"), _not_negative(time, "time")
        shape, given = hamiltonian.shape, listed(jumps, 2)
        count = len(given)
        names, (dh, djumps, drates) = _by_parameter(
            names,
            dh=(dh, 2 if depth(dh) > 1 else 0),
            djumps=(djumps, 3 if count != 1 or depth(djumps) > 3 else 2),
            drates=(drates, 1 if count != 1 or depth(drates) > 1 else 0),
        )
        hamiltonians = [hamiltonian] + [as_hermitian(slope, f"dh[{name!r}]", shape) for name, slope in dh.items()]
        operators = [_operator_row(given, "jumps", count, shape)]
        operators += [_operator_row(row, f"djumps[{name!r}]", count, shape) for name, row in djumps.items()]
        table = [_rate_row(None if rates is None else _not_negative(rates, "rates"), "rates", count, default=1)]
        table += [_rate_row(row, f"drates[{name!r}]", count, default=0) for name, row in drates.items()]
        flat = times.flatten()
        process = Lindblad(hamiltonians, operators, np.array(table), flat) if count else Unitary(hamiltonians, flat)
        return cls(process, names, shape[0], times.shape)

    def with_ancilla(self, dimension: int) -> Self:
        """This channel on the first factor of a tensor product, whose second has `dimension` and is left alone."""
        dimension = as_count(dimension, "The ancilla's dimension")
        if dimension == 1:
            return self
        require_size("The input with its ancilla", (self.dimension, dimension, 16), "No ancilla need exceed the input.")
        process = self.process.mapped(lambda operator: beside_identity(operator, dimension))
        return type(self)(process, self.names, self.dimension * dimension, self.batch_shape)

    def __call__(self, state: Any) -> Model:
        """The model of the output, for an input ket (n,) or density matrix (n, n)."""
        return self.model(self.process(self._factor(state)))

    def model(self, output: ChannelOutput) -> Model:
        """Internal: the model of what the process gave."""
        jets, errors, sizes, is_factor = output
        build = Model.from_factor if is_factor and jets.shape[-1] <= jets.shape[-2] else Model
        if is_factor and build is Model:
            jets = jets @ adjoint(jets[:, :1])
            jets[:, 1:] += adjoint(jets[:, 1:])
        # Where the terms cancel, as for a probe along the field, what is left of the derivative is their rounding.
        rounding = DERIVATIVE_ROUNDING * sizes * reciprocal(norm(flatten(jets)[:, 1:]))
        noise = Noise(errors, np.maximum(16 * errors[:, None], rounding))
        jets = jets.reshape(self.batch_shape + jets.shape[1:])
        return build(jets[..., 0, :, :], jets[..., 1:, :, :], self.names, atol=noise)

    def tabulated(self) -> Self:
        """Internal: the same channel at one time, with a unitary evolution worked out once for all inputs."""
        if not isinstance(self.process, Unitary):
            return self
        require_dimension("The evolution", self.dimension, "Restrict the probe to a subspace.")
        (jet,) = self.process.mapped(dense)(np.eye(self.dimension)).jets
        return type(self)(Kraus([[operator] for operator in jet]), self.names, self.dimension)

    def pull_back(self, a: Array, output: ChannelOutput, cotangents: Array, basis: Array) -> Array:
        """Internal: the gradient in the input's factor `a` of tr(rho C_0) + sum_j tr(D_j C_j), with C in a `basis`."""
        if isinstance(self.process, Lindblad):
            gradient: Array = 2 * self.process.backwards(transformed(cotangents, basis)) @ a
            return gradient
        assert isinstance(self.process, Kraus)
        jet = adjoint(basis) @ output.jets[0]
        pulls = cotangents @ jet[0]
        pulls[0] += (cotangents[1:] @ jet[1:]).sum(0)
        return 2 * self.process.backwards(basis @ pulls)

    def _factor(self, state: Any) -> Array:
        n, shape = self.dimension, shape_of(state)
        if shape in ((n,), (n, 1)):
            ket = as_vector(state, "The input ket").values
            Model.from_ket(ket, np.zeros(n))
            return ket[:, None] / float(np.linalg.norm(ket))
        if shape != (n, n):
            raise ModelError(f"The input has shape {shape}, but this channel takes a ket ({n},) or a state ({n}, {n}).")
        system = Model(state, np.zeros(shape)).state.eigensystem()
        assert system is not None
        values = system.values[0]
        factor: Array = (system.vectors()[0] * np.sqrt(values / values.sum()))[:, values > 0]
        return factor

    def __repr__(self) -> str:
        batch = f", batch_shape={self.batch_shape}" if self.batch_shape else ""
        return f"Channel(dimension={self.dimension}, names={self.names}{batch})"


def _by_parameter(names: Names, **derivatives: tuple[Any, int]) -> tuple[tuple[str, ...], list[dict[str, Any]]]:
    """The names, and each set of derivatives (given with its items' axes) by name, with None for a missing one."""
    given = {label: value for label, (value, _) in derivatives.items() if value is not None}
    keys = dict.fromkeys(key for value in given.values() if isinstance(value, Mapping) for key in value)
    lists = {
        label: listed(value, derivatives[label][1]) for label, value in given.items() if not isinstance(value, Mapping)
    }
    counts = {label: len(items) for label, items in lists.items()} | ({"names in dicts": len(keys)} if keys else {})
    if len(set(counts.values())) != 1 or 0 in counts.values():
        raise ModelError(
            f"Give derivatives along the same parameters, at least one, in {' or '.join(derivatives)}. "
            f"Their numbers are {counts}."
        )
    names = parameter_names(names, max(counts.values()), keys or None)
    tables = given | {label: dict(zip(names, items, strict=True)) for label, items in lists.items()}
    return names, [{name: tables.get(label, {}).get(name) for name in names} for label in derivatives]


def _operator_row(value: Any, label: str, count: int, shape: tuple[int, ...]) -> list[Any]:
    items = [None] * count if value is None or _is_zeros(value) else listed(value, 2)
    if len(items) != count:
        raise ModelError(f"{label} has {len(items)} operators, but needs {count}.")
    return [as_operator(item, f"{label}[{index}]", shape) for index, item in enumerate(items)]


def _is_zeros(value: Any) -> bool:
    return depth(value) < 2 and not np.any(value)


def _rate_row(value: Any, label: str, count: int, default: float) -> Array:
    row = np.asarray(default) if value is None else as_finite_real(value, label).values
    if row.shape not in ((), (count,)) or (value is not None and not count):
        raise ModelError(f"{label} has shape {row.shape}, but there are {count} jumps.")
    return np.full(count, row, float)


def _not_negative(value: Any, label: str) -> Array:
    values = as_finite_real(value, label).values
    if values.min() < 0:
        raise ModelError(f"{label} holds {values.min():g}, but cannot be negative.")
    return values
