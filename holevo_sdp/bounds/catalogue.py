"""The bounds by name, for the calls that offer a choice of them."""

from collections.abc import Callable, Iterable

from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.cramer_rao import rld, sld
from holevo_sdp.bounds.gill_massar import gill_massar
from holevo_sdp.bounds.holevo import holevo
from holevo_sdp.bounds.most_informative import most_informative
from holevo_sdp.bounds.nagaoka_hayashi import nagaoka_hayashi
from holevo_sdp.errors import ModelError

# Each takes a `Question`, and then `solver` and `tol`, which a closed form has no use for.
BOUNDS: dict[str, Callable[..., Bound]] = {
    "sld": lambda question, solver=None, tol=None: sld(question),
    "rld": lambda question, solver=None, tol=None: rld(question),
    "holevo": holevo,
    "gill_massar": gill_massar,
    "nagaoka_hayashi": nagaoka_hayashi,
    "most_informative": most_informative,
}


def bound_names(bounds: str | Iterable[str], among: Iterable[str] = BOUNDS) -> list[str]:
    names = [bounds] if isinstance(bounds, str) else list(bounds)
    if not names or not set(names) <= set(among) or len(set(names)) < len(names):
        raise ModelError(f"The bounds asked for are {names}, but must be some of {list(among)}, each once.")
    return names
