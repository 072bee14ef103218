"""The two bounds that follow from a Fisher matrix."""

from typing import Any

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, squared_norm, trace_norm
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.question import Question
from holevo_sdp.geometry.spectral import rld_metric, spectral_form
from holevo_sdp.models.base import BaseModel
from holevo_sdp.models.names import Interest


def sld_bound(model: BaseModel, weight: Any = None, *, interest: Interest = None, jacobian: Any = None) -> Bound:
    """The SLD Cramer-Rao bound, Tr(W G J^-1 G^T), where J is the SLD Fisher matrix and G the Jacobian.

    It ignores that the best measurements of different quantities may be incompatible, so it is attained
    only where it equals `holevo_bound`, which also describes the arguments.
    """
    return sld(Question.pose(model, weight, interest, jacobian))


def rld_bound(model: BaseModel, weight: Any = None, *, interest: Interest = None, jacobian: Any = None) -> Bound:
    """The RLD Cramer-Rao bound, Tr(W Re Z) + |sqrt(W) Im Z sqrt(W)|_1 with Z = G J^-1 G^T.

    J is the RLD Fisher matrix. For a singular state, J^-1 is its limit: zero on the complex directions
    in which J diverges. The arguments are those of `holevo_bound`.
    """
    return rld(Question.pose(model, weight, interest, jacobian))


def sld(question: Question) -> Bound:
    value = question.sld_cost
    return question.answer("SLD", "closed form", value, value, observables=question.observables)


def rld(question: Question) -> Bound:
    metric = rld_metric(question.model.modes, _mixedness_of_faint_poles(question))
    root = question.target.matrix @ spectral_form(metric).transform.mT
    value = squared_norm(flatten(root)) + trace_norm(1j * (root @ adjoint(root)).imag)
    return question.answer("RLD", "closed form", value, value)


def _mixedness_of_faint_poles(question: Question) -> Array:
    """(B, M): the 1 - t at which a coupling to the kernel counts, where it is as small as noise.

    Beside a tiny eigenvalue it can yet carry information, and dropping it would lift the bound above Holevo's.
    At a mixedness of its own size, true noise changes the bound by no more than that size.
    """
    modes = question.model.modes
    noise = modes.relative_errors.max(1, keepdims=True)
    # A mode near the noise level that carries next to nothing, as at the cut of a thermal tail, only seems pure.
    is_idle = squared_norm(question.form.scores.view(modes.entries.dtype).mT) < 1e-6
    is_near_noise = noise * modes.gains**2 > 0.1
    return np.where(is_idle & is_near_noise, 1, np.clip(noise, EPS**0.5, 1))
