"""Numerical derivatives against exact ones, wherever finite differences are known to go wrong."""

import functools
import math
import pickle

import numpy as np
import pytest
import qutip
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.linalg import expm, expm_frechet

import holevo_sdp as hs
from tests import states

seeds = st.integers(0, 2**32)
BOUNDS = (hs.sld_bound, hs.holevo_bound)


def assert_same_bounds(model, exact, rel=1e-7, weight=None):
    for bound in BOUNDS:
        assert bound(model, weight).value == approx(bound(exact, weight).value, rel=rel, abs=0)


def assert_brackets(model, exact, width):
    for bound in BOUNDS:
        result, truth = bound(model), bound(exact)
        assert result.lower <= truth.upper
        assert truth.lower <= result.upper
        assert result.gap <= width


def rotated(seed, rank):
    """exp(-i (a A + b B)) on a factor, and the exact model."""
    rng = np.random.default_rng(seed)
    start, generators = states.factor(rng, 4, rank, 1)[0], -0.3j * states.hermitian(rng, 2, 4, 4)

    def factor(a, b):
        return expm(a * generators[0] + b * generators[1]) @ start

    def exact(a, b):
        total = a * generators[0] + b * generators[1]
        return hs.Model.from_factor(factor(a, b), [expm_frechet(total, g)[1] @ start for g in generators])

    return factor, exact


@given(seeds, st.integers(1, 4), st.sampled_from([0, 1e-9, 0.7, 30]), st.sampled_from([1e-12, 1e-9, 1, 1e9, 1e12]))
def test_any_natural_scale_at_any_point(seed, rank, value, scale):
    factor, exact = rotated(seed, rank)

    def state(a, b):
        columns = factor(a / scale, b * scale)
        return columns @ columns.conj().T

    model = hs.Family(state).at(value * scale, 0.4 / scale)
    in_natural_units = model.reparametrize(np.diag([scale, 1 / scale]))
    assert_same_bounds(in_natural_units, exact(value, 0.4))


@given(seeds)
def test_a_global_phase_may_jump_between_calls(seed):
    factor, exact = rotated(seed, 1)
    rng = np.random.default_rng(seed)
    family = hs.Family(lambda a, b: factor(a, b) * np.exp(7j * rng.random()))
    assert_same_bounds(family.at(0.2, -0.5), exact(0.2, -0.5))


@pytest.mark.parametrize("wrap", [np.asarray, qutip.Qobj])
def test_ground_states_match_perturbation_theory(wrap):
    base, *fields = states.hermitian(np.random.default_rng(1), 3, 6, 6)
    family = hs.Family(lambda a, b: wrap(np.linalg.eigh(base + a * fields[0] + b * fields[1]).eigenvectors[:, 0]))
    energies, kets = np.linalg.eigh(base + 0.3 * fields[0])
    slopes = [kets[:, 1:] @ (kets[:, 1:].conj().T @ f @ kets[:, 0] / (energies[0] - energies[1:])) for f in fields]
    assert_same_bounds(family.at(0.3, 0), hs.Model.from_ket(kets[:, 0], slopes))


def damped(phase, eta, root):
    """(|0> + |1>)/sqrt(2) through the Kraus operators of loss."""
    kraus = np.array([[[1, 0], [0, root(eta) * np.exp(1j * phase)]], [[0, root(1 - eta)], [0, 0]]])
    return (kraus @ np.full((2, 2), 0.5) @ kraus.conj().mT).sum(0)


ROOTS = {"raises": math.sqrt, "NaN": np.sqrt, "no state": np.emath.sqrt, "clipped": lambda x: max(x, 0) ** 0.5}


@pytest.mark.parametrize("outside", ROOTS)
@pytest.mark.parametrize("eta", [1, 1 - 1e-9, 0.999999, 0.999, 1e-3, 1e-6])
def test_at_and_near_the_edge_of_the_domain(outside, eta):
    family = hs.Family(functools.partial(damped, root=ROOTS[outside]))
    x = eta**0.5
    exact = hs.Model(*states.qubit((x, 0, 1 - eta), [[0, x, 0], [0.5 / x, 0, -1]]))
    model = family.at(0, eta)
    assert_same_bounds(model, exact)
    assert ("rank" in hs.sld_bound(model).note) == (eta == 1)


