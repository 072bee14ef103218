"""python -m benchmarks.stress KIND COUNT: seeded hard models, checked by the theorems that order the bounds."""

import warnings
from concurrent.futures import ProcessPoolExecutor

import click
import numpy as np
from threadpoolctl import threadpool_limits

import holevo_sdp as hs
from tests import states, textbook

# For each kind: its models, its bound, the widest bracket allowed, and the bounds that lie below it.
SIMPLER = [hs.sld_bound, hs.rld_bound, hs.holevo_bound, hs.gill_massar_bound]
KINDS = {
    "holevo": (states.random_case, hs.holevo_bound, 1e-8, SIMPLER[:2]),
    "nagaoka_hayashi": (states.single_copy_case, hs.nagaoka_hayashi_bound, 1e-6, SIMPLER),
    "most_informative": (states.search_case, hs.most_informative_bound, 1e-3, [hs.nagaoka_hayashi_bound]),
    "most_informative_hard": (
        lambda seed: states.single_copy_case(seed, largest=5),
        lambda *args, **options: hs.most_informative_bound(*args, **options, effort=0.25),
        np.inf,
        [*SIMPLER, hs.nagaoka_hayashi_bound],
    ),
}


def check(kind, seed):
    """The gap, and what is wrong."""
    make, bound, widest, below = KINDS[kind]
    rho, drho, weight, interest = make(seed)
    with warnings.catch_warnings(action="error"), threadpool_limits(1):
        try:
            model = hs.Model(rho, drho)
            result, *others = (each(model, weight, interest=interest) for each in (bound, *below))
            faults = [f"below {other.name}" for other in others if other.lower > result.upper * (1 + 1e-8)]
            if kind == "most_informative" and np.linalg.matrix_rank(rho) == len(rho):
                widest = 1e-5
            faults += [f"gap {result.gap:.1e}"] * (not result.gap <= widest)
            if np.isfinite(result.value):
                bias = textbook.responses(drho, result.observables) - np.eye(len(drho))[interest]
                size = np.abs(result.observables).max() * np.abs(drho).max()
                # Rounding turns the kernel by about 1e-16 over the least eigenvalue, and the derivatives with it.
                values = np.linalg.eigvalsh(rho)
                tilt = 1e-15 / values[values > 1e-14][0] * (values[0] < 1e-14)
                faults += ["biased"] * (not np.abs(bias).max() <= (1e-9 + tilt) * size)
        except Exception as error:
            return np.nan, [repr(error)]
    return result.gap, faults


@click.command()
@click.argument("kind", type=click.Choice(list(KINDS)))
@click.argument("count", type=int)
@click.option("--first", default=1000, help="The first seed. The tests mostly use those below 1000.")
def main(kind, count, first):
    seeds = range(first, first + count)
    with ProcessPoolExecutor() as pool:
        gaps, faults = zip(*pool.map(check, [kind] * count, seeds, chunksize=4), strict=True)
    for seed, found in zip(seeds, faults, strict=True):
        if found:
            print(f"seed {seed}: {'; '.join(found)}")
    print(f"{count} models, {sum(map(bool, faults))} faulty.")
    print(f"Median gap {np.nanmedian(gaps):.1e}, worst {np.nanmax(gaps):.1e}.")
    raise SystemExit(any(faults))


if __name__ == "__main__":
    main()
