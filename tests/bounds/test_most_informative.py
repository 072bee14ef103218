import pickle

import numpy as np
import pytest
import qutip
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states, textbook

BLOCH = (0.3, 0.4, 0.5)
seeds = st.integers(0, 2**32)

STAIRS = np.diag([0.1, 0.2, 0.3, 0.4])
HOPPING, CORNERS = np.eye(4, k=1) + np.eye(4, k=-1), np.eye(4, k=3) + np.eye(4, k=-3)
STAGGER = np.diag([1.0, -1, 1, -1])
BOTH = np.array([np.kron(s, np.eye(2)) + np.kron(np.eye(2), s) for s in states.PAULI]) / 4
SPIN = [qutip.jmat(1.5, axis).full() for axis in "xy"]


def checked(model, weight=None, interest=None, **options):
    """The bound, once its measurement has been verified from the effects alone."""
    bound = hs.most_informative_bound(model, weight, interest=interest, **options)
    effects, estimates = bound.measurement.effects, bound.measurement.estimates
    wanted = np.eye(len(model.names))[slice(None) if interest is None else interest]
    chances = textbook.responses([model.rho], effects).real[:, 0]
    assert effects == approx(effects.conj().mT, abs=1e-12)
    assert np.linalg.eigvalsh(effects).min() > -1e-9
    assert effects.sum(0) == approx(np.eye(model.dimension), abs=1e-9)
    assert chances @ estimates == approx(0, abs=1e-9)
    assert estimates.T @ textbook.responses(model.drho, effects) == approx(wanted, abs=1e-9)
    root = np.eye(len(wanted)) if weight is None else textbook.square_root(weight)
    assert chances @ ((estimates @ root) ** 2).sum(1) == approx(bound.upper, rel=1e-9)
    return bound


@pytest.mark.parametrize(
    ("rho", "drho", "interest", "relaxed", "expected"),
    [
        (STAIRS, [HOPPING, STAGGER], None, 0.13442840, 0.138300215),
        (STAIRS, [HOPPING, STAGGER, CORNERS], [0, 1], 0.14309919, 0.14622927),
        (np.eye(4) / 4, BOTH, None, 3, 3),
        (np.eye(4) / 4, SPIN, None, 0.13397460, 0.13397460),
    ],
)
@pytest.mark.parametrize("solver", ["auto", "scs"])
def test_reference_models(rho, drho, interest, relaxed, expected, solver):
    model = hs.Model(rho, drho)
    bound = checked(model, interest=interest, solver=solver)
    assert (bound.lower, bound.upper) == approx([expected] * 2, rel=1.1e-6)
    assert hs.nagaoka_hayashi_bound(model, interest=interest).value == approx(relaxed, rel=1e-6)


def test_clarabel_proves_a_value_above_nagaoka_hayashi():
    assert checked(hs.Model(STAIRS, [HOPPING, STAGGER]), solver="clarabel").lower == approx(0.138300215, rel=1e-6)


