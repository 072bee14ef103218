"""What a sweep computes at each point: a named bound, that of a measurement, or a user's function of the model."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import bound_names
from holevo_sdp.bounds.channel_scaling import Scaling
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import shape_of
from holevo_sdp.models.povm import PovmLike

Columns: TypeAlias = str | Iterable[str] | Mapping[str, str | PovmLike | Callable[[Any], Bound | Scaling]]


class Column(NamedTuple):
    """The `label` of a variable, and exactly one of the other three."""

    label: str
    name: str | None = None
    povm: Any = None
    function: Callable[[Any], Bound | Scaling] | None = None


def read_columns(bounds: Columns) -> list[Column]:
    if not isinstance(bounds, Mapping):
        return [Column(name, name) for name in bound_names(bounds)]
    variables = [f"{label}{end}" for label in bounds for end in ("", "_lower", "_upper")] + ["error", "note"]
    if not bounds or not all(isinstance(label, str) for label in bounds) or len(set(variables)) < len(variables):
        raise ModelError(
            f"The labels of the bounds are {list(bounds)}. Give at least one, as strings other than 'error' and 'note' "
            "that do not end in another's '_lower' or '_upper'."
        )
    return [_column(label, value) for label, value in bounds.items()]


def _column(label: str, value: Any) -> Column:
    if isinstance(value, str):
        return Column(label, name=bound_names(value)[0])
    if len(shape_of(getattr(value, "effects", value))) >= 2:
        return Column(label, povm=value)
    if callable(value):
        return Column(label, function=value)
    raise ModelError(
        f"bounds[{label!r}] is {type(value).__name__}, but must be a bound's name, a POVM, or a function from a model "
        "to a Bound."
    )
