"""One bosonic mode, with hbar = 1."""

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.models.families.family import Family


def displaced_moments(x: float = 0.0, p: float = 0.0, photons: float = 0.5) -> tuple[Array, Array]:
    """A displaced thermal state of one mode, with hbar = 1.

    Parameters
    ----------
    x, p : float
        The means of the quadratures.
    photons : float
        The mean photon number before the displacement; a setting.
    """
    return np.array([x, p]), (photons + 0.5) * np.eye(2)


def squeezed_moments(squeezing: float = 0.5, angle: float = 0.0, photons: float = 0.5) -> tuple[Array, Array]:
    """A squeezed thermal state of one mode, with hbar = 1.

    Parameters
    ----------
    squeezing, angle : float
        The quadrature at `angle` has shrunk by exp(-squeezing).
    photons : float
        The mean photon number before the squeezing.
    """
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.zeros(2), (photons + 0.5) * axes * np.exp([-2 * squeezing, 2 * squeezing]) @ axes.T


displaced_thermal = Family.gaussian(displaced_moments, ["x", "p"])
squeezed_thermal = Family.gaussian(squeezed_moments)
