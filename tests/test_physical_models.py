"""Cold, decayed, squeezed and barely resolved states, whose bounds rest on numbers near their own errors."""

import mpmath
import numpy as np
import pytest
import qutip
import scipy.integrate
import scipy.linalg
from pytest import approx

import holevo_sdp as hs
from tests import states
from tests.true_models import true_model

X, Y, Z = states.PAULI
PLUS = np.array([1, 1]) / 2**0.5
LOWERING = np.array([[0, 1], [0, 0]])
NAMES = ["sld", "holevo", "nagaoka_hayashi", "most_informative"]
every_bound = pytest.mark.parametrize("bound", [getattr(hs, f"{name}_bound") for name in NAMES], ids=NAMES)


def assert_holds(bound, truth, width):
    """`truth` may be off by its own rounding."""
    assert bound.lower <= truth * (1 + 1e-15)
    assert bound.upper >= truth * (1 - 1e-15)
    assert bound.gap <= width


def gibbs(temperature, g=0.0):
    """The levels (0, 1, 2.5) + g (0, 1, 2), with the derivatives along the temperature and g."""
    shifts = np.array([0, 1, 2.0])
    energies = np.array([0, 1, 2.5]) + g * shifts
    p = np.exp(-energies / temperature) / np.exp(-energies / temperature).sum()
    return p, np.array([p * (energies - p @ energies) / temperature**2, -p * (shifts - p @ shifts) / temperature])


def gibbs_bound(beta):
    """For the temperature, with g unknown. The two faint outcomes give two equations for the two parameters."""
    with mpmath.workdps(60):
        weights = [mpmath.exp(-beta * energy) for energy in (0, 1, mpmath.mpf(5) / 2)]
        estimates = [1, -2, 1]  # of beta/2, per logarithm of each probability
        return float(sum(weights) * sum(x**2 / w for x, w in zip(estimates, weights, strict=True)) * 4 / beta**4)


def decayed(rate, time):
    left = np.exp(-rate * time)
    return np.array([[1 - left / 2, left**0.5 / 2], [left**0.5 / 2, left / 2]])


def decayed_in_bloch_form(rate, time):
    """Its faint population is a difference of numbers near 1."""
    return states.qubit((np.exp(-rate * time / 2), 0, 1 - np.exp(-rate * time)))[0]


def decay_bound(time):
    """For the rate 1 of |+>, from the qubit's information |r'|^2 + (r.r')^2 / (1 - r^2)."""
    left = np.exp(-time)
    return 1 / (time**2 * left * (1 / 4 + left + (0.5 - left) ** 2 / (1 - left)))


def two_spots(separation, centroid, share):
    pixels = np.linspace(-10, 10, 401)
    first, second = centroid - (1 - share) * separation, centroid + share * separation
    light = share * np.exp(-((pixels - first) ** 2) / 2) + (1 - share) * np.exp(-((pixels - second) ** 2) / 2)
    return light / light.sum()


@pytest.mark.parametrize("seed", [*range(160), 1324, 1453, 1470, 4060, 21110, 21870, 24552, 40725, 42452])
def test_the_bracket_holds_the_bound_of_the_true_model(seed):
    truth = true_model(seed)
    model = truth.model()
    for name, value in truth.bounds.items():
        bound = getattr(hs, f"{name}_bound")(model, interest=truth.interest)
        assert_holds(bound, value, 1e-8 if truth.is_tame else np.inf)


@every_bound
@pytest.mark.parametrize("beta", [5, 15, 25])
def test_a_cold_thermometer_with_an_unknown_field(bound, beta):
    p, dp = gibbs(1 / beta)
    for model in hs.Model.from_probabilities(p, dp), hs.Model(np.diag(p), list(map(np.diag, dp))):
        assert_holds(bound(model, interest=0), gibbs_bound(beta), 1e-8)
    assert gibbs_bound(15) == approx(1.52664535e12, rel=1e-8)


def test_a_cold_thermometer_through_a_function():
    model = hs.Family.classical(lambda temperature, g: gibbs(temperature, g)[0]).at(1 / 15, 0)
    assert_holds(hs.sld_bound(model, interest=0), gibbs_bound(15), 1e-7)


