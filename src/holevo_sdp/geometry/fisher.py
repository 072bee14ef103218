"""Fisher information matrices."""

from collections.abc import Callable

import numpy as np

from holevo_sdp.arrays import Array, adjoint, norm
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.spectral import Metric, rld_metric, sld_metric, spectral_form
from holevo_sdp.models.base import BaseModel, require_model
from holevo_sdp.models.modes import Modes
from holevo_sdp.models.names import Interest, parameter_indices

_METRICS: dict[str, tuple[Callable[[Modes], Metric], type]] = {
    "sld": (sld_metric, float),
    "rld": (rld_metric, complex),
}


def fisher_information(model: BaseModel, kind: str = "sld", *, interest: Interest = None) -> Array:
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
    if kind not in _METRICS:
        raise ModelError(f"kind is {kind!r}, but must be one of {list(_METRICS)}.")
    make_metric, number_type = _METRICS[kind]
    metric = make_metric(require_model(model).modes)
    if interest is not None:
        metric = _effective(metric, parameter_indices(model.names, interest))
    matrix: Array = (metric.scores @ adjoint(metric.scores)).astype(number_type)
    if metric.poles.size:
        _mark_divergences(matrix, metric)
    return matrix.reshape(model.batch_shape + matrix.shape[1:])


def _effective(metric: Metric, wanted: list[int]) -> Metric:
    """The wanted parameters' scores, less all that the other parameters can imitate."""
    own = metric.select(wanted)
    others = [index for index in range(metric.errors.shape[1]) if index not in wanted]
    if not others:
        return own
    nuisance = metric.select(others)
    form = spectral_form(nuisance)
    # Poles weigh infinitely, so they are cancelled first, whatever that does to the scores.
    singular = form.directions.singular
    shift = own.poles @ adjoint(singular @ nuisance.poles) @ singular
    scores = own.scores - shift @ nuisance.scores if singular.size else own.scores
    return own._replace(
        scores=scores - scores @ adjoint(form.scores) @ form.scores,
        poles=own.poles - shift @ nuisance.poles,
        pole_errors=own.pole_errors + np.vecdot(np.abs(shift), nuisance.pole_errors[:, None]),
    )


def _mark_divergences(matrix: Array, metric: Metric) -> None:
    sizes = norm(metric.poles)
    poles = metric.poles * (sizes > metric.pole_errors)[..., None]
    residues = (poles @ adjoint(poles)).astype(matrix.dtype)
    noise = sizes[:, None] * metric.pole_errors[..., None]
    noise = np.maximum(noise, noise.mT)
    for part in (np.real, np.imag)[: 1 + np.iscomplexobj(matrix)]:
        np.copyto(part(matrix), np.copysign(np.inf, part(residues)), where=np.abs(part(residues)) > noise)
