import numpy as np
import pytest
from pytest import approx
from scipy import stats

import holevo_sdp as hs
from holevo_sdp import bayes
from tests import states
from tests.priors import DICE, OFFSET, PLANE, SQUARE

COIN = hs.Family.classical(lambda x: [x, 1 - x])
PLUS_MINUS = np.array([[1, 1], [1, -1]]) / 2**0.5


@pytest.mark.parametrize("counts", [[0, 0, 0], [5, 3, 0], [400, 70, 30], [600_000, 3, 400_000]])
def test_a_die_stays_dirichlet(counts):
    after, alpha = bayes.posterior(DICE, None, stats.dirichlet([2, 3, 1.5]), counts), np.add([2, 3, 1.5], counts)
    exact = stats.dirichlet(alpha)
    widths = np.sqrt(exact.var()[:2])
    assert (after.mean - exact.mean()[:2]) / widths == approx([0, 0], abs=1e-6)
    assert after.covariance / np.outer(widths, widths) == approx(
        exact.cov()[:2, :2] / np.outer(widths, widths), abs=1e-5
    )
    assert (after.mode - (alpha[:2] - 1) / (alpha.sum() - 3)) / widths == approx([0, 0], abs=1e-3)
    for index, name in enumerate(after.names):
        expected = stats.beta(alpha[index], alpha.sum() - alpha[index]).interval(0.9)
        assert after.interval(name, 0.9) == approx(expected, abs=1e-3 * widths[index])


def test_a_peak_at_the_edge():
    after = bayes.posterior(COIN, None, (0, 1), [0, 10**6])
    assert after.mean == approx([1 / (10**6 + 2)], rel=1e-6)
    assert after.mode == approx([0], abs=1e-12)


def test_data_far_beyond_the_priors_tail():
    logistic = hs.Family.classical(lambda x: [1 / (1 + np.exp(-x)), 1 / (1 + np.exp(x))])
    after = bayes.posterior(logistic, None, stats.norm(0, 0.1), [90_000, 10_000])
    x = np.linspace(2, 2.4, 4001)
    logs = -50 * x**2 - 90_000 * np.log1p(np.exp(-x)) - 10_000 * np.log1p(np.exp(x))
    assert after.mean == approx([np.average(x, weights=np.exp(logs - logs.max()))], abs=1e-8)


def test_every_fringe_keeps_its_weight():
    fringes = hs.Family(lambda x: OFFSET(5 * x, 0))
    after = bayes.posterior(fringes, PLUS_MINUS, (-1, 2), [700_000, 300_000])
    first = 2 * np.arccos(0.7**0.5)
    peaks = np.add.outer([first, -first], 2 * np.pi * np.arange(-2, 3)).ravel() / 5
    peaks = peaks[(peaks > -1) & (peaks < 2)]
    assert after.mean == approx([peaks.mean()], abs=1e-6)
    assert after.marginal("x").cdf(0) == approx((peaks < 0).mean(), abs=1e-6)


def test_a_ridge_leaves_the_prior_along_it():
    C = np.array([[0.04, 0.01], [0.01, 0.02]])
    after = bayes.posterior(OFFSET, PLUS_MINUS, stats.multivariate_normal([1, 0.5], C), [600, 400])
    # The data see only s = a + b. Given s, the prior is normal with a mean that is linear in s.
    s = np.linspace(1, 1.8, 8001)
    logs = -((s - 1.5) ** 2) / (2 * C.sum()) + 1200 * np.log(np.cos(s / 2)) + 800 * np.log(np.sin(s / 2))
    weights, slope = np.exp(logs - logs.max()), C.sum(1) / C.sum()
    assert after.mean == approx([1, 0.5] + slope * (np.average(s, weights=weights) - 1.5), abs=1e-7)
    expected = C + np.outer(slope, slope) * (np.cov(s, aweights=weights, ddof=0) - C.sum())
    assert after.covariance == approx(expected, rel=1e-5)
    assert after.marginal("b").var() == approx(expected[1, 1], rel=1e-3)
    assert after.marginal("b").mean() == approx(after.mean[1], abs=1e-5)


def test_the_posterior_mean_is_the_estimator_of_the_mmse():
    povm = states.povm(np.random.default_rng(0), 2, 4)
    estimator = bayes.mmse(PLANE, povm, SQUARE, copies=12).estimator
    assert bayes.posterior(PLANE, povm, SQUARE, [5, 3, 0, 4]).mean == approx(estimator([5, 3, 0, 4]), abs=1e-6)


def test_three_parameters_under_normal_priors_that_end_inside_the_domain():
    povm = (np.eye(2) + np.concatenate([states.PAULI, -states.PAULI])) / 6
    after = bayes.posterior(hs.examples.bloch_qubit, povm, [stats.norm(0, 0.05)] * 3, [60, 40, 55, 40, 60, 45])
    x = np.linspace(-0.5, 0.5, 2001)[:, None]
    weights = np.exp(-200 * x**2) * (1 + x) ** [60, 40, 55] * (1 - x) ** [40, 60, 45]
    assert after.mean == approx((x * weights).sum(0) / weights.sum(0), abs=1e-7)


def test_an_impossible_outcome_is_refused():
    with pytest.raises(hs.ModelError, match="impossible"):
        bayes.posterior(hs.Family.classical(lambda x: [x, 1 - x, 0]), None, (0, 1), [1, 1, 1])


def test_many_fringes_share_the_weight_evenly():
    after = bayes.posterior(hs.Family(lambda x: OFFSET(x, 0)), PLUS_MINUS, (0, 48 * np.pi), [950, 50])
    assert np.diff(after.marginal("x").cdf(np.pi * np.arange(49))) == approx(np.full(48, 1 / 48), abs=1e-5)
    faded = hs.Family(lambda x, v: np.array([[1, v * np.exp(-1j * x)], [v * np.exp(1j * x), 1]]) / 2)
    after = bayes.posterior(faded, PLUS_MINUS, [(0, 20 * np.pi), (0.99, 1)], [700, 300])
    assert np.diff(after.marginal("x").cdf(2 * np.pi * np.arange(11))) == approx(np.full(10, 0.1), abs=1e-4)


def test_an_angle():
    after = bayes.posterior(hs.Family(lambda x: OFFSET(x, 0)), PLUS_MINUS, {"x": bayes.Angle()}, [7, 3])
    assert after.mean == approx([np.pi])


def test_a_prior_that_the_counts_contradict_or_that_has_a_gap_is_refused():
    with pytest.raises(hs.ModelError, match="contradict"):
        bayes.posterior(COIN, None, stats.beta(1, 1000), [8000, 2000])
    gapped = stats.rv_histogram(([1, 5, 0, 3], [0, 0.2, 0.5, 0.6, 1]), density=False)()
    with pytest.raises(hs.ModelError, match="zero on a stretch"):
        bayes.posterior(COIN, None, gapped, [5, 5])
