import itertools
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, optimize, stats

import holevo_sdp as hs
from holevo_sdp import bayes
from tests import states, textbook

EXAMPLES, PLUS_MINUS = hs.examples, np.array([[1, 1], [1, -1]]) / 2**0.5
PHASE = hs.Family(lambda x: np.array([1, np.exp(1j * x)]) / 2**0.5)
CUBE = hs.Family(lambda x: np.array([1, np.exp(1j * x**3)]) / 2**0.5)
COIN = hs.Family.classical(lambda x: [x, 1 - x])

# The study, the target, n times the averaged Cramer-Rao bound, and for each n the OBB, Personick's bound and the MMSE.
TABLE = {
    "noon": (EXAMPLES.noon(), None, 0.01, {
        1: (0.004161226888, 0.004171822989, 0.004171822989),
        5: (0.001431602082, 0.001436270895, 0.001452003596),
        30: (0.0002945898904, 0.0002953199418, 0.0002995291753),
        1000: (9.798683152e-06, 9.803446394e-06, 9.843692946e-06),
    }),
    "dephasing 0.8": (EXAMPLES.dephased_qubit(0.8), None, 1.5625, {
        1: (0.5054446879, 0.5630848033, 0.5630848033),
        30: (0.04451627003, 0.04585396939, 0.06400620701),
    }),
    "dephasing 0.3": (EXAMPLES.dephased_qubit(0.3), None, 11.11111111, {
        1: (0.7554347219, 0.7859914073, 0.7859914073),
        30: (0.2285110015, 0.3043565872, 0.3305736006),
    }),
    "interferometer": (EXAMPLES.su2_interferometer(), None, 0.156265693, {
        1: (0.02627905606, 0.0269885169, 0.03217882479),
        1000: (0.0001500477664, 0.0001501961964, 0.001024716981),
    }),
    "field": (EXAMPLES.field_direction(), None, 0.7071067812, {
        1: (0.1503503984, 0.1613966748, 0.1718430305),
        5: (0.07348834514, 0.08264927382, 0.09429681666),
        30: (0.01848335062, 0.0196611791, 0.02693656367),
        1000: (0.0006797929018, 0.000682554081, 0.001778067772),
    }),
    "square of a phase": ((PHASE, stats.beta(2, 3), PLUS_MINUS), np.square, 0.8, {
        1: (0.03015533204, 0.0301928757, 0.03022079034),
        30: (0.01399231966, 0.01404264234, 0.01410150265),
    }),
    "zero inside": ((CUBE, (-0.5, 1), PLUS_MINUS * [1, 1j]), None, np.inf, {
        1: (0.1713944941, 0.1757036888, 0.1789761327),
        1000: (0.02034875645, 0.02263315524, 0.02309755224),
    }),
}  # fmt: skip


def agrees(bound, expected, rel=1e-8):
    return [bound.lower, bound.upper] == [approx(expected, rel=rel, abs=0)] * 2


def uniform_obb(information, width):
    root = np.sqrt(information)
    return 1 / information - 2 * np.tanh(width * root / 2) / (width * root**3)


def riccati_obb(density, information, pieces):
    """Sweeps R, S and T from both ends to the middle one of the `pieces`' edges, where they give T - S^2/R."""

    def sweep(edges):
        def rates(x, y):
            p, ratio = density(x), information(x) / density(x)
            return np.sign(edges[1] - edges[0]) * np.array([p, y[0], 2 * y[1]] - ratio * y[[0, 0, 1]] * y[[0, 1, 1]])

        y = np.zeros(3)
        for span in itertools.pairwise(edges):
            y = integrate.solve_ivp(rates, span, y, method="DOP853", rtol=1e-12, atol=1e-16).y[:, -1]
        return y

    middle = len(pieces) // 2
    (r, s, t), (r2, s2, t2) = sweep(pieces[: middle + 1]), sweep(pieces[: middle - 1 : -1])
    return t + t2 - (s - s2) ** 2 / (r + r2)


