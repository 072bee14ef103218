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


def counted(calls, stop_at=None):
    def clock(t, gamma):
        calls.append(t)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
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
        results = hs.sweep(hs.Family(clock), GRID, interest="t", executor=client.get_executor())
    assert (tmp_path / "killed").exists()
    assert results.holevo.values == approx(EXACT)


def test_an_interrupted_sweep_goes_on(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        hs.sweep(counted([], stop_at=42), GRID, interest="t", checkpoint=tmp_path / "run")
    results = hs.sweep(counted(calls := []), GRID, interest="t", checkpoint=tmp_path / "run")
    assert results.holevo.values == approx(EXACT)
    assert len(calls) <= 20 + 3


def test_a_killed_sweep_goes_on(tmp_path):
    script = f"""
import os, signal, numpy as np, holevo_sdp as hs
def clock(t, gamma):
    return hs.examples.qubit_clock(t, gamma) if t < 1.5 else os.kill(os.getpid(), signal.SIGKILL)
grid = {{"t": np.linspace(0.5, 2, 20), "gamma": [0.1, 0.2, 0.3]}}
hs.sweep(hs.Family(clock), grid, checkpoint={str(tmp_path / "run")!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    results = hs.sweep(counted(calls := []), GRID, checkpoint=tmp_path / "run")
    xr.testing.assert_allclose(results, hs.sweep(CLOCK, GRID))
    assert len(calls) <= 22 + 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": GRID | {"gamma": [0.1, 0.2, 0.4]}}, "other grid values"),
        ({"bounds": ["holevo", "sld"]}, "other bounds"),
        ({"weight": [1, 2]}, "other weights"),
        ({"family": hs.Family(lambda t, gamma: CLOCK(t, 1.001 * gamma))}, "the family now gives"),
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
    assert len(calls) <= 3
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(hs.ModelError, match="format version 2"):
        hs.sweep(CLOCK, GRID, checkpoint=path)


def test_kets_and_other_objects_can_be_swept_and_a_changed_one_is_noticed(tmp_path):
    family = hs.Family(lambda t, ket: np.exp([0, 1j * t]) * (ket() if callable(ket) else ket), ["t"])
    kets = [np.array([0.6, 0.8]), np.array([0.28, 0.96])]
    results = hs.sweep(family, {"t": 1, "ket": kets}, "sld")
    assert results.sld.sel(ket=[0, 1]).values == approx(1 / np.array([0.96, 0.5376]) ** 2)
    grid = {"t": np.arange(40), "ket": [kets[0].copy] * 4}
    hs.sweep(family, grid, "sld", checkpoint=tmp_path / "run")
    grid["ket"][1] = kets[1].copy
    with pytest.raises(hs.ModelError, match="different sweep"):
        hs.sweep(family, grid, "sld", checkpoint=tmp_path / "run")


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


def test_a_passing_failure_is_tried_again_and_nothing_else(tmp_path):
    def crowded(t, gamma):
        if 1 < t < 1.1:
            raise MemoryError
        return CLOCK(t, gamma)

    grid = GRID | {"gamma": [-1, 0.1, 0.2, 0.3]}
    first = hs.sweep(hs.Family(crowded, derivative=CLOCK.derivative), grid, interest="t", checkpoint=tmp_path / "run")
    assert first.holevo[7].isnull().all()
    results = hs.sweep(counted(calls := []), grid, interest="t", checkpoint=tmp_path / "run")
    assert results.holevo.values[:, 1:] == approx(EXACT)
    assert len(calls) == 4 + 3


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


def test_a_changed_function_is_noticed_although_all_agree_without_noise(tmp_path):
    family = hs.Family(lambda t, law, gamma: CLOCK(t, law(gamma)), ["t"])
    laws = [lambda gamma, power=power: gamma**power for power in range(1, 7)]
    grid = {"t": 1, "law": laws[:5], "gamma": np.linspace(0, 0.9, 20)}
    hs.sweep(family, grid, "sld", checkpoint=tmp_path / "run")
    for index in range(5):
        with pytest.raises(hs.ModelError, match="now gives"):
            hs.sweep(
                family,
                grid | {"law": [*laws[:index], laws[5], *laws[index + 1 : 5]]},
                "sld",
                checkpoint=tmp_path / "run",
            )


def test_complex_and_fractional_values_can_be_saved(tmp_path):
    family = hs.Family(lambda t, alpha, beta, spin: CLOCK(t, abs(alpha * beta)), ["t"])
    results = hs.sweep(family, {"t": 1, "alpha": [1j, 0.3], "beta": 1j, "spin": [Fraction(1, 2), 1]}, "sld")
    results.to_netcdf(tmp_path / "saved.nc")
    saved = xr.load_dataset(tmp_path / "saved.nc")
    assert (list(saved.alpha_imag), saved.beta_imag, list(saved.spin)) == ([1, 0], 1, [0.5, 1])
