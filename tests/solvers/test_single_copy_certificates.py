"""A certificate must hold at any point, however poor."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import holevo_sdp as hs
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import Reduction
from holevo_sdp.solvers.most_informative import branch_and_bound, descent
from holevo_sdp.solvers.most_informative.certificate import DualPoint, local_maxima
from holevo_sdp.solvers.most_informative.povm import Levels, isometry
from holevo_sdp.solvers.nagaoka_hayashi import interior_point, structured
from holevo_sdp.solvers.nagaoka_hayashi.certificate import NagaokaHayashiBracket
from tests import states

seeds, noises = st.integers(0, 2**32), st.sampled_from([1e-6, 1e-3, 1e-1])


def problem_of(rng):
    model = hs.Model.from_factor(*states.factor(rng, 4, rng.integers(2, 5), 3))
    return Reduction(Question.pose(model, None, range(rng.integers(2, 4)), None), 0, lambda *_: None).problem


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
