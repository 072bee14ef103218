"""The Born rule: the probabilities p_m = tr(E_m rho) of a measurement's outcomes, with their derivatives and errors."""

from functools import reduce

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, anywhere, expectations, norm, reciprocal
from holevo_sdp.models.eigenpairs import pair_derivatives
from holevo_sdp.models.modes import Eigensystem
from holevo_sdp.models.outcomes import OutcomeBlocks, Statistics
from holevo_sdp.models.povm import Povm
from holevo_sdp.models.precision import SAFETY, Errors, Precision, is_resolved
from holevo_sdp.models.state import DirectSum

# An outcome is dark if its probability is below this share of its effect. A trace has then lost four digits.
_DARK = 1e-4


def probabilities(state: DirectSum, povm: Povm | None) -> tuple[Array, Array]:
    """p (B, M) and its derivatives (B, p, M), for one copy. Without a `povm`, a diagonal state's levels are counted."""
    if povm is None:
        return state.diagonal_jet()
    jets = [(blocks.indices, *blocks.jets()) for blocks in state.blocks]
    p = reduce(np.add, (povm.means(indices, rho[:, None])[:, 0] for indices, rho, _ in jets))
    dp = reduce(np.add, (povm.means(indices, drho) for indices, _, drho in jets))
    return p, state.in_own_parameters(dp)


def measured(state: DirectSum, povm: Povm) -> DirectSum:
    """The outcomes of measuring one copy, as a diagonal state."""
    precision, sizes = state.precision, povm.traces
    noise = SAFETY * (EPS + povm.defect)
    p, dp = probabilities(state, povm)
    falls = (precision.state + noise)[:, None] * sizes
    slope_error = precision.derivatives + state.kernel.ignored + noise * precision.sizes
    slope_errors = slope_error[..., None] * sizes[:, None]
    statistics = Statistics(p, dp, falls, falls.copy(), slope_errors)

    if (is_dark := anywhere(p < _DARK * sizes, 0)).any():
        for whole, part in zip(statistics, _dark_statistics(state, povm.kets(is_dark), noise), strict=True):
            assert whole is not None
            whole[..., is_dark] = part
    if state.kernel.poles.size and is_dark.any():
        dp[..., is_dark] += _pole_slopes(state, povm)[..., is_dark]
        pole_errors = (state.kernel.errors + state.kernel.ignored + noise * precision.sizes)[..., None] * sizes[:, None]
        statistics = statistics._replace(slope_errors=np.maximum(slope_errors, pole_errors))
    statistics = _without_false_poles(statistics, anywhere(state.kernel.poles, (1, 2)))

    no_errors = np.zeros_like(precision.sizes)
    outcomes = OutcomeBlocks(np.arange(p.shape[1])[:, None], statistics, no_errors, no_errors)
    own_rounding = (precision.rounding + SAFETY * EPS * precision.sizes) * norm(sizes)[:, None]
    errors = slope_error * norm(sizes)[:, None]
    result = Precision(statistics.rises.max(1), errors, own_rounding, precision.sizes, precision.rates)
    entries = Errors(state_entries=statistics.rises, derivative_entries=statistics.slope_errors, rounding=own_rounding)
    return DirectSum([outcomes], result, p.shape[1], entries, state.kernel)


def _dark_statistics(state: DirectSum, kets: Array, noise: float) -> Statistics:
    """For effects that are sums of the projectors on `kets` (B or 1, M, R, n), which are known to `noise`.

    At a dark port the information is a ratio of two small numbers. Sums of squared amplitudes keep their digits.
    """
    rows = kets.reshape(len(kets), -1, kets.shape[-1])
    parts = [_on_blocks(state, system, rows, noise) for system in state.eigensystems]
    totals = (np.sum(terms, axis=0) for terms in zip(*parts, strict=True))
    return Statistics(*(total.reshape(*total.shape[:-1], *kets.shape[1:3]).sum(-1) for total in totals))


def _on_blocks(state: DirectSum, system: Eigensystem, kets: Array, noise: float) -> tuple[Array, ...]:
    """The terms of `Statistics` that the blocks of `system` give for each of the `kets` (B or 1, J, n)."""
    modes, vectors, values = state.modes, system.vectors(), system.values[..., None]
    columns = np.moveaxis(kets[..., system.indices], 1, -1)
    amplitudes = adjoint(vectors) @ columns
    moduli = np.abs(amplitudes)

    # An error turns a resolved vector by about error / level, towards wherever the ket lies.
    turns = (system.errors * reciprocal(system.values))[..., None] * (vectors.shape[-2] > 1)
    lengths = np.linalg.norm(columns, axis=-2, keepdims=True)
    amplitude_errors = noise * (np.abs(vectors).mT @ np.abs(columns)) + turns * lengths
    level_errors = moduli**2 * system.errors[..., None]
    blur = values * amplitude_errors * (2 * moduli + amplitude_errors)
    p = (values * moduli**2).sum((1, 2))
    falls = (blur + level_errors * (values > 0)).sum((1, 2))
    rises = (blur + level_errors).sum((1, 2))

    slopes = pair_derivatives(system, modes.gains, modes.amplitudes)
    entry_errors = pair_derivatives(system, modes.gains, np.broadcast_to(modes.errors, modes.amplitudes.shape)).real
    dp = expectations(slopes, amplitudes[:, None]).real.sum(2)
    spread = entry_errors @ moduli[:, None] + 2 * np.abs(slopes) @ amplitude_errors[:, None]
    return p, dp, falls, rises, (spread * (moduli + amplitude_errors)[:, None]).sum((2, 3))


def _pole_slopes(state: DirectSum, povm: Povm) -> Array:
    """(B, p, M): what the derivatives' entries inside the kernel add to dp."""
    inside = state.operators(np.zeros_like(state.modes.amplitudes), state.kernel.poles)
    return povm.means(np.arange(inside.shape[-1])[None], inside[:, :, None])


def _without_false_poles(statistics: Statistics, changes_rank: Array) -> Statistics:
    """An impossible outcome can start to occur only where the state's rank changes. Elsewhere its slope is error."""
    p, dp, falls, _, slope_errors = statistics
    is_false = ~is_resolved(p, falls) & ~changes_rank[:, None]
    if not is_false.any():
        return statistics
    assert slope_errors is not None
    return statistics._replace(slope_errors=np.where(is_false[:, None], slope_errors + np.abs(dp), slope_errors))
