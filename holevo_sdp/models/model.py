"""A state and its derivatives at one point of parameter space, or at a batch of points."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Self, cast

from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, read_only, shaped
from holevo_sdp.errors import ModelError
from holevo_sdp.models.assembly import checked_sum
from holevo_sdp.models.base import AnyModel, BaseModel, holding, state_of, threaded
from holevo_sdp.models.born import measured
from holevo_sdp.models.built.composite import Held, Split, partial_trace, tensor_product
from holevo_sdp.models.built.ground import ground_jet
from holevo_sdp.models.built.steady import steady_jet
from holevo_sdp.models.built.thermal import thermal_state
from holevo_sdp.models.checks import Input, checked_atol
from holevo_sdp.models.dynamics.equation import Given, read_equation, read_hamiltonian
from holevo_sdp.models.factor import FactorBlock
from holevo_sdp.models.inputs import (
    Derivatives,
    Numbers,
    Operand,
    as_count,
    as_derivatives,
    as_finite_real,
    as_numbers,
    as_real,
    as_sparse_jet,
    as_vector,
    joint_batch,
    large_number,
    require_dimension,
    require_size,
    shape_of,
    unvectorised,
)
from holevo_sdp.models.names import Names, joint_names, parameter_names
from holevo_sdp.models.partition import dense_blocks, listed_blocks, outcome_blocks, sparse_blocks
from holevo_sdp.models.povm import Povm, PovmLike
from holevo_sdp.models.precision import Errors
from holevo_sdp.models.state import DirectSum
from holevo_sdp.threads import threads_for

# A factor is worked through a block of rows at a time. It repays threads as a matrix with so many times fewer entries.
_TALL = 16

NEEDS_MATRICES = (
    "This needs a state of finite dimension. A GaussianModel has the SLD, RLD and Holevo bounds; for the rest, build a "
    "Model in a truncated Fock basis."
)


class Model(BaseModel[DirectSum]):
    """A density matrix and its derivatives at one point or a batch of points, checked once and immutable.

    Blocks that show in the pattern of zeros are treated one by one, and a sparse matrix is never made dense as a whole.

    Parameters
    ----------
    rho : array_like, sparse matrix or Qobj
        The state, (..., n, n). Leading axes are a batch.
    drho : array_like, list or dict
        Its derivatives D_j along p parameters, (..., p, n, n); or one matrix; or a dict from name to derivative.
        A batch axis of length 1 shares the derivatives along it.
    names : list of str, optional
        The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...
    atol : float, optional
        The error of each entry of the state, and of each derivative relative to its norm. Every bracket covers it.
        By default the entries are taken to be exact but for their rounding and their visible defects.

    Raises
    ------
    ModelError
        If this is no state with its derivatives, beyond noise.
    TooLargeError
        If a block exceeds dimension 8192, or an array 2**28 entries.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.Model([[0.8, 0], [0, 0.2]], {"x": [[0, 0.5], [0.5, 0]], "z": [[0.5, 0], [0, -0.5]]})
    >>> model
    Model(dimension=2, names=('x', 'z'))
    >>> round(hs.sld_bound(model), 4)  # a qubit at z = 0.6 has 2 - z^2
    1.64
    """

    # Whether the model was given as probabilities, so that its outcomes are fixed and not a choice of basis.
    _is_classical = False

    def __init__(self, rho: Operand, drho: Derivatives, names: Names = None, *, atol: float | None = None) -> None:
        vars(self).update(vars(matrix_model(rho, drho, names, declared(atol))))

    @classmethod
    def from_blocks(
        cls,
        rhos: Iterable[Operand],
        drhos: Iterable[Derivatives] | Mapping[str, Iterable[Operand]],
        names: Names = None,
        *,
        atol: float | None = None,
    ) -> "Model":
        """The model of a direct sum of blocks, each of which carries its whole weight.

        A block that is repeated, as a spin is among many qubits, is given once and multiplied by the number of repeats.

        Parameters
        ----------
        rhos : list
            The blocks, each (..., n_b, n_b). Their traces add up to 1.
        drhos : list or dict
            For each block its derivatives, (..., p, n_b, n_b) or a dict by name; or one dict from each name to a list
            over the blocks.
        names : list of str, optional
            The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...
        atol : float, optional
            The error of each entry of the state, and of each derivative relative to its norm.

        Returns
        -------
        Model
            Of dimension sum_b n_b.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> rhos = [[[0.3, 0], [0, 0]], [[0.7]]]  # a qubit that arrives with probability 0.3
        >>> model = hs.Model.from_blocks(rhos, {"angle": [[[0, 0.15], [0.15, 0]], [[0]]]})
        >>> print(model.dimension, hs.fisher_information(model).round(4))
        3 [[0.3]]
        """
        if not (isinstance(rhos, Iterable) and isinstance(drhos, Iterable)):
            raise ModelError("rhos and drhos must be lists over the blocks.")
        if isinstance(drhos, Mapping):  # a list over the blocks for each parameter
            if len(counts := {len(list(slopes)) for slopes in drhos.values()}) > 1:
                raise ModelError(
                    f"The parameters have derivatives for {sorted(counts)} blocks. Give one for each block."
                )
            drhos = [dict(zip(drhos, slopes, strict=True)) for slopes in zip(*drhos.values(), strict=True)]
        rhos, drhos = list(rhos), list(drhos)
        if not rhos or len(rhos) != len(drhos):
            raise ModelError(
                f"There are {len(rhos)} blocks and derivatives for {len(drhos)}. Give both for each block."
            )
        jets = [
            _read(_as_matrices(rho, f"rhos[{index}]"), 2, f"drhos[{index}]", drho, names, declared(atol))
            for index, (rho, drho) in enumerate(zip(rhos, _in_one_order(drhos), strict=True))
        ]
        values, slopes, inputs = zip(*jets, strict=True)
        if len(layouts := {(given.batch, given.names) for given in inputs}) > 1:
            raise ModelError(f"The blocks must share their batch shape and parameters, but have {sorted(layouts)}.")
        given = inputs[0]._replace(
            state_epsilon=max(given.state_epsilon for given in inputs),
            derivative_epsilon=max(given.derivative_epsilon for given in inputs),
        )
        return holding(Model, checked_sum(listed_blocks(values, slopes), given), given.names, given.batch)

    @classmethod
    def from_ket(cls, psi: Operand, dpsi: Derivatives, names: Names = None, *, atol: float | None = None) -> "Model":
        """The model of a pure state, rho = |psi><psi|. No n x n matrix is formed.

        Parameters
        ----------
        psi : array_like or Qobj
            The unit vector, (..., n) or a column (n, 1). Its global phase and that phase's derivatives do not matter.
        dpsi : array_like, list or dict
            Its derivatives, (..., p, n), or a dict from name to derivative.
        names : list of str, optional
            The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...
        atol : float, optional
            The error of psi and its derivatives, which every bracket covers.

        Returns
        -------
        Model
            Of dimension n.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> model = hs.Model.from_ket([0.6, 0.8], {"phase": [0, 0.8j]})
        >>> print(hs.fisher_information(model).round(4))  # 4 x 0.6^2 x 0.8^2
        [[0.9216]]
        """
        return ket_model(psi, dpsi, names, declared(atol))

    @classmethod
    def from_factor(cls, a: Operand, da: Derivatives, names: Names = None, *, atol: float | None = None) -> "Model":
        """The model of the state rho = a a^H, with D_j = da_j a^H + a da_j^H. No n x n matrix is formed.

        Parameters
        ----------
        a : array_like
            The factor, (..., n, r), with tr(a a^H) = 1.
        da : array_like, list or dict
            Its derivatives, (..., p, n, r), or a dict from name to derivative.
        names : list of str, optional
            The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...
        atol : float, optional
            The error of a, so it applies to the roots of the eigenvalues.

        Returns
        -------
        Model
            Of dimension n, and rank at most r.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> model = hs.Model.from_factor([[0.6, 0], [0, 0.8]], {"t": [[-0.8, 0], [0, 0.6]]})  # diag(cos t, sin t)
        >>> print(hs.fisher_information(model).round(4))
        [[4.]]
        """
        return factor_model(a, da, names, declared(atol))

    @classmethod
    def from_probabilities(
        cls, p: Operand, dp: Derivatives, names: Names = None, *, atol: float | None = None
    ) -> "Model":
        """A classical model, whose Fisher matrix is F_ij = sum_m dp_im dp_jm / p_m.

        Parameters
        ----------
        p : array_like
            The probabilities of n outcomes, (..., n).
        dp : array_like, list or dict
            Their derivatives, (..., parameters, n), or a dict from name to derivative.
        names : list of str, optional
            The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...
        atol : float, optional
            The error of each probability, and of each derivative relative to its norm.

        Returns
        -------
        Model
            That of the state diag(p).

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> round(hs.sld_bound(hs.Model.from_probabilities([0.2, 0.8], {"q": [1, -1]})), 4)  # q (1 - q)
        0.16
        """
        return classical_model(p, dp, names, declared(atol))

    @classmethod
    def thermal(cls, h: Operand, dh: Derivatives | None, temperature: ArrayLike, names: Names = None) -> "Model":
        """The Gibbs state exp(-h / T) / Z, with Boltzmann's constant 1.

        Its levels come from the energies, so a cold state is exact in any basis.

        Parameters
        ----------
        h : array_like, sparse matrix or Qobj
            The Hamiltonian, (n, n).
        dh : array_like, list, dict or None
            Its derivatives, (p, n, n), or a dict from name to derivative.
        temperature : float or array_like
            T > 0. An array gives a batch, for one diagonalisation.
        names : list of str, optional
            The names of the parameters in `dh`; by default the keys of its dict, or else "theta0", "theta1", ...

        Returns
        -------
        Model
            Its last parameter is "temperature". If that is known, `fix` it.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> cold = hs.Model.thermal([[0.5, 0.5], [0.5, 0.5]], None, 0.01)  # a gap of 1
        >>> print(f"{hs.sld_bound(cold):.6e}")  # T^4 exp(1 / T)
        2.688117e+35
        """
        hamiltonian, slopes, names = read_hamiltonian(h, dh, names)
        if "temperature" in names:
            raise ModelError('dh has a derivative along "temperature", which is the name of the last parameter here.')
        temperatures = as_finite_real(temperature, "temperature").values
        state = thermal_state(hamiltonian, slopes, temperatures.ravel())
        return holding(Model, state, (*names, "temperature"), temperatures.shape)

    @classmethod
    def ground_state(cls, h: Operand, dh: Derivatives, names: Names = None) -> "Model":
        """The ground state of a Hamiltonian, with exact derivatives. A sparse one is never made dense.

        Parameters
        ----------
        h : array_like, sparse matrix or Qobj
            The Hamiltonian, (n, n).
        dh : array_like, list or dict
            Its derivatives, (p, n, n), or a dict from name to derivative.
        names : list of str, optional
            The parameters' names; by default the keys of a dict of derivatives, or else "theta0", "theta1", ...

        Returns
        -------
        Model
            Of a ket.

        Raises
        ------
        ModelError
            If the lowest level is degenerate.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> spin = hs.Model.ground_state([[2, 0], [0, -2]], {"x": [[0, 1], [1, 0]]})
        >>> round(hs.sld_bound(spin), 4)  # the field x turns it by x / 2
        4.0
        """
        hamiltonian, slopes, names = read_hamiltonian(h, dh, names)
        _require_parameters(names)
        psi, dpsi, errors = ground_jet(hamiltonian, slopes)
        return factor_model(psi[:, None], dpsi[..., None], names, errors)

    @classmethod
    def steady_state(
        cls,
        h: Operand,
        dh: Derivatives | None,
        jumps: Operand,
        djumps: Derivatives | None = None,
        *,
        rates: ArrayLike | None = None,
        drates: Derivatives | None = None,
        names: Names = None,
    ) -> "Model":
        """The state that a constant Lindblad equation leaves unchanged, with exact derivatives.

        The equation and the arguments are those of `Channel.from_lindblad`. Sparse operators stay sparse.

        Parameters
        ----------
        h : array_like, sparse matrix or Qobj
            The Hamiltonian, (n, n).
        dh : array_like, dict or None
            Its derivatives, (p, n, n).
        jumps : list
            The k operators J_k.
        djumps : array_like or dict, optional
            Their derivatives, (p, k, n, n).
        rates : array_like, optional
            (k,), by default 1.
        drates : array_like or dict, optional
            Their derivatives, (p, k).
        names : list of str, optional
            The parameters' names; by default the keys of the dicts, or else "theta0", "theta1", ...

        Returns
        -------
        Model
            Of dimension n.

        Raises
        ------
        ModelError
            If there are several steady states.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> import numpy as np
        >>> x, z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])
        >>> atom = hs.Model.steady_state((0.5 * z + x) / 2, {"detuning": z / 2, "drive": x / 2}, [[[0, 0], [1, 0]]])
        >>> round(hs.holevo_bound(atom), 4)
        6.5
        """
        equation = read_equation(Given(h, dh, jumps, djumps, rates, drates), shape_of(h), names)
        _require_parameters(equation.names)
        rho, drho, errors = steady_jet(equation)
        return matrix_model(rho, drho, equation.names, errors)

    @property
    def dimension(self) -> int:
        """The dimension n of the state, of all its copies together. Beyond about 1e300000 it is `math.inf`."""
        return cast(int, self._state.dimension)

    @property
    def rho(self) -> Array:
        """The state as a read-only matrix (..., n, n), whichever form it was given in."""
        return read_only(shaped(dense_matrices(self)[0], self._batch))

    @property
    def drho(self) -> Array:
        """The derivatives of the state as read-only matrices, (..., p, n, n)."""
        return read_only(shaped(dense_matrices(self)[1], self._batch))

    def copies(self, count: int) -> Self:
        """The model of the tensor power rho x ... x rho.

        The power is formed only if `rho`, `drho`, observables or a measurement are read.

        Parameters
        ----------
        count : int
            The number of copies.

        Returns
        -------
        Model
            Its bounds are for one use of all the copies: multiply by `count` to compare with those of one.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> three = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6).copies(3)
        >>> three.dimension, round(3 * hs.sld_bound(three), 4)  # 3 - z^2, as for one copy
        (8, 2.64)
        """
        return self._with(self._state.repeated(as_count(count, "The number of copies")), self._is_classical)

    def reduced(self, dims: Sequence[int], keep: int | Sequence[int]) -> "Model":
        """The model of some subsystems: the partial trace over the others. A ket never becomes a matrix.

        Parameters
        ----------
        dims : list of int
            The dimensions of the subsystems, whose product is `dimension`.
        keep : int or list of int
            The subsystems that stay, in the order that they are to have.

        Returns
        -------
        Model
            With the same parameters.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> pair = hs.Model.from_ket([0.6, 0, 0, 0.8], {"angle": [-0.8, 0, 0, 0.6], "phase": [0, 0, 0, 0.8j]})
        >>> print(hs.fisher_information(pair.reduced([2, 2], keep=0)).round(4))  # one half does not show the phase
        [[4. 0.]
         [0. 0.]]
        """
        split = Split.read(dims, keep, self.dimension)
        (held,) = _held_alike(self)
        return _of_held(partial_trace(held, split), self._names, self._batch)

    def tensor(self, other: "Model") -> "Model":
        """The model of two independent systems, rho x other.rho. Two kets give a ket.

        Parameters
        ----------
        other : Model
            The second system. Its batch is broadcast against this one's.

        Returns
        -------
        Model
            With the parameters of both. Two that share a name are one.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> coin = hs.Model.from_probabilities([0.2, 0.8], {"q": [1, -1]})
        >>> round(hs.sld_bound(coin.tensor(coin)), 4)  # q (1 - q) / 2
        0.08
        """
        models = self, require_matrices(other)
        batch = joint_batch(self._batch, other._batch, "The batches have the shapes {} and {}, which do not broadcast.")
        names = joint_names(self._names, other._names)
        if not (_is_factor(self) and _is_factor(other)) and not (self._is_classical and other._is_classical):
            require_dimension(
                "The product",
                self.dimension * other.dimension,
                "Bounds of independent systems need no product: their Fisher matrices add.",
            )
        first, second = (
            held.spread(model._batch, batch, [names.index(name) for name in model._names], len(names))
            for held, model in zip(_held_alike(*models), models, strict=True)
        )
        return _of_held(tensor_product(first, second), names, batch)

    @threaded
    def measured(self, povm: PovmLike) -> Self:
        """The classical model of a measurement's outcomes, with the probabilities tr(rho E_m).

        An outcome whose probability is within its error of zero carries no information. The exception is where the
        rank changes: an outcome that starts to occur there reveals that direction exactly.

        Parameters
        ----------
        povm : array_like, list of Qobj, or Measurement
            The effects E_m, (M, n, n), or (..., M, n, n) for each point; or kets (M, n), whose projectors they are.

        Returns
        -------
        Model
            Of M outcomes, with the same parameters.

        Raises
        ------
        ModelError
            If the effects are not positive, or do not sum to the identity.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> outcomes = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6).measured([[1, 0], [0, 1]])
        >>> print(hs.fisher_information(outcomes).diagonal().round(4))  # only z shows, with 1 / (1 - z^2)
        [0.     0.     1.5625]
        """
        return self._with(measured(as_one_copy(self), povm_for(self, povm)), is_classical=True)

    def _with(self, state: DirectSum, is_classical: bool) -> Self:
        model = holding(type(self), state, self._names, self._batch)
        model._jacobian, model._is_classical = self._jacobian, is_classical
        return model

    def __repr__(self) -> str:
        return self._describe(f"dimension={large_number(self.dimension)}")


def declared(atol: float | None) -> Errors | None:
    """A user's `atol` as errors."""
    return None if checked_atol(atol) is None else Errors(float(atol or 0))