@every_bound
@pytest.mark.parametrize("time", [1, 20, 35, 100])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_exact_arrays_of_a_decayed_qubit(bound, time, order):
    left = np.exp(-time)
    slope = time * np.array([[left / 2, -(left**0.5) / 4], [-(left**0.5) / 4, -left / 2]])
    model = hs.Model(decayed(1, time)[np.ix_(order, order)], slope[np.ix_(order, order)])
    assert_holds(bound(model), decay_bound(time), 1e-12)
    assert decay_bound(35) == approx(2.58940972e12, rel=1e-8)


@pytest.mark.parametrize(("time", "width"), [(1, 1e-9), (10, 1e-8), (20, 1e-3), (30, np.inf), (45, np.inf)])
def test_a_decayed_qubit_on_every_route(time, width):
    channel = hs.Channel.from_lindblad(0 * Z, None, time, [LOWERING], rates=[1], drates=[1])
    assert_holds(hs.sld_bound(channel(PLUS)), decay_bound(time), width)
    assert_holds(hs.sld_bound(hs.Family(decayed, ["rate"]).at(1, time=time)), decay_bound(time), 1e-8)
    assert_holds(hs.sld_bound(hs.Family(decayed_in_bloch_form, ["rate"]).at(1, time=time)), decay_bound(time), width)


@pytest.mark.parametrize(("separation", "width"), [(1e-3, 1e-3), (1e-4, 1), (1e-6, np.inf)])
def test_two_spots_of_unknown_brightness(separation, width):
    bound = hs.sld_bound(hs.Family.classical(two_spots).at(separation, 0, 0.3), interest="separation")
    # The second and third cumulants, v = q (1 - q) s^2 and k = (2q - 1) v s, are measured with the variances 2 and 6.
    # Since s^2 = (k/v)^2 + 4 v, the third gives s the variance 6 ((2q - 1)/v)^2, which dwarfs the rest.
    truth = 6 * (0.4 / (0.21 * separation**2)) ** 2
    assert bound.lower <= truth * (1 + 10 * separation**2)
    assert bound.upper >= truth * (1 - 10 * separation**2)
    assert bound.gap <= width


@pytest.mark.parametrize("squeezing", [3, 4.75, 4.9, 5])
def test_strong_squeezing_at_a_slant(squeezing):
    model = hs.examples.squeezed_thermal.at(squeezing, 0.4)
    assert_holds(hs.holevo_bound(model, interest="squeezing"), 0.3125, 1e-3)


def test_slow_dephasing_of_a_fast_qubit():
    channel = hs.Channel.from_lindblad(
        np.pi * 5e9 * Z, {"frequency": np.pi * Z}, 1, [Z], rates=[0.005], drates={"g": [0.5]}
    )
    assert_holds(hs.sld_bound(channel(PLUS), interest="g"), np.expm1(0.02), 2e-2)


@pytest.mark.parametrize(("time", "width"), [(10, 1e-8), (20, 1e-3), (30, np.inf), (60, np.inf)])
def test_a_ramsey_qubit_after_many_lifetimes(time, width):
    bound = hs.sld_bound(hs.Channel.from_lindblad(Z / 2, Z / 2, time, [Z], rates=[0.5])(PLUS))
    assert_holds(bound, np.exp(2 * time) / time**2, width)
    assert bound.lower > min(np.exp(2 * time), 1e24) / time**2 / 10
    assert bound.gap < 1e-6 or "Exact derivatives" in bound.note


@pytest.mark.parametrize(("beta", "width"), [(5, 1e-12), (25, 1e-3), (40, np.inf)])
def test_a_cold_bosonic_mode(beta, width):
    photons = 1 / np.expm1(beta)
    slope = beta**2 * photons * (photons + 1)
    bound = hs.sld_bound(hs.GaussianModel((photons + 0.5) * np.eye(2), dcov=slope * np.eye(2)))
    assert_holds(bound, 1 / (beta**2 * slope), width)


@pytest.mark.parametrize(("temperature", "width"), [(0.1, 1e-7), (0.04, 1e-2), (0.03, np.inf), (0.02, np.inf)])
def test_a_thermal_qubit_in_a_tilted_basis(temperature, width):
    family = hs.Family(lambda temperature: states.qubit(np.tanh(0.5 / temperature) * np.array([0.6, 0, 0.8]))[0])
    assert_holds(hs.sld_bound(family.at(temperature)), 4 * temperature**4 * np.cosh(0.5 / temperature) ** 2, width)


