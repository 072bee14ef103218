import numpy as np
import pytest
import qutip
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states

seeds = st.integers(0, 2**32)
SX, SY, SZ = states.PAULI
PLUS = np.array([1, 1]) / 2**0.5


def by_qutip(liouvillian, rho, time):
    """The state at 0, and the derivatives of a Liouvillian that is at most cubic in each of two parameters."""
    vector, generator = rho.ravel(order="F"), liouvillian(0, 0).full() * time
    weights = {-2: 1 / 12, -1: -2 / 3, 1: 2 / 3, 2: -1 / 12}
    slopes = [sum(w * liouvillian(*(k * unit)).full() for k, w in weights.items()) * time for unit in np.eye(2)]
    maps = [scipy.linalg.expm(generator)] + [scipy.linalg.expm_frechet(generator, slope)[1] for slope in slopes]
    return np.array([(matrix @ vector).reshape(rho.shape, order="F") for matrix in maps])


@pytest.mark.parametrize(("n", "mixed"), [(2, False), (3, True), (9, False), (18, True)])
def test_parameters_in_the_hamiltonian_the_jumps_and_the_rates(n, mixed):
    rng = np.random.default_rng(n)
    h, *dh = states.hermitian(rng, 3, n, n) / n**0.5
    jumps, *djumps = states.gaussian(rng, 3, 2, n, n) / n**0.5
    rates, drates = np.array([0.3, 0]), rng.normal(size=(2, 2)) * [1, 0]
    psi = states.ket(rng, n, 1)[0]
    rho = states.wishart(rng, n, 1)[0] if mixed else np.outer(psi, psi.conj())

    def liouvillian(*theta):
        total = qutip.liouvillian(qutip.Qobj(h + np.tensordot(theta, dh, 1)))
        for jump, rate in zip(jumps + np.tensordot(theta, djumps, 1), rates + theta @ drates, strict=True):
            total += rate * qutip.lindblad_dissipator(qutip.Qobj(jump))
        return total

    times = np.array([7.0, 0, 0.01, 2.5])
    model = hs.Channel.from_lindblad(h, dh, times, jumps, djumps, rates=rates, drates=drates)(rho if mixed else psi)
    for time, state, slopes in zip(times, model.rho, model.drho, strict=True):
        assert np.array([state, *slopes]) == approx(by_qutip(liouvillian, rho, time), abs=1e-12)


