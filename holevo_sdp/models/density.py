"""A state given as a density matrix."""

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, expectations, flatten, hermitian_part, norm, reciprocal, transformed
from holevo_sdp.models.audit import Audit
from holevo_sdp.models.eigenpairs import pair_modes, pair_operators
from holevo_sdp.models.modes import Eigensystem, Kernel

_HERMITIAN = "Check for a missing conjugate or transpose."


class DensityMatrix:
    """rho (B, n, n) and its derivatives (B, p, n, n), diagonalised once."""

    def __init__(self, rho: Array, drho: Array, audit: Audit) -> None:
        self.dimension = n = rho.shape[-1]
        audit.finite_norms(flatten(rho))
        norms = audit.finite_norms(flatten(drho))
        self._rho, self._drho = hermitian_part(rho), hermitian_part(drho)
        eigenvalues, noise = self._diagonalise(rho, audit)

        skew = norm(flatten(drho - self._drho))
        audit.derivative_defect(skew, norms, "is not Hermitian: it is off by {:.2e}", _HERMITIAN)
        traces = np.einsum("bjaa->bj", self._drho).real
        errors = audit.errors(flatten(drho), norms, skew, audit.derivative_trace(traces, norms, n))

        rotated = transformed(self._drho, adjoint(self._basis))
        slopes = flatten(rotated)[..., :: n + 1]
        if (eigenvalues[:, -1] <= noise).any():
            spared = self._resolved(eigenvalues, audit.faint_but_moving(eigenvalues, slopes, norms, errors))
            eigenvalues = audit.support(eigenvalues, noise, spared)
        self._eigenvalues = eigenvalues
        slopes -= traces[..., None] * eigenvalues[:, None]
        ranks = np.count_nonzero(eigenvalues, axis=1)
        self._least_rank, self._rank = int(ranks.min()), int(ranks.max())
        kernel = self._kernel(eigenvalues, rotated, noise, norms, errors, audit)
        self.modes = pair_modes(eigenvalues, rotated[:, :, : self._rank], errors, kernel)

    def matrices(self) -> tuple[Array, Array]:
        return self._rho, self._drho

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> Array:
        operators = pair_operators(amplitudes, self.modes.gains, self._rank, self.dimension)
        if kernel_blocks.size:
            corner = operators[..., self._least_rank :, self._least_rank :]
            corner += hermitian_part((1 + 1j) * kernel_blocks.reshape(corner.shape))
        return transformed(operators, self._basis)

    def eigensystem(self) -> Eigensystem:
        return Eigensystem(self._eigenvalues, self._basis.view, self._rank)

    def _diagonalise(self, given: Array, audit: Audit) -> tuple[Array, Array]:
        """Descending eigenvalues, and the noise level."""
        skew = np.abs(given - self._rho).max((1, 2))
        audit.state_defect(skew, "is not Hermitian: an entry is off by {:.2e}", _HERMITIAN)
        negated, self._basis = np.linalg.eigh(-self._rho)
        eigenvalues, largest = -negated, -negated[:, 0]
        excess = audit.normalisation(eigenvalues.sum(1))
        negative = audit.state_defect(
            np.minimum(eigenvalues[:, -1], 0), "has the eigenvalue {:.2e}", "A state has no negative one."
        )
        return eigenvalues, audit.noise(largest, self.dimension, skew, excess * largest, negative)

    def _resolved(self, eigenvalues: Array, candidates: Array) -> Array:
        """The `candidates` that come from small entries and no cancellation, and the eigenvalues above those."""
        if not candidates.any():
            return candidates
        doubt = np.abs(expectations(self._rho, self._basis) - eigenvalues)
        doubt += EPS * expectations(np.abs(self._rho), np.abs(self._basis))
        resolved = candidates & (doubt < 1e-3 * eigenvalues)
        return np.logical_or.accumulate(resolved[:, ::-1], axis=1)[:, ::-1]

    def _kernel(
        self, eigenvalues: Array, rotated: Array, noise: Array, norms: Array, errors: Array, audit: Audit
    ) -> Kernel:
        if self._least_rank == self.dimension:
            return Kernel.absent(errors)
        start = self._least_rank
        empty = (eigenvalues[:, None, start:] == 0).astype(float)
        columns = rotated[..., start:] * empty[:, :, None]
        blocks = columns[:, :, start:] * empty[..., None]
        # To first order, noise turns eigenvector a towards the kernel by noise / l_a.
        tilts = (noise[:, None] * reciprocal(eigenvalues))[:, None]
        leaks, spills = (2 * norm(norm(part) * tilts) for part in (columns, rotated))
        return audit.kernel(flatten(blocks.real + blocks.imag), norms, errors, leaks, spills)
