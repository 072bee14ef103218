"""The calls on nuisance parameters, each from raw arrays."""

from functools import partial

import numpy as np

import holevo_sdp as hs
from benchmarks.measure import duration, show, timed
from tests import states

CALLS = {
    "fisher_information": hs.fisher_information,
    'fisher_information, "rld"': partial(hs.fisher_information, kind="rld"),
    "scores": hs.scores,
    "classify": hs.classify,
    "orthogonalize": hs.orthogonalize,
    'information_loss, "sld"': partial(hs.information_loss, bound="sld"),
    'information_loss, "holevo"': hs.information_loss,
}


def run():
    rng = np.random.default_rng(0)
    matrices, p, dp = states.wishart(rng, 512, 4), rng.dirichlet(np.ones(10**6)), rng.normal(size=(20, 10**6))
    dp -= dp.mean(1, keepdims=True)

    def seconds(call, build, arrays):
        return timed(lambda: call(build(*arrays), interest=[0, 1]), budget=4).seconds

    sld, qr = seconds(hs.sld_bound, hs.Model, matrices), timed(np.linalg.qr, dp.T, "r", budget=2).seconds
    show(
        "Nuisance parameters: two wanted",
        (
            {
                "call": name,
                f"n = 512, p = 4, over sld_bound ({duration(sld)})": f"{seconds(call, hs.Model, matrices) / sld:.2f}",
                f"10^6 outcomes, p = 20, over a QR ({duration(qr)})": (
                    f"{seconds(call, hs.Model.from_probabilities, (p, dp)) / qr:.2f}"
                ),
            }
            for name, call in CALLS.items()
        ),
    )
