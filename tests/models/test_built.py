import mpmath
import numpy as np
import pytest
import qutip
import scipy.linalg
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from holevo_sdp import Model
from holevo_sdp.examples.sensors import ising_operators
from tests import states
from tests.channels.references import LOWERING, X, Y, Z, jet, liouvillian, on_all

seeds = st.integers(0, 2**32)


def holds(bound, truth, gap):
    return np.all((bound.lower <= truth) & (truth <= bound.upper) & (bound.gap < gap))


@given(seeds, st.floats(0.2, 50), st.booleans())
def test_a_thermal_state_equals_the_exponential(seed, temperature, degenerate):
    h, *dh = states.hermitian(np.random.default_rng(seed), 3, 4, 4)
    h = np.kron(h[:2, :2], np.eye(2)) if degenerate else h
    gibbs = scipy.linalg.expm(-h / temperature)
    slopes = [
        scipy.linalg.expm_frechet(-h / temperature, d)[1] for d in (*(-d / temperature for d in dh), h / temperature**2)
    ]
    rho = gibbs / np.trace(gibbs)
    expected = [rho, *((slope - rho * np.trace(slope)) / np.trace(gibbs) for slope in slopes)]
    model = Model.thermal(h, dh, temperature)
    assert (model.names[-1], jet(model)) == ("temperature", approx(np.array(expected), abs=1e-11))


@pytest.mark.parametrize("seed", range(3))
def test_a_cold_thermal_state_is_exact_in_any_basis(seed):
    basis = states.unitary(np.random.default_rng(seed), 2) if seed else np.eye(2)
    h, temperatures = basis @ np.diag([3, 4]) @ basis.conj().T, np.geomspace(3.3e-3, 100, 20)
    truth = temperatures**4 * 4 * np.cosh(0.5 / temperatures) ** 2
    family = hs.Family(lambda temperature: Model.thermal(h, None, temperature))
    assert holds(hs.sld_bound(Model.thermal(h, None, temperatures)), truth, 1e-9)
    assert holds(hs.sld_bound(family.at(temperatures)), truth, 1e-9)


@pytest.mark.parametrize("temperature", [0.02, 0.1, 2])
@pytest.mark.parametrize("seed", range(4))
def test_the_bracket_of_a_cold_chain_holds_the_value_in_high_precision(seed, temperature):
    h, slope = states.hermitian(np.random.default_rng(seed), 2, 5, 5) / 3
    with mpmath.workdps(250):
        energies, vectors = mpmath.eighe(mpmath.matrix(h.tolist()))
        force = vectors.H * mpmath.matrix(slope.tolist()) * vectors
        weights = [mpmath.exp(-energy / temperature) for energy in energies]
        p, levels = [weight / sum(weights) for weight in weights], range(5)
        logs = [
            [force[a, a].real / temperature for a in levels],
            [-energies[a] / mpmath.mpf(temperature) ** 2 for a in levels],
        ]
        logs = [[value - mpmath.fdot(p, row) for value in row] for row in logs]
        fisher = mpmath.matrix([[sum(p[a] * u[a] * v[a] for a in levels) for u in logs] for v in logs])
        for a, b in zip(*np.triu_indices(5, 1), strict=True):
            a, b = int(a), int(b)
            fisher[0, 0] += 4 * abs(force[a, b] * (p[a] - p[b]) / (energies[a] - energies[b])) ** 2 / (p[a] + p[b])
        truth = [float((fisher**-1)[j, j]) for j in range(2)]
    model = Model.thermal(h, slope, temperature)
    assert all(holds(hs.sld_bound(model, interest=j), truth[j], 1e-8) for j in range(2))


def test_a_sparse_thermal_state_is_diagonalised_by_sectors():
    """Fourteen free spins, which no dense matrix could hold."""
    field = ising_operators(14)[1]
    model = Model.thermal(0.5 * field, {"field": field}, [0.3, 1]).fix("temperature")
    assert hs.fisher_information(model)[:, 0, 0] == approx(14 / (np.array([0.3, 1]) * np.cosh([0.5 / 0.3, 0.5])) ** 2)
    coupling, field = ising_operators(6)
    sparse, rotated = Model.thermal(coupling + field, field, 0.5), states.unitary(np.random.default_rng(0), 64)
    dense = Model.thermal(*(rotated @ part @ rotated.conj().T for part in (coupling + field, field)), 0.5)
    assert hs.holevo_bound(sparse).value == approx(hs.holevo_bound(dense).value, rel=1e-8)


