"""The whitened spectral form, against which every bound is written."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, from_spectrum, real_view, reciprocal
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.directions import Directions, sort_directions
from holevo_sdp.models.modes import Modes


class Metric(NamedTuple):
    """A Fisher matrix in factored form: scores scores^H + infinity x poles poles^H.

    scores: (B, p, m). poles: (B, p, f), with noise of norm `pole_errors` (B, p).
    entries: (B, p, m), the scores before their division by eigenvalues, with noise of norm `errors`.
    """

    scores: Array
    entries: Array
    errors: Array
    poles: Array
    pole_errors: Array

    def select(self, parameters: list[int]) -> "Metric":
        first, last = parameters[0], parameters[-1]
        chosen = slice(first, last + 1) if parameters == list(range(first, last + 1)) else parameters  # no copy
        return Metric(*(part[:, chosen] for part in self))


class SpectralForm(NamedTuple):
    """A model in the q combinations of its parameters that make a Fisher matrix the identity.

    transform: (B, q, p), those combinations. scores: (B, q, m), their orthonormal scores.
    A point with fewer regular directions than the rest of its batch has zero rows in both.
    """

    transform: Array
    scores: Array
    directions: Directions


def sld_metric(modes: Modes) -> Metric:
    """The scores are V, with each complex amplitude as two real numbers."""
    kernel = modes.kernel
    return Metric(real_view(modes.amplitudes), real_view(modes.entries), modes.errors, kernel.blocks, kernel.errors)


def rld_metric(modes: Modes, faint: Array | float = 0) -> Metric:
    """A mode has weight 1/(1 - t) and its conjugate 1/(1 + t), so a pure mode is a pole.

    A part of a pole that cannot be told from noise counts as if its 1 - t were `faint`, or by default not at all.
    """
    if (modes.mixedness == 1).all() and np.isrealobj(modes.entries):
        return sld_metric(modes)
    entries, pure = np.concatenate([modes.entries, modes.entries.conj()], axis=2), modes.mixedness == 0
    weights = reciprocal(2 * np.concatenate([np.where(pure, faint, modes.mixedness), 2 - modes.mixedness], axis=1))
    scores = entries * (np.tile(modes.gains, 2) * np.sqrt(weights))[:, None]
    anywhere = pure.any(0)
    couplings = modes.entries[..., anywhere] * pure[:, None, anywhere]
    poles = np.concatenate([couplings, modes.kernel.blocks], axis=2)
    return Metric(scores, entries, modes.errors, poles, modes.kernel.coupling_errors)


def metric_of(modes: Modes, kind: str) -> Metric:
    metrics = {"sld": sld_metric, "rld": rld_metric}
    if kind not in metrics:
        raise ModelError(f"kind is {kind!r}, but must be one of {list(metrics)}.")
    return metrics[kind](modes)


def spectral_form(metric: Metric) -> SpectralForm:
    directions = sort_directions(metric.entries, metric.errors, metric.poles, metric.pole_errors)
    transform, scores = directions.regular, metric.scores
    if directions.hidden.size:
        used = transform.any((0, 2))
        transform = transform[:, used] if used.any() else transform[:, :1]
        scores = transform @ scores
    # A pass works from the Gram matrix, and so removes a factor of at most 1e8 from the condition number.
    for _ in range(4):
        whitening, is_accurate = _whitening(scores)
        transform, scores = whitening @ transform, whitening @ scores
        if is_accurate:
            break
    return SpectralForm(transform, scores, directions)


def _whitening(rows: Array) -> tuple[Array, bool]:
    """A matrix that makes the nonzero `rows` orthonormal, and whether it does so to rounding."""
    gram = rows @ adjoint(rows)
    count = gram.shape[-1]
    scales = reciprocal(np.sqrt(gram.diagonal(axis1=1, axis2=2).real))
    correlation = gram * scales[:, None] * scales[..., None]
    flatten(correlation)[:, :: count + 1] = 1
    values, vectors = np.linalg.eigh(correlation)
    whitening = from_spectrum(np.maximum(values, count * EPS) ** -0.5, vectors)
    return whitening * scales[:, None] * (scales > 0)[..., None], bool(values[:, 0].min() > 1e-2)
