"""A user's default of one BLAS thread for each core, against one thread, on an idle and on a busy machine."""

import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import holevo_sdp as hs
from benchmarks.measure import duration, show, timed
from tests import states


def of_arrays(bound, dimension):
    arrays = states.wishart(np.random.default_rng(0), dimension, 3)
    return lambda: bound(hs.Model(*arrays))


def damped_oscillator(levels):
    lowering = np.diag(np.sqrt(np.arange(1, levels)), 1)
    number = lowering.T @ lowering
    channel = hs.Channel.from_lindblad(number, [number, 0], 1, [lowering], rates=[0.1], drates=[[0], [1]])
    return lambda: hs.holevo_bound(channel(np.ones(levels) / levels**0.5))


def jobs():
    noisy = hs.examples.dephased_qubit()
    return {
        "Nagaoka-Hayashi, n = 16": of_arrays(hs.nagaoka_hayashi_bound, 16),
        "most informative, n = 8": of_arrays(hs.most_informative_bound, 8),
        "Holevo, n = 128": of_arrays(hs.holevo_bound, 128),
        "Holevo, n = 1024": of_arrays(hs.holevo_bound, 1024),
        "Channel and Holevo, n = 40": damped_oscillator(40),
        "optimize_probe, 6 photons": partial(hs.optimize_probe, hs.examples.phase_loss_channel(6)),
        "Personick, 50 qubits": partial(hs.bayes.personick_bound, noisy.family, noisy.prior, copies=50),
    }


@contextmanager
def another_process():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def rows():
    for name, job in jobs().items():
        row = {"job": name}
        for machine, load in {"idle": nullcontext, "busy": another_process}.items():
            with load():
                job()
                one = timed(job, budget=1).seconds
                with threadpool_limits(os.cpu_count()):
                    default = timed(job, budget=1).seconds
            row |= {f"{machine}: one thread": duration(one), f"{machine}: default / one": f"{default / one:.2f}"}
        yield row


def run():
    show("Threads", rows())
