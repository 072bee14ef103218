"""The `holevo-sdp` command."""

import click

from holevo_sdp import examples
from holevo_sdp.bounds.compare import compare


@click.group()
def main() -> None:
    """Precision bounds for multi-parameter quantum estimation."""


@main.command()
@click.argument("example")
@click.option("--interest")
def bounds(example: str, interest: str | None) -> None:
    """Print every bound for a built-in EXAMPLE."""
    click.echo(compare(getattr(examples, example).at(), interest=interest.split(",") if interest else None))
