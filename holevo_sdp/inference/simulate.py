"""Simulated experiments, which show whether a bound is reached, and from how many shots."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, pieces, read_only, squared_norm
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.cramer_rao import sld_bound
from holevo_sdp.bounds.measured import measurement_bound
from holevo_sdp.bounds.most_informative import most_informative_bound
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.target import Weight, make_target
from holevo_sdp.inference.likelihood import Data, maximise, statistics
from holevo_sdp.models.families.family import Family, source_of
from holevo_sdp.models.inputs import Seed, as_between, as_count, as_generator, require_size
from holevo_sdp.models.model import is_classical, povm_for, require_matrices
from holevo_sdp.models.names import Interest
from holevo_sdp.models.povm import Povm, PovmLike
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.most_informative.povm import isometry
from holevo_sdp.threads import one_thread

_MAX_SHOTS = 1e15

# The second step's measurement is built for a rough estimate, so it need not be closer to the best one than this.
_DESIGN_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Simulation:
    """The errors that `simulate` found.

    Attributes
    ----------
    error : float
        shots x the mean of (estimate - truth)^T W (estimate - truth) over the trials, to be compared with `bound`.
    standard_error : float
        That of `error`, from the spread over the trials.
    bound : Bound
        The limit for many shots: the given measurement's bound, or else that of the best one on one copy.
    estimates : ndarray
        (trials, K), the wanted parameters as each trial estimated them.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> result = hs.simulate(hs.examples.dice, [0.2, 0.3], shots=10_000, trials=100)
    >>> print(result.estimates.shape, result.estimates.mean(0).round(2))
    (100, 2) [0.2 0.3]
    """

    error: float
    standard_error: float
    bound: Bound
    estimates: Array

    def __repr__(self) -> str:
        return (
            f"Simulation(error={self.error:.4g} +- {self.standard_error:.2g}, bound={self.bound.upper:.4g}, "
            f"trials={len(self.estimates)})"
        )


def simulate(
    family: Family,
    truth: ArrayLike | Mapping[str, Any],
    shots: int,
    weight: Weight = None,
    *,
    interest: Interest = None,
    povm: PovmLike | None = None,
    trials: int = 10_000,
    seed: Seed = 0,
    rough_share: float | None = None,
) -> Simulation:
    """Repeat an experiment of single-copy measurements, and find the error of maximum likelihood.

    The error, which tends to the bound for many shots, is the mean over the trials of

        shots (estimate - truth)^T W (estimate - truth).

    With a `povm`, every shot uses it. Without one the scheme has two steps: a share of the shots goes to a fixed,
    nearly uniform measurement, and the rest to the most informative one at the estimate from those. The final estimate
    uses all shots. A classical family without a `povm` has its outcomes counted.

    The likelihood is climbed from the truth, so aliases such as a phase shifted by 2 pi do not count as errors.
    The estimates stay in the domain. Each trial that ends on its edge takes some tens of milliseconds.

    Parameters
    ----------
    family : Family
        The states, of a finite dimension n.
    truth : array_like or dict
        The parameters' values in order, or a dict by name that may hold settings too.
    shots : int
        The copies that one trial measures; at least 2, and below 1e15.
    weight : array_like or dict, optional
        W in the cost Tr(W Cov): a positive semidefinite matrix (K, K), its diagonal, or a dict from each wanted
        parameter's name to a number. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance. The name of a vector
        parameter stands for all its entries.
    povm : array_like, list of Qobj, or Measurement, optional
        The effects (M, n, n), or kets (M, n) whose projectors are the effects.
    trials : int
        The repetitions. The relative standard error is at most about sqrt(2 / trials).
    seed : int, numpy.random.Generator or None
        For the outcomes. None gives other outcomes on each call.
    rough_share : float, optional
        The first step's share of the shots; by default 3 shots^(-1/3), and then at most a half.

    Returns
    -------
    Simulation
        The `error` with its `standard_error`, the `bound` to compare it with, and each trial's `estimates`.

    Raises
    ------
    ModelError
        If the bound has no finite upper end, or `truth` is a batch.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> result = hs.simulate(hs.examples.dice, [0.2, 0.3], shots=1000, interest="t1", trials=500)
    >>> round(result.bound, 4), abs(result.error - 0.16) < 4 * result.standard_error  # t1 (1 - t1)
    (0.16, True)
    """
    shots, trials = as_count(shots, "shots", 2), as_count(trials, "trials", 2)
    if shots >= _MAX_SHOTS:
        raise ModelError(f"shots is {shots:g}, but must be below {_MAX_SHOTS:g}, where counts are still exact.")
    origin = source_of(family).arguments.point_from(truth)
    model = require_matrices(family.at(**origin))
    if model.batch_shape:
        raise ModelError(f"truth is a batch of shape {model.batch_shape}, but must be one point.")
    source = source_of(family).for_moving(origin)
    model = require_matrices(source.in_own_parameters(model))
    share = min(3 * shots ** (-1 / 3), 0.5) if rough_share is None else as_between(rough_share, "rough_share", 0, 1)

    require_size("The estimates", (trials, len(model.names)), "Ask for fewer trials.")
    rng, count = as_generator(seed), len(model.names)
    true_values = source.arguments.coordinates(origin)
    is_adaptive = povm is None and not is_classical(model)
    first: Povm | None
    if is_adaptive:
        first, bound = _uniform_povm(model.dimension, count), most_informative_bound(model, weight, interest=interest)
    elif povm is None:
        first, bound = None, sld_bound(model, weight, interest=interest)
    else:
        first = povm_for(model, povm)
        bound = measurement_bound(model, first, weight, interest=interest)
    if np.isinf(bound.upper):
        raise ModelError(f"No number of shots would help. {bound.note}")

    def drawn(povm: Povm | None, number: int, repeats: int) -> Data:
        chances = np.maximum(statistics(model, povm, np.arange(repeats))[0], 0)
        return Data(povm, rng.multinomial(number, chances / chances.sum(1, keepdims=True), size=repeats))

    def estimated(repeats: int) -> Array:
        rough_shots = min(max(round(share * shots), 1), shots - 1) if is_adaptive else shots
        stages = [drawn(first, rough_shots, repeats)]
        estimates = maximise(source, origin, np.tile(true_values, (repeats, 1)), stages)
        if is_adaptive:
            guesses = source.moved(origin, estimates)
            best = most_informative_bound(guesses, weight, interest=interest, tol=_DESIGN_TOLERANCE).measurement
            assert best is not None
            stages.append(drawn(Povm(best.effects), shots - rough_shots, repeats))
            estimates = maximise(source, origin, estimates, stages)
        return estimates

    # A trial holds about n effects of n x n entries for each parameter. At most 512 trials make a step of the bar.
    entries = count * model.dimension ** (1 if first is None else 3)
    sizes = [len(range(trials)[part]) for part in pieces(trials, max(entries // 8, 256))]
    with one_thread():  # the trials are many small models
        estimates = np.concatenate([estimated(size) for size in tracked(sizes, "Simulation", "batch")])
    target = make_target(model.names, (), weight, interest, None)
    errors = shots * squared_norm((estimates - true_values) @ target.matrix[0].T)
    wanted = read_only(estimates @ target.jacobian[0].T)
    return Simulation(float(errors.mean()), float(errors.std(ddof=1)) / trials**0.5, bound, wanted)


def _uniform_povm(dimension: int, parameters: int) -> Povm:
    """Enough random directions to see every parameter about equally well. They are the same in every run."""
    count = max(64, 8 * dimension, 8 * parameters)
    return Povm(isometry(np.random.default_rng(0).normal(size=(count, 2 * dimension)).view(complex)))
