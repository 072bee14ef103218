import math

import numpy as np
import pytest
import qutip
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from holevo_sdp import Channel, channel_bound, channel_scaling
from tests import sensors, states
from tests.channels.references import LOWERING
from tests.sensors import ONE, X, Y, Z, loss, noise_of, pauli_noise, turned

seeds = st.integers(0, 2**32)
KINDS = ["sld", "holevo", "nagaoka_hayashi"]
DAMPING, DEPHASING = (turned(noise_of(name, 0.9), phase=Z) for name in ("damping", "dephasing"))
FIELD = turned([ONE], x=X, y=Y, z=Z)


def holds(bound, truth, gap=1.5e-8, digits=0):
    """A truth that is printed to so many `digits` may be off by half of the last."""
    slack = 0.5 * 10.0 ** (np.ceil(np.log10(truth)) - digits) if digits else 1e-15 * np.asarray(truth)
    return np.all((bound.lower - slack <= truth) & (truth <= bound.upper + slack) & (bound.gap < gap))


def overlap(one, other):
    return np.all((one.lower <= other.upper) & (other.lower <= one.upper))


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
@pytest.mark.parametrize("noise", ["dephasing", "depolarising", "erasure", "damping"])
def test_a_phase_under_noise(noise, solver):
    channel, (once, constant) = turned(noise_of(noise, 0.9), phase=Z), hs.analytic.noisy_phase(noise, 0.9)
    scaling = channel_scaling(channel, solver=solver)
    gap = 1.5e-8 if solver == "auto" else 1e-7
    assert holds(channel_bound(channel, solver=solver), once, gap)
    assert holds(scaling.constant, constant, gap)
    assert (scaling.power, scaling.is_open, scaling.margin > 1e12) == (1, False, True)


def test_parallel_uses_of_dephasing():
    uses = np.array([1, 2, 10, 1000, 10**6, 10**9])
    bound = channel_bound(DEPHASING, uses=uses)
    assert holds(bound, (0.19 / 0.81 + 1 / uses) / uses)
    assert ["no strategy need reach" in note for note in bound.note] == [False] + [True] * 5
    assert bound.probe is None


def test_many_uses_of_damping():
    assert holds(channel_bound(DAMPING, uses=10), 0.015042609, digits=8)
    assert holds(channel_bound(DAMPING, uses=10, strategy="adaptive", tol=1e-8), 0.013067886, digits=8)
    assert holds(channel_bound(DAMPING, uses=2, exact=True), 0.27854938, digits=8)
    assert holds(channel_bound(DAMPING, uses=2, exact=True, strategy="adaptive"), 0.27414433, digits=8)