@pytest.mark.parametrize("seed", range(16))
def test_random_models_close_above_nagaoka_hayashi(seed):
    case = states.search_case(seed, largest=6)
    model = hs.Model(case.rho, case.drho)
    bound = checked(model, interest=case.interest)
    assert bound.gap <= 2e-6
    assert hs.nagaoka_hayashi_bound(model, interest=case.interest).lower <= bound.upper * (1 + 1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_any_weight_gets_an_unbiased_measurement(seed):
    case = states.tame_case(seed)
    assert checked(hs.Model(case.rho, case.drho), case.weight, case.interest, effort=0.3).gap < 2e-5


@given(seeds, st.integers(2, 6), st.integers(1, 6))
def test_one_wanted_quantity_has_a_projective_measurement_at_the_sld_bound(seed, dimension, rank):
    model = hs.Model.from_factor(*states.factor(np.random.default_rng(seed), dimension, min(rank, dimension), 2))
    bound = checked(model, interest=[0])
    assert (bound.lower, bound.upper) == approx([hs.sld_bound(model, interest=0).value] * 2)
    assert bound.measurement.effects @ bound.measurement.effects == approx(bound.measurement.effects, abs=1e-9)


@given(seeds, st.integers(2, 4), st.integers(1, 2))
def test_pure_states_attain_holevo_with_few_outcomes(seed, wanted, copies):
    model = hs.Model.from_ket(*states.ket(np.random.default_rng(seed), 4, 4)).copies(copies)
    bound = checked(model, interest=list(range(wanted)))
    assert (bound.lower, bound.upper) == approx([hs.holevo_bound(model, interest=range(wanted)).value] * 2)
    assert len(bound.measurement.effects) <= wanted + 2


@pytest.mark.parametrize(("interest", "expected"), [([0, 1], 3.482050808), (None, 7.328427125)])
def test_qubits_attain_gill_massar(interest, expected):
    assert checked(hs.Model(*states.qubit(BLOCH)), interest=interest).value == approx(expected)


def test_classical_models_need_no_search_in_any_form():
    dice = hs.examples.dice.at()
    basis = states.unitary(np.random.default_rng(0), 3)
    for model in (dice, hs.Model(*(basis @ part @ basis.conj().T for part in (dice.rho, dice.drho)))):
        bound = checked(model)
        assert bound.value == approx(0.37)
        assert len(bound.measurement.effects) == 3
    assert checked(dice.copies(2)).value == approx(0.37 / 2)


def test_two_copies_of_the_maximally_mixed_qubit_beat_one():
    model = hs.Model(*states.qubit([0, 0, 0]))
    assert [checked(model.copies(m)).value for m in (1, 2)] == approx([9, 3], rel=1e-6)


def test_copies_in_blocks_meet_the_tensor_power():
    single = states.wishart(np.random.default_rng(0), 2, 2)
    blocks, power = checked(hs.Model(*single).copies(3)), checked(hs.Model(*textbook.tensor_power(*single, 3)))
    assert blocks.upper == approx(power.upper, rel=1e-6)
    assert max(blocks.lower, power.lower) <= min(blocks.upper, power.upper)


def test_a_change_of_rank_is_measured_at_no_cost():
    model = hs.Model(*states.qubit([0, 0, 1], [[1, 0, 0], [0, 1, 0], [0.3, 0, 1]]))
    bound = checked(model)
    assert (bound.lower, bound.upper) == approx([4, 4], rel=1e-6)
    assert "rank" in bound.note
    assert hs.measurement_bound(model, bound.measurement).value == approx(4, rel=1e-6)


def test_redundant_nuisance_changes_nothing_and_an_undetermined_quantity_is_infinite():
    model = hs.Model(STAIRS, [HOPPING, STAGGER, CORNERS, 2 * CORNERS])
    assert checked(model, interest=[0, 1]).value == approx(0.14622927, rel=1.1e-6)
    bound = hs.most_informative_bound(model)
    assert bound.value == np.inf
    assert np.isnan(bound.measurement.estimates).all()


def test_the_result_repeats_pickles_and_batches():
    rho, drho = states.wishart(np.random.default_rng(0), 3, 2, (2,))
    batch = pickle.loads(pickle.dumps(hs.most_informative_bound(hs.Model(rho, drho))))
    first, second = (hs.most_informative_bound(hs.Model(rho[1], drho[1])) for _ in range(2))
    assert (first.measurement.effects == second.measurement.effects).all()
    assert batch.measurement.covariance.trace(axis1=1, axis2=2) == approx(batch.upper)
    assert hs.measurement_bound(hs.Model(rho, drho), batch.measurement).value == approx(batch.upper)
    assert batch.value[1] == approx(first.value)


def test_an_open_bracket_prints_both_ends():
    bound = hs.most_informative_bound(hs.Model(*states.wishart(np.random.default_rng(0), 6, 3)), effort=1e-3)
    assert bound.gap > 1e-4
    lower, upper = map(float, str(bound).splitlines()[0].split(": ")[1].split(" to "))
    assert bound.lower * (1 - 1e-4) < lower <= bound.lower < bound.upper <= upper < bound.upper * (1 + 1e-4)


@given(seeds)
def test_a_given_measurement_has_the_classical_bound_and_its_estimator(seed):
    rng = np.random.default_rng(seed)
    (rho, drho), effects = states.wishart(rng, 3, 3), states.povm(rng, 3, 7)
    covariance = np.linalg.inv(textbook.classical_matrix(rho, drho, effects))[:2, :2]
    bound = hs.measurement_bound(hs.Model(rho, drho), effects, [1, 2], interest=[0, 1])
    assert bound.value == approx(covariance.diagonal() @ [1, 2])
    assert bound.measurement.covariance == approx(covariance)
    assert textbook.responses(drho, bound.observables) == approx(np.eye(3)[:2], abs=1e-9)


@pytest.mark.parametrize(
    "povm",
    [
        np.eye(2),
        [np.diag([1, 0]), np.diag([0, 1]), np.zeros((2, 2))],
        [qutip.basis(2, k) for k in range(2)],
        [qutip.fock_dm(2, k) for k in range(2)],
    ],
)
def test_a_povm_may_be_effects_kets_or_qobjs(povm):
    model = hs.Model(*states.qubit(BLOCH))
    assert hs.measurement_bound(model, povm, interest=2).value == approx(0.75)
    assert hs.measurement_bound(model, povm, interest=0).value == np.inf


@pytest.mark.parametrize("precision", [np.complex128, np.complex64])
def test_an_impossible_outcome_carries_no_information(precision):
    basis = states.unitary(np.random.default_rng(0), 2)
    rho, drho = (basis @ part @ basis.conj().T for part in states.qubit([0, 0, 1], [[1, 0, 0]]))
    assert hs.measurement_bound(hs.Model(rho.astype(precision), drho.astype(precision)), basis.T).value == np.inf


@pytest.mark.parametrize(
    ("povm", "message"),
    [
        ([np.diag([1, 0])], "sum to the identity"),
        ([np.diag([2, 0]), np.diag([-1, 1])], "Effect 1 .* not positive"),
        ([[[1, 1], [0, 0]], [[0, -1], [0, 1]]], "not Hermitian"),
        (np.eye(3), "shape"),
        ([[np.nan, 0], [0, 1]], "NaN"),
    ],
)
def test_effects_that_are_no_povm_are_refused(povm, message):
    with pytest.raises(hs.ModelError, match=message):
        hs.Model(*states.qubit(BLOCH)).measured(povm)


@pytest.mark.parametrize("phase", [1e-5, 1e-7, 1e-9])
@pytest.mark.parametrize("as_matrices", [False, True])
def test_a_dark_port_keeps_its_information(phase, as_matrices):
    ket, kets = np.array([1, np.exp(1j * phase)]) / 2**0.5, np.array([[1, 1], [1, -1]]) / 2**0.5
    model = hs.Model.from_ket(ket, 1j * ket * [0, 1])
    if as_matrices:
        model, kets = hs.Model(model.rho, model.drho), kets[:, :, None] * kets[:, None]
    bound = hs.measurement_bound(model, kets)
    assert 1 - 1e-13 / phase < bound.lower <= 1 <= bound.upper  # the dark amplitude is known to about 1e-16
    assert hs.fisher_information(model.measured(kets)).item() == approx(1, rel=1e-9)


def test_a_measurement_on_copies_and_on_a_classical_model():
    single, effects = states.qubit(BLOCH), states.povm(np.random.default_rng(0), 4, 6)
    expected = textbook.classical_matrix(*textbook.tensor_power(*single, 2), effects)
    assert hs.fisher_information(hs.Model(*single).copies(2).measured(effects)) == approx(expected)
    lumped = hs.examples.dice.at().measured([np.diag([1, 0, 0]), np.diag([0, 1, 1])])
    assert hs.sld_bound(lumped, interest="t1").value == approx(0.16)


@pytest.mark.parametrize("spectrum", [[1, 1e-6, 1e-12], [1, 1e-4, 1e-8], [1, 1e-3, 1e-6]])
def test_steep_spectra_with_unequal_weights(spectrum):
    drho = states.wishart(np.random.default_rng(3), 3, 3)[1]
    model = hs.Model(np.diag(spectrum) / sum(spectrum), drho)
    assert hs.most_informative_bound(model, [1, 1e-8], interest=[0, 1]).gap < 2e-6


@pytest.mark.parametrize("decades", [2, 3, 5, 7, 12])
@pytest.mark.parametrize("weight", [np.eye(3), np.eye(3) + 0.3])
@pytest.mark.parametrize(("dimension", "rank"), [(2, 2), (3, 3), (4, 1)])
def test_the_estimator_is_unbiased_in_any_units(dimension, rank, weight, decades):
    rho, drho = states.from_factor(*states.factor(np.random.default_rng(0), dimension, rank, 3))
    units = 10.0 ** np.array([decades, 0, -decades])
    bound = hs.most_informative_bound(hs.Model(rho, drho * units[:, None, None]), weight)
    measurement = bound.measurement
    assert (measurement.estimates * units).T @ textbook.responses(drho, measurement.effects) == approx(
        np.eye(3), abs=1e-9
    )
    assert np.vdot(weight, measurement.covariance) == approx(bound.upper, rel=1e-9)


def test_an_outcome_whose_gain_is_lost_in_the_rounding_of_the_cost_is_still_found():
    rho, drho, _, interest = states.search_case(1009)
    assert hs.most_informative_bound(hs.Model(rho, drho), interest=interest).gap <= 1e-6
