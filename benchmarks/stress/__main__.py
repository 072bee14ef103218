"""python -m benchmarks.stress KIND COUNT"""

import warnings
from concurrent.futures import ProcessPoolExecutor

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.stress import bayes, channels, joint_priors, local, true_models

CHECKS = [
    local.holevo,
    local.holevo_product,
    local.nagaoka_hayashi,
    local.nagaoka_hayashi_noisy,
    local.most_informative,
    local.most_informative_noisy,
    local.most_informative_hard,
    true_models.model_error,
    channels.one_use,
    channels.parallel_uses,
    channels.adaptive_uses,
    joint_priors.moments,
    joint_priors.biased,
    joint_priors.biased_holevo,
]
KINDS = {check.__name__: check for check in (*CHECKS, bayes.over_a_prior, bayes.ziv_zakai)}


def outcome(kind, seed):
    """An error or a warning is a fault too."""
    with warnings.catch_warnings(action="error"), threadpool_limits(1):
        try:
            return KINDS[kind](seed)
        except Exception as error:
            return np.nan, [repr(error)]


@click.command()
@click.argument("kind", type=click.Choice(list(KINDS)))
@click.argument("count", type=int)
@click.option("--first", default=1000, help="The first seed. The tests mostly use those below 1000.")
def main(kind, count, first):
    seeds = range(first, first + count)
    with ProcessPoolExecutor() as pool:
        gaps, faults = zip(*pool.map(outcome, [kind] * count, seeds, chunksize=4), strict=True)
    for seed, found in zip(seeds, faults, strict=True):
        if found:
            print(f"seed {seed}: {'; '.join(found)}")
    print(f"{count} models, {sum(map(bool, faults))} faulty.")
    median, high, worst = np.nanpercentile(gaps, [50, 90, 100], method="lower")
    print(f"Gaps: median {median:.1e}, nine in ten under {high:.1e}, worst {worst:.1e}.")
    raise SystemExit(any(faults))


if __name__ == "__main__":
    main()
