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
