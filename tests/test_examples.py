"""Each example against a value that is known in closed form."""

import numpy as np
import pytest
from pytest import approx

import holevo_sdp as hs
from holevo_sdp import examples
from tests import states


def test_bloch_qubit():
    assert hs.holevo_bound(examples.bloch_qubit.at()).value == approx(3.914213562)


def test_clock():
    t, gamma = 1.3, 0.2
    k = 1 / np.expm1(2 * gamma * t)
    expected = [[np.exp(-2 * gamma * t) + gamma**2 * k, gamma * t * k], [gamma * t * k, t**2 * k]]
    for family in (examples.qubit_clock, hs.Family(examples.qubit_clock.function)):
        assert hs.fisher_information(family.at(t, gamma)) == approx(np.array(expected), rel=1e-10)


def test_dice():
    assert hs.sld_bound(examples.dice.at(), interest="t1").value == approx(0.16)


def test_the_bound_on_the_mean_of_an_observable_is_its_variance():
    observable = states.wishart(np.random.default_rng(0), 4, 1)[1][0]
    model = examples.qudit_family(observable).at(mean=0.3, theta2=0.05, theta9=-0.1)
    assert np.trace(model.rho @ observable) == approx(0.3)
    variance = np.trace(model.rho @ observable @ observable).real - 0.3**2
    assert hs.holevo_bound(model, interest="mean").value == approx(variance)


@pytest.mark.parametrize(("photons", "value"), [(4, 0.3147094714), (20, 0.0617142857)])
def test_phase_and_loss(photons, value):
    assert hs.holevo_bound(examples.phase_and_loss.at(photons=photons)).value == approx(value, rel=2e-8)


def test_phase_and_dephasing():
    information = hs.fisher_information(examples.phase_and_dephasing.at(0.4, 0.5))
    assert information == approx(np.diag([np.exp(-0.25), 0.25 / np.expm1(0.25)]), abs=1e-10)


def test_magnetometry_reaches_the_heisenberg_limit_without_noise():
    model = examples.magnetometry.at(0, 0, 0, qubits=8, dephasing=0)
    assert hs.sld_bound(model).value == approx(9 / (4 * 8 * 10))


@pytest.mark.parametrize("count", [1, 3, 12])
def test_multi_phase(count):
    model = examples.multi_phase_family(count).at(photons=5)
    assert hs.holevo_bound(model).value == approx(count * (1 + count**0.5) ** 2 / 100)


@pytest.mark.parametrize("separation", [1e-3, 0.5, 3])
def test_two_sources_escape_the_rayleigh_limit(separation):
    information = hs.fisher_information(examples.two_sources.at(0.2, separation))
    assert information == approx(np.diag([1 - separation**2 / 4 * np.exp(-(separation**2) / 4), 0.25]), abs=1e-7)


def test_displaced_thermal():
    assert hs.holevo_bound(examples.displaced_thermal.at(3, -1, photons=2)).value == approx(6)


def test_squeezed_thermal():
    gain = 4 * 2**2 / (2**2 + 1)
    expected = np.diag([gain, gain * np.sinh(1) ** 2, 1 / 0.75])
    assert hs.fisher_information(examples.squeezed_thermal.at(0.5, 0.3, 0.5)) == approx(expected, abs=1e-9)
