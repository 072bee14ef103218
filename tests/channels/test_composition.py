from functools import reduce

import numpy as np
import pytest
import qutip
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from holevo_sdp import Channel
from tests import states
from tests.channels.references import LOWERING, PLUS, X, Y, Z, after, applied, exponential, jet, liouvillian, projector

seeds = st.integers(0, 2**32)
KINDS = ["unitary", "Lindblad", "driven", "Kraus", "superoperator", "pulse"]


def random_channel(rng, kind, n):
    """A channel with the parameters a and b, or none, and its superoperator with derivatives along both."""
    h, da, db = states.hermitian(rng, 3, n, n) / n
    jump = states.gaussian(rng, n, n) / n
    if kind == "pulse":
        unitary = states.unitary(rng, n)
        return Channel.from_kraus(unitary), np.kron(unitary, unitary.conj()) * np.eye(3, 1)[..., None]
    if kind == "unitary":
        maps = exponential(liouvillian(h), [liouvillian(da), liouvillian(db)])
        return Channel.from_lindblad(h, {"a": da, "b": db}, 1), maps
    if kind == "Kraus":
        isometry = states.unitary(rng, 2 * n)[:, :n]
        kraus, slope = isometry.reshape(2, n, n), (1j * states.hermitian(rng, 2 * n, 2 * n) @ isometry).reshape(2, n, n)
        own = sum(np.kron(k, k.conj()) for k in kraus)
        changed = sum(np.kron(d, k.conj()) + np.kron(k, d.conj()) for k, d in zip(kraus, slope, strict=True))
        return Channel.from_kraus(kraus, {"b": slope}), np.array([own, 0 * own, changed])
    maps = exponential(liouvillian(h, [jump]), [liouvillian(da), liouvillian(0 * h, [jump])])
    if kind == "Lindblad":
        return Channel.from_lindblad(h, {"a": da}, 1, [jump], drates={"b": [1]}), maps
    if kind == "driven":  # a clock that runs unevenly changes nothing

        def pace(t):
            return 1 + np.cos(2 * np.pi * t) / 2

        return Channel.from_lindblad([h, pace], {"a": [da, pace]}, 1, [jump], rates=[pace], drates={"b": [pace]}), maps
    by_columns = maps.reshape(3, n, n, n, n).transpose(0, 2, 1, 4, 3).reshape(maps.shape)
    return Channel.from_superoperator(by_columns[0], {"a": by_columns[1], "b": by_columns[2]}), maps


def in_both(model):
    """The jet along a and b, whichever of them the model has."""
    slopes = dict(zip(model.names, model.drho, strict=True))
    return np.array([model.rho, *(slopes.get(name, 0 * model.rho) for name in "ab")])


def side_by_side(first, second):
    m, n = round(len(first[0]) ** 0.5), round(len(second[0]) ** 0.5)

    def joined(one, other):
        entries = np.einsum("abcd,efgh->aebfcgdh", one.reshape((m,) * 4), other.reshape((n,) * 4))
        return entries.reshape((m * n) ** 2, -1)

    slopes = [joined(first[j], second[0]) + joined(first[0], second[j]) for j in (1, 2)]
    return np.array([joined(first[0], second[0]), *slopes])


@given(seeds, st.lists(st.sampled_from(KINDS), min_size=1, max_size=4), st.integers(2, 3), st.sampled_from([1, 2, 37]))
def test_sequences_and_their_powers_equal_the_product_of_superoperators(seed, kinds, n, count):
    rng = np.random.default_rng(seed)
    channels, maps = zip(*(random_channel(rng, kind, n) for kind in kinds), strict=True)
    channel, whole = reduce(Channel.__matmul__, channels) ** count, reduce(after, maps * count)
    ket, observable = states.ket(rng, n, 1)[0], states.hermitian(rng, n, n)
    assert in_both(channel(ket)) == approx(applied(whole, projector(ket)), abs=1e-10)
    assert channel.adjoint(observable) == approx(applied(whole[:1].conj().mT, observable)[0], abs=1e-10)


