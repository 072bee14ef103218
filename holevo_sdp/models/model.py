"""A state and its derivatives at one point of parameter space, or at a batch of points."""

import copy
from collections.abc import Callable
from typing import Any, Self

from holevo_sdp.arrays import Array, read_only
from holevo_sdp.errors import ModelError
from holevo_sdp.models.audit import Audit, Noise, Tolerance
from holevo_sdp.models.base import NEEDS_MATRICES, BaseModel, require_model
from holevo_sdp.models.copies import Copies
from holevo_sdp.models.density import DensityMatrix
from holevo_sdp.models.distribution import Distribution
from holevo_sdp.models.factor import Factor
from holevo_sdp.models.inputs import (
    Numbers,
    as_count,
    as_derivatives,
    as_numbers,
    as_real,
    as_vector,
    large_number,
    require_dimension,
    require_size,
    shape_of,
)
from holevo_sdp.models.measured import outcomes
from holevo_sdp.models.modes import State
from holevo_sdp.models.names import Names, parameter_names
from holevo_sdp.models.povm import Povm


class Model(BaseModel):
    """A density matrix and its derivatives, checked once and immutable.

    Args:
        rho: the state, (..., n, n). Leading axes are a batch. Lists, scipy.sparse matrices and
            `qutip.Qobj` work as arrays do.
        drho: its derivatives along p parameters, (..., p, n, n); or one matrix; or a dict from name to
            derivative. A batch axis of length 1 shares the derivatives along it.
        names: the parameters' names; by default "theta0", "theta1", ...
        atol: the noise level. Eigenvalues up to `atol` count as zero, and each derivative is trusted to
            `atol` times its norm. By default it is read from the input's type and visible defects.

    Raises:
        ModelError: if this is no state with its derivatives, beyond noise.
        TooLargeError: above dimension 8192, or 2**28 entries in an array.
    """

    def __init__(self, rho: Any, drho: Any, names: Names = None, *, atol: Tolerance = None) -> None:
        shape = shape_of(rho)
        if len(shape) < 2 or shape[-1] != shape[-2]:
            raise ModelError(
                f"rho has shape {shape}, but a density matrix needs (..., n, n). "
                "For a vector use Model.from_ket or Model.from_probabilities."
            )
        require_dimension("rho", shape[-1])
        self._build(DensityMatrix, 2, as_numbers(rho, "rho"), "drho", drho, names, atol)

    @classmethod
    def from_ket(cls, psi: Any, dpsi: Any, names: Names = None, *, atol: Tolerance = None) -> Self:
        """A pure state psi (..., n) with derivatives (..., p, n). Columns (n, 1) work too.

        No n x n matrix is formed. The global phase and its derivatives do not matter.
        """
        return cls.__new__(cls)._build(_ket, 1, as_vector(psi, "psi"), "dpsi", dpsi, names, atol)

    @classmethod
    def from_factor(cls, a: Any, da: Any, names: Names = None, *, atol: Tolerance = None) -> Self:
        """The state a a^H, from a (..., n, r) and its derivatives (..., p, n, r).

        No n x n matrix is formed. `atol` is the noise in a, so it applies to the roots of the eigenvalues.
        """
        if len(shape_of(a)) < 2:
            raise ModelError(f"a has shape {shape_of(a)}, but a factor needs (..., n, r). See Model.from_ket.")
        return cls.__new__(cls)._build(Factor, 2, as_numbers(a, "a"), "da", da, names, atol)

    @classmethod
    def from_probabilities(cls, p: Any, dp: Any, names: Names = None, *, atol: Tolerance = None) -> Self:
        """A classical model: probabilities (..., n) and their derivatives (..., p, n)."""
        return cls.__new__(cls)._build(_distribution, 1, as_vector(p, "p"), "dp", dp, names, atol)

    def _build(
        self,
        form: Callable[[Array, Array, Audit], State],
        axes: int,
        state: Numbers,
        label: str,
        derivatives: Any,
        names: Names,
        atol: Tolerance,
    ) -> Self:
        shape = state.values.shape
        slopes = as_derivatives(derivatives, label, shape, axes)
        batch, point = shape[:-axes], shape[-axes:]
        count = slopes.values.shape[-axes - 1]
        names = parameter_names(names, count, derivatives)
        audit = Audit(batch, names, atol, state.epsilon, slopes.epsilon)
        held = form(state.values.reshape(-1, *point), slopes.values.reshape(-1, count, *point), audit)
        self._noise = audit.level
        return self._hold(held, names, batch, audit)

    @property
    def dimension(self) -> int:
        return self._state.dimension

    @property
    def rho(self) -> Array:
        """The state as a read-only matrix (..., n, n), whichever form it was given in."""
        return self._matrices()[0]

    @property
    def drho(self) -> Array:
        """Its derivatives, (..., p, n, n)."""
        return self._matrices()[1]

    def copies(self, count: int) -> Self:
        """The joint state of `count` copies. Its bounds are for one use of them all: multiply by `count` to compare.

        The tensor power is formed only if `rho`, `drho`, observables or a measurement are read.
        """
        count = as_count(count, "The number of copies")
        return copy.copy(self)._hold(Copies(self._state, count), self._names, self._batch)

    def measured(self, povm: Any) -> Self:
        """The classical model of a measurement's outcomes.

        `povm` holds effects (M, n, n), or kets (M, n) whose projectors are the effects; as arrays, lists or Qobjs, or
        as a `Measurement`. A batch may have effects for each point, (..., M, n, n).

        An outcome whose probability is zero, to within the state's noise, carries no information. The exception is
        where the rank changes: an outcome that starts to occur there reveals that direction exactly.
        """
        checked = self.read_povm(povm)
        system = self._state.eigensystem()
        if system is None:
            self.require_dense("The derivatives", len(self._names))
        noise = Noise(self._noise, self.modes.relative_errors)
        whole = self if system is None or system.copies == 1 else Model(*self._matrices(), atol=noise)
        return copy.copy(self)._hold(outcomes(whole.state, checked, whole._noise), self._names, self._batch)

    def read_povm(self, povm: Any) -> Povm:
        """Internal: `povm`, checked against this model's shape."""
        return Povm.read(povm, self.dimension, self._batch)

    def _matrices(self) -> list[Array]:
        self.require_dense("The derivatives", len(self._names))
        return [read_only(self.shaped(part)) for part in self._state.matrices()]

    def require_dense(self, label: str, count: int) -> None:
        """Internal: refuse to build `count` matrices per point if they are too large."""
        remedy = "The bounds' values and the Fisher information do not need them."
        require_dimension(f"Each of {label.lower()}", self.dimension, remedy)
        require_size(label, (*self._batch, count, self.dimension, self.dimension), remedy)

    def __repr__(self) -> str:
        return self._describe(f"dimension={large_number(self.dimension)}")


def require_matrices(model: object) -> Model:
    """Refuse what is no model, or has no finite matrices."""
    if not isinstance(model, Model):
        require_model(model)
        raise ModelError(NEEDS_MATRICES)
    return model


def _ket(psi: Array, dpsi: Array, audit: Audit) -> Factor:
    return Factor(psi[..., None], dpsi[..., None], audit)


def _distribution(p: Array, dp: Array, audit: Audit) -> Distribution:
    return Distribution.checked(as_real(p, "p"), as_real(dp, "dp"), audit)
