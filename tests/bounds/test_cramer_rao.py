import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states, textbook

seeds = st.integers(0, 2**32)


@given(seeds, st.integers(2, 6))
def test_the_bounds_invert_first_and_take_the_block_afterwards(seed, dimension):
    rng = np.random.default_rng(seed)
    rho, drho = states.wishart(rng, dimension, 3)
    model, root = hs.Model(rho, drho), rng.normal(size=(2, 2))
    for bound, matrix in ((hs.sld_bound, textbook.sld_matrix), (hs.rld_bound, textbook.rld_matrix)):
        block = np.linalg.inv(matrix(rho, drho))[np.ix_([2, 0], [2, 0])]
        expected = textbook.holevo_function(block, root.T @ root)
        assert bound(model, root.T @ root, interest=[2, 0]).value == approx(expected, rel=1e-8)


@given(seeds)
def test_sld_observables_have_the_inverse_information_as_covariance(seed):
    rho, drho = states.wishart(np.random.default_rng(seed), 4, 3)
    observables = hs.sld_bound(hs.Model(rho, drho)).observables
    assert textbook.covariance(rho, observables).real == approx(np.linalg.inv(textbook.sld_matrix(rho, drho)))


@pytest.mark.parametrize(("spectrum", "count"), [([1, 0], 2), ([2, 1, 0], 4), ([3, 2, 1, 0], 7), ([1, 0, 0], 2)])
def test_the_rld_bound_of_a_singular_state_is_the_limit_of_full_rank_ones(spectrum, count):
    rho, drho = states.with_spectrum(np.random.default_rng(0), spectrum, count)
    nearby = textbook.rld_matrix(rho + 1e-8 * np.eye(len(rho)), drho)
    expected = textbook.holevo_function(np.linalg.inv(nearby), np.eye(count))
    assert hs.rld_bound(hs.Model(rho, drho)).value == approx(expected, rel=1e-5, abs=1e-7)


def test_an_unused_level_does_not_change_the_rld_bound():
    rho, drho = states.qubit((0.3, 0.4, 0.5))
    embedding = states.unitary(np.random.default_rng(0), 5)[:, :2]
    model = hs.Model(embedding @ rho @ embedding.conj().T, embedding @ drho @ embedding.conj().T)
    assert hs.rld_bound(model).value == approx(3.914213562, rel=1e-9)


@pytest.mark.parametrize("smallest", [1e-6, 1e-14, 1e-22])
def test_a_graded_spectrum_matches_high_precision_arithmetic(smallest):
    spectrum = np.array([0.75, 0.25 - smallest, smallest])
    drho = states.wishart(np.random.default_rng(0), 3, 4)[1]
    with mpmath.workdps(60):
        roots = [mpmath.sqrt(2 / (mpmath.mpf(a) + b)) for a in spectrum for b in spectrum]
        scores = mpmath.matrix(drho.reshape(4, 9).tolist()) * mpmath.diag(roots)
        inverse = (scores * scores.H) ** -1
        expected = float(sum(inverse[j, j].real for j in range(4)))
    value = hs.sld_bound(hs.Model(np.diag(spectrum), drho)).value
    assert value == approx(expected, rel=1e-8)
