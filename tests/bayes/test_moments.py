"""The bounds from the moments of a prior of several parameters."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import holevo_sdp as hs
from holevo_sdp import bayes
from tests import priors, states, textbook
from tests.priors import BALL, BALL_PRIOR, DICE, OFFSET, PLANE, SPHERE, SPHERE_PRIOR, SQUARE, holds

RISING = [bayes.personick_bound, bayes.holevo_bound, bayes.nagaoka_hayashi_bound, bayes.least_risk]


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
@pytest.mark.parametrize(
    ("bound", "expected"), list(zip(RISING[1:], [0.09334940, 0.09352547, 0.09352846], strict=True))
)
def test_four_qubits_in_a_plane(bound, expected, solver):
    result = bound(PLANE, SQUARE, copies=4, solver=solver)
    # For the least risk, the SDPs alone need not close the bracket.
    assert holds(
        result, expected, digits=5e-9, width=1e-6 if solver == "auto" or bound is not bayes.least_risk else 1e-4
    )


def test_personicks_matrix_in_the_plane():
    bound = bayes.personick_bound(PLANE, SQUARE, copies=4)
    assert holds(bound, 0.08694856, digits=5e-9)
    assert bound.matrix == approx(np.eye(2) * 0.08694856 / 2, abs=1e-8)


@pytest.mark.parametrize("bound", RISING)
def test_pure_qubits_on_the_sphere(bound):
    n = np.array([1, 3, 10])
    expected = 2 / (n + 2) if bound in RISING[:2] else 4 * (n + 1) / (n + 2) ** 2
    assert holds(bound(SPHERE, SPHERE_PRIOR, copies=n, target=priors.on_sphere), expected)


@pytest.mark.parametrize("bound", RISING)
def test_five_qubits_in_the_ball(bound):
    expected = 4 / 15 if bound in RISING[:2] else 1046 / 2835
    assert holds(bound(BALL, BALL_PRIOR, copies=5, target=priors.in_ball), expected)


@pytest.mark.parametrize("width", [1e-9, 0.5, 2])
@pytest.mark.parametrize("bound", RISING)
def test_an_offset_from_known_to_unknown(bound, width):
    result = bound(OFFSET, {"a": stats.norm(0, 0.5), "b": stats.norm(0, width)}, interest="a")
    assert holds(result, 0.25 - np.exp(-0.25 - width**2) / 16)


def test_a_die_under_a_dirichlet_prior():
    prior, shares = stats.dirichlet([2, 3, 1.5]), lambda a, b: [a, b, 1 - a - b]
    best = bayes.mmse(DICE, None, prior, copies=20, target=shares)
    assert holds(best, 27 / (6.5 * 7.5 * 26.5))
    assert best.estimator([5, 3, 12]) == approx(np.array([7, 6, 13.5]) / 26.5, rel=1e-6)
    assert holds(bayes.least_risk(DICE, prior, copies=20, target=shares), 27 / (6.5 * 7.5 * 26.5))


@pytest.mark.parametrize("seed", range(6))
def test_samples_agree_with_the_textbook_sdps(seed):
    rng = np.random.default_rng(seed)
    family, box, _ = priors.random_family(rng, dimension=2 + seed % 2, count=2 + seed // 3)
    points, weights = rng.uniform(*np.transpose(box), (7, len(box))), rng.dirichlet(np.ones(7))
    root = rng.normal(size=(len(box), len(box)))
    rhos, f = np.array([priors.matrix_of(family(point)) for point in points]), points @ root.T
    for bound, kind in zip(RISING[1:3], ["holevo", "nagaoka_hayashi"], strict=True):
        result = bound(family, bayes.Samples(points, weights), weight=root.T @ root)
        assert result.value == approx(textbook.bayesian_bound(rhos, weights, f, kind), rel=2e-5)


@pytest.mark.parametrize(("dimension", "rank", "copies"), [(2, 1, 3), (2, 2, 3), (3, 1, 2), (3, 2, 2), (3, 3, 2)])
def test_copies_equal_the_tensor_power_and_the_measurement_costs_the_upper_end(dimension, rank, copies):
    rng = np.random.default_rng(dimension + rank)
    family, box, _ = priors.random_family(rng, dimension, count=2, rank=rank)
    points = rng.uniform(*np.transpose(box), (12, 2))

    def joint(x):
        return textbook.tensor_power(priors.matrix_of(family(x)), np.zeros((1, dimension, dimension)), copies)[0]

    prior, explicit = bayes.Samples(points), hs.Family(joint, {"x": np.zeros(2)})
    for bound in RISING[:3]:
        assert bound(family, prior, copies=copies).value == approx(bound(explicit, prior).value, rel=2e-6)
    best = bayes.least_risk(family, prior, copies=copies, tol=1e-4)
    effects, estimates = best.measurement.effects, best.measurement.estimates
    assert effects.sum(0) == approx(np.eye(dimension**copies), abs=1e-9)
    assert np.linalg.eigvalsh(effects).min() > -1e-9
    chances = np.einsum("mab,nba->nm", effects, [joint(point) for point in points]).real / len(points)
    misses = estimates - points[:, None]
    assert np.einsum("nm,nmj,nmk->jk", chances, misses, misses) == approx(best.measurement.covariance, abs=1e-9)
    assert np.trace(best.measurement.covariance) == approx(best.upper, rel=1e-7)
    assert bayes.mmse(explicit, effects, prior).value == approx(best.upper, rel=1e-7)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_the_bounds_are_ordered(seed):
    rng = np.random.default_rng(seed)
    family, box, dimension = priors.random_family(rng, rng.integers(2, 4), count=2)
    prior, root = [stats.beta(4, 4, low, high - low) for low, high in box], rng.normal(size=(2, 2))
    asked = {"copies": 2, "weight": root.T @ root}
    rising = [bayes.van_trees_bound, bayes.optimal_biased_bound, *RISING]
    bounds = [bound(family, prior, **asked, tol=1e-4) for bound in rising]
    bounds.append(bayes.mmse(family, states.povm(rng, dimension, 4), prior, **asked))
    assert all(below.lower <= above.upper for below, above in pairwise(bounds))
    assert bounds[5].lower <= 2 * bounds[2].upper  # the pretty good measurement


@pytest.mark.parametrize("bound", [*RISING, bayes.optimal_biased_bound])
def test_a_nuisance_prior_that_narrows_gives_the_known_parameter(bound):
    known = bound(hs.Family(lambda x: PLANE(x, 0.2)), (-0.4, 0.4), copies=3).value
    values = [
        bound(PLANE, {"x": (-0.4, 0.4), "y": (0.2 - w, 0.2 + w)}, interest="x", copies=3).value for w in (0.2, 1e-5)
    ]
    assert values[0] != approx(known, rel=1e-5)
    assert values[1] == approx(known, rel=1e-6)


@pytest.mark.parametrize("bound", RISING)
def test_independent_systems_add_their_one_parameter_values(bound):
    first, second = hs.Family(lambda x: PLANE(x, 0.1)), hs.Family(lambda y: priors.matrix_of(OFFSET(y, 0)))
    both = hs.Family(lambda x, y: np.kron(first(x), second(y)))
    prior = {"y": stats.norm(0, 0.4), "x": (-0.3, 0.5)}
    expected = 2 * bayes.personick_bound(first, prior["x"]).value + bayes.personick_bound(second, prior["y"]).value
    assert holds(bound(both, prior, weight={"x": 2, "y": 1}), expected, digits=1e-10)


@pytest.mark.parametrize("bound", [*RISING, bayes.optimal_biased_bound])
def test_one_parameter_by_any_route(bound):
    family, prior, _ = hs.examples.noon()
    plain = bayes.personick_bound if bound in RISING else bound
    expected = plain(family, prior, copies=5).value
    (name,) = family.parameters
    assert bound(family, {name: prior}, copies=5, weight=3).value == approx(3 * expected, rel=1e-12)
    assert holds(bound(family, [prior], copies=5), expected, digits=1e-12)
    assert holds(
        bound(family, prior, copies=5, target=lambda x: [x, 2 * x], weight=[1, 0.5]), 3 * expected, digits=1e-12
    )


def test_the_measurement_for_one_quantity_beside_a_nuisance_attains_personicks_bound():
    bound = bayes.personick_bound(PLANE, SQUARE, interest="y", copies=2)
    pair = hs.Family(lambda x, y: np.kron(PLANE(x, y), PLANE(x, y)))
    assert bayes.mmse(pair, bound.measurement, SQUARE, interest="y").value == approx(bound.value, rel=1e-6)


def test_a_narrow_feature_between_the_first_nodes_is_found():
    def flip(x):
        return 0.5 + 0.4 * np.exp(-(((x - 0.27) / 0.03) ** 2))

    one = hs.Family.classical(lambda x: [flip(x), 1 - flip(x)])
    two = hs.Family.classical(lambda x, y: one(x))
    expected = bayes.mmse(one, None, (-1, 1), copies=3).value
    assert holds(bayes.mmse(two, None, [(-1, 1), (0, 1)], interest="x", copies=3), expected, digits=1e-10)


def test_units_change_nothing():
    scaled = hs.Family(lambda x, y: PLANE((x - 5e9) / 1e6, y * 1e9))
    prior = {"x": (5e9 - 4e5, 5e9 + 4e5), "y": (-4e-10, 4e-10)}
    for bound in (bayes.least_risk, bayes.optimal_biased_bound):
        expected = bound(PLANE, SQUARE, copies=2).value
        assert bound(scaled, prior, copies=2, weight=[1e-12, 1e18]).value == approx(expected, rel=2e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bayes.holevo_bound(PLANE, {"x": (0, 0.1)}), hs.ModelError, r"lacks \['y'\]"),
        (lambda: bayes.holevo_bound(PLANE, (0, 0.1)), hs.ModelError, "prior is for one"),
        (lambda: bayes.holevo_bound(PLANE, [(0, 0.1)] * 3), hs.ModelError, "is for 3, but there are 2"),
        (lambda: bayes.holevo_bound(PLANE, {"x": (0, 0.1), "z": (0, 0.1)}), hs.ModelError, "no parameter 'z'"),
        (lambda: bayes.holevo_bound(PLANE, {"x": (0, 0.1), "y": (1, 0)}), hs.ModelError, "For 'y'.*a < b"),
        (lambda: bayes.holevo_bound(PLANE, [(-0.58, 0.58)] * 2), hs.ModelError, "weight at x=-0.57.*no state"),
        (lambda: bayes.optimal_biased_bound(PLANE, [stats.norm(0, 0.3)] * 2), hs.ModelError, "truncnorm"),
        (lambda: bayes.holevo_bound(PLANE, bayes.Samples([[0, 0], [2, 0]])), hs.ModelError, "weight at x=2"),
        (lambda: bayes.holevo_bound(PLANE, bayes.Samples([0, 0.1])), hs.ModelError, "a column for each"),
        (lambda: bayes.Samples([[0, 0]], [-1]), hs.ModelError, "not negative"),
        (lambda: bayes.holevo_bound(PLANE, stats.dirichlet([1, 1])), hs.ModelError, "first 1 of them"),
        (lambda: bayes.holevo_bound(OFFSET, [stats.cauchy(), (0, 1)]), hs.ModelError, "no finite variance"),
        (lambda: bayes.holevo_bound(OFFSET, [bayes.Angle(), (0, 1)]), hs.ModelError, "differs at its two ends"),
        (lambda: bayes.holevo_bound(PLANE, SQUARE, interest="x", target=max), hs.ModelError, "not both"),
        (lambda: bayes.holevo_bound(PLANE, SQUARE, target=lambda x: x), hs.ModelError, "called with"),
        (lambda: bayes.holevo_bound(PLANE, SQUARE, weight=np.eye(3)), hs.ModelError, "weight has shape"),
        (lambda: bayes.holevo_bound(PLANE, SQUARE, solver="mosek"), hs.ModelError, "solver"),
        (lambda: bayes.holevo_bound(np.eye(2), SQUARE), hs.ModelError, "Pass Family"),
        (lambda: bayes.holevo_bound(priors.THERMAL, SQUARE), hs.ModelError, "Fock"),
        (lambda: bayes.holevo_bound(PLANE, SQUARE, copies=1000), hs.TooLargeError, "300 qubits"),
        (lambda: bayes.ziv_zakai_bound(PLANE, SQUARE), hs.ModelError, "no nuisance"),
        (lambda: bayes.optimal_biased_bound(PLANE, bayes.Samples([[0, 0]])), hs.ModelError, "density"),
        (lambda: bayes.optimal_biased_bound(np.eye(5), [(0, 1)] * 5), hs.TooLargeError, "up to 4"),
        (lambda: bayes.van_trees_bound(np.eye(20), [stats.norm()] * 20), hs.TooLargeError, "too large to integrate"),
        (lambda: bayes.optimal_biased_bound(np.eye(2), SQUARE, local="holevo"), hs.ModelError, "needs a Family"),
        (lambda: bayes.optimal_biased_bound(PLANE, SQUARE, local="rld"), hs.ModelError, "local is"),
        (lambda: bayes.optimal_biased_bound([[1, 2], [2, 1]], SQUARE), hs.ModelError, "negative eigenvalues"),
        (lambda: bayes.van_trees_bound(PLANE, SQUARE), hs.ModelError, "For 'x'.*vanishes at both ends"),
        (lambda: bayes.van_trees_bound(DICE, stats.dirichlet([2, 3, 3])), hs.ModelError, "above 2"),
        (lambda: bayes.posterior(DICE, None, stats.dirichlet([1] * 3), [1, 2]), hs.ModelError, "3 whole numbers"),
        (lambda: bayes.posterior(DICE, None, stats.dirichlet([1] * 3), [1, 2, 0.5]), hs.ModelError, "whole numbers"),
        (lambda: bayes.posterior(PLANE, None, SQUARE, [1, 2]), hs.ModelError, "needs a measurement"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_target_that_is_zero_but_in_a_corner_is_seen():
    def corner(x, y):
        return max(0, x + y - 0.65)

    # It is a tent of height 0.15, and one copy tells next to nothing about it.
    variance = 0.15**4 / 12 / 0.64 - (0.15**3 / 6 / 0.64) ** 2
    assert bayes.personick_bound(PLANE, SQUARE, target=corner, tol=1e-2).value == approx(variance, rel=2e-2)
