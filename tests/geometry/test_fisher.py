import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states, textbook

KINDS = {"sld": textbook.sld_matrix, "rld": textbook.rld_matrix}


@given(st.integers(0, 2**32), st.sampled_from(list(KINDS)))
def test_full_and_partial_information_match_their_definitions(seed, kind):
    rho, drho = states.wishart(np.random.default_rng(seed), 4, 4)
    expected = KINDS[kind](rho, drho)
    assert hs.fisher_information(hs.Model(rho, drho), kind) == approx(expected)
    partial = np.linalg.inv(np.linalg.inv(expected)[:2, :2])
    singular_nuisance = hs.Model(rho, [*drho, drho[2] + drho[3], 0 * rho])
    assert hs.fisher_information(singular_nuisance, kind, interest=[0, 1]) == approx(partial)


def test_a_small_eigenvalue_carries_its_information():
    basis = states.unitary(np.random.default_rng(0), 2)
    rho, radial = np.diag([1 - 1e-9, 1e-9]), np.diag([0.5, -0.5])
    assert hs.fisher_information(hs.Model(rho, radial)).item() == approx(2.5e8, rel=1e-8)
    rotated = hs.Model(basis @ rho @ basis.conj().T, basis @ radial @ basis.conj().T)
    assert hs.fisher_information(rotated).item() == approx(2.5e8, rel=1e-6)


def test_a_ket_has_four_times_the_fubini_study_metric():
    psi, dpsi = states.ket(np.random.default_rng(0), 50_000, 3)
    overlaps = dpsi @ psi.conj()
    expected = 4 * (dpsi.conj() @ dpsi.T - np.outer(overlaps.conj(), overlaps)).real
    assert hs.fisher_information(hs.Model.from_ket(psi, dpsi)) == approx(expected, rel=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_probabilities_give_the_classical_matrix(kind):
    dice = hs.Model.from_probabilities([0.2, 0.3, 0.5], [[1, 0, -1], [0, 1, -1]])
    assert hs.fisher_information(dice, kind) == approx(np.array([[7, 2], [2, 2 + 10 / 3]]))
    assert hs.fisher_information(dice, kind, interest=0).item() == approx(1 / 0.16)


def test_entries_that_diverge_are_infinite():
    pole = hs.Model(*states.qubit((0, 0, 1)))
    assert hs.fisher_information(pole) == approx(np.diag([1, 1, np.inf]))
    assert np.isinf(hs.fisher_information(pole, "rld")[:2, :2]).all()


def test_a_nuisance_parameter_can_cancel_a_divergence():
    tangents = [[1, 0, 1], [0, 0, 1]]
    assert hs.fisher_information(hs.Model(*states.qubit((0, 0, 1), tangents)), interest=0).item() == approx(1)


def test_an_unknown_kind_is_refused():
    with pytest.raises(hs.ModelError, match="sld"):
        hs.fisher_information(hs.Model(*states.qubit((0, 0, 0))), "kubo")
