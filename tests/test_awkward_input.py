"""Each kind of awkward input, on every public call that it can reach."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import holevo_sdp as hs
from tests import states

RNG = np.random.default_rng(0)
RHO, DRHO = states.with_spectrum(RNG, [0.4, 0.4, 0.2], 4)
POVM, BASIS = states.povm(RNG, 3, 9), states.unitary(RNG, 3)
NAMES = ["sld", "rld", "holevo", "gill_massar", "nagaoka_hayashi", "most_informative"]

# Every call that takes a model, a weight and the interest, and returns a bound.
BOUNDS = {name: getattr(hs, f"{name}_bound") for name in NAMES} | {
    "scs": partial(hs.nagaoka_hayashi_bound, solver="scs"),
    "clarabel": partial(hs.gill_massar_bound, solver="clarabel"),
    "measurement": lambda model, *weight, povm=POVM, **options: hs.measurement_bound(model, povm, *weight, **options),
    "loss": hs.information_loss,
}
OTHERS = [hs.compare, hs.fisher_information, hs.scores, hs.classify, hs.orthogonalize, hs.plot.tradeoff]
every_bound = pytest.mark.parametrize("bound", BOUNDS.values(), ids=BOUNDS)


def value(bound, rho=RHO, drho=DRHO, weight=None, interest=(0, 1), **options):
    return bound(hs.Model(rho, drho), weight, interest=interest, **options).upper


@every_bound
def test_units_basis_order_and_redundant_nuisance_do_not_matter(bound):
    drho = [1e9 * DRHO[3], 1e12 * DRHO[1], 0 * RHO, 1e-12 * DRHO[0], DRHO[2], DRHO[2] - DRHO[3]]
    rho, drho, povm = (BASIS @ part @ BASIS.conj().T for part in (RHO, drho, POVM))
    options = {"povm": povm} if bound is BOUNDS["measurement"] else {}
    assert value(bound, rho, drho, [1e24, 1e-24], [1, 3], **options) == approx(value(bound), rel=1e-5)


@every_bound
@pytest.mark.parametrize("spectrum", [[0.5, 0.3, 0.2], [0.7, 0.3, 0], [1, 0, 0]])
def test_single_precision_and_solver_noise_are_accepted(bound, spectrum):
    rng = np.random.default_rng(1)
    rho, drho = states.with_spectrum(rng, spectrum, 3)
    exact, scale = bound(hs.Model(rho, drho), interest=[0, 1]), value(hs.most_informative_bound, rho, drho)
    single = rho.astype("c8"), drho.astype("c8")
    for data in single, [part + 1e-8 * states.gaussian(rng, *part.shape) for part in (rho, drho)]:
        result = bound(hs.Model(*data), interest=[0, 1])
        assert result.lower <= exact.upper
        assert exact.lower <= result.upper
        assert result.lower == approx(exact.lower, rel=1e-3, abs=1e-3 * scale)


@every_bound
@pytest.mark.parametrize("drho", [DRHO[[0, 1, 0]], 0 * DRHO])
def test_an_undetermined_quantity_is_infinite(bound, drho):
    result = bound(hs.Model(RHO, drho), interest=[0, 1])
    assert result.value == np.inf
    assert "does not determine 'theta0'" in result.note


@every_bound
def test_a_zero_weight_costs_nothing(bound):
    assert value(bound, weight=[0, 0]) == 0


@pytest.mark.parametrize("name", NAMES)
def test_a_change_of_rank_is_said(name):
    bound = BOUNDS[name](hs.Model(np.diag([0.6, 0.4, 0]), [np.diag([1, -1, 0]), np.diag([1, 0, -1])]))
    assert bound.value == approx(0.12 if name == "gill_massar" else 0.24)
    assert "rank" in bound.note


@pytest.mark.parametrize("call", [*BOUNDS.values(), *OTHERS])
def test_no_model_and_unknown_or_repeated_names_are_refused(call):
    for model, interest in ((RHO, [0, 1]), (hs.Model(RHO, DRHO), ["x", 0]), (hs.Model(RHO, DRHO), [0, 0])):
        with pytest.raises(hs.ModelError):
            call(model, interest=interest)


@pytest.mark.parametrize("weight", [[1, -1], [1, np.nan], [[1, 2], [0, 1]], [1, 1, 1]])
def test_a_bad_weight_is_refused(weight):
    calls = [partial(bound, hs.Model(RHO, DRHO)) for bound in (*BOUNDS.values(), hs.compare)] + [
        partial(hs.simulate, hs.examples.qubit_clock, {}, 100),
        partial(hs.sweep, hs.examples.qubit_clock, {}, "sld"),
        partial(hs.optimize_probe, hs.examples.phase_loss_channel(2)),
    ]
    for call in calls:
        with pytest.raises(hs.ModelError, match="weight"):
            call(weight, interest=[0, 1])


@pytest.mark.parametrize("factor", [2, np.nan])
def test_a_function_that_returns_no_state_is_refused(factor):
    family = hs.Family(lambda x: factor * hs.examples.bloch_qubit(x / 2))
    coin = hs.Family.classical(lambda x: factor * np.array([x, 1 - x]))
    calls = [
        partial(hs.simulate, family, 0.5, 100),
        partial(hs.orthogonal_curve, family, 0.5, "x", 1),
        partial(hs.bayes.mmse, family, np.eye(2), (0, 1)),
        partial(hs.bayes.mmse, coin, None, (0, 1)),
        *(
            partial(getattr(hs.bayes, f"{name}_bound"), family, (0, 1))
            for name in ("optimal_biased", "personick", "ziv_zakai")
        ),
    ]
    for call in calls:
        with pytest.raises(hs.ModelError, match="The state"):
            call()


def test_probabilities_are_checked_over_the_whole_prior():
    with pytest.raises(hs.ModelError, match="probability"):
        hs.bayes.mmse(hs.Family.classical(lambda x: [x, 1 - x]), None, (0, 1.5))


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_every_size_limit_refuses_under_a_4_gb_cap():
    script = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
import numpy as np, pytest, scipy.sparse, holevo_sdp as hs
from tests import states

rng, sparse = np.random.default_rng(0), scipy.sparse.eye_array(2**16, format="csr")
qubit, ket = hs.examples.bloch_qubit.at(), hs.Model.from_ket(*states.ket(rng, 2**16, 2))
mixed, noisy = hs.Model(*states.wishart(rng, 520, 3)), hs.examples.dephased_qubit()
for call in [
    lambda: hs.Model(sparse / 2**16, [scipy.sparse.eye_array(2**16, k=1)]),
    lambda: hs.Model(np.broadcast_to(qubit.rho, (10**8, 2, 2)), qubit.drho[None]),
    lambda: hs.holevo_bound(hs.Model(*states.wishart(rng, 20, 300))),
    lambda: hs.holevo_bound(ket).observables,
    lambda: hs.scores(ket),
    lambda: hs.nagaoka_hayashi_bound(mixed),
    lambda: hs.nagaoka_hayashi_bound(mixed, interest=[0, 1], solver="scs"),
    lambda: hs.nagaoka_hayashi_bound(qubit.copies(500)),
    lambda: hs.nagaoka_hayashi_bound(qubit.copies(10**12)),
    lambda: hs.most_informative_bound(mixed),
    lambda: hs.most_informative_bound(ket).measurement,
    lambda: hs.most_informative_bound(hs.Model(*states.wishart(rng, 700, 1))).measurement,
    lambda: hs.scores(hs.examples.dice.at().copies(10**12)),
    lambda: qubit.copies(30).rho,
    lambda: hs.Channel.from_lindblad(sparse, [sparse], 1, [sparse])(np.eye(1, 2**16)[0]),
    lambda: hs.optimize_probe(hs.Channel.from_lindblad(sparse, [sparse], 1, [sparse])),
    lambda: hs.optimize_probe(hs.examples.phase_loss_channel(2), ancilla=10**9),
    lambda: hs.simulate(hs.examples.qubit_clock, {}, 100, trials=10**10),
    lambda: hs.sweep(hs.examples.bloch_qubit, dict.fromkeys("xyz", np.zeros(1000))),
    lambda: hs.bayes.mmse(noisy.family, noisy.povm, noisy.prior, copies=10**8),
    lambda: hs.bayes.personick_bound(noisy.family, noisy.prior, copies=10**4),
    lambda: hs.bayes.personick_bound(noisy.family, noisy.prior, copies=12).measurement,
    lambda: hs.bayes.least_risk(hs.examples.bloch_qubit, [(-0.5, 0.5)] * 3, copies=200),
    lambda: hs.bayes.holevo_bound(hs.examples.bloch_qubit, [(0, 0.1)] * 3, copies=10**4),
    lambda: hs.bayes.holevo_bound(hs.examples.dice, [(0.1, 0.2)] * 2, copies=10**8),
    lambda: hs.bayes.van_trees_bound(np.eye(40), [(0, 1)] * 40),
    lambda: hs.bayes.ziv_zakai_bound(noisy.family, noisy.prior, copies=10**4),
]:
    with pytest.raises(hs.TooLargeError):
        call()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parent.parent)