def test_sparse_qobjs_against_mesolve():
    a = qutip.destroy(40)
    h, start = 0.1 * a.dag() ** 2 * a**2 + a + a.dag(), qutip.coherent(40, 1.5)
    channel = hs.Channel.from_lindblad(h, {"detuning": a.dag() * a}, 2, a, rates=0.3, drates={"loss": 1})

    def evolved(detuning, loss):
        options = {"atol": 1e-13, "rtol": 1e-12, "nsteps": 10**5}
        return qutip.mesolve(h + detuning * a.dag() * a, start, [0, 2], c_ops=loss**0.5 * a, options=options).states[1]

    model = channel(start)
    assert model.names == ("detuning", "loss")
    assert model.rho == approx(evolved(0, 0.3).full(), abs=1e-9)
    assert model.drho[0] == approx((evolved(1e-4, 0.3) - evolved(-1e-4, 0.3)).full() / 2e-4, abs=1e-6)
    assert model.drho[1] == approx((evolved(0, 0.3001) - evolved(0, 0.2999)).full() / 2e-4, abs=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("frequency", [1, 1e6])
def test_the_clock_in_any_unit_of_time(unit, frequency):
    times = np.array([[0.1, 1], [3, 10]])
    channel = hs.Channel.from_lindblad(
        frequency * SZ / 2 / unit, [SZ / 2, 0], times * unit, [SZ], rates=[0.15 / unit], drates=[0, 0.5]
    )
    information = hs.fisher_information(channel(PLUS)) / (unit * times[..., None, None]) ** 2
    assert information[..., 0, 0] == approx(np.exp(-0.6 * times), rel=1e-7)
    assert information[..., 1, 1] == approx(1 / np.expm1(0.6 * times), rel=1e-7)


def test_a_rate_of_zero_changes_the_rank():
    channel = hs.Channel.from_lindblad(SZ / 2, {"omega": SZ / 2}, 2, [SZ], rates=[0], drates={"gamma": [1]})
    bound = hs.holevo_bound(channel(PLUS))
    assert (bound.value, "rank" in bound.note) == (approx(0.25), True)


@given(seeds, st.integers(1, 4), st.booleans())
def test_unitary_evolution(seed, rank, degenerate):
    rng = np.random.default_rng(seed)
    h, *dh = states.hermitian(rng, 3, 4, 4)
    h = np.kron(h[:2, :2], np.eye(2)) if degenerate else h
    a = states.factor(rng, 4, rank, 1)[0]
    model = hs.Channel.from_lindblad(h, dh, 1.7)(a[:, 0] if rank == 1 else a @ a.conj().T)
    slopes = np.array([scipy.linalg.expm_frechet(-1.7j * h, -1.7j * slope)[1] for slope in dh])
    rho, drho = states.from_factor(scipy.linalg.expm(-1.7j * h) @ a, slopes @ a)
    assert model.rho == approx(rho, abs=1e-12)
    assert model.drho == approx(drho, abs=1e-11)


def test_a_large_sparse_ket_stays_a_ket():
    """Fourteen independent spins, which no dense matrix of this package's size could hold."""
    count = 14
    field = [
        sum(
            scipy.sparse.kron(scipy.sparse.kron(scipy.sparse.eye(2**k), s), scipy.sparse.eye(2 ** (count - k - 1)))
            for k in range(count)
        )
        for s in (SX, SZ)
    ]
    times = [0.5, 4]
    many = hs.Channel.from_lindblad(field[0] + 0.3 * field[1], field, times)(np.eye(1, 2**count)[0])
    one = hs.Channel.from_lindblad(SX + 0.3 * SZ, [SX, SZ], times)([1, 0])
    assert hs.fisher_information(many) == approx(count * hs.fisher_information(one), rel=1e-10)


def test_kraus_operators_give_the_holland_burnett_value():
    model = hs.examples.phase_loss_channel(6, 0.7)(hs.examples.holland_burnett(6))
    assert hs.holevo_bound(model).value == approx(0.2061918376, rel=2e-8)


@given(seeds, st.integers(1, 3), st.integers(2, 4), st.integers(1, 2))
def test_kraus_operators_of_any_shape_with_an_ancilla(seed, count, outputs, ancilla):
    rng = np.random.default_rng(seed)
    isometry = states.unitary(rng, count * outputs)[:, :2]
    kraus = isometry.reshape(count, outputs, 2)
    dkraus = (1j * states.hermitian(rng, 2, len(isometry), len(isometry)) @ isometry).reshape(2, count, outputs, 2)
    rho = states.wishart(rng, 2 * ancilla, 1)[0]
    model = hs.Channel.from_kraus(kraus, dkraus).with_ancilla(ancilla)(rho)
    wide, slopes = np.kron(kraus, np.eye(ancilla)), np.kron(dkraus, np.eye(ancilla))
    half = (slopes @ rho @ wide.conj().mT).sum(1)
    assert model.rho == approx((wide @ rho @ wide.conj().mT).sum(0), abs=1e-13)
    assert model.drho == approx(half + half.conj().mT, abs=1e-12)


@pytest.mark.parametrize("dkraus", [[np.zeros((2, 2)), SZ], [[0, SZ]], np.array([[0 * SZ, SZ]]), {"p": [0, SZ]}])
def test_one_parameter_needs_no_axis_of_its_own(dkraus):
    kraus = [0.6 * np.eye(2), 0.8j * SZ]
    assert hs.Channel.from_kraus(kraus, dkraus)(PLUS).names in [("theta0",), ("p",)]


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda: hs.Channel.from_kraus([SZ, SX], [[0, 0]]), "do not preserve the trace"),
        (lambda: hs.Channel.from_kraus([SZ], [[SX, SX]]), "has 2 operators, but needs 1"),
        (lambda: hs.Channel.from_kraus([SZ], [[SZ]])(PLUS), "has trace"),
        (lambda: hs.Channel.from_kraus([SZ], [[np.full((2, 2), np.inf)]]), "NaN or infinity"),
        (lambda: hs.Channel.from_lindblad(1j * SZ, [SZ], 1), "h is not Hermitian"),
        (lambda: hs.Channel.from_lindblad(SZ, [np.eye(3)], 1), r"shape \(3, 3\)"),
        (lambda: hs.sld_bound(hs.Channel.from_lindblad(SZ, None, 1)(PLUS)), "no parameter"),
        (lambda: hs.Channel.from_lindblad(SZ, [SZ], -1), "cannot be negative"),
        (lambda: hs.Channel.from_lindblad(SZ, [SZ], 1, [SX], rates=[-1]), "cannot be negative"),
        (lambda: hs.Channel.from_lindblad(SZ, [SZ], 1, [SX], rates=[1, 2]), "there are 1 jumps"),
        (lambda: hs.Channel.from_lindblad(SZ, [SZ], 1, [SX], drates=[[0], [1]]), "same parameters"),
        (lambda: hs.Channel.from_lindblad(SZ, [SZ], 1)([1, 1]), "not normalised"),
        (lambda: hs.Channel.from_lindblad(SZ, [SZ], 1)([1, 0, 0]), r"takes a ket \(2,\)"),
    ],
)
def test_bad_input(build, complaint):
    with pytest.raises(hs.ModelError, match=complaint):
        build()


def test_an_endless_evolution_is_refused():
    a = qutip.destroy(30)
    with pytest.raises(hs.TooLargeError, match="rotating frame"):
        hs.Channel.from_lindblad(1e9 * a.dag() * a, a + a.dag(), 1, a)(qutip.coherent(30, 2))