@pytest.mark.parametrize("eta", [0.999999, 0.5])
def test_a_ket_whose_slope_diverges_at_the_edge(eta):
    model = hs.Family(lambda eta: [math.sqrt(eta), math.sqrt(1 - eta)]).at(eta)
    assert hs.sld_bound(model).value == approx(eta * (1 - eta), rel=1e-7, abs=0)


@pytest.mark.parametrize("eta", [1, 0.999999, 0.7])
def test_many_photons_near_full_transmission(eta):
    model = hs.examples.phase_and_loss.at(transmission=eta, photons=6)
    if eta == 1:
        assert hs.holevo_bound(model).value == approx(1 / 24, rel=1e-7)
    else:
        exact = hs.Model.from_factor(*states.holland_burnett(6, eta))
        assert_same_bounds(model, exact)
        assert_same_bounds(model, exact, weight=[0, 1])


def test_a_rate_of_zero():
    def clock(t, gamma):
        if gamma < 0:
            raise ValueError("negative rate")
        return hs.examples.qubit_clock(t, gamma)

    assert hs.sld_bound(hs.Family(clock).at(1, 0), interest="t").value == approx(1, rel=1e-7)
    assert hs.sld_bound(hs.Family(clock).at(1, 1e-9), interest="t").value == approx(1, rel=1e-7)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["mixed", "pure matrix", "ket"])
def test_solver_noise(seed, kind):
    rng = np.random.default_rng(seed)
    n = 2 + seed
    base, field, other = map(qutip.Qobj, 0.3 * states.hermitian(rng, 3, n, n))
    start, jump = qutip.Qobj(states.ket(rng, n, 1)[0]), qutip.destroy(n)
    if kind == "mixed":
        exact = hs.Channel.from_lindblad(base + 0.5 * field, [field, 0], 2, [jump], rates=[0.2], drates=[[0], [1]])

        def state(a, b):
            return qutip.mesolve(base + a * field, start, [0, 2], c_ops=[math.sqrt(b) * jump])
    else:
        exact = hs.Channel.from_lindblad(base + 0.5 * field + 0.2 * other, [field, other], 2)

        def state(a, b):
            initial = start if kind == "ket" else start.proj()
            return qutip.mesolve(base + a * field + b * other, initial, [0, 2])

    model = hs.Family(state).at(0.5, 0.2)
    assert hs.fisher_information(model) == approx(hs.fisher_information(exact(start)), rel=1e-3)
    assert_brackets(model, exact(start), 0.2)


def test_single_precision():
    family = hs.Family(lambda t, gamma: hs.examples.qubit_clock(t, gamma).astype(np.complex64))
    assert_brackets(family.at(1, 0.3), hs.examples.qubit_clock.at(1, 0.3), 3e-3)


def test_a_thermal_tail_gains_no_false_information():
    basis, levels = states.unitary(np.random.default_rng(0), 60), np.arange(60)

    def thermal(photons):
        return basis * (photons / (1 + photons)) ** levels / (1 + photons) @ basis.conj().T

    model = hs.Family(thermal).at(0.4)
    assert hs.fisher_information(model).item() == approx(1 / 0.56, rel=1e-9)
    assert_brackets(model, hs.GaussianModel(0.9 * np.eye(2), dcov=np.eye(2)), 1e-6)


@pytest.mark.parametrize("period", [1, 2.0**-20, 1e-9])
@pytest.mark.parametrize("turns", [0, 1024, 1e6])
def test_a_period_does_not_hide_the_motion(period, turns):
    model = hs.Family(lambda t: np.array([1, np.exp(2j * np.pi * t / period)]) / 2**0.5).at(turns * period)
    assert hs.sld_bound(model).value == approx((period / 2 / np.pi) ** 2, rel=1e-7, abs=0)


