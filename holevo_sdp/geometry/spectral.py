"""The whitened spectral form, against which every bound is written."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, from_spectrum, norm, reciprocal, some
from holevo_sdp.geometry.directions import Directions, pole_leaks, sort_directions
from holevo_sdp.geometry.metric import DEPENDENCE, SCORE_ROUNDING, Metric
from holevo_sdp.models.precision import SAFETY

# A pass works from the Gram matrix, and so removes a factor of at most 1e8 from the condition number.
_MOST_PASSES = 8

# One pass is accurate to rounding if no eigenvalue of the scores' correlation matrix is smaller.
_WELL_CONDITIONED = 1e-2

# A smaller eigenvalue of that matrix may be its own rounding.
_INDEPENDENT = 1e4 * EPS

# With less whitened noise than this, `sort_directions` would find nothing hidden.
_CLEAR = SCORE_ROUNDING / DEPENDENCE / SAFETY


class SpectralForm(NamedTuple):
    """A model in the q combinations of its parameters that make a Fisher matrix the identity.

    Attributes:
        transform: (B, q, p), those combinations.
        scores: (B, q, m), their orthonormal scores.
        noise: (B,), an upper estimate of the norm of those scores' errors.
        rounding: how far they may be from orthonormal.

    A point with fewer regular directions than the rest of its batch has zero rows in the first two.
    """

    transform: Array
    scores: Array
    noise: Array
    rounding: float
    directions: Directions
    metric: Metric


class _Whitening(NamedTuple):
    """A `matrix` that makes some rows orthonormal, their `sizes`, and the `least` eigenvalue of their correlations."""

    matrix: Array
    sizes: Array
    least: float

    @property
    def rounding(self) -> float:
        return SCORE_ROUNDING * self.matrix.shape[-1] / max(self.least, EPS)


def spectral_form(metric: Metric) -> SpectralForm:
    scores, whitening = metric.scores, _whitening(metric.scores)
    error_norms = metric.error_norms(whitening.sizes)
    noise = _whitened_noise(whitening.matrix, error_norms)
    is_clear = whitening.least > _INDEPENDENT and noise.max() < _CLEAR and not some(whitening.sizes == 0)
    if is_clear and not metric.kernel.poles.size:  # this spares most models the SVD
        directions = Directions.all_regular(*error_norms.shape)
        transform = whitening.matrix
        if whitening.least > _WELL_CONDITIONED:
            return SpectralForm(transform, transform @ scores, noise, whitening.rounding, directions, metric)
    else:
        directions = sort_directions(metric)
        is_used = directions.regular.any((0, 2))
        transform = directions.regular[:, is_used] if is_used.any() else directions.regular[:, :1]
        if directions.singular.size:
            error_norms = error_norms + norm(np.asarray(pole_leaks(metric, directions.singular)))

    scores = transform @ scores
    for _ in range(_MOST_PASSES):
        whitening = _whitening(scores)
        transform, scores = whitening.matrix @ transform, whitening.matrix @ scores
        if whitening.least > _WELL_CONDITIONED:
            break
    return SpectralForm(
        transform, scores, _whitened_noise(transform, error_norms), whitening.rounding, directions, metric
    )


def _whitened_noise(transform: Array, error_norms: Array) -> Array:
    return norm(np.vecdot(np.abs(transform), error_norms[:, None]))


def _whitening(rows: Array) -> _Whitening:
    """Rows that are zero stay so."""
    gram = rows @ adjoint(rows)
    count = gram.shape[-1]
    sizes = np.sqrt(gram.diagonal(axis1=1, axis2=2).real)
    scales = reciprocal(sizes)
    correlation = gram * scales[:, None] * scales[..., None]
    flatten(correlation)[:, :: count + 1] = 1
    values, vectors = np.linalg.eigh(correlation)
    root = from_spectrum(np.maximum(values, count * EPS) ** -0.5, vectors)
    return _Whitening(root * scales[:, None] * (scales > 0)[..., None], sizes, float(values[:, 0].min()))