def test_the_averaged_bound_of_a_cold_thermometer():
    family = hs.Family.classical(lambda t: np.array([1, np.exp(-1 / t)]) / (1 + np.exp(-1 / t)))
    truth = scipy.integrate.quad(lambda t: 4 * t**4 * np.cosh(0.5 / t) ** 2, 0.03, 1, epsrel=1e-13)[0] / 97
    assert_holds(hs.bayes.averaged_cramer_rao(family, (0.03, 1), copies=100), truth, 1e-7)
    assert truth == approx(2770.15, abs=0.005)


@pytest.mark.parametrize("centre", [0.37, 0.375, 0.6251, 0.0301])
def test_a_narrow_resonance_is_found(centre):
    def chances(x):
        excited = 0.05 + 0.9 * np.exp(-(((x - centre) / 1e-3) ** 2) / 2)
        return [excited, 1 - excited]

    family, x = hs.Family.classical(chances), np.linspace(0, 1, 400_001)
    joint = np.array(chances(x))
    truth = 1 / 3 - (np.trapezoid(joint * x, x) ** 2 / np.trapezoid(joint, x)).sum()
    assert hs.bayes.mmse(family, None, (0, 1)).value == approx(truth, rel=1e-8)
    assert hs.bayes.optimal_biased_bound(family, (0, 1)).upper < truth


@pytest.mark.parametrize("rate", [1e-6, 1e-3, 0.1])
@pytest.mark.parametrize("time", [1, 20])
def test_a_solvers_smooth_error_is_inside_the_bracket(rate, time):
    def solved(rate):
        return qutip.mesolve(qutip.Qobj(Z), qutip.Qobj(PLUS), [0, time], c_ops=[(rate / 2) ** 0.5 * qutip.sigmaz()])

    truth = np.expm1(2 * rate * time) / time**2
    assert_holds(hs.sld_bound(hs.Family(solved).at(rate)), truth, 0.1 if rate == 0.1 else np.inf)
    assert_holds(hs.sld_bound(hs.Family(lambda rate: solved(rate).final_state, atol=3e-5).at(rate)), truth, np.inf)


@pytest.mark.parametrize("lifetimes", [26, 28, 29, 30, 31, 32])
def test_a_signal_of_a_few_last_digits_is_not_aliased(lifetimes):
    contrast = np.exp(-lifetimes)
    fringe = hs.Family.classical(lambda w: (1 + contrast * np.cos(lifetimes * w) * np.array([1, -1])) / 2)
    assert_holds(hs.sld_bound(fringe.at(1)), (contrast * lifetimes * np.sin(lifetimes)) ** -2, np.inf)
    mode = hs.Family.gaussian(lambda beta: (np.zeros(2), np.eye(2) / 2 / np.tanh(beta / 2)))
    assert_holds(hs.sld_bound(mode.at(lifetimes)), 4 * np.sinh(lifetimes / 2) ** 2, np.inf)


@pytest.mark.parametrize("angle", [0.1, 0.3, 1, 2.5])
def test_entries_that_are_only_rounding_cost_a_large_state_no_digits(angle):
    spin, p = qutip.jmat(20, "y").full(), np.exp(-0.1 * np.arange(41))
    p /= p.sum()

    def turned(angle):
        turn = scipy.linalg.expm(-1j * angle * spin)
        return turn * p @ turn.conj().T

    information = 2 * (np.abs(spin) ** 2 * np.subtract.outer(p, p) ** 2 / np.add.outer(p, p)).sum()
    assert_holds(hs.sld_bound(hs.Family(turned).at(angle)), 1 / information, 1e-8)


@pytest.mark.parametrize("t", [1e-4, 1e-6, 3e-8, 1e-9])
def test_a_family_beside_a_pure_state(t):
    family = hs.Family(lambda t: states.qubit(np.cos(t) * np.array([np.sin(t), 0, np.cos(t)]))[0])
    assert_holds(hs.sld_bound(family.at(t)), 1 / (1 + np.cos(t) ** 2), np.inf)


@pytest.mark.parametrize("squeezing", [7, 8, 8.5])
def test_squeezing_that_eats_all_digits_gives_no_false_infinity(squeezing):
    def twin_beams(r):
        return np.zeros(4), (np.cosh(2 * r) * np.eye(4) + np.sinh(2 * r) * np.kron(X, Z).real) / 2

    assert_holds(hs.sld_bound(hs.Family.gaussian(twin_beams).at(squeezing)), 0.25, np.inf)