def test_an_adaptive_curve_tends_to_the_constant():
    uses = np.array([1, 3, 100, 10**4, 10**8])
    bound = channel_bound(DAMPING, uses=uses, strategy="adaptive")
    assert bound.gap.max() < 1e-5
    assert (bound.lower <= channel_bound(DAMPING, uses=uses).upper).all()
    assert bound.value[-1] * 1e8 == approx(0.1 / 3.6, rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_pauli_rates(kind):
    kraus = pauli_noise(0.1, 0.2, 0.3)
    slopes = [
        (np.eye(4)[j] - np.eye(4)[0])[:, None, None] * kraus / (2 * np.c_[[0.4, 0.1, 0.2, 0.3]][..., None])
        for j in (1, 2, 3)
    ]
    channel = Channel.from_kraus(kraus, slopes)
    assert holds(channel_bound(channel, bound=kind), 0.46)
    assert holds(channel_scaling(channel).constant, 0.46)


@pytest.mark.parametrize("kind", KINDS)
def test_three_rotations_in_one_use(kind):
    assert holds(channel_bound(FIELD, bound=kind), 3)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_three_rotations_in_many_uses(kind):
    uses, scaling = np.array([2, 10, 100]), channel_scaling(FIELD, bound=kind)
    assert holds(channel_bound(FIELD, bound=kind, uses=uses), 9 / (uses * (uses + 2)))
    assert holds(channel_bound(FIELD, bound=kind, uses=uses, strategy="adaptive"), 3 / uses**2, gap=1e-5)
    assert (scaling.power, holds(scaling.constant, 3)) == (2, True)
    assert holds(channel_bound(FIELD, bound=kind, uses=[2, 3], exact=True), 9 / np.array([8, 15]))


def test_a_nuisance_field_costs_a_factor():
    scaling = channel_scaling(turned([ONE], z=Z, stray=0.6 * Z + 0.8 * X), interest="z")
    assert (scaling.power, holds(scaling.constant, 1.5625)) == (2, True)


def test_a_nuisance_field_ends_heisenberg_scaling():
    noise = noise_of("dephasing", 0.9)
    alone, both = channel_scaling(turned(noise, x=X)), turned(noise, x=X, stray=X + Z)
    assert (alone.power, holds(alone.constant, 1)) == (2, True)
    assert holds(channel_bound(both, interest="x"), 1 + 1 / 0.81)
    assert holds(channel_scaling(both, interest="x").constant, 0.19 / 0.81)

    def in_time(fields):
        channel = Channel.from_lindblad(Y, fields, 1, [Z], rates=[0.25])
        return channel_scaling(channel, interest="x", strategy="continuous")

    alone, both = in_time({"x": X / 2}), in_time({"x": X / 2, "stray": (X + Z) / 2})
    assert (alone.power, both.power, holds(alone.constant, 1), holds(both.constant, 1)) == (2, 1, True, True)


def test_the_best_probe_need_not_exist():
    """X under dephasing costs 1 / eta^2 at |0>, and 1 as close to it as one likes."""
    channel = turned(noise_of("dephasing", 0.9), x=X)
    bound = channel_bound(channel)
    assert holds(bound, 1)
    assert hs.sld_bound(channel.with_ancilla(2)(bound.probe)).value == approx(1, rel=1e-7)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_dephasing_under_any_control(unit):
    times = np.array([0.01, 0.5, 4, 300])
    channel = Channel.from_lindblad(X / unit, Z / 2 / unit, unit * times, [Z], rates=[0.25 / unit])
    bound = channel_bound(channel, strategy="continuous", tol=1e-6)
    assert holds(bound, [hs.analytic.dephasing_under_control(0.5, time) for time in times], gap=1.1e-6)
    assert bound.value[2] == approx(0.27672425, rel=1e-6)


@pytest.mark.parametrize(
    ("interest", "kind", "factor"),
    [("w", "sld", 1 / 4), ("rate", "sld", 1), (None, "sld", 5 / 4), (None, "holevo", 9 / 4)],
)
def test_decay_in_time(interest, kind, factor):
    def channel(time):
        return Channel.from_lindblad(Z, {"w": Z / 2}, time, [LOWERING], rates=[0.5], drates={"rate": [1]})

    options = {"interest": interest, "bound": kind, "strategy": "continuous"}
    assert holds(channel_scaling(channel(1), **options).constant, 0.5 * factor)
    assert channel_bound(channel(1e7), **options).value * 1e7 == approx(0.5 * factor, rel=1e-4)


def test_phase_and_loss():
    one, five, energy = loss(1, 0.7), loss(5, 0.7), (np.diag(np.arange(6)), 1.5)
    assert holds(channel_scaling(one, bound="sld").constant, 0.31714286, digits=8)
    assert holds(channel_scaling(one).constant, 0.3 * 2.4**2 / 2.8)
    assert holds(channel_bound(five, interest="phase"), 0.099324197, digits=8)
    for kind, value in zip(KINDS, [0.16142750, 0.18263343, 0.18263343], strict=True):
        assert holds(channel_bound(five, bound=kind), value, digits=8)
    assert holds(channel_bound(five, interest="phase", energy=energy), 0.14831841, digits=8)
    assert holds(channel_bound(five, interest="eta", energy=energy), 0.14)
    for channel in (loss(30, 0.7), hs.examples.phase_loss_channel(30)):
        assert holds(channel_bound(channel), 0.024160988, digits=8)


@pytest.mark.parametrize("kind", KINDS)
def test_loss_in_a_basis_that_hides_its_symmetry(kind):
    (kraus, slopes), basis = sensors.loss_jets(3, 0.6), states.unitary(np.random.default_rng(0), 4)
    number = np.diag(np.arange(4))
    plain = channel_bound(loss(3, 0.6), bound=kind, energy=(number, 1))
    hidden = Channel.from_kraus(kraus @ basis, slopes @ basis)
    assert overlap(plain, channel_bound(hidden, bound=kind, energy=(basis.conj().T @ number @ basis, 1)))


def state_bound(kind, case, probe):
    options = {name: value for name, value in case.options.items() if name != "energy"}
    return getattr(hs, f"{kind}_bound")(case.channel.with_ancilla(case.kraus.shape[-1])(probe), **options)


def energy_of(case, probe):
    root = probe.reshape(case.kraus.shape[1:])
    return (
        np.vdot(root, case.options["energy"][0] @ root).real / case.options["energy"][1]
        if "energy" in case.options
        else 0
    )


@given(seeds, st.sampled_from(KINDS))
def test_the_returned_probe_attains_the_limit_and_no_other_beats_it(seed, kind):
    case = sensors.random_case(seed, largest=3)
    limit = channel_bound(case.channel, bound=kind, **case.options)
    assert limit.gap < 1.5e-8
    assert energy_of(case, limit.probe) <= 1 + 1e-12
    assert overlap(state_bound(kind, case, limit.probe), limit)

    other = limit.probe + 0.1 * states.gaussian(np.random.default_rng(seed), len(limit.probe))
    other /= np.linalg.norm(other)
    assert energy_of(case, other) > 1 or state_bound(kind, case, other).upper >= limit.lower


@given(seeds, st.sampled_from(KINDS[:2]), st.sampled_from([1, 5]))
def test_the_choice_of_kraus_operators_changes_nothing(seed, kind, uses):
    case, rng = sensors.random_case(seed, largest=4), np.random.default_rng(seed)
    count, units = len(case.kraus) + 2, np.abs(case.slopes).max((1, 2, 3))[:, None, None]
    # Two more operators that are dependent, in a mixture that moves with the parameters.
    mixing = states.unitary(rng, count)[:, :-2]
    moving = 1j * units * states.hermitian(rng, len(case.slopes), count, count) @ mixing
    slopes = np.einsum("ab,jboi->jaoi", mixing, case.slopes) + np.tensordot(moving, case.kraus, 1)
    options = case.options | {"bound": kind, "uses": uses}
    given = channel_bound(case.channel, **options)
    other = channel_bound(Channel.from_kraus(np.tensordot(mixing, case.kraus, 1), slopes), **options)
    if uses == 1 or len(case.options["interest"]) == 1:
        assert overlap(given, other)
    else:  # the operator on two sites is evaluated at a point that is known to half the digits
        assert other.value == approx(given.value, rel=1e-3)


@settings(max_examples=12)
@given(seeds, st.sampled_from(KINDS[:2]), st.integers(1, 4), st.integers(1, 2))
def test_exact_optima_lie_above_the_limits_and_below_separate_uses(seed, kind, rank, wanted):
    channel = Channel.from_kraus(*sensors.random_jets(np.random.default_rng(seed), 2, rank, 2, weakness=0.3))
    options = {"bound": kind, "interest": range(wanted), "uses": [1, 2]}
    parallel, adaptive = (
        channel_bound(channel, strategy=name, exact=True, **options) for name in ("parallel", "adaptive")
    )
    assert (channel_bound(channel, **options).lower <= parallel.upper).all()
    assert (channel_bound(channel, strategy="adaptive", **options).lower <= adaptive.upper).all()
    assert adaptive.lower[1] <= parallel.upper[1]
    assert parallel.lower[1] <= parallel.upper[0] / 2


def test_the_largest_exact_optima():
    channel = turned(noise_of("depolarising", 0.9), phase=Z)
    parallel, adaptive = (
        channel_bound(channel, uses=3, strategy=name, exact=True) for name in ("parallel", "adaptive")
    )
    assert channel_bound(channel, uses=3, strategy="adaptive").lower < adaptive.lower < parallel.upper
    assert max(parallel.gap, adaptive.gap) < 1.5e-8
    four = channel_bound(DEPHASING, uses=4, exact=True)
    assert overlap(four, hs.sld_bound(DEPHASING.parallel(4).with_ancilla(16)(four.probe)))


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_the_sdp_agrees_with_the_default_route(seed, kind, solver):
    case = sensors.random_case(seed, largest=3)
    options = case.options | {"bound": kind, "uses": 1 if kind == "nagaoka_hayashi" else [1, 4], "tol": 1e-6}
    ours, theirs = (channel_bound(case.channel, solver=name, **options) for name in ("auto", solver))
    assert theirs.value == approx(ours.value, rel=1e-3)
    assert np.ravel(theirs.value)[0] == approx(np.ravel(ours.value)[0], rel=1e-5)


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize(("d", "r"), [(4, 16), (6, 30)])
def test_many_kraus_operators(d, r, kind):
    case = sensors.Case(*sensors.random_jets(np.random.default_rng(r), d, r, 3, weakness=0.1), {"interest": [0, 1]})
    limit = channel_bound(case.channel, bound=kind, energy=(np.diag(np.arange(d)), 1), **case.options)
    assert limit.gap < 1.5e-8
    assert overlap(state_bound(kind, case, limit.probe), limit)


def wave(t):
    return math.cos(2 * t)


WAIT = Channel.from_lindblad(0.4 * Z, {"z": Z / 2, "x": X / 2}, 1, [LOWERING], rates=[0.2])
A = qutip.destroy(6)
CHANNELS = {
    "Lindblad": WAIT,
    "sequence": (WAIT @ Channel.from_kraus(Y)) ** 7,
    "driven": Channel.from_lindblad([Z, [X, wave]], {"z": Z, "b": [X, wave]}, 2, [Z], rates=[0.05]),
    "product": WAIT.parallel(2),
    "symmetric": WAIT.parallel(3, symmetric=True),
    "function": Channel.from_function(
        lambda a, b: pauli_noise(0.1) @ scipy.linalg.expm(-1j * (a * Y + b * Z)), a=1, b=2
    ),
    "cavity": Channel.from_lindblad(
        0.2 * A.dag() ** 2 * A**2, {"w": A.dag() * A}, 1, [A], rates=[0.1], drates={"loss": 1}
    ),
}


@pytest.mark.parametrize("channel", CHANNELS.values(), ids=CHANNELS)
def test_every_kind_of_channel(channel):
    limit, size = channel_bound(channel), channel.dimension
    through_kraus = Channel.from_kraus(*channel.kraus())
    assert limit.gap < 1e-6
    assert hs.holevo_bound(through_kraus.with_ancilla(size)(limit.probe)).value == approx(limit.value, rel=1e-6)
    ket = states.ket(np.random.default_rng(0), size, 1)[0]
    assert hs.fisher_information(through_kraus(ket)) == approx(hs.fisher_information(channel(ket)), rel=1e-7, abs=1e-9)
    assert limit.lower <= hs.holevo_bound(channel(ket)).upper


def test_times_and_uses_broadcast():
    times, uses = np.array([0, 0.3, 2]), np.array([[1], [5]])
    bound = channel_bound(Channel.from_lindblad(Z, Z / 2, times, [Z], rates=[0.1]), uses=uses)
    assert (bound.value[:, 0] == np.inf).all()
    assert bound.value[:, 1:] == approx((np.expm1(0.4 * times[1:]) + 1 / uses) / (uses * times[1:] ** 2), rel=2e-8)


@pytest.mark.parametrize("strategy", ["parallel", "adaptive", "continuous"])
def test_a_rate_at_zero_is_known_exactly_and_costs_nothing(strategy):
    channel = Channel.from_lindblad(Z, {"w": Z / 2}, 2, [X], rates=[0], drates={"rate": [1]})
    uses = 1 if strategy == "continuous" else 3
    both = channel_bound(channel, strategy=strategy, uses=uses)
    assert both.value == approx(1 / (2 * uses) ** 2, rel=1e-5)
    assert "rank" in both.note
    assert channel_bound(channel, interest="rate", strategy=strategy, uses=uses).value == 0


@pytest.mark.parametrize("strategy", ["parallel", "continuous"])
def test_what_no_probe_can_see_is_infinite(strategy):
    channel = Channel.from_lindblad(X, {"a": Z, "b": 3 * Z, "shift": ONE, "c": Y}, 1, [Z], rates=[0.1])
    for name in ("a", "shift"):
        assert channel_bound(channel, interest=name, strategy=strategy).value == np.inf
        assert channel_scaling(channel, interest=name, strategy=strategy).constant.value == np.inf
    alone = Channel.from_lindblad(X, {"a": Z, "c": Y}, 1, [Z], rates=[0.1])
    total = channel_bound(channel, jacobian=[[1, 3, 0, 0]], strategy=strategy)
    assert total.value == approx(channel_bound(alone, interest="a", strategy=strategy).value, rel=1e-5)


@pytest.mark.parametrize("rate", [1e-3, 1e-7, 1e-11, 1e-13, 1e-15, 1e-18])
def test_the_bracket_of_weak_noise_holds_the_truth(rate):
    channel, uses = Channel.from_lindblad(Z, Z / 2, 1, [Z], rates=[rate]), np.array([1, 10**3, 10**9])
    assert holds(channel_bound(channel, uses=uses), (np.expm1(4 * rate) + 1 / uses) / uses, gap=0.1)
    scaling = channel_scaling(channel)
    if scaling.power == 1:
        assert holds(scaling.constant, np.expm1(4 * rate), gap=np.inf)
        assert scaling.is_open or scaling.constant.gap < 0.5
    else:
        assert rate < 1e-13
        assert "would not show" in scaling.constant.note
    exact = channel_scaling(turned(pauli_noise(z=rate), phase=Z))
    assert (exact.power, holds(exact.constant, 4 * rate * (1 - rate) / (1 - 2 * rate) ** 2, gap=1e-3)) == (1, True)


def test_a_tilt_within_the_errors_leaves_the_scaling_open():
    def tilted(angle):
        return channel_scaling(turned(noise_of("dephasing", 0.9), phase=Z + angle * X))

    assert [(each.power, each.is_open) for each in map(tilted, [0, 1e-6])] == [(1, False), (2, False)]
    assert tilted(1e-13).is_open
    assert "leave the scaling open" in str(tilted(1e-13))


def test_control_of_a_field_that_turns():
    b, w, times = 0.7, 1.3, np.array([1.0, 4])
    h = [[-b * X, lambda t: math.cos(w * t)], [-b * Z, lambda t: math.sin(w * t)]]
    slope = [[b * X, lambda t: t * math.sin(w * t)], [-b * Z, lambda t: t * math.cos(w * t)]]
    assert holds(
        channel_bound(Channel.from_lindblad(h, {"w": slope}, times), strategy="continuous"), 1 / (b**2 * times**4), 1e-2
    )
    assert holds(channel_bound(Channel.from_lindblad(Z, states.PAULI, 3), strategy="continuous"), 3 / 36, 1e-5)


def test_control_of_an_alternating_field():
    """An unknown phase costs nothing, because the control can gather the two quadratures apart."""
    slopes = {"b": [Z / 2, math.cos], "phase": [-Z / 2, math.sin]}
    channel = Channel.from_lindblad([Z / 2, math.cos], slopes, 2 * math.pi)
    assert holds(channel_bound(channel, interest="b", strategy="continuous"), 1 / 16, gap=2e-2)


@pytest.mark.parametrize("width", [0.1, 0.15])
def test_control_of_a_pulse_with_faint_tails(width):
    channel = Channel.from_lindblad(0 * Z, [Z / 2, lambda t: math.exp(-((t - 5) ** 2) / 2 / width**2)], 10)
    assert holds(channel_bound(channel, strategy="continuous"), 1 / (2 * np.pi * width**2), gap=1e-2)


def test_each_time_of_an_equation_that_changes_is_judged_by_itself():
    times = np.array([0.01, 3])
    rising = Channel.from_lindblad(0 * Z, [Z / 2, math.sin], times)
    assert holds(channel_bound(rising, strategy="continuous"), (2 * np.sin(times / 2) ** 2) ** -2, gap=1e-2)
    late = Channel.from_lindblad(0 * Z, {"a": X / 2, "b": [Z / 2, lambda t: t >= 1]}, [0, 0.5, 2])
    assert channel_bound(late, interest="b", strategy="continuous").value == approx([np.inf, np.inf, 1], rel=1e-5)
    assert channel_bound(late.with_ancilla(2), interest="a", strategy="continuous").value[1] == approx(4, rel=1e-5)


def test_far_points_of_a_curve_do_not_weaken_the_near_ones():
    channel = Channel.from_lindblad(0.3 * Z, states.PAULI / 2, 1, [Z], rates=[0.1])
    curve, alone = (channel_bound(channel, uses=uses, strategy="adaptive") for uses in ([2, 10**6], 2))
    assert curve.value[0] == approx(alone.value)


@pytest.mark.parametrize(("photons", "eta"), [(10, 0.999), (30, 0.9), (60, 0.5)])
def test_the_constant_of_many_lossy_photons(photons, eta):
    scaling = channel_scaling(hs.examples.phase_loss_channel(photons, eta), interest="phase")
    assert (scaling.power, scaling.is_open) == (1, False)
    assert holds(scaling.constant, (1 - eta) / (4 * eta * photons), gap=1e-2)  # rounding sets this width


def test_control_makes_pulses_needless():
    def wait(time, field=Z / 2):
        return Channel.from_lindblad(X, {"w": field}, time, [Z], rates=[0.25])

    truth = hs.analytic.dephasing_under_control(0.5, 4)
    for channel in ((wait(0.002) @ Channel.from_kraus(X)) ** 2000, wait(1) @ wait(3, -Z / 2)):
        assert holds(channel_bound(channel, strategy="continuous"), truth, gap=1e-5)
    gated = Channel.from_lindblad(X, [Z / 2, lambda t: 1 < t < 5], 7, [Z], rates=[0.25])
    assert holds(channel_bound(gated, strategy="continuous"), truth, gap=1e-5)


@settings(max_examples=6)
@given(seeds)
def test_control_in_time_is_the_limit_of_many_short_uses(seed):
    rng = np.random.default_rng(seed)
    (h, slope), (jump, change) = states.hermitian(rng, 2, 3, 3) / 3, states.gaussian(rng, 2, 3, 3) / 5

    def channel(time):
        return Channel.from_lindblad(0 * h, slope, time, [jump + 0.3 * np.eye(3)], [change], drates=[0.4])

    short = channel_bound(channel(1e-4), uses=10**4, strategy="adaptive", tol=1e-4)
    assert channel_bound(channel(1), strategy="continuous").value == approx(short.value, rel=2e-3)


def test_both_calls_work_in_a_sweep(tmp_path):
    def channel(eta):
        return turned(noise_of("damping", eta), phase=Z)

    bounds = {"once": "sld", "ten": lambda channel: channel_bound(channel, uses=10), "many": channel_scaling}
    results = hs.sweep(channel, {"eta": [0.5, 0.9]}, bounds, checkpoint=tmp_path / "sweep.sqlite")
    once, constants = np.transpose([hs.analytic.noisy_phase("damping", eta) for eta in (0.5, 0.9)])
    assert (results["once"].values, results["many"].values) == (approx(once), approx(constants))
    assert results["ten"].values[1] == approx(0.015042609)
    assert "The power is 1" in results["note"].values[0]


@pytest.mark.parametrize(
    ("channel", "options", "complaint"),
    [
        (hs.examples.dice.at(), {}, "holevo_bound"),
        (np.eye(2), {}, "Expected a Channel"),
        (Channel.from_kraus(X), {}, "no parameter"),
        (DAMPING, {"bound": "rld"}, "must be one of"),
        (DAMPING, {"strategy": "serial"}, "must be one of"),
        (DAMPING, {"uses": 0}, "whole numbers"),
        (DAMPING, {"uses": [1, 2.5]}, "2.5"),
        (DAMPING, {"uses": 2, "bound": "nagaoka_hayashi"}, "one use"),
        (DAMPING, {"interest": "loss"}, "no parameter 'loss'"),
        (DAMPING, {"energy": 3}, "a pair"),
        (DAMPING, {"energy": (np.eye(3), 1)}, "shape"),
        (DAMPING, {"energy": (Z, -1)}, "above the operator's lowest level"),
        (DAMPING, {"energy": (Z, 0), "uses": 2, "exact": True, "strategy": "adaptive"}, "no limit on the energy"),
        (DAMPING, {"strategy": "continuous"}, "from_lindblad"),
        (WAIT.parallel(2), {"strategy": "continuous"}, "one equation"),
        (WAIT, {"strategy": "continuous", "uses": 2}, "longer time"),
        (Channel.from_lindblad(Z, Z, [1, 2]), {"uses": [1, 2, 3]}, "shape"),
        (DAMPING, {"solver": "mosek"}, "solver"),
    ],
)
def test_bad_input(channel, options, complaint):
    with pytest.raises(hs.ModelError, match=complaint):
        channel_bound(channel, **options)


def test_what_cannot_finish_is_refused():
    many = Channel.from_kraus(*sensors.random_jets(np.random.default_rng(0), 8, 64, 1))
    for channel, options in [
        (DAMPING, {"uses": 5, "exact": True}),
        (DAMPING, {"uses": 4, "exact": True, "strategy": "adaptive"}),
        (DAMPING, {"uses": 10**9, "exact": True}),
        (many, {"uses": 2}),
        (WAIT.parallel(7), {}),
        (FIELD.parallel(11), {}),
        (WAIT.parallel(50, symmetric=True), {}),
    ]:
        with pytest.raises(hs.TooLargeError):
            channel_bound(channel, **options)
    with pytest.raises(hs.ModelError, match="stay the same"):
        channel_scaling(CHANNELS["driven"], strategy="continuous")
