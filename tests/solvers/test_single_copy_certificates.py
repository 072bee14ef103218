"""A certificate must hold at any point, however poor."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import holevo_sdp as hs
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import Reduction
from holevo_sdp.solvers.most_informative import branch_and_bound, descent
from holevo_sdp.solvers.most_informative.ascent import local_maxima
from holevo_sdp.solvers.most_informative.certificate import DualPoint
from holevo_sdp.solvers.most_informative.povm import Levels, isometry
from holevo_sdp.solvers.nagaoka_hayashi import first_order, interior_point, structured
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket
from holevo_sdp.solvers.nagaoka_hayashi.step_map import Iterate, StepMap, Tuning
from tests import states

seeds, noises = st.integers(0, 2**32), st.sampled_from([1e-6, 1e-3, 1e-1])


def problem_of(rng):
    model = hs.Model.from_factor(*states.factor(rng, 4, rng.integers(2, 5), 3))
    return Reduction(Question.pose(model, None, range(rng.integers(2, 4)), None), 0, lambda *_: None, 1e-6).problem


@given(seeds, noises)
def test_a_perturbed_point_only_widens_the_nagaoka_hayashi_bracket(seed, noise):
    problem = problem_of(rng := np.random.default_rng(seed))
    tight, loose = structured.solve(problem, 1e-8), NagaokaHayashiBracket.around_sld(problem)
    *_, (guess,) = interior_point.guesses(problem, 1e-6)
    loose = loose.tightened(
        [
            guess._replace(
                observables=guess.observables + noise * states.gaussian(rng, *guess.observables.shape),
                forces=guess.forces + noise * states.gaussian(rng, *guess.forces.shape),
                moments=guess.moments + noise * states.hermitian(rng, *guess.moments.shape),
                slack=guess.slack + noise * states.hermitian(rng, *guess.slack.shape),
            )
        ],
        "perturbed",
    )
    assert loose.lower <= tight.upper
    assert loose.upper >= tight.lower


@given(seeds, noises, st.sampled_from([300, 3000]))
def test_cells_never_prove_more_than_a_vector_allows(seed, noise, cells):
    levels = Levels(problem_of(rng := np.random.default_rng(seed)))
    point = descent.descend(levels, isometry(states.gaussian(rng, 16, levels.size)), 0 * levels.target, 1e-3)
    T = point.completeness_multiplier + noise * states.hermitian(rng, levels.size, levels.size)
    dual = DualPoint.of(levels, point.multipliers, T, shift=1e-6)
    lower = branch_and_bound.prove(dual, dual.value, 1e-6, cells).lower
    _, ratios = local_maxima(dual, 100, rng)
    assert lower <= dual.value / ratios.max() * (1 + 1e-9)
    assert lower <= levels.outcomes(point.bras).cost


@pytest.mark.parametrize("seed", range(16))
def test_the_first_order_and_the_interior_point_method_meet(seed):
    rho, drho, _, interest = states.single_copy_case(seed, largest=7)
    problem = Reduction(Question.pose(hs.Model(rho, drho), None, interest, None), 0, lambda *_: None, 1e-6).problem
    start = NagaokaHayashiBracket.around_sld(problem)
    first, second = first_order.tighten(start, 1e-6, 5000), interior_point.tighten(start, 1e-8)
    assert first.gap <= 1e-6
    assert max(first.lower, second.lower) <= min(first.upper, second.upper) * (1 + 1e-12)


@given(seeds)
def test_the_derivative_of_the_first_order_step_is_its_central_difference(seed):
    problem = problem_of(rng := np.random.default_rng(seed))
    iterates = [Iterate.at_sld(block, problem.target) for block in problem.blocks]
    step_map = StepMap(problem, [iterate.Y for iterate in iterates], Tuning(0.7, 0.4, 0.03))
    point = step_map.at(iterates)
    move = rng.normal(size=len(point.step)).astype(np.float32)
    # The step has a kink wherever an eigenvalue changes sign, so the difference stays well clear of those.
    length = 0.01 * min(np.abs(block.values).min() for block in point.blocks) / np.linalg.norm(move)
    difference = (step_map(point.position + length * move).step - step_map(point.position - length * move).step) / 2
    rounding = 4 * np.finfo(np.float32).eps * point.residual
    miss = np.linalg.norm(length * step_map.derivative(point)(move) - difference)
    assert miss <= 1e-3 * np.linalg.norm(difference) + rounding
