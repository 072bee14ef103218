"""The `holevo-sdp` command."""

import decimal
import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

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

if TYPE_CHECKING:
    import pandas as pd

_EXAMPLES = {name: value for name, value in vars(examples).items() if isinstance(value, Family)}

# The table stops here, because further digits of a closed form are soon only rounding.
_MOST_DIGITS = 10
_NO_DIGIT = "?"

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _variables(text: str) -> list[str]:
    """Split at commas only, because the name of an array in a .npz file may have a space."""
    return [name.strip() for name in text.split(",") if name.strip()]


def _list_option(flag: str, split: Callable[[str], list[str]] = _words, **details: Any) -> Decorator:
    """An option whose repetitions add up. By itself, click keeps only the last."""

    def collect(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[str]:
        return [item for text in texts for item in split(text)]

    return click.option(flag, multiple=True, callback=collect, metavar="A,B", **details)


def _single_option(flag: str, **details: Any) -> Decorator:
    """An option that may be repeated only with the same value."""

    def only(context: click.Context, option: click.Parameter, values: tuple[object, ...]) -> object:
        distinct = list(dict.fromkeys(values))
        if len(distinct) > 1:
            raise click.ClickException(_conflict(flag, distinct[0], distinct[1]))
        return distinct[0] if distinct else None

    return click.option(flag, multiple=True, callback=only, **details)


def _conflict(option: str, first: object, second: object) -> str:
    return f"{option} takes one value, but is given both {first!r} and {second!r}."


def _number(text: str, option: str) -> float:
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        raise ModelError(f"{option} needs numbers, but has {text!r}.") from None


def _weight(text: str | None) -> list[float] | list[list[float]] | None:
    if text is None:
        return None
    lines = re.split(r"\]\s*,?\s*\[|;", text.strip("[] ;"))
    rows = [[_number(word, "--weight") for word in _words(line)] for line in lines]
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
@_list_option("--interest", help="The wanted parameters, by name or by index from 0. [default: all that are not fixed]")
@_list_option("--fix", help="The parameters that are known, by name or by index from 0.")
@_single_option("--weight", metavar="W", help="A diagonal, 1,2, or rows, '2,1;1,2'. [default: the identity]")
@_list_option("--bounds", help=f"Some of {', '.join(BOUNDS)}. [default: all that are quick]")
@_single_option("--solver", type=click.Choice(get_args(SolverName)), default=["auto"], show_default=True)
@_single_option("--copies", type=int, help="Measure this many copies together.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every digit.")
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="A parameter or setting of an example.")
@_list_option("--names", help="The names of a file's parameters.")
@_single_option("--rho", help="The file's variable, or a field such as s.rho, that holds the state. [default: rho]")
@_list_option("--drho", _variables, help="Those that hold its derivatives. [default: drho]")
@_single_option("--psi", help="The one that holds a ket, in place of --rho. [default: psi]")
@_list_option("--dpsi", _variables, help="Those that hold the ket's derivatives. [default: dpsi]")
@_single_option("--atol", type=float, help="The noise level of a file's numbers.")
def bounds(
    source: str,
    interest: list[str],
    fix: list[str],
    weight: str | None,
    bounds: list[str],
    solver: SolverName,
    copies: int | None,
    as_json: bool,
    settings: tuple[str, ...],
    **file_options: Any,
) -> None:
    """Print the bounds of SOURCE: a .npz or .mat file with a state and its derivatives, or a built-in example.

    An option that takes a list may be repeated.
    """
    given = {name: value for name, value in file_options.items() if value not in (None, [])}
    try:
        model = _model(source, settings, given)
        roles = _roles(model.names, interest, fix)
        if copies is not None:
            model = require_matrices(model).copies(copies)
        if roles["fixed"]:
            model = model.fix(*roles["fixed"])
        table = compare(model, _weight(weight), interest=roles["interest"], bounds=bounds or None, solver=solver)
    except (ModelError, TooLargeError, ConvergenceError) as error:
        raise click.ClickException(" ".join(str(error).split())) from error
    if as_json:
        _print_json(roles, table)
    else:
        _print_table(roles, table)


