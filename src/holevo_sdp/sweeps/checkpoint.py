"""The finished chunks of a sweep, in an SQLite file. Each is one transaction, so a kill leaves no half of one."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from os import PathLike
from typing import Any

import numpy as np

from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import densified
from holevo_sdp.sweeps.job import Chunk, Job

_APPLICATION, _VERSION = 0x486F6C76, 1

# This many stored points are computed again, because only its values show that a function is still the same.
# So is one point for each value on an axis that is an arbitrary object.
_SPOT_CHECKS = 3


class Checkpoint:
    def __init__(self, path: str | PathLike[str], job: Job) -> None:
        self._path, self._job = path, job
        with open(path, "a+b") as file:  # SQLite would take a very short file for an empty one, and overwrite it
            file.seek(0)
            if file.read(6) not in (b"", b"SQLite"):
                raise self._refusal("is no checkpoint")
        self._database = sqlite3.connect(path, isolation_level=None)

    def close(self) -> None:
        self._database.close()

    def resume(self) -> Iterator[Chunk]:
        """What is stored, once it is known to belong to this sweep. An empty file is set up."""
        try:
            self._require_same_sweep()
            starts = [start for (start,) in self._database.execute("SELECT start FROM chunks ORDER BY start")]
            spots = set(starts[:: max(len(starts) // (_SPOT_CHECKS - 1), 1)][:_SPOT_CHECKS])
            axes = enumerate(self._job.axes.values())
            objects = {(axis, at) for axis, values in axes for at, value in enumerate(values) if _is_opaque(value)}
            for start, blob, messages in self._database.execute("SELECT start, ends, messages FROM chunks"):
                ends = np.frombuffer(blob, "<f8").reshape(-1, len(self._job.bounds), 2)
                finite = np.flatnonzero(np.isfinite(ends).all((1, 2))).tolist() or [0]
                if start in spots:
                    self._require_same_values(start, ends, finite[len(finite) // 2])
                for index in finite if objects else ():
                    if used := objects & set(enumerate(np.unravel_index(start + index, self._job.shape))):
                        self._require_same_values(start, ends, index)
                        objects -= used
                errors, notes = (dict(pairs) for pairs in json.loads(messages))
                yield Chunk(start, ends, errors, notes)
        except sqlite3.DatabaseError as error:
            raise self._refusal(f"cannot be read as a checkpoint: {error}") from error

    def store(self, chunk: Chunk) -> None:
        messages = json.dumps([list(chunk.errors.items()), list(chunk.notes.items())])
        row = chunk.start, chunk.ends.astype("<f8").tobytes(), messages
        self._database.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?)", row)

    def _require_same_sweep(self) -> None:
        run, description = self._database.execute, _description(self._job)
        if run("SELECT count(*) FROM sqlite_master").fetchone() == (0,):
            with self._database:
                run("BEGIN")
                run(f"PRAGMA application_id = {_APPLICATION}")
                run(f"PRAGMA user_version = {_VERSION}")
                run("CREATE TABLE sweep (part TEXT PRIMARY KEY, digest TEXT)")
                run("CREATE TABLE chunks (start INTEGER PRIMARY KEY, ends BLOB, messages TEXT)")
                self._database.executemany("INSERT INTO sweep VALUES (?, ?)", description.items())
        if run("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise self._refusal("is a database, but no checkpoint")
        if (version := run("PRAGMA user_version").fetchone()[0]) != _VERSION:
            raise self._refusal(f"has the format version {version}, but this release reads {_VERSION}")
        stored = dict(run("SELECT part, digest FROM sweep"))
        if changed := [part for part, digest in description.items() if stored.get(part) != digest]:
            raise self._refusal(f"belongs to a different sweep, with other {' and '.join(changed)}")

    def _require_same_values(self, start: int, ends: Any, index: int) -> None:
        now, then = self._job.run(start + index, start + index + 1).ends[0], ends[index]
        overlap = (now[:, 0] <= then[:, 1] * (1 + 1e-7)) & (then[:, 0] <= now[:, 1] * (1 + 1e-7))
        if not (overlap | (np.isnan(now) & np.isnan(then)).all(1)).all():
            raise self._refusal(
                f"belongs to a different sweep: it holds {then[:, 0]} where the family now gives {now[:, 0]}"
            )

    def _refusal(self, complaint: str) -> ModelError:
        return ModelError(f"{self._path} {complaint}. It was left as it is. Choose another path, or delete it.")


def _description(job: Job) -> dict[str, str]:
    parts = {
        "grid values": list(job.axes.items()),
        "settings": sorted(job.fixed.items()),
        "parameters": [job.family.parameters, job.interest],
        "bounds": [job.bounds, job.solver],
        "weights": job.weight,
    }
    return {name: hashlib.sha256(json.dumps(part, default=_plain).encode()).hexdigest() for name, part in parts.items()}


def _is_opaque(value: Any) -> bool:
    return not np.isscalar(value) and not isinstance(densified(value), np.ndarray)


def _plain(value: Any) -> Any:
    """What JSON lacks. An object that is no array counts only by its type, and is left to the spot checks."""
    if isinstance(value, complex):
        return [value.real, value.imag]
    array = densified(value)
    return array.tolist() if isinstance(array, np.ndarray | np.generic) else type(value).__name__