@pytest.mark.parametrize("strength", [0.5, 1e-2, 1e-4])
def test_weak_dependence_and_nearly_stationary_points(strength):
    family = hs.Family.classical(lambda x: 0.5 + strength * np.cos(x) * np.array([0.9, -0.9]))
    angles = np.concatenate([np.linspace(-3, 3, 601), np.geomspace(1e-300, 1e-3, 100)])
    # Rounding of 5e-17, over the narrowest step of about 0.005, with the stencil's gain of 15.
    expected = approx(-0.9 * strength * np.sin(angles), abs=1e-10 * strength + 1.5e-13)
    assert family.at(angles).drho[:, 0, 0, 0] == expected


def test_a_parameter_without_effect_is_not_determined():
    pole = hs.Family(lambda polar, azimuth: np.exp(1j * azimuth) * np.array([np.cos(polar), np.sin(polar)])).at(0.3, 2)
    assert hs.sld_bound(pole, interest="azimuth").value == np.inf
    assert hs.sld_bound(pole, interest="polar").value == approx(0.25)
    rng = np.random.default_rng(0)
    jitter = hs.Family(lambda x, idle: states.qubit((x, 1e-8 * rng.normal(), 0))[0]).at(0.3, 1)
    idle = hs.sld_bound(jitter, interest="idle")
    assert (idle.lower > 1e12, idle.upper) == (True, np.inf)
    assert hs.sld_bound(jitter, interest="x").value == approx(0.91, rel=1e-5)


def test_parameters_that_act_only_together_are_not_determined():
    model = hs.Family(lambda omega, t: hs.examples.qubit_clock(omega * t, 0.3)).at(1.3, 0.7)
    bound = hs.holevo_bound(model)
    assert (bound.lower > 1e20, bound.upper) == (True, np.inf)
    assert "does not determine" in bound.note


@pytest.mark.parametrize(
    "z",
    [
        abs,
        lambda x: 0.3 * x + 0.1 * abs(x),
        lambda x: 0.1 * (x > 0),
        math.sqrt,
        np.cbrt,
        lambda x, noise=np.random.default_rng(0): 0.1 * x + 0.01 * noise.normal(),  # noqa: B008
    ],
)
def test_a_derivative_that_cannot_be_trusted_is_refused(z):
    with pytest.raises(hs.ModelError, match=r"along 'x' at x=0 cannot be trusted"):
        hs.Family(lambda x: states.qubit((0.2, 0, z(x)))[0]).at(0)


def test_a_smooth_function_is_called_seven_times_per_parameter():
    calls = []
    hs.Family(lambda t, gamma: calls.append(t) or hs.examples.qubit_clock(t, gamma)).at(1, 0.3)
    assert len(calls) <= 1 + 2 * 7


def test_a_function_may_reuse_its_output_array():
    buffer = np.empty((2, 2), complex)

    def state(t, gamma):
        buffer[:] = hs.examples.qubit_clock(t, gamma)
        return buffer

    assert_same_bounds(hs.Family(state).at([1, 2], 0.3), hs.examples.qubit_clock.at([1, 2], 0.3))


def test_arrays_of_parameters_give_a_batch():
    t, gamma = np.linspace(0.5, 2, 4)[:, None], np.array([0, 0.1, 0.3])
    model = hs.Family(hs.examples.qubit_clock.function).at(t, gamma)
    assert model.batch_shape == (4, 3)
    assert hs.holevo_bound(model, interest="t").value == approx(np.exp(2 * gamma * t), rel=1e-7)


def test_settings_defaults_and_the_order_of_values():
    family = hs.Family(lambda size, y, x=0.1: np.pad(states.qubit((x, y, 0))[0], (0, size - 2)), ["x", "y"])
    assert (family.parameters, family.settings) == (("x", "y"), ("size",))
    assert family.at(0.3, 0.4, size=3).rho[1, 0] == approx(0.15 + 0.2j)
    assert family.at(y=0.4, size=2).rho[1, 0] == approx(0.05 + 0.2j)
    for values, named, complaint in [
        ((3, 0.4, 0.3), {}, "settings by name"),
        ((0.3,), {"size": 2}, r"No value for \['y'\]"),
        ((0.3, 0.4), {"size": 2, "x": 1}, "both by position and by name"),
        ((0.3, 0.4), {"size": 2, "z": 1}, "no argument 'z'"),
        ((0.3, np.nan), {"size": 2}, "'y' holds NaN"),
        ((0.9, 0.9), {"size": 2}, "eigenvalue"),
    ]:
        with pytest.raises(hs.ModelError, match=complaint):
            family.at(*values, **named)


