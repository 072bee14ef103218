"""The most informative bound, and simulated experiments."""

import numpy as np

import holevo_sdp as hs
from benchmarks import nagaoka_hayashi
from benchmarks.holevo import sample
from benchmarks.measure import duration, show, timed
from tests import noisy_states as noisy


def ours(rho, drho):
    return hs.most_informative_bound(hs.Model(rho, drho))


def row(dimension, wanted):
    cases = [(rho, drho[:wanted]) for rho, drho in sample("full rank", dimension, count=5 if dimension < 32 else 3)]
    seconds, bounds = zip(*(timed(ours, *case, budget=0.01) for case in cases), strict=True)
    gaps = [bound.gap for bound in bounds]
    cells = {"n": dimension, "K": wanted, "median time": duration(np.median(seconds))}
    cells |= {"median gap": f"{np.median(gaps):.0e}", "worst gap": f"{max(gaps):.0e}"}
    cells["outcomes"] = max(len(bound.measurement.effects) for bound in bounds)
    if dimension == 8:
        cells["peer's NHB"] = duration(np.median([timed(nagaoka_hayashi.theirs, *case).seconds for case in cases]))
    return cells


def physical_models():
    field, ghz = noisy.probe_in_a_field, noisy.ghz(5)
    best_probe = hs.optimize_probe(hs.examples.phase_loss_channel(20)).probe
    lossy = hs.examples.phase_loss_channel(20)(best_probe)
    cases = {
        "damped GHZ probe, K = 2": field(ghz, "damped", 2),
        "damped GHZ probe, K = 3": field(ghz, "damped", 3),
        "depolarised GHZ probe, K = 3": field(ghz, "depolarised", 3),
        "damped random probe, K = 2": field(noisy.random_probe(5), "damped", 2),
        "Ising chain, K = 2": noisy.ising_chain(5, 2),
        "displaced thermal light, K = 2": noisy.displaced_thermal(32, 2),
        "two modes with phase and loss, best probe of 20 photons": (lossy.rho, lossy.drho),
    }
    for name, case in cases.items():
        seconds, bound = timed(ours, *case)
        yield {"model": name, "time": duration(seconds), "gap": f"{bound.gap:.0e}", "method": bound.method}


def simulation(name, interest):
    seconds, result = timed(hs.simulate, getattr(hs.examples, name), {}, 100_000, interest=interest)
    ratio = f"{result.error / result.bound.value:.3f} ± {result.standard_error / result.bound.value:.3f}"
    return {"example": name, "wanted": ", ".join(interest), "error / bound": ratio, "time": duration(seconds)}


def run():
    show("Most informative bound", (row(n, wanted) for n in (4, 8, 16, 32) for wanted in (2, 3)))
    show("Most informative bound: physical models", physical_models())
    simulations = [simulation("qubit_clock", ["t"]), simulation("bloch_qubit", ["x", "y"])]
    show("Two-step scheme: 10,000 trials of 100,000 shots", simulations)
