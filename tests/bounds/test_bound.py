import pickle

import numpy as np
import pytest
from pytest import approx

import holevo_sdp as hs
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends
from holevo_sdp.solvers.holevo import structured
from tests import states

QUBIT = hs.Model(*states.qubit((0.3, 0.4, 0.5)), names=["x", "y", "z"])
BATCH = hs.Model(*states.wishart(np.random.default_rng(0), 3, 2, batch=(2, 3)))


def test_a_bound_prints_its_value_bracket_and_method():
    bound = hs.holevo_bound(QUBIT, interest=["x", "y"])
    assert str(bound).startswith("Holevo bound: 2.75\n  bracket: [2.7")
    assert str(bound).endswith("method:  structured dual")
    assert f"{bound:.2f}" == "2.75"
    assert float(bound) == bound.value == bound.lower


def test_a_batch_has_arrays_and_no_single_value():
    bound = hs.holevo_bound(BATCH)
    assert {part.shape for part in (bound.value, bound.upper, bound.gap, bound.method, bound.note)} == {(2, 3)}
    assert bound.observables.shape == (2, 3, 2, 3, 3)
    assert "batch of shape (2, 3)" in repr(bound)
    with pytest.raises(TypeError, match="batch"):
        float(bound)


def test_names_stay_text_in_a_notebook():
    page = hs.sld_bound(hs.Model(np.eye(2) / 2, np.zeros((2, 2)), names=["<script>"]))._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


@pytest.mark.parametrize("bound", [hs.sld_bound, hs.holevo_bound])
def test_a_pickled_bound_still_builds_its_observables(bound):
    result = bound(BATCH)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.value == approx(result.value)
    assert copy.observables == approx(result.observables)


def test_a_bracket_that_stops_short_says_so():
    bound = hs.holevo_bound(hs.Model(*states.wishart(np.random.default_rng(0), 4, 5)), solver="clarabel", tol=1e-15)
    assert 1e-15 < bound.gap < 1e-4
    assert "short of tol=1e-15" in bound.note


def test_a_wide_bracket_is_an_error_that_carries_it(monkeypatch):
    model = hs.Model(*states.wishart(np.random.default_rng(0), 3, 6))
    truth = hs.holevo_bound(model).value
    monkeypatch.setattr(structured, "newton_direction", lambda *arguments: 0 * arguments[3])
    with pytest.raises(hs.ConvergenceError, match="could not be narrowed") as caught:
        hs.holevo_bound(model)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.lower < truth < error.upper


def test_a_loose_tolerance_is_met_without_complaint():
    bound = hs.holevo_bound(hs.Model(*states.wishart(np.random.default_rng(0), 3, 6)), tol=1e-2)
    assert (bound.gap <= 1e-2, bound.note) == (True, "")


def test_compare_lists_each_bound():
    table = hs.compare(QUBIT, interest=["x", "y"])
    assert table.loc[["sld", "rld", "holevo"], "value"].tolist() == approx([1.75, 2.75, 2.75])
    assert list(table.columns) == ["value", "lower", "upper", "measurement", "note"]
    assert list(hs.compare(QUBIT, bounds="rld").index) == ["rld"]


def test_compare_indexes_a_batch():
    table = hs.compare(BATCH, bounds=["sld", "holevo"])
    assert table.loc[("holevo", 1, 2), "value"] == approx(hs.holevo_bound(BATCH).value[1, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hs.holevo_bound(QUBIT, solver="mosek"), "one of"),
        (lambda: hs.holevo_bound(QUBIT, tol=0), "tol"),
        (lambda: hs.holevo_bound(np.eye(2)), "Expected a Model"),
        (lambda: hs.compare(QUBIT, bounds=["sld", "qfi"]), "qfi"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises(hs.ModelError, match=message):
        call()


def test_jobs_beyond_the_solvers_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(hs.TooLargeError, match='solver="auto"'):
        hs.holevo_bound(hs.Model(*states.wishart(rng, 8, 50)), solver="clarabel")
    with pytest.raises(hs.TooLargeError, match="sld_bound"):
        hs.holevo_bound(hs.Model(*states.wishart(rng, 18, 300)))


def test_ends_that_cross_are_not_passed_off_as_a_closed_bracket():
    question = Question.pose(hs.examples.bloch_qubit.at(), None, None, None)
    crossed = Ends(np.array([1 + 1e-8]), np.array([1.0]))
    with pytest.raises(ArithmeticError, match="lower end above"):
        question.answer("Faulty", "none", crossed, crossed)


@pytest.mark.parametrize(
    ("lower", "upper", "text"),
    [
        (2 / 3, 2 / 3, "0.6666666667"),
        (0.31249999, 0.31250001, "0.3125"),
        (1234.56449, 1234.56451, "1234.5645"),
        (1234.5632, 1234.5639, "1234.56"),
        (2.17668e13, 2.17704e13, "2.1766e+13 to 2.1771e+13"),
        (6.27005e22, np.inf, "6.27e+22 to inf"),
        (np.inf, np.inf, "inf"),
    ],
)
def test_only_digits_that_are_right_are_printed(lower, upper, text):
    assert str(hs.Bound("SLD", lower, upper, "closed form", "")).splitlines()[0] == f"SLD bound: {text}"
