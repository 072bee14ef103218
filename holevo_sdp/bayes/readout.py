"""From outcomes on the blocks of the moments to a `Measurement` on the copies, with its best estimates."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, expectations, read_only, reciprocal
from holevo_sdp.bayes.moments import Moments, block_moments
from holevo_sdp.bounds.measurement import Measurement
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import require_size

# Effects that miss the identity by a smaller trace do so by rounding.
_COMPLETE = 1e-10


class Ensemble(NamedTuple):
    """At N nodes: one copy's `factors` (N, n, r), the prior's `weights`, and the wanted `f` (N, K) less an `offset`."""

    factors: Array
    weights: Array
    f: Array
    offset: Array

    @property
    def second_moments(self) -> Array:
        """E f f^T, (K, K)."""
        return self.weights * self.f.T @ self.f


def best_measurement(ensemble: Ensemble, copies: Array, root: Array) -> Measurement:
    """That of Personick's observable, for a weight whose `root` (1, K) has one row."""
    blocks = list(block_moments(*ensemble[:3], _affordable_copies(ensemble, copies, outcomes=None)))
    bras = [adjoint(np.linalg.eigh(np.tensordot(root[0], block.S, 1)).eigenvectors) for block in blocks]
    return measurement_of(ensemble, copies, blocks, bras)


def measurement_of(ensemble: Ensemble, copies: Array, blocks: list[Moments], bras: list[Array]) -> Measurement:
    """The one with these `bras` (M, d) in each block. Each outcome reports the posterior mean."""
    _affordable_copies(ensemble, copies, outcomes=sum(map(len, bras)))
    pairs = list(zip(blocks, bras, strict=True))
    effects = np.concatenate([block.effects(rows) for block, rows in pairs])
    chances = np.concatenate([np.abs(rows) ** 2 @ block.populations for block, rows in pairs])
    sums = np.concatenate([expectations(block.D, adjoint(rows)).real.T for block, rows in pairs])
    # An outcome whose chance is rounding reports the offset, and so does whatever the blocks leave of the identity.
    estimates = sums * reciprocal(chances * (chances > EPS))[:, None]
    if (rest := np.eye(effects.shape[-1]) - effects.sum(0)).trace().real > _COMPLETE:
        effects, chances = np.concatenate([effects, [rest]]), np.append(chances, 0)
        estimates = np.pad(estimates, [(0, 1), (0, 0)])
    errors = ensemble.second_moments - chances * estimates.T @ estimates
    return Measurement(*map(read_only, (effects, ensemble.offset + estimates, chances, errors)))


def _affordable_copies(ensemble: Ensemble, copies: Array, outcomes: int | None) -> int:
    """The one number of copies, if their effects fit. By default there are as many `outcomes` as dimensions."""
    if len(copies) > 1:
        raise ModelError("Each number of copies has its own measurement. Ask for one number at a time.")
    dimension = ensemble.factors.shape[1] ** min(int(copies[0]), 32)
    require_size("The effects", (outcomes or dimension, dimension, dimension), "The bound's value does not need them.")
    return int(copies[0])
