import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from holevo_sdp import analytic
from tests import states

XY = np.eye(3)[:2]
seeds = st.integers(0, 2**32)

# Bloch vector; SLD, Holevo and Gill-Massar for x and y with z unknown; Holevo with z known.
QUBIT_TABLE = [
    ((0.1, 0.2, 0.6), 1.95, 3.15, 3.899358869, 2.95),
    ((0.3, 0.4, 0.5), 1.75, 2.75, 3.482050808, 2),
    ((0.5, 0.5, 0.2), 1.5, 1.9, 2.914213562, 1.4968),
]


@pytest.mark.parametrize(("bloch", "sld", "holevo", "gill_massar", "known"), QUBIT_TABLE)
def test_qubit_table_in_closed_form(bloch, sld, holevo, gill_massar, known):
    assert analytic.qubit_sld(bloch, jacobian=XY) == approx(sld, rel=1e-12)
    assert analytic.qubit_rld(bloch, jacobian=XY) == approx(holevo, rel=1e-12)
    assert analytic.qubit_holevo(bloch, jacobian=XY) == approx(holevo, rel=1e-12)
    assert analytic.qubit_gill_massar(bloch, jacobian=XY) == approx(gill_massar, rel=1e-9)
    assert analytic.qubit_nagaoka(bloch, jacobian=XY) == approx(gill_massar, rel=1e-9)
    assert analytic.qubit_holevo(bloch, tangents=XY) == approx(known, rel=1e-12)
    assert analytic.qubit_loss(bloch) == approx(holevo - known, rel=1e-12)


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
@pytest.mark.parametrize(("bloch", "sld", "holevo", "gill_massar", "known"), QUBIT_TABLE)
def test_qubit_table_by_every_route(bloch, sld, holevo, gill_massar, known, solver):
    unknown_z, known_z = hs.Model(*states.qubit(bloch)), hs.Model(*states.qubit(bloch, XY))
    assert hs.sld_bound(unknown_z, interest=[0, 1]).value == approx(sld, rel=1e-12)
    for model, expected in ((unknown_z, holevo), (known_z, known)):
        bound = hs.holevo_bound(model, interest=[0, 1], solver=solver)
        assert (bound.lower, bound.upper) == approx((expected, expected), rel=1e-8)


def test_all_three_bloch_coordinates():
    bloch = (0.3, 0.4, 0.5)
    assert analytic.qubit_sld(bloch) == approx(2.5)
    assert analytic.qubit_holevo(bloch) == approx(3.914213562, rel=1e-9)
    assert analytic.qubit_gill_massar(bloch) == approx(7.328427125, rel=1e-9)


@given(seeds, st.integers(1, 3), st.integers(1, 4), st.floats(0, 0.999))
def test_qubit_formulas_match_the_solvers(seed, count, wanted, radius):
    rng = np.random.default_rng(seed)
    bloch, tangents = rng.normal(size=3), rng.normal(size=(count, 3))
    bloch *= radius / np.linalg.norm(bloch)
    jacobian, root = rng.normal(size=(wanted, count)), rng.normal(size=(wanted, wanted))
    model = hs.Model(*states.qubit(bloch, tangents))
    for formula, bound in (
        (analytic.qubit_sld, hs.sld_bound),
        (analytic.qubit_rld, hs.rld_bound),
        (analytic.qubit_holevo, hs.holevo_bound),
    ):
        expected = formula(bloch, root.T @ root, tangents=tangents, jacobian=jacobian)
        assert bound(model, root.T @ root, jacobian=jacobian).value == approx(expected, rel=2e-8)


@given(seeds)
def test_loss_formula_is_the_difference_of_two_bounds(seed):
    rng = np.random.default_rng(seed)
    bloch, root = rng.uniform(-0.57, 0.57, 3), rng.normal(size=(2, 2))
    weight = root.T @ root
    unknown = analytic.qubit_holevo(bloch, weight, jacobian=XY)
    assert analytic.qubit_loss(bloch, weight) == approx(unknown - analytic.qubit_holevo(bloch, weight, tangents=XY))


@given(seeds, st.integers(2, 6))
def test_pure_state_formula_matches_the_solver(seed, dimension):
    rng = np.random.default_rng(seed)
    psi, dpsi = states.ket(rng, dimension, 2)
    root = rng.normal(size=(2, 2))
    expected = analytic.pure_holevo(psi, dpsi, root.T @ root)
    assert hs.holevo_bound(hs.Model.from_ket(psi, dpsi), root.T @ root).value == approx(expected, rel=1e-7)


def test_reductions_match_the_solver_where_they_apply():
    rng = np.random.default_rng(0)
    rho, drho = states.wishart(rng, 3, 8)
    jacobian = rng.normal(size=(3, 8))
    expected = hs.holevo_bound(hs.Model(rho, drho), [1, 2, 3], jacobian=jacobian).value
    assert analytic.d_invariant_holevo(rho, drho, [1, 2, 3], jacobian=jacobian) == approx(expected, rel=1e-8)
    real = states.qubit((0.3, 0, 0.5), [[1, 0, 0], [0, 0, 1]])
    assert analytic.asymptotically_classical_holevo(*real) == approx(hs.holevo_bound(hs.Model(*real)).value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analytic.d_invariant_holevo(*states.qubit((0.3, 0.4, 0.5), XY)), "not D-invariant"),
        (lambda: analytic.asymptotically_classical_holevo(*states.qubit((0, 0, 0.5), XY)), "not asympt"),
        (lambda: analytic.qubit_holevo((1, 1, 0)), "no Bloch vector"),
        (lambda: analytic.qubit_holevo((0, 0, 0), [1, -1, 1]), "not positive"),
        (lambda: analytic.qubit_sld((0, 0, 0), tangents=[[1, 0, 0], [2, 0, 0]]), "dependent"),
        (lambda: analytic.qubit_nagaoka((0, 0, 0)), "two quantities"),
    ],
)
def test_a_formula_refuses_a_model_that_it_does_not_cover(call, message):
    with pytest.raises(ValueError, match=message):
        call()
