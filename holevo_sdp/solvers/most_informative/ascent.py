"""The search for violators: vectors v of a large ratio sum_k <A_k>^2 / (<rho> <T>), in the letters of `certificate`.

It alternates between two maximisations, from many starts at once. For a given v, the best u lies along <A> and the best
s is sqrt(<rho>). For those, a better v comes from a few Lanczos steps towards the top eigenvector of M(u, s).
"""

import numpy as np

from holevo_sdp.arrays import Array, norm, normalised, real_view, reciprocal, squared_norm
from holevo_sdp.solvers.most_informative.certificate import DualPoint
from holevo_sdp.solvers.most_informative.povm import are_new

# The ascent only has to bring vectors near their maxima, because a descent refines them afterwards.
_SWEEPS = 12

# After every so many sweeps, vectors that have met go on as one.
_SWEEPS_TO_MERGE = 3

# Each sweep starts from the last one's vectors, so this many products with M do as well as an eigendecomposition.
_LANCZOS_STEPS = 12

# This is added to s, so that a vector in the kernel causes no division by zero, even by s^2.
_LEAST_S = 1e-100


def local_maxima(dual: DualPoint, starts: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Unit bras near local maxima of the ratio, and their ratios. These can miss kappa, and so prove nothing."""
    means = rng.normal(size=(starts, len(dual.A)))
    spread = np.exp(rng.normal(size=starts))
    s = spread * np.sqrt(rng.choice(dual.q[: dual.rank], starts))
    vectors = rng.normal(size=(starts, 2 * len(dual.q))).view(complex) * dual.weights(s)
    for sweep in range(1, _SWEEPS + 1):
        vectors = _better_vectors(dual, vectors, normalised(means), s)
        if sweep % _SWEEPS_TO_MERGE == 0:
            vectors = vectors[are_new(vectors, dual.q)]
        means = np.vecdot(real_view(vectors @ dual.A.mT), real_view(vectors)).T
        s = np.sqrt(np.abs(vectors) ** 2 @ dual.q) + _LEAST_S
    return dual.bras(vectors), squared_norm(means) / s**2


def _better_vectors(dual: DualPoint, vectors: Array, u: Array, s: Array) -> Array:
    """For each v, the unit vector w x, where x maximises <M(u, s)> in the Krylov space of v / w."""
    w, size = dual.weights(s), len(dual.q)
    steps = min(_LANCZOS_STEPS, size)
    A_transposed = dual.A.reshape(-1, size).T

    def times_M(x: Array) -> Array:
        """Without the factor 2, which changes no eigenvector."""
        by_quantity = real_view((w * x) @ A_transposed).reshape(*u.shape, -1)
        return w * (u[:, None] @ by_quantity)[:, 0].view(complex)

    # Only the lower triangle of M in the Lanczos basis is filled, and one row and column more than is needed.
    basis, tridiagonal = [normalised(vectors / w)], np.zeros((len(vectors), steps + 1, steps + 1))
    for step in range(steps):
        x, image = basis[step], times_M(basis[step])
        tridiagonal[:, step, step] = np.vecdot(real_view(x), real_view(image))
        image -= tridiagonal[:, step, step, None] * x
        if step > 0:
            image -= tridiagonal[:, step, step - 1, None] * basis[step - 1]
        tridiagonal[:, step + 1, step] = norm(image)
        basis.append(image * reciprocal(tridiagonal[:, step + 1, step, None]))
    top = np.linalg.eigh(tridiagonal[:, :steps, :steps]).eigenvectors[..., -1]
    return normalised(w * (top[:, None] @ real_view(np.stack(basis[:steps], axis=1)))[:, 0].view(complex))
