"""The logarithmic derivatives."""

from typing import Literal

import numpy as np

from holevo_sdp.arrays import Array, norm, reciprocal, shaped
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.effective import effective
from holevo_sdp.geometry.metric import metric_of
from holevo_sdp.models.base import state_of, threaded
from holevo_sdp.models.checks import place
from holevo_sdp.models.inputs import require_size
from holevo_sdp.models.model import Model, is_classical, require_dense, require_matrices
from holevo_sdp.models.names import Interest, parameter_indices


@threaded
def scores(model: Model, kind: Literal["sld", "rld"] = "sld", *, interest: Interest = None) -> Array:
    """The score operators of a model, which are the logarithmic derivatives of its state.

    They solve

        SLD:  D_j = (rho L_j + L_j rho)/2,  with L_j Hermitian,
        RLD:  D_j = rho R_j.

    What these equations leave free, in the kernel of rho, is zero.

    Parameters
    ----------
    model : Model
        The state rho of dimension n and its derivatives D_j along p parameters, at one point or a batch of points.
    kind : {"sld", "rld"}
        Which scores.
    interest : str, int or list of them, optional
        K parameters, by name or index, or a vector parameter's name. The result is then their effective scores, which
        are orthogonal to every nuisance score and have the partial information as their Gram matrix. By default all.

    Returns
    -------
    ndarray
        The operators (..., K, n, n). For a model of probabilities, d log p of each outcome, (..., K, n).

    Raises
    ------
    ModelError
        If a score does not exist, which is where the Fisher information of that kind is infinite.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> print(hs.scores(model)[2].diagonal().real.round(4))  # 1 / (1 + z) and -1 / (1 - z)
    [ 0.625 -2.5  ]
    """
    state, wanted = state_of(require_matrices(model)), parameter_indices(model.names, interest)
    modes, batch = state.modes, model.batch_shape
    if is_classical(model):
        require_size("The scores", (*batch, len(wanted), min(model.dimension, 2**62)), "Take fewer copies.")
    else:
        require_dense(model, "The scores", len(wanted))
    metric, coefficients = effective(metric_of(state, kind), wanted)
    if (diverges := norm(metric.kernel.poles) > metric.kernel.limits).any():
        point, row = np.argwhere(diverges)[0]
        raise ModelError(
            f"The {kind.upper()} of {model.names[wanted[row]]!r}{place(point, model.batch_shape)} does not exist: that "
            "derivative leaves the support of the state. The bounds do not need it."
        )

    if is_classical(model):
        return shaped(state.diagonals(metric.scores), batch)
    if kind == "sld":
        return shaped(state.operators(metric.scores.view(modes.amplitudes.dtype)).astype(complex, copy=False), batch)
    # R is the SLD divided by 1 + t above the diagonal and by 1 - t below it, so it is two Hermitian matrices.
    above, below = (modes.amplitudes * reciprocal(part)[:, None] / 2 for part in (2 - modes.mixedness, modes.mixedness))
    real, imaginary = coefficients.real, -coefficients.imag
    even, odd = above + below, 1j * (below - above)
    hermitian, skew = state.operators(real @ even - imaginary @ odd), state.operators(real @ odd + imaginary @ even)
    return shaped(hermitian + 1j * skew, batch)
