import math
from functools import reduce

import numpy as np
import pytest
import qutip
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from qutip import piqs

import holevo_sdp as hs
from holevo_sdp import Channel
from holevo_sdp.design.probe import log_bound
from tests import states
from tests.channels.references import LOWERING, X, Y, Z, dicke_basis, jet, on_all, on_site, six_poles

FIELD = (0.1 * X + 0.2 * Y + 0.3 * Z) / 2
SENSOR = Channel.from_lindblad(FIELD, states.PAULI / 2, 1, [Z, LOWERING], rates=[0.05, 0.1])


@pytest.mark.parametrize(
    ("n", "sld", "holevo"),
    [(4, 0.80770210, 0.81291248), (20, 0.088409261, 0.090346306), (40, 0.081898761, 0.082477298)],
)
def test_three_components_of_a_field(n, sld, holevo):
    model = SENSOR.parallel(n, symmetric=True)(six_poles(n))
    for bound, value in ((hs.sld_bound(model), sld), (hs.holevo_bound(model), holevo)):
        assert bound.lower * (1 - 7e-9) <= value <= bound.upper * (1 + 7e-9)
        assert bound.gap < 1e-6


def test_a_hundred_qubits():
    assert hs.sld_bound(SENSOR.parallel(100, symmetric=True)(six_poles(100))).value == approx(0.057688425, rel=3e-8)


def test_every_bound_takes_spin_blocks():
    model, full = SENSOR.parallel(4, symmetric=True)(six_poles(4)), SENSOR.parallel(4)(dicke_basis(4) @ six_poles(4))
    assert hs.nagaoka_hayashi_bound(model).value == approx(0.935103, abs=1.5e-6)
    assert hs.rld_bound(model).value == approx(hs.rld_bound(full).value, rel=1e-6)
    assert hs.gill_massar_bound(model).value <= 0.935103 <= hs.most_informative_bound(model, effort=0.1).upper


def same_bounds(model, full):
    assert hs.fisher_information(model) == approx(hs.fisher_information(full), rel=1e-8, abs=1e-9)
    ours, theirs = hs.holevo_bound(model), hs.holevo_bound(full)
    assert max(ours.lower, theirs.lower) <= min(ours.upper, theirs.upper) < ours.lower * (1 + 1e-5)


@given(st.integers(0, 2**32), st.integers(1, 6))
def test_blocks_equal_the_full_model(seed, n):
    rng = np.random.default_rng(seed)
    (h, slope), (jump, change) = states.hermitian(rng, 2, 2, 2) / 2, states.gaussian(rng, 2, 2, 2) / 4
    ket = states.ket(rng, n + 1, 1)[0]
    model = Channel.from_lindblad(h, [slope, 0], 1, [jump], [[0], [change]]).parallel(n, symmetric=True)(ket)
    jumps, changes = ([on_site(operator, site, n) for site in range(n)] for operator in (jump, change))
    same_bounds(
        model, Channel.from_lindblad(on_all(h, n), [on_all(slope, n), 0], 1, jumps, [0, changes])(dicke_basis(n) @ ket)
    )


@pytest.mark.parametrize("n", [5, 12])
def test_blocks_equal_those_of_piqs(n):
    x, y, z = piqs.jspin(n)
    start = np.zeros(x.shape, complex)
    start[: n + 1, : n + 1] = np.outer(six_poles(n), six_poles(n).conj())

    def evolved(field):
        system = piqs.Dicke(n, field[0] * x + field[1] * y + field[2] * z, emission=0.1, dephasing=0.2)
        options = {"atol": 1e-13, "rtol": 1e-12, "nsteps": 10**6}
        return qutip.mesolve(system.liouvillian(), qutip.Qobj(start), [0, 1], options=options).states[1].full()

    model = SENSOR.parallel(n, symmetric=True)(six_poles(n))
    assert model.rho == approx(evolved([0.1, 0.2, 0.3]), abs=2e-8)  # piqs holds its rates in single precision
    assert model.drho[1] == approx((evolved([0.1, 0.2001, 0.3]) - evolved([0.1, 0.1999, 0.3])) / 2e-4, abs=1e-6)
    assert [part.toarray() for part in hs.total_spin(n, blocks=True)] == [approx(part.full()) for part in (x, y, z)]


