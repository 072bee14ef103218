"""Every bound, side by side."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.cramer_rao import rld, sld
from holevo_sdp.bounds.holevo import holevo
from holevo_sdp.bounds.question import Question
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import BaseModel
from holevo_sdp.models.names import Interest

if TYPE_CHECKING:
    import pandas as pd

_IF_TIGHT = "none, unless it equals holevo"

# Each bound, and the measurements that attain it.
BOUNDS: dict[str, tuple[Callable[[Question], Bound], str]] = {
    "sld": (sld, _IF_TIGHT),
    "rld": (rld, _IF_TIGHT),
    "holevo": (holevo, "joint, on many copies"),
}


def compare(
    model: BaseModel,
    weight: Any = None,
    *,
    interest: Interest = None,
    jacobian: Any = None,
    bounds: str | Iterable[str] | None = None,
) -> "pd.DataFrame":
    """A table with a row for each of `bounds` ("sld", "rld", "holevo"; by default all).

    The columns are `value`, `lower`, `upper`, `measurement` (the kind that attains the bound) and `note`.
    For a batch, the index has a further level for each batch axis. The other arguments are those of
    `holevo_bound`.
    """
    import pandas as pd

    names = list(BOUNDS) if bounds is None else [bounds] if isinstance(bounds, str) else list(bounds)
    if not names or not set(names) <= set(BOUNDS) or len(set(names)) < len(names):
        raise ModelError(f"bounds is {names}, but must list some of {list(BOUNDS)}, each once.")
    question = Question.pose(model, weight, interest, jacobian)
    results = [BOUNDS[name][0](question) for name in names]

    def column(attribute: str) -> Any:
        return np.ravel([getattr(result, attribute) for result in results])

    index = pd.Index(names, name="bound")
    if batch := model.batch_shape:
        levels = [f"axis {axis}" for axis in range(len(batch))]
        index = pd.MultiIndex.from_product([names, *map(range, batch)], names=["bound", *levels])
    measurements = np.repeat([BOUNDS[name][1] for name in names], len(index) // len(names))
    numbers = {attribute: column(attribute) for attribute in ("value", "lower", "upper")}
    return pd.DataFrame(numbers | {"measurement": measurements, "note": column("note")}, index=index)
