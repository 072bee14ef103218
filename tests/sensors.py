"""Channels with known limits, and seeded random ones."""

from typing import NamedTuple

import numpy as np
import scipy.special

import holevo_sdp as hs
from tests import states

ONE = np.eye(2)
X, Y, Z = states.PAULI


def turned(kraus, **generators):
    """Rotations exp(-i angle G/2), and then the noise."""
    kraus = np.asarray(kraus, complex)
    return hs.Channel.from_kraus(kraus, {name: kraus @ (-0.5j * g) for name, g in generators.items()})


def pauli_noise(x=0.0, y=0.0, z=0.0):
    return np.sqrt([1 - x - y - z, x, y, z])[:, None, None] * [ONE, X, Y, Z]


def loss_jets(photons, eta):
    """One mode's Kraus operators, and their derivatives along a phase and along eta."""
    lost, held = np.triu_indices(photons + 1)
    kraus, growth = np.zeros((2, *[photons + 1] * 3))
    kraus[lost, held - lost, held] = np.sqrt(scipy.special.binom(held, lost) * eta ** (held - lost) * (1 - eta) ** lost)
    growth[lost, held - lost, held] = ((held - lost) / eta - lost / (1 - eta)) / 2
    return kraus, np.array([1j * kraus * np.arange(photons + 1), kraus * growth])


def loss(photons, eta):
    return hs.Channel.from_kraus(*loss_jets(photons, eta), names=["phase", "eta"])


def noise_of(name, eta):
    erasure = np.zeros((3, 3, 2))
    erasure[0, :2], erasure[1, 2, 0], erasure[2, 2, 1] = eta**0.5 * ONE, (1 - eta) ** 0.5, (1 - eta) ** 0.5
    return {
        "dephasing": pauli_noise(z=(1 - eta) / 2)[[0, 3]],
        "depolarising": pauli_noise(*[(1 - eta) / 4] * 3),
        "erasure": erasure,
        "damping": loss_jets(1, eta)[0],
    }[name]


def random_jets(rng, d, r, p, weakness=1.0):
    """Kraus operators (r, d, d), all but the first with about this `weakness`, and derivatives that keep the trace."""
    scales = np.repeat([1] + [weakness] * (r - 1), d)[:, None]
    isometry = np.linalg.qr(scales * states.gaussian(rng, r * d, d)).Q
    slopes = scales * states.gaussian(rng, p, r * d, d) / d**0.5
    overlaps = isometry.conj().T @ slopes
    slopes -= isometry @ (overlaps + overlaps.conj().mT) / 2
    return isometry.reshape(r, d, d), slopes.reshape(p, r, d, d)


class Case(NamedTuple):
    kraus: np.ndarray
    slopes: np.ndarray
    options: dict

    @property
    def channel(self):
        return hs.Channel.from_kraus(self.kraus, self.slopes)


def random_case(seed, largest=8):
    """Any units over twelve decades, weak noise, weights, nuisance parameters, and limits on the energy."""
    rng = np.random.default_rng(seed)
    d, r, p = rng.integers([2, 1, 1], [largest + 1, largest + 1, 5])
    p = min(p, 3) if (d, r) == (2, 1) else p  # a qubit's unitary has no more
    kraus, slopes = random_jets(rng, d, r, p, weakness=rng.choice([1, 1, 10 ** rng.uniform(-5, 0)]))
    units, wanted = 10 ** (rng.uniform(-6, 6, p) * rng.integers(2)), rng.integers(1, p + 1)
    options = {"interest": list(range(wanted)), "weight": units[:wanted] ** 2 * 10 ** rng.uniform(-1, 1, wanted)}
    if rng.random() < 0.3:
        basis = states.unitary(rng, d)
        options["energy"] = basis * np.arange(d) @ basis.conj().T, (d - 1) * 10 ** rng.uniform(-2, -0.3)
    return Case(kraus, slopes * units[:, None, None, None], options)
