import itertools
import math

import numpy as np
import pytest
import qutip
import scipy.interpolate
import scipy.sparse
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from holevo_sdp import Channel
from holevo_sdp.models.base import state_of
from tests import states
from tests.channels.references import (
    LOWERING,
    PLUS,
    X,
    Y,
    Z,
    after,
    applied,
    exponential,
    jet,
    liouvillian,
    projector,
)


def wave(t):
    return math.cos(4.5 * t)


QX, QZ = qutip.sigmax(), qutip.sigmaz()
FORMATS = {
    "list": ([2.5 * Z, [0.8 * X, wave]], [Z / 2, [X, wave]]),
    "list of Qobj": ([2.5 * QZ, [0.8 * QX, lambda t, args: wave(t)]], {"w": QZ / 2, "b": [[QX, wave]]}),
    "function": (lambda t: 2.5 * Z + 0.8 * wave(t) * X, [Z / 2, lambda t: wave(t) * X]),
    "one function for all": (lambda t: 2.5 * QZ + 0.8 * wave(t) * QX, lambda t: {"w": Z / 2, "b": wave(t) * X}),
    "sparse function": (lambda t: scipy.sparse.csr_array(2.5 * Z + 0.8 * wave(t) * X), lambda t: [Z / 2, wave(t) * X]),
    "QobjEvo": (
        qutip.QobjEvo([2.5 * QZ, [QX, lambda t, b: b * wave(t)]], args={"b": 0.8}),
        [QZ / 2, qutip.QobjEvo([QX, wave])],
    ),
    "QobjEvo of a function": (qutip.QobjEvo(lambda t: 2.5 * QZ + 0.8 * wave(t) * QX), [Z / 2, [X, wave]]),
    "complex terms": (
        [2.5 * Z, [0.4 * X, lambda t: np.exp(4.5j * t)], [0.4 * X, lambda t: np.exp(-4.5j * t)]],
        [Z / 2, [[LOWERING, wave], [LOWERING.T, wave]]],
    ),
}


@pytest.mark.parametrize(("h", "dh"), FORMATS.values(), ids=FORMATS)
def test_a_driven_qubit_in_every_format(h, dh):
    model = Channel.from_lindblad(h, dh, 6, [0.3 * LOWERING])([1, 0])
    for bound, printed in ((hs.sld_bound(model), 5.4441328), (hs.holevo_bound(model), 5.8279337)):
        assert bound.lower - 5e-8 <= printed <= bound.upper + 5e-8
        assert bound.gap < 2e-8


