"""The two bounds that follow from a Fisher matrix."""

from typing import Any

from holevo_sdp.arrays import adjoint, flatten, squared_norm, trace_norm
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
    root = question.target.matrix @ spectral_form(rld_metric(question.model.modes)).transform.mT
    value = squared_norm(flatten(root)) + trace_norm(1j * (root @ adjoint(root)).imag)
    return question.answer("RLD", "closed form", value, value)
