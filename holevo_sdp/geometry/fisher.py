"""Fisher information matrices."""

from typing import Literal

import numpy as np

from holevo_sdp.arrays import Array, adjoint, norm, shaped
from holevo_sdp.geometry.effective import effective
from holevo_sdp.geometry.metric import metric_of
from holevo_sdp.models.base import AnyModel, state_of, threaded
from holevo_sdp.models.names import Interest, parameter_indices
from holevo_sdp.models.precision import Kernel


@threaded
def fisher_information(model: AnyModel, kind: Literal["sld", "rld"] = "sld", *, interest: Interest = None) -> Array:
    """The quantum Fisher information matrix of a model.

    For the state rho and its derivatives D_j, the two kinds are

        SLD:  J_ij = Re tr(rho L_i L_j),  where  D_j = (rho L_j + L_j rho)/2,
        RLD:  J_ij = tr(D_i rho^-1 D_j).

    For probabilities both are the classical matrix.

    Parameters
    ----------
    model : Model or GaussianModel
        The state rho and its derivatives D_j along p parameters, at one point or a batch of points.
    kind : {"sld", "rld"}
        Which matrix.
    interest : str, int or list of them, optional
        K parameters I, by name or index, or a vector parameter's name. The result is then the partial information
        J_II - J_IN J_NN^+ J_NI, which remains when the other parameters N are unknown. By default all.

    Returns
    -------
    ndarray
        (..., K, K), real for "sld" and complex for "rld". An entry that diverges is infinite: the SLD's where the rank
        changes, and the RLD's also where a derivative leaves the support of the state.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> print(hs.fisher_information(model).diagonal().round(4))  # 1, 1 and 1 / (1 - z^2)
    [1.     1.     1.5625]
    >>> print(hs.fisher_information(hs.examples.dice.at(0.2, 0.3), interest="t1").round(4))  # 1 / (t1 (1 - t1))
    [[6.25]]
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
