"""A measurement with its estimator."""

from dataclasses import dataclass

import numpy as np

from holevo_sdp.arrays import Array, read_only, shaped
from holevo_sdp.models.born import probabilities
from holevo_sdp.models.model import Model, as_one_copy
from holevo_sdp.models.povm import Povm


@dataclass(frozen=True, eq=False, repr=False)
class Measurement:
    """A POVM with a locally unbiased estimator, as found in `Bound.measurement`.

    It can be passed wherever a `povm` is asked for. For a batch, its axes come first and unused effects are zero.
    Where the bound is infinite, the estimates and their covariance are NaN.

    Attributes
    ----------
    effects : ndarray
        E_m, (M, n, n), positive and summing to the identity.
    estimates : ndarray
        x_m, (M, K): what to add to the wanted quantities' present values on outcome m. Average it over the shots.
    probabilities : ndarray
        p_m = tr(rho E_m), (M,).
    covariance : ndarray
        sum_m p_m x_m x_m^T, (K, K): that of the estimates for one shot.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> best = hs.measurement_bound(model, [[1, 0], [0, 1]], interest="z").measurement
    >>> print(best.probabilities.round(4), best.estimates[:, 0].round(4))  # (1 +- z)/2 and +-1 - z
    [0.8 0.2] [ 0.4 -1.6]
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