def rotating(rng, n, rate):
    """H(t) = V H V^H and J(t) = V J V^H with V = exp(-i F t), which are constant in the frame that turns along."""
    h, slope, frame = states.hermitian(rng, 3, n, n) / n**0.5
    jump = states.gaussian(rng, n, n) / n**0.5
    values, vectors = np.linalg.eigh(frame)

    def turned(operator):
        def at(t):
            turn = vectors * np.exp(-1j * t * values) @ vectors.conj().T
            return turn @ operator @ turn.conj().T

        return at

    def exact(t):
        slopes = [t * liouvillian(slope), t * liouvillian(0 * h, [jump])][: 1 + bool(rate)]
        inside = exponential(t * liouvillian(h - frame, [rate**0.5 * jump]), slopes)
        return exponential(t * liouvillian(frame), [])[0] @ inside

    def channel(times):
        noise = {"jumps": [turned(jump)], "rates": [rate], "drates": {"rate": [1]}} if rate else {}
        return Channel.from_lindblad(turned(h), {"a": turned(slope)}, times, **noise)

    return channel, exact


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.integers(2, 3), st.sampled_from([0, 0.3]))
def test_a_rotating_equation_is_constant_in_its_own_frame(seed, n, rate):
    rng = np.random.default_rng(seed)
    (channel, exact), ket, observable = rotating(rng, n, rate), states.ket(rng, n, 1)[0], states.hermitian(rng, n, n)
    times = [2.0, 0, 0.77]
    channel = channel(times)
    model = channel(ket)
    bound, adjoints = hs.sld_bound(model, interest="a"), channel.adjoint(observable)
    for index, time in enumerate(times):
        truth = applied(exact(time), projector(ket))
        assert jet(model)[index] == approx(truth, abs=1e-11)
        assert adjoints[index] == approx(applied(exact(time)[:1].conj().mT, observable)[0], abs=1e-11)
        if time:
            reference = hs.sld_bound(hs.Model(truth[0], truth[1:]), interest=0)
            assert bound.lower[index] <= reference.upper and reference.lower <= bound.upper[index]  # noqa: PT018


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from([2, 4, 12]), st.sampled_from([0, 0.01, 5]))
def test_the_integrators_error_is_inside_the_one_that_is_carried(seed, n, rate):
    """A Kerr cavity under a circular drive, which is constant in the frame of that drive."""
    rng = np.random.default_rng(seed)
    a, levels, ket = np.diag(np.sqrt(np.arange(1, n)), 1), np.arange(n), states.ket(rng, n, 1)[0]
    frequency, drive, kerr = 10 ** rng.uniform([-1, -2, -2], [1.7, 0.7, 0])
    still, times = np.diag(rng.normal() * levels + kerr * levels**2), rng.uniform(0, 3, 3)
    circular = [[a, lambda t: np.exp(1j * frequency * t)], [a.T, lambda t: np.exp(-1j * frequency * t)]]
    h = [still + frequency * np.diag(levels), *([drive * operator, f] for operator, f in circular)]
    model = Channel.from_lindblad(h, [circular], times, [a], rates=[rate])(ket)
    precision = state_of(model).precision
    for index, time in enumerate(times):
        maps = exponential(
            time * liouvillian(still + drive * (a + a.T), [rate**0.5 * a]), [time * liouvillian(a + a.T)]
        )
        truth = applied(maps, projector(ket)) * projector(np.exp(-1j * frequency * time * levels))
        errors = np.linalg.norm(jet(model)[index] - truth, axis=(1, 2))
        assert (errors < [precision.state[index], *precision.derivatives[index]]).all()


@pytest.mark.parametrize("n", [12, 40])
def test_a_driven_cavity_against_mesolve(n):
    a = qutip.destroy(n)
    number, start = a.dag() * a, qutip.coherent(n, 0.7)

    def equation(detuning):
        return [(3 + detuning) * number + 0.1 * number**2, [a + a.dag(), lambda t: 0.5 * math.sin(3 * t)]]

    def evolved(detuning):
        options = {"atol": 1e-13, "rtol": 1e-12, "nsteps": 10**6}
        jumps = [[a, lambda t: 0.3 * np.exp(1j * t) * (1 + t)]]
        return qutip.mesolve(equation(detuning), start, [0, 1], c_ops=jumps, options=options).states[1].full()

    model = Channel.from_lindblad(equation(0), number, 1, [[a, lambda t: 0.3 * np.exp(1j * t) * (1 + t)]])(start)
    assert model.rho == approx(evolved(0), abs=1e-9)
    assert model.drho[0] == approx((evolved(1e-4) - evolved(-1e-4)) / 2e-4, abs=1e-6)


def square(centre, width):
    return lambda t: 1 / width if abs(t - centre) < width / 2 else 0


def gaussian(centre, width):
    return lambda t: math.exp(-(((t - centre) / width) ** 2) / 2) / (width * math.sqrt(2 * math.pi))


def triangle(centre, width):
    return lambda t: max(1 - abs(t - centre) / width, 0) / width


@pytest.mark.parametrize("width", [1, 1e-2, 1e-3])
@pytest.mark.parametrize("centre", [50, 37.123, 88.8])
@pytest.mark.parametrize("shape", [square, gaussian, triangle])
def test_a_short_pulse_in_a_long_wait_is_not_stepped_over(shape, centre, width):
    """Each pulse has the area 1."""
    pulse = shape(centre, width)
    model = Channel.from_lindblad([0.4 * X, pulse], [X / 2, pulse], 100)([1, 0])
    bound = hs.sld_bound(model)
    assert model.rho[1, 1] == approx(np.sin(0.4) ** 2, abs=1e-9)
    assert bound.lower <= 1 <= bound.upper < 1 + 1e-7


