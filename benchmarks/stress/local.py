"""The bounds at a point, checked by the theorems that order them and by their estimators' bias."""

from functools import partial

import numpy as np

import holevo_sdp as hs
from tests import noisy_states, states, textbook

SIMPLER = [hs.sld_bound, hs.rld_bound, hs.holevo_bound, hs.gill_massar_bound]


def check(case, bound, widest, below):
    rho, drho, weight, interest = case
    model = hs.Model(rho, drho)
    result, *others = (each(model, weight, interest=interest) for each in (bound, *below))
    faults = [f"below {other.name}" for other in others if other.lower > result.upper * (1 + 1e-8)]
    # The solver must reach `widest`. A faint level's rounding adds to that, as it does to the closed form.
    rounding = 8 * hs.sld_bound(model, weight, interest=interest).gap + states.rounding_width(rho)
    if not result.gap <= widest + rounding or (widest <= 1e-6 and "stopped" in result.note):
        faults.append(f"gap {result.gap:.1e}")
    if np.isfinite(result.value):
        bias = textbook.responses(drho, result.observables) - np.eye(len(drho))[interest]
        size = np.abs(result.observables).max() * np.abs(drho).max()
        # Rounding turns the kernel by about 1e-16 over the least eigenvalue, and the derivatives with it.
        values = np.linalg.eigvalsh(rho)
        tilt = 1e-15 / values[values > 1e-14][0] * (values[0] < 1e-14)
        faults += ["biased"] * (not np.abs(bias).max() <= (1e-9 + tilt) * size)
    return result.gap, faults


def holevo(seed):
    return check(states.random_case(seed), hs.holevo_bound, 1e-8, SIMPLER[:2])


def holevo_product(seed):
    (rho, drho, *_), qubits = states.product_case(seed)
    bound = hs.holevo_bound(hs.Model(rho, drho))
    expected = sum(hs.analytic.qubit_holevo(bloch, tangents=own) for bloch, own in qubits)
    return bound.gap, ["misses the closed form"] * (
        not bound.lower / (1 + 1e-11) <= expected <= bound.upper * (1 + 1e-11)
    )


def nagaoka_hayashi(seed):
    return check(states.single_copy_case(seed), hs.nagaoka_hayashi_bound, 1e-6, SIMPLER)


def nagaoka_hayashi_noisy(seed):
    """The families of noisy probes, thermal chains and light, in turn, at dimension 16 or 32."""
    count = 2 + seed % 2
    models = list(noisy_states.families(16 * (1 + seed // 2 % 2), count, seed).values())
    case = states.Case(*models[seed // 4 % len(models)], np.eye(count), list(range(count)))
    return check(case, hs.nagaoka_hayashi_bound, 1e-6, SIMPLER)


def most_informative_noisy(seed):
    count = 2 + seed % 2
    models = list(noisy_states.families(8, count, seed).values())
    case = states.Case(*models[seed // 2 % len(models)], np.eye(count), list(range(count)))
    return check(case, partial(hs.most_informative_bound, effort=0.25), np.inf, [*SIMPLER, hs.nagaoka_hayashi_bound])


def most_informative(seed):
    case = states.search_case(seed)
    widest = 1e-5 if np.linalg.matrix_rank(case.rho) == len(case.rho) else 1e-3
    return check(case, hs.most_informative_bound, widest, [hs.nagaoka_hayashi_bound])


def most_informative_hard(seed):
    bound = partial(hs.most_informative_bound, effort=0.25)
    return check(states.single_copy_case(seed, largest=5), bound, np.inf, [*SIMPLER, hs.nagaoka_hayashi_bound])