@pytest.mark.parametrize("name", TABLE)
def test_the_worked_examples(name):
    (family, prior, povm), target, cramer_rao, rows = TABLE[name]
    options, (obb, personick, mmse) = {"copies": list(rows), "target": target}, np.transpose(list(rows.values()))
    assert agrees(bayes.optimal_biased_bound(family, prior, **options), obb)
    assert agrees(bayes.personick_bound(family, prior, **options), personick)
    assert agrees(bayes.mmse(family, povm, prior, **options), mmse)
    averaged = bayes.averaged_cramer_rao(family, prior, target=target)
    # Beside a zero of the information, a numerical slope is within its error.
    assert agrees(averaged, cramer_rao) or (averaged.lower > 1e15 and averaged.upper == cramer_rao)
    assert "no bound on biased" in averaged.note


def test_ziv_zakai_values():
    family, prior, _ = EXAMPLES.dephased_qubit(1)
    expected = [0.2759879440, 0.09018911276, 0.01834259502, 0.0006033894723]
    assert agrees(bayes.ziv_zakai_bound(family, prior, copies=[1, 5, 30, 1000]), expected)
    assert agrees(bayes.ziv_zakai_bound(*EXAMPLES.dephased_qubit(0.8)[:2]), np.pi**2 / 12 - 0.8 * (8 / np.pi - 2))


def test_ziv_zakai_gives_the_variance_of_a_normal_prior_if_the_state_says_nothing():
    assert agrees(bayes.ziv_zakai_bound(hs.Family(lambda x: [1, 0]), stats.norm(3, 2)), 4, rel=1e-7)


def test_ziv_zakai_fills_the_valleys_of_a_periodic_family():
    t = np.linspace(0, 8, 400_001)
    confusion = (1 - t / 8) * (1 - np.abs(np.sin(t / 2)))
    filled = np.maximum.accumulate(np.where(np.abs(t - 2 * np.pi) < 1e-5, 1 - np.pi / 4, confusion)[::-1])[::-1]
    assert agrees(bayes.ziv_zakai_bound(PHASE, (0, 8)), np.trapezoid(t * filled, t) / 2, rel=1e-6)


@pytest.mark.parametrize("bound", [bayes.personick_bound, bayes.ziv_zakai_bound])
def test_spin_blocks_equal_the_tensor_power(bound):
    def qubit(x):
        return states.qubit([0.5 * np.cos(x), 0.4 * np.sin(x), 0.3 * x])[0]

    three = hs.Family(lambda x: np.kron(np.kron(qubit(x), qubit(x)), qubit(x)))
    assert bound(hs.Family(qubit), (0, 1), copies=3).value == approx(bound(three, (0, 1)).value, rel=1e-8)


@pytest.mark.parametrize(("start", "width"), [(0, 1), (0, 1e-9), (1e6, 1), (-1e9, 2e9)])
def test_constant_information_on_any_interval_for_any_number_of_copies(start, width):
    copies = np.array([1, 100, 10**8])
    bound = bayes.optimal_biased_bound(3 / width**2, (start, start + width), copies=copies)
    assert agrees(bound, uniform_obb(3 * copies / width**2, width))
    x, r = np.array([0, 0.3, 1]), np.sqrt(3)
    assert bound.bias(start + width * x)[0] / width == approx((np.cosh(r - r * x) - np.cosh(r * x)) / (r * np.sinh(r)))


@pytest.mark.parametrize("information", [0, 1e-14, 1])
def test_next_to_no_information_leaves_the_variance(information):
    assert agrees(bayes.optimal_biased_bound(information, (0, 1e-9)), 1e-18 / 12)


@pytest.mark.parametrize("prior", [stats.norm(5, 0.5), stats.Normal(mu=-1e4, sigma=0.5)])
@pytest.mark.parametrize("bound", [bayes.optimal_biased_bound, bayes.van_trees_bound])
def test_a_normal_prior_adds_its_information(bound, prior):
    assert agrees(bound(2, prior, copies=[1, 10**8]), 1 / np.array([6, 2e8 + 4]))


@pytest.mark.parametrize(("a", "b"), [(1, 1), (2, 3), (0.5, 0.5), (0.7, 4), (1.5, 1.2), (300, 100)])
def test_a_coin_with_a_beta_prior(a, b):
    prior, copies = stats.beta(a, b), np.array([1, 20, 10**8])
    expected = a * b / ((a + b) * (a + b + 1) * (a + b + copies))
    assert agrees(bayes.optimal_biased_bound(lambda x: 1 / (x * (1 - x)), prior, copies=copies), expected)
    assert agrees(bayes.optimal_biased_bound(COIN, prior, copies=20), expected[1])
    best = pickle.loads(pickle.dumps(bayes.mmse(COIN, None, prior, copies=20)))
    assert agrees(best, expected[1])
    assert best.estimator([[15, 5]]) == approx([(a + 15) / (a + b + 20)])
    assert best.bias(0.7) == approx((a + 14) / (a + b + 20) - 0.7, abs=1e-8)


