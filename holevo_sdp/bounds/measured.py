"""The bound of a given measurement."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.measurement import Measurement, measurement_on
from holevo_sdp.bounds.question import Question
from holevo_sdp.models.base import threaded
from holevo_sdp.models.model import Model, povm_for, require_matrices
from holevo_sdp.models.names import Interest
from holevo_sdp.models.povm import Povm


@threaded
def measurement_bound(
    model: Model, povm: Any, weight: Any = None, *, interest: Interest = None, jacobian: Any = None
) -> Bound:
    """The classical Cramer-Rao bound of one measurement, Tr(W G F^-1 G^T), where F is its Fisher matrix.

    The result's `measurement` holds the locally unbiased estimator that attains it. `povm` is as for
    `Model.measured`, and the other arguments as for `holevo_bound`.
    """
    checked = povm_for(require_matrices(model), povm)
    question = Question.pose(model.measured(checked), weight, interest, jacobian)
    bound = question.sld_answer("Measurement")
    return replace(bound, build_measurement=partial(_measurement, model, checked, question))


def _measurement(model: Model, povm: Povm, question: Question) -> Measurement:
    return measurement_on(model, povm.effects(), classical_estimates(question))


def classical_estimates(question: Question) -> Array:
    """(B, M, K): the best estimator from the outcomes of a classical model."""
    estimates = question.state.diagonals(*question.solution(question.target.jacobian)).mT
    estimates[question.undetermined.any(1)] = np.nan
    return estimates
