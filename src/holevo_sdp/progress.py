"""Progress bars that appear only where someone is watching, and only once work has taken a while."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def tracked(items: Iterable[Item], description: str, unit: str = "step") -> Iterable[Item]:
    return tqdm(items, description, unit=unit, delay=2, leave=False) if is_watched() else items
