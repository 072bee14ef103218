"""The Nagaoka-Hayashi Newton step obeys the equations that its module states."""

import numpy as np
import pytest
from pytest import approx

import holevo_sdp as hs
from holevo_sdp.arrays import adjoint, hermitian_part
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import Reduction
from holevo_sdp.solvers.nagaoka_hayashi import interior_point
from holevo_sdp.solvers.nagaoka_hayashi.certificate import antisymmetric_part, stacked
from holevo_sdp.solvers.nagaoka_hayashi.newton_system import newton_system, solve
from tests import states


@pytest.mark.parametrize("is_corrector", [False, True])
@pytest.mark.parametrize(("dimension", "rank", "copies"), [(4, 4, 1), (5, 2, 1), (2, 2, 3)])
def test_a_step_solves_the_linearised_central_path(dimension, rank, copies, is_corrector):
    model = hs.Model.from_factor(*states.factor(np.random.default_rng(0), dimension, rank, 3)).copies(copies)
    problem = Reduction(Question.pose(model, None, [0, 1], None), 0, lambda *_: None, 1e-6).problem
    state, mu = interior_point.start(problem), 0.01
    system = newton_system(state, np.float64)
    trial = solve(system, 0) if is_corrector else None
    step = solve(system, mu, trial)

    for index, ((Y, R, S, W), (dY, dR, dS, dW)) in enumerate(zip(state.blocks, step, strict=True)):
        trial_dY, trial_dR, trial_dS, _ = trial[index] if is_corrector else (0 * dY, 0 * dR, 0 * dS, None)
        assert S @ (Y + dY) + dS @ Y + trial_dS @ trial_dY == approx(W + dW, abs=1e-10)
        expected = np.linalg.solve(S, mu * np.eye(len(S)) - dS @ R - trial_dS @ trial_dR)
        assert R + dR == approx(hermitian_part(expected), abs=1e-10)
        L = R + dR + hermitian_part((Y + 2 * dY) @ adjoint(Y)) + trial_dY @ adjoint(trial_dY)
        assert antisymmetric_part(L, problem.count) == approx(0, abs=1e-10)
        assert antisymmetric_part(dS, problem.count) == approx(dS, abs=1e-10)

    observables = [point.Y + change.dY for point, change in zip(state.blocks, step, strict=True)]
    for Y, feasible in zip(observables, problem.feasible(observables), strict=True):
        assert stacked(feasible) == approx(Y, abs=1e-10)
