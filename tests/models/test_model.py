import tracemalloc

import numpy as np
import pytest
import qutip
import scipy.sparse
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import holevo_sdp as hs
from tests import states, textbook

RHO, DRHO = states.qubit((0.3, 0.4, 0.5))
HOLEVO = 3.914213562373
seeds = st.integers(0, 2**32)


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, scipy.sparse.csr_array, scipy.sparse.coo_matrix, qutip.Qobj, np.asfortranarray],
)
def test_containers_work_as_arrays_do(convert):
    parts = [convert(d) for d in DRHO]
    for drho in (parts, tuple(parts), dict(zip("xyz", parts, strict=True))):
        model = hs.Model(convert(RHO), drho)
        assert hs.holevo_bound(model).value == approx(HOLEVO)
    assert model.names == ("x", "y", "z")
    assert hs.Model(convert(RHO), parts[0]).names == ("theta0",)


def test_an_operator_ket_is_a_density_matrix():
    rho, *drho = (qutip.operator_to_vector(qutip.Qobj(matrix)) for matrix in (RHO, *DRHO))
    assert hs.Model(rho, drho).drho == approx(DRHO)
    assert hs.Family(lambda x: rho + x * drho[1]).at(0).drho == approx(DRHO[1:2])
    assert hs.Channel.from_lindblad(0 * RHO, DRHO, 1)(rho).rho == approx(RHO)
    with pytest.raises(hs.ModelError, match=r"operator-ket.*Model\(rho, drho\)"):
        hs.Model.from_ket(qutip.operator_to_vector(qutip.fock_dm(2, 0)), drho)


def test_objects_that_only_convert_to_arrays_work_as_arrays_do():
    class State:
        def __init__(self, matrix):
            self.matrix = matrix

        def __array__(self, dtype=None, copy=None):
            return self.matrix

    assert hs.holevo_bound(hs.Model(State(RHO), list(map(State, DRHO)))).value == approx(HOLEVO)
    channel = hs.Channel.from_lindblad(State(DRHO[2]), [State(DRHO[2])], 1, [State(DRHO[2])])
    assert channel(State(RHO)).drho == approx(hs.Channel.from_lindblad(DRHO[2], DRHO[2], 1, [DRHO[2]])(RHO).drho)


def test_kets_may_be_columns():
    psi, dpsi = states.ket(np.random.default_rng(0), 4, 2)
    expected = hs.analytic.pure_holevo(psi, dpsi)
    for slopes in (dpsi[..., None], list(map(qutip.Qobj, dpsi)), {"a": qutip.Qobj(dpsi[0]), "b": dpsi[1]}):
        assert hs.holevo_bound(hs.Model.from_ket(qutip.Qobj(psi), slopes)).value == approx(expected)
    assert hs.Model.from_ket(qutip.Qobj(psi), qutip.Qobj(dpsi[0])).names == ("theta0",)


def test_a_batch_can_share_its_derivatives():
    for drho in (DRHO[None], dict(zip("xyz", DRHO, strict=True))):
        assert hs.holevo_bound(hs.Model([RHO] * 4, drho)).value == approx([HOLEVO] * 4)


@given(seeds, st.integers(3, 12), st.integers(1, 5), st.booleans())
def test_a_factor_gives_what_its_matrix_gives(seed, dimension, rank, repeated_column):
    a, da = states.factor(np.random.default_rng(seed), dimension, rank, 3)
    if repeated_column:
        a, da = np.repeat(a, 2, axis=-1) / 2**0.5, np.repeat(da, 2, axis=-1) / 2**0.5
    rho, drho = states.from_factor(a, da)
    model = hs.Model.from_factor(a, da)
    assert (model.rho, model.drho) == (approx(rho), approx(drho))
    for bound in (hs.sld_bound, hs.rld_bound, hs.holevo_bound):
        result = bound(model)
        assert result.value == approx(bound(hs.Model(rho, drho)).value, rel=2e-8)
    assert textbook.responses(drho, result.observables) == approx(np.eye(3), abs=1e-9)
    assert textbook.holevo_function(textbook.covariance(rho, result.observables), np.eye(3)) == approx(result.upper)


