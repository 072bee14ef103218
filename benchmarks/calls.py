"""Every public call at a small size, a usual one and ten times that, and the figure of time against dimension."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import scipy.stats

import holevo_sdp as hs
from benchmarks import holevo
from benchmarks.measure import duration, peak_bytes, show, timed, total
from tests import states

FIGURE = Path(__file__).parent.parent / "docs" / "speed.png"
FIELD, CLOCK = hs.examples.field_direction(), hs.examples.qubit_clock


def arrays(n):
    return states.wishart(np.random.default_rng(n), n, 3)


def on_arrays(call, **options):
    return lambda n: partial(lambda rho, drho: call(hs.Model(rho, drho), **options), *arrays(n))


def measured(n):
    kets = np.linalg.qr(states.gaussian(np.random.default_rng(0), 4 * n, n)).Q
    return on_arrays(hs.measurement_bound, povm=kets)(n)


def on_ket(n):
    ket = states.ket(np.random.default_rng(0), n, 3)
    return lambda: hs.compare(hs.Model.from_ket(*ket))


def gaussian(modes):
    rng = np.random.default_rng(0)
    moments = np.diag(1 + rng.random(2 * modes)), None, states.hermitian(rng, 3, 2 * modes, 2 * modes).real
    return lambda: hs.holevo_bound(hs.GaussianModel(*moments))


def lindblad(n):
    lowering = np.diag(np.sqrt(np.arange(1, n)), 1)
    drive = lowering + lowering.T
    return lambda: hs.Channel.from_lindblad(drive, {"drive": drive}, 1, [lowering], drates={"loss": [1]})(np.eye(n)[1])


def plotted(draw, shape):
    results = hs.sweep(CLOCK, {"t": np.linspace(0.5, 2, shape[0]), "gamma": np.linspace(0.1, 0.5, shape[1])})
    return lambda: rendered(draw(results))


def rendered(ax):
    ax.figure.canvas.draw()
    plt.close(ax.figure)


def command(n, folder):
    rho, drho = arrays(n)
    np.savez(path := Path(folder) / "model.npz", rho=rho, drho=drho)
    words = [Path(sys.executable).with_name("holevo-sdp"), "bounds", path, "--bounds", "sld,holevo"]
    return partial(subprocess.run, words, check=True, capture_output=True)


def cases(folder):
    """The call, what its size counts, three sizes, and a function from a size to the work."""
    matrices, counts, two = ("n", (2, 32, 320)), ("copies", (1, 100, 1000)), {"interest": [0, 1]}
    for call in (hs.sld_bound, hs.rld_bound, hs.holevo_bound, hs.gill_massar_bound):
        yield call.__name__, *matrices, on_arrays(call)
    for call in (hs.fisher_information, hs.scores, hs.information_loss, hs.classify, hs.orthogonalize):
        yield call.__name__, *matrices, on_arrays(call, **two)
    yield "measurement_bound, 4n outcomes", *matrices, measured
    yield "nagaoka_hayashi_bound", "n", (2, 4, 40), on_arrays(hs.nagaoka_hayashi_bound)
    yield "most_informative_bound", "n", (2, 3, 30), on_arrays(hs.most_informative_bound, **two)
    yield "compare, a ket", "n", (4, 10**5, 10**6), on_ket
    yield "GaussianModel and holevo_bound", "modes", (1, 20, 200), gaussian
    yield (
        "Family.at, phase and dephasing",
        *matrices,
        lambda n: partial(hs.examples.phase_and_dephasing.at, photons=n - 1),
    )
    yield "Channel, a damped oscillator", "n", (2, 12, 120), lindblad
    yield (
        "orthogonal_curve",
        "values",
        (1, 100, 1000),
        lambda count: partial(hs.orthogonal_curve, CLOCK, {}, "t", np.linspace(2, 0.5, count)),
    )
    yield (
        "sweep",
        "points",
        (10, 10**4, 10**5),
        lambda count: partial(hs.sweep, CLOCK, {"t": np.linspace(0.5, 2, count)}),
    )
    yield (
        "simulate",
        "trials",
        (10, 1000, 10**4),
        lambda count: partial(hs.simulate, CLOCK, {}, 10**5, interest="t", trials=count),
    )
    yield (
        "optimize_probe, phase and loss",
        "photons",
        (1, 2, 20),
        lambda count: partial(hs.optimize_probe, hs.examples.phase_loss_channel(count)),
    )
    for name in (
        "optimal_biased_bound",
        "van_trees_bound",
        "averaged_cramer_rao",
        "personick_bound",
        "ziv_zakai_bound",
    ):
        prior = scipy.stats.beta(3, 3) if name == "van_trees_bound" else FIELD.prior
        yield (
            name,
            *counts,
            lambda n, name=name, prior=prior: partial(getattr(hs.bayes, name), FIELD.family, prior, copies=n),
        )
    yield "mmse", *counts, lambda n: partial(hs.bayes.mmse, FIELD.family, FIELD.povm, FIELD.prior, copies=n)
    yield "plot.curves", "points", (10, 100, 1000), lambda count: plotted(hs.plot.curves, (count, 1))
    yield "plot.heatmap", "points", (100, 10**4, 10**5), lambda count: plotted(hs.plot.heatmap, (count // 50, 50))
    yield "plot.tradeoff", "n", (2, 3, 12), on_arrays(lambda model: rendered(hs.plot.tradeoff(model, **two)))
    yield "holevo-sdp bounds FILE", *matrices, partial(command, folder=folder)


def cell(size, work):
    memory = "" if getattr(work, "func", None) is subprocess.run else f", {peak_bytes(work) / 1e6:.1f} MB"
    return f"{size:,}: {duration(timed(work).seconds)}{memory}"


def figure():
    _, ax = plt.subplots(figsize=(6.4, 3.1), layout="constrained")
    routes = {
        "QuanEstimation 0.3": (holevo.theirs, 16, "#555555"),
        "holevo_sdp, Clarabel": (partial(holevo.ours, solver="clarabel"), 512, "#E69F00"),
        "holevo_sdp, SCS": (partial(holevo.ours, solver="scs"), 512, "#009E73"),
        "holevo_sdp": (holevo.ours, 512, "#0072B2"),
        "eigh and rotation alone": (holevo.diagonalise, 512, "#BBBBBB"),
    }
    for label, (route, largest, colour) in routes.items():
        sizes = [n for n in 2 ** np.arange(1, 10) if n <= largest]
        seconds = [total(route, holevo.sample("full rank", n, count=3)).seconds for n in sizes]
        ax.loglog(sizes, seconds, "o-", label=label, color=colour, markersize=3)
    ax.set_xticks(sizes, map(str, sizes))
    ax.minorticks_off()
    ax.set(xlabel="dimension", ylabel="seconds", title="Holevo bound, three parameters, one thread")
    ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    ax.figure.savefig(FIGURE, dpi=130)


def run():
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            {"call": name, "size counts": unit}
            | {column: cell(size, work(size)) for column, size in zip(("small", "usual", "large"), sizes, strict=True)}
            for name, unit, sizes, work in cases(folder)
        ]
    show("Every call: size, time and peak memory", rows)
    figure()
