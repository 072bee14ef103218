"""Interferometry and imaging with a fixed number of photons."""

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.channels.channel import Channel
from holevo_sdp.errors import ModelError
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import require_dimension, require_size
from holevo_sdp.models.model import Model


def holland_burnett(photons: int) -> Array:
    """Half of the photons in each port of a balanced beam splitter, by the number 0, ..., N in one arm."""
    if photons % 2:
        raise ModelError(f"photons is {photons}, but a Holland-Burnett state needs an even number.")
    pairs = np.arange(photons // 2 + 1)
    ket = np.zeros(photons + 1)
    ket[::2] = np.sqrt(
        scipy.special.binom(2 * pairs, pairs) * scipy.special.binom(photons - 2 * pairs, pairs[::-1]) / 2.0**photons
    )
    return ket


def loss_operators(phase: float, transmission: float, photons: int) -> tuple[Array, Array, Array]:
    """A Kraus operator for each number lost. Each output level is a number `lost` out of the arm's `held` photons."""
    if not 0 <= transmission <= 1:
        raise ModelError(f"transmission is {transmission}, but must lie from 0 to 1.")
    require_size(
        "The Kraus operators", ((photons + 1) * (photons + 2) // 2, photons + 1, photons + 1), "Take fewer photons."
    )
    lost, held = np.triu_indices(photons + 1)
    kraus = np.zeros((photons + 1, len(lost), photons + 1), complex)
    chances = scipy.special.binom(held, lost) * transmission ** (held - lost) * (1 - transmission) ** lost
    kraus[lost, np.arange(len(lost)), held] = np.sqrt(chances) * np.exp(1j * phase * held)
    return kraus, lost, held


def lossy_state(phase: float = 0.0, transmission: float = 0.7, photons: int = 4) -> Array:
    """A Holland-Burnett state after a phase and loss in one arm."""
    require_dimension("The state", (photons + 1) * (photons + 2) // 2, "Use phase_loss_channel, or fewer photons.")
    branches = loss_operators(phase, transmission, photons)[0] @ holland_burnett(photons)
    return branches.T @ branches.conj()


def phase_loss_channel(photons: int, transmission: float = 0.7) -> Channel:
    """Phase and loss in one arm, for any probe of this many photons in two arms."""
    if not 0 < transmission < 1:
        raise ModelError(f"transmission is {transmission}, but these Kraus operators need it between 0 and 1.")
    kraus, lost, held = loss_operators(0, transmission, photons)
    growth = ((held - lost) / transmission - lost / (1 - transmission)) / 2
    return Channel.from_kraus(kraus, {"phase": 1j * held[:, None] * kraus, "transmission": growth[:, None] * kraus})


def dephased_state(phase: float = 0.0, spread: float = 0.5, photons: int = 1) -> Array:
    """Photons split evenly between two arms, whose phase difference is Gaussian with this mean and spread."""
    counts = np.arange(photons + 1)
    amplitudes, gaps = np.sqrt(scipy.special.binom(photons, counts) / 2.0**photons), counts[:, None] - counts
    return np.outer(amplitudes, amplitudes) * np.exp(1j * phase * gaps - (spread * gaps) ** 2 / 2)


def multi_phase_state(photons: int = 2, **phases: float) -> Array:
    """All photons in a reference mode or in one of d others, with the weights that minimise the SLD bound."""
    count = len(phases)
    amplitudes = [count**0.25] + [np.exp(1j * photons * phases[f"phi{k}"]) for k in range(1, count + 1)]
    return np.array(amplitudes) / np.sqrt(count + count**0.5)


def multi_phase_family(count: int) -> Family[Model]:
    """The phases phi1, phi2, ... of `count` modes against a reference."""
    return Family(multi_phase_state, {f"phi{k}": 0.0 for k in range(1, count + 1)})


def two_source_state(centroid: float = 0.0, separation: float = 0.5, share: float = 0.5, modes: int = 24) -> Array:
    """One photon from either of two incoherent points, in the Hermite-Gauss modes of a Gaussian spot of width 1."""
    orders, shifts = np.arange(modes), np.array([[centroid - separation / 2], [centroid + separation / 2]]) / 2
    spots = np.exp(-(shifts**2) / 2) * shifts**orders / np.sqrt(scipy.special.factorial(orders))
    return spots.T * [share, 1 - share] @ spots


phase_and_loss = Family(lossy_state, ["phase", "transmission"])
phase_and_dephasing = Family(dephased_state, ["phase", "spread"])
multi_phase = multi_phase_family(3)
two_sources = Family(two_source_state, ["centroid", "separation"])
