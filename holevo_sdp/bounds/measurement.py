"""A measurement with its estimator."""

from dataclasses import dataclass

import numpy as np

from holevo_sdp.arrays import Array, read_only, shaped
from holevo_sdp.models.born import probabilities
from holevo_sdp.models.model import Model, as_one_copy
from holevo_sdp.models.povm import Povm


@dataclass(frozen=True, eq=False, repr=False)
class Measurement:
    """A POVM and a locally unbiased estimator. For a batch, its axes come first and unused effects are zero.

    Attributes:
        effects: (M, n, n), positive and summing to the identity.
        estimates: (M, K), what to add to the wanted quantities' present values on each outcome. Average over shots.
        probabilities: (M,), of the outcomes at this point.
        covariance: (K, K), of the estimates for one shot.

    Where the bound is infinite, the estimates and their covariance are NaN.
    """

    effects: Array
    estimates: Array
    probabilities: Array
    covariance: Array

    def __repr__(self) -> str:
        *batch, outcomes, dimension, _ = self.effects.shape
        shape = f", batch_shape={tuple(batch)}" if batch else ""
        return f"Measurement(outcomes={outcomes}, dimension={dimension}, quantities={self.estimates.shape[-1]}{shape})"


def measurement_on(model: Model, effects: Array, estimates: Array) -> Measurement:
    """From `effects` (B or 1, M, n, n) and `estimates` (B, M, K) over the flattened batch."""
    chances = np.maximum(probabilities(as_one_copy(model), Povm(effects))[0], 0)
    covariance = estimates.mT * chances[:, None] @ estimates
    parts = np.broadcast_to(effects, (len(estimates), *effects.shape[1:])), estimates, chances, covariance
    return Measurement(*(read_only(shaped(part, model.batch_shape)) for part in parts))
