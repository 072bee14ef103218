"""The results of a sweep survive `to_netcdf` with the declared dependencies."""

import subprocess
import sys

import pytest
import xarray as xr

import holevo_sdp as hs

pytestmark = pytest.mark.filterwarnings("error")


def saved_and_loaded(results, path):
    results.to_netcdf(path)
    return xr.load_dataset(path)


def test_an_axis_may_be_named_with_a_greek_letter(tmp_path):
    family = hs.Family(lambda θ, λ: hs.examples.qubit_clock(θ, λ), ["θ"])
    results = hs.sweep(family, {"θ": [1, 2], "λ": [-1, 0.1]})
    loaded = saved_and_loaded(results, tmp_path / "greek.nc")
    xr.testing.assert_identical(loaded, results)
    assert loaded.holevo.dims == ("θ", "λ")


@pytest.mark.parametrize("hertz", [5_000_000_000, [5_000_000_000, 5_000_000_001]])
def test_a_setting_may_need_more_than_32_bits(tmp_path, hertz):
    family = hs.Family(lambda t, hertz: hs.examples.qubit_clock(t, hertz / 10**10), ["t"])
    results = hs.sweep(family, {"t": [1, 2], "hertz": hertz})
    loaded = saved_and_loaded(results, tmp_path / "large.nc")
    xr.testing.assert_identical(loaded, results)
    assert loaded.hertz.values.tolist() == hertz


def test_the_import_does_not_load_the_writer():
    code = "import sys, holevo_sdp; print('netCDF4' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
