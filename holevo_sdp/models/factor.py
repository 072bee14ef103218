"""A state given as a ket, or as a factor a with rho = a a^H."""

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, real_view, transformed, triangular_factor
from holevo_sdp.models.audit import Audit
from holevo_sdp.models.eigenpairs import pair_modes, pair_operators
from holevo_sdp.models.inputs import MAX_DIMENSION
from holevo_sdp.models.modes import Eigensystem, Kernel


class Factor:
    """a (B, n, r) and its derivatives (B, p, n, r), reduced to the r (p + 1) dimensions that they span."""

    _vectors: Array | None = None

    def __init__(self, a: Array, da: Array, audit: Audit) -> None:
        self.dimension = a.shape[1]
        self._jet = np.concatenate([a[:, None], da], axis=1)
        a, da = self._jet[:, 0], self._jet[:, 1:]
        length = audit.finite_norms(flatten(a))
        norms = 2 * audit.finite_norms(flatten(self._jet)[:, 1:])
        excess = audit.normalisation(length**2)

        reduced = _from_columns(_blocked_factor(_columns(self._jet)), self._jet.shape[1])
        a, da = reduced[:, 0], reduced[:, 1:]
        traces = 2 * np.vecdot(real_view(flatten(a))[:, None], real_view(flatten(da)))
        drift = audit.derivative_trace(traces, norms, 1)
        da = da - traces[..., None, None] / 2 * a[:, None]

        self._rotation, roots, right = np.linalg.svd(a)
        self._rank = rank = roots.shape[1]
        noise = audit.noise(roots[:, 0], rank, excess * roots[:, 0])
        roots = np.sqrt(audit.support(roots**2, noise**2))

        # D = da a^H + a da^H, and in the eigenbasis the second term has only the support's rows.
        rows = roots[:, None, :, None] * (right[:, None, :rank] @ adjoint(da) @ self._rotation[:, None])
        rows[..., :rank] += adjoint(rows[..., :rank]).copy()
        self._eigenvalues = np.zeros(a.shape[:2])
        self._eigenvalues[:, :rank] = roots**2
        errors = audit.errors(flatten(self._jet)[:, 1:], norms, drift)
        self.modes = pair_modes(self._eigenvalues, rows, errors, Kernel.absent(errors))

    def matrices(self) -> tuple[Array, Array]:
        products = self._jet @ adjoint(self._jet[:, :1])
        return products[:, 0], products[:, 1:] + adjoint(products[:, 1:])

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> Array:
        basis = self._basis()
        return transformed(pair_operators(amplitudes, self.modes.gains, self._rank, basis.shape[-1]), basis)

    def eigensystem(self) -> Eigensystem:
        return Eigensystem(self._eigenvalues, self._basis, self._rank)

    def _basis(self) -> Array:
        """Built on the first call. Each point of a batch asks for it again."""
        if self._vectors is None:
            self._vectors = np.linalg.qr(_columns(self._jet)).Q @ self._rotation
        return self._vectors


def _columns(jet: Array) -> Array:
    """The matrix [a, da_1, ..., da_p]."""
    return flatten(jet.swapaxes(1, 2))


def _from_columns(columns: Array, count: int) -> Array:
    return columns.reshape(*columns.shape[:2], count, -1).swapaxes(1, 2)


def _blocked_factor(columns: Array) -> Array:
    """R of a QR factorisation, a block of rows at a time: the blocks stay in cache, and nothing large is copied.

    A state small enough for dense operators is a single block, so that `operators` finds the Q of this R.
    """
    starts = range(0, columns.shape[1], MAX_DIMENSION)
    factors = [triangular_factor(columns[:, start : start + MAX_DIMENSION]) for start in starts]
    return factors[0] if len(factors) == 1 else triangular_factor(np.concatenate(factors, axis=1))
