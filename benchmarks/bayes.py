"""The bounds over a prior. The peer gets its states and derivatives on 1,000 points beforehand."""

import numpy as np

import holevo_sdp as hs
from benchmarks import peer
from benchmarks.measure import show, timed, versus


def with_errors(case, ours, reference, theirs, exact):
    errors = (f"{abs(float(timing.result) / exact - 1):.0e}" for timing in (ours, theirs))
    return versus(case, ours.seconds, reference, theirs.seconds) | dict(
        zip(("error", "its error"), errors, strict=True)
    )


def run():
    family, prior, povm = hs.examples.field_direction()
    x, flat = np.linspace(*prior, 1000), np.full(1000, 1 / prior[1])
    behind, model, ahead = (family.at(x + step) for step in (-1e-4, 0, 1e-4))
    theirs = timed(
        peer.optimal_biased, x, flat, model.rho, model.drho[:, 0], (ahead.drho - behind.drho)[:, 0] / 2e-4, budget=2
    )
    obb, copies = hs.bayes.optimal_biased_bound, np.arange(1, 101)
    curve = timed(lambda: (obb(family, prior, copies=copies), hs.bayes.mmse(family, povm, prior, copies=copies)))
    rows = [
        with_errors(
            "OBB, from the information", timed(obb, lambda x: 2 - np.sin(x) ** 2, prior), "peer", theirs, 0.1503503984
        ),
        with_errors("OBB, from a Family", timed(obb, family, prior), "peer", theirs, 0.1503503984),
        versus("OBB and MMSE for 1 to 100 copies", curve.seconds, "one of the peer's values", theirs.seconds),
    ]
    family, prior, _ = hs.examples.dephased_qubit(0.8)
    x, exact = np.linspace(*prior, 1000), np.pi**2 / 12 - 0.8 * (8 / np.pi - 2)
    theirs = timed(peer.ziv_zakai, x, flat / 2, list(map(family, x)))
    rows.append(with_errors("Ziv-Zakai", timed(hs.bayes.ziv_zakai_bound, family, prior), "peer", theirs, exact))
    show("Bounds over a prior", rows)
