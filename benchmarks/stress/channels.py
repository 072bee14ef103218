"""The limits over all probes, checked by their own probe's bound and by the theorems that order them."""

import numpy as np

import holevo_sdp as hs
from tests import sensors


def kind_of(seed):
    return ["sld", "holevo"][seed % 2]


def faults_of(limit):
    """The solver must reach its tolerance. The channel's rounding adds to the gap."""
    return np.max(limit.gap), [f"gap {np.max(limit.gap):.1e}"] * any("stopped" in note for note in np.ravel(limit.note))


def one_use(seed):
    case = sensors.random_case(seed)
    kind = "nagaoka_hayashi" if seed % 5 == 0 else kind_of(seed)
    limit = hs.channel_bound(case.channel, bound=kind, **case.options)
    gap, faults = faults_of(limit)
    output = case.channel.with_ancilla(case.kraus.shape[-1])(limit.probe)
    own = getattr(hs, f"{kind}_bound")(output, case.options["weight"], interest=case.options["interest"])
    return gap, faults + ["misses its probe's bound"] * (not (own.lower <= limit.upper and limit.lower <= own.upper))


def parallel_uses(seed):
    case, uses = sensors.random_case(seed), np.array([1, 2, 30, 10**4])
    limit = hs.channel_bound(case.channel, bound=kind_of(seed), uses=uses, **case.options)
    gap, faults = faults_of(limit)
    scaling = hs.channel_scaling(case.channel, bound=kind_of(seed), **case.options)
    faults += ["above separate uses"] * bool((limit.lower > limit.upper[0] / uses).any())
    if scaling.power == 1:
        faults += ["below its asymptote"] * bool((limit.upper < scaling.constant.lower / uses).any())
    return gap, faults


def adaptive_uses(seed):
    case, uses = sensors.random_case(seed), np.array([1, 2, 30])
    options = case.options | {"bound": kind_of(seed), "uses": uses, "tol": 1e-5}
    limit = hs.channel_bound(case.channel, strategy="adaptive", **options)
    gap, faults = faults_of(limit)
    return gap, faults + ["above separate uses"] * bool((limit.lower > limit.upper[0] / uses).any())