def test_batches_of_kets_and_of_probabilities_equal_their_points():
    rng = np.random.default_rng(0)
    kets = [states.ket(rng, 5, 2) for _ in range(3)]
    dice = [(p, [[1, -1, 0], [0, 1, -1]]) for p in ([0.2, 0.3, 0.5], [0.5, 0.5, 0], [0, 0.1, 0.9])]
    for build, points in ((hs.Model.from_ket, kets), (hs.Model.from_probabilities, dice)):
        alone = [hs.holevo_bound(build(*point)).value for point in points]
        assert hs.holevo_bound(build(*zip(*points, strict=True))).value == approx(alone)


def test_a_long_ket_takes_little_memory_and_refuses_matrices():
    psi, dpsi = states.ket(np.random.default_rng(0), 2**18, 2)
    tracemalloc.start()
    bound = hs.holevo_bound(hs.Model.from_ket(psi, dpsi))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (psi.nbytes + dpsi.nbytes)
    assert bound.value == approx(hs.analytic.pure_holevo(psi, dpsi), rel=1e-8)
    with pytest.raises(hs.TooLargeError, match="262144"):
        _ = bound.observables


def test_a_huge_sparse_block_is_refused_before_it_is_made_dense():
    with pytest.raises(hs.TooLargeError, match=r"1048576.*from_ket"):
        hs.Model(scipy.sparse.eye_array(2**20) / 2**20, [scipy.sparse.eye_array(2**20, k=1)])
    with pytest.raises(hs.TooLargeError, match="Split a batch"):
        hs.Model(np.broadcast_to(RHO, (2**28, 2, 2)), DRHO[None])


def test_a_model_is_immutable():
    rho, drho = RHO.copy(), DRHO.copy()
    model = hs.Model(rho, drho)
    rho[:], drho[:] = 0, 0
    assert hs.holevo_bound(model).value == approx(HOLEVO)
    assert model.rho == approx(RHO)
    with pytest.raises(ValueError, match="read-only"):
        model.drho[0] = 0
    with pytest.raises(AttributeError):
        model.names = ("a", "b", "c")


@pytest.mark.parametrize("spectrum", [[1, 0, 0, 0], [2, 1, 0, 0, 0], [4, 3, 2, 1]])
@pytest.mark.parametrize("seed", range(10))
def test_single_precision_and_solver_noise_are_accepted(spectrum, seed):
    rng = np.random.default_rng(seed)
    rho, drho = states.with_spectrum(rng, spectrum, 3)
    noisy = [
        (rho.astype(np.complex64), drho.astype(np.complex64)),
        (rho + 1e-7 * states.gaussian(rng, *rho.shape), drho + 1e-7 * states.gaussian(rng, *drho.shape)),
        (rho * (1 + 1e-6), drho),
    ]
    for bound in (hs.sld_bound, hs.rld_bound, hs.holevo_bound):
        expected = bound(hs.Model(rho, drho))
        # Single precision that was converted to double shows only some of its error.
        converted = hs.Model(*(part.astype(complex) for part in noisy[0]))
        assert bound(converted).value == approx(expected.value, rel=2e-5)
        for data in noisy:
            result = bound(hs.Model(*data))
            assert result.lower <= expected.upper
            assert expected.lower <= result.upper
            assert result.upper - result.lower < 1e-3 * hs.sld_bound(hs.Model(rho, drho)).value


def test_a_probability_that_rounded_below_zero():
    assert hs.holevo_bound(hs.Model.from_probabilities([0.3, 0.7, -1e-17], [1, -1, 0])).value == approx(0.21)


def test_the_tail_of_a_distribution_is_no_change_of_rank():
    counts = np.arange(200)
    for number_type in (np.float64, np.float32):
        p = scipy.stats.poisson.pmf(counts, 30.0)
        bound = hs.sld_bound(hs.Model.from_probabilities(number_type(p), number_type(p * (counts / 30 - 1))))
        assert (bound.value, bound.note) == (approx(30, rel=1e-5), "")