@pytest.mark.parametrize("step", [0.5, 0.5001, 0.37])
@pytest.mark.parametrize("low", [1, 1e-3])
def test_a_prior_with_a_jump(step, low):
    prior = stats.rv_histogram(([3, low], [0, step, 1]), density=True)
    expected = riccati_obb(prior.pdf, lambda x: 20, [1e-14, step - 1e-14, step + 1e-14, 1 - 1e-14])
    assert agrees(bayes.optimal_biased_bound(20, prior), expected)


def test_information_that_vanishes_on_a_stretch_and_a_prior_that_does():
    expected = riccati_obb(lambda x: 1, lambda x: 50 * (x > 0.3), [0, 0.3, 0.3 + 1e-14, 1])
    assert agrees(bayes.optimal_biased_bound(lambda x: 50 * (x > 0.3), (0, 1)), expected)
    apart = stats.rv_histogram(([1, 0, 1], [0, 1, 2, 3]), density=True)
    assert agrees(bayes.optimal_biased_bound(5, apart), uniform_obb(5, 1))


@pytest.mark.parametrize("prior", [stats.cauchy(), stats.expon(), stats.laplace(), stats.gamma(0.5), stats.lognorm(1)])
def test_many_copies_approach_cramer_rao_under_any_prior(prior):
    bound = bayes.optimal_biased_bound(1, prior, copies=[1, 10**8])
    assert bound.gap.max() < 1e-8
    assert 1e12 * bayes.optimal_biased_bound(1, prior, copies=10**12).value == approx(1, rel=2e-3)


def test_van_trees_needs_a_prior_of_finite_information():
    assert agrees(bayes.van_trees_bound(10, stats.beta(3, 3)), 1 / 50)
    assert agrees(bayes.van_trees_bound(10, stats.laplace()), 1 / 11)
    assert bayes.van_trees_bound(10, stats.beta(2, 2)).value == 0
    with pytest.raises(hs.ModelError, match="vanishes at both ends"):
        bayes.van_trees_bound(10, (0, 1))


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(2, 3), st.integers(1, 3))
def test_the_bounds_are_ordered(seed, dimension, copies):
    rng = np.random.default_rng(seed)
    terms, prior = states.gaussian(rng, 2, dimension, dimension), stats.beta(*rng.integers(3, 6, 2))

    def state(x):
        a = terms[0] + 3 * x * terms[1]
        return a @ a.conj().T / np.vdot(a, a)

    family, povm = hs.Family(state), states.povm(rng, dimension, 3)
    bounds = [
        bound(family, prior, copies=copies)
        for bound in (bayes.van_trees_bound, bayes.optimal_biased_bound, bayes.personick_bound)
    ]
    assert (np.diff([*map(float, bounds), bayes.mmse(family, povm, prior, copies=copies).upper]) >= 0).all()


def test_personicks_measurement_attains_his_bound():
    family, prior, _ = EXAMPLES.field_direction()
    bound = bayes.personick_bound(family, prior, copies=2)
    pair = hs.Family(lambda x: np.kron(family(x), family(x)))
    assert bound.measurement.covariance == approx(bound.value)
    assert bayes.mmse(pair, bound.measurement, prior).value == approx(bound.value)


