"""A family's states at many points, and the joint states of their copies."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, flatten, normalised, squared_norm, tensor_power
from holevo_sdp.bayes.mesh import TOLERANCE, Mesh
from holevo_sdp.bayes.setting import Setting, points_along
from holevo_sdp.errors import TooLargeError
from holevo_sdp.models.families.family import require_family
from holevo_sdp.models.model import Model, require_matrices

Extra = TypeVar("Extra")


class States:
    """Calls a one-parameter family, without differentiating it."""

    def __init__(self, family: Any) -> None:
        self._family = require_family(family)

    def _raw(self, x: Array) -> Array:
        return self._family.states(points_along(self._family, x))

    def model(self, x: Array) -> Model:
        """A batch over the flattened `x`, whose derivatives are zero."""
        return require_matrices(self._family.check(self._raw(x)))

    def probabilities(self, x: Array) -> Array:
        """(N, n), of a classical family."""
        self._family.check(raw := self._raw(x))
        return raw.real

    def factors(self, x: Array) -> Array:
        """a (N, n, r) with rho = a a^H, for the flattened `x`."""
        model = require_matrices(self._family.check(raw := self._raw(x)))
        if (system := model.state.eigensystem()) is None:
            diagonal: Array = np.sqrt(np.maximum(raw, 0))[..., None] * np.eye(raw.shape[1])
            return diagonal
        a = (
            raw[..., None]
            if raw.ndim == 2
            else (system.vectors() * np.sqrt(system.values)[:, None])[..., : system.rank]
        )
        return normalised(flatten(a).astype(complex)).reshape(a.shape)

    def fingerprints(self, x: Array) -> Array:
        """The means of a few fixed random projectors, which are as smooth as the state."""
        a = self.factors(x)
        bras = np.random.default_rng(0).normal(size=(3, 2 * a.shape[1])).view(complex)
        return squared_norm(bras @ a / 4).T.reshape(3, *x.shape)


def converged(
    setting: Setting, mesh: Mesh, evaluate: Callable[[Mesh], tuple[Array, Extra]], most: int
) -> tuple[Mesh, Array, Array, Extra]:
    """Halve the cells until the values (C,) settle, on at `most` so many.

    Return the mesh, the values, their last change, and whatever else `evaluate` gave with them.
    Many copies tell close points apart, so the cells that resolve one copy are too wide for them.
    """
    (values, extra), change = evaluate(mesh), np.full(len(setting.copies), np.inf)
    least_width = 1e-3 * setting.prior.spread
    while not (change <= TOLERANCE * values + 1e-15 * values.max()).all():
        masses = mesh.integrals(setting.values(mesh).density)
        marked = (masses > 1e-14) & (mesh.halves[:, 0] > least_width)
        if len(marked) + marked.sum() > most:
            break
        mesh, before, least_width = mesh.split(marked, np.zeros_like(marked)), values, least_width / 2
        values, extra = evaluate(mesh)
        change = np.abs(values - before)
    return mesh, values, change, extra


def require_blocks(dimension: int, copies: int, most: int, qubits: int) -> None:
    """Refuse mixed states beyond a joint dimension of `most`, or beyond so many copies of a qubit."""
    if copies > (qubits if dimension == 2 else max(math.log(most + 0.5, max(dimension, 2)), 1)):
        raise TooLargeError(
            f"{copies} copies of a mixed state of dimension {dimension} are too many: the limit is {qubits} qubits, or "
            f"else a joint dimension of {most}. optimal_biased_bound takes any number."
        )


def block_factors(factors: Array, copies: int) -> Iterator[Array]:
    """Factors (N, d, .) of the blocks of the copies' joint state. A repeated block comes once, multiplied."""
    if factors.shape[1] != 2 or copies == 1:
        return iter([tensor_power(factors, copies)])
    return spin_factors(factors @ adjoint(factors), copies)


def spin_factors(qubits: Array, copies: int) -> Iterator[Array]:
    """The same from the density matrices (N, 2, 2) of qubits."""
    values, vectors = np.linalg.eigh(qubits)
    logs, (up, down) = np.log(np.maximum(values, 1e-300)), vectors[..., 1].T
    tilts, turns = 2 * np.arctan2(np.abs(down), np.abs(up)), np.angle(down * up.conj())
    for pairs in range(copies // 2 + 1):
        # Spin copies/2 - pairs, with the state's axis turned from z to the qubit's Bloch vector.
        minority = np.arange(pairs, copies - pairs + 1)
        repeats = math.comb(copies, pairs) * len(minority) // (copies - pairs + 1)
        weights = np.exp(math.log(repeats) + np.outer(logs[:, 0], minority) + np.outer(logs[:, 1], copies - minority))
        if (kept := weights.max(0) > 1e-20).any():
            spins, axes = _spin_x(len(minority))
            tilted = axes @ (np.exp(1j * np.outer(tilts, spins))[..., None] * axes[kept].T)
            yield np.exp(1j * np.outer(turns, minority))[..., None] * tilted * np.sqrt(weights[:, None, kept])


@lru_cache(maxsize=512)
def _spin_x(size: int) -> tuple[Array, Array]:
    steps = np.arange(1, size)
    values, vectors = scipy.linalg.eigh_tridiagonal(np.zeros(size), np.sqrt(steps * (size - steps)) / 2)
    return values, vectors