def matrix_model(rho: Operand, drho: Derivatives, names: Names, errors: Errors | None) -> Model:
    """`Model`, for a source that knows the `errors`."""
    rho, drho = unvectorised(rho), unvectorised(drho)
    if (sparse := as_sparse_jet(rho, drho)) is not None:
        matrices, state_epsilon, derivative_epsilon = sparse
        given = Input((), parameter_names(names, len(matrices) - 1, drho), state_epsilon, derivative_epsilon, errors)
        stacks = sparse_blocks(matrices)
    else:
        values, slopes, given = _read(_as_matrices(rho, "rho"), 2, "drho", drho, names, errors)
        stacks = dense_blocks(values, slopes, given.known.state_entries, given.known.derivative_entries)
    return holding(Model, checked_sum(stacks, given), given.names, given.batch)


def ket_model(psi: Operand, dpsi: Derivatives, names: Names, errors: Errors | None) -> Model:
    values, slopes, given = _read(as_vector(psi, "psi"), 1, "dpsi", dpsi, names, errors)
    return _of_factor(values[..., None], slopes[..., None], given)


def factor_model(a: Operand, da: Derivatives, names: Names, errors: Errors | None) -> Model:
    if len(shape_of(a)) < 2:
        raise ModelError(f"a has shape {shape_of(a)}, but a factor needs (..., n, r). See Model.from_ket.")
    return _of_factor(*_read(as_numbers(a, "a"), 2, "da", da, names, errors))


