import gzip
import json
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import h5py
import hdf5storage
import numpy as np
import pandas as pd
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
    heavy = {"cvxpy", "pandas", "xarray", "matplotlib", "scipy.linalg", "scipy.sparse", "matio", "h5py"}
    code = f"import sys, holevo_sdp; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("line", run("examples").stdout.splitlines())
def test_every_listed_example_runs(line):
    name = line.split()[0]
    expected = hs.holevo_bound(getattr(hs.examples, name).at()).value
    assert float(holevo(name, "--bounds", "sld,holevo")) == approx(expected)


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
        ({"rho": RHO[0], "drho": DRHO}, [], "It holds drho (3 x 2 x 2), rho (2)"),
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
    assert "no file 'qubit', and the examples are ac_magnetometry, bloch_qubit" in run("bounds", "qubit").stderr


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


def report(*words):
    return json.loads(run("bounds", *words, "--json").stdout, parse_constant=pytest.fail)


def refusal(*words):
    result = run("bounds", *words)
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    return result.stderr


def test_repeated_list_options_add_up(tmp_path):
    path = saved(tmp_path, "model.npz", rho=RHO, first=DRHO[0], rest=DRHO[1:])
    words = "--drho first --drho rest --names x --names y,z --interest x --interest y --bounds sld --bounds holevo"
    printed = report(path, *words.split())
    assert (printed["interest"], printed["nuisance"]) == (["x", "y"], ["z"])
    assert list(printed["bounds"]) == ["sld", "holevo"]
    assert printed["bounds"]["holevo"]["value"] == approx(2.75)


@pytest.mark.parametrize(
    ("option", "first", "second"),
    [
        ("--weight", "1,1,1", "1,2,3"),
        ("--solver", "auto", "scs"),
        ("--copies", 1, 2),
        ("--set", "x=0.1", "x=0.2"),
        ("--rho", "a", "b"),
        ("--psi", "a", "b"),
        ("--atol", 0, 0.1),
    ],
)
def test_two_values_for_a_single_option_are_refused(option, first, second):
    message = refusal("bloch_qubit", option, first, option, second)
    assert option in message
    assert "takes one value" in message


def test_the_same_value_twice_is_accepted():
    assert holevo("bloch_qubit", *["--copies", 2, "--set", "x=0.3"] * 2, "--interest", "x,y") == approx(1.375)


def test_fixed_parameters_are_known_and_keep_their_index():
    expected = hs.holevo_bound(hs.Model(RHO, DRHO[1:]), interest=1).value
    printed = report("bloch_qubit", "--fix", 0, "--interest", 2, "--copies", 2)
    assert (printed["interest"], printed["nuisance"], printed["fixed"]) == (["z"], ["y"], ["x"])
    assert printed["bounds"]["holevo"]["value"] == approx(expected / 2)
    assert "wanted: y; fixed: x, z" in run("bounds", "bloch_qubit", "--fix", "x", "--fix", "z").stdout
    assert "both --interest and --fix" in refusal("bloch_qubit", "--fix", "x", "--interest", "0")
    assert "would be fixed" in refusal("bloch_qubit", "--fix", "x,y,z")


KET = np.array([0.6, 0.8, 0])
DKET = np.array([[-0.8, 0.6, 0], [0, 1j, 0.5]])


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("layout", [np.array, np.transpose, np.atleast_3d, lambda rows: rows.T[:, None]])
def test_a_ket_has_its_derivatives_as_rows_or_columns(tmp_path, name, size, layout):
    psi, dpsi = KET[:size], DKET[:, :size]
    path = saved(tmp_path, name, psi=psi[:, None], dpsi=layout(dpsi))
    assert holevo(path, "--weight", "1,3") == approx(hs.holevo_bound(hs.Model.from_ket(psi, dpsi), [1, 3]).value)