def test_an_array_of_copies_shares_the_familys_calls():
    calls = []
    family = hs.Family(lambda x: calls.append(x) or PHASE(x))
    bayes.optimal_biased_bound(family, (0, 1))
    once = len(calls)
    bayes.optimal_biased_bound(family, (0, 1), copies=10 ** np.arange(9))
    assert len(calls) == 2 * once


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: bayes.mmse(PHASE, states.povm(np.random.default_rng(0), 2, 9), (0, 1), copies=1000),
            hs.TooLargeError,
            "count vectors",
        ),
        (lambda: bayes.personick_bound(*EXAMPLES.dephased_qubit()[:2], copies=1000), hs.TooLargeError, "300 qubits"),
        (lambda: bayes.optimal_biased_bound(EXAMPLES.qubit_clock, (0, 1)), hs.ModelError, "for one"),
        (lambda: bayes.optimal_biased_bound(1, lambda x: 1), hs.ModelError, "a function.*pair.*rv_histogram"),
        (lambda: bayes.optimal_biased_bound(1, None), hs.ModelError, "pair.*rv_histogram"),
        (lambda: bayes.optimal_biased_bound(1, (0, np.inf)), hs.ModelError, "pair.*rv_histogram"),
        (lambda: bayes.optimal_biased_bound(PHASE.at(1), (0, 1)), hs.ModelError, "Pass a Family"),
        (lambda: bayes.personick_bound(PHASE.at(1), (0, 1)), hs.ModelError, "Pass Family"),
        (lambda: bayes.optimal_biased_bound(1, (0, 1), copies=None), hs.ModelError, "whole number"),
        (lambda: bayes.mmse(PHASE, lambda x: PLUS_MINUS, (0, 1)), hs.ModelError, "effects or its kets"),
        (lambda: bayes.optimal_biased_bound(1, (1, 0)), hs.ModelError, "a < b"),
        (lambda: bayes.optimal_biased_bound(1, stats.poisson(3)), hs.ModelError, "continuous"),
        (lambda: bayes.optimal_biased_bound(1, stats.multivariate_t(0, 1)), hs.ModelError, "one variable"),
        (lambda: bayes.optimal_biased_bound(1, stats.norm(np.arange(5))), hs.ModelError, "one continuous"),
        (lambda: bayes.optimal_biased_bound(COIN, stats.norm(0.5, 0.05)), hs.ModelError, "truncnorm"),
        (lambda: bayes.optimal_biased_bound(-1, (0, 1)), hs.ModelError, "negative"),
        (lambda: bayes.optimal_biased_bound(1, (0, 1), copies=0), hs.ModelError, "copies"),
        (lambda: bayes.mmse(PHASE, PLUS_MINUS, stats.cauchy()), hs.ModelError, "variance"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("prior", [stats.expon(), stats.lognorm(0.5, scale=0.3), (0, 60)])
def test_a_state_that_saturates_in_the_priors_tail(prior):
    family = hs.Family(lambda rate: states.qubit([np.exp(-rate), 0, 0])[0])
    expected = bayes.optimal_biased_bound(lambda rate: np.exp(-2 * rate) / -np.expm1(-2 * rate), prior, copies=10).value
    assert bayes.optimal_biased_bound(family, prior, copies=10).value == approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    "state",
    [
        lambda t: np.diag([1, np.exp(-1 / t)]) / (1 + np.exp(-1 / t)),
        lambda t: states.qubit([0, 0, np.tanh(0.5 / t)])[0],
    ],
)
def test_a_thermometer_down_to_zero_temperature(state):
    family = hs.Family(state)
    expected = bayes.optimal_biased_bound(lambda t: np.exp(-1 / t) / (1 + np.exp(-1 / t)) ** 2 / t**4, (0, 2)).value
    assert bayes.optimal_biased_bound(family, (0, 2)).value == approx(expected, rel=1e-7)