def test_a_thermal_state_does_not_show_a_shift_or_the_scale_of_its_energies():
    h = states.hermitian(np.random.default_rng(0), 4, 4)
    model = Model.thermal(h, {"shift": np.eye(4), "scale": h}, 0.7)
    assert hs.sld_bound(model.fix("scale"), interest="shift").value == np.inf
    assert hs.sld_bound(model, interest="temperature").value == np.inf


def test_a_state_too_cold_for_any_float_still_shows_its_field():
    model = Model.thermal(2 * Z, {"x": X}, 1e-5)
    assert holds(hs.holevo_bound(model.fix("temperature")), 4, 1e-8)
    assert hs.holevo_bound(model, interest="temperature").upper == np.inf


@pytest.mark.parametrize("exponent", [330, 450, 500, 700])
def test_a_population_near_underflow_stays_inside_the_bracket(exponent):
    bound = hs.sld_bound(Model.thermal(Z / 2, None, 1 / exponent))
    assert 1e100 < bound.lower <= np.exp(exponent) / exponent**4 <= bound.upper


def free_fermions(field, spins):
    """The information of the Ising ring's even ground state."""
    k = np.pi * np.arange(1, spins, 2) / spins
    return np.sum((np.sin(k) / (1 + field**2 - 2 * field * np.cos(k))) ** 2)


@pytest.mark.parametrize(("field", "spins"), [(0.1, 6), (0.25, 10), (0.3, 12), (2, 12)])
def test_the_ising_chain_in_its_ordered_phase(field, spins):
    assert holds(hs.sld_bound(hs.examples.ising_chain.at(field, spins=spins)), 1 / free_fermions(field, spins), 1e-8)


def test_a_small_gap_that_no_pattern_explains_widens_the_bracket():
    basis = states.unitary(np.random.default_rng(0), 64)
    coupling, field = (basis @ part @ basis.conj().T for part in ising_operators(6))
    bound = hs.sld_bound(Model.ground_state(-coupling - 0.1 * field, -field))
    assert bound.lower <= 1 / free_fermions(0.1, 6) <= bound.upper


@pytest.mark.parametrize("unit", [1e-34, 1e-24, 1e20])
def test_a_sparse_ground_state_in_any_unit(unit):
    coupling, field = ising_operators(10)
    assert holds(hs.sld_bound(Model.ground_state(-unit * (coupling + field), -unit * field)), 8 / 90, 1e-8)


@pytest.mark.parametrize("spins", [4, 8, 10, 14])
def test_the_critical_ising_chain(spins):
    assert holds(hs.sld_bound(hs.examples.ising_chain.at(spins=spins)), 8 / (spins * (spins - 1)), 1e-8)


@pytest.mark.parametrize("shift", [0, 9, -1e3])
def test_the_ground_state_of_free_spins_in_a_complex_field(shift):
    """Nine spins along a unit field. With the shift 9, the ground energy is 0."""
    x, y, z = (scipy.sparse.csr_array(on_all(pauli, 9)) for pauli in states.PAULI)
    model = Model.ground_state(
        0.6 * y + 0.8 * z + shift * scipy.sparse.eye(512), {"x": x, "strength": 0.6 * y + 0.8 * z}
    )
    assert holds(hs.sld_bound(model.fix("strength")), 1 / 9, 1e-8)
    strength = hs.sld_bound(model, interest="strength")
    assert strength.upper == np.inf
    assert strength.lower == np.inf or (shift < 0 and strength.lower > 1e18)  # a large shift costs the ket its digits


@given(seeds)
def test_the_ground_state_is_the_cold_limit(seed):
    h, *dh = states.hermitian(np.random.default_rng(seed), 3, 5, 5)
    assert jet(Model.ground_state(h, dh)) == approx(jet(Model.thermal(h, dh, 1e-5).fix("temperature")), abs=1e-9)


@pytest.mark.parametrize("spins", [4, 10])
def test_a_degenerate_ground_level_is_refused(spins):
    coupling, field = ising_operators(spins)
    odd_coupling, odd_field = ising_operators(spins + 1)
    frustrated = odd_coupling + scipy.sparse.kron(scipy.sparse.eye(2**spins), 0 * Z)
    doubled = scipy.sparse.block_diag([-coupling - field] * 2)
    for h, dh in ((-coupling, field), (frustrated, odd_field), (doubled, odd_field), (0 * field, field)):
        with pytest.raises(hs.ModelError, match="degenerate"):
            Model.ground_state(h, dh)