@pytest.mark.parametrize("ancilla", [1, 6])
def test_early_times_keep_their_digits_before_a_function_grows(ancilla):
    z, probe, times = np.kron(Z / 2, np.eye(ancilla)), np.kron(PLUS, np.eye(ancilla)[0]), np.arange(1.0, 21)
    for function, areas in (
        (lambda t: math.exp(-((t - 10) ** 2)), (scipy.special.erfc(10 - times) - math.erfc(10)) * math.pi**0.5 / 2),
        (lambda t: math.exp(2 * t), np.expm1(2 * times) / 2),
        (lambda t: math.sin(t / 1000), 2000 * np.sin(times / 2000) ** 2),
    ):
        bound = hs.sld_bound(Channel.from_lindblad(0 * z, [z, function], times)(probe))
        assert ((bound.lower <= areas**-2) & (areas**-2 <= bound.upper) & (bound.gap < 1e-8)).all()


def test_a_constant_qobjevo():
    channel = Channel.from_lindblad(qutip.QobjEvo(QZ), QZ / 2, 2, [qutip.QobjEvo(0.1 * QZ)])
    assert hs.sld_bound(channel(PLUS)).value == approx(np.exp(0.08) / 4)


def test_pulses_between_fast_waits_equal_the_composed_channel():
    edges = np.cumsum([0, 30, 0.004, 45, 0.008, 25])

    def h(t):
        return 40 * Z + (200 * X if np.searchsorted(edges, t) % 2 == 0 else 0)

    whole = np.array([np.eye(4), np.zeros((4, 4))])
    for start, stop in itertools.pairwise(edges):
        generator = liouvillian(h((start + stop) / 2), [0.1 * LOWERING])
        whole = after(exponential((stop - start) * generator, [(stop - start) * liouvillian(Z / 100)]), whole)
    for breaks in ((), edges):
        model = Channel.from_lindblad(h, Z / 100, edges[-1], [0.1 * LOWERING], breaks=breaks)(PLUS)
        assert jet(model) == approx(applied(whole, projector(PLUS)), abs=1e-10)


def test_breaks_reveal_a_pulse_that_no_scan_finds():
    def drive(t):
        return math.cos(t) + (1e8 if 3 <= t < 3 + 2**-27 else 0)

    model = Channel.from_lindblad([X, drive], Z, 10, breaks=[3, 3 + 2**-27])([1, 0])
    assert model.rho[1, 1] == approx(np.sin(np.sin(10) + 1e8 * 2**-27) ** 2, abs=1e-10)


def test_a_waveform_from_samples():
    knots = np.linspace(0, 5, 41)
    heights = np.random.default_rng(0).normal(size=41)
    for order in (0, 1, 3):
        waveform = scipy.interpolate.make_interp_spline(knots, heights, order)
        area = sum(waveform(knots[:-1] + (1 + node) / 16).sum() for node in (-(3**-0.5), 3**-0.5)) / 16
        bound = hs.sld_bound(Channel.from_lindblad([Z, waveform], [Z / 2, waveform], 5)(PLUS))
        assert bound.lower <= area**-2 <= bound.upper < bound.lower * (1 + 1e-8)
    steps = qutip.QobjEvo([qutip.sigmaz() / 2, heights], tlist=knots, order=0)
    assert hs.sld_bound(Channel.from_lindblad(steps, steps, 5)(PLUS)).value == approx((heights[:-1].sum() / 8) ** -2)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_dephasing_that_grows_in_any_unit_of_time(unit):
    """The coherence is exp(-(t/unit)^2)."""
    times = unit * np.linspace(0.01, 2, 200)
    channel = Channel.from_lindblad(Z / unit, Z / 2 / unit, times, [Z], rates=[lambda t: t / unit**2])
    bound, truth = hs.sld_bound(channel(PLUS)), np.exp(2 * (times / unit) ** 2) * (unit / times) ** 2
    assert ((bound.lower <= truth) & (truth <= bound.upper) & (bound.gap < 1e-7)).all()


def test_control_makes_the_information_on_a_frequency_grow_as_the_fourth_power():
    """The control cancels H and turns the state along with dH, whose spread is 2 B t."""
    b, w, time = 0.7, 1.3, 4.0
    slope = [[b * X, lambda t: t * math.sin(w * t)], [-b * Z, lambda t: t * math.cos(w * t)]]
    controlled = Channel.from_lindblad(-w / 2 * Y, {"w": slope}, time)(PLUS)
    assert hs.fisher_information(controlled) == approx(b**2 * time**4, rel=1e-10)

    field = [[-X, lambda t: math.cos(w * t)], [-Z, lambda t: math.sin(w * t)]]
    assert hs.fisher_information(Channel.from_lindblad(-w / 2 * Y, {"b": field}, time)([1, 0])) == approx(4 * time**2)


