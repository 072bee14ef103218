import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.linalg  # Its BLAS is loaded before threads are counted.
import scipy.sparse
import xarray as xr
from distributed import Client
from pytest import approx
from threadpoolctl import threadpool_info

import holevo_sdp as hs

CLOCK = hs.examples.qubit_clock
GRID = {"t": np.linspace(0.5, 2, 20), "gamma": [0.1, 0.2, 0.3]}
EXACT = np.exp(2 * np.outer(*GRID.values()))


class Calls(list):
    """A log of calls that raises `error` at the one numbered `stop_at`."""

    def __init__(self, stop_at=None, error=KeyboardInterrupt):
        self.stop_at, self.error = stop_at, error

    def append(self, value):
        super().append(value)
        if len(self) == self.stop_at:
            raise self.error


def counted(calls):
    def clock(t, gamma):
        calls.append(t)
        return CLOCK(t, gamma)

    return hs.Family(clock, derivative=CLOCK.derivative)


def test_the_clock_follows_its_closed_form_and_saves(tmp_path):
    results = hs.sweep(CLOCK, GRID | {"gamma": [-1, 0.1, 0.2, 0.3]}, interest="t")
    assert results.holevo.dims == ("t", "gamma")
    assert results.holevo_upper.values[:, 1:] == approx(EXACT)
    results.to_netcdf(tmp_path / "clock.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "clock.nc"), results)
    results.to_dataframe().to_csv(tmp_path / "clock.csv")
    assert pd.read_csv(tmp_path / "clock.csv").sld.dropna().to_numpy() == approx(EXACT.ravel())


def test_the_dimension_may_change_and_a_bad_point_costs_only_itself():
    results = hs.sweep(hs.examples.phase_and_loss, {"transmission": 0.7, "photons": range(4, 7)}, "holevo")
    assert results.holevo.values == approx([0.3147094714, np.nan, 0.2061918376], nan_ok=True)
    assert "even number" in results.error.sel(photons=5).item()
    assert results.transmission == 0.7


def test_bad_points_inside_a_batch_have_their_own_messages():
    kinked = hs.Family.classical(lambda x: [0.5 + abs(x), 0.5 - abs(x)])
    x = np.arange(-60, 61) / 100
    results = hs.sweep(kinked, {"x": np.delete(x, [10, 110])}, "sld")
    good = (abs(results.x) < 0.5) & (results.x != 0)
    assert results.sld[good].values == approx(0.25 - results.x[good].values ** 2)
    assert (results.sld.isnull() == ~good).all()
    assert ((results.error == "") == good).all()


def test_a_bound_that_fails_leaves_the_others_and_infinity_has_a_note():
    results = hs.sweep(hs.examples.squeezed_thermal, {"squeezing": [0, 0.5]}, ["sld", "nagaoka_hayashi"])
    assert list(np.isinf(results.sld)) == [True, False]
    assert "does not determine 'angle'" in results.note[0].item()
    assert results.nagaoka_hayashi.isnull().all()
    assert results.error[1].item().startswith("[nagaoka_hayashi] ModelError")


@pytest.mark.parametrize(
    "arguments", [{"grid": {"time": [1]}}, {"grid": {"t": []}}, {"interest": "x"}, {"weight": [1]}, {"bounds": "best"}]
)
def test_what_would_fail_everywhere_is_refused(arguments):
    with pytest.raises(hs.ModelError):
        hs.sweep(CLOCK, **{"grid": GRID} | arguments)


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, lambda count: ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))]
)
def test_workers_give_the_same_values_on_one_thread_each(pool):
    def clock(t, gamma):
        assert {library["num_threads"] for library in threadpool_info()} == {1}
        return hs.examples.qubit_clock(t, gamma)

    before = threadpool_info()
    with pool(2) as executor:
        results = hs.sweep(hs.Family(clock, derivative=CLOCK.derivative), GRID, executor=executor)
    xr.testing.assert_identical(results, hs.sweep(CLOCK, GRID))
    assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_dask_cluster_survives_a_killed_worker(tmp_path):
    def clock(t, gamma):
        if t > 1.2 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return hs.examples.qubit_clock(t, gamma)

    any_port = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=any_port) as client:
        results = hs.sweep(hs.Family(clock), GRID, interest="t", executor=client)
    assert (tmp_path / "killed").exists()
    assert results.holevo.values == approx(EXACT)


