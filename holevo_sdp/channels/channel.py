"""A process that depends on parameters, at one value of them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, flatten, shaped
from holevo_sdp.channels.circuit import Circuit
from holevo_sdp.channels.drives import read_driven
from holevo_sdp.channels.flow import Flow
from holevo_sdp.channels.kraus_form import kraus_form
from holevo_sdp.channels.maps import function_step, kraus_step, superoperator_step
from holevo_sdp.channels.outputs import input_factor, input_jet, output_model, spin_blocks_or_input
from holevo_sdp.channels.spins import block_levels, block_sizes
from holevo_sdp.channels.steps import Jet, Step, pulled_back, require_steps, run
from holevo_sdp.channels.tables import Kraus
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import BaseModel, state_of
from holevo_sdp.models.dynamics.equation import Given
from holevo_sdp.models.dynamics.operators import as_hermitian, dense
from holevo_sdp.models.inputs import Derivatives, Operand, as_count, as_finite_real, joint_batch, require_size
from holevo_sdp.models.model import Model, require_matrices
from holevo_sdp.models.names import Names, joint_names
from holevo_sdp.threads import threads_for

# An operator, a rate, or a set of them. Any of those may be a function of time.
Timed = Derivatives | Callable[..., Any]


class Channel:
    """A quantum process with its exact derivatives, at one value of its parameters.

    Build one with `from_lindblad`, `from_kraus`, `from_superoperator` or `from_function`. Called on a state or a
    `Model`, it gives the `Model` of the output. `b @ a` is a and then b, and `a ** k` is a, k times over. Wherever
    channels or models meet, two parameters that share a name are one, and arrays of times are broadcast.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> turn = hs.Channel.from_lindblad([[0, 0], [0, 1]], {"frequency": [[0, 0], [0, 1]]}, time=2)
    >>> round(hs.sld_bound(turn([0.5**0.5, 0.5**0.5])), 4)  # 1 / time^2
    0.25
    """

    # Lets `array @ channel` fail with Python's own message.
    __array_ufunc__ = None

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters, in the order in which they first act. A pulse may have none."""
        return self._circuit.names

    @property
    def dimension(self) -> int:
        """That of the input."""
        return self._circuit.inputs

    @property
    def output_dimension(self) -> int:
        """That of the output."""
        return self._circuit.outputs

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """That of the times; () for one time, or for Kraus operators."""
        return self._circuit.batch

    @classmethod
    def from_kraus(cls, kraus: Operand, dkraus: Derivatives | None = None, names: Names = None) -> Self:
        """The channel rho -> sum_k K_k rho K_k^H.

        Parameters
        ----------
        kraus : array_like, or list of sparse matrices or Qobj
            The operators K_k, (k, n_out, n_in), or one unitary.
        dkraus : array_like, list or dict, optional
            Their derivatives, (p, k, n_out, n_in), or a dict from name to k operators. 0 stands for a zero matrix.
            Without them the channel has no parameter, as for a pulse.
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
        return cls(Circuit.of(kraus_step(kraus, dkraus, names)))

    @classmethod
    def from_superoperator(cls, s: Operand, ds: Derivatives | None = None, names: Names = None) -> Self:
        """The channel vec(rho) -> s vec(rho), where vec stacks the columns, as QuTiP does.

        Parameters
        ----------
        s : array_like or Qobj
            (n_out^2, n_in^2). A Qobj may be in any of its representations: "super", "choi" or "chi".
        ds : array_like, list or dict, optional
            Its derivatives, (p, n_out^2, n_in^2), or a dict from name to derivative.
        names : list of str, optional
            The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...

        Returns
        -------
        Channel
            With inputs of dimension n_in.

        Raises
        ------
        ModelError
            If the map is not completely positive, or does not preserve the trace.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> import numpy as np
        >>> dephasing = hs.Channel.from_superoperator(np.diag([1, 0.6, 0.6, 1]), {"coherence": np.diag([0, 1, 1, 0])})
        >>> round(hs.sld_bound(dephasing([0.5**0.5, 0.5**0.5])), 4)  # 1 - coherence^2
        0.64
        """
        return cls(Circuit.of(superoperator_step(s, ds, names)))

    @classmethod
    def from_function(cls, f: Callable[..., Any], /, **point: ArrayLike) -> Self:
        """The channel that a function returns, differentiated numerically as a `Family` is.

        Parameters
        ----------
        f : callable
            Returns a unitary, a list of Kraus operators, or a superoperator of QuTiP. A global phase may jump between
            calls.
        **point
            The value of each parameter. An array makes a vector of parameters. Other arguments of `f` keep their
            defaults; set them with `functools.partial`.

        Returns
        -------
        Channel
            The error of its derivatives is measured, and every bracket covers it.

        Raises
        ------
        ModelError
            If the function returns no channel there, or has no derivative that can be trusted.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> import numpy as np
        >>> def damping(loss):
        ...     return [np.diag([1, np.sqrt(1 - loss)]), [[0, np.sqrt(loss)], [0, 0]]]
        >>> round(hs.sld_bound(hs.Channel.from_function(damping, loss=0.2)([0, 1])), 4)  # loss (1 - loss)
        0.16
        """
        return cls(Circuit.of(function_step(f, point)))

    @classmethod
    def from_lindblad(
        cls,
        h: Timed,
        dh: Timed | None,
        time: ArrayLike,
        jumps: Timed = (),
        djumps: Timed | None = None,
        *,
        rates: Timed | None = None,
        drates: Timed | None = None,
        names: Names = None,
        breaks: ArrayLike = (),
    ) -> Self:
        """Evolution from the time 0 under a Lindblad equation, with hbar = 1.

        The state obeys

            d rho/dt = -i [h, rho] + sum_k rates_k (J_k rho J_k^H - {J_k^H J_k, rho}/2).

        Operators may be arrays, sparse matrices or `qutip.Qobj`. Each set of derivatives is a list or array over the p
        parameters, or a dict by name. None, 0 and a name that a dict lacks all stand for zero.

        Any operator or rate may depend on time: as a function of it, as a `qutip.QobjEvo`, or as QuTiP's list
        `[h0, [h1, f]]`. The functions are scanned for pulses and jumps, and are not called again after this call.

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
        breaks : array_like, optional
            The times at which a function jumps. They are needed only for a pulse that the scan could miss: one that is
            shorter than 1/32,000 of the time in a wait, or 1/2,000 of it on top of a drive.

        Returns
        -------
        Channel
            Its `batch_shape` is the shape of `time`.

        Raises
        ------
        ModelError
            If h is not Hermitian at some time, a time or a rate is negative, or the sets of derivatives differ in
            length.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> lowering = [[0, 1], [0, 0]]
        >>> decay = hs.Channel.from_lindblad([[0, 0], [0, 0]], None, 1, [lowering], rates=[1], drates={"rate": [1]})
        >>> round(hs.sld_bound(decay([0, 1])), 4)  # (exp(rate t) - 1) / t^2 = e - 1
        1.7183
        >>> import numpy as np
        >>> half = np.diag([0.5, -0.5])  # a field b cos(t), for a quarter of its period
        >>> alternating = hs.Channel.from_lindblad([0.3 * half, np.cos], {"b": [half, np.cos]}, np.pi / 2)
        >>> round(hs.sld_bound(alternating([0.5**0.5, 0.5**0.5])), 4)  # 1 / sin(time)^2
        1.0
        """
        times = _not_negative(time, "time")
        edges = as_finite_real(breaks, "breaks").values.ravel() if np.size(breaks) else np.empty(0)
        equation, signals = read_driven(Given(h, dh, jumps, djumps, rates, drates), names, times.ravel(), edges)
        return cls(Circuit.of(Step(Flow(equation, signals, times), equation.names)))

    def __matmul__(self, earlier: "Channel") -> Self:
        if not isinstance(earlier, Channel):
            raise ModelError(
                f"b @ a joins two channels, but a is a {type(earlier).__name__}. For the output of a state write "
                "channel(state), and for a pulse Channel.from_kraus(unitary)."
            )
        return type(self)(earlier._circuit.then(self._circuit))

    def __pow__(self, count: int) -> Self:
        return type(self)(self._circuit.power(as_count(count, "The power of a channel", least=0)))

    def tensor(self, other: "Channel") -> Self:
        """This channel on the first factor of a tensor product, and another on the second.

        They act factor by factor, and the product's superoperator is never formed.

        Parameters
        ----------
        other : Channel
            That of the second factor.

        Returns
        -------
        Channel
            With the parameters of both.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> one, two = (hs.Channel.from_lindblad([[0, 0], [0, 1]], {name: [[0, 0], [0, 1]]}, 1) for name in "ab")
        >>> one.tensor(two)
        Channel(dimension=4, names=('a', 'b'))
        """
        return type(self)(self._circuit.beside(circuit_of(other)))

    def parallel(self, n: int, symmetric: bool = False) -> Self:
        """This channel on each of n systems, with the same parameters.

        Parameters
        ----------
        n : int
            Their number.
        symmetric : bool
            For a qubit's Lindblad evolutions and unitary pulses, at a cost that grows as a power of n. The input then
            lies on the n + 1 Dicke levels, of which the first has every qubit in |0>. If there are jumps the output is
            the spin blocks j = n/2, n/2 - 1, ..., and otherwise it stays on those levels. Channels that are built from
            `total_spin` may come before and after it.

        Returns
        -------
        Channel
            Its input has the dimension `dimension ** n`, or n + 1 if it is symmetric.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> import numpy as np
        >>> z = np.diag([1, -1])
        >>> ramsey = hs.Channel.from_lindblad(z / 2, {"frequency": z / 2}, 1, [z], rates=[0.01])
        >>> ghz = np.eye(31)[[0, -1]].sum(0) / np.sqrt(2)
        >>> round(hs.sld_bound(ramsey.parallel(30, symmetric=True)(ghz)), 6)  # exp(4 x 30 x 0.01) / 30^2
        0.003689
        """
        count = as_count(n, "The number of systems")
        if symmetric:
            return type(self)(self._circuit.on_symmetric(count))
        require_steps(count)
        return type(self)(reduce(Circuit.beside, [self._circuit] * count))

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
        return self if dimension == 1 else type(self)(self._circuit.beside(Circuit((), (), dimension, dimension)))

    def __call__(self, state: Operand | Model) -> Model:
        """The model of the output for an input state.

        Parameters
        ----------
        state : array_like, Qobj or Model
            A ket (n,), a density matrix (n, n), or a `Model`, whose batch is broadcast against the times. A
            symmetric channel also takes a state or a `Model` on all spin blocks, as from `qutip.piqs`.

        Returns
        -------
        Model
            Its parameters are those of an input `Model`, and then the channel's. Two that share a name are one.
            If there are none, it has a `rho` and can go into another channel, but has no bounds.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> turn = hs.Channel.from_lindblad([[0, 0], [0, 1]], {"frequency": [[0, 0], [0, 1]]}, time=1)
        >>> twice = turn(turn([0.5**0.5, 0.5**0.5]))
        >>> print(twice.names, hs.fisher_information(twice).round(4))  # (2 time)^2
        ('frequency',) [[4.]]
        """
        circuit, names, blocked_qubits = self._circuit, self.names, 0
        with threads_of(circuit):
            if circuit.qubits and not isinstance(state, BaseModel):
                state = spin_blocks_or_input(state, circuit.qubits)
            if isinstance(state, BaseModel):
                circuit, blocked_qubits = _for_model(circuit, require_matrices(state))
                names = joint_names(state.names, names)
                jet = input_jet(state, len(names), blocked_qubits)
            else:
                jet = Jet.of_state(input_factor(state, self.dimension), len(names))
            return output_model(run(circuit.steps, names, jet), names, blocked_qubits or circuit.blocked_qubits)

    def adjoint(self, observable: Operand) -> Array:
        """An observable in the Heisenberg picture: the A' for which tr(A' rho) = tr(A channel(rho)) for every rho.

        Parameters
        ----------
        observable : array_like, sparse matrix or Qobj
            The Hermitian A on the output, (n_out, n_out).

        Returns
        -------
        ndarray
            A', (..., n, n), with the leading axes of the times.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> decay = hs.Channel.from_lindblad([[0, 0], [0, 0]], None, 1, [[[0, 1], [0, 0]]])
        >>> print(decay.adjoint([[0, 0], [0, 1]]).real.round(4))  # exp(-1) of the population stays
        [[0.     0.    ]
         [0.     0.3679]]
        """
        circuit, size = self._circuit, self.output_dimension
        require_size("The observable", (*self.batch_shape, 4, max(size, self.dimension) ** 2), "Ask for fewer times.")
        matrix = dense(
            as_hermitian(observable, "observable", (size, size), remedy="Take its two Hermitian parts apart.")
        )
        sizes = block_sizes(circuit.qubits) if circuit.blocked_qubits else (size,)
        starts = np.cumsum(sizes) - sizes  # between spin blocks the output has no entry, so A counts only inside them
        blocks = [matrix[start : start + size, start : start + size] for start, size in zip(starts, sizes, strict=True)]
        entries = np.concatenate(list(map(flatten, blocks))).astype(complex)
        with threads_of(circuit):
            result = pulled_back(circuit.steps, (), entries[None, :, None], is_factor=False)
        return result.reshape(*result.shape[:-3], self.dimension, self.dimension)

    def kraus(self) -> tuple[Array, Array]:
        """Kraus operators of this channel, and their derivatives.

        Returns
        -------
        kraus : ndarray
            (..., k, n_out, n), with the leading axes of the times.
        dkraus : ndarray
            (..., p, k, n_out, n), in the order of `names`.

        Raises
        ------
        ModelError
            If their number changes with a parameter, as for a rate at 0. They have no derivative there.
        TooLargeError
            If the channel is noisy, and n times n_out exceeds 8192.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> decay = hs.Channel.from_lindblad([[0, 0], [0, 0]], None, 1, [[[0, 1], [0, 0]]], drates={"rate": [1]})
        >>> kraus, dkraus = decay.kraus()
        >>> kraus.shape, dkraus.shape
        ((2, 2, 2), (1, 2, 2, 2))
        """
        form = kraus_form(self._circuit)
        jets, state = form.jets[:, :, :, 0], state_of(form.choi)
        poles = np.linalg.norm(state.kernel.poles, axis=-1) > state.kernel.limits
        if poles.any():
            raise ModelError(
                f"The number of Kraus operators changes with {self.names[poles.any(0).argmax()]!r}, as for a rate at "
                "0, so they have no derivative along it. The channel itself has one, and every bound can use it."
            )
        return shaped(jets[:, 0], self.batch_shape), shaped(jets[:, 1:], self.batch_shape)

    def __repr__(self) -> str:
        batch = f", batch_shape={self.batch_shape}" if self.batch_shape else ""
        return f"Channel(dimension={self.dimension}, names={self.names}{batch})"


def circuit_of(channel: Channel) -> Circuit:
    """What the package works on, which is no part of a channel's public face."""
    if not isinstance(channel, Channel):
        raise ModelError(f"Expected a Channel, but got {type(channel).__name__}. For a unitary use Channel.from_kraus.")
    return channel._circuit


def threads_of(circuit: Circuit) -> AbstractContextManager[None]:
    """The Krylov basis of an evolution can be larger than a small state."""
    needs_scipy = not all(isinstance(step.process, Kraus) for step in circuit.steps)
    return threads_for(max(circuit.inputs, min(4 * circuit.inputs**2, 100)), with_scipy=needs_scipy)


def _for_model(circuit: Circuit, model: Model) -> tuple[Circuit, int]:
    """The circuit that takes this model, and the number of qubits if the model is their spin blocks."""
    joint_batch(circuit.batch, model.batch_shape, "The channel's times have the shape {}, but the model's batch {}.")
    if model.dimension == circuit.inputs:
        return circuit, 0
    qubits = circuit.qubits
    if not qubits or model.dimension != block_levels(qubits):
        raise ModelError(f"The input is {model!r}, but this channel takes the dimension {circuit.inputs}.")
    return circuit.after_blocks(qubits), qubits


def _not_negative(value: Any, label: str) -> Array:
    values = as_finite_real(value, label).values.copy()
    if values.min() < 0:
        raise ModelError(f"{label} holds {values.min():g}, but cannot be negative.")
    return values
