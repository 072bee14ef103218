"""Simulated experiments, which show whether a bound is reached, and from how many shots."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, pieces, read_only, squared_norm
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.cramer_rao import sld_bound
from holevo_sdp.bounds.measured import measurement_bound
from holevo_sdp.bounds.most_informative import most_informative_bound
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.target import make_target
from holevo_sdp.inference.likelihood import Data, maximise, statistics
from holevo_sdp.models.families.family import Family, source_of
from holevo_sdp.models.inputs import as_between, as_count, require_size
from holevo_sdp.models.model import is_classical, povm_for, require_matrices
from holevo_sdp.models.names import Interest
from holevo_sdp.models.povm import Povm
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.most_informative.povm import isometry
from holevo_sdp.threads import one_thread

_MAX_SHOTS = 1e15


@dataclass(frozen=True, eq=False)
class Simulation:
    """What `simulate` found.

    Attributes:
        error: shots x the weighted mean square error, to be compared with `bound`.
        standard_error: that of `error`, from the spread over the trials.
        bound: the limit for many shots: the given measurement's bound, or else the most informative one.
        estimates: (trials, K), the wanted parameters as each trial estimated them.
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
    truth: Any,
    shots: int,
    weight: Any = None,
    *,
    interest: Interest = None,
    povm: Any = None,
    trials: int = 10_000,
    seed: Any = 0,
    rough_share: float | None = None,
) -> Simulation:
    """Repeat an experiment of `shots` single-copy measurements, and estimate by maximum likelihood.

    With a `povm`, every shot uses it. Without one the scheme has two steps: a share of the shots goes to a fixed,
    nearly uniform measurement, and the rest to the most informative one at the estimate from those. The final estimate
    uses all shots. A classical family without a `povm` has its outcomes counted.

    The likelihood is climbed from the truth, so aliases such as a phase shifted by 2 pi do not count as errors.
    The estimates stay in the domain. Each trial that ends on its edge takes some tens of milliseconds.

    Args:
        truth: the parameters' values, in order or as a dict that may hold settings too.
        weight, interest: as for `holevo_bound`.
        trials: the repetitions. The relative standard error is at most about sqrt(2 / trials).
        seed: for `numpy.random.default_rng`.
        rough_share: the first step's share of the shots; by default 3 shots^(-1/3), and at most a half.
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
    rng, count = np.random.default_rng(seed), len(model.names)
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
            best = most_informative_bound(guesses, weight, interest=interest, tol=1e-3).measurement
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
