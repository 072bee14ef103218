"""The bound of a given measurement."""

from dataclasses import replace
from functools import partial

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.measurement import Measurement, measurement_on
from holevo_sdp.bounds.question import Question
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.base import threaded
from holevo_sdp.models.inputs import Matrix
from holevo_sdp.models.model import Model, povm_for, require_matrices
from holevo_sdp.models.names import Interest
from holevo_sdp.models.povm import Povm, PovmLike


@threaded
def measurement_bound(
    model: Model, povm: PovmLike, weight: Weight = None, *, interest: Interest = None, jacobian: Matrix | None = None
) -> Bound:
    """The classical Cramer-Rao bound on Tr(W Cov) for one shot of a given measurement.

    For the effects E_m it is

        Tr(W A F^-1 A^T),    F_ij = sum_m tr(D_i E_m) tr(D_j E_m) / tr(rho E_m).

    An outcome of zero probability adds nothing, unless it starts to occur where the state's rank changes: then it
    reveals that direction exactly.

    Parameters
    ----------
    model : Model
        The state rho of dimension n and its derivatives D_j along p parameters, at one point or a batch of points.
    povm : array_like, list of Qobj, or Measurement
        The effects (M, n, n), or (..., M, n, n) for each point; or kets (M, n), whose projectors are the effects.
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
        Its `measurement` holds the locally unbiased estimator that attains it. It is infinite if the outcomes do not
        determine a wanted quantity.

    Raises
    ------
    ModelError
        If the effects are not positive, or do not sum to the identity.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> round(hs.measurement_bound(model, [[1, 0], [0, 1]], interest="z"), 4)  # 1 - z^2
    0.64
    >>> hs.measurement_bound(model, [[1, 0], [0, 1]], interest="x").value
    inf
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
