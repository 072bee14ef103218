"""Interferometry and imaging with a fixed number of photons."""

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.channels.channel import Channel
from holevo_sdp.errors import ModelError
from holevo_sdp.models.dynamics.operators import Entries, Operator, assembled
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import require_dimension, require_size
from holevo_sdp.models.model import Model


def holland_burnett(photons: int) -> Array:
    """The state after a balanced beam splitter with half of the photons in each port.

    Parameters
    ----------
    photons : int
        The total number N, which is even.

    Returns
    -------
    ndarray
        The amplitudes (N + 1,) of 0, ..., N photons in one arm.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> print((hs.examples.holland_burnett(2) ** 2).round(4))
    [0.5 0.  0.5]
    """
    if photons % 2:
        raise ModelError(f"photons is {photons}, but a Holland-Burnett state needs an even number.")
    pairs = np.arange(photons // 2 + 1)
    ket = np.zeros(photons + 1)
    ket[::2] = np.sqrt(
        scipy.special.binom(2 * pairs, pairs) * scipy.special.binom(photons - 2 * pairs, pairs[::-1]) / 2.0**photons
    )
    return ket


def _loss_amplitudes(transmission: float, photons: int) -> tuple[Array, Array, Array]:
    """Each output level is a number `lost` out of the arm's `held` photons, and is reached with an amplitude."""
    if not 0 <= transmission <= 1:
        raise ModelError(f"transmission is {transmission}, but must lie from 0 to 1.")
    require_size("The Kraus operators", ((photons + 1) * (photons + 2) // 2, photons + 1, 4), "Take fewer photons.")
    lost, held = np.triu_indices(photons + 1)
    return (
        np.sqrt(scipy.special.binom(held, lost) * transmission ** (held - lost) * (1 - transmission) ** lost),
        lost,
        held,
    )


def lossy_state(phase: float = 0.0, transmission: float = 0.7, photons: int = 4) -> Array:
    """A Holland-Burnett state after a phase and loss in one arm.

    Parameters
    ----------
    phase, transmission : float
        The phase of each photon in that arm, and its chance to survive.
    photons : int
        The even total number; a setting.
    """
    require_dimension("The state", (photons + 1) * (photons + 2) // 2, "Use phase_loss_channel, or fewer photons.")
    amplitudes, lost, held = _loss_amplitudes(transmission, photons)
    branches = amplitudes * np.exp(1j * phase * held) * holland_burnett(photons)[held]
    return np.outer(branches, branches.conj()) * np.equal.outer(lost, lost)


def phase_loss_channel(photons: int, transmission: float = 0.7) -> Channel:
    """Phase and loss in one of two arms, at the phase 0, for any probe with a fixed number of photons.

    Parameters
    ----------
    photons : int
        The total number N. A probe holds the amplitudes of 0, ..., N photons in the lossy arm.
    transmission : float
        A photon's chance to survive that arm, strictly between 0 and 1.

    Returns
    -------
    Channel
        With the parameters "phase" and "transmission".

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> output = hs.examples.phase_loss_channel(2, transmission=0.8)([0, 0, 1])
    >>> round(hs.sld_bound(output, interest="transmission"), 4)  # 0.8 (1 - 0.8) / N
    0.08
    """
    if not 0 < transmission < 1:
        raise ModelError(f"transmission is {transmission}, but these Kraus operators need it between 0 and 1.")
    amplitudes, lost, held = _loss_amplitudes(transmission, photons)

    def operators(entries: Array) -> list[Operator]:
        """One for each number lost."""
        levels = (np.flatnonzero(lost == count) for count in range(photons + 1))
        return [assembled([Entries(rows, held[rows], entries[rows])], (len(lost), photons + 1)) for rows in levels]

    growth = ((held - lost) / transmission - lost / (1 - transmission)) / 2
    slopes = {"phase": operators(1j * held * amplitudes), "transmission": operators(growth * amplitudes)}
    return Channel.from_kraus(operators(amplitudes), slopes)


def dephased_state(phase: float = 0.0, spread: float = 0.5, photons: int = 1) -> Array:
    """Photons split evenly between two arms, whose phase difference is Gaussian.

    Parameters
    ----------
    phase, spread : float
        The mean and the standard deviation of that difference.
    photons : int
        The total number; a setting.
    """
    counts = np.arange(photons + 1)
    amplitudes, gaps = np.sqrt(scipy.special.binom(photons, counts) / 2.0**photons), counts[:, None] - counts
    return np.outer(amplitudes, amplitudes) * np.exp(1j * phase * gaps - (spread * gaps) ** 2 / 2)


def multi_phase_state(photons: int = 2, **phases: float) -> Array:
    """All photons in a reference mode or in one of d others, with the weights that minimise the SLD bound.

    Parameters
    ----------
    photons : int
        The total number; a setting.
    **phases : float
        phi1, phi2, ..., the phase of one photon in each of the d modes. `multi_phase` has three.
    """
    count = len(phases)
    amplitudes = [count**0.25] + [np.exp(1j * photons * phases[f"phi{k}"]) for k in range(1, count + 1)]
    return np.array(amplitudes) / np.sqrt(count + count**0.5)


def multi_phase_family(count: int) -> Family[Model]:
    """The phases of several modes against a reference, probed with all photons in one mode or another.

    Parameters
    ----------
    count : int
        The number d of phases.

    Returns
    -------
    Family
        With the parameters phi1, phi2, ..., which are 0 by default, and the setting `photons`, which is 2.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.sld_bound(hs.examples.multi_phase_family(4).at(photons=3)), 4)  # d (1 + sqrt(d))^2 / (4 photons^2)
    1.0
    """
    return Family(multi_phase_state, {f"phi{k}": 0.0 for k in range(1, count + 1)})


def two_source_state(centroid: float = 0.0, separation: float = 0.5, share: float = 0.5, modes: int = 24) -> Array:
    """One photon from either of two incoherent points, in the Hermite-Gauss modes of a Gaussian spot of width 1.

    Parameters
    ----------
    centroid, separation : float
        The points lie at centroid -+ separation/2.
    share : float
        The first point's share of the light; a setting.
    modes : int
        How many modes are kept; a setting.
    """
    orders, shifts = np.arange(modes), np.array([[centroid - separation / 2], [centroid + separation / 2]]) / 2
    spots = np.exp(-(shifts**2) / 2) * shifts**orders / np.sqrt(scipy.special.factorial(orders))
    return spots.T * [share, 1 - share] @ spots


phase_and_loss = Family(lossy_state, ["phase", "transmission"])
phase_and_dephasing = Family(dephased_state, ["phase", "spread"])
multi_phase = multi_phase_family(3)
two_sources = Family(two_source_state, ["centroid", "separation"])
