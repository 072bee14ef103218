import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states, textbook

BLOCH = (0.3, 0.4, 0.5)
SOLVERS = ["auto", "clarabel", "scs"]
seeds = st.integers(0, 2**32)


def bound_of(case, bound=hs.nagaoka_hayashi_bound, **options):
    return bound(hs.Model(case.rho, case.drho), case.weight, interest=case.interest, **options)


@pytest.mark.parametrize("seed", range(80))
def test_hard_models_close_above_the_simpler_bounds(seed):
    case = states.single_copy_case(seed, largest=8)
    bound = bound_of(case)
    assert bound.gap <= 1e-6 + states.rounding_width(case.rho)
    assert "stopped" not in bound.note
    assert bound_of(case, hs.holevo_bound).lower <= bound.upper * (1 + 1e-10)
    assert bound_of(case, hs.gill_massar_bound).lower <= bound.upper * (1 + 1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_every_route_agrees_with_the_textbook_sdp(seed):
    case = states.random_case(seed, largest=3, most=4, decades=(0.5, 1.5))
    expected = textbook.nagaoka_hayashi(case.rho, case.drho, case.weight, np.eye(len(case.drho))[case.interest])
    bounds = [bound_of(case, solver=solver) for solver in SOLVERS]
    assert [bound.value for bound in bounds] == approx([expected] * 3, rel=1e-5)
    assert max(bound.lower for bound in bounds) <= min(bound.upper for bound in bounds) * (1 + 1e-12)


@given(seeds, st.integers(2, 5), st.integers(1, 5))
def test_two_observables_are_unbiased_and_cost_nagaokas_trace_norm_formula(seed, dimension, rank):
    count = 2 if dimension == 2 else 3
    rho, drho = states.from_factor(*states.factor(np.random.default_rng(seed), dimension, min(rank, dimension), count))
    bound = hs.nagaoka_hayashi_bound(hs.Model(rho, drho), interest=[0, 1])
    assert textbook.responses([rho, *drho], bound.observables) == approx(np.eye(count + 1)[1:3], abs=1e-9)
    assert textbook.nagaoka_function(rho, bound.observables) == approx(bound.value, rel=1.1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("bound", [hs.nagaoka_hayashi_bound, hs.gill_massar_bound])
@pytest.mark.parametrize(("interest", "expected"), [([0, 1], 3.482050808), (None, 7.328427125)])
def test_qubits_equal_gill_massar(bound, solver, interest, expected):
    result = bound(hs.Model(*states.qubit(BLOCH)), interest=interest, solver=solver)
    assert (result.lower, result.upper) == approx([expected] * 2, rel=1e-6)


def test_gill_massar_is_loose_and_claims_nothing_above_dimension_two():
    dice = hs.examples.dice.at()
    assert hs.gill_massar_bound(dice).value == approx(0.3582050808)
    assert hs.nagaoka_hayashi_bound(dice).value == approx(0.37)
    assert hs.compare(dice).measurement["gill_massar"].startswith("none")


@pytest.mark.parametrize("solver", SOLVERS)
def test_pure_states_equal_holevo(solver):
    ket = states.ket(np.random.default_rng(0), 5, 2)
    bound = hs.nagaoka_hayashi_bound(hs.Model.from_ket(*ket), solver=solver)
    assert bound.value == approx(hs.analytic.pure_holevo(*ket), rel=1e-6)


@pytest.mark.parametrize("levels", [14, 30])
def test_a_thermal_state_gives_the_heterodyne_variance(levels):
    bound = hs.nagaoka_hayashi_bound(hs.Model(*states.displaced_thermal(0.3, levels)))
    assert bound.gap <= 1e-6
    assert bound.value == approx(2 * 1.3, rel=2e-6)


def test_a_dephased_ghz_state_closes():
    assert hs.nagaoka_hayashi_bound(hs.examples.magnetometry.at(0, 0, 0, qubits=4)).gap <= 1e-6


def test_a_change_of_rank_makes_that_direction_known():
    rng = np.random.default_rng(3)
    rho, drho = states.with_spectrum(rng, [0.6, 0.4, 0], 3)
    kernel = np.linalg.eigh(rho).eigenvectors[:, :1]
    leaving = np.array([*drho[:2], drho[2] + kernel @ kernel.conj().T - rho])
    bound = hs.nagaoka_hayashi_bound(hs.Model(rho, leaving), interest=[0, 1])
    assert bound.value == approx(hs.nagaoka_hayashi_bound(hs.Model(rho, drho[:2])).value, rel=2e-6)
    assert textbook.responses(leaving, bound.observables) == approx(np.eye(3)[:2], abs=1e-9)


def test_a_batch_equals_its_points_and_pickles():
    rho, drho = states.wishart(np.random.default_rng(0), 3, 2, (2, 2))
    drho[1, 1, 1] = drho[1, 1, 0]
    bound = pickle.loads(pickle.dumps(hs.nagaoka_hayashi_bound(hs.Model(rho, drho))))
    single = hs.nagaoka_hayashi_bound(hs.Model(rho[1, 0], drho[1, 0]))
    assert bound.value[1] == approx([single.value, np.inf])
    assert bound.observables[1, 0] == approx(single.observables)


@pytest.mark.parametrize(("dimension", "rank", "copies"), [(2, 2, 2), (2, 2, 4), (3, 3, 2), (3, 2, 3), (3, 1, 3)])
def test_copies_equal_the_tensor_power(dimension, rank, copies):
    single = states.from_factor(*states.factor(np.random.default_rng(copies), dimension, rank, 3))
    rho, drho = textbook.tensor_power(*single, copies)
    model, explicit = hs.Model(*single).copies(copies), hs.Model(rho, drho)
    assert model.drho == approx(drho)
    for bound in (hs.sld_bound, hs.rld_bound, hs.holevo_bound, hs.gill_massar_bound, hs.nagaoka_hayashi_bound):
        result = bound(model, interest=[0, 1])
        assert result.value == approx(bound(explicit, interest=[0, 1]).value, rel=1e-6)
    assert textbook.responses(drho, result.observables) == approx(np.eye(3)[:2], abs=1e-9)
    assert textbook.nagaoka_function(rho, result.observables) == approx(result.value, rel=1.1e-6)


def test_the_bound_per_copy_falls_towards_holevo():
    model = hs.Model(*states.qubit(BLOCH))
    costs = [m * hs.nagaoka_hayashi_bound(model.copies(m)).value for m in (1, 2, 4, 10)]
    assert (np.diff([*costs, 3.914213562]) < 0).all()
    assert costs[-1] < 1.03 * 3.914213562
    assert 10**9 * hs.holevo_bound(model.copies(10**9)).value == approx(3.914213562)


def test_what_cannot_finish_or_is_not_defined_is_refused():
    rng = np.random.default_rng(0)
    qubit, large = hs.Model(*states.qubit(BLOCH)), hs.Model(*states.wishart(rng, 520, 3))
    for model in (qubit.copies(125), qubit.copies(10**9), large, large.copies(5)):
        with pytest.raises(hs.TooLargeError, match="holevo_bound"):
            hs.nagaoka_hayashi_bound(model)
    for bound in (hs.nagaoka_hayashi_bound, hs.gill_massar_bound, hs.most_informative_bound):
        with pytest.raises(hs.ModelError, match="Fock"):
            bound(hs.examples.displaced_thermal.at())


def test_compare_leaves_out_what_would_take_minutes():
    table = hs.compare(hs.Model(*states.wishart(np.random.default_rng(0), 260, 3)))
    assert list(table.value.isna()) == [False] * 4 + [True] * 2
    assert table.note[-2:].str.startswith("Left out").all()


def test_many_copies_with_faint_levels_fall_towards_holevo():
    model = hs.Model(*states.qubit([0.9, 0.3, 0]))
    costs = [m * hs.nagaoka_hayashi_bound(model.copies(m)).value for m in (10, 40)]
    assert hs.holevo_bound(model).value < costs[1] < costs[0]


@pytest.mark.parametrize("bound", [hs.nagaoka_hayashi_bound, hs.most_informative_bound])
def test_copies_that_are_too_large_are_refused_before_their_blocks_are_built(bound, monkeypatch):
    monkeypatch.delattr("holevo_sdp.geometry.symmetry.Irrep.one_body")
    with pytest.raises(hs.TooLargeError):
        bound(hs.Model(*states.wishart(np.random.default_rng(0), 40, 2)).copies(2))
