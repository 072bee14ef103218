"""The two bounds that follow from a Fisher matrix."""

import numpy as np

from holevo_sdp.arrays import Array, adjoint, anywhere, flatten, norm, squared_norm, trace_norm
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends
from holevo_sdp.geometry.metric import DEPENDENCE, rld_metric
from holevo_sdp.geometry.spectral import SpectralForm, spectral_form
from holevo_sdp.geometry.target import Target, Weight
from holevo_sdp.geometry.uncertainty import cost_range, maybe_zero
from holevo_sdp.models.base import AnyModel, state_of, threaded
from holevo_sdp.models.inputs import Matrix
from holevo_sdp.models.names import Interest
from holevo_sdp.models.precision import SAFETY


@threaded
def sld_bound(
    model: AnyModel, weight: Weight = None, *, interest: Interest = None, jacobian: Matrix | None = None
) -> Bound:
    """The SLD Cramer-Rao bound on Tr(W Cov) for one use of the model.

    With the symmetric logarithmic derivatives L_j, which solve D_j = (rho L_j + L_j rho)/2, it is

        Tr(W A J^-1 A^T),    J_ij = Re tr(rho L_i L_j).

    It ignores that the best measurements of different quantities may be incompatible. So it is attained only where it
    equals the Holevo bound, as it does for one wanted quantity.

    Parameters
    ----------
    model : Model or GaussianModel
        The state rho and its derivatives D_j along p parameters, at one point or a batch of points.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), one for each point (..., K, K), the diagonal (K,), or a dict from
        each wanted parameter's name to a number. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance. The name of a vector
        parameter stands for all its entries.
    jacobian : array_like, optional
        A, (K, p) or (..., K, p): the derivatives of K wanted functions of the parameters, in place of `interest`.
        By default A is the rows of the identity that `interest` picks.

    Returns
    -------
    Bound
        The closed form, in a bracket that covers the model's errors, and for a `Model` its `observables`. It is
        infinite if the state does not determine a wanted quantity; a singular J alone does not make it so.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> round(hs.sld_bound(model), 4)  # 3 - z^2
    2.64
    >>> round(hs.sld_bound(model, jacobian=[[0, 0, 2]]), 4)  # for the quantity 2 z: 4 (1 - z^2)
    2.56
    """
    return sld(Question.pose(model, weight, interest, jacobian))


@threaded
def rld_bound(
    model: AnyModel, weight: Weight = None, *, interest: Interest = None, jacobian: Matrix | None = None
) -> Bound:
    """The RLD Cramer-Rao bound on Tr(W Cov) for one use of the model.

    With the trace norm |.|_1 it is

        Tr(W Re Z) + |sqrt(W) Im Z sqrt(W)|_1,    Z = A J^-1 A^T,    J_ij = tr(D_i rho^-1 D_j).

    For a singular state, J^-1 is its limit: zero on the complex directions in which J diverges. The bound is attained
    only where it equals the Holevo bound, as in full tomography.

    Parameters
    ----------
    model : Model or GaussianModel
        The state rho and its derivatives D_j along p parameters, at one point or a batch of points.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), one for each point (..., K, K), the diagonal (K,), or a dict from
        each wanted parameter's name to a number. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance. The name of a vector
        parameter stands for all its entries.
    jacobian : array_like, optional
        A, (K, p) or (..., K, p): the derivatives of K wanted functions of the parameters, in place of `interest`.
        By default A is the rows of the identity that `interest` picks.

    Returns
    -------
    Bound
        The closed form, in a bracket that covers the model's errors. It has no `observables`, and is infinite if the
        state does not determine a wanted quantity.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> round(hs.rld_bound(model), 4)  # 3 - z^2 + 2 z
    3.84
    """
    return rld(Question.pose(model, weight, interest, jacobian))


def sld(question: Question) -> Bound:
    return question.sld_answer("SLD", question.observables)


def rld(question: Question) -> Bound:
    form = spectral_form(rld_metric(state_of(question.model)))
    is_lost = anywhere(question.undetermined | question.target.undetermined(form.directions), 1)
    value, lower, upper = _rld_bracket(form, question.target, is_lost)
    lower = np.minimum(lower, _with_every_pole(form, question.target))
    lower = np.where(maybe_zero(form.metric, question.target).any(1), 0, lower)
    # Its own errors aside, it is never above the Holevo bound, and so never above twice the SLD bound.
    upper = np.minimum(upper, 2 * question.costs.total()[1])
    return question.answer("RLD", "closed form", Ends(value, value), Ends(lower, upper))


def _rld_bracket(form: SpectralForm, target: Target, is_lost: Array) -> tuple[Array, Array, Array]:
    """The value for the model as given, and the ends that its errors allow."""
    root = target.matrix @ form.transform.mT
    value = squared_norm(flatten(root)) + trace_norm(1j * (root @ adjoint(root)).imag)
    return value, *cost_range(form, target, root, is_lost).around_joint(value, value)


def _with_every_pole(form: SpectralForm, target: Target) -> Array | float:
    """(B,): a lower end for the reading in which each coupling to the kernel that exceeds its error is real.

    However weak, such a coupling makes the RLD information infinite. Where there is none, this end is infinite.
    """
    kernel = form.metric.kernel
    if not kernel.poles.size:
        return np.inf
    limits = SAFETY * kernel.errors + DEPENDENCE * form.metric.precision.sizes
    is_left = (norm(form.transform @ kernel.poles) > np.vecdot(np.abs(form.transform), limits[:, None])).any(1)
    if not is_left.any():
        return np.inf
    strict = spectral_form(form.metric._replace(kernel=kernel._replace(limits=limits)))
    return np.where(is_left, _rld_bracket(strict, target, np.zeros_like(is_left))[1], np.inf)
