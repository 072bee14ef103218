"""The finished chunks of a sweep, in an SQLite file. Each is one transaction, so a kill leaves no half of one."""

import json
import sqlite3
from itertools import pairwise
from os import PathLike

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.errors import ModelError
from holevo_sdp.sweeps.digests import digests, function_digest, is_label
from holevo_sdp.sweeps.job import Chunk, Job

_APPLICATION, _VERSION = 0x486F6C76, 2

_CHUNKS = "chunks (function TEXT, start INTEGER, ends BLOB, messages TEXT, PRIMARY KEY (function, start))"

# This many stored points are computed again, because a function can also depend on a file or on a library.
_SPOT_CHECKS = 3

# Their brackets must meet the stored ones to within this share.
_AGREEMENT = 1e-7


class Checkpoint:
    """Each version of the user's function has its own rows, so an edit loses nothing, and can be taken back."""

    def __init__(self, path: str | PathLike[str], job: Job) -> None:
        self._path, self._job, self._function = path, job, function_digest(job)
        with open(path, "a+b") as file:  # SQLite would take a very short file for an empty one, and overwrite it
            file.seek(0)
            if file.read(6) not in (b"", b"SQLite"):
                raise self._refusal("is no checkpoint")
        self._database = sqlite3.connect(path, isolation_level=None)

    def close(self) -> None:
        self._database.close()

    def resume(self) -> list[Chunk]:
        """The points that this sweep and this function have finished without an error. An empty file is set up."""
        try:
            version = self._version_of_same_sweep()
            query = "SELECT start, ends, messages FROM chunks" + (" WHERE function = :function" if version > 1 else "")
            rows = self._database.execute(query, {"function": self._function})
            chunks = [part for row in rows for part in _without_failures(self._decoded(*row))]
        except sqlite3.DatabaseError as error:
            raise self._refusal(f"cannot be read as a checkpoint: {error}") from error
        if chunks:
            indices = np.concatenate([chunk.start + np.arange(len(chunk.ends)) for chunk in chunks])
            ends = np.concatenate([chunk.ends for chunk in chunks])
            for row in self._spots(indices, ends, knows_function=version > 1):
                self._require_same_values(int(indices[row]), ends[row])
        if version == 1:
            self._upgrade(chunks)
        return chunks

    def store(self, chunk: Chunk) -> None:
        """Without the points that failed, which the next run tries again."""
        with self._database:
            self._database.execute("BEGIN")
            self._insert(_without_failures(chunk))

    def _insert(self, chunks: list[Chunk]) -> None:
        for start, ends, _, notes, wanted in chunks:
            row = self._function, start, ends.astype("<f8").tobytes(), json.dumps([[], list(notes.items()), wanted])
            self._database.execute("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)", row)

    def _upgrade(self, chunks: list[Chunk]) -> None:
        """Format 1 does not know its function. Its points have passed the spot checks, and now belong to this one."""
        with self._database:
            self._database.execute("BEGIN")
            self._database.execute("DROP TABLE chunks")
            self._database.execute(f"CREATE TABLE {_CHUNKS}")
            self._database.execute(f"PRAGMA user_version = {_VERSION}")
            self._insert(chunks)

    def _decoded(self, start: int, blob: bytes, messages: str) -> Chunk:
        errors, notes, *wanted = json.loads(messages)
        ends = np.frombuffer(blob, "<f8").reshape(-1, len(self._job.columns), 2)
        return Chunk(start, ends, dict(errors), dict(notes), *map(tuple, wanted))

    def _spots(self, indices: Array, ends: Array, knows_function: bool) -> set[int]:
        """The rows to compute again: a few, and unless the file knows its function, one for each label on an axis.

        They are finite if possible, and drawn at random but off the grid's edges, where different models often agree.
        """
        shape = self._job.shape or (1,)
        positions = np.unravel_index(indices, shape)
        edges = np.sum([along % max(size - 1, 1) == 0 for along, size in zip(positions, shape, strict=True)], axis=0)
        is_lost = ~np.isfinite(ends).all((1, 2))
        order = np.argsort(np.random.default_rng(0).random(len(indices)) + edges + is_lost * (len(shape) + 1))
        spots = set(order[:_SPOT_CHECKS].tolist())
        if knows_function:
            return spots
        for values, along in zip(self._job.axes.values(), positions, strict=False):
            stored, first = np.unique(along[order], return_index=True)
            spots |= {
                row for at, row in zip(stored.tolist(), order[first].tolist(), strict=True) if is_label(values[at])
            }
        return spots

    def _version_of_same_sweep(self) -> int:
        run, description = self._database.execute, digests(self._job)
        if run("SELECT count(*) FROM sqlite_master").fetchone() == (0,):
            with self._database:
                run("BEGIN")
                run(f"PRAGMA application_id = {_APPLICATION}")
                run(f"PRAGMA user_version = {_VERSION}")
                run("CREATE TABLE sweep (part TEXT PRIMARY KEY, digest TEXT)")
                run(f"CREATE TABLE {_CHUNKS}")
                self._database.executemany("INSERT INTO sweep VALUES (?, ?)", description.items())
        if run("PRAGMA application_id").fetchone() != (_APPLICATION,):
            raise self._refusal("is a database, but no checkpoint")
        if (version := run("PRAGMA user_version").fetchone()[0]) not in (1, _VERSION):
            raise self._refusal(f"has the format version {version}, but this release reads up to {_VERSION}")
        stored = dict(run("SELECT part, digest FROM sweep"))
        if changed := [part for part, digest in description.items() if stored.get(part) != digest]:
            raise self._refusal(f"belongs to a different sweep, with other {' and '.join(changed)}")
        return int(version)

    def _require_same_values(self, index: int, then: Array) -> None:
        now = self._job.run(self._job.stretch(index, index + 1)).ends[0]
        overlap = (now[:, 0] <= then[:, 1] * (1 + _AGREEMENT)) & (then[:, 0] <= now[:, 1] * (1 + _AGREEMENT))
        if not overlap.all():
            raise self._refusal(
                f"belongs to a different sweep: it holds {then[:, 0]} where the family now gives {now[:, 0]}"
            )

    def _refusal(self, complaint: str) -> ModelError:
        return ModelError(f"{self._path} {complaint}. It was left as it is. Choose another path, or delete it.")


def _without_failures(chunk: Chunk) -> list[Chunk]:
    gaps = [chunk.start - 1, *sorted(chunk.errors), chunk.points.stop]
    return [chunk.between(before + 1, stop) for before, stop in pairwise(gaps) if stop > before + 1]