def test_an_interrupted_sweep_goes_on(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        hs.sweep(counted(Calls(stop_at=42)), GRID, interest="t", checkpoint=tmp_path / "run")
    results = hs.sweep(counted(calls := []), GRID, interest="t", checkpoint=tmp_path / "run")
    assert results.holevo.values == approx(EXACT)
    assert len(calls) <= 20 + 3


def test_a_killed_sweep_goes_on_after_its_script_was_tidied(tmp_path):
    script = """
import os, signal, sys, numpy as np, holevo_sdp as hs
def clock(t, gamma):
    sys.stdout.write(".")
    if t > 1.5 and os.environ.get("KILL"):
        os.kill(os.getpid(), signal.SIGKILL)
    return hs.examples.qubit_clock(t, gamma)
grid = {"t": np.linspace(0.5, 2, 20), "gamma": [0.1, 0.2, 0.3]}
family = hs.Family(clock, derivative=hs.examples.qubit_clock.derivative)
results = hs.sweep(family, grid, interest="t", checkpoint="run")
assert np.allclose(results.holevo, np.exp(2 * np.outer(*grid.values())))
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"KILL": "yes"})
    assert killed.returncode == -signal.SIGKILL
    tidied = script.replace("def clock(t, gamma):", '\n\ndef clock(t, gamma):\n    """A clock."""\n    # It ticks.\n')
    resumed = subprocess.run([sys.executable, "-c", tidied], cwd=tmp_path, check=True, capture_output=True)
    assert len(resumed.stdout) <= 22 + 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": GRID | {"gamma": [0.1, 0.2, 0.4]}}, "other grid values"),
        ({"bounds": ["holevo", "sld"]}, "other bounds"),
        ({"weight": [1, 2]}, "other weights"),
        ({"tol": 1e-3}, "other bounds"),
    ],
)
def test_a_checkpoint_is_refused_for_a_different_sweep(tmp_path, change, message):
    arguments = {"family": CLOCK, "grid": GRID, "checkpoint": tmp_path / "run"}
    hs.sweep(**arguments)
    stored = (tmp_path / "run").read_bytes()
    with pytest.raises(hs.ModelError, match=message):
        hs.sweep(**arguments | change)
    assert (tmp_path / "run").read_bytes() == stored


def test_a_foreign_file_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("x")
    with pytest.raises(hs.ModelError, match="checkpoint"):
        hs.sweep(CLOCK, GRID, checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "x"


def test_format_version_one_opens_and_a_later_one_is_refused(tmp_path):
    path = shutil.copy(Path(__file__).parent / "data" / "checkpoint-1.sqlite", tmp_path)
    results = hs.sweep(
        counted(calls := []), {"t": list(range(1, 7)), "gamma": [-1, 0.25]}, interest="t", checkpoint=path
    )
    assert results.holevo.values[:, 1] == approx(np.exp(np.arange(1, 7) / 2))
    assert "eigenvalue" in results.error[0, 0].item()
    assert len(calls) == 6 + 3  # the points that had failed, and the spot checks
    again = hs.sweep(counted(calls := []), {"t": list(range(1, 7)), "gamma": [-1, 0.25]}, interest="t", checkpoint=path)
    xr.testing.assert_equal(again, results)
    assert len(calls) == 6 + 3
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(hs.ModelError, match="format version 3"):
        hs.sweep(CLOCK, GRID, checkpoint=path)


def test_kets_and_other_objects_can_be_swept_and_a_changed_one_is_noticed(tmp_path):
    family = hs.Family(lambda t, ket: np.exp([0, 1j * t]) * (ket() if callable(ket) else ket), ["t"])
    kets = [np.array([0.6, 0.8]), np.array([0.28, 0.96])]
    results = hs.sweep(family, {"t": 1, "ket": kets}, "sld")
    assert results.sld.sel(ket=[0, 1]).values == approx(1 / np.array([0.96, 0.5376]) ** 2)
    grid = {"t": np.arange(40), "ket": [kets[0].copy] * 4}
    hs.sweep(family, grid, "sld", checkpoint=tmp_path / "run")
    grid["ket"][1] = kets[1].copy
    assert hs.sweep(family, grid, "sld", checkpoint=tmp_path / "run").sld[:, 1].values == approx(1 / 0.5376**2)


def test_a_chunk_that_the_executor_loses_is_sent_again():
    class Unreliable(ThreadPoolExecutor):
        losses = 5

        def submit(self, *call):
            self.losses -= 1
            return super().submit(*call) if self.losses < 0 else super().submit(divmod, 1, 0)

    with Unreliable(1) as executor:
        assert hs.sweep(CLOCK, GRID, interest="t", executor=executor).holevo.values == approx(EXACT)
        executor.losses = 1000
        with pytest.raises(ZeroDivisionError):
            hs.sweep(CLOCK, GRID, executor=executor)


def test_a_process_pool_that_breaks_keeps_the_finished_points():
    def clock(t, gamma):
        return hs.examples.qubit_clock(t, gamma) if t < 1.5 else os._exit(1)

    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with pool, pytest.warns(UserWarning, match="lost some points"):
        results = hs.sweep(hs.Family(clock), GRID, interest="t", executor=pool)
    assert results.holevo.values[:12] == approx(EXACT[:12])
    assert "BrokenProcessPool" in results.error[-1, -1].item()


@pytest.mark.parametrize("error", [MemoryError, hs.ModelError("Not today.")])
def test_a_point_that_failed_is_tried_again_and_nothing_else(tmp_path, error):
    first = hs.sweep(counted(Calls(22, error)), GRID, interest="t", checkpoint=tmp_path / "run")
    assert first.holevo.isnull().sum() == 1
    results = hs.sweep(counted(calls := []), GRID, interest="t", checkpoint=tmp_path / "run")
    assert results.holevo.values == approx(EXACT)
    assert len(calls) == 1 + 3


@pytest.mark.parametrize(
    ("values", "other"),
    [
        ([Fraction(k, 2) for k in range(1, 9)], Fraction(10)),
        ([{(0, 1): float(k)} for k in range(8)], {(0, 2): 7.0}),
        ([k * scipy.sparse.eye_array(10**5) for k in range(8)], scipy.sparse.eye_array(10**5)),
        ([(k, 1j) for k in range(8)], (7, 2j)),
    ],
)
def test_a_checkpoint_knows_its_settings_by_their_values(tmp_path, values, other):
    calls = []
    family = hs.Family(
        lambda t, setting: calls.append(t) or CLOCK(t), ["t"], derivative=lambda t, setting: CLOCK.derivative(t)[0]
    )
    for _ in range(2):
        hs.sweep(family, {"t": 1, "setting": values}, checkpoint=tmp_path / "run")
    assert len(calls) == 8 + 3
    with pytest.raises(hs.ModelError, match="other grid values"):
        hs.sweep(family, {"t": 1, "setting": [*values[:-1], other]}, checkpoint=tmp_path / "run")


SCRIPT = """
import functools
import numpy as np
import holevo_sdp as hs

POWERS = {"white": 1, "pink": 2, "brown": 3}


class Bath:
    floor = 0.0

    def __init__(self, scale):
        self.scale = scale

    def rate(self, noise, t):
        return self.floor + self.scale * t ** POWERS[noise]


@functools.cache
def damping(noise):
    return np.array([1.0, 0.5])[int(noise == "pink")]


def build(bath):
    def state(t, noise, extra=0.05):
        log.append(t)
        return hs.examples.qubit_clock(t, damping(noise) * bath.rate(noise, 0.5) + extra * (noise == "brown"))

    return hs.Family(state, ["t"])


family = build(Bath(0.2))
"""


@pytest.mark.parametrize(
    "edit",
    [
        ('"pink": 2', '"pink": 4'),
        ("0.5])", "0.6])"),
        ("floor = 0.0", "floor = 0.1"),
        ("Bath(0.2)", "Bath(0.3)"),
        ('== "brown"', '== "white"'),
    ],
)
def test_an_edited_function_never_gets_stale_results_and_the_old_ones_are_kept(tmp_path, edit):
    def run(script, **checkpoint):
        exec(script, namespace := {"__name__": "__main__", "log": []})
        grid = {"t": np.linspace(0.5, 2, 20), "noise": ["white", "pink", "brown"]}
        return hs.sweep(namespace["family"], grid, "sld", **checkpoint), len(namespace["log"])

    script, path = SCRIPT, tmp_path / "run"
    original, calls = run(script, checkpoint=path)
    edited, _ = run(script.replace(*edit), checkpoint=path)
    assert not edited.equals(original)
    xr.testing.assert_identical(edited, run(script.replace(*edit))[0])
    restored, few_calls = run(script, checkpoint=path)
    xr.testing.assert_identical(restored, original)
    assert few_calls < calls / 10


def test_a_function_that_reads_a_changed_file_is_noticed(tmp_path):
    family = hs.Family(lambda t: CLOCK(t, float((tmp_path / "rate").read_text())))
    (tmp_path / "rate").write_text("0.1")
    hs.sweep(family, {"t": [1, 2]}, checkpoint=tmp_path / "run")
    (tmp_path / "rate").write_text("0.2")
    with pytest.raises(hs.ModelError, match="now gives"):
        hs.sweep(family, {"t": [1, 2]}, checkpoint=tmp_path / "run")


def test_any_function_that_returns_a_model_with_any_kind_of_bound():
    def sensor(qubits, time):
        z = np.diag([0.5, -0.5])
        return hs.Channel.from_lindblad(np.pi / 2 / time * z, {"frequency": z}, time, [z], rates=[0.6])(plus).copies(
            qubits
        )

    plus, grid = np.array([1, 1]) / 2**0.5, {"qubits": [1, 2], "time": [0.5, 1]}
    bounds = {"best": "holevo", "readout": [plus, plus * [1, -1]], "twice": lambda model: hs.sld_bound(model, 2)}
    results = hs.sweep(sensor, grid, bounds, interest="frequency", tol=1e-6)
    expected = np.exp(0.6 * results.time) / results.time**2 / results.qubits
    assert (results.best / expected).values == approx(1)
    assert (results.twice_upper / expected).values == approx(2)
    assert (results.readout / expected).sel(qubits=1).values == approx(1)
    assert "[readout] ModelError: povm has shape" in results.error.sel(qubits=2, time=1).item()
    assert results.interest == "frequency"
    for arguments in [{"interest": "time"}, {"bounds": {"a": 3}}, {"bounds": {"note": "sld"}}, {"tol": 2}]:
        with pytest.raises(hs.ModelError):
            hs.sweep(sensor, grid, **arguments)
    with pytest.raises(hs.ModelError, match=r"Family\(f\)"):
        hs.sweep(CLOCK.function, GRID)


def test_a_function_as_a_bound_sees_one_point_of_a_family_at_a_time():
    results = hs.sweep(CLOCK, GRID, {"mine": lambda model: hs.sld_bound(model, float(len(model.rho)), interest="t")})
    assert results.mine.values == approx(2 * EXACT)


def test_complex_and_fractional_values_can_be_saved(tmp_path):
    family = hs.Family(lambda t, alpha, beta, spin: CLOCK(t, abs(alpha * beta)), ["t"])
    results = hs.sweep(family, {"t": 1, "alpha": [1j, 0.3], "beta": 1j, "spin": [Fraction(1, 2), 1]}, "sld")
    results.to_netcdf(tmp_path / "saved.nc")
    saved = xr.load_dataset(tmp_path / "saved.nc")
    assert (list(saved.alpha_imag), saved.beta_imag, list(saved.spin)) == ([1, 0], 1, [0.5, 1])
