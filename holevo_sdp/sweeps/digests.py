"""What tells one sweep from another, as far as its arguments can."""

import hashlib
import json
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np

from holevo_sdp.errors import ModelError
from holevo_sdp.models.names import parameter_indices
from holevo_sdp.sweeps.fingerprints import fingerprint
from holevo_sdp.sweeps.job import Job

# A larger array counts by its bytes, and a smaller one as the list that it equals.
_LISTED = 1024


def digests(job: Job) -> dict[str, str]:
    parts = {
        "grid values": list(job.axes.items()),
        "settings": sorted(job.fixed.items()),
        "parameters": [job.source.arguments.parameters, _wanted(job)],
        "bounds": [job.bounds, job.solver] + ([] if job.tol is None else [job.tol]),
        "weights": job.weight,
    }
    return {name: _digest(json.dumps(_plain(part, [])).encode()) for name, part in parts.items()}


def function_digest(job: Job) -> str:
    """All else that decides the results: the user's code, and the objects that `digests` knows only by their type."""
    objects: list[Any] = []
    _plain([list(job.axes.values()), sorted(job.fixed.items())], objects)
    source = job.source
    return fingerprint([source.function, source.derivative, source.output, source.atol, job.columns, objects])


def is_label(value: Any) -> bool:
    """Whether it is a name or an object such as a function, whose meaning lies in the user's code."""
    objects: list[Any] = []
    _plain(value, objects)
    return isinstance(value, str) or bool(objects)


def _wanted(job: Job) -> Any:
    """By their places among the function's parameters, unless it returns models with names of their own."""
    try:
        return parameter_indices(job.source.arguments.names, job.interest)
    except ModelError:
        return job.interest


def _plain(value: Any, objects: list[Any]) -> Any:
    """`value` in JSON's types. What has no such form is added to `objects`."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | Mapping):
        return [_plain(item, objects) for item in (value.items() if isinstance(value, Mapping) else value)]
    if isinstance(value, np.ndarray | np.generic) and not isinstance(value, np.longdouble | np.clongdouble):
        if value.size <= _LISTED or value.dtype == object:
            return _plain(value.tolist(), objects)
        return [value.shape, value.dtype.str, _digest(value.tobytes())]
    if isinstance(value, Number):
        return repr(value)
    if hasattr(value, "data_as"):  # qutip.Qobj
        return _plain(value.data_as(), objects)
    if hasattr(value, "tocsr"):  # scipy.sparse
        rows = value.tocsr().sorted_indices()
        return _plain([rows.shape, rows.indptr, rows.indices, rows.data], objects)
    objects.append(value)
    return type(value).__name__


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
