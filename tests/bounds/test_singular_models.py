"""Quantities that the state does not determine, and points where its rank changes."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states, textbook

BLOCH = (0.3, 0.4, 0.5)
BOUNDS = [hs.sld_bound, hs.rld_bound, hs.holevo_bound]
seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("bound", BOUNDS)
@pytest.mark.parametrize("second", [1, 1e-12, 1e12, 0])
def test_parameters_with_parallel_derivatives_are_not_determined(bound, second):
    model = hs.Model(*states.qubit(BLOCH, [[1, 0, 0], [second, 0, 0], [0, 1, 0]]), names=["a", "b", "y"])
    result = bound(model)
    assert (result.lower, result.upper, result.gap) == (np.inf, np.inf, 0)
    assert "'b'" in result.note
    assert "'y'" not in result.note
    assert bound(model, [1e-30, 1e-30, 1]).value == np.inf
    assert np.isfinite(bound(model, interest="y").value)


def test_a_determined_combination_of_undetermined_parameters_is_finite():
    model = hs.Model(*states.qubit(BLOCH, [[1, 0, 0], [3, 0, 0]]))
    expected = hs.analytic.qubit_sld(BLOCH, tangents=[1, 0, 0])
    assert hs.holevo_bound(model, jacobian=[1, 3]).value == approx(expected)
    assert hs.holevo_bound(model, np.outer([1, 3], [1, 3])).value == approx(expected)
    assert hs.holevo_bound(model, jacobian=[1, 3.000001]).value == np.inf
    assert np.isnan(hs.holevo_bound(model).observables).all()


@pytest.mark.parametrize("angle", [1e-4, 1e-7, 1e-10])
def test_nearly_parallel_derivatives_are_still_resolved(angle):
    model = hs.Model(*states.qubit((0, 0, 0.5), [[1, 0, 0], [1, angle, 0]]))
    bound = hs.holevo_bound(model)
    assert bound.lower <= 1 + 2 / angle**2 + 1 / angle <= bound.upper
    assert bound.gap <= 1e-8 + 1e-13 / angle


@given(seeds)
def test_the_global_phase_of_a_ket_carries_no_information(seed):
    psi, dpsi = states.ket(np.random.default_rng(seed), 5, 2)
    for bound in BOUNDS:
        assert bound(hs.Model.from_ket(psi, 1j * psi)).value == np.inf
        expected = bound(hs.Model.from_ket(psi, dpsi)).value
        assert bound(hs.Model.from_ket(psi, dpsi + 5j * psi)).value == approx(expected, rel=1e-8)
        assert bound(hs.Model.from_ket(psi, [*dpsi, 1j * psi]), interest=[0, 1]).value == approx(expected, rel=1e-8)


def test_a_derivative_that_is_only_rounding_carries_no_information():
    rho, drho = states.wishart(np.random.default_rng(0), 4, 2)
    hamiltonian = rho @ rho @ rho
    model = hs.Model(rho, [*drho, -1j * (hamiltonian @ rho - rho @ hamiltonian)])
    assert hs.holevo_bound(model).value == np.inf
    assert hs.holevo_bound(model, interest=[0, 1]).value == approx(hs.holevo_bound(hs.Model(rho, drho)).value)


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
def test_at_a_change_of_rank_the_bound_is_the_limit_from_inside(solver):
    tangents = [[1, 0, 0], [0, 1, 0], [0.3, 0, 1]]
    rho, drho = states.qubit((0, 0, 1), tangents)
    bound = hs.holevo_bound(hs.Model(rho, drho), solver=solver)
    assert bound.value == approx(4, rel=1e-8)
    assert bound.value == approx(hs.analytic.qubit_holevo((0, 0, 1 - 1e-10), tangents=tangents))
    assert "rank" in bound.note
    assert textbook.responses(drho, bound.observables) == approx(np.eye(3), abs=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_random_changes_of_rank_match_the_textbook_sdp(seed):
    rng = np.random.default_rng(seed)
    rho, drho = states.with_spectrum(rng, [2, 1, 0], 4)
    empty = np.linalg.eigh(rho).eigenvectors[:, 0]
    drho += np.multiply.outer([1, -2, 0, 3], np.outer(empty, empty.conj()) - rho)
    bound = hs.holevo_bound(hs.Model(rho, [*drho, drho[3]]), interest=[0, 1, 2])
    assert bound.value == approx(textbook.holevo(rho, drho, np.eye(3), np.eye(3, 4)), rel=2e-6)
    assert textbook.responses(drho, bound.observables) == approx(np.eye(3, 4), abs=1e-9)


def test_an_outcome_that_starts_to_occur_reveals_its_parameter_exactly():
    dp = [[1, -1, 0], [0, -1, 1]]
    model = hs.Model.from_probabilities([0.3, 0.7, 0], dp)
    assert hs.sld_bound(model, interest=1).value == approx(0, abs=1e-30)
    bound = hs.holevo_bound(model)
    assert bound.value == approx(0.21)
    assert np.einsum("kaa,ja->kj", bound.observables, dp) == approx(np.eye(2))


def one_sided_difference(step):
    def state(angle):
        psi = np.array([np.cos(angle), 1j * np.sin(angle)])
        return np.outer(psi, psi.conj())

    return state(0.4), (state(0.4 + step) - state(0.4)) / step


def test_a_kernel_block_is_noise_or_in_doubt_by_its_size():
    noise = hs.sld_bound(hs.Model(*one_sided_difference(1e-7)))
    assert (noise.value, noise.note) == (approx(0.25), "")
    doubtful = hs.sld_bound(hs.Model(*one_sided_difference(1e-4)))
    assert (doubtful.lower, doubtful.upper) == (0, approx(0.25))
    assert "Let Family differentiate" in doubtful.note
    declared = hs.sld_bound(hs.Model(*one_sided_difference(1e-4), atol=1e-4))
    assert 0.2495 < declared.lower < 0.25 < declared.upper < 0.2505


def test_rounding_beside_a_tiny_eigenvalue_is_no_change_of_rank():
    for seed in range(20):
        model = hs.Model(*states.with_spectrum(np.random.default_rng(seed), [1, 1e-13, 0, 0], 3))
        assert "rank" not in hs.holevo_bound(model).note


@pytest.mark.parametrize("angle", np.linspace(0.05, 1.5, 12))
@pytest.mark.parametrize("time", [1, 0.37])
def test_a_commutator_that_vanishes_up_to_rounding(angle, time):
    x, _, z = states.PAULI
    along, across = np.cos(angle) * z + np.sin(angle) * x, np.cos(angle) * x - np.sin(angle) * z
    rho = (np.eye(2) + 0.6 * along) / 2
    bound = hs.holevo_bound(hs.Model(rho, [-0.5j * time * (h @ rho - rho @ h) for h in (across, along)]), interest=0)
    # The rest of a cancellation cannot be told from a derivative in tiny units, so the bracket covers both.
    assert bound.value == approx((0.6 * time) ** -2)
    assert bound.gap < 1e-8 or "fix('theta1')" in bound.note


@pytest.mark.parametrize("bound", [*BOUNDS, hs.most_informative_bound, partial(hs.measurement_bound, povm=np.eye(2))])
@pytest.mark.parametrize("beta", [30, 35, 60, 300])
@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_a_cold_thermometer_is_poor_and_not_perfect(bound, beta, unit):
    p = np.array([1, np.exp(-beta)]) / (1 + np.exp(-beta))
    dp = p.prod() * np.array([unit, -unit])
    for model in hs.Model(np.diag(p), np.diag(dp)), hs.Model.from_probabilities(p, dp):
        assert bound(model).value * p.prod() * unit**2 == approx(1)


def test_probabilities_keep_their_information_beside_a_dark_port():
    x = 1e-8
    model = hs.Model.from_probabilities([np.cos(x) ** 2, np.sin(x) ** 2], [-np.sin(2 * x), np.sin(2 * x)])
    assert hs.sld_bound(model).value == approx(0.25)


@pytest.mark.parametrize("unit", [1, 1e-3, 1e-9])
def test_noise_in_an_empty_level_is_a_change_of_rank_in_any_units(unit):
    x, _, z = states.PAULI
    pulse = hs.Channel.from_lindblad(np.pi / unit * x / 2, 0 * z, unit, [[0, 1], [0, 0]], rates=0, drates=[1])
    for model in pulse([1, 0]), hs.Model.from_probabilities([1 + 1e-8, 2e-9], [-unit, unit]):
        assert hs.sld_bound(model).value == 0


@pytest.mark.parametrize(("slope", "kind"), [(2.0**-18, np.float32), (2.0**-60, float)])
def test_a_tiny_power_of_two_is_a_real_derivative(slope, kind):
    model = hs.Model.from_probabilities(np.array([0.5, 0.5], kind), np.array([slope, -slope], kind))
    assert hs.sld_bound(model).value == approx(0.25 / slope**2)


def test_a_population_near_underflow_leaves_the_other_parameter_alone():
    p = np.exp(-720)
    assert hs.holevo_bound(
        hs.Model.from_probabilities([0.5, 0.5, p], [[0, p, -p], [1, -1, 0]]), interest=1
    ).value == approx(0.25)