@pytest.mark.parametrize("angle", np.linspace(0.1, 1.5, 8))
def test_a_probe_along_the_field_sees_its_tilt_and_not_its_strength(angle):
    along, across = np.cos(angle) * SZ + np.sin(angle) * SX, np.cos(angle) * SX - np.sin(angle) * SZ
    probe, slopes = [np.cos(angle / 2), np.sin(angle / 2)], {"strength": along / 2, "tilt": across / 2}
    turn = scipy.linalg.expm(-0.5j * along)
    moves = [scipy.linalg.expm_frechet(-0.5j * along, -1j * slope)[1] for slope in slopes.values()]
    noise = np.sqrt([0.7, 0.1, 0.1, 0.1])[:, None, None] * [np.eye(2), SX, SY, SZ]
    for channel, length in (
        (hs.Channel.from_lindblad(along / 2, slopes, 1, [SX, SY, SZ], rates=0.1), np.exp(-0.4)),
        (hs.Channel.from_kraus(noise @ turn, [noise @ move for move in moves], names=list(slopes)), 0.6),
    ):
        assert hs.holevo_bound(channel(probe), interest="tilt").value == approx((2 * length * np.sin(0.5)) ** -2)
        assert hs.holevo_bound(channel(probe), interest="strength").value == np.inf


def test_a_decay_tells_ever_less_about_its_rate():
    times = np.linspace(0.1, 60, 600)
    bound = hs.sld_bound(hs.Channel.from_lindblad(0 * SZ, None, times, [[0, 1], [0, 0]], drates=[1])([0, 1]))
    truth = np.expm1(times) / times**2
    assert ((bound.lower <= truth) & (truth <= bound.upper)).all()
    assert (bound.gap < 1e-12 * np.exp(times))[times < 28].all()


def test_the_faint_levels_of_a_weak_loss_are_no_change_of_rank():
    """k photons are lost with a probability that goes as the k-th power of the rate."""
    a, rate = qutip.destroy(9), 2e-3
    model = hs.Channel.from_lindblad(0 * a, None, 1, [a], rates=[rate], drates=[1])(qutip.basis(9, 8))
    bound = hs.sld_bound(model)
    assert bound.lower <= np.expm1(rate) / 8 <= bound.upper < bound.lower * (1 + 1e-7)


def rotated(angle):
    return np.array([np.cos(angle / 2), np.sin(angle / 2)])


INPUTS = {
    "ket": lambda angle, t: rotated(angle),
    "matrix": lambda angle, t: states.qubit((np.sin(angle) * 0.8, 0, np.cos(angle) * np.exp(-t)))[0],
}
PROCESSES = {
    "unitary": lambda t, g, times=1: hs.Channel.from_lindblad(t * SZ + g * SX, {"t": SZ, "g": SX}, times),
    "Lindblad": lambda t, g, times=1: hs.Channel.from_lindblad(
        t * SZ, {"t": SZ}, times, [[0, 1], [0, 0]], rates=[g], drates={"g": [1]}
    ),
    "Kraus": lambda t, g: hs.Channel.from_kraus(
        [np.cos(g) * np.eye(2), np.sin(g) * SX], {"g": [-np.sin(g) * np.eye(2), np.cos(g) * SX]}
    ),
}


@pytest.mark.parametrize("process", PROCESSES.values(), ids=PROCESSES)
@pytest.mark.parametrize("state", INPUTS.values(), ids=INPUTS)
def test_a_channel_on_a_model_follows_the_chain_rule(state, process):
    output = process(0.7, 0.3)(hs.Family(state).at(angle=1.1, t=0.7))
    whole = hs.Family(lambda angle, t, g: process(t, g)(state(angle, t)).rho).at(1.1, 0.7, 0.3)
    assert output.names == ("angle", "t", "g")
    assert (output.rho, output.drho) == (approx(whole.rho, abs=1e-13), approx(whole.drho, abs=1e-9))


def test_the_times_of_a_channel_broadcast_against_the_batch_of_a_model():
    angles, times, family = np.array([[0.4], [1.1]]), [0.5, 1, 2], hs.Family(INPUTS["matrix"], ["angle"])
    output = PROCESSES["Lindblad"](0.7, 0.3, times)(family.at(angles, t=0.2))
    assert output.batch_shape == (2, 3)
    assert output.drho[1, 2] == approx(PROCESSES["Lindblad"](0.7, 0.3, 2)(family.at(1.1, t=0.2)).drho)
    with pytest.raises(hs.ModelError, match="dimension 2"):
        PROCESSES["Kraus"](0, 0.3)(hs.examples.dice.at())


def test_a_pulse_after_a_decay_keeps_the_decay_inside_the_bracket():
    decayed = hs.Channel.from_lindblad(SZ / 2, SZ / 2, 40, [SZ], rates=[0.5])(rotated(np.pi / 2))
    bound = hs.sld_bound(hs.Channel.from_lindblad(SX, {"drive": 0 * SX}, 0.3)(decayed), interest=0)
    assert bound.lower <= np.exp(80) / 1600 <= bound.upper
