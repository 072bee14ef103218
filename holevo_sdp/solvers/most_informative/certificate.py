"""The duality formula that every lower value of the most informative bound comes from.

Take any real multipliers a (K, p) for the responses, and any multiplier T > 0 for the completeness of the effects.
With A_k = sum_j a_kj D_j, and <.> the mean in a vector v,

    MI >= tr(a G^T)^2 / (kappa tr T),   kappa = max over v of the ratio  sum_k <A_k>^2 / (<rho> <T>).

At the optimum kappa = 1. A vector whose ratio exceeds 1 is a violator, and would lower the cost as a new outcome.

Choose a basis where T = 1 and rho = diag(q). The length of <A> is the maximum of <u.A> over unit directions u, and
2 sqrt(<rho> <T>) is the minimum of <rho/s + s T> over s > 0. What remains to maximise over v is a Rayleigh quotient, so

    sqrt(kappa) = max over u and s of the spectral norm of  M(u, s) = 2 w (u.A) w,   w = diag(q/s + s)^(-1/2).

That has K variables, whatever the dimension.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, flatten, normalised, pieces, real_view
from holevo_sdp.solvers.most_informative.povm import Levels


def lower_value(levels: Levels, multipliers: Array, trace: float, kappa: float) -> float:
    """The formula above, from a, tr T, and kappa or any upper bound on it."""
    return float(np.vdot(multipliers, levels.target)) ** 2 / (kappa * trace)


class DualPoint(NamedTuple):
    """(a, T), in the basis where T = 1 and rho is diagonal.

    basis: its vectors, as columns (n, n). q: the diagonal of rho, descending, with `rank` positive entries.
    A: the matrices A_k (K, n, n). value: the lower value if kappa were 1.
    """

    basis: Array
    q: Array
    rank: int
    A: Array
    value: float

    @classmethod
    def of(cls, levels: Levels, multipliers: Array, T: Array, shift: float) -> Self:
        """From any Hermitian T. Its negative part is dropped, and `shift` times its mean eigenvalue is added."""
        values, vectors = np.linalg.eigh(T)
        values = np.maximum(values, 0) + shift * np.abs(values).mean()
        whitening = vectors / np.sqrt(values)

        # The SVD of rho^(1/2) keeps the digits of small q, and leaves the kernel's exactly zero.
        support = levels.populations > 0
        _, roots, rotation = np.linalg.svd(np.sqrt(levels.populations[support, None]) * whitening[support])
        basis = whitening @ adjoint(rotation)
        rank = len(roots)
        q = np.pad(roots**2, (0, levels.size - rank))

        A = adjoint(basis) @ np.tensordot(multipliers, levels.derivatives, 1) @ basis
        # The derivatives vanish within the kernel, where rounding would make kappa infinite.
        A[:, rank:, rank:] = 0
        return cls(basis, q, rank, A, lower_value(levels, multipliers, float(values.sum()), kappa=1))

    def squared_norms(self, u: Array, s: Array) -> Array:
        """|M(u, s)|^2 for each of several u (., K) and s (.,). Each is at most kappa."""
        norms = np.empty(len(s))
        for part in pieces(len(s), self.basis.size):
            M, _ = self._matrices(u[part], s[part])
            norms[part] = np.abs(np.linalg.eigvalsh(M)).max(1)
        return norms**2

    def are_below(self, u: Array, s: Array, limits: Array) -> Array:
        """Whether each |M(u, s)|^2 is below its limit. A Cholesky factor shows that, far sooner than eigenvalues."""
        flags = []
        for part in pieces(len(s), self.basis.size):
            M, _ = self._matrices(u[part], s[part])
            margins = -(M @ M)
            flatten(margins)[:, :: len(self.q) + 1] += limits[part, None]
            # numpy would raise an error for the whole stack if one matrix had no factor.
            flags += [scipy.linalg.lapack.zpotrf(margin.T, overwrite_a=True, clean=False)[1] == 0 for margin in margins]
        return np.array(flags, bool)

    def best_vectors(self, u: Array, s: Array) -> Array:
        """For each u and s, the unit v that maximises <u.A> / <rho/s + s T>."""
        M, w = self._matrices(u, s)
        return normalised(np.linalg.eigh(M).eigenvectors[..., -1] * w)

    def bras(self, vectors: Array) -> Array:
        """Unit bras in the eigenbasis of rho, from vectors in this point's basis."""
        return normalised(vectors @ self.basis.T).conj()

    def weights(self, s: Array) -> Array:
        """The diagonal (., n) of w for each s."""
        return (self.q / s[:, None] + s[:, None]) ** -0.5

    def _matrices(self, u: Array, s: Array) -> tuple[Array, Array]:
        """M(u, s), and the diagonal of w."""
        w = self.weights(s)
        # u is real, and a real product takes half the work of a complex one.
        M = (2 * u @ real_view(flatten(self.A))).view(complex).reshape(*w.shape, -1)
        M *= w[:, None] * w[..., None]
        return M, w
