"""What a result says about its model: why it is infinite or wide, and what would help."""

import numpy as np

from holevo_sdp.arrays import Array, some
from holevo_sdp.geometry.spectral import SpectralForm
from holevo_sdp.geometry.target import Target
from holevo_sdp.geometry.uncertainty import maybe_zero

# Whatever the tolerance, the model's errors get no note while they leave six digits.
QUIET_GAP = 1e-6

_RANK_CHANGES = (
    "The rank of the state changes here, as far as its errors let one tell. For the lower end, directions that leave "
    "its support count as known exactly, which is the limit from inside."
)

_RANK_IN_DOUBT = (
    "A small part of a derivative lies inside the kernel of the state. The lower end reads that as a change of rank, "
    "and the upper end as an error of differentiation. Let Family differentiate the state, or declare the error with "
    "atol."
)

_MAY_BE_ZERO = (
    "The derivative along {0!r} is as small as a rounded zero, and the bracket covers both readings. If it is zero, "
    "use model.fix({0!r}); if it is real, give that parameter a larger unit."
)

_REMEDY = (
    "Exact derivatives, more digits or a solver's tighter tolerances narrow it. So does a basis in which faint levels "
    "are small entries, or Model.from_probabilities or from_factor."
)


def model_notes(names: tuple[str, ...], form: SpectralForm, target: Target, lost: Array, is_infinite: Array) -> Array:
    """(B,): what holds whatever the bound. The wanted quantities that are `lost` (B, K) see a hidden direction."""
    kernel, notes = form.metric.kernel, np.full(len(lost), "", object)
    if kernel.poles.size:
        changes_rank = form.directions.singular.any((1, 2))
        notes[changes_rank] = _RANK_CHANGES
        notes[changes_rank & np.isinf(kernel.levels).any(1)] = _RANK_IN_DOUBT
    if form.directions.hidden.size:
        for point in np.flatnonzero(lost.any(1)).tolist():
            labels = ", ".join(target.labels[row] for row in np.flatnonzero(lost[point]))
            notes[point] = _undetermined(labels) if is_infinite[point] else _unresolved(labels)
    if some(is_doubtful := maybe_zero(form.metric, target)):
        for point, index in np.argwhere(is_doubtful & form.transform.any(1)).tolist():
            notes[point] = f"{notes[point]} {_MAY_BE_ZERO.format(names[index])}".strip()
    return notes


def wide_note(lower: float, upper: float) -> str:
    """For a bracket that the model's errors have made wider than was asked for."""
    width = f"a relative width of {upper / lower - 1:.1e}" if lower > 0 and upper < np.inf else "this width"
    return (
        f"The model's own errors give the bracket {width}: the bound rests on a faint level or on nearly parallel "
        f"derivatives, or the input is noisy. {_REMEDY}"
    )


def _undetermined(labels: str) -> str:
    return (
        f"The state does not determine {labels}: some change of the parameters alters that, and leaves the state the "
        "same to first order."
    )


def _unresolved(labels: str) -> str:
    return (
        f"The state does not determine {labels}, as far as its errors let one tell: some change of the parameters "
        f"alters that, and moves the state by less than those. So the bracket has no upper end. {_REMEDY}"
    )
