"""Chunks of a job, computed here or on an executor."""

import pickle
from collections import Counter
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import chain, islice
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from holevo_sdp.sweeps.job import Chunk, Job

# The most chunks that wait on the executor at once.
_IN_FLIGHT = 512

# A job catches its own errors, so a chunk fails only through its executor: Dask can lose one with a dying worker.
_ATTEMPTS = 3


def finished_chunks(
    job: Job, spans: Iterable[tuple[int, int]], executor: Executor | None
) -> Generator[Chunk, None, None]:
    """In the order in which they finish. Closing the generator cancels what has not started."""
    if executor is None:
        yield from (job.run(*span) for span in spans)
        return
    # Plain pickle cannot send a function that was defined in a notebook or inside another function.
    packed, waiting = cloudpickle.dumps(job), iter(spans)
    pending: dict[Future[Chunk], tuple[int, int]] = {}
    attempts: Counter[tuple[int, int]] = Counter()
    # Worker threads share this process's limit, and would restore it in the wrong order.
    with _one_thread():
        try:
            while True:
                for span in islice(waiting, _IN_FLIGHT - len(pending)):
                    pending[executor.submit(_work, packed, *span)] = span
                if not pending:
                    return
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    attempts[span := pending.pop(future)] += 1
                    if isinstance(future.exception(), Exception) and attempts[span] < _ATTEMPTS:
                        waiting = chain([span], waiting)
                    else:
                        yield future.result()
        finally:
            for future in pending:
                future.cancel()


def _work(packed: bytes, start: int, stop: int) -> Chunk:
    job: Job = pickle.loads(packed)
    with _one_thread():
        return job.run(start, stop)


def _one_thread() -> Any:
    import scipy.linalg  # noqa: F401  It brings its own BLAS, which is limited only if it is loaded.

    return threadpool_limits(1)