def _model(source: str, settings: tuple[str, ...], file_options: dict[str, Any]) -> AnyModel:
    if source not in _EXAMPLES:
        if not Path(source).is_file():
            raise ModelError(f"There is no file {source!r}, and the examples are {', '.join(sorted(_EXAMPLES))}.")
        if settings:
            raise ModelError("--set is for the built-in examples, but this is a file.")
        return read_model(Path(source), **file_options)
    if file_options:
        raise ModelError(f"--{next(iter(file_options))} is for files, but {source} is a built-in example.")
    point = source_of(_EXAMPLES[source]).arguments.point(**_settings(settings))
    try:
        model: AnyModel = _EXAMPLES[source].at(**point)
    except ArithmeticError as error:
        raise ModelError(f"{source} is not defined at {point}: {error}") from error
    return model


def _settings(pairs: tuple[str, ...]) -> dict[str, float]:
    values: dict[str, float] = {}
    for pair in pairs:
        name, _, text = pair.partition("=")
        value = _number(text, f"--set {name}")
        if name in values and values[name] != value:
            raise ModelError(_conflict(f"--set {name}", values[name], value))
        values[name] = value
    return values


def _roles(names: tuple[str, ...], interest: list[str], fix: list[str]) -> dict[str, list[str]]:
    """The parameters that are wanted, nuisance and fixed. An index counts all of them, fixed or not."""
    fixed = list(dict.fromkeys(_parameter(names, word) for word in fix))
    free = [name for name in names if name not in fixed]
    wanted = [_parameter(names, word) for word in interest] or free
    if both := [name for name in wanted if name in fixed]:
        raise ModelError(f"The parameter {both[0]!r} is in both --interest and --fix. Leave it out of one.")
    nuisance = [name for name in free if name not in wanted]
    return {"interest": wanted, "nuisance": nuisance, "fixed": fixed}


def _parameter(names: tuple[str, ...], word: str) -> str:
    is_index = word.isdecimal() and word not in names
    (index,) = parameter_indices(names, int(word) if is_index else word)
    return names[index]


def _print_json(roles: dict[str, list[str]], table: "pd.DataFrame") -> None:
    rows = {}
    for name, row in table.to_dict("index").items():
        rows[name] = {column: _for_json(cell) for column, cell in row.items()}
    click.echo(json.dumps({**roles, "bounds": rows}, indent=2, allow_nan=False))


def _for_json(cell: object) -> object:
    """JSON has no number for infinity or NaN."""
    if not isinstance(cell, float) or math.isfinite(cell):
        return cell
    return None if math.isnan(cell) else str(cell)


def _print_table(roles: dict[str, list[str]], table: "pd.DataFrame") -> None:
    headings = {"wanted": roles["interest"], "nuisance": roles["nuisance"], "fixed": roles["fixed"]}
    click.echo("; ".join(f"{heading}: {', '.join(names)}" for heading, names in headings.items() if names))
    brackets = list(zip(table["lower"], table["upper"], strict=True))
    shown = table.drop(columns="note")
    shown["value"] = [_shared_digits(lower, upper) for lower, upper in brackets]
    shown[["lower", "upper"]] = [_printed_ends(lower, upper) for lower, upper in brackets]
    click.echo(shown.to_string(index_names=False))
    if _NO_DIGIT in shown["value"].tolist():
        click.echo(f"{_NO_DIGIT}: lower and upper agree on no digit. The bound lies between them.")
    for note, rows_with_it in table[table.note != ""].groupby("note", sort=False):
        click.echo(f"{', '.join(rows_with_it.index)}: {note}")


def _shared_digits(lower: float, upper: float) -> str:
    """The longest number to which both ends round. All that lies between them rounds to it too."""
    if math.isnan(lower):
        return "NaN"
    for digits in range(_MOST_DIGITS, 0, -1):
        # The # keeps trailing zeros, which show how many digits are known.
        text = f"{lower:#.{digits}g}"
        if text == f"{upper:#.{digits}g}":
            return text.replace(".e", "e").removesuffix(".")
    return _NO_DIGIT


def _printed_ends(lower: float, upper: float) -> tuple[str, str]:
    """An open bracket is rounded outwards, so that it still holds the bound as it is printed."""
    if lower == upper:
        return _rounded(lower, decimal.ROUND_HALF_EVEN), _rounded(upper, decimal.ROUND_HALF_EVEN)
    return _rounded(lower, decimal.ROUND_FLOOR), _rounded(upper, decimal.ROUND_CEILING)


def _rounded(number: float, direction: str) -> str:
    if math.isnan(number):
        return "NaN"
    rounded = decimal.Context(_MOST_DIGITS, direction).create_decimal(str(number))
    return f"{float(rounded):.{_MOST_DIGITS}g}"
