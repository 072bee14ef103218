"""The least mean square error that a given measurement allows.

The copies' outcomes matter only through their counts k, whose chances P(k|x) are multinomial. The best estimate is

    m(k) = int p f P(k|x) / int p P(k|x),   and   MMSE = sum_k int p P(k|x) (m(k) - f)^2.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from holevo_sdp.arrays import EPS, Array, pieces, reciprocal
from holevo_sdp.bayes.counts import count_vectors, log_chances, multinomial_chances, number_of_count_vectors
from holevo_sdp.bayes.path import Accuracy, Path
from holevo_sdp.bayes.prior import PriorLike
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound
from holevo_sdp.bayes.setting import Function, Setting
from holevo_sdp.bayes.states import converged, state_errors
from holevo_sdp.bounds.measurement import Measurement
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.mesh import MAX_CELLS, Interpolant, Mesh
from holevo_sdp.models.born import probabilities
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import Operand, as_finite_real
from holevo_sdp.models.model import as_one_copy, is_classical
from holevo_sdp.models.povm import Povm
from holevo_sdp.threads import one_thread

# The most count vectors, over all the numbers of copies, and the most counts in one table of them.
_MAX_COUNT_VECTORS, _MAX_COUNTS = 500_000, 2**25


@dataclass(frozen=True)
class Posterior:
    """At N nodes: the prior's `weights`, the `target` less `offset`, and the outcomes' log chances `logs` (M, N)."""

    weights: Array
    target: Array
    logs: Array
    offset: float

    def __call__(self, counts: ArrayLike) -> Array:
        """The posterior mean of the target, given how often each outcome occurred, (..., M)."""
        counts = as_finite_real(counts, "counts").values
        if counts.shape[-1:] != self.logs.shape[:1] or counts.min() < 0:
            raise ModelError(f"counts must hold {len(self.logs)} numbers that are not negative, one for each outcome.")
        posterior = scipy.special.softmax(counts @ self.logs + np.log(self.weights), axis=-1)
        mean: Array = self.offset + posterior @ self.target
        return mean

    def errors(self, copies: int) -> tuple[float, Array]:
        """The mean square error, and the bias at the nodes."""
        counts = count_vectors(copies, len(self.logs))
        total, bias = 0.0, np.zeros(len(self.target))
        for part in pieces(len(counts), len(self.target)):
            chances = multinomial_chances(counts[part], self.logs)
            estimates = chances @ (self.weights * self.target) * reciprocal(chances @ self.weights)
            misses = estimates[:, None] - self.target
            weighted_misses = np.multiply(chances, misses, out=chances)
            bias += weighted_misses.sum(0)
            total += np.einsum("kn,kn->n", weighted_misses, misses) @ self.weights
        return total, bias


@one_thread()  # it works on many small matrices
def mmse(
    family: Family,
    povm: Operand | Measurement | None,
    prior: PriorLike,
    *,
    copies: ArrayLike = 1,
    target: Function | None = None,
) -> BayesBound:
    """The mean square error of the best estimator, the posterior mean, when each copy is measured with `povm`.

    With P(k|x) the chance that n copies show the outcome counts k, and m(k) the posterior mean of f, it is
    sum_k int p P(k|x) (m(k) - f)^2 dx.

    Parameters
    ----------
    family : Family
        The state of one copy as a function of one parameter x.
    povm : array_like, Measurement or None
        Effects (M, d, d), or kets (M, d) whose projectors are the effects. None counts a classical family's outcomes.
    prior : pair of floats, or distribution
        The density p: (a, b) for a uniform one, or a continuous scipy.stats distribution.
    copies : int or array_like of int, default 1
        The number n of copies. An array gives a batch of bounds, which share the model's evaluations.
    target : callable, optional
        The function f(x) that is estimated. By default x itself.

    Returns
    -------
    BayesBound
        The `value` and an estimated bracket, with the `estimator` m(k) and its `bias` as a function of x.

    Raises
    ------
    ModelError
        If an argument is invalid, or the model is not defined wherever the prior has weight.
        Also if the estimated quantity has no finite variance under the prior.
    TooLargeError
        If the outcomes can be counted in over 500,000 ways.
    ConvergenceError
        If the integration leaves a bracket wider than 1e-4 of the value. The error's `bound` holds that bracket.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> coin = hs.Family.classical(lambda x: [x, 1 - x])
    >>> best = hs.bayes.mmse(coin, None, (0, 1), copies=8)
    >>> print(f"{best.value:.6f} {best.estimator([6, 2]):.2f}")
    0.016667 0.70
    """
    setting = Setting(prior, copies, target)
    path = Path(family, setting.prior.centre)
    first = path.states(np.array([setting.prior.centre]))
    if povm is None and not is_classical(first):
        raise ModelError("povm is None, but a quantum state needs a measurement. personick_bound finds the best one.")
    if callable(povm) and not hasattr(povm, "shape"):
        raise ModelError("povm is a function, but one measurement serves every point. Pass its effects or its kets.")
    effects = None if povm is None else Povm.read(povm, first.dimension)
    outcomes = first.dimension if effects is None else effects.traces.size
    numbers = [int(number) for number in setting.copies]
    _require_countable(numbers, outcomes)

    def sample(x: Array) -> Array:
        """The outcomes' chances, and then the two fields of the states' accuracy."""
        states = path.states(x)
        chances = probabilities(as_one_copy(states), effects)[0].T.reshape(outcomes, *x.shape)
        return np.concatenate([chances, [np.full(x.shape, field) for field in Accuracy.of(states)]])

    def evaluate(mesh: Mesh) -> tuple[Array, tuple[Posterior, Interpolant]]:
        p, f, samples = setting.values(mesh)
        chances = np.maximum(samples[:outcomes].reshape(outcomes, -1), 0)
        logs = log_chances(chances * reciprocal(chances.sum(0)))
        posterior = Posterior((p * mesh.weights).ravel(), f.ravel(), logs, setting.offset)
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


def _require_countable(copies: list[int], outcomes: int) -> None:
    most = min(_MAX_COUNT_VECTORS, _MAX_COUNTS // outcomes)
    if sum(number_of_count_vectors(min(number, most), outcomes) for number in copies) > most:
        raise TooLargeError(
            f"{max(copies)} copies with {outcomes} outcomes give over {most:,} "
            "count vectors to sum. optimal_biased_bound is a lower bound for any number, and tight for many."
        )
