"""The limits over all probes, checked by their own probe's bound and by the theorems that order them."""

import numpy as np

import holevo_sdp as hs
from tests import sensors


def kind_of(seed):
    return ["sld", "holevo"][seed % 2]


def faults_of(limit, widest):
    gap = np.max(limit.gap)
    return gap, [f"gap {gap:.1e}"] * (not gap <= widest)


def one_use(seed):
    case = sensors.random_case(seed)
    kind = "nagaoka_hayashi" if seed % 5 == 0 else kind_of(seed)
    limit = hs.channel_bound(case.channel, bound=kind, **case.options)
    gap, faults = faults_of(limit, 1e-8)
    output = case.channel.with_ancilla(case.kraus.shape[-1])(limit.probe)
    own = getattr(hs, f"{kind}_bound")(output, case.options["weight"], interest=case.options["interest"])
    return gap, faults + ["misses its probe's bound"] * (not (own.lower <= limit.upper and limit.lower <= own.upper))


def parallel_uses(seed):
    case, uses = sensors.random_case(seed), np.array([1, 2, 30, 10**4])
    limit = hs.channel_bound(case.channel, bound=kind_of(seed), uses=uses, **case.options)
    gap, faults = faults_of(limit, 1e-8)
    scaling = hs.channel_scaling(case.channel, bound=kind_of(seed), **case.options)
    faults += ["above separate uses"] * bool((limit.lower > limit.upper[0] / uses).any())
    faults += ["below its asymptote"] * bool((limit.upper < scaling.constant.lower / uses**scaling.power).any())
    return gap, faults


def adaptive_uses(seed):
    case, uses = sensors.random_case(seed), np.array([1, 2, 30])
    options = case.options | {"bound": kind_of(seed), "uses": uses}
    limit = hs.channel_bound(case.channel, strategy="adaptive", **options)
    gap, faults = faults_of(limit, 1e-5)
    return gap, faults + ["above separate uses"] * bool((limit.lower > limit.upper[0] / uses).any())
