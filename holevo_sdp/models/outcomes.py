"""Blocks of size 1: the probabilities of outcomes. Each outcome is a mode."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, norm, reciprocal
from holevo_sdp.models.block import SharedErrors
from holevo_sdp.models.modes import Eigensystem, Modes
from holevo_sdp.models.partition import Stack
from holevo_sdp.models.precision import Unresolved, is_resolved


class Statistics(NamedTuple):
    """Probabilities `p` (B, C) and their derivatives `dp` (B, p, C).

    p could be lower by `falls` and higher by `rises`. dp is off by `slope_errors` beyond its rounding, if by anything.
    """

    p: Array
    dp: Array
    falls: Array
    rises: Array
    slope_errors: Array | None


def given_statistics(stack: Stack, shared: SharedErrors) -> Statistics:
    """Those of a `stack` of real blocks of size 1."""
    p, dp = stack.rho[..., 0, 0], stack.drho[..., 0, 0]
    errors = (shared.state_epsilon + shared.scale[:, None]) * np.abs(p) + shared.state[:, None]
    if stack.rho_errors is not None:
        errors += stack.rho_errors[..., 0, 0]

    slope_errors = [] if stack.drho_errors is None else [stack.drho_errors[..., 0, 0]]
    if shared.derivatives.any():
        slope_errors.append(shared.derivatives[..., None])
    if shared.derivative_epsilon > EPS:
        slope_errors.append(shared.derivative_epsilon * np.abs(dp))
    return Statistics(p, dp, errors, errors, sum(slope_errors[1:], slope_errors[0]) if slope_errors else None)


class OutcomeBlocks:
    """The outcomes at these `indices` (C, 1). The kernel's coordinates are those that are unresolved at some point.

    `traces` (B, p) are removed from the derivatives, and every amplitude has the further error `shared_errors` (B, p).
    """

    def __init__(self, indices: Array, statistics: Statistics, traces: Array, shared_errors: Array) -> None:
        self.indices = indices
        self._p, self._dp, falls, rises, slope_errors = statistics
        resolved = is_resolved(self._p, falls)
        self._values = self._p * resolved
        self._errors = np.where(resolved, rises, rises + np.maximum(self._p, 0))
        self._empty = np.flatnonzero(~resolved.all(0))

        inverse = reciprocal(self._values)
        gains = np.sqrt(inverse)
        amplitudes = self._dp * gains[:, None]
        if traces.any():
            amplitudes -= traces[..., None] * (self._values * gains)[:, None]
        errors = shared_errors[..., None]
        if slope_errors is not None:
            errors = errors + slope_errors * gains[:, None]
        rises = rises * inverse
        self.modes = Modes(amplitudes, errors, gains, np.ones_like(gains), falls * inverse, rises, rises)
        self.unresolved = self._on_the_kernel(slope_errors) if self._empty.size else None

    def jets(self) -> tuple[Array, Array]:
        return self._p[..., None, None], self._dp[..., None, None]

    def eigensystem(self, modes: slice) -> Eigensystem:
        def vectors() -> Array:
            return np.ones((*self._p.shape, 1, 1))

        return Eigensystem(self.indices, self._values[..., None], self._errors[..., None], vectors, 1, modes)

    def operators(self, amplitudes: Array, poles: Array) -> Array:
        values: Array = amplitudes.real * self.modes.gains[:, None]
        if poles.size:
            values[..., self._empty] += poles
        return values[..., None, None]

    def _on_the_kernel(self, slope_errors: Array | None) -> Unresolved:
        is_empty = self._values[:, self._empty] == 0
        entries = self._dp[..., self._empty] * is_empty[:, None]
        errors = EPS * norm(entries)
        if slope_errors is not None:
            errors += norm(np.broadcast_to(slope_errors, self._dp.shape)[..., self._empty] * is_empty[:, None])
        return Unresolved(entries, self._errors[:, self._empty] * is_empty, errors, errors)
