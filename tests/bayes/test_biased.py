"""The bounds over a prior of several parameters that are built on a local one."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import holevo_sdp as hs
from holevo_sdp import bayes
from tests import priors
from tests.priors import DICE, OFFSET, PLANE, SPHERE, SPHERE_PRIOR, SQUARE, THERMAL, holds

biased = bayes.optimal_biased_bound


def bloch_information(*r):
    return np.eye(len(r)) + np.outer(r, r) / (1 - np.dot(r, r))


def test_the_plane():
    assert holds(biased(PLANE, SQUARE, copies=100), 0.014345358, digits=5e-10)
    assert holds(biased(PLANE, SQUARE, copies=10**6), 1.8299578e-6, digits=5e-14)


@pytest.mark.parametrize(("copies", "least", "most"), [(100, 0.0191001, 0.0191009), (10**6, 2.66072e-6, 2.66090e-6)])
def test_the_plane_with_the_holevo_bound(copies, least, most):
    bound = biased(PLANE, SQUARE, copies=copies, local="holevo")
    assert bound.gap <= 1e-4
    assert bound.lower <= most
    assert bound.upper >= least


def test_the_averaged_bounds_in_the_plane_equal_a_plain_integral_of_the_qubits_closed_form():
    x = 0.4 * (np.arange(60) + 0.5) / 60
    expected = np.mean([hs.analytic.qubit_holevo([a, b, 0.6], tangents=np.eye(3)[:2]) for a in x for b in x])
    assert expected == approx(2.66719, abs=5e-5)  # the midpoint rule's own error
    # It leaves its first branch only in the corners, which a coarse rule does not reach.
    assert holds(bayes.averaged_cramer_rao(PLANE, SQUARE, local="holevo"), 2.66719, digits=5e-6)
    sld = integrate.dblquad(lambda x, y: 2 - (x * x + y * y) / 0.64, 0, 0.4, 0, 0.4)[0] / 0.16
    assert holds(bayes.averaged_cramer_rao(PLANE, SQUARE, copies=[1, 4]), sld / np.array([1, 4]))


@pytest.mark.parametrize(
    ("information", "box", "expected"),
    [
        (lambda x, y: bloch_information(x, y), [(0, 0.6)] * 2, [6.0759407e-3, 8.7738800e-7]),
        (hs.examples.bloch_qubit, [(0, 0.5)] * 3, [5.6996270e-3, 9.1326937e-7]),
    ],
)
def test_one_component_of_a_bloch_vector_in_a_box(information, box, expected):
    assert holds(biased(information, box, interest=0, copies=[100, 10**6]), expected, digits=1e-8 * np.array(expected))


@pytest.mark.parametrize("bound", [biased, bayes.van_trees_bound])
def test_constant_information_adds_to_that_of_a_normal_prior(bound):
    J, C, W = np.array([[2, 1], [1, 1]]), np.array([[1, 0.6], [0.6, 0.5]]), np.array([[1, 0.3], [0.3, 2]])
    expected = np.trace(W @ np.linalg.inv(3 * J + np.linalg.inv(C)))
    assert holds(bound(J, stats.multivariate_normal([1, -2], C), copies=3, weight=W), expected)


def test_the_optimal_bias_under_a_normal_prior_is_linear():
    J, C, mean = np.array([[2, 1], [1, 1]]), np.array([[1, 0.6], [0.6, 0.5]]), np.array([1, -2])
    bound = biased(J, stats.multivariate_normal(mean, C), copies=[1, 3], weight=[1, 5])
    x = mean + np.random.default_rng(0).normal(size=(4, 2)) / 2
    expected = [(mean - x) @ np.linalg.inv(np.eye(2) + n * C @ J).T for n in (1, 3)]
    assert bound.bias(*x.T) == approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize("copies", [1, 100, 10**6])
def test_diagonal_information_gives_each_axis_its_one_parameter_value(copies):
    J, widths = np.array([2, 0.3, 5, 1]), np.array([1, 2, 0.5, 3])[: 4 if copies < 10**6 else 3]
    J = J[: len(widths)]
    u = widths * np.sqrt(copies * J) / 2
    bound = biased(np.diag(J), [(0, width) for width in widths], copies=copies)
    assert holds(bound, ((1 - np.tanh(u) / u) / (copies * J)).sum())


def test_separable_information_under_unlike_priors():
    prior = {"a": stats.beta(2, 3), "b": stats.gamma(4), "c": stats.lognorm(0.3)}
    parts = [lambda a: 1 / (a * (1 - a)), lambda b: 1 + np.exp(-b), lambda c: 2 / c**2]
    pairs = list(zip(parts, prior.values(), strict=True))

    def information(a, b, c):
        return np.diag([part(x) for part, x in zip(parts, (a, b, c), strict=True)])

    for bound in (biased, bayes.averaged_cramer_rao):
        expected = sum(bound(*pair, copies=10).value for pair in pairs)
        assert holds(bound(information, prior, copies=10, tol=1e-5), expected, digits=1e-9, width=1e-5)
    bias = biased(information, prior, copies=10, tol=1e-5).bias(0.3, 4, 1)
    assert bias[0] == approx(biased(*pairs[0], copies=10).bias(0.3), abs=1e-5)


def test_van_trees_for_independent_parameters_and_a_function_of_them():
    prior = [stats.beta(4, 5, -0.4, 0.8), stats.norm(0.1, 0.2)]
    J = np.array([1.5, 0.7])
    expected = bayes.van_trees_bound(J[0], prior[0], copies=7, target=np.sin).value
    expected += bayes.van_trees_bound(J[1], prior[1], copies=7, target=np.exp).value
    result = bayes.van_trees_bound(np.diag(J), prior, copies=7, target=lambda x, y: np.sin(x) + np.exp(y))
    assert holds(result, expected, digits=1e-10)


def test_van_trees_for_a_die_equals_plain_integrals():
    alpha = np.array([4, 5, 6])

    def entry(i, j):
        def integrand(b, a):
            shares = np.array([a, b, 1 - a - b])
            score = (alpha[:2] - 1) / shares[:2] - (alpha[2] - 1) / shares[2]
            fisher = (i == j) / shares[i] + 1 / shares[2]
            return np.prod(shares ** (alpha - 1)) * (score[i] * score[j] + 20 * fisher)

        return integrate.dblquad(integrand, 0, 1, 0, lambda a: 1 - a, epsabs=0, epsrel=1e-9)[0]

    total = (
        np.array([[entry(i, j) for j in range(2)] for i in range(2)]) * stats.dirichlet(alpha).pdf([1 / 3] * 3) * 3**12
    )
    result = bayes.van_trees_bound(DICE, stats.dirichlet(alpha), copies=20)
    assert holds(result, np.trace(np.linalg.inv(total)), digits=1e-10)


def test_a_die_attains_its_biased_bound():
    bound = biased(DICE, stats.dirichlet([2, 3, 1.5]), copies=20, target=lambda a, b: [a, b, 1 - a - b])
    assert holds(bound, 27 / (6.5 * 7.5 * 26.5))
    assert bound.bias(0.2, 0.5) == approx((np.array([2, 3, 1.5]) - 6.5 * np.array([0.2, 0.5, 0.3])) / 26.5, abs=1e-6)


@pytest.mark.parametrize("width", [1e-9, 0.5, 2])
def test_singular_information_leaves_what_the_prior_knows(width):
    prior, expected = {"a": stats.norm(0, 0.5), "b": stats.norm(0, width)}, 0.25 - 1 / 16 / (1.25 + width**2)
    for source in (OFFSET, np.ones((2, 2))):
        assert holds(biased(source, prior, interest="a"), expected)
        assert holds(bayes.van_trees_bound(source, prior, interest="a"), expected)
        assert bayes.averaged_cramer_rao(source, prior, interest="a").upper == np.inf
        # Over a range of 1e-9, the slope of a + b along b has only a few digits.
        assert holds(
            bayes.averaged_cramer_rao(source, prior, target=lambda a, b: a + b), 1, width=max(1e-6, 1e-11 / width)
        )


@pytest.mark.parametrize("bound", [biased, bayes.van_trees_bound])
def test_a_displaced_thermal_state_gives_the_risk_of_heterodyne_detection(bound):
    noise = (0.8 + 0.5) / np.array([1, 30])
    result = bound(THERMAL, [stats.norm()] * 2, copies=[1, 30], local="holevo")
    assert holds(result, 2 * noise / (1 + noise), width=1e-4)


@pytest.mark.parametrize(("local", "expected"), [("sld", 2 / (5 + 2)), ("holevo", 4 / (5 + 4))])
def test_pure_qubits_on_the_sphere(local, expected):
    bound = biased(SPHERE, SPHERE_PRIOR, copies=5, target=priors.on_sphere, local=local, tol=0.05)
    assert holds(bound, expected, width=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_the_holevo_version_lies_between_the_sld_version_and_the_least_risk(seed):
    rng = np.random.default_rng(seed)
    family, box, _ = priors.random_family(rng, dimension=2, count=2, rank=1 + seed % 2)
    prior = [stats.beta(4, 4, low, high - low) for low, high in box]
    weak, strong = (biased(family, prior, copies=3, local=local, tol=1e-3) for local in ("sld", "holevo"))
    assert strong.gap <= 1e-3
    assert weak.lower <= strong.upper
    assert bayes.van_trees_bound(family, prior, copies=3, local="holevo").lower <= strong.upper
    assert strong.lower <= bayes.least_risk(family, prior, copies=3, tol=1e-4).upper


def test_every_kind_of_family_gives_the_same_bound():
    def exact(x, y):
        return hs.Model(PLANE(x, y), {"x": priors.PAULI[0] / 2, "y": priors.PAULI[1] / 2})

    # The mask keeps this one from being interpolated, so that it is differentiated node by node.
    masked = hs.Family(lambda x, y: np.exp(1j * np.floor(20 * x)) * OFFSET(x * y, x))
    smooth = hs.Family(lambda x, y: OFFSET(x * y, x))
    assert biased(hs.Family(exact), SQUARE, copies=9).value == approx(biased(PLANE, SQUARE, copies=9).value, rel=1e-6)
    prior = [stats.beta(3, 3)] * 2
    assert bayes.van_trees_bound(masked, prior).value == approx(bayes.van_trees_bound(smooth, prior).value, rel=1e-6)


def test_a_declared_error_of_the_states_reaches_the_bracket():
    rough = hs.Family(PLANE.function, atol=1e-5)
    for bound in (biased, bayes.averaged_cramer_rao, bayes.holevo_bound):
        wide, narrow = bound(rough, SQUARE, copies=2), bound(PLANE, SQUARE, copies=2)
        assert wide.lower < narrow.lower * (1 - 1e-6)
        assert narrow.upper * (1 + 1e-6) < wide.upper < narrow.upper * 1.01


def test_an_averaged_bound_that_diverges_is_not_given_a_value():
    with pytest.raises(hs.ConvergenceError) as caught:
        bayes.averaged_cramer_rao(lambda x, y: np.diag([x**2, 1]), [(0, 1)] * 2)
    assert caught.value.upper == np.inf


def test_a_result_can_be_saved_although_the_family_is_a_lambda():
    bound = biased(PLANE, SQUARE, copies=2)
    assert pickle.loads(pickle.dumps(bound)).bias(0.1, 0.2) == approx(bound.bias(0.1, 0.2))


@pytest.mark.parametrize("prior", [stats.triang(0.3), stats.laplace(), stats.beta(0.5, 0.5), stats.expon(), stats.t(5)])
def test_kinks_poles_and_tails_of_a_prior_stay_inside_the_bracket(prior):
    expected = biased(1, prior, copies=50).value
    assert holds(biased(np.eye(2), [prior, (0, 1)], interest=0, copies=50), expected, digits=1e-11, width=0.1)
