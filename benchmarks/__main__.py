"""python -m benchmarks [SECTION ...]: print the tables of docs/benchmarks.md, on one thread."""

import importlib

import click
import cvxpy  # noqa: F401  Loaded first, so that no timing includes it and its BLAS is limited too.
from threadpoolctl import threadpool_limits

SECTIONS = (
    "holevo",
    "models",
    "dynamics",
    "channels",
    "nagaoka_hayashi",
    "most_informative",
    "nuisance",
    "bayes",
    "joint_priors",
    "sweeps",
    "calls",
    "threads",
)


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
def main(sections):
    with threadpool_limits(1):
        for section in sections or SECTIONS:
            importlib.import_module(f"benchmarks.{section}").run()


if __name__ == "__main__":
    main()
