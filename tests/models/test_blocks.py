"""A direct sum gives what the same state gives as one dense matrix in a random basis."""

import tracemalloc

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states, textbook

SPECTRA = [[2, 1], [1], [1, 0], [3, 1, 0], [1]]


def direct_sum(seed, spectra=SPECTRA, count=3):
    """Blocks with these spectra, whose weights change too."""
    rng = np.random.default_rng(seed)
    weights, changes = rng.dirichlet(np.full(len(spectra), 4)), rng.normal(size=(len(spectra), count)) / 4
    changes -= np.outer(weights, changes.sum(0))
    parts = [states.with_spectrum(rng, spectrum, count) for spectrum in spectra]
    rhos = [weight * rho for weight, (rho, _) in zip(weights, parts, strict=True)]
    drhos = [
        weight * drho + np.multiply.outer(change, rho)
        for weight, change, (rho, drho) in zip(weights, changes, parts, strict=True)
    ]
    return rhos, drhos


def joined(rhos, drhos):
    return scipy.linalg.block_diag(*rhos), np.array(
        [scipy.linalg.block_diag(*each) for each in zip(*drhos, strict=True)]
    )


def hidden(rho, drho):
    basis = states.unitary(np.random.default_rng(0), len(rho))
    return hs.Model(basis @ rho @ basis.conj().T, basis @ drho @ basis.conj().T)


def every_form(rhos, drhos):
    rho, drho = joined(rhos, drhos)
    order = np.random.default_rng(1).permutation(len(rho))
    shuffled = rho[order][:, order], drho[:, order][..., order]
    sparse = scipy.sparse.csr_array(shuffled[0]), list(map(scipy.sparse.coo_array, shuffled[1]))
    return [
        (hs.Model.from_blocks(rhos, drhos), rho, drho),
        (hs.Model(*shuffled), *shuffled),
        (hs.Model(*sparse), *shuffled),
    ]


@given(st.integers(0, 2**32))
def test_the_joint_bounds_and_their_observables(seed):
    blocks = direct_sum(seed)
    whole = hidden(*joined(*blocks))
    for model, rho, drho in every_form(*blocks):
        assert (model.rho, model.drho) == (approx(rho), approx(drho))
        assert hs.fisher_information(model) == approx(hs.fisher_information(whole))
        for bound in (hs.rld_bound, hs.gill_massar_bound, hs.holevo_bound):
            result = bound(model, interest=[0, 1])
            assert result.value == approx(bound(whole, interest=[0, 1]).value, rel=2e-8, abs=1e-12)
        assert textbook.responses(drho, result.observables) == approx(np.eye(2, 3), abs=1e-9)
        scores = hs.scores(model)
        assert (rho @ scores + scores @ rho) / 2 == approx(drho, abs=1e-10)


@pytest.mark.parametrize("bound", [hs.nagaoka_hayashi_bound, hs.most_informative_bound])
@pytest.mark.parametrize(("spectra", "copies"), [(SPECTRA, 1), ([[1, 0], [1]], 2), ([[2, 1], [1]], 2)])
def test_the_single_copy_bounds(bound, spectra, copies):
    blocks = direct_sum(0, spectra, 2)
    expected = bound(hidden(*joined(*blocks)).copies(copies), tol=1e-4)
    for single, _, _ in every_form(*blocks)[:2]:
        model = single.copies(copies)
        result = bound(model, tol=1e-4)
        assert result.lower <= expected.upper
        assert expected.lower <= result.upper
        assert textbook.responses(model.drho, result.observables) == approx(np.eye(2), abs=1e-8)
        if result.measurement is not None:
            assert hs.measurement_bound(model, result.measurement).value == approx(result.upper, rel=1e-4)


@pytest.mark.parametrize("as_kets", [False, True])
def test_a_measurement_with_a_dark_outcome(as_kets):
    for model, rho, drho in every_form(*direct_sum(3)):
        turn = scipy.linalg.expm(1e-4j * states.hermitian(np.random.default_rng(0), 9, 9))
        kets = (turn @ np.linalg.eigh(rho).eigenvectors).T
        effects = kets[:, :, None] * kets[:, None].conj()
        measured = model.measured(kets if as_kets else effects)
        assert hs.fisher_information(measured) == approx(textbook.classical_matrix(rho, drho, effects), rel=1e-6)


def test_a_batch_of_blocks_with_named_derivatives():
    points = [direct_sum(seed, count=2) for seed in range(3)]
    rhos, drhos = ([np.array(block) for block in zip(*part, strict=True)] for part in zip(*points, strict=True))
    alone = [hs.holevo_bound(hs.Model.from_blocks(*point)).value for point in points]
    by_block = [{"a": block[:, 0], "b": block[:, 1]} for block in drhos]
    by_block[1] = dict(reversed(by_block[1].items()))
    by_name = {name: [block[name] for block in by_block] for name in "ab"}
    for derivatives in by_block, by_name:
        assert hs.holevo_bound(hs.Model.from_blocks(rhos, derivatives), interest=["a", "b"]).value == approx(alone)


def test_blocks_that_are_no_state_together_are_refused():
    rhos, drhos = direct_sum(0)
    for arguments, message in [
        ((rhos[1:], drhos[1:]), "not normalised"),
        ((rhos, drhos[1:]), "for each block"),
        ((rhos, [drhos[0][:2], *drhos[1:]]), "must share"),
        ((rhos, drhos[::-1]), r"drhos\[0\] has shape"),
    ]:
        with pytest.raises(hs.ModelError, match=message):
            hs.Model.from_blocks(*arguments)


def test_a_sparse_state_is_never_made_dense():
    rho, drho = states.qubit((0.3, 0.4, 0.5))
    many = scipy.sparse.eye_array(2**15) / 2**15
    parts = [scipy.sparse.kron(matrix, many, format="csr") for matrix in (rho, *drho)]
    tracemalloc.start()
    bound = hs.holevo_bound(hs.Model(parts[0], parts[1:]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert bound.value == approx(3.914213562373)
    assert peak < 1e8


@pytest.mark.parametrize("bloch", [(0.3, 0.4, 0.5), (0, 0, 0.5**0.5), (1e-3, 0, (0.5 - 1e-6) ** 0.5)])
def test_the_spin_blocks_of_many_copies_have_one_copys_bound_divided_by_their_number(bloch):
    bound = hs.holevo_bound(hs.Model.from_blocks(*states.spin_blocks(bloch, 60)))
    assert bound.lower <= (2.5 + 2**0.5) / 60 * (1 + 1e-13)
    assert bound.upper >= (2.5 + 2**0.5) / 60 * (1 - 1e-13)
    assert bound.gap <= 1e-7  # levels below the rounding of a block move this bound by their root
