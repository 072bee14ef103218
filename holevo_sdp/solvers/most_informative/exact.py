"""Optimal measurements that need no search. Each takes the optimal observables X (K, n, n), centred on rho."""

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, from_spectrum


def one_at_a_time(observables: Array, deviations: Array) -> tuple[Array, Array]:
    """Bras and estimates of measuring one observable, picked with a chance in proportion to its standard deviation.

    This is optimal for one wanted quantity, and for a qubit's uncorrelated SLD observables.
    """
    chances = deviations / deviations.sum()
    values, vectors = np.linalg.eigh(observables)
    bras = np.sqrt(chances)[:, None, None] * adjoint(vectors)
    estimates = (values / chances[:, None])[..., None] * np.eye(len(chances))[:, None]
    return bras.reshape(-1, bras.shape[-1]), estimates.reshape(-1, len(chances))


def on_pure_state(observables: Array) -> tuple[Array, Array]:
    """K + 1 bras and estimates that attain the Holevo function at the first basis vector. The rest reports 0.

    The vectors X_k psi, with a Gram matrix made real by an ancilla, are spread over the corners of a simplex.
    """
    rows = observables[:, 0]
    gram = rows @ adjoint(rows)
    twists, planes = np.linalg.eigh(1j * gram.imag)
    covariance = gram.real + from_spectrum(np.abs(twists), planes).real
    scales = np.sqrt(covariance.diagonal())
    root = scales[:, None] * np.linalg.cholesky(covariance / np.outer(scales, scales))
    corners = scipy.linalg.helmert(len(rows) + 1).T
    bras = corners @ np.linalg.solve(root, rows)
    bras[:, 0] += len(corners) ** -0.5
    return bras, len(corners) ** 0.5 * corners @ root.T
