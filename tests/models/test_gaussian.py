import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states

seeds = st.integers(0, 2**32)
BOUNDS = (hs.sld_bound, hs.rld_bound, hs.holevo_bound)


def in_fock_space(rng, photons, levels, heating):
    """Thermal modes under a random quadratic Hamiltonian, moved by four more: as moments, and as matrices."""
    count, lower = len(photons), np.diag(np.sqrt(np.arange(1, levels)), 1)
    singles = [(lower + lower.T) / 2**0.5, (lower - lower.T) / 2**0.5 / 1j]
    r = np.array(
        [
            np.kron(np.kron(np.eye(levels**k), q), np.eye(levels ** (count - k - 1)))
            for k in range(count)
            for q in singles
        ]
    )
    omega = np.kron(np.eye(count), [[0, 1], [-1, 0]])
    first, *forms = states.hermitian(rng, 5, 2 * count, 2 * count).real
    first, forces = first * 0.04 / count, rng.normal(size=(4, 2 * count))

    def quadratic(form):
        return np.einsum("iab,ibc->ac", r, np.tensordot(form, r, 1), optimize=True) / 2

    chances, growth = np.ones(1), np.zeros(1)
    for mean in photons:
        chances = np.kron(chances, (mean / (1 + mean)) ** np.arange(levels) / (1 + mean))
        growth = np.add.outer(growth, (np.arange(levels) - mean) / (1 + mean)).ravel()
    turn, symplectic = scipy.linalg.expm(-1j * quadratic(first)), scipy.linalg.expm(omega @ first)
    rho, warmer = (turn * weights @ turn.conj().T for weights in (chances, chances * growth))
    cov, dwarm = (symplectic * np.repeat(v, 2) @ symplectic.T for v in (np.add(photons, 0.5), photons))
    generators = np.array([quadratic(form) for form in forms]) + np.tensordot(forces, r, 1)
    drho = -1j * (generators @ rho - rho @ generators) + np.multiply.outer(heating, warmer)
    dcov = omega @ forms @ cov
    gaussian = hs.GaussianModel(cov, forces @ omega.T, dcov + dcov.mT + np.multiply.outer(heating, dwarm))
    return gaussian, hs.Model(rho, drho)


@pytest.mark.parametrize(
    ("photons", "levels"), [([0.4], 60), ([0], 40), ([0.15, 0.05], 16), ([0.1, 0], 16), ([0, 0], 14)]
)
def test_truncated_fock_models_agree(photons, levels):
    gaussian, fock = in_fock_space(np.random.default_rng(levels), photons, levels, heating=[0, 1, 0, -2])
    assert hs.fisher_information(gaussian) == approx(hs.fisher_information(fock), rel=1e-6)
    for interest in (None, [0, 1], [1, 2, 3]):
        for bound in (hs.sld_bound, hs.holevo_bound):
            assert bound(gaussian, interest=interest).value == approx(bound(fock, interest=interest).value, rel=1e-6)


def test_the_rld_agrees_with_a_fock_model():
    gaussian, fock = in_fock_space(np.random.default_rng(0), [1.0], 44, heating=[0, 1, 0, -2])
    assert hs.fisher_information(gaussian, "rld") == approx(hs.fisher_information(fock, "rld"), rel=1e-6)
    assert hs.rld_bound(gaussian).value == approx(hs.rld_bound(fock).value, rel=1e-6)


@pytest.mark.parametrize("photons", [0, 1e-9, 0.5, 1e6])
def test_displacement_of_a_thermal_state(photons):
    model = hs.GaussianModel((photons + 0.5) * np.eye(2), np.eye(2))
    assert hs.sld_bound(model).value == approx(2 * photons + 1)
    for bound in (hs.rld_bound, hs.holevo_bound):
        assert bound(model).value == approx(2 * (photons + 1), rel=1e-8)
    assert hs.holevo_bound(model).observables is None


def test_thermometry_down_to_the_vacuum():
    photons = np.array([0, 1e-6, 2])
    bound = hs.holevo_bound(hs.GaussianModel(np.multiply.outer(photons + 0.5, np.eye(2)), dcov={"n": np.eye(2)}))
    assert bound.value == approx(photons * (photons + 1), rel=1e-8)
    assert ["rank" in note for note in bound.note] == [True, False, False]


@pytest.mark.parametrize("squeezing", [0.5, 2, 4])
def test_a_squeezed_vacuum_at_a_slant_stays_pure(squeezing):
    model = hs.examples.squeezed_thermal.at(squeezing, 0.7, 0).fix("photons")
    assert hs.fisher_information(model).diagonal() == approx([2, 2 * np.sinh(2 * squeezing) ** 2], rel=1e-7)
    assert "rank" not in hs.sld_bound(model).note


@given(seeds, st.sampled_from([1e-34, 0.5, 2]))
def test_every_convention_and_every_symplectic_basis_gives_the_same_physics(seed, hbar):
    rng = np.random.default_rng(seed)
    cov = np.diag(np.repeat(0.5 + rng.random(3), 2))
    dmean, (form, *dcov) = rng.normal(size=(3, 6)), states.hermitian(rng, 4, 6, 6).real
    symplectic = scipy.linalg.expm(0.2 * np.kron(np.eye(3), [[0, 1], [-1, 0]]) @ form)
    change = hbar**0.5 * symplectic[[0, 2, 4, 1, 3, 5]]
    other = hs.GaussianModel(
        change @ cov @ change.T, dmean @ change.T, change @ dcov @ change.T, hbar=hbar, ordering="xxpp"
    )
    for bound in BOUNDS:
        assert bound(other).value == approx(bound(hs.GaussianModel(cov, dmean, dcov)).value, rel=2e-8)


def test_dicts_may_name_different_parameters():
    model = hs.GaussianModel(np.eye(2), {"x": [1, 0]}, {"n": np.eye(2)})
    assert model.names == ("x", "n")
    assert hs.fisher_information(model) == approx(np.diag([1, 1 / 0.75]))
    assert model.fix("x").dcov == approx(np.eye(2)[None])


@pytest.mark.parametrize(
    ("cov", "options", "complaint"),
    [
        (0.4 * np.eye(2), {}, "uncertainty relation"),
        (0.5 * np.eye(2), {"hbar": 2}, "Check hbar"),
        (np.diag([0.1, 2.5, 0.1, 2.5]), {"ordering": "xxpp"}, "ordering"),
        (np.diag([1, -1]), {}, "not positive definite"),
        (np.zeros((2, 2)), {}, "not positive definite"),
        ([[1, 0.1], [0, 1]], {}, "not symmetric"),
        ([[1, 0.1j], [-0.1j, 1]], {}, "must be real"),
        (np.diag([1, np.nan]), {}, "NaN"),
        (np.eye(3), {}, "2m"),
        (np.eye(2), {"ordering": "px"}, "must be one of"),
        (np.eye(2), {"hbar": 0}, "positive"),
        (np.eye(2), {"dcov": np.eye(2)}, "numbers of derivatives differ"),
    ],
)
def test_bad_input(cov, options, complaint):
    with pytest.raises(hs.ModelError, match=complaint):
        hs.GaussianModel(cov, np.eye(len(cov)), **options)