COLLECTIVE = {
    "twisting": lambda x, y, z: Channel.from_lindblad(0.3 * z @ z + x, {"twist": x @ x + y @ y}, 1),
    "superradiance": lambda x, y, z: Channel.from_lindblad(y, None, 1, [x - 1j * y], rates=[0.1], drates={"loss": [1]}),
    "driven": lambda x, y, z: Channel.from_lindblad([z @ z, [x, math.cos]], {"drive": [x, math.cos]}, 0.7),
    "function": lambda x, y, z: Channel.from_lindblad(lambda t: x @ x + math.cos(t) * z, {"y": y}, 0.3),
    "rounds": lambda x, y, z: (
        (Channel.from_lindblad(z @ z, None, 0.01) @ Channel.from_lindblad(x, {"x": x}, 0.02)) ** 50
    ),
}


@pytest.mark.parametrize("blocks", [False, True])
@pytest.mark.parametrize("collective", COLLECTIVE.values(), ids=COLLECTIVE)
@pytest.mark.parametrize("n", [3, 4])
def test_collective_channels_before_and_after_local_noise(n, collective, blocks):
    ket, noise = six_poles(n), SENSOR.parallel(n, symmetric=True)
    own = collective(*hs.total_spin(n, blocks=blocks))
    full = collective(*(on_all(pauli / 2, n) for pauli in states.PAULI))
    channel, whole = (own @ noise) ** 2 @ own, (full @ SENSOR.parallel(n)) ** 2 @ full
    same_bounds(channel(ket), whole(dicke_basis(n) @ ket))

    observable = hs.total_spin(n, blocks=True)[1]
    expected = dicke_basis(n).T @ whole.adjoint(on_all(Y / 2, n)) @ dicke_basis(n)
    assert channel.adjoint(observable) == approx(expected, abs=1e-10)


def test_a_cubic_hamiltonian_needs_the_operators_of_all_blocks():
    noise, cubic = SENSOR.parallel(4, symmetric=True), lambda z: Channel.from_lindblad(z @ z @ z, None, 1)
    with pytest.raises(hs.ModelError, match=r"total_spin\(4, blocks=True\)"):
        cubic(hs.total_spin(4)[2]) @ noise
    model = (noise @ cubic(hs.total_spin(4, blocks=True)[2]) @ noise @ cubic(hs.total_spin(4)[2]))(six_poles(4))
    same_bounds(model, ((SENSOR.parallel(4) @ cubic(on_all(Z / 2, 4))) ** 2)(dicke_basis(4) @ six_poles(4)))


def test_a_qubits_sequence_of_pulses_drives_and_waits():
    tilted = Channel.from_function(lambda angle: 1j * scipy.linalg.expm(-1j * angle * (X + 0.3 * Z)), angle=2.8)
    driven = Channel.from_lindblad([Z, [X, math.cos]], {"drive": [X, math.cos]}, 0.5, [LOWERING], rates=[0.1])
    sequence = (Channel.from_kraus(X) @ SENSOR) ** 5 @ tilted**3 @ driven @ tilted
    same_bounds(sequence.parallel(4, symmetric=True)(six_poles(4)), sequence.parallel(4)(dicke_basis(4) @ six_poles(4)))


def test_spin_blocks_go_on_into_the_next_channel():
    def wait(time):
        return Channel.from_lindblad(FIELD, X, time, [LOWERING], rates=[0.1]).parallel(5, symmetric=True)

    mixed = states.wishart(np.random.default_rng(0), 6, 1)[0]
    assert jet(wait([0, 1.5])(wait(0.5)(mixed))) == approx(jet(wait([0.5, 2])(mixed)), abs=1e-12)