def test_ziv_zakai_for_a_coin_whose_distances_have_kinks():
    x, counts = (np.arange(2000) + 0.5) / 2000, np.arange(4)[:, None]
    chances = stats.binom.pmf(counts, 3, x)
    confusion = [np.minimum(chances[:, k:], chances[:, : 2000 - k]).sum() / 2000 for k in range(2000)]
    assert bayes.ziv_zakai_bound(COIN, (0, 1), copies=3).value == approx(np.arange(2000) @ confusion / 8e6, rel=1e-5)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: bayes.averaged_cramer_rao(lambda g: np.exp(-2 * g), stats.expon(scale=0.45)), 10),
        (lambda: bayes.averaged_cramer_rao(lambda g: np.exp(-2 * g), stats.expon()), np.inf),
        (lambda: bayes.averaged_cramer_rao(lambda g: g**0.7, (0, 1)), 1 / 0.3),
        (lambda: bayes.averaged_cramer_rao(lambda g: abs(g - 0.3), (0, 1)), np.inf),
        (lambda: bayes.averaged_cramer_rao(1e-72, (0, 1e36)), 1e72),
        (lambda: bayes.averaged_cramer_rao(1, (0, 1), target=lambda x: x > 0.5), np.inf),
        (lambda: bayes.van_trees_bound(1, stats.gamma(2.1)), 1 / 11),
        (lambda: bayes.van_trees_bound(1, stats.beta(2.2, 2.2)), 1 / 82.6),
        (lambda: bayes.van_trees_bound(1, stats.norm(), target=lambda x: x > 0.3), stats.norm.pdf(0.3) ** 2 / 2),
        (lambda: bayes.van_trees_bound(1, stats.norm(), target=np.square), 0),
    ],
)
def test_slow_convergence_is_not_taken_for_divergence(call, expected):
    bound = call()
    assert bound.value == approx(expected, rel=1e-6)
    assert bound.lower <= expected <= bound.upper
    assert ("diverges" in bound.note) == (expected == np.inf)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: bayes.averaged_cramer_rao(lambda x: abs(x - 0.3) ** 0.5, (0, 1)), 2 * (0.3**0.5 + 0.7**0.5)),
        (lambda: bayes.averaged_cramer_rao(lambda x: x**0.99, (0, 1)), 100),
        (lambda: bayes.averaged_cramer_rao(lambda x: x + 1e-7, (0, 1)), np.log(1e7 + 1)),
        (lambda: bayes.averaged_cramer_rao(lambda x: np.exp(-1 / x), (0, 1)), np.inf),
        (lambda: bayes.averaged_cramer_rao(1, (0, 1), target=lambda x: abs(x - 0.37)), 1),
        (lambda: bayes.averaged_cramer_rao(1, (0, 1), target=lambda x: x + 0.01 * (x > 0.37)), np.inf),
        (lambda: bayes.van_trees_bound(1, stats.laplace_asymmetric(2)), 1 / 2),
        (lambda: bayes.van_trees_bound(1, stats.triang(0.37)), 0),
    ],
)
def test_singularities_sharp_peaks_and_kinks(call, expected):
    bound = call()
    assert bound.lower <= expected <= bound.upper
    assert agrees(bound, expected, rel=1e-7)


def test_a_tail_that_is_lost_in_rounding_leaves_the_averaged_bound_open():
    family = hs.Family(lambda rate: states.qubit([np.exp(-rate), 0, 0])[0])
    assert bayes.averaged_cramer_rao(family, stats.expon()).upper == np.inf


def test_personick_calls_the_family_once_at_each_point():
    calls = []
    bayes.personick_bound(hs.Family(lambda x: calls.append(x) or PHASE(x)), (0, 1))
    assert len(calls) == len(set(calls))


def test_ziv_zakai_calls_the_family_a_few_hundred_times_whatever_its_phase():
    rng, calls = np.random.default_rng(0), []
    family = hs.Family(lambda x: calls.append(x) or PHASE(x) * np.exp(2j * np.pi * rng.random()))
    assert agrees(bayes.ziv_zakai_bound(family, (0, np.pi), copies=[1, 1000]), [0.2759879440, 0.0006033894723])
    assert len(calls) < 300


@pytest.mark.parametrize("copies", [2, 80])
def test_ziv_zakai_for_commuting_states_in_any_basis(copies):
    basis, x = states.unitary(np.random.default_rng(0), 2), (np.arange(2000) + 0.5) / 2000
    chances = stats.binom.pmf(np.arange(copies + 1)[:, None], copies, 0.2 + 0.6 * x)
    confusion = [np.minimum(chances[:, k:], chances[:, : 2000 - k]).sum() / 2000 for k in range(2000)]
    family = hs.Family(lambda x: basis * [0.2 + 0.6 * x, 0.8 - 0.6 * x] @ basis.conj().T)
    expected = np.arange(2000) @ confusion / 8e6
    assert bayes.ziv_zakai_bound(family, (0, 1), copies=copies).value == approx(expected, rel=3e-5)


