"""Sweeps and probe optimisation."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

import holevo_sdp as hs
from benchmarks import holevo
from benchmarks.measure import peak_bytes, show, timed, total, versus
from holevo_sdp.design.probe import log_bound
from tests import states

X, Y, _ = states.PAULI


def clock(t, gamma):
    return (np.eye(2) + np.exp(-gamma * t) * (np.cos(t) * X - np.sin(t) * Y)) / 2


def grid(side):
    return {"t": np.linspace(0.5, 2, side), "gamma": np.linspace(0.1, 0.5, side)}


def per_point():
    models = [hs.examples.qubit_clock.at(t, 0.3) for t in np.linspace(0.5, 2, 10)]
    arrays = [(model.rho, model.drho) for model in models]
    ours = timed(hs.sweep, hs.examples.qubit_clock, grid(100), budget=2).seconds / 100**2
    yield versus("100 x 100 clock example, per point", ours, "peer", total(holevo.theirs, arrays).seconds)

    calls = []
    hs.sweep(hs.Family(lambda t, gamma: calls.append(t) or clock(t, gamma)), grid(10))
    own = timed(lambda: [clock(1.0, 0.3) for _ in calls]).seconds / 100
    allowance = 2 * own + 0.2 * total(holevo.ours, arrays).seconds
    ours = timed(hs.sweep, hs.Family(clock), grid(100), budget=5).seconds / 100**2
    reference = f"twice its {len(calls) / 100:.0f} calls, plus 0.2 holevo_bound"
    yield versus("the same as a plain function, per point", ours, reference, allowance)


def workers():
    points = {"bx": np.linspace(0.1, 0.5, 16), "by": np.linspace(0.1, 0.5, 16), "qubits": 3}
    timings = []
    for count in (1, 2):
        with ProcessPoolExecutor(count) as pool:
            timings.append(timed(hs.sweep, hs.examples.magnetometry, points, "nagaoka_hayashi", executor=pool))
    assert timings[0].result.identical(timings[1].result)
    return versus(
        "256 Nagaoka-Hayashi bounds, n = 8, two workers", timings[1].seconds, "one worker", timings[0].seconds
    )


def gradient(label, channel, bound):
    ket = states.ket(np.random.default_rng(0), channel.dimension, 1)[0]
    both = timed(log_bound, ket.view(float), channel, None, list(range(len(channel.names))), bound).seconds
    value = timed(lambda: getattr(hs, f"{bound}_bound")(channel(ket))).seconds
    return versus(f"{bound} with its gradient, {label}", both, "the bound alone", value)


def run():
    show("Sweeps", [*per_point(), workers()])
    peaks = {side: peak_bytes(hs.sweep, hs.examples.qubit_clock, grid(side)) for side in (100, 1000)}
    rows = [{"points": f"{side**2:,}", "peak memory": f"{peak / 1e6:.0f} MB"} for side, peak in peaks.items()]
    show("Memory of a sweep of two bounds, whose results take 64 bytes a point", rows)
    loss = hs.examples.phase_loss_channel(10)
    h, *dh, jump = states.hermitian(np.random.default_rng(0), 4, 8, 8) / 8
    rows = [gradient("phase and loss, N = 10", loss, bound) for bound in ("sld", "holevo", "nagaoka_hayashi")]
    show("Probe gradients", [*rows, gradient("Lindblad, n = 8", hs.Channel.from_lindblad(h, dh, 1, [jump]), "holevo")])