def test_a_setting_taken_for_a_parameter_is_named():
    with pytest.raises(hs.ModelError, match="If 'size' is a setting"):
        hs.Family(lambda x, size: np.pad(states.qubit((x, 0, 0))[0], (0, int(size) if size == 3 else size))).at(0.1, 3)


@pytest.mark.parametrize("value", [np.full(2, np.nan), np.zeros(2), 1.0, "text", np.eye(2)])
def test_a_function_that_returns_no_state(value):
    with pytest.raises(hs.ModelError):
        hs.Family(lambda x: value).at(0.1)


@pytest.mark.parametrize("pack", [list, np.array, lambda slopes: {"y": slopes[1], "x": qutip.Qobj(slopes[0])}])
def test_a_supplied_derivative_is_used(pack):
    family = hs.Family(lambda x, y: states.qubit((x, y, 0.5))[0], derivative=lambda x, y: pack(states.PAULI[:2]))
    assert family.at(0.3, 0.4).drho == approx(states.PAULI[:2])


def test_gaussian_families():
    def moments(x, photons):
        return [1e6 + x, 0], np.diag([1e-4, 1e4]) * (2 * photons + 1)

    def derivative(x, photons):
        return [[1, 0], [0, 0]], [np.zeros((2, 2)), np.diag([2e-4, 2e4])]

    for supplied in (None, derivative):
        information = hs.fisher_information(hs.Family.gaussian(moments, derivative=supplied, hbar=2).at(0, 0.5))
        assert information == approx(np.diag([0.5e4, 1 / 0.75]), rel=1e-7, abs=1e-7)


def test_families_pickle():
    assert pickle.loads(pickle.dumps(hs.examples.qudit_observable)).at().dimension == 3


@pytest.mark.parametrize(("time", "kind"), [(1e-6, np.complex64), (1e-15, complex), (1e-18, complex)])
def test_a_slow_parameter_is_seen_at_zero(time, kind):
    family = hs.Family(lambda detuning: np.array([0.6, 0.8 * np.exp(1j * detuning * time)], kind))
    assert hs.sld_bound(family.at(0)).value == approx((0.96 * time) ** -2, rel=1e-3)


@pytest.mark.parametrize(
    "derivative",
    [
        ({"x": [1, 0]}, {"n": np.eye(2)}),
        [{"x": [1, 0], "n": [0, 0]}, [np.eye(2), np.zeros((2, 2))]],
        [[[0, 0], [1, 0]], {"n": np.eye(2)}],
        (([0, 0], np.eye(2)), ([1, 0], np.zeros((2, 2)))),
        {"x": ([1, 0], np.zeros((2, 2))), "n": ([0, 0], np.eye(2))},
    ],
)
def test_gaussian_derivatives_keep_their_names(derivative):
    family = hs.Family.gaussian(lambda n, x: ([x, 0], (n + 0.5) * np.eye(2)), derivative=lambda n, x: derivative)
    assert hs.fisher_information(family.at(2, 0)) == approx(np.diag([1 / 6, 1 / 2.5]))


@pytest.mark.parametrize(
    ("family", "point", "hint"),
    [
        (hs.Family(lambda alpha, levels=20: qutip.coherent(levels, alpha)), 0.5, "settings stay out of `parameters`"),
        (hs.Family(lambda theta: states.qubit([theta[0], theta[1], 0])[0]), [0.1, 0.2], "one float"),
        (hs.Family(lambda x: ([x, 0], np.eye(2))), 0, "Family.gaussian"),
        (hs.Family.gaussian(lambda x: ([x, 0], np.eye(2)), derivative=lambda x: ({"y": [1, 0]}, None)), 0, "'y'"),
    ],
)
def test_a_function_of_the_wrong_form_gets_a_hint(family, point, hint):
    with pytest.raises(hs.ModelError, match=hint):
        family.at(point)


