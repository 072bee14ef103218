import numpy as np
import pytest
from pytest import approx

import holevo_sdp as hs
from holevo_sdp.design.probe import log_bound, tabulated
from tests import states

X, Y, Z = states.PAULI


def channels():
    rng = np.random.default_rng(0)
    h, *dh = states.hermitian(rng, 4, 3, 3) / 4
    jump, slope = states.gaussian(rng, 2, 3, 3) / 4
    depolarising = hs.Channel.from_lindblad(0 * Z, [X, Y], 1, states.PAULI, rates=[0.1] * 3)
    return {
        "unitary": (tabulated(hs.Channel.from_lindblad(h, dh, 1)), None),
        "phase and loss": (hs.examples.phase_loss_channel(3), None),
        "Lindblad": (hs.Channel.from_lindblad(h, dh, 1, [jump], [[slope], [0], [0]]), None),
        "rate zero": (hs.Channel.from_lindblad(h, dh, 1, [jump], rates=[0], drates=[[0], [0], [1]]), None),
        "repeated eigenvalues": (depolarising.with_ancilla(2), np.array([1, 0, 0, 1 + 0j])),
    }


@pytest.mark.parametrize("bound", ["sld", "holevo", "nagaoka_hayashi"])
@pytest.mark.parametrize("name", channels())
def test_the_gradient_agrees_with_finite_differences(name, bound):
    (channel, ket), rng = channels()[name], np.random.default_rng(1)
    start, direction = states.gaussian(rng, 2, channel.dimension)
    ket = start if ket is None else ket
    options = {} if bound == "sld" else {"tol": 1e-9}

    def along(step):
        moved = ket + step * direction
        model = channel(moved / np.linalg.norm(moved))
        return np.log(getattr(hs, f"{bound}_bound")(model, [1, 2], interest=[0, 1], **options).value)

    value, gradient = log_bound(ket.view(float), channel, [1, 2], [0, 1], bound)
    assert value == approx(along(0), abs=1e-8)
    assert gradient @ direction.view(float) == approx((along(2e-4) - along(-2e-4)) / 4e-4, abs=3e-5, rel=1e-4)


def test_a_phase_is_best_seen_with_a_noon_state():
    result = hs.optimize_probe(hs.Channel.from_lindblad(np.zeros((7, 7)), np.diag(np.arange(7)), 1))
    assert result.bound.value == approx(1 / 36)
    assert np.abs(result.probe[[0, -1]]) ** 2 == approx(0.5, abs=1e-4)
    assert (np.diff(result.history) <= 0).all()
    assert "local" in str(result)


@pytest.mark.parametrize(("phases", "photons"), [(2, 2), (3, 3)])
def test_several_phases_against_a_reference(phases, photons):
    counts = [row for row in np.ndindex((photons + 1,) * phases) if sum(row) <= photons]
    generators = [np.diag(column) for column in np.transpose(counts)]
    result = hs.optimize_probe(hs.Channel.from_lindblad(0 * generators[0], generators, 1), bound="sld")
    assert result.bound.value == approx(phases * (1 + phases**0.5) ** 2 / (4 * photons**2))


def test_phase_and_loss_beats_holland_burnett():
    channel = hs.examples.phase_loss_channel(10)
    best = hs.optimize_probe(channel, starts=2).bound.value
    assert best < 0.95 * hs.holevo_bound(channel(hs.examples.holland_burnett(10))).value


@pytest.mark.parametrize("bound", ["holevo", "nagaoka_hayashi"])
def test_a_field_in_three_dimensions_needs_an_ancilla(bound):
    channel = hs.Channel.from_lindblad(0 * Z, states.PAULI / 2, 1)
    assert hs.optimize_probe(channel, bound=bound, ancilla=2, starts=1).bound.value == approx(3, rel=1e-5)
    with pytest.raises(hs.ModelError, match="inf for every probe"):
        hs.optimize_probe(channel, bound=bound)


def test_a_bound_of_zero_leaves_nothing_to_optimise():
    channel = hs.Channel.from_lindblad(Z / 2, {"frequency": Z / 2}, 1, [Z], rates=[0], drates={"rate": [0.5]})
    with pytest.raises(hs.ModelError, match="0 for every probe"):
        hs.optimize_probe(channel, interest="rate")


def test_a_probe_is_found_where_almost_all_confound_the_parameters():
    best = hs.optimize_probe(hs.Channel.from_lindblad(np.zeros((2, 2)), states.PAULI, 1), interest=[0])
    assert best.bound.value == approx(0.25)
