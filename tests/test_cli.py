import json
import subprocess
import sys

import h5py
import hdf5storage
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from click.testing import CliRunner
from pytest import approx

import holevo_sdp as hs
from holevo_sdp.cli import main
from tests import states

RHO, DRHO = states.qubit((0.3, 0.4, 0.5))
WRITERS = {
    "model.npz": lambda path, variables: np.savez(path, **variables),
    "model.mat": scipy.io.savemat,
    "v73.mat": lambda path, variables: hdf5storage.savemat(str(path), variables, store_python_metadata=False),
}


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def holevo(*words):
    return json.loads(run("bounds", *words, "--json").stdout)["bounds"]["holevo"]["value"]


def cell(items, shape=(1, -1)):
    array = np.empty(len(items), object)
    array[:] = list(items)
    return array.reshape(shape)


def saved(folder, name, **variables):
    WRITERS[name](folder / name, variables)
    return folder / name


def test_the_import_is_light():
    heavy = {"cvxpy", "pandas", "xarray", "matplotlib", "scipy.linalg", "scipy.sparse"}
    code = f"import sys, holevo_sdp; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("line", run("examples").stdout.splitlines())
def test_every_listed_example_runs(line):
    name = line.split()[0]
    expected = hs.holevo_bound(getattr(hs.examples, name).at()).value
    assert holevo(name, "--bounds", "sld,holevo") == approx(expected)


def test_options():
    assert "nuisance: z" in run("bounds", "bloch_qubit", "--interest", "x,y").stdout
    assert holevo("bloch_qubit", "--interest", "x, y", "--set", "x=0.1", "--set", "y=0.2", "--set", "z=0.6") == approx(
        3.15
    )
    assert holevo("bloch_qubit", "--interest", "0,1", "--weight", "2,2", "--copies", 2, "--solver", "scs") == approx(
        2.75
    )
    assert holevo("bloch_qubit", "--interest", "x,y", "--weight", "[1 0; 0 0]") == approx(0.91)
    assert holevo("bloch_qubit", "--interest", "x,y", "--weight", "[[0, 0], [0, 1]]") == approx(0.84)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("axis", [0, 2])
def test_a_stack_is_read_along_either_axis(tmp_path, name, count, axis):
    path = saved(tmp_path, name, rho=RHO, drho=np.moveaxis(DRHO[:count], 0, axis), other=np.arange(3))
    assert holevo(path) == approx(hs.holevo_bound(hs.Model(RHO, DRHO[:count])).value)


@pytest.mark.parametrize("name", ["model.mat", "v73.mat"])
@pytest.mark.parametrize("shape", [(1, -1), (-1, 1)])
def test_cell_arrays_with_names(tmp_path, name, shape):
    mixed = [DRHO[0].real, DRHO[1], DRHO[2].real]
    path = saved(tmp_path, name, state=RHO, drho=cell(mixed, shape), names=cell(["x", "y", "zed"], shape))
    assert holevo(path, "--rho", "state", "--interest", "x,y") == approx(2.75)


def test_sparse_and_single_precision_matrices(tmp_path):
    path = saved(tmp_path, "model.mat", rho=RHO.astype("c8"), drho=cell(list(map(scipy.sparse.csc_array, DRHO))))
    assert holevo(path, "--names", "x,y,z", "--interest", "x,y") == approx(2.75)


def test_infinity_is_valid_json_and_has_its_reason(tmp_path):
    path = saved(tmp_path, "model.npz", rho=RHO, drho=DRHO[[0, 0]])
    assert holevo(path) == "inf"
    assert "most_informative: The state does not determine" in run("bounds", path).stdout


@pytest.mark.parametrize(
    ("variables", "words", "message"),
    [
        ({"Rho": RHO, "drho": DRHO}, [], "no variable 'rho'. It holds Rho (2 x 2), drho (3 x 2 x 2)"),
        ({"rho": RHO[0], "drho": DRHO}, [], "It holds rho (2), drho (3 x 2 x 2)"),
        ({"rho": 2 * RHO, "drho": DRHO}, [], "not normalised"),
        ({"rho": RHO, "drho": cell(DRHO)}, [], "never unpickled"),
        ({"rho": RHO, "drho": DRHO}, ["--interest", "x"], "no parameter 'x'"),
        ({"rho": RHO, "drho": DRHO}, ["--weight", "a"], "needs numbers"),
        ({"rho": RHO, "drho": DRHO}, ["--bounds", "best"], "must be some of"),
    ],
)
def test_an_error_is_one_line(tmp_path, variables, words, message):
    result = run("bounds", saved(tmp_path, "model.npz", **variables), *words)
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert message in result.stderr


def test_a_missing_or_foreign_file_is_named(tmp_path):
    (tmp_path / "octave.mat").write_text("# Created by Octave\n" * 20)
    assert "save -v7" in run("bounds", tmp_path / "octave.mat").stderr
    assert "no file 'qubit', and the examples are bloch_qubit" in run("bounds", "qubit").stderr


def test_complex_sparse_matrices_in_matlabs_hdf5_layout(tmp_path):
    path = saved(tmp_path, "v73.mat", drho=np.moveaxis(DRHO, 0, 2))
    matrix = scipy.sparse.csc_array(RHO)
    with h5py.File(path, "a") as file:
        group = file.create_group("rho")
        group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(2))
        group["data"] = matrix.data.view([("real", float), ("imag", float)])
        group["ir"], group["jc"] = matrix.indices.astype(np.uint64), matrix.indptr.astype(np.uint64)
    assert holevo(path) == approx(hs.holevo_bound(hs.Model(RHO, DRHO)).value)


def test_python_objects_in_an_archive_are_named_and_otherwise_ignored(tmp_path):
    path = saved(tmp_path, "model.npz", rho=RHO, slopes=DRHO, names=np.array(list("xyz"), object), options={"a": 1})
    assert "no variable 'drho'" in run("bounds", path).stderr
    assert "Give --names" in run("bounds", path, "--drho", "slopes").stderr
    assert holevo(path, "--drho", "slopes", "--names", "x,y,z", "--interest", "x,y") == approx(2.75)


def test_an_example_that_is_too_large_is_refused():
    assert "the limit is" in run("bounds", "phase_and_loss", "--set", "photons=1000").stderr