@given(seeds, st.sampled_from(KINDS), st.sampled_from(KINDS), st.sampled_from(["ket", "matrix", "model"]))
def test_a_tensor_product_equals_that_of_the_superoperators(seed, one, other, form):
    rng = np.random.default_rng(seed)
    (first, first_maps), (second, second_maps) = random_channel(rng, one, 2), random_channel(rng, other, 3)
    channel, whole = first.tensor(second), side_by_side(first_maps, second_maps)
    ket, (rho, drho) = states.ket(rng, 6, 1)[0], states.wishart(rng, 6, 1)
    state = {"ket": ket, "matrix": rho, "model": hs.Model(rho, {"a": drho[0]})}[form]
    expected = applied(whole, projector(ket) if form == "ket" else rho)
    if form == "model":
        expected[1] += applied(whole[:1], drho[0])[0]
    assert in_both(channel(state)) == approx(expected, abs=1e-11)
    assert channel.adjoint(rho) == approx(applied(whole[:1].conj().mT, rho)[0], abs=1e-11)


@given(seeds, st.sampled_from(KINDS), st.sampled_from(KINDS))
def test_the_kraus_form_gives_the_channel_again(seed, one, other):
    rng = np.random.default_rng(seed)
    channel = random_channel(rng, one, 2)[0] @ random_channel(rng, other, 2)[0]
    kraus, dkraus = channel.kraus()
    rho = states.wishart(rng, 2, 1)[0]
    assert len(kraus) <= 4
    assert jet(Channel.from_kraus(kraus, list(dkraus) or None)(rho)) == approx(jet(channel(rho)), abs=1e-9)


def test_a_rate_at_zero_has_no_kraus_derivative():
    with pytest.raises(hs.ModelError, match="changes with 'rate'"):
        Channel.from_lindblad(Z, None, 1, [X], rates=[0], drates={"rate": [1]}).kraus()


def test_pieces_of_an_evolution_equal_the_whole():
    def evolution(time):
        return Channel.from_lindblad(Z + 0.3 * X, {"x": X}, time, [LOWERING], rates=[0.2], drates={"rate": [1]})

    times = np.array([[0.0, 0.4, 2], [3, 5, 7]])
    whole = jet(evolution(times)(PLUS))
    for channel in (evolution(times / 1000) ** 1000, evolution(times / 3) @ evolution(times * 2 / 3)):
        assert jet(channel(PLUS)) == approx(whole, abs=1e-11)
    assert jet(evolution(times / 2)(evolution(times / 2)(PLUS))) == approx(whole, abs=1e-12)
    assert evolution(times).kraus()[1].shape[:3] == (2, 3, 2)


@pytest.mark.parametrize("count", [10**3, 10**6, 10**9])
def test_a_long_sequence_has_a_bracket_that_holds_the_truth(count):
    """Each round is a whole turn, and the rate is such that the coherence falls to 1/e in all."""
    wait = Channel.from_lindblad(np.pi * Z, {"frequency": Z / 2}, 1, [Z], rates=[0.5 / count])
    bound = hs.sld_bound(((Channel.from_kraus(Z) @ wait) ** count)(PLUS))
    assert bound.lower <= np.e**2 / count**2 <= bound.upper
    assert bound.gap < 1e-12 * count


def test_a_sequence_may_be_built_in_a_loop():
    wait, pulse = Channel.from_lindblad(Z, {"z": Z}, 0.01, [Z], rates=[0.01]), Channel.from_lindblad(X, None, 0.1)
    sequence = wait**0
    for _ in range(2000):
        sequence = wait @ pulse @ sequence
    assert jet(sequence(PLUS)) == approx(jet(((wait @ pulse) ** 2000)(PLUS)), abs=1e-10)


def test_an_echo_is_blind_to_a_static_field():
    wait = Channel.from_lindblad(0.7 * Z, {"field": Z}, 3, [Z], rates=[0.01], drates={"rate": [1]})
    model = (wait @ Channel.from_kraus(X) @ wait)(PLUS)
    assert hs.sld_bound(model, interest="field").value == np.inf
    assert hs.sld_bound(model, interest="rate").value == approx(np.expm1(0.24) / 144)


