"""The least mean square error that a given measurement allows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from holevo_sdp.arrays import Array, pieces, reciprocal
from holevo_sdp.bayes.counts import number_of_patterns, pattern_chances, patterns
from holevo_sdp.bayes.mesh import MAX_CELLS, Interpolant, Mesh
from holevo_sdp.bayes.path import Path
from holevo_sdp.bayes.result import BayesBound, around, bayes_bound
from holevo_sdp.bayes.setting import Setting, Target
from holevo_sdp.bayes.states import converged, state_errors
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.models.born import probabilities
from holevo_sdp.models.inputs import as_finite_real
from holevo_sdp.models.model import as_one_copy, is_classical
from holevo_sdp.models.povm import Povm

# The most patterns of counts, over all the numbers of copies, and the most counts in one table of them.
MAX_PATTERNS, _MAX_COUNTS = 500_000, 2**25


@dataclass(frozen=True)
class Posterior:
    """At N nodes: the prior's `weights`, the `target` less `offset`, and the outcomes' log chances `logs` (M, N)."""

    weights: Array
    target: Array
    logs: Array
    offset: float

    def __call__(self, counts: Any) -> Any:
        """The posterior mean of the target, given how often each outcome occurred, (..., M)."""
        counts = as_finite_real(counts, "counts").values
        if counts.shape[-1:] != self.logs.shape[:1] or counts.min() < 0:
            raise ModelError(f"counts must hold {len(self.logs)} numbers that are not negative, one for each outcome.")
        return self.offset + scipy.special.softmax(counts @ self.logs + np.log(self.weights), axis=-1) @ self.target

    def errors(self, copies: int) -> tuple[float, Array]:
        """The mean square error, and the bias at the nodes."""
        counts, total, bias = patterns(copies, len(self.logs)), 0.0, np.zeros(len(self.target))
        for part in pieces(len(counts), len(self.target)):
            chances = pattern_chances(counts[part], self.logs)
            estimates = chances @ (self.weights * self.target) * reciprocal(chances @ self.weights)
            misses = estimates[:, None] - self.target
            chances *= misses
            bias += chances.sum(0)
            total += np.einsum("kn,kn->n", chances, misses) @ self.weights
        return total, bias


def mmse(family: Any, povm: Any, prior: Any, *, copies: Any = 1, target: Target = None) -> BayesBound:
    """The mean square error of the best estimator, the posterior mean, when each copy is measured with `povm`.

    `povm` is as for `Model.measured`; for a classical family, None counts its own outcomes. The other arguments are
    those of `optimal_biased_bound`. The result has the `estimator` and its `bias` as functions.

    Raises:
        TooLargeError: if the outcomes' counts can form over 500,000 patterns.
    """
    setting = Setting(prior, copies, target)
    path = Path(family, setting.prior.centre)
    first = path.states(np.array([setting.prior.centre]))
    if povm is None and not is_classical(first):
        raise ModelError("povm is None, but a quantum state needs a measurement. personick_bound finds the best one.")
    effects = None if povm is None else Povm.read(povm, first.dimension)
    outcomes, numbers = first.dimension if effects is None else effects.traces.size, [int(n) for n in setting.copies]
    most = min(MAX_PATTERNS, _MAX_COUNTS // outcomes)
    if sum(number_of_patterns(min(number, most), outcomes) for number in numbers) > most:
        raise TooLargeError(
            f"{max(numbers)} copies with {outcomes} outcomes give over {most:,} "
            "patterns of counts to sum. optimal_biased_bound is a lower bound for any number, and tight for many."
        )

    def chances(x: Array) -> Array:
        return probabilities(as_one_copy(path.states(x)), effects)[0].T.reshape(outcomes, *x.shape)

    def evaluate(mesh: Mesh) -> tuple[Array, dict[str, Any]]:
        density, f, channels = setting.values(mesh)
        channels = np.maximum(channels.reshape(outcomes, -1), 1e-300)
        posterior = Posterior(
            (density * mesh.weights).ravel(), f.ravel(), np.log(channels / channels.sum(0)), setting.offset
        )
        totals, biases = zip(*map(posterior.errors, numbers), strict=True)
        bias = Interpolant(mesh.edges, np.reshape(biases, setting.shape + f.shape))
        return np.array(totals), {"estimator": posterior, "bias": bias}

    mesh, share = setting.scanned(path.signatures).resolved(chances)
    _, values, change, functions = converged(setting, mesh, evaluate, MAX_CELLS)
    error = change + values * (share + 1e-15 * setting.copies * np.log(setting.copies))
    density, f, _ = setting.values(mesh)
    variance = float(mesh.integrals(density * f**2).sum())
    widened = around(values, error + state_errors(path, setting, values, variance))
    return bayes_bound("MMSE", setting.shape, around(values, error), widened, variance=variance, **functions)
