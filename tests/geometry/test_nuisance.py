"""The theory of Suzuki, Yang and Hayashi: effective scores, loss, classes and orthogonal parameters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states, textbook

EXAMPLES = hs.examples
BOUNDS = ["sld", "rld", "holevo", "gill_massar", "nagaoka_hayashi"]
seeds = st.integers(0, 2**32)


def qubit(bloch, free="xyz"):
    return hs.Model(*states.qubit(bloch, np.eye(3)[["xyz".index(name) for name in free]]), list(free))


def test_the_dice():
    dice = EXAMPLES.dice.at(0.2, 0.3)
    assert 1 / hs.fisher_information(dice, interest="t1") == approx(0.16)
    assert hs.sld_bound(dice.fix("t2")).value == approx(1 / 7)
    assert hs.information_loss(dice, interest="t1").value == approx(0.01714285714)
    assert hs.scores(dice, "rld", interest="t1")[0] == approx([1 / 0.2, -1 / 0.8, -1 / 0.8])


def test_the_clock():
    clock = EXAMPLES.qubit_clock.at(1, 0.3)
    bound, (x, y, _) = hs.most_informative_bound(clock, interest="t"), states.PAULI
    assert bound.value == approx(1.822118800)
    assert bound.observables[0] == approx(-np.exp(0.3) * (x * np.sin(1) + y * np.cos(1)))
    assert hs.information_loss(clock, interest="t").value == approx(1.822118800 - 1.519099181)


def test_a_qudits_mean_is_best_measured_directly():
    model, observable = EXAMPLES.qudit_observable.at(mean=0.2), np.diag([1, 0, -1])
    bound = hs.most_informative_bound(model, interest="mean")
    assert bound.value == approx(np.trace(model.rho @ observable**2).real - 0.2**2)
    assert bound.observables[0] == approx(observable - 0.2 * np.eye(3), abs=1e-8)


@pytest.mark.parametrize(
    ("bloch", "known", "loss"),
    [((0.1, 0.2, 0.6), 2.95, 0.2), ((0.3, 0.4, 0.5), 2, 0.75), ((0.5, 0.5, 0.2), 1.4968, 0.4032)],
)
def test_the_qubits_loss_from_an_unknown_z(bloch, known, loss):
    bound = hs.information_loss(qubit(bloch), interest=["y", "x"])
    assert hs.holevo_bound(qubit(bloch).fix("z")).value == approx(known)
    assert bound.lower - 1e-12 <= loss <= bound.upper + 1e-12 <= bound.lower + 1e-7


def test_the_loss_is_infinite_where_nuisance_imitates_the_wanted_parameter():
    rho, drho = states.qubit((0.3, 0.4, 0.5), [[[1, 0, 0], [1, 0, 0]], [[1, 0, 0], [0, 0, 0]]])
    loss = hs.information_loss(hs.Model([rho, rho], drho), interest=0)
    assert loss.value == approx([np.inf, 0])
    assert "does not determine" in loss.note[0]


@given(seeds, st.sampled_from(BOUNDS))
def test_the_choice_of_nuisance_parameters_does_not_matter_and_they_never_help(seed, name):
    rng = np.random.default_rng(seed)
    model, bound = hs.Model(*states.wishart(rng, 3, 4)), getattr(hs, f"{name}_bound")
    jacobian = np.vstack([np.eye(4)[:2], rng.normal(size=(2, 4)) * [1, 1, 1e-6, 1e6]])
    unknown, known = bound(model, interest=[0, 1]), bound(model.fix(2, 3))
    assert bound(model.reparametrize(jacobian), interest=[0, 1]).value == approx(unknown.value, rel=2e-6)
    assert unknown.upper >= known.lower
    assert hs.information_loss(model, interest=[0, 1], bound=name).value == approx(unknown.lower - known.upper)
    assert bound(model, [1, 1, 1e-16, 1e-16]).value == approx(unknown.value, rel=1e-5)


@given(seeds)
def test_effective_scores_are_orthogonal_to_nuisance_and_give_the_partial_information(seed):
    rho, drho = states.wishart(np.random.default_rng(seed), 3, 4)
    model = hs.Model(rho, [*drho, drho[3]])
    slds, rlds = hs.scores(model), hs.scores(model, "rld")
    assert (rho @ slds + slds @ rho)[:4] / 2 == approx(drho)
    assert rho @ rlds[:4] == approx(drho)
    for kind, full, matrix in (("sld", slds, textbook.sld_matrix), ("rld", rlds, textbook.rld_matrix)):
        scores = hs.scores(model, kind, interest=[0, 1])
        gram = np.einsum("iba,bc,jca->ij", scores.conj(), rho, np.concatenate([scores, full[2:]]))
        partial = np.linalg.inv(np.linalg.inv(matrix(rho, drho))[:2, :2])
        assert (gram.real if kind == "sld" else gram) == approx(
            np.pad(partial, [(0, 0), (0, 3)]), abs=1e-8 * partial[0, 0].real
        )


def test_a_score_that_does_not_exist_is_refused():
    model = hs.Model.from_ket(*states.ket(np.random.default_rng(0), 3, 2))
    assert hs.scores(model) == approx(2 * model.drho)
    with pytest.raises(hs.ModelError, match="RLD of 'theta0' does not exist"):
        hs.scores(model, "rld")


@pytest.mark.parametrize(
    ("model", "interest", "expected", "says"),
    [
        (qubit((0.3, 0.4, 0.5)), None, (True, False, False, False), "Holevo = RLD"),
        (qubit((0.3, 0.4, 0.5)), ["x", "y"], (True, False, False, False), "Holevo = RLD"),
        (qubit((0.3, 0.4, 0.5), "xy"), None, (False, False, False, False), "Generic"),
        (qubit((0, 0, 0.5), "xy"), None, (True, False, False, False), "50.0%"),
        (qubit((0, 0, 1)), ["x", "z"], (True, True, True, True), "Commuting"),
        (qubit((0.3, 0, 0.5), "xz"), None, (False, True, False, False), "Only joint"),
        (qubit((0, 0, 0)), None, (True, True, True, False), "Only joint"),
        (EXAMPLES.dice.at(), None, (True, True, True, True), "SLD = RLD"),
        (EXAMPLES.multi_phase.at(), None, (False, True, False, True), "Commuting"),
        (EXAMPLES.displaced_thermal.at(), None, (True, False, False, None), "50.0%"),
    ],
)
def test_classes_do_not_depend_on_units(model, interest, expected, says):
    units = np.diag([1e-9, 1e9, 1][: len(model.names)])
    for same in (model, model.reparametrize(units, model.names), hs.orthogonalize(model, interest)):
        kind = hs.classify(same, interest=interest)
        assert (kind.d_invariant, kind.asymptotically_classical, kind.classical, kind.commuting) == expected
        assert says in str(kind)


@given(seeds)
def test_each_class_has_its_bound_for_any_weight(seed):
    rng = np.random.default_rng(seed)
    weight = (root := rng.normal(size=(3, 3))).T @ root
    rho, drho = states.wishart(rng, 3, 8)
    complete, real, generic = hs.Model(rho, drho), hs.Model(rho.real + 0j, drho[:4].real), hs.Model(rho, drho[:4])
    for model, flag, bound in (
        (complete, "d_invariant", hs.rld_bound),
        (real, "asymptotically_classical", hs.sld_bound),
    ):
        assert getattr(hs.classify(model, interest=[0, 1, 2]), flag)
        values = [each(model, weight, interest=[0, 1, 2]).value for each in (hs.holevo_bound, bound)]
        assert values[0] == approx(values[1])
    ratio = (
        hs.holevo_bound(generic, weight, interest=[0, 1, 2]).value
        / hs.sld_bound(generic, weight, interest=[0, 1, 2]).value
    )
    assert 1 < ratio <= 1 + hs.classify(generic, interest=[0, 1, 2]).incompatibility


@pytest.mark.parametrize("family", [EXAMPLES.bloch_qubit, EXAMPLES.squeezed_thermal, EXAMPLES.multi_phase])
def test_orthogonal_parameters_split_the_fisher_matrix(family):
    model = family.at([0.3, 0.2], 0.4, 0.5)
    orthogonal, old = hs.orthogonalize(model, [2, 0]), hs.fisher_information(model)
    new = hs.fisher_information(orthogonal)
    assert new == approx(orthogonal.jacobian.mT @ old @ orthogonal.jacobian, abs=1e-9)
    assert new[:, 1] == approx(old[:, 1] * [0, 1, 0], abs=1e-9)
    assert hs.information_loss(orthogonal, interest=[0, 2], bound="sld").value == approx(0, abs=1e-9)
    assert "Of 2 points" in str(hs.classify(model))


@pytest.mark.parametrize(
    ("family", "start", "end"),
    [
        (EXAMPLES.dice, (0.2, 0.3), (0.5, 0.1875)),
        (EXAMPLES.qubit_clock, (1, 0.3), (2, 0.15)),
        (EXAMPLES.bloch_qubit, (0.3, 0.4, 0.5), (0.6, 0.33545115, 0.41931393)),
    ],
)
def test_orthogonal_curves(family, start, end):
    assert hs.orthogonal_curve(family, start, 0, [end[0], start[0]]) == approx(np.array([end, start]), abs=1e-8)
    assert hs.orthogonal_curve(family, end, 0, start[0])[0] == approx(start, abs=2e-8)


def test_a_curve_is_right_in_any_units_and_says_where_it_ends():
    dice = hs.Family.classical(lambda a, b: [1e9 * a, 1e-9 * b, 1 - 1e9 * a - 1e-9 * b])
    values = np.array([0.9, 0.05, 0.5])
    assert hs.orthogonal_curve(dice, [2e-10, 3e8], "a", values / 1e9)[:, 1] == approx(3.75e8 * (1 - values))
    with pytest.raises(hs.ModelError, match=r"domain.* near t1=(1|0\.9999)"):
        hs.orthogonal_curve(EXAMPLES.dice, [0.2, 0.3], "t1", [1.5])


def test_a_curve_may_run_over_many_decades():
    assert hs.orthogonal_curve(EXAMPLES.qubit_clock, [1, 0.3], "t", [2, 1e7]).prod(1) == approx(0.3, rel=1e-2)
