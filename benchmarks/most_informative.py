"""The most informative bound, and simulated experiments."""

import numpy as np

import holevo_sdp as hs
from benchmarks import nagaoka_hayashi
from benchmarks.holevo import sample
from benchmarks.measure import duration, show, timed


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


def simulation(name, interest):
    seconds, result = timed(hs.simulate, getattr(hs.examples, name), {}, 100_000, interest=interest)
    ratio = f"{result.error / result.bound.value:.3f} ± {result.standard_error / result.bound.value:.3f}"
    return {"example": name, "wanted": ", ".join(interest), "error / bound": ratio, "time": duration(seconds)}


def run():
    show("Most informative bound", (row(n, wanted) for n in (4, 8, 16, 32) for wanted in (2, 3)))
    simulations = [simulation("qubit_clock", ["t"]), simulation("bloch_qubit", ["x", "y"])]
    show("Two-step scheme: 10,000 trials of 100,000 shots", simulations)