def test_a_sequence_that_has_decayed_is_not_called_blind():
    wait = Channel.from_lindblad(Z / 2, {"frequency": Z / 2}, 0.04, [Z], rates=[0.5])
    for channel in (wait**1000, reduce(Channel.__matmul__, [wait] * 1000)):
        bound = hs.sld_bound(channel(PLUS))
        assert bound.lower <= np.exp(80) / 1600 <= bound.upper


def test_twenty_rotations_keep_a_ket():
    ghz = np.zeros(2**20)
    ghz[[0, -1]] = 0.5**0.5
    assert hs.sld_bound(Channel.from_lindblad(Z, Z / 2, 1).parallel(20)(ghz)).value == approx(1 / 400)


def test_eight_noisy_qubits_act_one_by_one():
    ghz = np.eye(256)[[0, -1]].sum(0) / 2**0.5
    channel = Channel.from_lindblad(Z, Z / 2, 1, [Z], rates=[0.05]).parallel(8)
    assert hs.sld_bound(channel(ghz)).value == approx(np.exp(1.6) / 64)


def test_channels_that_change_the_dimension_compose():
    erasure = np.zeros((3, 3, 2))
    erasure[0, :2], erasure[1, 2, 0], erasure[2, 2, 1] = 0.8 * np.eye(2), 0.6, 0.6
    channel = Channel.from_kraus(erasure) @ Channel.from_lindblad(0 * Z, Z / 2, 1)
    assert (channel.parallel(2).dimension, channel.parallel(2).output_dimension) == (4, 9)
    assert hs.sld_bound(channel.parallel(2)(np.array([1, 0, 0, 1]) / 2**0.5)).value == approx(1 / (4 * 0.64**2))


@pytest.mark.parametrize("representation", [qutip.to_super, qutip.to_choi, qutip.to_chi])
def test_a_superoperator_of_qutip_in_any_representation(representation):
    generator = qutip.liouvillian(qutip.Qobj(0.4 * Y + Z), [qutip.Qobj(0.3 * LOWERING + 0.2j * Z)])
    channel = Channel.from_superoperator(representation(generator.expm()), representation(generator * generator.expm()))
    exact = Channel.from_lindblad(0.4 * Y + Z, 0.4 * Y + Z, 1, [0.3 * LOWERING + 0.2j * Z], drates=[1])
    assert jet(channel([0.6, 0.8j])) == approx(jet(exact([0.6, 0.8j])), abs=1e-12)


def turn(x, z):
    return scipy.linalg.expm(-1j * (x * X + z * Z))


FUNCTIONS = {
    "unitary": (turn, 0),
    "jumping phase": (lambda x, z: np.exp(1e9j * x) * turn(x, z), 0),
    "Qobj": (lambda x, z: qutip.Qobj(turn(x, z)), 0),
    "superoperator": (lambda x, z: qutip.liouvillian(qutip.Qobj(x * X + z * Z), [qutip.Qobj(LOWERING)]).expm(), 1),
}


