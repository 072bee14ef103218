"""The Nagaoka-Hayashi and Gill-Massar bounds."""

from collections import defaultdict
from statistics import geometric_mean

import numpy as np

import holevo_sdp as hs
from benchmarks import peer
from benchmarks.holevo import SOLVERS, routes, sample
from benchmarks.measure import duration, show, timed, total, versus
from tests import noisy_states as noisy
from tests import states

# Seeds that no constant of the solver was chosen on. They draw the noise strengths, temperatures and probes.
FRESH_SEEDS = {32: (101, 102, 103), 64: (104, 105), 128: (106,), 256: (107,)}


def ours(rho, drho, copies=1, **options):
    model = hs.Model(rho, drho)
    return hs.nagaoka_hayashi_bound(model if copies == 1 else model.copies(copies), **options)


def theirs(rho, drho):
    return peer.nagaoka_hayashi(rho, drho, np.eye(len(drho)))


def large_cases():
    at_8, at_16 = (total(theirs, sample("full rank", n)).seconds for n in (8, 16))
    yield versus("n = 64, full rank", total(ours, sample("full rank", 64)).seconds, "peer at n = 16", at_16)
    low = sample("rank 2", 64, count=1)
    yield versus("n = 64, rank 2", total(ours, low).seconds, "peer", total(theirs, low).seconds)
    copies = total(ours, sample("full rank", 2), copies=20).seconds
    yield versus("20 copies of a qubit", copies, "peer on two models, n = 8", 2 * at_8)


def floor():
    """The unit E of the tables: one complex eigendecomposition of dimension 512."""
    return timed(np.linalg.eigh, states.hermitian(np.random.default_rng(0), 512, 512), budget=2).seconds


def over_families(dimension, wanted):
    unit, times, gaps = floor(), defaultdict(list), []
    for seed in FRESH_SEEDS[dimension]:
        for name, case in noisy.families(dimension, wanted, seed).items():
            seconds, bound = timed(ours, *case)
            times[name].append(seconds)
            gaps.append(bound.gap)
    means = {name: geometric_mean(own) for name, own in times.items()}
    slowest = max(means, key=means.get)
    cells = {"n": dimension, "K": wanted, "geometric mean": duration(geometric_mean(means.values()))}
    cells["in E"] = f"{geometric_mean(means.values()) / unit:.3g}"
    return cells | {"slowest": f"{slowest}, {duration(means[slowest])}", "widest bracket": f"{max(gaps):.0e}"}


def named_models():
    ghz, probe, field = noisy.ghz, noisy.random_probe, noisy.probe_in_a_field
    magnetometer = hs.examples.magnetometry.at(qubits=5)
    cases = {
        "random state, n = 64": states.wishart(np.random.default_rng(0), 64, 3),
        "32 levels that fall to 1e-10": noisy.steep_spectrum(32, 3),
        "`examples.magnetometry`, 5 qubits": (magnetometer.rho, magnetometer.drho),
        "damped GHZ probe, 8 qubits": field(ghz(8), "damped", 3),
        "damped random probe, 6 qubits": field(probe(6), "damped", 3),
        "Ising chain, 6 spins, beta = 1": noisy.ising_chain(6, 3),
        "the same at beta = 0.1": noisy.ising_chain(6, 3, beta=0.1),
        "squeezed thermal light, n = 32": noisy.squeezed_thermal(32, 3),
        "lossy squeezed light, n = 60": noisy.phase_and_loss(noisy.squeezed_probe(60)),
        "phase and loss, 100 photons": noisy.phase_and_loss(noisy.sine_probe(100)),
        "50 copies of a qubit": (*states.qubit([0, 0, 0.6]), 50),
    }
    for name, case in cases.items():
        seconds, bound = timed(ours, *case)
        yield {"model": name, "K": len(case[1]), "time": duration(seconds), "bracket": f"{bound.gap:.0e}"}


def other_units():
    """The peer stops sooner, and further from the optimum, if the derivatives have entries of size 1."""
    for dimension in (8, 16):
        rng = np.random.default_rng(dimension)
        cases = [states.wishart(rng, dimension, 3) for _ in range(5)]
        mine, other = total(ours, cases), total(theirs, cases)
        error = max(abs(value / bound.value - 1) for bound, value in zip(mine.result, other.result, strict=True))
        yield versus(f"n = {dimension}", mine.seconds, "peer", other.seconds) | {"its error": f"{error:.0e}"}


def gill_massar(dimension):
    def bound(rho, drho, solver):
        return hs.gill_massar_bound(hs.Model(rho, drho), solver=solver)

    (case,) = sample("full rank", dimension, count=1)
    return {"n": dimension} | {solver: duration(timed(bound, *case, solver).seconds) for solver in SOLVERS}


def run():
    rows = routes(ours, theirs, (2, 4, 8, 16), lambda n: SOLVERS if n <= 8 else SOLVERS[::2], ["full rank"])
    show("Nagaoka-Hayashi bound: time and error by route", rows)
    show("Nagaoka-Hayashi bound: large inputs", large_cases())
    show("Nagaoka-Hayashi bound: derivatives with entries of size 1", other_units())
    show("Nagaoka-Hayashi bound: physical models", named_models())
    rows = (over_families(dimension, wanted) for dimension in FRESH_SEEDS for wanted in (2, 3))
    show("Nagaoka-Hayashi bound: families of noisy states", rows)
    show("Gill-Massar bound", map(gill_massar, (2, 64)))