def classical_model(p: Operand, dp: Derivatives, names: Names, errors: Errors | None) -> Model:
    values, slopes, given = _read(as_vector(p, "p"), 1, "dp", dp, names, errors)
    known = given.known
    stack = outcome_blocks(as_real(values, "p"), as_real(slopes, "dp"), known.state_entries, known.derivative_entries)
    model = holding(Model, checked_sum([stack], given), given.names, given.batch)
    model._is_classical = True
    return model


def is_classical(model: Model) -> bool:
    """Whether the model was given as probabilities. One that merely has diagonal matrices was not."""
    return model._is_classical


def require_matrices(model: AnyModel) -> Model:
    """Refuse what is no model, or has no finite matrices."""
    if not isinstance(model, Model):
        state_of(model)
        raise ModelError(NEEDS_MATRICES)
    return model


def require_dense(model: Model, label: str, count: int) -> None:
    """Refuse to build `count` matrices for each point if they are too large."""
    remedy = "The bounds' values and the Fisher information do not need them."
    require_dimension(f"Each of {label.lower()}", model.dimension, remedy)
    require_size(label, (*model.batch_shape, count, model.dimension, model.dimension), remedy)


def dense_matrices(model: Model) -> tuple[Array, Array]:
    """rho (B, n, n) and its derivatives (B, p, n, n), unless they are too large."""
    require_dense(model, "The derivatives", len(model.names))
    return state_of(model).matrices()


