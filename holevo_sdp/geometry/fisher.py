"""Fisher information matrices."""

import numpy as np

from holevo_sdp.arrays import Array, adjoint, norm, shaped
from holevo_sdp.geometry.effective import effective
from holevo_sdp.geometry.metric import metric_of
from holevo_sdp.models.base import AnyModel, state_of, threaded
from holevo_sdp.models.names import Interest, parameter_indices
from holevo_sdp.models.precision import Kernel


@threaded
def fisher_information(model: AnyModel, kind: str = "sld", *, interest: Interest = None) -> Array:
    """The quantum Fisher information matrix, (..., K, K).

    Args:
        model: the state and its derivatives D_j.
        kind: "sld" for the real matrix Re tr(rho L_i L_j), where D_j = (rho L_j + L_j rho)/2, or "rld" for
            the complex matrix tr(D_i rho^-1 D_j). For probabilities both are the classical matrix.
        interest: names or indices of K parameters. The result is then the partial information
            J_II - J_IN J_NN^+ J_NI, which is what remains when the other parameters are unknown.

    An entry that diverges is infinite: the SLD's where the rank changes, and the RLD's also where a
    derivative leaves the support of the state.
    """
    metric = metric_of(state_of(model), kind)
    if interest is not None:
        metric, _ = effective(metric, parameter_indices(model.names, interest))
    matrix: Array = (metric.scores @ adjoint(metric.scores)).astype(float if kind == "sld" else complex)
    if metric.kernel.poles.size:
        _mark_divergences(matrix, metric.kernel)
    return shaped(matrix, model.batch_shape)


def _mark_divergences(matrix: Array, kernel: Kernel) -> None:
    sizes = norm(kernel.poles)
    poles = kernel.poles * (sizes > kernel.limits)[..., None]
    residues = (poles @ adjoint(poles)).astype(matrix.dtype)
    noise = sizes[:, None] * kernel.limits[..., None]
    noise = np.maximum(noise, noise.mT)
    for part in (np.real, np.imag)[: 1 + np.iscomplexobj(matrix)]:
        np.copyto(part(matrix), np.copysign(np.inf, part(residues)), where=np.abs(part(residues)) > noise)
