"""A family's states at many points, and the joint states of their copies."""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from holevo_sdp.arrays import Array, adjoint, tensor_power
from holevo_sdp.bayes.mesh import TOLERANCE, Mesh
from holevo_sdp.bayes.path import Path
from holevo_sdp.bayes.setting import Setting
from holevo_sdp.errors import TooLargeError
from holevo_sdp.geometry.symmetry import spin_factors

Extra = TypeVar("Extra")


def state_errors(path: Path, setting: Setting, values: Array, variance: float) -> Array:
    """(C,): how far the errors of the states can move mean square errors with these `values`.

    Each copy is not what it seems with a chance of about that error, and at worst the estimate is then a guess. The
    errors of kets only turn them, and so add up more slowly.
    """
    return path.error * ((np.sqrt(setting.copies) if path.is_pure else setting.copies) * values + variance)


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
