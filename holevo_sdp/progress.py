"""Progress bars that appear only where someone is watching, and only once work has taken a while."""

import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_STYLE: dict[str, Any] = {"delay": 2, "leave": False}


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def tracked(items: Iterable[Item], description: str, unit: str = "step") -> Iterable[Item]:
    return tqdm(items, description, unit=unit, **_STYLE) if _is_watched() else items


def progress_bar(description: str, total: int, done: int, is_wanted: bool) -> "tqdm[Any]":
    return tqdm(
        desc=description, total=total, initial=done, unit="point", disable=not (is_wanted and _is_watched()), **_STYLE
    )
