"""The distribution of a measurement's outcomes."""

import numpy as np

from holevo_sdp.arrays import EPS, Array, expectations, from_spectrum, reciprocal, transformed
from holevo_sdp.models.distribution import Distribution
from holevo_sdp.models.eigenpairs import pair_derivatives
from holevo_sdp.models.modes import Eigensystem, State
from holevo_sdp.models.povm import Povm


def outcomes(state: State, povm: Povm, noise: Array) -> Distribution:
    """For one copy of a `state` with this `noise` (B,), or for a classical one."""
    least = reciprocal(state.modes.gains.max(1) ** 2)  # about the least population
    has_faint_level, noise = least < noise, np.maximum(noise, 4 * EPS) + 4 * povm.defect
    if (system := state.eigensystem()) is None:
        rho, drho = (part.diagonal(axis1=-2, axis2=-1) for part in state.matrices())
        p, dp, floor = (rho[:, None] @ povm.diagonals.mT)[:, 0], drho @ povm.diagonals.mT, noise
    else:
        p, dp = _statistics(state, system, povm, noise)
        # Noise turns an eigenvector by about noise / eigenvalue.
        floor = noise * np.minimum(16 * noise / np.where(system.values, system.values, 1).min(1), 1)
    floor = np.where(has_faint_level, least * noise, floor)
    return Distribution.of_outcomes(p * (p > floor[:, None] * povm.sizes), dp, povm.sizes, noise, state.modes)


def _statistics(state: State, system: Eigensystem, povm: Povm, noise: Array) -> tuple[Array, Array]:
    """Probabilities (B, M) and their derivatives (B, p, M).

    Traces would lose their digits at a dark port, where the information is a ratio of two small numbers. There they
    are sums of squared amplitudes, for which an effect must be diagonalised.
    """
    modes, basis = state.modes, system.vectors()
    slopes = pair_derivatives(modes, system)

    def by_amplitudes(kets: Array) -> tuple[Array, Array]:
        amplitudes = basis.conj().mT @ kets.reshape(len(kets), -1, kets.shape[-1]).mT
        p, dp = (system.values[:, None] @ np.abs(amplitudes) ** 2)[:, 0], expectations(slopes, amplitudes[:, None]).real
        return p.reshape(-1, *kets.shape[1:3]).sum(-1), dp.reshape(*dp.shape[:2], *kets.shape[1:3]).sum(-1)

    if povm.parts.ndim == 2:
        p, dp = by_amplitudes(povm.kets())
    else:
        p, dp = povm.means(from_spectrum(system.values, basis)[:, None])[:, 0], povm.means(transformed(slopes, basis))
        if (dark := (p < 10 * np.sqrt(noise)[:, None] * povm.sizes).any(0)).any():
            p[:, dark], dp[..., dark] = by_amplitudes(povm._replace(parts=povm.parts[:, dark]).kets())
    if modes.kernel.blocks.size:
        dp += povm.means(state.operators(0 * modes.entries, modes.kernel.blocks))
    return p, dp