def test_a_state_of_piqs_goes_in_as_it_is():
    channel = SENSOR.parallel(6, symmetric=True)
    assert jet(channel(piqs.ghz(6))) == approx(jet(channel(np.eye(7)[[0, -1]].sum(0) / 2**0.5)), abs=1e-13)
    first = channel(six_poles(6))
    assert channel(first.rho).rho == approx(channel(first).rho, abs=1e-13)


def test_without_noise_a_ket_stays_on_the_dicke_levels():
    ghz = np.eye(1, 10001, 0)[0] + np.eye(1, 10001, 10000)[0]
    model = Channel.from_lindblad(0 * Z, Z / 2, 1).parallel(10000, symmetric=True)(ghz / 2**0.5)
    assert (model.dimension, hs.sld_bound(model).value) == (10001, approx(1e-8))


@pytest.mark.parametrize("bound", ["sld", "holevo", "nagaoka_hayashi"])
def test_the_gradient_in_the_probe_agrees_with_finite_differences(bound):
    channel = COLLECTIVE["twisting"](*hs.total_spin(4)) @ SENSOR.parallel(4, symmetric=True)
    ket, direction = states.gaussian(np.random.default_rng(1), 2, 5)

    def along(step):
        return log_bound((ket + step * direction).view(float), channel, None, [0, 1], bound)

    assert along(0)[1] @ direction.view(float) == approx((along(2e-4)[0] - along(-2e-4)[0]) / 4e-4, rel=1e-4)


def test_the_best_symmetric_probe_is_the_best_of_all_for_three_dephased_qubits():
    qubit = Channel.from_lindblad(0 * Z, Z / 2, 1, [Z], rates=[0.1])
    symmetric, full = (hs.optimize_probe(qubit.parallel(3, flag), starts=2).bound for flag in (True, False))
    assert symmetric.value == approx(full.value, rel=1e-6)


def test_squeezing_beats_independent_qubits_but_not_the_limit_that_dephasing_sets():
    plain, squeezed = (hs.examples.squeezed_ensemble.at(twist=twist) for twist in (0, 0.1))
    assert hs.holevo_bound(plain, interest="frequency").value == approx(np.exp(0.1) / 20)
    assert np.expm1(0.1) / 20 < hs.holevo_bound(squeezed, interest="frequency").value < np.exp(0.1) / 20 / 3


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda: Channel.from_kraus(np.eye(3)).parallel(4, symmetric=True), "channel of a qubit"),
        (lambda: Channel.from_kraus([0.6 * X, 0.8 * Z]).parallel(4, symmetric=True), "Lindblad evolutions"),
        (lambda: SENSOR.parallel(4, symmetric=True) @ SENSOR.parallel(5, symmetric=True), "spin blocks of 5 qubits"),
        (lambda: SENSOR @ SENSOR.parallel(4, symmetric=True), "dimension 2"),
        (lambda: Channel.from_kraus(np.eye(5)[::-1]) @ SENSOR.parallel(4, symmetric=True), "blocks=True"),
        (lambda: Channel.from_kraus(np.eye(9)[::-1]) @ SENSOR.parallel(4, symmetric=True), "links different spin"),
        (lambda: SENSOR.parallel(2) @ SENSOR.parallel(3, symmetric=True), "tensor product"),
        (lambda: SENSOR.parallel(4, symmetric=True).with_ancilla(2), "factor of a tensor product"),
        (lambda: SENSOR.parallel(4, symmetric=True)(reduce(np.kron, [[1, 0]] * 4)), r"takes a ket \(5,\)"),
        (lambda: SENSOR.parallel(4, symmetric=True)(hs.Model(np.ones((9, 9)) / 9, np.zeros((9, 9)))), "coherences"),
    ],
)
def test_bad_input(build, complaint):
    with pytest.raises(hs.ModelError, match=complaint):
        build()
