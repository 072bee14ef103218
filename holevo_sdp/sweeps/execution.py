"""Chunks of a job, computed here or on an executor."""

import pickle
import warnings
from collections import Counter
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import replace
from itertools import chain, islice
from typing import Protocol

import cloudpickle

from holevo_sdp.errors import ModelError
from holevo_sdp.sweeps.job import Chunk, Job, described
from holevo_sdp.threads import one_thread

# The most chunks that wait on the executor at once.
_IN_FLIGHT = 512

# A job catches its own errors, so a chunk fails only through its executor: Dask can lose one with a dying worker.
_ATTEMPTS = 3


class HasExecutor(Protocol):
    """Such as Dask's `Client`."""

    def get_executor(self) -> Executor: ...


def as_executor(given: Executor | HasExecutor | None) -> Executor | None:
    executor = given.get_executor() if given is not None and hasattr(given, "get_executor") else given
    if executor is not None and not isinstance(executor, Executor):
        raise ModelError(
            f"executor is {given!r}, but must be a concurrent.futures.Executor, such as ProcessPoolExecutor(4), or a "
            "Dask Client."
        )
    return executor


def finished_chunks(
    job: Job, spans: Iterable[tuple[int, int]], executor: Executor | None
) -> Generator[Chunk, None, None]:
    """In the order in which they finish. Closing the generator cancels what has not started.

    A chunk that the executor keeps losing comes as failed, so that the others are kept. Only losing all raises.
    """
    if executor is None:
        yield from (job.run(job.stretch(*span)) for span in spans)
        return
    # Plain pickle cannot send a function that was defined in a notebook or inside another function.
    packed, waiting = cloudpickle.dumps(replace(job, axes={})), iter(spans)
    pending: dict[Future[Chunk], tuple[int, int]] = {}
    attempts: Counter[tuple[int, int]] = Counter()
    losses: list[BaseException] = []
    # Worker threads share this process's limit, which would otherwise be lifted between their chunks.
    with one_thread():
        try:
            while True:
                for span in islice(waiting, _IN_FLIGHT - len(pending)):
                    pending[_submitted(executor, packed, cloudpickle.dumps(job.stretch(*span)))] = span
                if not pending:
                    break
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    attempts[span := pending.pop(future)] += 1
                    if not isinstance(error := future.exception(), Exception):
                        yield future.result()
                    elif attempts[span] < _ATTEMPTS:
                        waiting = chain([span], waiting)
                    else:
                        losses.append(error)
                        yield job.failed(*span, error)
        finally:
            for future in pending:
                future.cancel()
    if losses and len(losses) == len(attempts):
        raise losses[0]
    if losses:
        warnings.warn(f"The executor lost some points, which are NaN. {described(losses[0])}", stacklevel=3)


def _submitted(executor: Executor, job: bytes, stretch: bytes) -> Future[Chunk]:
    try:
        return executor.submit(_work, job, stretch)
    except BrokenExecutor as error:  # a process pool takes nothing more once a worker has died
        refused: Future[Chunk] = Future()
        refused.set_exception(error)
        return refused


def _work(packed_job: bytes, stretch: bytes) -> Chunk:
    job: Job = pickle.loads(packed_job)
    with one_thread():
        return job.run(pickle.loads(stretch))