def test_resonance_fluorescence():
    assert holds(hs.holevo_bound(Model.steady_state((0.5 * Z + X) / 2, [Z / 2, X / 2], [LOWERING])), 6.5, 2e-8)


@given(seeds, st.integers(2, 7))
def test_the_steady_state_is_the_limit_of_the_evolution(seed, n):
    rng = np.random.default_rng(seed)
    (h, slope), (jump, change) = states.hermitian(rng, 2, n, n), states.gaussian(rng, 2, n, n)
    slowest = np.sort(-np.linalg.eigvals(liouvillian(h, [jump])).real)[1]
    noise = {"jumps": [jump], "djumps": [0, [change], 0], "drates": [0, 0, 1]}
    evolved = hs.Channel.from_lindblad(h, [slope, 0, 0], 40 / slowest, **noise)(np.eye(n)[0])
    assert jet(Model.steady_state(h, [slope, 0, 0], **noise)) == approx(jet(evolved), abs=1e-9)


def test_a_driven_cavity_against_qutip_and_a_coherent_state():
    a = qutip.destroy(20)
    h = 0.5 * a.dag() * a + 0.1 * a.dag() ** 2 * a**2 + a + a.dag()
    assert hs.examples.driven_cavity.at().rho == approx(qutip.steadystate(h, [a]).full(), abs=1e-11)
    linear = hs.examples.driven_cavity.at(kerr=0, cutoff=60).fix("detuning", "loss")
    assert holds(hs.sld_bound(linear), (0.5**2 + 0.25) / 4, 1e-8)


