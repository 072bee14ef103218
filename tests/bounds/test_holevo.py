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


def bound_of(case, bound=hs.holevo_bound, **options):
    return bound(hs.Model(case.rho, case.drho), case.weight, interest=case.interest, **options)


@pytest.mark.parametrize("seed", [*range(300), 1155, 1322, 1349, 1705, 2160, 2405, 2747, 3024, 3047, 6183, 8841])
def test_hard_models_close_between_the_simpler_bounds(seed):
    case = states.random_case(seed)
    holevo, sld, rld = (bound_of(case, bound) for bound in (hs.holevo_bound, hs.sld_bound, hs.rld_bound))
    assert holevo.gap <= 1e-8 + 4 * sld.gap + states.rounding_width(case.rho)
    assert "stopped" not in holevo.note
    assert max(sld.value, rld.value) <= holevo.upper * (1 + 1e-8)
    assert holevo.lower <= 2 * sld.value * (1 + 1e-12)


@pytest.mark.parametrize("seed", range(25))
def test_every_route_agrees_with_the_textbook_sdp(seed):
    case = states.tame_case(seed)
    expected = textbook.holevo(case.rho, case.drho, case.weight, np.eye(len(case.drho))[case.interest])
    bounds = [bound_of(case, solver=solver) for solver in SOLVERS]
    assert [bound.value for bound in bounds] == approx([expected] * 3, rel=2e-6)
    assert max(bound.lower for bound in bounds) <= min(bound.upper for bound in bounds) * (1 + 1e-12)
    assert max(bound.gap for bound in bounds) < 1e-7


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_the_sdp_grows_its_space_until_it_meets_the_default_route(solver):
    model = hs.Model(*states.wishart(np.random.default_rng(1), 24, 3))
    bound = hs.holevo_bound(model, solver=solver)
    assert bound.method == solver
    assert (bound.lower, bound.upper) == approx([hs.holevo_bound(model).value] * 2, rel=3e-8)


@given(seeds, st.sampled_from(["auto", "auto", "auto", "scs"]))
def test_observables_are_unbiased_and_cost_the_upper_value(seed, solver):
    case = states.tame_case(seed)
    bound = bound_of(case, solver=solver)
    x = bound.observables
    assert x == approx(x.conj().mT, abs=1e-12 * abs(x).max())
    assert textbook.responses([case.rho], x) == approx(0, abs=1e-9)
    assert textbook.responses(case.drho, x) == approx(np.eye(len(case.drho))[case.interest], abs=1e-9)
    assert textbook.holevo_function(textbook.covariance(case.rho, x), case.weight) == approx(bound.upper, rel=1e-8)


@pytest.mark.parametrize("scales", [[1e-9] * 3, [1] * 3, [1e9] * 3, [1e-9, 1, 1e9], [1e12, 1e-12, 1]])
def test_units_do_not_matter(scales):
    model = hs.Model(*states.qubit(BLOCH, np.diag(scales)))
    assert hs.holevo_bound(model, np.square(scales)).value == approx(3.914213562, rel=1e-9)
    assert hs.holevo_bound(model, np.square(scales[:2]), interest=[0, 1]).value == approx(2.75, rel=1e-9)


@given(seeds)
def test_basis_order_and_parametrisation_do_not_matter(seed):
    case, rng = states.random_case(seed, decades=(0.5, 3)), np.random.default_rng(seed)
    count, basis = len(case.drho), states.unitary(rng, len(case.rho))
    change = 10 ** rng.uniform(-12, 12, (count, 1)) * np.linalg.qr(rng.normal(size=(count, count))).Q
    moved = hs.Model(basis @ case.rho @ basis.conj().T, basis @ np.tensordot(change, case.drho, 1) @ basis.conj().T)
    for bound in (hs.sld_bound, hs.rld_bound, hs.holevo_bound):
        value = bound(moved, case.weight, jacobian=change.T[case.interest]).value
        assert value == approx(bound_of(case, bound).value, rel=2e-8, abs=0)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("extra", [[0, 0, 1], [0, 0, -1e9], [0, 0, 0]])
def test_redundant_and_invisible_nuisance_parameters_change_nothing(extra, solver):
    model = hs.Model(*states.qubit(BLOCH, [*np.eye(3), extra]))
    assert hs.holevo_bound(model, interest=[0, 1], solver=solver).value == approx(2.75, rel=1e-8)
    assert hs.holevo_bound(model, [1, 1, 0, 0], solver=solver).value == approx(2.75, rel=1e-8)


@given(seeds)
def test_a_nuisance_parameter_that_repeats_others_changes_nothing(seed):
    case = states.random_case(seed, decades=(0.5, 6))
    count = len(case.drho)
    wanted = list(range(count - 1))
    padded = hs.Model(case.rho, [*case.drho, np.pi * case.drho[-1]])
    for bound in (hs.sld_bound, hs.rld_bound, hs.holevo_bound):
        expected = bound(hs.Model(case.rho, case.drho), interest=wanted)
        assert bound(padded, interest=wanted).value == approx(expected.value, rel=1e-7 + min(expected.gap, 1), abs=0)
        assert bound(padded, interest=[count]).value == np.inf


@given(seeds)
def test_one_wanted_quantity_gives_the_sld_bound(seed):
    case = states.random_case(seed)
    model = hs.Model(case.rho, case.drho)
    assert hs.holevo_bound(model, interest=0).value == approx(hs.sld_bound(model, interest=0).value, rel=1e-12)