@pytest.mark.parametrize(("function", "rate"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function_is_differentiated(function, rate):
    exact = Channel.from_lindblad(0.3 * X + 0.8 * Z, {"x": X, "z": Z}, 1, [LOWERING], rates=[rate])
    channel = Channel.from_function(function, x=0.3, z=0.8)
    bound, truth = (hs.holevo_bound(each([0.6, 0.8j])) for each in (channel, exact))
    assert channel.names == ("x", "z")
    assert bound.lower <= truth.upper and truth.lower <= bound.upper  # noqa: PT018
    assert bound.gap < 1e-7


def test_kraus_operators_may_change_their_order_between_calls():
    rng = np.random.default_rng(0)
    flip = Channel.from_function(lambda p: rng.permutation([np.sqrt(1 - p) * np.eye(2), np.sqrt(p) * X]), p=0.2)
    assert hs.sld_bound(flip([1, 0])).value == approx(0.16, rel=1e-8)


def test_kraus_operators_without_a_derivative_still_give_the_channel():
    flip = Channel.from_function(lambda p: [np.sqrt(1 - p) * np.eye(2), np.sqrt(p) * X], p=0)
    assert flip([1, 0]).drho[0] == approx(np.diag([-1, 1]), abs=1e-9)


def test_a_function_of_a_vector():
    channel = Channel.from_function(lambda b: turn(*b), b=np.array([0.3, 0.8]))
    assert channel.names == ("b[0]", "b[1]")


def test_a_pulse_gives_a_state_for_the_next_channel():
    pulsed = Channel.from_lindblad(Y, None, np.pi / 4)([1, 0])
    assert (pulsed.names, pulsed.rho, pulsed.drho.shape) == ((), approx(projector(PLUS)), (0, 2, 2))
    assert hs.sld_bound(Channel.from_lindblad(Z, Z / 2, 3)(pulsed)).value == approx(1 / 9)


@pytest.mark.parametrize("spread", [1e-3, 1, 1e3])
def test_many_times_of_a_hamiltonian_equal_each_alone(spread):
    rng = np.random.default_rng(0)
    h, slope = states.hermitian(rng, 2, 6, 6)
    times, ket = np.r_[0, np.geomspace(1e-6, 1, 60), np.linspace(0.1, 1, 60)], states.ket(rng, 6, 1)[0]
    model = Channel.from_lindblad(spread * h, slope, times)(ket)
    for time, drho in zip(times, model.drho[:, 0], strict=True):
        unitary, change = exponential(-1j * time * spread * h, [-1j * time * slope])
        half = np.outer(change @ ket, np.conj(unitary @ ket))
        assert drho == approx(half + half.conj().T, abs=time * 1e-11)


TRANSPOSITION = np.eye(4)[[0, 2, 1, 3]]
QUBIT, QUTRIT = Channel.from_lindblad(Z, Z, 1, [Z]), Channel.from_kraus(np.eye(3))


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda: QUBIT @ QUTRIT, "gives the dimension 3, but b takes the dimension 2"),
        (lambda: QUBIT @ X, "joins two channels"),
        (lambda: QUBIT.tensor(X), "Expected a Channel"),
        (lambda: QUBIT**-1, "whole number"),
        (lambda: QUBIT**0.5, "whole number"),
        (lambda: QUBIT.parallel(0), "whole number"),
        (lambda: Channel.from_kraus(np.eye(3, 2)) ** 2, "cannot follow itself"),
        (lambda: Channel.from_lindblad(Z, Z, [1, 2]) @ Channel.from_lindblad(Z, Z, [1, 2, 3]), "do not broadcast"),
        (lambda: Channel.from_superoperator(TRANSPOSITION), "not completely positive"),
        (lambda: Channel.from_superoperator(0.5 * np.eye(4)), "does not preserve the trace"),
        (lambda: Channel.from_superoperator(np.diag([1, 1j, 1j, 1])), "Hermitian"),
        (lambda: Channel.from_superoperator(np.eye(3)), "needs"),
        (lambda: Channel.from_superoperator(np.eye(4), np.eye(9)), "shape"),
        (lambda: Channel.from_superoperator(qutip.sigmax()), "no superoperator"),
        (lambda: Channel.from_kraus(qutip.to_super(qutip.sigmax())), "from_superoperator"),
        (lambda: Channel.from_function(turn), "each parameter by name"),
        (lambda: Channel.from_function(turn, x=1, y=2), "no argument 'y'"),
        (lambda: Channel.from_function(lambda a: a * X, a=0.5), "do not preserve the trace"),
        (lambda: Channel.from_function(lambda a: turn(abs(a - 1), 0), a=1), "cannot be trusted"),
        (lambda: QUBIT.adjoint(LOWERING), "not Hermitian"),
    ],
)
def test_bad_input(build, complaint):
    with pytest.raises(hs.ModelError, match=complaint):
        build()


@pytest.mark.parametrize(
    "build",
    [
        lambda: (QUBIT**10**15)(PLUS),
        lambda: QUBIT.parallel(100),
        lambda: QUBIT.parallel(10**12),
        lambda: QUBIT.parallel(16)(np.eye(1, 2**16)[0]),
        lambda: QUBIT.parallel(8).kraus(),
        lambda: QUBIT.parallel(8) ** 10**9,
        lambda: QUBIT.parallel(1000, symmetric=True),
    ],
)
def test_what_cannot_finish_is_refused(build):
    with pytest.raises(hs.TooLargeError):
        build()
