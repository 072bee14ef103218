"""A measurement with its estimator."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from holevo_sdp.arrays import Array, read_only
from holevo_sdp.models.model import Model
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

    @classmethod
    def on(cls, model: Model, effects: Array, estimates: Array) -> Self:
        """Internal: from arrays over the flattened batch."""
        probabilities = np.maximum(Povm(effects).means(model.state.matrices()[0][:, None])[:, 0], 0)
        covariance = estimates.mT * probabilities[:, None] @ estimates
        parts = np.broadcast_to(effects, (len(estimates), *effects.shape[1:])), estimates, probabilities, covariance
        return cls(*(read_only(model.shaped(part)) for part in parts))

    def __repr__(self) -> str:
        *batch, outcomes, dimension, _ = self.effects.shape
        shape = f", batch_shape={tuple(batch)}" if batch else ""
        return f"Measurement(outcomes={outcomes}, dimension={dimension}, quantities={self.estimates.shape[-1]}{shape})"
