"""The least mean square error that a given measurement allows.

The copies' outcomes matter only through their counts k, whose chances P(k|x) are multinomial. The best estimate is

    m(k) = int p f P(k|x) / int p P(k|x),   and   MMSE = sum_k int p P(k|x) (m(k) - f)^2.
"""

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import EPS, Array, reciprocal
from holevo_sdp.bayes.counts import PosteriorMean, log_chances, require_countable
from holevo_sdp.bayes.joint import risks
from holevo_sdp.bayes.joint.prior import JointPriorLike
from holevo_sdp.bayes.joint.study import Asked, Function, Study, single_parameter
from holevo_sdp.bayes.path import Accuracy, Path, require_family
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound, weighted
from holevo_sdp.bayes.setting import Setting
from holevo_sdp.bayes.states import converged, state_errors
from holevo_sdp.bounds.measurement import Measurement
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.target import Weight
from holevo_sdp.mesh import MAX_CELLS, Interpolant, Mesh
from holevo_sdp.models.born import probabilities
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import Operand, as_between
from holevo_sdp.models.model import Model, as_one_copy, is_classical
from holevo_sdp.models.names import Interest
from holevo_sdp.models.povm import Povm
from holevo_sdp.threads import one_thread


@one_thread()  # it works on many small matrices
def mmse(
    family: Family,
    povm: Operand | Measurement | None,
    prior: JointPriorLike,
    *,
    copies: ArrayLike = 1,
    weight: Weight = None,
    interest: Interest = None,
    target: Function | None = None,
    tol: float = 1e-6,
) -> BayesBound:
    """Tr(W MSE) of the best estimator, the posterior mean, when each copy is measured with `povm`.

    With P(k|x) the chance that n copies show the outcome counts k, and m(k) the posterior mean of f, the matrix MSE is
    sum_k E[P(k|x) (m(k) - f) (m(k) - f)^T].

    Parameters
    ----------
    family : Family
        The state of one copy as a function of the parameters x.
    povm : array_like, Measurement or None
        Effects (M, d, d), or kets (M, d) whose projectors are the effects. None counts a classical family's outcomes.
    prior : pair of floats, distribution, dict or Samples
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal`, `stats.dirichlet` or `Samples`.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a number for each name. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters; by default all. The rest are nuisance.
    target : callable, optional
        The function f of the parameters that is estimated, in place of `interest`. It returns one number or K.
    tol : float
        The relative width that the bracket should reach. One parameter with one wanted quantity always aims at 1e-10.

    Returns
    -------
    BayesBound
        The `value` and an estimated bracket, with the `estimator` m(k). For one parameter and one wanted quantity it
        has that estimator's `bias` too.

    Raises
    ------
    ModelError
        If an argument is invalid, or the model is not defined wherever the prior has weight.
        Also if the estimated quantity has no finite variance under the prior.
    TooLargeError
        If the outcomes can be counted in over 500,000 ways.
    ConvergenceError
        If the bracket stays wider than both `tol` and 1e-4. The error's `bound` holds it.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> coin = hs.Family.classical(lambda x: [x, 1 - x])
    >>> best = hs.bayes.mmse(coin, None, (0, 1), copies=8)
    >>> print(f"{best.value:.6f} {best.estimator([6, 2]):.2f}")
    0.016667 0.70
    """
    as_between(tol, "tol", 0, 1)
    asked = Asked(require_family(family), prior, copies, weight, interest, target)
    if (single := single_parameter(asked)) is not None:
        return weighted(_of_one_parameter(family, povm, Setting(single[0], copies, target)), single[1])
    study = Study(asked)
    assert study.states is not None
    return risks.of_measurement("MMSE", study, read_effects(povm, study.states.states(study.prior.centre[None])), tol)


def read_effects(povm: Operand | Measurement | None, state: Model) -> Povm | None:
    """The one measurement for all of a family's states, of which this is one. None is to count its outcomes."""
    if povm is None and not is_classical(state):
        raise ModelError("povm is None, but a quantum state needs a measurement. least_risk finds the best one.")
    if callable(povm) and not hasattr(povm, "shape"):
        raise ModelError("povm is a function, but one measurement serves every point. Pass its effects or its kets.")
    return None if povm is None else Povm.read(povm, state.dimension)


def _of_one_parameter(family: Family, povm: Operand | Measurement | None, setting: Setting) -> BayesBound:
    path = Path(family, setting.prior.centre)
    first = path.states(np.array([setting.prior.centre]))
    effects = read_effects(povm, first)
    outcomes = first.dimension if effects is None else effects.traces.size
    numbers = [int(number) for number in setting.copies]
    require_countable(numbers, outcomes)

    def sample(x: Array) -> Array:
        """The outcomes' chances, and then the two fields of the states' accuracy."""
        states = path.states(x)
        chances = probabilities(as_one_copy(states), effects)[0].T.reshape(outcomes, *x.shape)
        return np.concatenate([chances, [np.full(x.shape, field) for field in Accuracy.of(states)]])

    def evaluate(mesh: Mesh) -> tuple[Array, tuple[PosteriorMean, Interpolant]]:
        p, f, samples = setting.values(mesh)
        chances = np.maximum(samples[:outcomes].reshape(outcomes, -1), 0)
        logs = log_chances(chances * reciprocal(chances.sum(0)))
        posterior = PosteriorMean((p * mesh.weights).ravel(), f.ravel(), logs, setting.offset)
        totals, biases = zip(*map(posterior.errors, numbers), strict=True)
        bias = Interpolant(mesh.edges, np.reshape(biases, setting.shape + f.shape))
        return np.array(totals), (posterior, bias)

    # Only features of the chances matter, so the cells that are scanned for them serve as the first mesh.
    mesh, mesh_error = setting.resolved(setting.mesh(setting.scan_edges(), sample), outcomes)
    state_error, is_pure = mesh.values[outcomes : outcomes + 2]
    accuracy = Accuracy(state_error.max(), bool(is_pure.all()))
    _, values, change, (posterior, bias) = converged(setting, mesh, evaluate, MAX_CELLS)

    # log P(k|x) is a difference of terms of size n log n, and has their rounding.
    rounding = 5 * EPS * setting.copies * np.log(setting.copies)
    error = change + values * (mesh_error + rounding)
    variance = float(posterior.weights @ posterior.target**2)
    widened = around(values, error + state_errors(accuracy, setting.copies, values, variance))
    return bayes_bound(
        "MMSE", setting.shape, around(values, error), widened, variance=variance, estimator=posterior, bias=bias
    )