@pytest.mark.parametrize("seed", range(12))
def test_personick_and_the_mmse_equal_their_definitions(seed):
    study = states.bayesian_case(seed)
    family, options = hs.Family(study.state), {"copies": study.copies, "target": study.target}
    assert agrees(bayes.personick_bound(family, study.prior, **options), textbook.personick(study, 1500), rel=1e-6)
    assert agrees(bayes.mmse(family, study.povm, study.prior, **options), textbook.mmse(study, 1500), rel=1e-6)


@pytest.mark.parametrize("copies", [1, 100, 10**4, 10**8])
def test_ziv_zakai_finds_a_revival_however_narrow(copies):
    def confusion(t):
        return (1 - t / (3 * np.pi)) * (1 - np.sqrt(-np.expm1(copies * np.log1p(-(np.sin(t / 2) ** 2)))))

    # H falls to the height 1/3 of its revival at 2 pi, is filled to that height until there, and falls again.
    start, width = optimize.brentq(lambda t: confusion(t) - 1 / 3, 0, 3, xtol=1e-15), min(20 / copies**0.5, 3.14159)
    flanks = [
        integrate.quad(lambda t: t * confusion(t), *ends)[0] for ends in ((0, start), 2 * np.pi + np.array([0, width]))
    ]
    bound = bayes.ziv_zakai_bound(PHASE, (0, 3 * np.pi), copies=copies)
    assert bound.lower <= (sum(flanks) + (4 * np.pi**2 - start**2) / 6) / 2 <= bound.upper < bound.lower * (1 + 1e-7)


@pytest.mark.parametrize("bound", [bayes.personick_bound, bayes.ziv_zakai_bound, partial(bayes.mmse, povm=PLUS_MINUS)])
@pytest.mark.parametrize("kind", [np.complex64, np.float32])
def test_kets_in_single_precision(bound, kind):
    def ket(x):
        return np.array([np.cos(x / 2), np.sin(x / 2)])

    exact = bound(hs.Family(ket), prior=(0, 3)).value
    single = bound(hs.Family(lambda x: ket(x).astype(kind)), prior=(0, 3))
    assert exact * (1 - 1e-5) < single.lower < exact < single.upper < exact * (1 + 1e-5)


@pytest.mark.parametrize(
    "prior", [stats.truncate(stats.Normal(), lb=0), stats.beta(3, 1, 0.1, 0.2), stats.vonmises(0.5)]
)
def test_van_trees_refuses_a_prior_that_does_not_vanish_at_its_ends(prior):
    with pytest.raises(hs.ModelError, match="vanishes at both ends"):
        bayes.van_trees_bound(1, prior)
    assert 0 < bayes.optimal_biased_bound(1, prior).value < 1


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="scipy has it from 1.16 on")
def test_a_discrete_distribution_is_no_density():
    with pytest.raises(hs.ModelError, match="continuous"):
        bayes.optimal_biased_bound(1, stats.Binomial(n=10, p=0.3))


@pytest.mark.parametrize("bound", [bayes.personick_bound, partial(bayes.mmse, povm=np.eye(2))])
@pytest.mark.parametrize("edge", [0.5, 0.3])
def test_an_error_that_is_truly_zero_is_returned(bound, edge):
    result = bound(hs.Family(lambda x: np.eye(2)[int(x > edge)]), prior=(0, 1), target=lambda x: float(x > edge))
    assert result.lower == 0
    assert result.upper < 1e-10


@pytest.mark.parametrize("bound", [bayes.optimal_biased_bound, bayes.personick_bound, bayes.averaged_cramer_rao])
def test_a_declared_error_of_the_states_reaches_the_bracket(bound):
    exact = bound(hs.Family(lambda x: states.qubit((0.6 * np.cos(x), 0.6 * np.sin(x), 0))[0]), (0, 2)).value
    blurred = hs.Family(lambda x: states.qubit((0.6001 * np.cos(x), 0.6001 * np.sin(x), 0))[0], atol=1e-4)
    result = bound(blurred, (0, 2))
    assert 0.98 * exact < result.lower < exact < result.upper < 1.02 * exact


def test_a_tail_in_which_the_information_underflows_is_inside_the_bracket():
    bound = bayes.averaged_cramer_rao(lambda x: np.exp(-2 * x), stats.expon(scale=0.49))
    assert 50 * (1 - 1e-5) < bound.lower <= 50 <= bound.upper < 50 * (1 + 1e-4)
