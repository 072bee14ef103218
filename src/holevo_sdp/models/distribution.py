"""A classical state: a probability for each outcome."""

import numpy as np

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.models.audit import Audit
from holevo_sdp.models.modes import Modes


class Distribution:
    """Probabilities (B, n) and their derivatives (B, p, n). Each outcome is a mode."""

    def __init__(self, p: Array, dp: Array, audit: Audit) -> None:
        self.dimension = p.shape[1]
        self._p, self._dp = p.copy(), dp.copy()
        audit.finite_norms(self._p)
        norms = audit.finite_norms(self._dp)
        excess = audit.normalisation(p.sum(1))
        negative = audit.state_defect(
            np.minimum(p.min(1), 0), "has the probability {:.2e}", "A probability cannot be negative."
        )
        largest = p.max(1)
        noise = audit.noise(largest, 1, excess * largest, negative)
        p = audit.support(p, noise)

        traces = self._dp.sum(2)
        drift = audit.derivative_trace(traces, norms, self.dimension)
        errors = audit.errors(norms, noise, drift)
        entries = traces[..., None] * -p[:, None]
        entries += self._dp
        self._empty = np.flatnonzero(~p.all(0))
        blocks = entries[..., self._empty] * (p[:, None, self._empty] == 0)
        entries[..., self._empty] -= blocks
        kernel = audit.kernel(blocks, norms, errors)
        self.modes = Modes(entries, np.sqrt(reciprocal(p)), np.ones_like(p), errors, kernel)

    def matrices(self) -> tuple[Array, Array]:
        return _diagonal_matrices(self._p), _diagonal_matrices(self._dp)

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> Array:
        values = amplitudes.real * self.modes.gains[:, None]
        if kernel_blocks.size:
            values[..., self._empty] += kernel_blocks
        return _diagonal_matrices(values)

    def eigensystem(self) -> None:
        return None


def _diagonal_matrices(diagonals: Array) -> Array:
    matrices: Array = diagonals[..., None] * np.eye(diagonals.shape[-1])
    return matrices
