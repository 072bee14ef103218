"""What a new user tries first."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  Its BLAS is loaded before threads are counted.
from pytest import approx
from threadpoolctl import threadpool_info, threadpool_limits

import holevo_sdp as hs
from holevo_sdp.threads import threads_for
from tests import states

QUBIT = hs.examples.bloch_qubit.at()


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_a_bound_acts_as_its_value():
    sld, holevo = hs.sld_bound(QUBIT), hs.holevo_bound(QUBIT)
    assert (holevo / sld, 2 * sld, sld - 1, sld**2, -sld) == approx((3.914213562 / 2.5, 5, 1.5, 6.25, -2.5))
    assert sld < holevo <= 2 * sld
    assert max(sld, holevo) is holevo
    assert (sld == sld.value, sld != holevo, sld == "2.5", sld in {sld.value}) == (True, True, False, True)
    assert (np.sqrt(sld), round(holevo, 2), sum([sld, sld])) == approx((2.5**0.5, 3.91, 5))
    assert np.array([sld, holevo]) == approx([2.5, 3.914213562])
    assert not np.isinf(sld)
    batch = hs.sld_bound(hs.examples.bloch_qubit.at(0, 0, [0, 0.5]))
    assert (batch / sld, np.mean(batch)) == (approx([1.2, 1.1]), approx(2.875))
    scaled = sld
    scaled /= 10
    assert (scaled, sld.value) == approx((0.25, 2.5))
    with pytest.raises(TypeError):
        sld + None


def test_a_dict_of_weights():
    assert hs.sld_bound(QUBIT, {"z": 3, "x": 1}, interest=["x", "z"]).value == approx(0.91 + 3 * 0.75)
    with pytest.raises(hs.ModelError, match="one number for each parameter of interest"):
        hs.sld_bound(QUBIT, {"z": 3})


@pytest.mark.parametrize("count", [2, 3])
def test_derivatives_with_the_parameters_last_get_that_advice(count):
    rng = np.random.default_rng(0)
    for build, (state, slopes) in (
        (hs.Model, states.wishart(rng, 3, count)),
        (hs.Model.from_ket, states.ket(rng, 3, count)),
    ):
        with pytest.raises(hs.ModelError, match="on the last axis"):
            build(state, np.moveaxis(slopes, 0, -1))


@pytest.mark.parametrize("options", [{"solver": "nonsense"}, {"tol": -1}, {"effort": 2}, {"tolerance": 0.1}])
@pytest.mark.parametrize("bound", ["sld", "holevo"])
def test_the_information_loss_refuses_options_that_mean_nothing(bound, options):
    with pytest.raises(hs.ModelError):
        hs.information_loss(QUBIT, interest="x", bound=bound, **options)


@pytest.mark.parametrize("executor", [4, "dask", ThreadPoolExecutor, multiprocessing.Pool])
def test_what_is_no_executor_is_refused(executor):
    with pytest.raises(hs.ModelError, match="ProcessPoolExecutor"):
        hs.sweep(hs.examples.qubit_clock, {"t": [1, 2]}, executor=executor)


@pytest.mark.parametrize(
    "call",
    [
        lambda: hs.Model.from_blocks([np.eye(2) / 4] * 2, {"a": [states.PAULI[0]] * 3, "b": [states.PAULI[1]] * 2}),
        lambda: hs.Model.from_blocks(None, None),
        lambda: QUBIT.fix({"x"}),
        lambda: hs.Family(np.diag, 3),
        lambda: hs.Family(lambda x: [x, 1 - x], derivative=3),
        lambda: hs.GaussianModel(np.eye(2), np.eye(2), ordering=["x"]),
        lambda: hs.optimize_probe(hs.examples.phase_loss_channel(1), seed="a"),
        lambda: hs.simulate(hs.examples.dice, {}, 10, seed=-1),
    ],
)
def test_an_argument_of_the_wrong_kind_gets_a_model_error(call):
    with pytest.raises(hs.ModelError):
        call()


def test_parameters_to_fix_may_come_singly_and_in_lists():
    assert QUBIT.fix("x", ["z"], []).names == ("y",)


def test_compare_says_which_bounds_are_vacuous():
    table = hs.compare(hs.Model.from_ket(*states.ket(np.random.default_rng(0), 5, 2)), tol=1e-7)
    assert list(table.index[table.note.str.contains("says nothing")]) == ["rld", "gill_massar"]
    assert (hs.compare(QUBIT).note == "").all()


def test_medium_work_runs_on_one_thread_and_large_work_on_all():
    with threadpool_limits(2, "blas"):
        allowed = blas_threads()
        with threads_for(5000):
            assert blas_threads() == allowed
        first, second = threads_for(100), threads_for(100)
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)  # as two threads might, which do not leave in the order in which they came
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        with pytest.raises(hs.ModelError):
            hs.Model(np.eye(100), np.zeros((100, 100)))
        hs.nagaoka_hayashi_bound(hs.Model(*states.wishart(np.random.default_rng(0), 3, 2)))
        assert blas_threads() == allowed


def test_the_version_is_the_installed_one():
    assert hs.__version__ == version("holevo-sdp")


def test_the_import_loads_no_heavy_library():
    heavy = "{'cvxpy', 'xarray', 'pandas', 'matplotlib', 'scipy.sparse', 'scipy.linalg'}"
    subprocess.run([sys.executable, "-c", f"import sys, holevo_sdp; assert not {heavy} & set(sys.modules)"], check=True)
