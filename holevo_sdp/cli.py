"""The `holevo-sdp` command."""

import json
import math
import re
from pathlib import Path
from typing import Any, get_args

import click

from holevo_sdp import examples
from holevo_sdp.bounds.catalogue import BOUNDS
from holevo_sdp.bounds.compare import compare
from holevo_sdp.bounds.settings import SolverName
from holevo_sdp.errors import ConvergenceError, ModelError, TooLargeError
from holevo_sdp.files import read_model
from holevo_sdp.models.base import AnyModel
from holevo_sdp.models.families.family import Family, source_of
from holevo_sdp.models.model import require_matrices
from holevo_sdp.models.names import parameter_indices

_EXAMPLES = {name: value for name, value in vars(examples).items() if isinstance(value, Family)}


def words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _number(text: str, option: str) -> float:
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        raise ModelError(f"{option} needs numbers, but has {text!r}.") from None


def _weight(text: str) -> Any:
    rows = [
        [_number(word, "--weight") for word in words(row)] for row in re.split(r"\]\s*,?\s*\[|;", text.strip("[] ;"))
    ]
    return rows[0] if len(rows) == 1 else rows


@click.group()
@click.version_option(package_name="holevo-sdp")
def main() -> None:
    """Precision bounds for multi-parameter quantum estimation."""


@main.command(name="examples")
def list_examples() -> None:
    """List the built-in examples, with their parameters and settings."""
    for name, family in sorted(_EXAMPLES.items()):
        point = source_of(family).arguments.point()
        groups = [" ".join(f"{key}={point[key]}" for key in keys) for keys in (family.parameters, family.settings)]
        click.echo(f"{name:<22}{'; '.join(filter(None, groups))}")


@main.command()
@click.argument("source")
@click.option("--interest", type=words, help="The wanted parameters, by name or by index from 0. [default: all]")
@click.option("--weight", metavar="W", help="A diagonal, 1,2, or rows, '2,1;1,2'. [default: the identity]")
@click.option("--bounds", type=words, help=f"Some of {', '.join(BOUNDS)}. [default: all that are quick]")
@click.option("--solver", type=click.Choice(get_args(SolverName)), default="auto", show_default=True)
@click.option("--copies", type=int, help="Measure this many copies together.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every digit.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="A parameter or setting of an example.")
@click.option("--names", type=words, help="The names of a file's parameters.")
@click.option("--rho", help="The file's variable that holds the state. [default: rho]")
@click.option("--drho", help="The one that holds the derivatives. [default: drho]")
@click.option("--atol", type=float, help="The noise level of a file's numbers.")
def bounds(
    source: str,
    interest: list[str] | None,
    weight: str | None,
    bounds: list[str] | None,
    solver: SolverName,
    copies: int | None,
    as_json: bool,
    settings: tuple[str, ...],
    **file_options: Any,
) -> None:
    """Print the bounds of SOURCE: a .npz or .mat file with rho and drho, or a built-in example."""
    try:
        model = _model(source, settings, {key: value for key, value in file_options.items() if value is not None})
        model = model if copies is None else require_matrices(model).copies(copies)
        chosen = [
            int(word) if word.isdecimal() and word not in model.names else word for word in interest or model.names
        ]
        wanted = [model.names[index] for index in parameter_indices(model.names, chosen)]
        table = compare(model, weight and _weight(weight), interest=wanted, bounds=bounds, solver=solver)
    except (ModelError, TooLargeError, ConvergenceError) as error:
        raise click.ClickException(" ".join(str(error).split())) from error
    nuisance = [name for name in model.names if name not in wanted]
    if as_json:
        rows = table.map(_for_json).astype(object).where(table.notna(), None).to_dict("index")
        click.echo(json.dumps({"interest": wanted, "nuisance": nuisance, "bounds": rows}, indent=2))
        return
    roles = {"wanted": wanted, "nuisance": nuisance}
    click.echo("; ".join(f"{role}: {', '.join(names)}" for role, names in roles.items() if names))
    click.echo(table.drop(columns="note").to_string(float_format="{:.10g}".format, index_names=False))
    for note, rows_with_it in table[table.note != ""].groupby("note", sort=False):
        click.echo(f"{', '.join(rows_with_it.index)}: {note}")


def _model(source: str, settings: tuple[str, ...], file_options: dict[str, Any]) -> AnyModel:
    if source not in _EXAMPLES:
        if not Path(source).is_file():
            raise ModelError(f"There is no file {source!r}, and the examples are {', '.join(sorted(_EXAMPLES))}.")
        if settings:
            raise ModelError("--set is for the built-in examples, but this is a file.")
        return read_model(Path(source), **file_options)
    if file_options:
        raise ModelError(f"--{next(iter(file_options))} is for files, but {source} is a built-in example.")
    pairs = [setting.partition("=") for setting in settings]
    point = source_of(_EXAMPLES[source]).arguments.point(
        **{name: _number(value, f"--set {name}") for name, _, value in pairs}
    )
    try:
        model: AnyModel = _EXAMPLES[source].at(**point)
    except ArithmeticError as error:
        raise ModelError(f"{source} is not defined at {point}: {error}") from error
    return model


def _for_json(cell: Any) -> Any:
    """JSON has no number for infinity."""
    return "inf" if cell == math.inf else cell
