"""A classical state: a probability for each outcome."""

from typing import Self

import numpy as np

from holevo_sdp.arrays import Array, norm, reciprocal
from holevo_sdp.models.audit import Audit
from holevo_sdp.models.modes import Kernel, Modes


class Distribution:
    """Probabilities (B, n) and their derivatives (B, p, n). Each outcome is a mode, in units of its size.

    The kernel's coordinates are the `empty` outcomes, which have zero probability somewhere in the batch.
    """

    def __init__(self, p: Array, dp: Array, modes: Modes, empty: Array, sizes: Array | float = 1) -> None:
        self.dimension, self.modes = p.shape[1], modes
        self.p, self.dp, self._empty, self._sizes = p, dp, empty, sizes

    @classmethod
    def checked(cls, p: Array, dp: Array, audit: Audit) -> Self:
        p, dp = p.copy(), dp.copy()
        audit.finite_norms(p)
        norms = audit.finite_norms(dp)
        excess = audit.normalisation(p.sum(1))
        negative = audit.state_defect(
            np.minimum(p.min(1), 0), "has the probability {:.2e}", "A probability cannot be negative."
        )
        largest = p.max(1)
        noise = audit.noise(largest, 1, excess * largest, negative)

        traces = dp.sum(2)
        errors = audit.errors(dp, norms, audit.derivative_trace(traces, norms, p.shape[1]))
        faint, spared = np.flatnonzero((p <= noise[:, None]).any(0)), np.zeros(p.shape, bool)
        spared[:, faint] = audit.faint_but_moving(p[:, faint], dp[..., faint], norms, errors)
        support = audit.support(p, noise, spared)
        entries, blocks, empty = _split(support, dp, traces)
        modes = Modes(
            entries, np.sqrt(reciprocal(support)), np.ones_like(p), errors, audit.kernel(blocks, norms, errors)
        )
        return cls(p, dp, modes, empty)

    @classmethod
    def of_outcomes(cls, p: Array, dp: Array, sizes: Array, noise: Array, measured: Modes) -> Self:
        """Of a measurement on the state with the modes `measured`. Errors scale with the effects' `sizes`."""
        sizes = np.where(sizes, sizes, 1)
        entries, blocks, empty = _split(p, dp, dp.sum(2))
        errors = 2 * p.shape[1] ** 0.5 * np.maximum(measured.errors, noise[:, None] * norm(measured.entries))
        # Only where the state's own rank changes can an impossible outcome become possible to first order.
        blocks = blocks / sizes[:, None, empty] * measured.kernel.blocks.any((1, 2), keepdims=True)
        limits = np.maximum(measured.kernel.errors, errors)
        kernel = Kernel(blocks, limits, limits) if blocks.any() else Kernel.absent(errors)
        modes = Modes(entries / sizes[:, None], sizes * np.sqrt(reciprocal(p)), np.ones_like(p), errors, kernel)
        return cls(p, dp, modes, empty, sizes)

    def matrices(self) -> tuple[Array, Array]:
        return _diagonal_matrices(self.p), _diagonal_matrices(self.dp)

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> Array:
        values: Array = amplitudes.real * self.modes.gains[:, None]
        if kernel_blocks.size:
            values[..., self._empty] += kernel_blocks
        values /= np.atleast_2d(self._sizes)[:, None]
        return values[..., None]

    def eigensystem(self) -> None:
        return None


def _split(p: Array, dp: Array, traces: Array) -> tuple[Array, Array, Array]:
    """The derivatives without their `traces`, on the support and on the empty outcomes, and where those are."""
    entries = traces[..., None] * -p[:, None]
    entries += dp
    empty = np.flatnonzero(~p.all(0))
    blocks = entries[..., empty] * (p[:, None, empty] == 0)
    entries[..., empty] -= blocks
    return entries, blocks, empty


def _diagonal_matrices(diagonals: Array) -> Array:
    matrices: Array = diagonals[..., None] * np.eye(diagonals.shape[-1])
    return matrices
