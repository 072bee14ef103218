"""The limits over all probes and strategies, beside QMetro++ for one parameter."""

import warnings

import numpy as np
import qmetro

import holevo_sdp as hs
from benchmarks.measure import duration, show, timed, versus
from tests import sensors, states
from tests.sensors import Z

CURVE = np.arange(1, 101)


def phase_under(noise):
    kraus = np.asarray(sensors.noise_of(noise, 0.9), complex)
    return kraus, kraus @ (-0.5j * Z)


def random(d, r):
    kraus, slopes = sensors.random_jets(np.random.default_rng(d + r), d, r, 1)
    return kraus, slopes[0]


def lossy_phase(photons):
    kraus, slopes = sensors.loss_jets(photons, 0.7)
    return kraus.astype(complex), slopes[0]


def beside_the_peer(case, arrays, call, *arguments, **options):
    """The peer's `call` gives the information."""
    kraus, slope = arrays
    ours = timed(lambda: hs.channel_bound(hs.Channel.from_kraus(kraus, [slope]), **options), budget=1)
    with warnings.catch_warnings(action="ignore"):
        theirs = timed(
            lambda: call(qmetro.ParamChannel(krauses=list(kraus), dkrauses=list(slope)), *arguments), budget=1
        )
    error = np.abs(np.asarray(theirs.result) * ours.result.value - 1).max()
    row = versus(case, ours.seconds, call.__name__, theirs.seconds)
    return row | {"our gap": f"{np.max(ours.result.gap):.0e}", "it differs by": f"{error:.0e}"}


def one_parameter():
    damping, dephasing = phase_under("damping"), phase_under("dephasing")
    for case, arrays in [
        ("dephasing", dephasing),
        ("damping", damping),
        ("d = 16, 4 operators", random(16, 4)),
        ("d = 16, 16 operators", random(16, 16)),
        ("loss of 10 photons", lossy_phase(10)),
    ]:
        yield beside_the_peer(f"one use, {case}", arrays, qmetro.mop_channel_qfi)
    for case, arrays in ("dephasing", dephasing), ("damping", damping):
        yield beside_the_peer(f"1 to 100 parallel uses, {case}", arrays, qmetro.par_bounds, 100, uses=CURVE)
        yield beside_the_peer(
            f"4 parallel uses exactly, {case}", arrays, qmetro.mop_parallel_qfi, 4, uses=4, exact=True
        )
    yield beside_the_peer(
        "1 to 100 adaptive uses, dephasing", dephasing, qmetro.ad_bounds, 100, uses=CURVE, strategy="adaptive"
    )


def alone(case, channel, call=hs.channel_bound, **options):
    timing = timed(lambda: call(channel(), **options))
    gap = np.max(getattr(timing.result, "constant", timing.result).gap)
    return {"case": case, "time": duration(timing.seconds), "gap": f"{gap:.0e}"}


def several_parameters():
    def random_channel(d, r):
        return lambda: hs.Channel.from_kraus(*sensors.random_jets(np.random.default_rng(d + r), d, r, 3))

    def field(time=1):
        return hs.Channel.from_lindblad(0.3 * Z, states.PAULI / 2, time, [Z, [[0, 0], [1, 0]]], rates=[0.05, 0.1])

    for d, r in (4, 4), (32, 4), (8, 64):
        yield alone(f"one use, d = {d}, {r} operators, two of three wanted", random_channel(d, r), interest=[0, 1])
    yield alone(
        "the same, Nagaoka-Hayashi, d = 4, 4 operators", random_channel(4, 4), interest=[0, 1], bound="nagaoka_hayashi"
    )
    yield alone("a noisy qubit in a field: one use", field)
    yield alone("its scaling", field, hs.channel_scaling)
    yield alone("1 to 100 parallel uses", field, uses=CURVE)
    yield alone("1 to 100 adaptive uses", field, uses=CURVE, strategy="adaptive")
    yield alone("any control, 100 times", lambda: field(np.linspace(0.1, 30, 100)), strategy="continuous")
    yield alone("3 adaptive uses exactly", field, uses=3, exact=True, strategy="adaptive")
    yield alone("4 parallel uses exactly", field, uses=4, exact=True)
    yield alone("phase and loss, 200 photons", lambda: hs.examples.phase_loss_channel(200))


def phase_and_loss():
    ours = timed(lambda: hs.channel_bound(hs.examples.phase_loss_channel(30)), budget=1)
    theirs = timed(lambda: hs.optimize_probe(hs.examples.phase_loss_channel(30)))
    row = versus("phase and loss, 30 photons, Holevo", ours.seconds, "optimize_probe", theirs.seconds)
    return row | {
        "our gap": f"{ours.result.gap:.0e}",
        "it differs by": f"{theirs.result.bound.value / ours.result.value - 1:.0e}",
    }


def run():
    show("Beside QMetro++", [*one_parameter(), phase_and_loss()])
    show("Several parameters, Holevo", several_parameters())