@pytest.mark.parametrize("name", ["model.mat", "v73.mat"])
def test_a_square_that_can_be_read_both_ways_is_refused(tmp_path, name):
    dpsi = np.array([[0, 0.5j], [0, 0.5]])
    path = saved(tmp_path, name, psi=np.array([1.0, 0]), dpsi=dpsi, cells=cell(dpsi), a=dpsi[0], b=dpsi[1])
    assert "either the rows or the columns" in refusal(path)
    assert holevo(path, "--dpsi", "cells") == approx(4)
    assert holevo(path, "--dpsi", "a", "--dpsi", "b") == approx(4)


def test_a_density_matrix_comes_before_a_ket_unless_that_is_asked_for(tmp_path):
    path = saved(tmp_path, "model.npz", rho=RHO, drho=DRHO, psi=KET, dpsi=DKET)
    assert len(report(path)["interest"]) == 3
    assert len(report(path, "--psi", "psi")["interest"]) == 2
    assert "not both" in refusal(path, "--psi", "psi", "--drho", "drho")
    assert "use --psi" in refusal(path, "--rho", "psi")
    assert "use --rho" in refusal(path, "--psi", "rho")


@pytest.mark.parametrize("name", ["model.mat", "v73.mat"])
def test_the_fields_of_a_struct(tmp_path, name):
    fields = {"rho": RHO, "drho": cell(DRHO), "names": cell(["x", "y", "z"])}
    path = saved(tmp_path, name, s=fields, outer={"inner": fields})
    assert holevo(path, "--rho", "s.rho", "--interest", "x,y") == approx(2.75)
    assert holevo(path, "--rho", "s.rho", "--drho", "outer.inner.drho", "--interest", "x,y") == approx(2.75)
    assert "s.rho (2 x 2)" in refusal(path)
    assert "no variable 's.rho.real'" in refusal(path, "--rho", "s.rho.real")
    assert "must be an array of numbers" in refusal(path, "--rho", "s")


def save_with_strings(path, variables, version):
    # Importing mat-io sets a deprecated option of pandas, which the other tests must not inherit.
    with warnings.catch_warnings(action="ignore"), pd.option_context("future.infer_string", False):
        import matio
    matio.save_to_mat(path, variables, version=version)


NAMES = ["θ", "y", "zed"]
STRINGS = np.array([NAMES], np.dtypes.StringDType())


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (STRINGS, NAMES),
        (cell([STRINGS[:, [index]] for index in range(3)]), NAMES),
        (np.array(["θ  ", "y  ", "zed"]), NAMES),
        (np.array(["x", "y", "z"]), ["x", "y", "z"]),
    ],
    ids=["strings", "cell of strings", "char matrix", "column of letters"],
)
def test_names_as_matlab_saves_them(tmp_path, version, names, expected):
    fields = {"rho": RHO, "drho": DRHO, "names": names}
    save_with_strings(tmp_path / "top.mat", fields, version)
    save_with_strings(tmp_path / "struct.mat", {"s": fields}, version)
    assert report(tmp_path / "top.mat")["interest"] == expected
    assert report(tmp_path / "struct.mat", "--rho", "s.rho")["interest"] == expected


@pytest.mark.parametrize("name", ["model.npz", "model.mat"])
@pytest.mark.parametrize("names", [np.array(NAMES), np.char.encode(NAMES, "utf-8")], ids=["text", "bytes"])
def test_names_as_python_saves_them(tmp_path, name, names):
    assert report(saved(tmp_path, name, rho=RHO, drho=DRHO, names=names))["interest"] == NAMES


@pytest.mark.parametrize("names", [np.arange(3), np.char.encode(["é", "y", "z"], "latin-1")])
def test_names_that_are_no_text_are_refused(tmp_path, names):
    assert "Give --names" in refusal(saved(tmp_path, "model.npz", rho=RHO, drho=DRHO, names=names))


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("new_name", ["other.npz", "other.mat", "other"])
def test_the_content_decides_the_format(tmp_path, name, new_name):
    path = saved(tmp_path, name, rho=RHO, drho=DRHO).rename(tmp_path / new_name)
    assert holevo(path, "--interest", "0,1") == approx(2.75)