def test_atol_overrides_the_visible_defect():
    rho, radial = np.diag([1 + 1e-7, 1e-9]), np.diag([0.5, -0.5])
    assert "rank" in hs.sld_bound(hs.Model(rho, radial)).note
    assert hs.sld_bound(hs.Model(rho, radial, atol=1e-18)).value == approx(4e-9, rel=1e-6, abs=0)
    declared = hs.holevo_bound(hs.Model(RHO * 1.0001, DRHO, atol=1e-4))
    assert HOLEVO * 0.99 < declared.lower < HOLEVO < declared.upper < HOLEVO * 1.01


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: hs.Model(1.001 * RHO, DRHO), r"trace is 1 \+1\.00e-03"),
        (lambda: hs.Model(0 * RHO, DRHO), "not normalised"),
        (lambda: hs.Model(np.diag([1.01, -0.01]), DRHO), r"eigenvalue -1\.00e-02"),
        (lambda: hs.Model(np.triu(RHO), DRHO), "state is not Hermitian"),
        (lambda: hs.Model(RHO, np.triu(DRHO), "xyz"), "1 names for 3"),
        (lambda: hs.Model(RHO, np.triu(DRHO), list("xyz")), "along 'x' is not Hermitian"),
        (lambda: hs.Model(RHO, {"gain": 1e-12 * RHO}), r"along 'gain' has trace 1\.00e-12"),
        (lambda: hs.Model([RHO, RHO * np.nan], DRHO[None]), "state at batch index 1 holds NaN"),
        (
            lambda: hs.Model([[RHO, RHO]], [[DRHO, DRHO + np.inf]]),
            r"'theta0' at batch index \(0, 1\) holds NaN",
        ),
        (lambda: hs.Model([1, 0], DRHO), "from_ket"),
        (lambda: hs.Model(qutip.basis(2, 0), DRHO), "from_ket"),
        (lambda: hs.Model(RHO, DRHO.T), r"shape \(2, 2, 3\).*need \(p, 2, 2\)"),
        (lambda: hs.Model([RHO] * 2, DRHO), r"need \(2, p, 2, 2\)"),
        (lambda: hs.Model(RHO, [DRHO[0], np.eye(3)]), "differ in shape"),
        (lambda: hs.Model(RHO, {"x": np.eye(3)}), r"drho\['x'\] has shape"),
        (lambda: hs.Model(RHO, []), "empty"),
        (lambda: hs.Model(RHO, {}), "empty"),
        (lambda: hs.Model(RHO, None), "must hold numbers"),
        (lambda: hs.Model(RHO, DRHO, ["x", "y", "x"]), "'x' is repeated"),
        (lambda: hs.Model(RHO, DRHO, [0, 1, 2]), "strings"),
        (lambda: hs.Model(RHO, {"x": DRHO[0]}, ["y"]), "Leave names out"),
        (lambda: hs.Model(RHO, DRHO, atol=-1), "atol"),
        (lambda: hs.Model.from_ket([1, 1], [0, 0]), "not normalised"),
        (lambda: hs.Model.from_ket([1, 0], [1, 1]), "has trace"),
        (lambda: hs.Model.from_ket([1, np.nan], [0, 1]), "NaN"),
        (lambda: hs.Model.from_factor([1, 0], [0, 1]), "from_ket"),
        (lambda: hs.Model.from_probabilities([1.1, -0.1], [1, -1]), "probability -1"),
        (lambda: hs.Model.from_probabilities([0.5, 0.5], [1, 1]), "has trace"),
        (lambda: hs.Model.from_probabilities([0.5, 0.5], [1j, -1j]), "must be real"),
    ],
)
def test_bad_input_gets_its_cause_and_place(build, message):
    with pytest.raises(hs.ModelError, match=message):
        build()
