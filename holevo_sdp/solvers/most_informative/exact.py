"""Optimal measurements that need no search. Each takes the optimal observables X (K, n, n), centred on rho."""

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, from_spectrum

# A small block can leave the covariance singular, so this share of its trace is added.
_RIDGE = 1e-14


def one_at_a_time(observables: Array, deviations: Array) -> tuple[Array, Array]:
    """Bras and estimates of measuring one observable, picked with a chance in proportion to its standard deviation.

    An outcome reports its eigenvalue over that chance for its own observable, and 0 for the others. This is optimal for
    one wanted quantity, and for a qubit's uncorrelated SLD observables.
    """
    count, size, _ = observables.shape
    chances = deviations / deviations.sum()
    values, vectors = np.linalg.eigh(observables)
    bras = np.sqrt(chances)[:, None, None] * adjoint(vectors)
    own_estimates = values / chances[:, None]
    estimates = own_estimates[..., None] * np.eye(count)[:, None]
    return bras.reshape(-1, size), estimates.reshape(-1, count)


def on_pure_state(observables: Array) -> tuple[Array, Array]:
    """K + 1 bras and estimates that attain the Holevo function at the first basis vector psi. The rest reports 0.

    Let Y have the rows <psi| X_k, and Z = Y Y^H. The covariance to attain is Re Z + |i Im Z| = C C^T. The corners c_m
    of a regular simplex, with sum_m c_m = 0 and sum_m c_m c_m^T = 1, give

        bra_m = <psi| / sqrt(K + 1) + c_m^T C^-1 Y,      estimate_m = sqrt(K + 1) C c_m.

    These effects sum to at most 1, because C C^T >= Z.
    """
    Y = observables[:, 0]
    Z = Y @ adjoint(Y)
    values, vectors = np.linalg.eigh(1j * Z.imag)
    covariance = Z.real + from_spectrum(np.abs(values), vectors).real
    ridge = _RIDGE * covariance.trace() + np.finfo(float).tiny
    C = np.linalg.cholesky(covariance + ridge * np.eye(len(Y)))

    corners = scipy.linalg.helmert(len(Y) + 1).T
    bras = corners @ np.linalg.solve(C, Y)
    bras[:, 0] += len(corners) ** -0.5
    estimates = len(corners) ** 0.5 * corners @ C.T
    return bras, estimates


def on_pure_blocks(observables: list[Array]) -> Array:
    """Bras over a direct sum of pure states, which attain each block's Holevo function for its own `observables`.

    The sum of those is the Nagaoka-Hayashi cost. The observables need not be centred in each block.
    """
    centred = [X - X[:, :1, :1] * np.eye(X.shape[-1]) for X in observables]
    return scipy.linalg.block_diag(*(on_pure_state(X)[0] for X in centred))