def test_cancelling_the_field_gives_the_best_bound_on_its_three_components():
    bell = np.array([1, 0, 0, 1]) / 2**0.5
    assert hs.holevo_bound(Channel.from_lindblad(0 * Z, states.PAULI, 3).with_ancilla(2)(bell)).value == approx(3 / 36)


@pytest.mark.parametrize("periods", [1, 8, 1000])
def test_decoupling_rectifies_an_alternating_field(periods):
    model = hs.examples.ac_magnetometry.at(phase=0, frequency=3, periods=periods).fix("phase")
    assert hs.fisher_information(model) == approx((2 * periods * (2 * np.pi / 3) / np.pi) ** 2, rel=1e-9)


@pytest.mark.parametrize("dephasing", [0, 0.02])
def test_an_unknown_phase_hides_the_amplitude(dephasing):
    model = hs.examples.ac_magnetometry.at(dephasing=dephasing)
    for each in (model, model.measured([PLUS, Z @ PLUS])):
        assert hs.holevo_bound(each, interest="amplitude").value == np.inf


def test_a_large_sparse_ket_stays_a_ket_under_a_drive():
    count = 14
    field = [hs.examples.sensors.ising_operators(count)[1], 0]
    field[1] = sum(
        scipy.sparse.kron(scipy.sparse.kron(scipy.sparse.eye(2**k), X), scipy.sparse.eye(2 ** (count - k - 1)))
        for k in range(count)
    )
    many = Channel.from_lindblad([field[0], [0.2 * field[1], wave]], field[0], 0.4)(np.eye(1, 2**count)[0])
    one = Channel.from_lindblad([Z, [0.2 * X, wave]], Z, 0.4)([1, 0])
    assert hs.fisher_information(many) == approx(count * hs.fisher_information(one), rel=1e-8)


def test_the_best_probe_of_a_driven_sensor():
    best = hs.optimize_probe(Channel.from_lindblad([Z, np.cos], [Z / 2, np.cos], 1, [Z], rates=[0.1]), starts=1)
    assert best.bound.value == approx(np.exp(0.4) / np.sin(1) ** 2)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"h": lambda t: Z + (t > 0.6) * LOWERING}, "h is not Hermitian at time 0.60"),
        ({"h": [Z, [X, lambda t: np.exp(1j * t)]]}, "h is not Hermitian at time"),
        ({"dh": [LOWERING, wave]}, "is not Hermitian at time"),
        ({"rates": [lambda t: 0.7 - t]}, "cannot be negative"),
        ({"h": lambda t: Z * (np.nan if t > 0.8 else 1)}, "NaN or infinity at time 0.8"),
        ({"h": lambda t: Z if t < 0.9 else np.eye(3)}, r"\(3, 3\) at time"),
        ({"dh": lambda t: np.eye(3)}, "shape"),
        ({"h": [Z, [np.eye(3), wave]]}, "shape"),
        ({"h": [Z, [X, "cos(t)"]]}, "QobjEvo"),
        ({"h": [Z, [X, np.ones(5)]]}, "tlist"),
        ({"h": [Z, [X, lambda t, args: args["w"]]]}, "args"),
        ({"h": lambda t: None}, "must return"),
        ({"h": [Z, [X, wave]], "breaks": [np.nan]}, "NaN"),
    ],
)
def test_bad_input(arguments, complaint):
    with pytest.raises(hs.ModelError, match=complaint):
        Channel.from_lindblad(**{"h": Z, "dh": Z, "time": 1, "jumps": [Z]} | arguments)


def test_a_drive_that_cannot_finish_is_refused():
    with pytest.raises(hs.TooLargeError, match="rotating frame"):
        Channel.from_lindblad([Z, [X, lambda t: math.cos(1e9 * t)]], Z, 1)
    with pytest.raises(hs.TooLargeError, match="rotating frame"):
        Channel.from_lindblad([1e6 * X, [Z, wave]], Z, 1)([1, 0])
