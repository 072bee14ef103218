"""The logarithmic derivatives."""

import numpy as np

from holevo_sdp.arrays import Array, norm, reciprocal
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.effective import effective
from holevo_sdp.geometry.spectral import metric_of
from holevo_sdp.models.audit import place
from holevo_sdp.models.inputs import require_size
from holevo_sdp.models.model import Model, require_matrices
from holevo_sdp.models.names import Interest, parameter_indices


def scores(model: Model, kind: str = "sld", *, interest: Interest = None) -> Array:
    """The score operators (..., K, n, n); for probabilities, the scores d log p of the outcomes, (..., K, n).

    Args:
        model: the state and its derivatives D_j.
        kind: "sld" for the Hermitian L_j with D_j = (rho L_j + L_j rho)/2, or "rld" for R_j with D_j = rho R_j.
            What these equations leave free, in the kernel of rho, is zero.
        interest: names or indices of K parameters. The result is then their effective scores, which are orthogonal
            to every nuisance score and have the partial information as their Gram matrix.

    Raises:
        ModelError: if a score does not exist, which is where `fisher_information` is infinite.
    """
    modes, wanted = require_matrices(model).modes, parameter_indices(model.names, interest)
    is_classical = model.state.eigensystem() is None
    if is_classical:
        require_size("The scores", (*model.batch_shape, len(wanted), min(model.dimension, 2**62)), "Take fewer copies.")
    else:
        model.require_dense("The scores", len(wanted))
    metric = metric_of(modes, kind)
    metric, coefficients = effective(metric, wanted)
    if (diverges := norm(metric.poles) > metric.pole_errors).any():
        point, row = np.argwhere(diverges)[0]
        raise ModelError(
            f"The {kind.upper()} of {model.names[wanted[row]]!r}{place(point, model.batch_shape)} does not exist: that "
            "derivative leaves the support of the state. The bounds do not need it."
        )

    def operators(amplitudes: Array) -> Array:
        return model.state.operators(amplitudes, np.empty((*amplitudes.shape[:2], 0)))

    if is_classical or kind == "sld":
        slds = operators(metric.scores.view(modes.entries.dtype))
        return model.shaped(slds[..., 0] if is_classical else slds)
    # R is the SLD divided by 1 + t above the diagonal and by 1 - t below it, so it is two Hermitian matrices.
    above, below = (modes.amplitudes * reciprocal(part)[:, None] / 2 for part in (2 - modes.mixedness, modes.mixedness))
    real, imaginary = coefficients.real, -coefficients.imag
    even, odd = above + below, 1j * (below - above)
    return model.shaped(operators(real @ even - imaginary @ odd) + 1j * operators(real @ odd + imaginary @ even))
