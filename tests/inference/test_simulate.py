import numpy as np
import pytest
from pytest import approx

import holevo_sdp as hs

EXAMPLES = hs.examples


@pytest.mark.parametrize(
    ("family", "truth", "interest", "trials", "bound"),
    [
        (EXAMPLES.qubit_clock, [1, 0.3], "t", 10_000, np.exp(0.6)),
        (EXAMPLES.bloch_qubit, {"x": 0.3, "y": 0.4, "z": 0.5}, ["x", "y"], 2000, 3.482050808),
        (EXAMPLES.dice, [0.2, 0.3], "t1", 3000, 0.16),
    ],
)
def test_the_bound_is_reached_from_many_shots(family, truth, interest, trials, bound):
    result = hs.simulate(family, truth, 100_000, interest=interest, trials=trials)
    assert result.bound.value == approx(bound)
    assert result.error == approx(bound, rel=0.1)
    assert result.standard_error < 0.03 * bound


def test_a_fixed_measurement_of_z_estimates_it_by_the_frequency():
    first, second = (
        hs.simulate(EXAMPLES.bloch_qubit, [0, 0, 0.2], 50, [2], interest="z", povm=np.eye(2), trials=500, seed=1)
        for _ in range(2)
    )
    assert first.error == second.error
    assert first.estimates * 25 == approx(np.round(first.estimates * 25), abs=1e-6)
    assert first.error == approx(2 * 0.96, abs=3 * first.standard_error)


def test_few_shots_keep_the_estimates_in_the_domain():
    result = hs.simulate(EXAMPLES.bloch_qubit, [0.3, 0.4, 0.8], 20, trials=20)
    assert np.linalg.norm(result.estimates, axis=1).max() < 1.02


def test_a_blind_measurement_is_refused():
    with pytest.raises(hs.ModelError, match="does not determine 'x'"):
        hs.simulate(EXAMPLES.bloch_qubit, [0.3, 0.4, 0.5], 100, interest="x", povm=np.eye(2))


def test_a_count_of_zero_gives_the_estimate_zero():
    result = hs.simulate(hs.Family.classical(lambda x: [x, 1 - x]), [1e-3], 1000, trials=300)
    assert result.estimates.min() >= -1e-12
    assert 1000 * result.estimates == approx(np.round(1000 * result.estimates), abs=0.03)


def test_nuisance_parameters_on_their_edges_leave_an_independent_estimate_alone():
    def coins(a, b, c):
        return np.kron(np.kron([a, 1 - a], [0.5 + b, 0.5 - b]), [0.5 + c, 0.5 - c])

    def fenced(a, b, c):
        return coins(a, b, c) if min(b, c) >= 0 else np.nan

    free, held = (
        hs.simulate(hs.Family.classical(f), [0.5, 0, 0], 1000, interest="a", trials=100) for f in (coins, fenced)
    )
    assert held.error == approx(free.error, rel=0.03)
    assert np.median(np.abs(held.estimates - free.estimates)) < 0.05 * free.estimates.std()


def test_estimates_slide_along_the_bloch_sphere():
    povm = np.array([[1, 1], [1, -1], [1, 1j], [1, -1j], [2**0.5, 0], [0, 2**0.5]]) / 6**0.5
    result = hs.simulate(EXAMPLES.bloch_qubit, [0.6, 0, 0.7999], 10_000, interest="y", povm=povm, trials=200)
    assert result.error == approx(3, abs=2.5 * result.standard_error)


def test_a_width_is_not_mistaken_for_its_mirror_image():
    width = hs.Family.classical(lambda x: [0.3 + x**2, 0.7 - x**2])
    assert hs.simulate(width, [0.1], 1000, trials=200).estimates.min() >= 0
    assert (
        hs.simulate(EXAMPLES.bloch_qubit, [0, 0, 0.01], 100, interest="z", povm=np.eye(2), trials=20).estimates.min()
        < 0
    )


@pytest.mark.parametrize("derivative", [EXAMPLES.qubit_clock.derivative, None])
def test_a_rough_estimate_on_the_edge_is_a_state_to_design_for(derivative):
    family = hs.Family(EXAMPLES.qubit_clock.function, derivative=derivative)
    assert hs.simulate(family, [1, 0.01], 300, interest="t", trials=40).error < 3
