"""What the errors of the states do, the refinement of a mesh for many copies, and their joint states."""

import math
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, tensor_power
from holevo_sdp.bayes.path import Accuracy
from holevo_sdp.bayes.setting import Setting
from holevo_sdp.errors import TooLargeError
from holevo_sdp.geometry.symmetry import spin_factors
from holevo_sdp.mesh import TOLERANCE, Marking, Mesh, Result, refine

# A cell with less of the prior's mass cannot move a value by the tolerance, however coarse it is.
_NEGLIGIBLE_MASS = 1e-14

# Cells below this share of the prior's spread are fine already, and wait until the others have caught up.
_FINE_CELL = 2e-3


def state_errors(accuracy: Accuracy, copies: Array, values: Array, variance: float) -> Array:
    """(C,): how far the errors of the states can move mean square errors with these `values`.

    Each copy is not what it seems with a chance of about that error, and at worst the estimate is then a guess. The
    errors of kets only turn them, and so add up more slowly.
    """
    growth = np.sqrt(copies) if accuracy.is_pure else copies
    return accuracy.error * (growth * values + variance)


class Level(NamedTuple, Generic[Result]):
    """After so many `halvings`: the `values` (C,), their last `change`, and the `details` that came with them."""

    halvings: int
    values: Array
    change: Array
    details: Result


def converged(
    setting: Setting, mesh: Mesh, evaluate: Callable[[Mesh], tuple[Array, Result]], most_cells: int
) -> Level[Result]:
    """Halve all cells that matter until the values that `evaluate` gives settle. The mesh is not sampled again.

    Many copies tell close points apart, so the cells that resolve one copy are too wide for them.
    """

    def mark(mesh: Mesh, before: Level[Result] | None) -> Marking[Level[Result]]:
        values, details = evaluate(mesh)
        if before is None:
            level = Level(0, values, np.full(len(values), np.inf), details)
        else:
            level = Level(before.halvings + 1, values, np.abs(values - before.values), details)
        if (level.change <= TOLERANCE * values + 4 * EPS * values.max()).all():
            return Marking(level, np.zeros(len(mesh.halves), bool))
        has_mass = mesh.integrals(setting.values(mesh).p) > _NEGLIGIBLE_MASS
        is_wide = 2 * mesh.halves[:, 0] > _FINE_CELL * setting.prior.spread / 2**level.halvings
        # With a thousand cells or more none may be wide, but the change is only known after a halving.
        marked = has_mass & is_wide if (has_mass & is_wide).any() else has_mass
        return Marking(level, marked, resampled=False)

    return refine(mesh, mark, most_cells)[1]


def require_blocks(dimension: int, copies: int, most: int, qubits: int) -> None:
    """Refuse mixed states beyond a joint dimension of `most`, or beyond so many copies of a qubit."""
    most_copies = qubits if dimension == 2 else math.log(most + 0.5, max(dimension, 2))
    if copies > max(most_copies, 1):
        raise TooLargeError(
            f"{copies} copies of a mixed state of dimension {dimension} are too many: the limit is {qubits} qubits, or "
            f"else a joint dimension of {most}. optimal_biased_bound takes any number."
        )


def block_factors(factors: Array, copies: int) -> Iterator[Array]:
    """Factors (N, d, .) of the blocks of the copies' joint state. A repeated block comes once, multiplied."""
    if factors.shape[1] != 2 or copies == 1:
        return iter([tensor_power(factors, copies)])
    return spin_factors(factors @ adjoint(factors), copies)
