"""A process that depends on parameters, at one value of them."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array
from holevo_sdp.channels.operators import (
    as_hermitian,
    as_operator,
    beside_identity,
    dagger,
    depth,
    largest,
    listed,
)
from holevo_sdp.channels.outputs import chained, input_factor, output_model
from holevo_sdp.channels.processes import Kraus, Lindblad, Process, Unitary
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import BaseModel
from holevo_sdp.models.inputs import LARGEST_DEFECT, Derivatives, Operand, as_count, as_finite_real, require_size
from holevo_sdp.models.model import Model, require_matrices
from holevo_sdp.models.names import Names, parameter_names
from holevo_sdp.threads import threads_for


class Channel:
    """A quantum process with its exact derivatives, at one value of its parameters.

    Build one with `from_kraus` or `from_lindblad`. Called on a state or a `Model`, it gives the `Model` of the output.

    Attributes
    ----------
    names : tuple of str
        The parameters' names.
    dimension : int
        That of the input.
    batch_shape : tuple of int
        That of the times; () for one time, or for Kraus operators.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> turn = hs.Channel.from_lindblad([[0, 0], [0, 1]], {"frequency": [[0, 0], [0, 1]]}, time=2)
    >>> round(hs.sld_bound(turn([0.5**0.5, 0.5**0.5])), 4)  # 1 / time^2
    0.25
    """

    def __init__(self, process: Process, names: tuple[str, ...], dimension: int, batch: tuple[int, ...] = ()) -> None:
        self._process, self.names, self.dimension, self.batch_shape = process, names, dimension, batch

    @classmethod
    def from_kraus(cls, kraus: Operand, dkraus: Derivatives, names: Names = None) -> Self:
        """The channel rho -> sum_k K_k rho K_k^H.

        Parameters
        ----------
        kraus : array_like, or list of sparse matrices or Qobj
            The operators K_k, (k, n_out, n_in).
        dkraus : array_like, list or dict
            Their derivatives, (p, k, n_out, n_in), or a dict from name to k operators. 0 stands for a zero matrix.
        names : list of str, optional
            The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...

        Returns
        -------
        Channel
            With inputs of dimension n_in.

        Raises
        ------
        ModelError
            If sum_k K_k^H K_k is not the identity, or the shapes do not match.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> import numpy as np
        >>> one, flip = np.eye(2), np.array([[0, 1], [1, 0]])  # a flip with the probability q = 0.36
        >>> channel = hs.Channel.from_kraus([0.8 * one, 0.6 * flip], {"q": [-one / 1.6, flip / 1.2]})
        >>> round(hs.sld_bound(channel([1, 0])), 4)  # q (1 - q)
        0.2304
        """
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
        h: Operand,
        dh: Derivatives | None,
        time: ArrayLike,
        jumps: Operand = (),
        djumps: Derivatives | None = None,
        *,
        rates: ArrayLike | None = None,
        drates: Derivatives | None = None,
        names: Names = None,
    ) -> Self:
        """Evolution for some time under a constant Lindblad equation, with hbar = 1.

        The state obeys

            d rho/dt = -i [h, rho] + sum_k rates_k (J_k rho J_k^H - {J_k^H J_k, rho}/2).

        Operators may be arrays, sparse matrices or `qutip.Qobj`. Each set of derivatives is a list or array over the p
        parameters, or a dict by name. None, 0 and a name that a dict lacks all stand for zero.

        Parameters
        ----------
        h : array_like
            The Hamiltonian, (n, n).
        dh : array_like, dict or None
            Its derivatives, (p, n, n).
        time : float or array_like
            How long it runs. An array gives a batch of models, for about the cost of its longest time.
        jumps : list, optional
            The k operators J_k. Without any, a ket stays a ket.
        djumps : array_like or dict, optional
            Their derivatives, (p, k, n, n).
        rates : array_like, optional
            (k,), by default 1. A rate of 0 is allowed, also as a parameter.
        drates : array_like or dict, optional
            Their derivatives, (p, k).
        names : list of str, optional
            The parameters' names; by default the keys of the dicts, or else "theta0", "theta1", ...

        Returns
        -------
        Channel
            Its `batch_shape` is the shape of `time`.

        Raises
        ------
        ModelError
            If h is not Hermitian, a time or a rate is negative, or the sets of derivatives differ in length.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> lowering = [[0, 1], [0, 0]]
        >>> decay = hs.Channel.from_lindblad([[0, 0], [0, 0]], None, 1, [lowering], rates=[1], drates={"rate": [1]})
        >>> round(hs.sld_bound(decay([0, 1])), 4)  # (exp(rate t) - 1) / t^2 = e - 1
        1.7183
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
        """This channel on the first factor of a tensor product, whose second factor is left alone.

        Parameters
        ----------
        dimension : int
            That of the second factor.

        Returns
        -------
        Channel
            With the same parameters, and an input `dimension` times as large.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> hs.examples.phase_loss_channel(photons=2).with_ancilla(2)
        Channel(dimension=6, names=('phase', 'transmission'))
        """
        dimension = as_count(dimension, "The ancilla's dimension")
        if dimension == 1:
            return self
        require_size("The input with its ancilla", (self.dimension, dimension, 16), "No ancilla need exceed the input.")
        process = self._process.mapped(lambda operator: beside_identity(operator, dimension))
        return type(self)(process, self.names, self.dimension * dimension, self.batch_shape)

    def __call__(self, state: Operand | Model) -> Model:
        """The model of the output for an input state.

        Parameters
        ----------
        state : array_like, Qobj or Model
            A ket (n,), a density matrix (n, n), or a `Model`, whose batch is broadcast against the times.

        Returns
        -------
        Model
            Its parameters are those of an input `Model`, and then the channel's. Two that share a name are one.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> turn = hs.Channel.from_lindblad([[0, 0], [0, 1]], {"frequency": [[0, 0], [0, 1]]}, time=1)
        >>> twice = turn(turn([0.5**0.5, 0.5**0.5]))
        >>> print(twice.names, hs.fisher_information(twice).round(4))  # (2 time)^2
        ('frequency',) [[4.]]
        """
        with threads_for(self._order, with_scipy=not isinstance(self._process, Kraus)):
            return self._applied(state)

    @property
    def _order(self) -> int:
        """That of the matrices in an evolution, whose Krylov basis can be larger than a small state."""
        return max(self.dimension, min(4 * self.dimension**2, 100))

    def _applied(self, state: Operand | Model) -> Model:
        if not isinstance(state, BaseModel):
            return output_model(self._process(input_factor(state, self.dimension)), self.names, self.batch_shape)
        if require_matrices(state).dimension != self.dimension:
            raise ModelError(f"The input is {state!r}, but this channel takes the dimension {self.dimension}.")
        return chained(self._process, self.names, self.batch_shape, state)

    def __repr__(self) -> str:
        batch = f", batch_shape={self.batch_shape}" if self.batch_shape else ""
        return f"Channel(dimension={self.dimension}, names={self.names}{batch})"


def process_of(channel: Channel) -> Process:
    """What the package works on, which is no part of a channel's public face."""
    return channel._process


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
