"""Keeps BLAS on one thread wherever more would be slower.

Its threads wait for each other after every call. For matrices of medium size that costs more than the threads save, and
on a machine with other work many times more. Small matrices are never split, and large ones keep the user's setting.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Between these orders of a matrix, one thread is fastest.
_LEAST_SPLIT, _LEAST_GAIN = 12, 600

# The limit holds for the whole process, so the first user of it sets it and the last one lifts it.
_lock, _users = threading.Lock(), set[object]()
_settings_before: dict[str, tuple[Any, int]] = {}


def threads_for(order: float, *, with_scipy: bool = False) -> AbstractContextManager[None]:
    """For work on matrices of about this `order`."""
    return one_thread(with_scipy=with_scipy) if _LEAST_SPLIT <= order < _LEAST_GAIN else nullcontext()


@contextmanager
def one_thread(*, with_scipy: bool = True) -> Iterator[None]:
    """scipy brings a BLAS of its own, which can only be limited once it is loaded."""
    if with_scipy:
        import scipy.linalg  # noqa: F401

    with _lock:
        _users.add(user := object())
        for library in _libraries("scipy.linalg" in sys.modules):
            if library.filepath not in _settings_before and (count := library.get_num_threads()) > 1:
                _settings_before[library.filepath] = library, count
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _lock:
            _users.remove(user)
            while _settings_before and not _users:
                _, (library, count) = _settings_before.popitem()
                library.set_num_threads(count)


@cache
def _libraries(has_scipy: bool) -> list[Any]:
    """The search takes a millisecond, so it is repeated only when scipy has come."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
