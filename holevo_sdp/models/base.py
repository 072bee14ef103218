"""What `Model` and `GaussianModel` share, and the bounds rely on."""

import copy
from typing import Any, Self

import numpy as np

from holevo_sdp.arrays import Array, read_only, reported
from holevo_sdp.errors import ModelError
from holevo_sdp.models.audit import Audit
from holevo_sdp.models.inputs import as_finite_real, per_point
from holevo_sdp.models.modes import Modes, State
from holevo_sdp.models.names import Names, parameter_indices, parameter_names
from holevo_sdp.models.reparametrised import Reparametrised

NEEDS_MATRICES = (
    "This needs a state of finite dimension. A GaussianModel has the SLD, RLD and Holevo bounds; for the rest, build a "
    "Model in a truncated Fock basis."
)


class BaseModel:
    """A state and its derivatives along named parameters, at one point or at a batch of points."""

    _jacobian: Array | None = None

    def _hold(self, state: State, names: tuple[str, ...], batch: tuple[int, ...], audit: Audit | None = None) -> Self:
        if audit and audit.has_faint_noise:
            state.modes.drop_faint_noise()
        self._state, self._names, self._batch = state, names, batch
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return self._names

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The leading axes; () for one point."""
        return self._batch

    @property
    def jacobian(self) -> Array | None:
        """d old / d new (..., p_old, p), if `fix`, `reparametrize` or `orthogonalize` made this model."""
        return self._jacobian

    @property
    def state(self) -> State:
        """Internal: the form that the bounds work on."""
        return self._state

    @property
    def modes(self) -> Modes:
        """Internal, like `state`."""
        return self._state.modes

    def fix(self, *parameters: Any) -> Self:
        """The model in which these parameters, given by name or index, are known."""
        listed = parameters[0] if len(parameters) == 1 else parameters
        known = parameter_indices(self._names, listed) if np.size(listed) else []
        free = [index for index in range(len(self._names)) if index not in known]
        if not free:
            raise ModelError("Every parameter would be fixed. Leave at least one unknown.")
        return self.reparametrize(np.eye(len(self._names))[:, free], [self._names[index] for index in free])

    def reparametrize(self, jacobian: Any, names: Names = None) -> Self:
        """The model in new parameters, given d old / d new, (p, p_new) or (..., p, p_new)."""
        matrices = as_finite_real(jacobian, "jacobian").values
        if matrices.ndim < 2 or matrices.shape[-2] != len(self._names):
            raise ModelError(f"jacobian has shape {matrices.shape}, but needs ({len(self._names)}, new parameters).")
        state = Reparametrised(self._state, per_point(matrices, "jacobian", self._batch).mT)
        model = copy.copy(self)._hold(state, parameter_names(names, matrices.shape[-1]), self._batch)
        model._jacobian = read_only(matrices.copy())
        return model

    def shaped(self, values: Array) -> Array:
        """Internal: an array over the flattened batch, with the batch's axes restored."""
        return values.reshape(self._batch + values.shape[1:])

    def reported(self, values: Array) -> Any:
        """Internal: one value for each point, as a result holds them."""
        return reported(values, self._batch)

    def _describe(self, size: str) -> str:
        batch = f", batch_shape={self._batch}" if self._batch else ""
        return f"{type(self).__name__}({size}, names={self._names}{batch})"


def require_model(model: object) -> BaseModel:
    if not isinstance(model, BaseModel):
        raise ModelError(
            f"Expected a Model, but got {type(model).__name__}. Build one with Model(rho, drho) or family.at(...)."
        )
    return model
