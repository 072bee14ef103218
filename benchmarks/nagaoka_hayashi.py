"""The Nagaoka-Hayashi and Gill-Massar bounds."""

import numpy as np

import holevo_sdp as hs
from benchmarks import peer
from benchmarks.holevo import SOLVERS, routes, sample
from benchmarks.measure import duration, show, timed, total, versus
from tests import states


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
    show("Gill-Massar bound", map(gill_massar, (2, 64)))