def test_a_value_beyond_the_parameters_is_not_taken_for_a_setting():
    with pytest.raises(hs.ModelError, match="settings by name"):
        hs.examples.two_sources.at(0, 0.01, 0.3)


def test_a_state_is_accepted_or_refused_on_every_route_alike():
    rho, drho = states.qubit((0.3, 0.4, 0.5))
    for build in (
        lambda excess, **atol: hs.Model(rho * (1 + excess), drho, **atol),
        lambda excess, **atol: hs.Family(lambda x: (rho + x * drho[0]) * (1 + excess), **atol).at(0),
    ):
        build(5e-7), build(5e-5, atol=1e-4)
        with pytest.raises(hs.ModelError, match="not normalised"):
            build(5e-5)


def test_a_vector_of_parameters():
    family = hs.Family(lambda r, shrink=1.0: states.qubit(shrink * r)[0], {"r": np.zeros(3), "shrink": 1.0})
    model = family.at([0.3, 0.4, 0.5])
    assert model.names == ("r[0]", "r[1]", "r[2]", "shrink")
    assert hs.holevo_bound(model.fix("shrink"), interest="r").value == approx(3.914213562)
    assert hs.sld_bound(model.fix("r")).value == approx(1)
    assert family.at(np.full((5, 3), 0.1), shrink=[[1], [0.5]]).batch_shape == (2, 5)
    swept = hs.sweep(
        hs.Family(family.function, {"r": np.zeros(3)}), {"r": [[0, 0, 0], [0, 0, 0.5]]}, "sld", interest="r"
    )
    assert swept.sld.values == approx([3, 2.75])
    with pytest.raises(hs.ModelError, match=r"shape \(2,\)"):
        family.at([0.3, 0.4])


def ramsey(frequency, time=1.0):
    z = states.PAULI[2] / 2
    return hs.Channel.from_lindblad(frequency * z, {"frequency": z}, time, [z], rates=[0.6])([0.5**0.5] * 2)


def test_a_function_may_return_a_model():
    family, plain = hs.Family(ramsey), hs.Family(lambda frequency: hs.examples.qubit_clock(frequency, 0.3 / frequency))
    assert family.at(1).names == ("frequency",)
    assert hs.sld_bound(family.at(1, time=[1, 2])).value == approx(np.exp([0.6, 1.2]) / [1, 4])
    for bound in (hs.bayes.optimal_biased_bound, hs.bayes.personick_bound):
        assert bound(family, (1, 2), copies=3).value == approx(bound(plain, (1, 2), copies=3).value, rel=1e-8)
    run = hs.simulate(family, {"frequency": 1.5}, 1000, povm=[[0.5**0.5] * 2, [0.5**0.5, -(0.5**0.5)]], trials=50)
    assert run.error == approx(run.bound.value, abs=4 * run.standard_error)
    with pytest.raises(hs.ModelError, match="must be an argument"):
        hs.bayes.optimal_biased_bound(hs.Family(lambda omega: ramsey(omega)), (1, 2))


@pytest.mark.parametrize(
    "build",
    [
        lambda x: hs.examples.bloch_qubit.at(x).fix("z").copies(2),
        lambda x: hs.examples.dice.at(x),
        lambda x: hs.examples.squeezed_thermal.at(x).fix("angle"),
        lambda x: hs.Model.from_ket([np.cos(x), np.sin(x)], [-np.sin(x), np.cos(x)], atol=1e-7),
        lambda x: ramsey(1, 100 * x).measured([[0.6, 0.8], [0.8, -0.6]]),
    ],
)
def test_a_batch_of_returned_models_keeps_their_errors(build):
    together = hs.sld_bound(hs.Family(build).at([0.1, 0.5]))
    alone = [hs.sld_bound(build(x)) for x in (0.1, 0.5)]
    assert together.value == approx([bound.value for bound in alone], rel=1e-6)
    assert (together.gap > np.array([bound.gap for bound in alone]) / 10).all()
