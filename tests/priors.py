"""Families and priors of several parameters, for the tests and the benchmarks."""

import numpy as np
from scipy import stats

import holevo_sdp as hs
from tests.states import PAULI, gaussian


def with_bloch_vector(vector):
    return (np.eye(2) + np.tensordot(vector, PAULI, 1)) / 2


def on_sphere(z, azimuth):
    radius = np.sqrt(1 - z**2)
    return np.array([radius * np.cos(azimuth), radius * np.sin(azimuth), z])


def in_ball(length, z, azimuth):
    return length * on_sphere(z, azimuth)


PLANE, SQUARE = hs.Family(lambda x, y: np.array([[0.8, (x - 1j * y) / 2], [(x + 1j * y) / 2, 0.2]])), [(-0.4, 0.4)] * 2
SPHERE = hs.Family(lambda z, azimuth: np.array([np.sqrt(1 + z), np.sqrt(1 - z) * np.exp(1j * azimuth)]) / 2**0.5)
SPHERE_PRIOR = {"z": (-1, 1), "azimuth": hs.bayes.Angle()}
BALL = hs.Family(lambda length, z, azimuth: with_bloch_vector(in_ball(length, z, azimuth)))
BALL_PRIOR = {"length": stats.beta(3, 1), **SPHERE_PRIOR}
OFFSET = hs.Family(lambda a, b: np.array([1, np.exp(1j * (a + b))]) / 2**0.5)
DICE = hs.Family.classical(lambda a, b: [a, b, 1 - a - b])
THERMAL = hs.Family.gaussian(lambda q, p: ([q, p], 0.8 * np.eye(2)))


def matrix_of(state):
    return np.outer(state, state.conj()) if state.ndim == 1 else state


def random_family(rng, dimension, count, rank=None):
    """A state of any rank whose factor moves linearly with the vector x; a box for x; and the dimension."""
    rank = rank or rng.integers(1, dimension + 1)
    start, *moves = gaussian(rng, 1 + count, dimension, rank) * 10 ** (-rng.choice([0, 1]) * rng.random(rank))
    moves = np.moveaxis(moves, 0, -1) / count**0.5

    def state(x):
        factor = start + moves @ x
        factor /= np.linalg.norm(factor)
        return factor[:, 0] if rank == 1 else factor @ factor.conj().T

    box = [(centre - half, centre + half) for centre, half in rng.uniform([-0.1, 0.1], [0.1, 0.4], (count, 2))]
    return hs.Family(state, {"x": np.zeros(count)}), box, dimension


def holds(bound, expected, digits=0.0, width=1e-6):
    """Whether the bracket is at most so wide and holds the `expected` value, which is itself known to `digits`."""
    slack = digits + 1e-13 * np.abs(expected)
    return np.all((bound.lower <= expected + slack) & (expected - slack <= bound.upper) & (bound.gap <= width))
