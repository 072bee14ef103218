"""The SLD and RLD Fisher matrices in factored form, with the errors of the factors."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, norm, real_view, reciprocal, some
from holevo_sdp.errors import ModelError
from holevo_sdp.models.modes import Geometry
from holevo_sdp.models.precision import SAFETY, Kernel, Precision

# A score has been through about this many roundings, those of its input and of the whitening included.
SCORE_ROUNDING = 2 * EPS

# Even exact derivatives have been through some hundred operations, and so are parallel only to this share.
DEPENDENCE = 100 * EPS


class Metric(NamedTuple):
    """The Fisher matrix scores scores^H + infinity x poles poles^H, where the poles are those of the `kernel`.

    Attributes:
        scores: (B, p, m).
        errors: (B, p, .), those of the scores beyond their rounding.
        gains: (B, .), what each score is of its entry in the derivative.
        falls, rises: (B, .), by what share of itself the level that divides each squared score could be off.

    The last axes of all but the first may be shorter than m. Each entry then stands for several neighbours.
    """

    scores: Array
    errors: Array
    gains: Array
    falls: Array
    rises: Array
    kernel: Kernel
    precision: Precision

    def select(self, parameters: list[int]) -> "Metric":
        first, last = parameters[0], parameters[-1]
        chosen = slice(first, last + 1) if parameters == list(range(first, last + 1)) else parameters  # no copy
        kernel, precision = self.kernel, self.precision
        return self._replace(
            scores=self.scores[:, chosen],
            errors=self.errors[:, chosen],
            kernel=Kernel(kernel.poles[:, chosen], kernel.levels, *(norms[:, chosen] for norms in kernel[2:])),
            precision=Precision(precision.state, *(norms[:, chosen] for norms in precision[1:])),
        )

    def per_score(self, values: Array) -> Array:
        """One of the shorter arrays with an entry for each score."""
        repeats = self.scores.shape[-1] // values.shape[-1]
        return values if repeats == 1 else values.repeat(repeats, axis=-1)

    def entry_errors(self) -> Array:
        """(B, p, m): the whole error of each score."""
        return SCORE_ROUNDING * np.abs(self.scores) + self.per_score(self.errors)

    def error_norms(self, sizes: Array) -> Array:
        """(B, p): the norms of those errors, or a little more, for scores whose norms are `sizes`."""
        repeats = self.scores.shape[-1] // self.errors.shape[-1]
        return SCORE_ROUNDING * sizes + repeats**0.5 * norm(self.errors)


def sld_metric(state: Geometry) -> Metric:
    """The scores are V, with each complex amplitude as two real numbers."""
    modes = state.modes
    return Metric(
        real_view(modes.amplitudes), modes.errors, modes.gains, modes.falls, modes.rises, state.kernel, state.precision
    )


def rld_metric(state: Geometry) -> Metric:
    """A mode has the weight 1/(1 - t) and its conjugate 1/(1 + t), so a pure mode is a pole.

    What is left of such a pole once it counts as zero can yet carry information beside a faint level. It is kept, as if
    its 1 - t were as large as the errors: then true noise changes the bound by no more than its own size.
    """
    modes, kernel, precision = state.modes, state.kernel, state.precision
    if (modes.mixedness == 1).all() and np.isrealobj(modes.amplitudes):
        return sld_metric(state)
    is_pure, mixedness = modes.mixedness == 0, modes.mixedness
    if some(is_pure):
        noise = (precision.derivatives * reciprocal(precision.sizes)).max(1, keepdims=True)
        doubtful = np.clip(np.maximum(noise, SAFETY * modes.mixedness_errors), EPS**0.5, 1)
        mixedness = np.where(is_pure, doubtful, mixedness)
        kernel = _with_couplings(state, is_pure)
    weights = (2 * np.concatenate([mixedness, 2 - modes.mixedness], axis=1))[:, None] ** -0.5
    smaller_rises = modes.mixedness_errors * reciprocal(modes.mixedness) + modes.rises
    errors = modes.errors if modes.errors.shape[-1] == 1 else np.concatenate([modes.errors, modes.errors], axis=2)
    return Metric(
        scores=np.concatenate([modes.amplitudes, modes.amplitudes.conj()], axis=2) * weights,
        errors=errors * weights,
        gains=np.concatenate([modes.gains, modes.gains], axis=1) * weights[:, 0],
        falls=np.concatenate([np.minimum(smaller_rises, 1 / SAFETY), modes.falls], axis=1),
        rises=np.concatenate([smaller_rises, modes.rises], axis=1),
        kernel=kernel,
        precision=precision,
    )


def _with_couplings(state: Geometry, is_pure: Array) -> Kernel:
    """The state's kernel, with the entries of the pure modes as further poles."""
    modes, kernel, precision = state.modes, state.kernel, state.precision
    is_ever_pure = is_pure.any(0)
    to_entries = reciprocal(modes.gains[:, is_ever_pure]) * is_pure[:, is_ever_pure]
    couplings = modes.amplitudes[..., is_ever_pure] * to_entries[:, None]
    levels = 2 * modes.mixedness_errors[:, is_ever_pure] * to_entries**2
    errors = np.maximum(np.maximum(kernel.errors, kernel.coupling_errors), precision.derivatives)
    return kernel._replace(
        poles=np.concatenate([couplings, kernel.poles], axis=2),
        levels=np.concatenate([levels, kernel.levels], axis=1),
        errors=errors,
        limits=np.maximum(kernel.limits, SAFETY * errors + DEPENDENCE * precision.sizes),
    )


def metric_of(state: Geometry, kind: str) -> Metric:
    metrics = {"sld": sld_metric, "rld": rld_metric}
    if kind not in metrics:
        raise ModelError(f"kind is {kind!r}, but must be one of {list(metrics)}.")
    return metrics[kind](state)
