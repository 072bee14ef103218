"""What `Model` and `GaussianModel` share, and the bounds rely on."""

import copy
from collections.abc import Callable, Iterable, Sized
from functools import wraps
from typing import Any, Generic, ParamSpec, Self, TypeVar

import numpy as np

from holevo_sdp.arrays import Array, read_only
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import Matrix, as_finite_real, per_point
from holevo_sdp.models.modes import Geometry
from holevo_sdp.models.names import Names, parameter_indices, parameter_names
from holevo_sdp.threads import threads_for

State = TypeVar("State", bound=Geometry, covariant=True)
Options = ParamSpec("Options")
Result = TypeVar("Result")


class BaseModel(Generic[State]):
    """A state and its derivatives along named parameters, at one point or at a batch of points."""

    _state: State
    _names: tuple[str, ...]
    _batch: tuple[int, ...]
    _jacobian: Array | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the p parameters, in the order of the derivatives."""
        return self._names

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes; () for one point."""
        return self._batch

    @property
    def jacobian(self) -> Array | None:
        """d old / d new (..., p_old, p), if `fix`, `reparametrize` or `orthogonalize` made this model."""
        return self._jacobian

    def fix(self, *parameters: str | int | Iterable[str | int]) -> Self:
        """The model in which some parameters are known, so that their derivatives are dropped.

        Parameters
        ----------
        *parameters : str, int or list of them
            The known parameters, by name or index: one to an argument, or all in one list. The name of a vector
            parameter stands for all its entries.

        Returns
        -------
        Model or GaussianModel
            The same state, with the remaining parameters.

        Raises
        ------
        ModelError
            If a name is unknown, or no parameter would be left.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> hs.examples.bloch_qubit.at().fix("z").names
        ('x', 'y')
        """
        groups = [group for group in parameters if isinstance(group, str) or not isinstance(group, Sized) or len(group)]
        known = {index for group in groups for index in parameter_indices(self._names, group)}
        free = [index for index in range(len(self._names)) if index not in known]
        if not free:
            raise ModelError("Every parameter would be fixed. Leave at least one unknown.")
        return self.reparametrize(np.eye(len(self._names))[:, free], [self._names[index] for index in free])

    def reparametrize(self, jacobian: Matrix, names: Names = None) -> Self:
        """The model in new parameters, with the derivatives D'_k = sum_j D_j T_jk.

        Parameters
        ----------
        jacobian : array_like
            T = d old / d new, (p, p_new), or (..., p, p_new) for each point. With p_new < p it picks a submodel.
        names : list of str, optional
            The new parameters' names; by default "theta0", "theta1", ...

        Returns
        -------
        Model or GaussianModel
            The same state, with the new derivatives.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> coin = hs.Model.from_probabilities([0.2, 0.8], {"q": [1, -1]})
        >>> round(hs.sld_bound(coin.reparametrize([[0.01]], ["percent"])), 4)  # 100^2 q (1 - q)
        1600.0
        """
        matrices = as_finite_real(jacobian, "jacobian").values
        if matrices.ndim < 2 or matrices.shape[-2] != len(self._names):
            raise ModelError(f"jacobian has shape {matrices.shape}, but needs ({len(self._names)}, new parameters).")
        model = copy.copy(self)
        model._state = self._state.reparametrised(per_point(matrices, "jacobian", self._batch).mT)
        model._names = parameter_names(names, matrices.shape[-1])
        model._jacobian = read_only(matrices.copy())
        return model

    def _describe(self, size: str) -> str:
        batch = f", batch_shape={self._batch}" if self._batch else ""
        return f"{type(self).__name__}({size}, names={self._names}{batch})"


AnyModel = BaseModel[Geometry]
Kind = TypeVar("Kind", bound=AnyModel)


def holding(kind: type[Kind], state: Geometry, names: tuple[str, ...], batch: tuple[int, ...]) -> Kind:
    """A model of this `kind` around a state that is already checked."""
    model = kind.__new__(kind)
    model._state, model._names, model._batch = state, names, batch
    return model


def state_of(model: BaseModel[State]) -> State:
    """What the package works on, which is no part of a model's public face."""
    if not isinstance(model, BaseModel):
        raise ModelError(
            f"Expected a Model, but got {type(model).__name__}. Build one with Model(rho, drho) or family.at(...)."
        )
    return model._state


def threaded(call: Callable[Options, Result]) -> Callable[Options, Result]:
    """Run a call on as many threads as the size of its first argument, a model, repays. Anything else is refused."""

    @wraps(call)
    def on_threads(*values: Options.args, **named: Options.kwargs) -> Result:
        model: Any = values[0] if values else named.get("model")
        order = (2 * state_of(model).modes.gains.size) ** 0.5
        if not model.names:
            raise ModelError("The model has no parameter. Give its channel at least one derivative, such as dh.")
        with threads_for(order):
            return call(*values, **named)

    return on_threads
