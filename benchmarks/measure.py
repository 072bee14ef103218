"""Time, memory and tables."""

import statistics
import time
import tracemalloc
from typing import Any, NamedTuple

import pandas as pd


class Timing(NamedTuple):
    seconds: float
    result: Any


def timed(function, *args, budget=0.3, **keywords):
    """The median time of as many calls as fit in `budget` seconds. A slow call runs once."""
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        result = function(*args, **keywords)
        times.append(time.perf_counter() - start)
    return Timing(statistics.median(times), result)


def total(function, cases, **keywords):
    """The mean time over several cases, each a tuple of arguments, and the results."""
    timings = [timed(function, *case, budget=0.1, **keywords) for case in cases]
    return Timing(statistics.mean(timing.seconds for timing in timings), [timing.result for timing in timings])


def peak_bytes(function, *args):
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def versus(case, ours, reference, theirs):
    """A row that compares our time with a reference's."""
    ratio = f"{theirs / ours:,.0f}x faster" if theirs > 10 * ours else f"{theirs / ours:.1f}x faster"
    ratio = ratio if theirs > ours else f"{ours / theirs:.2f}x its time"
    return {"case": case, "ours": duration(ours), "reference": reference, "its time": duration(theirs), "ratio": ratio}


def show(title, rows):
    print(
        f"\n### {title}\n\n{pd.DataFrame(list(rows)).fillna('').to_markdown(index=False, disable_numparse=True)}",
        flush=True,
    )
