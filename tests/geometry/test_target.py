import numpy as np
import pytest
from pytest import approx

import holevo_sdp as hs
from tests import states

QUBIT = hs.Model(*states.qubit((0.3, 0.4, 0.5)), names=["x", "y", "z"])


@pytest.mark.parametrize(
    "question",
    [
        {"interest": ["z", "x"], "weight": [2, 3]},
        {"interest": (-1, "x"), "weight": np.diag([2, 3])},
        {"interest": np.array([0, 2]), "weight": np.float32([3, 2])},
        {"jacobian": [[0, 0, 1], [1, 0, 0]], "weight": np.diag([2 + 0j, 3])},
        {"weight": [3, 0, 2]},
    ],
)
def test_one_question_in_many_spellings(question):
    assert hs.sld_bound(QUBIT, **question).value == approx(2 * 0.75 + 3 * 0.91)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"weight": [1, -1, 1]}, "not positive semidefinite"),
        ({"weight": [1e20, -1e-20, 1]}, "not positive semidefinite"),
        ({"weight": [[0, 1], [1, 0]], "interest": [0, 1]}, "not positive semidefinite"),
        ({"weight": [[1, 1e-3], [1e-3, 0]], "interest": [0, 1]}, "not positive semidefinite"),
        ({"weight": [[1, 1], [0, 1]], "interest": [0, 1]}, "not symmetric"),
        ({"weight": [1, 1j, 1]}, "must be real"),
        ({"weight": [1, np.nan, 1]}, r"NaN or infinity at index \[1\]"),
        ({"weight": np.eye(3), "interest": ["x", "y"]}, r"need \(2, 2\)"),
        ({"weight": np.ones((4, 3, 3))}, "leading axes"),
        ({"weight": "identity"}, "must hold numbers"),
        ({"interest": "w"}, "no parameter 'w'.*'x', 'y', 'z'"),
        ({"interest": [3]}, "no parameter 3"),
        ({"interest": [True, False, True]}, "no parameter True"),
        ({"interest": ["x", 0]}, "'x' is repeated"),
        ({"interest": {"x", "y"}}, "no order"),
        ({"interest": []}, "empty"),
        ({"jacobian": np.eye(2)}, r"need \(K, 3\)"),
        ({"jacobian": np.eye(3), "interest": "x"}, "not both"),
    ],
)
def test_a_bad_question_is_named(question, message):
    with pytest.raises(hs.ModelError, match=message):
        hs.holevo_bound(QUBIT, **question)