def povm_for(model: Model, povm: PovmLike) -> Povm:
    """`povm`, checked against the model's shape."""
    return Povm.read(povm, model.dimension, model.batch_shape)


def as_one_copy(model: Model) -> DirectSum:
    """The model's state, with the tensor power formed if it has several copies."""
    state = state_of(model)
    if state.copies == 1:
        return state
    errors = state.uniform_errors(state.copies)
    return state_of(matrix_model(*dense_matrices(model), model.names, errors))


def _require_parameters(names: tuple[str, ...]) -> None:
    if not names:
        raise ModelError("There is no parameter. Give at least one derivative, such as dh.")


def _is_factor(model: Model) -> bool:
    return state_of(model).copies == 1 and isinstance(state_of(model).blocks[0], FactorBlock)


def _held_alike(*models: Model) -> list[Held]:
    """In the smallest form that they all have."""
    states = list(map(as_one_copy, models))
    if all(map(_is_factor, models)):
        return [Held.of_factor(state) for state in states]
    if all(model._is_classical and state.is_diagonal for model, state in zip(models, states, strict=True)):
        return [Held.of_probabilities(state) for state in states]
    for model in models:
        require_dense(model, "The derivatives", len(model.names))
    return [Held.of_matrices(state) for state in states]


def _of_held(held: Held, names: tuple[str, ...], batch: tuple[int, ...]) -> Model:
    build = {"factor": factor_model, "probabilities": classical_model, "matrices": matrix_model}[held.form]
    values, slopes, errors = held.as_input()
    return build(shaped(values, batch), shaped(slopes, batch), names, errors)


