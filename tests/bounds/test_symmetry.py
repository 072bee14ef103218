"""The single-copy bounds on noisy and symmetric states, and the blocks that they find."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from holevo_sdp.bounds.most_informative import most_informative
from holevo_sdp.bounds.nagaoka_hayashi import nagaoka_hayashi
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import Reduction
from holevo_sdp.solvers.nagaoka_hayashi import structured
from tests import noisy_states as noisy
from tests import states, textbook

seeds = st.integers(0, 2**32)


def reduction_of(rho, drho, tol=1e-6):
    return Reduction(Question.pose(hs.Model(rho, drho), None, None, None), 0, lambda *_: None, tol)


def ranks_of(rho, drho):
    return sorted(block.rank for block in reduction_of(rho, drho).problem.blocks)


def repeated_and_hidden(rng, rho, drho, repeats):
    """The same state beside a maximally mixed one, in a random basis. That changes no bound."""
    basis = states.unitary(rng, repeats * len(rho))
    stack = basis @ np.kron(np.array([rho, *drho]), np.eye(repeats) / repeats) @ basis.conj().T
    return stack[0], stack[1:]


# The values are those of an operator splitting on the whole matrices, which shares no iteration with today's method.
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (noisy.steep_spectrum(32, 3), 0.007433957),
        (noisy.probe_in_a_field(noisy.ghz(6), "damped", 3), 0.4580418),
        (noisy.probe_in_a_field(noisy.random_probe(5), "dephased", 3), 0.8391158),
        (noisy.ising_chain(6, 3), 2.894892),
        (noisy.displaced_thermal(32, 3), 2.781359),
        (noisy.phase_and_dephasing(noisy.sine_probe(100)), 0.1368061),
        (states.wishart(np.random.default_rng(0), 64, 2), 4.610463e-7),
    ],
)
def test_reference_values(model, expected):
    bound = hs.nagaoka_hayashi_bound(hs.Model(*model))
    assert bound.gap <= 1e-6
    assert bound.value == approx(expected, rel=1.5e-6)


@pytest.mark.parametrize("count", [2, 3])
def test_every_family_closes_between_holevo_and_the_cost_of_its_own_observables(count):
    for name, (rho, drho) in noisy.families(16, count, seed=count).items():
        bound = hs.nagaoka_hayashi_bound(hs.Model(rho, drho))
        assert bound.gap <= 1e-6, name
        assert hs.holevo_bound(hs.Model(rho, drho)).lower <= bound.upper * (1 + 1e-10)
        size = np.abs(bound.observables).max() * np.abs(drho).max()
        assert textbook.responses(drho, bound.observables) == approx(np.eye(count), abs=1e-10 * size)
        if count == 2:
            assert textbook.nagaoka_function(rho, bound.observables) == approx(bound.value, rel=1.1e-6)


@pytest.mark.parametrize("strength", [0.003, 0.1])
def test_a_ghz_state_splits_into_its_spins(strength):
    assert ranks_of(*noisy.probe_in_a_field(noisy.ghz(5), "damped", 3, strength)) == [2, 4, 6]


def test_a_chain_splits_by_its_reflection():
    assert ranks_of(*noisy.ising_chain(5, 3)) == [12, 20]


def test_a_parity_that_shows_only_in_the_middle_of_the_spectrum_is_found():
    assert max(ranks_of(*noisy.probe_in_a_field(noisy.ghz(7), "depolarised", 2, 0.02))) <= 8


def test_the_symmetry_of_a_numerically_differentiated_example_is_found():
    model = hs.examples.magnetometry.at(qubits=5)
    assert ranks_of(model.rho, model.drho) == [2, 4, 6]


@given(seeds, st.integers(2, 4), st.integers(2, 3), st.integers(2, 3))
def test_a_mixed_ancilla_changes_no_bound(seed, rank, repeats, count):
    rng = np.random.default_rng(seed)
    single = states.from_factor(*states.factor(rng, 4, rank, count))
    rho, drho = repeated_and_hidden(rng, *single, repeats)
    assert ranks_of(rho, drho) == [rank]
    bound = hs.nagaoka_hayashi_bound(hs.Model(rho, drho))
    assert bound.value == approx(hs.nagaoka_hayashi_bound(hs.Model(*single)).value, rel=2e-6)
    assert textbook.responses([rho, *drho], bound.observables) == approx(np.eye(count + 1)[1:], abs=1e-8)


@given(seeds, st.sampled_from([1e-5, 1e-3, 1e-1]), st.sampled_from([1, 1e-3]))
def test_a_false_symmetry_never_gives_a_false_bound(seed, flaw, faintest):
    """The thresholds are lifted until a broken symmetry passes, which leaves the asymmetry to guard the bracket."""
    rng = np.random.default_rng(seed)
    rho, drho = repeated_and_hidden(rng, *states.with_spectrum(rng, [1, 0.3, faintest / 10], 2, damping=0.5), 2)
    turn = np.eye(6) + flaw * states.gaussian(rng, 6, 6) / 10
    rho, drho = turn @ rho @ turn.conj().T, drho + flaw * states.with_spectrum(rng, np.ones(6), 2)[1] / 100
    rho /= np.trace(rho).real
    whole = reduction_of(rho, drho, tol=0)
    truth = structured.solve(whole.problem, 1e-9)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"_SAME_LEVEL": 0.5, "_NEGLECTED_SHARES": [0.2], "_COARSEST_RESOLUTION": 0.05}.items():
            patch.setattr(f"holevo_sdp.geometry.irreducible.{name}", value)
        split = reduction_of(rho, drho, tol=100 * flaw if flaw < 0.01 else 1)
    bracket = structured.solve(split.problem, 1e-9)
    assert split.lowered(bracket.lower) <= whole.scale * truth.upper
    assert split.scale * bracket.upper >= whole.scale * truth.lower


def test_a_tail_is_cut_within_the_bracket_of_the_whole_state():
    rho, drho = noisy.displaced_thermal(40, 2, photons=0.3)
    assert max(ranks_of(rho, drho)) < 30
    bound = hs.nagaoka_hayashi_bound(hs.Model(rho, drho))
    assert bound.lower <= 1.3 <= bound.upper  # heterodyne detection


def test_levels_lost_in_rounding_leave_the_bound_of_the_exact_factor_inside():
    ket = noisy.sine_probe(50)
    rounded = hs.nagaoka_hayashi_bound(hs.Model(*noisy.phase_and_loss(ket)))
    exact = hs.nagaoka_hayashi_bound(hs.Model.from_factor(*noisy.lossy_factor(ket)), tol=1e-7)
    assert rounded.gap < 1e-5
    assert max(rounded.lower, exact.lower) <= min(rounded.upper, exact.upper)


def test_the_measurement_on_symmetric_blocks_costs_its_upper_end_on_the_whole_state():
    rho, drho = noisy.probe_in_a_field(noisy.ghz(4), "depolarised", 3)
    model = hs.Model(rho, drho)
    bound = hs.most_informative_bound(model)
    assert bound.gap <= 1e-6
    effects, estimates = bound.measurement.effects, bound.measurement.estimates
    assert effects.sum(0) == approx(np.eye(16), abs=1e-9)
    assert np.linalg.eigvalsh(effects).min() > -1e-10
    statistics = np.einsum("mab,jba->jm", effects, [rho, *drho]).real
    assert statistics[1:] @ estimates == approx(np.eye(3), abs=1e-9)
    assert statistics[0] @ (estimates**2).sum(1) == approx(bound.upper, rel=1e-8)


@pytest.mark.parametrize("photons", [3, 20])
def test_a_sum_of_pure_states_attains_nagaoka_hayashi(photons):
    model = hs.examples.phase_loss_channel(photons)(noisy.sine_probe(photons))
    bound = hs.most_informative_bound(model)
    assert bound.method == "pure blocks"
    assert bound.value == approx(hs.nagaoka_hayashi_bound(model).value, rel=1e-6)
    assert hs.measurement_bound(model, bound.measurement.effects).value == approx(bound.value, rel=1e-6)


def test_a_limit_on_the_work_leaves_a_wider_bracket_that_holds():
    question = Question.pose(hs.Model(*states.wishart(np.random.default_rng(0), 16, 2)), None, None, None)
    for bound, most_work in ((most_informative, 2e9), (nagaoka_hayashi, 1.1e9)):
        hurried, full = bound(question, most_work=most_work), bound(question)
        assert hurried.lower <= full.upper
        assert hurried.upper >= full.lower
        assert hurried.gap > 1e-6 >= full.gap
