"""What remains of the wanted parameters' scores once the nuisance parameters have imitated all they can."""

import numpy as np

from holevo_sdp.arrays import Array, adjoint
from holevo_sdp.geometry.metric import Metric
from holevo_sdp.geometry.spectral import spectral_form


def effective(metric: Metric, wanted: list[int]) -> tuple[Metric, Array]:
    """The effective scores, and their coefficients (B, K, p) in all the parameters' scores."""
    own, (points, count) = metric.select(wanted), metric.scores.shape[:2]
    coefficients = np.tile(np.eye(count, dtype=metric.scores.dtype)[wanted], (points, 1, 1))
    others = [index for index in range(count) if index not in wanted]
    if not others:
        return own, coefficients
    nuisance = metric.select(others)
    form = spectral_form(nuisance)
    # Poles weigh infinitely, so they are cancelled first, whatever that does to the scores.
    singular = form.directions.singular
    shift = own.kernel.poles @ adjoint(singular @ nuisance.kernel.poles) @ singular
    scores = own.scores - shift @ nuisance.scores if singular.size else own.scores
    imitated = scores @ adjoint(form.scores)
    coefficients[..., others] = -shift - imitated @ form.transform
    kernel = own.kernel._replace(
        poles=own.kernel.poles - shift @ nuisance.kernel.poles,
        limits=own.kernel.limits + np.vecdot(np.abs(shift), nuisance.kernel.limits[:, None]),
    )
    return own._replace(scores=scores - imitated @ form.scores, kernel=kernel), coefficients