def _as_matrices(rho: Operand, label: str) -> Numbers:
    shape = shape_of(rho)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ModelError(
            f"{label} has shape {shape}, but a density matrix needs (..., n, n). "
            "For a vector use Model.from_ket or Model.from_probabilities."
        )
    require_dimension(label, shape[-1])
    return as_numbers(rho, label)


def _read(
    state: Numbers, axes: int, label: str, derivatives: Derivatives, names: Names, errors: Errors | None
) -> tuple[Array, Array, Input]:
    """The state and its derivatives over the flattened batch. The last `axes` axes of the state are one point's."""
    shape = state.values.shape
    slopes = as_derivatives(derivatives, label, shape, axes)
    batch, point, count = shape[:-axes], shape[-axes:], slopes.values.shape[-axes - 1]
    is_ambiguous = hasattr(derivatives, "shape") and slopes.values.shape == (*shape, count) and count > 1
    given = Input(
        batch, parameter_names(names, count, derivatives), state.epsilon, slopes.epsilon, errors, is_ambiguous
    )
    points = math.prod(batch)
    return state.values.reshape(points, *point), slopes.values.reshape(points, count, *point), given


def _of_factor(a: Array, da: Array, given: Input) -> Model:
    with threads_for((a[0].size * (da.shape[1] + 1) / _TALL) ** 0.5):
        block = FactorBlock(a, da, given)
    return holding(
        Model, DirectSum([block], block.precision, a.shape[1], given.lasting_errors), given.names, given.batch
    )


def _in_one_order(drhos: list[Derivatives]) -> list[Derivatives]:
    """Dicts with the same names are put into the order of the first."""
    first = drhos[0]
    if not isinstance(first, Mapping):
        return drhos
    return [
        {name: drho[name] for name in first} if isinstance(drho, Mapping) and drho.keys() == first.keys() else drho
        for drho in drhos
    ]
