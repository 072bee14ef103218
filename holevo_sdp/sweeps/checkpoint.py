"""The finished chunks of a sweep, in an SQLite file. Each is one transaction, so a kill leaves no half of one."""

import json
import re
import sqlite3
from itertools import pairwise
from os import PathLike

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.errors import ModelError
from holevo_sdp.sweeps.digests import digests, is_opaque
from holevo_sdp.sweeps.job import Chunk, Job

_APPLICATION, _VERSION = 0x486F6C76, 1

# This many stored points are computed again, because only its values show that a function is still the same.
_SPOT_CHECKS = 3

# The errors that would only come again.
_LASTING = re.compile(r"\b(Model|TooLarge|Convergence)Error: ")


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

    def resume(self) -> list[Chunk]:
        """What is stored, once it is known to belong to this sweep. An empty file is set up."""
        try:
            self._require_same_sweep()
            rows = self._database.execute("SELECT start, ends, messages FROM chunks ORDER BY start")
            chunks = [self._decoded(*row) for row in rows]
        except sqlite3.DatabaseError as error:
            raise self._refusal(f"cannot be read as a checkpoint: {error}") from error
        if chunks:
            indices = np.concatenate([chunk.start + np.arange(len(chunk.ends)) for chunk in chunks])
            ends = np.concatenate([chunk.ends for chunk in chunks])
            for row in self._spots(indices, ends):
                self._require_same_values(int(indices[row]), ends[row])
        return chunks

    def store(self, chunk: Chunk) -> None:
        """Without the points whose error may pass, as a full memory does. The next run tries those again."""
        passing = sorted(index for index, message in chunk.errors.items() if not _LASTING.search(message))
        with self._database:
            self._database.execute("BEGIN")
            for before, stop in pairwise([chunk.start - 1, *passing, chunk.points.stop]):
                if stop > before + 1:
                    start, ends, errors, notes = chunk.between(before + 1, stop)
                    row = start, ends.astype("<f8").tobytes(), json.dumps([list(errors.items()), list(notes.items())])
                    self._database.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?)", row)

    def _decoded(self, start: int, blob: bytes, messages: str) -> Chunk:
        errors, notes = map(dict, json.loads(messages))
        return Chunk(start, np.frombuffer(blob, "<f8").reshape(-1, len(self._job.bounds), 2), errors, notes)

    def _spots(self, indices: Array, ends: Array) -> set[int]:
        """The rows to compute again: a few, and one for each value on an axis that is an arbitrary object.

        They are finite if possible, and drawn at random but off the grid's edges, where different models often agree.
        """
        shape = self._job.shape or (1,)
        positions = np.unravel_index(indices, shape)
        edges = np.sum([along % max(size - 1, 1) == 0 for along, size in zip(positions, shape, strict=True)], axis=0)
        is_lost = ~np.isfinite(ends).all((1, 2))
        order = np.argsort(np.random.default_rng(0).random(len(indices)) + edges + is_lost * (len(shape) + 1))
        spots = set(order[:_SPOT_CHECKS].tolist())
        for values, along in zip(self._job.axes.values(), positions, strict=False):
            stored, first = np.unique(along[order], return_index=True)
            spots |= {
                row for at, row in zip(stored.tolist(), order[first].tolist(), strict=True) if is_opaque(values[at])
            }
        return spots

    def _require_same_sweep(self) -> None:
        run, description = self._database.execute, digests(self._job)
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

    def _require_same_values(self, index: int, then: Array) -> None:
        now = self._job.run(self._job.stretch(index, index + 1)).ends[0]
        overlap = (now[:, 0] <= then[:, 1] * (1 + 1e-7)) & (then[:, 0] <= now[:, 1] * (1 + 1e-7))
        if not (overlap | (np.isnan(now) & np.isnan(then)).all(1)).all():
            raise self._refusal(
                f"belongs to a different sweep: it holds {then[:, 0]} where the family now gives {now[:, 0]}"
            )

    def _refusal(self, complaint: str) -> ModelError:
        return ModelError(f"{self._path} {complaint}. It was left as it is. Choose another path, or delete it.")
