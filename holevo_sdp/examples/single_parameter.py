"""The four examples of Liu and Yuan, for `hs.bayes`. Each has one parameter x, and a measurement on one copy."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.model import Model

_PLUS_MINUS = np.array([[1, 1], [1, -1]]) / np.sqrt(2)

# A cat of this squared amplitude holds one photon on average. More photons than the cutoff have a chance of 1e-14.
_CAT, _CUTOFF = 1.199678640258, 21


class Study(NamedTuple):
    """A family, the range of its uniform prior, and a measurement."""

    family: Family[Model]
    prior: tuple[float, float]
    povm: Array


def noon_state(x: float = 0.1, spins: int = 10) -> Array:
    """All spins up plus all spins down, after each has turned by x."""
    return np.array([1, np.exp(1j * spins * x)]) / np.sqrt(2)


def dephased_phase(x: float = 1.0, eta: float = 0.8) -> Array:
    """A qubit on the equator, with the phase x and the visibility eta."""
    coherence = eta * np.exp(1j * x) / 2
    return np.array([[0.5, coherence.conj()], [coherence, 0.5]])


def field_state(x: float = 0.5, strength: float = np.pi / 2) -> Array:
    """|+>, turned by a field at the angle x in the x-z plane."""
    turned = np.array([np.cos(x) + np.sin(x), np.cos(x) - np.sin(x)])
    return (np.cos(strength / 2) - 1j * np.sin(strength / 2) * turned) / np.sqrt(2)


@cache
def _interferometer_sectors() -> list[tuple[Array, Array, Array]]:
    """For each total number of photons: the generator's eigenvalues and eigenvectors, and the input in their basis."""
    sectors = []
    for total in range(_CUTOFF):
        a, b = np.arange(total + 1), np.arange(total, -1, -1)
        start = (
            (b % 2 == 0)
            * (1j * _CAT**0.5) ** b
            / np.sqrt(scipy.special.factorial(a) * scipy.special.factorial(b) * np.exp(1) * np.cosh(_CAT))
        )
        values, vectors = scipy.linalg.eigh_tridiagonal(np.zeros(total + 1), np.sqrt(a[1:] * b[:-1]) / 2)
        vectors = (-1j) ** a[:, None] * vectors
        sectors.append((values, vectors, vectors.conj().T @ start))
    return sectors


def interferometer_state(x: float = 0.3) -> Array:
    """A coherent state and an even cat, of one photon each, mixed by the angle x. |a, b> is sorted by a + b."""
    return np.concatenate(
        [vectors @ (np.exp(-1j * x * values) * start) for values, vectors, start in _interferometer_sectors()]
    )


def noon(spins: int = 10) -> Study:
    """The phase x of a NOON state, from 0 to pi/spins, measured by its parity.

    Parameters
    ----------
    spins : int
        The number of spins, each of which turns by x.

    Returns
    -------
    Study
        The named tuple (family, prior, povm), whose prior is the range of a uniform one.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.sld_bound(hs.examples.noon(10).family.at()), 4)  # 1 / spins^2
    0.01
    """
    return Study(Family(partial(noon_state, spins=spins)), (0, np.pi / spins), _PLUS_MINUS)


def dephased_qubit(eta: float = 0.8) -> Study:
    """The phase x of a qubit on the equator, from 0 to pi, measured along the x axis.

    Parameters
    ----------
    eta : float
        The visibility, which is the length of the Bloch vector.

    Returns
    -------
    Study
        The named tuple (family, prior, povm), whose prior is the range of a uniform one.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.sld_bound(hs.examples.dephased_qubit(0.8).family.at()), 4)  # 1 / eta^2
    1.5625
    """
    return Study(Family(partial(dephased_phase, eta=eta)), (0, np.pi), _PLUS_MINUS)


def field_direction() -> Study:
    """The angle x of a field in the x-z plane that turns |+>, from 0 to pi/2, measured along the x axis.

    Returns
    -------
    Study
        The named tuple (family, prior, povm), whose prior is the range of a uniform one.
    """
    return Study(Family(field_state, ["x"]), (0, np.pi / 2), _PLUS_MINUS)


def su2_interferometer() -> Study:
    """The angle x of a beam splitter, from 0 to pi/5, measured by asking for one photon in each port.

    The inputs are a coherent state and an even cat, of one photon each on average.

    Returns
    -------
    Study
        The named tuple (family, prior, povm), whose prior is the range of a uniform one.
    """
    coincidence = np.arange(_CUTOFF * (_CUTOFF + 1) // 2) == 4
    return Study(
        Family(interferometer_state), (0, np.pi / 5), np.array([np.diag(coincidence), np.diag(~coincidence)]) * 1.0
    )
