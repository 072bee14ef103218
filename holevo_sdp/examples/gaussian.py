"""One bosonic mode, with hbar = 1."""

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.models.families.family import Family


def displaced_moments(x: float = 0.0, p: float = 0.0, photons: float = 0.5) -> tuple[Array, Array]:
    """A thermal state with this mean photon number, moved to (x, p)."""
    return np.array([x, p]), (photons + 0.5) * np.eye(2)


def squeezed_moments(squeezing: float = 0.5, angle: float = 0.0, photons: float = 0.5) -> tuple[Array, Array]:
    """A thermal state whose quadrature at `angle` has shrunk by exp(-squeezing)."""
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.zeros(2), (photons + 0.5) * axes * np.exp([-2 * squeezing, 2 * squeezing]) @ axes.T


displaced_thermal = Family.gaussian(displaced_moments, ["x", "p"])
squeezed_thermal = Family.gaussian(squeezed_moments)