@pytest.mark.parametrize(("name", "first"), [("octave-cells.mat", "θ"), ("octave-stack.mat", "phi")])
def test_files_that_octave_saved_with_v7(name, first):
    """Both hold the qubit (0.3, 0.4, 0.5): one in cell arrays, one as a sparse state, a stack and a char matrix."""
    assert holevo(Path(__file__).parent / "data" / name, "--interest", f"{first},y") == approx(2.75)


def test_matlabs_version_4(tmp_path):
    scipy.io.savemat(tmp_path / "old.mat", {"rho": RHO, "a": DRHO[0], "b": DRHO[1], "c": DRHO[2]}, format="4")
    assert holevo(tmp_path / "old.mat", "--drho", "a,b,c", "--interest", "0,1") == approx(2.75)


def write_hdf5(file):
    with h5py.File(file, "w") as content:
        content["rho"] = RHO


FOREIGN = {
    "Octave's text format": lambda file: file.write(b"# Created by Octave 8.4.0\n# name: rho\n# type: matrix\n"),
    "Octave's binary format": lambda file: file.write(b"Octave-1-L\0\3\0\0\0rho"),
    "plain HDF5": write_hdf5,
    "Git LFS pointer": lambda file: file.write(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"),
    "a .npy file": lambda file: np.save(file, RHO),
    "a pickle": lambda file: pickle.dump({"rho": RHO}, file),
    "gzip": lambda file: file.write(gzip.compress(b"# Created by Octave")),
    "web page": lambda file: file.write(b"\n\n<!DOCTYPE html>"),
    "is text": lambda file: np.savetxt(file, RHO.real),
    "is empty": lambda file: None,
}


@pytest.mark.parametrize("name", ["model.npz", "model.mat"])
@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_format_is_named(tmp_path, name, kind):
    with (tmp_path / name).open("w+b") as file:
        FOREIGN[kind](file)
    assert kind in refusal(tmp_path / name)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = saved(tmp_path, name, rho=RHO, drho=DRHO)
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in refusal(path)


@pytest.mark.parametrize(
    ("lower", "upper", "row", "in_json"),
    [
        (2.75, 2.75, "2.750000000 2.75 2.75", [2.75, 2.75]),
        (2.74999996, 2.75000003, "2.7500000 2.74999996 2.75000003", [2.74999996, 2.75000003]),
        (1 / 3, 0.33412345671, "0.33 0.3333333333 0.3341234568", [1 / 3, 0.33412345671]),
        (2 / 3, 0.74, "0.7 0.6666666666 0.74", [2 / 3, 0.74]),
        (1210.0, 1390.0, "1e+03 1210 1390", [1210, 1390]),
        (1.0, 3.0, "? 1 3", [1, 3]),
        (1.5, np.inf, "? 1.5 inf", [1.5, "inf"]),
        (np.inf, np.inf, "inf inf inf", ["inf", "inf"]),
        (np.nan, np.nan, "NaN NaN NaN", [None, None]),
    ],
)
def test_the_table_shows_only_right_digits_and_json_shows_all(monkeypatch, lower, upper, row, in_json):
    columns = {"value": lower, "lower": lower, "upper": upper, "measurement": "joint", "note": ""}
    monkeypatch.setattr("holevo_sdp.cli.compare", lambda *_, **__: pd.DataFrame(columns, index=["holevo"]))
    printed = run("bounds", "bloch_qubit").stdout
    assert printed.splitlines()[2].split() == ["holevo", *row.split(), "joint"]
    assert ("agree on no digit" in printed) == row.startswith("?")
    ends = {"value": in_json[0], "lower": in_json[0], "upper": in_json[1]}
    assert report("bloch_qubit")["bounds"]["holevo"] == columns | ends