@pytest.mark.parametrize("photons", [1e-25, 1e-6, 0.3])
def test_a_cold_steady_state_keeps_its_faint_levels(photons):
    a = qutip.destroy(40)
    model = Model.steady_state(5e9 * a.dag() * a, None, [a, a.dag()], rates=[1 + photons, photons], drates=[[1, 1]])
    assert holds(hs.sld_bound(model), photons * (1 + photons), 1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_several_steady_states_are_refused(seed):
    basis = states.unitary(np.random.default_rng(seed), 4) if seed else np.eye(4)
    h, jump = (basis @ on_all(operator, 2) @ basis.conj().T for operator in (X + 0.3 * Y, LOWERING))
    with pytest.raises(hs.ModelError, match="several steady states"):
        Model.steady_state(h, h, [jump])  # the singlet is dark


def random_model(rng, form, n, names):
    if form == "ket":
        return Model.from_ket(*states.ket(rng, n, 2), names)
    if form == "factor":
        return Model.from_factor(*states.factor(rng, n, 2, 2), names)
    rho, drho = states.wishart(rng, n, 2)
    if form == "probabilities":
        return Model.from_probabilities(rho.diagonal(), drho.diagonal(axis1=1, axis2=2), names)
    return (
        Model(rho, drho, names)
        if form == "matrix"
        else Model.thermal(rho, {names[0]: drho[0]}, 0.1).reparametrize(np.eye(2), names)
    )


forms = st.sampled_from(["ket", "factor", "matrix", "probabilities", "thermal"])


@given(seeds, forms, st.sampled_from([[0], [2], [0, 2], [1, 2], [0, 1, 2]]))
def test_a_partial_trace_equals_that_of_qutip(seed, form, keep):
    model = random_model(np.random.default_rng(seed), form, 12, ["a", "b"])
    expected = [qutip.Qobj(matrix, dims=[[2, 3, 2]] * 2).ptrace(keep).full() for matrix in jet(model)]
    assert jet(model.reduced([2, 3, 2], keep)) == approx(np.array(expected), abs=1e-13)


@given(seeds, forms, forms)
def test_the_information_of_independent_systems_adds_and_each_can_be_traced_out(seed, one, other):
    rng = np.random.default_rng(seed)
    first, second = random_model(rng, one, 3, ["a", "b"]), random_model(rng, other, 4, ["c", "a"])
    both, expected = first.tensor(second), np.zeros((3, 3))
    expected[:2, :2] += hs.fisher_information(first)
    expected[np.ix_([2, 0], [2, 0])] += hs.fisher_information(second)
    assert both.names == ("a", "b", "c")
    assert hs.fisher_information(both) == approx(expected, rel=1e-6, abs=1e-9)
    assert both.reduced([3, 4], [1, 0]).rho == approx(np.kron(second.rho, first.rho), abs=1e-13)
    assert hs.sld_bound(both.reduced([3, 4], 0), interest="c").value == np.inf


def test_a_product_keeps_batches_errors_and_faint_levels():
    cold = hs.Family(lambda t: np.diag([1, np.exp(-1 / t)]) / (1 + np.exp(-1 / t))).at([[0.02], [0.5]])
    coin = Model.from_probabilities([[0.2, 0.8], [0.5, 0.5], [0.9, 0.1]], {"q": [1, -1]})
    both = cold.tensor(coin)
    t = np.array([[0.02], [0.5]])
    assert both.batch_shape == (2, 3)
    assert holds(hs.sld_bound(both.reduced([2, 2], 0), interest="t"), 4 * t**4 * np.cosh(0.5 / t) ** 2, 1e-6)
    noisy = Model(np.diag([0.2, 0.8]), {"q": Z}, atol=1e-5)
    assert hs.sld_bound(noisy.tensor(coin)).gap.min() > 1e-5
    assert hs.sld_bound(noisy.copies(2).reduced([2, 2], 0)).gap > 1e-5


def test_a_few_spins_of_a_large_ground_state():
    chain = hs.examples.ising_chain.at(spins=14)
    half, pair = (hs.sld_bound(chain.reduced([2] * 14, range(count))) for count in (7, 2))
    assert hs.sld_bound(chain).upper < half.lower < half.upper < pair.lower
    assert max(half.gap, pair.gap) < 1e-6


def test_an_nv_centre_along_its_axis():
    model = hs.examples.nv_centre.at(bx=0, by=0, t2=np.inf).fix("bx", "by")
    assert hs.fisher_information(model) == approx(8 / 3 * (2 * np.pi * 28.025 * 0.5) ** 2)
    assert hs.holevo_bound(hs.examples.nv_centre.at()).gap < 1e-5


def test_a_faint_dependence_after_many_periods_is_not_called_absent():
    bound = hs.sld_bound(hs.examples.nv_centre.at(time=1000, t2=1000))
    assert bound.lower < 1e4 < 2 * bound.upper


PAIR = Model.from_ket([0.6, 0, 0, 0.8], [0, 0, 0, 1j])


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda: Model.thermal(Z, None, 0), "ground_state"),
        (lambda: Model.thermal(Z, None, [1, np.nan]), "NaN"),
        (lambda: Model.thermal(Z, {"temperature": X}, 1), "last parameter"),
        (lambda: Model.thermal(LOWERING, None, 1), "not Hermitian"),
        (lambda: Model.ground_state(Z, np.eye(3)), "shape"),
        (lambda: Model.ground_state(Z, None), "no parameter"),
        (lambda: Model.steady_state(Z, X, []), "several steady states"),
        (lambda: Model.steady_state(Z, X, [Z]), "several steady states"),
        (lambda: Model.steady_state(Z, X, [LOWERING], rates=[-1]), "negative"),
        (lambda: Model.steady_state(lambda t: Z, X, [LOWERING]), "depend on time"),
        (lambda: PAIR.reduced([2, 3], 0), "product of dims is 6"),
        (lambda: PAIR.reduced([[2, 2], [1, 1]], 0), r"dims\[0\]"),
        (lambda: PAIR.reduced([2, 2], [0, 0]), "each once"),
        (lambda: PAIR.reduced([2, 2], 2), "0 to 1"),
        (lambda: PAIR.tensor(np.eye(2)), "Expected a Model"),
        (lambda: hs.examples.dice.at([0.1, 0.2]).tensor(hs.examples.dice.at([0.1] * 3)), "do not broadcast"),
    ],
)
def test_bad_input(build, complaint):
    with pytest.raises(hs.ModelError, match=complaint):
        build()


def test_what_cannot_finish_is_refused():
    coupling, field = ising_operators(15)
    small = ising_operators(10)
    for build in (
        lambda: Model.thermal(coupling + field, field, 1),
        lambda: Model.steady_state(coupling + field, field, [field]),
        lambda: Model.steady_state(small[0] + small[1], small[1], [small[1]]),
        lambda: Model.thermal(np.eye(100), None, 1).tensor(Model.thermal(np.eye(100), None, 1)),
    ):
        with pytest.raises(hs.TooLargeError):
            build()
