"""The distribution of a measurement's outcomes."""

import numpy as np

from holevo_sdp.arrays import EPS, Array, expectations
from holevo_sdp.models.distribution import Distribution
from holevo_sdp.models.eigenpairs import pair_derivatives
from holevo_sdp.models.modes import State
from holevo_sdp.models.povm import Povm


def outcomes(state: State, povm: Povm, noise: Array) -> Distribution:
    """For one copy of a `state` with this `noise` (B,), or for a classical one.

    Probabilities are sums of squared amplitudes. Traces would lose their digits at a dark port, where the information
    is a ratio of two small numbers.
    """
    modes, kets, noise = state.modes, povm.kets(), np.maximum(noise, 4 * EPS) + 4 * povm.defect
    columns = kets.reshape(len(kets), -1, kets.shape[-1]).mT
    if (system := state.eigensystem()) is None:
        rho, drho = (part.diagonal(axis1=-2, axis2=-1) for part in state.matrices())
        p, dp, floor = (rho[:, None] @ np.abs(columns) ** 2)[:, 0], drho @ np.abs(columns) ** 2, noise
    else:
        amplitudes = system.vectors().conj().mT @ columns
        p = (system.values[:, None] @ np.abs(amplitudes) ** 2)[:, 0]
        dp = expectations(pair_derivatives(modes, system), amplitudes[:, None]).real
        if modes.kernel.blocks.size:
            dp += expectations(state.operators(0 * modes.entries, modes.kernel.blocks), columns[:, None]).real
        # Noise turns an eigenvector by about noise / eigenvalue.
        floor = noise * np.minimum(16 * noise / np.where(system.values, system.values, 1).min(1), 1)
    p, dp = (part.reshape(*part.shape[:-1], *kets.shape[1:3]).sum(-1) for part in (p, dp))
    return Distribution.of_outcomes(p * (p > floor[:, None] * povm.sizes), dp, povm.sizes, noise, modes)