@pytest.mark.parametrize(("photons", "expected"), [(4, 0.3147094714), (6, 0.2061918376), (20, 0.0617142857)])
def test_holland_burnett_states_with_phase_and_loss(photons, expected):
    a, da = states.holland_burnett(photons, 0.7)
    for model in (hs.Model.from_factor(a, da), hs.Model(*states.from_factor(a, da))):
        assert hs.holevo_bound(model).value == approx(expected, rel=1e-8)


def test_tomography_with_a_repeated_eigenvalue():
    basis = states.unitary(np.random.default_rng(0), 3)
    operators = textbook.hermitian_basis(3)
    traceless = np.linalg.svd(np.einsum("jaa->j", operators).real[None]).Vh[1:]
    model = hs.Model(basis * [0.56, 0.22, 0.22] @ basis.conj().T, np.tensordot(traceless, operators, 1))
    assert list(hs.compare(model, bounds=["sld", "rld", "holevo"])["value"]) == approx(
        [2.5896, 3.2696, 3.2696], rel=1e-9
    )


def test_large_tomography_needs_no_iteration():
    model = hs.Model(*states.wishart(np.random.default_rng(0), 18, 323))
    assert hs.holevo_bound(model).value == approx(hs.rld_bound(model).value, rel=1e-8)


def test_fifty_wanted_parameters_close():
    assert hs.holevo_bound(hs.Model(*states.wishart(np.random.default_rng(0), 8, 50))).gap <= 1e-8


def test_more_functions_than_parameters_act_as_a_weight():
    rng = np.random.default_rng(0)
    rho, drho = states.wishart(rng, 4, 3)
    jacobian, model = rng.normal(size=(600, 3)), hs.Model(rho, drho)
    bound = hs.holevo_bound(model, jacobian=jacobian)
    assert bound.value == approx(hs.holevo_bound(model, jacobian.T @ jacobian).value, rel=1e-8)
    assert textbook.responses(drho, bound.observables) == approx(jacobian)


def test_a_batch_equals_its_points_whatever_their_rank_and_fate():
    rng = np.random.default_rng(0)
    points = [states.with_spectrum(rng, spectrum, 4) for spectrum in ([3, 2, 1], [1, 1, 0], [1, 0, 0], [1, 1e-9, 0])]
    rho, drho = points[0]
    points += [(rho, drho[[0, 1, 2, 2]]), (rho, drho[[0, 0, 2, 3]]), (rho, 0 * drho), (points[1][0], drho)]
    points += [states.wishart(rng, 3, 4) for _ in range(40)]
    rhos, drhos = (np.reshape(part, (2, 24, *part[0].shape)) for part in zip(*points, strict=True))
    model = hs.Model(rhos, drhos)
    for bound in (hs.sld_bound, hs.rld_bound, hs.holevo_bound):
        together = bound(model, [1, 2], interest=[0, 1])
        alone = [bound(hs.Model(*point), [1, 2], interest=[0, 1]) for point in points]
        for index, one in enumerate(alone):
            assert together.value.flat[index] == approx(one.value, rel=2e-8 + (index == 3) * one.gap, abs=0)
            assert together.note.flat[index][:40] == one.note[:40]
    responses = np.einsum("...kab,...jba->...kj", together.observables, drhos)[np.isfinite(together.value)]
    assert responses == approx(np.broadcast_to(np.eye(2, 4), responses.shape), abs=1e-6)


def test_each_point_of_a_batch_may_have_its_own_weight():
    model = hs.Model(*states.wishart(np.random.default_rng(0), 3, 2, batch=(5,)))
    assert hs.sld_bound(model, hs.fisher_information(model)).value == approx([2] * 5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_real_and_classical_models_have_no_incompatibility(solver):
    dice = hs.Model.from_probabilities([0.2, 0.3, 0.5], [[1, 0, -1], [0, 1, -1]])
    bound = hs.holevo_bound(dice, solver=solver)
    assert bound.value == approx(0.37, rel=1e-8)
    assert np.diag(bound.observables[0]) == approx([0.8, -0.2, -0.2], abs=1e-4)


def test_a_zero_weight_costs_nothing():
    bound = hs.holevo_bound(hs.Model(*states.qubit(BLOCH)), np.zeros(3))
    assert (bound.lower, bound.upper, bound.gap) == (0, 0, 0)


@pytest.mark.parametrize("seed", range(150))
def test_the_bounds_of_independent_qubits_add_up(seed):
    case, qubits = states.product_case(seed)
    bound, expected = bound_of(case), sum(hs.analytic.qubit_holevo(bloch, tangents=own) for bloch, own in qubits)
    assert bound.lower * (1 - 1e-12) <= expected <= bound.upper * (1 + 1e-12)


def test_commutators_with_a_null_pair_give_a_feasible_dual():
    (a, _), (b, _), (x, y, z) = states.qubit([0.01, 0, 0.8]), states.qubit([0.1, 0, 0.9]), states.PAULI / 2
    drho = [np.kron(x, b), np.kron(y, b), np.kron(a, x), np.kron(a, z)]
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(200, 4, 4))).Q
    bounds = [hs.holevo_bound(hs.Model(np.kron(a, b), np.tensordot(turn, drho, 1))).value for turn in turns]
    assert bounds == approx([4.779] * 200, rel=1e-8)
