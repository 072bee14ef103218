"""The ground state psi of a Hamiltonian, and its derivatives from

    (H - E) dpsi = -(dH - <dH>) psi,      <psi|dpsi> = 0.

A residual r of either equation is an error of r / gap, so the gap to the next level is found too. It also shows whether
the lowest level is degenerate, which a Krylov method that starts from one vector cannot see.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, adjoint, norm
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.models.dynamics.operators import DIAGONALISED, Operator, dense, is_dense, norm_bound
from holevo_sdp.models.inputs import require_dimension, require_size
from holevo_sdp.models.precision import SAFETY, TERM_ROUNDING, Errors, is_resolved
from holevo_sdp.threads import one_thread, threads_for

# ARPACK holds about so many vectors, and restarts at most so often.
_VECTORS, _RESTARTS = 28, 5000

# The next level is sought to these shares of the norm of H in turn, until its residual is a small share of the gap.
_GAP_TOLERANCES, _GAP_SHARE = (1e-5, 1e-8, 1e-11, 0), 1e-2

# The relative residual that conjugate gradients reach.
_RESIDUAL = 1e-11


class _Ground(NamedTuple):
    """The `ket`, the norm of its `residual`, the `gap`, and the inverse of H - E on vectors orthogonal to the ket."""

    ket: Array
    energy: float
    residual: float
    gap: float
    solve: Callable[[Array], Array]


def ground_jet(h: Operator, slopes: list[Operator]) -> tuple[Array, Array, Errors]:
    """psi (n,), dpsi (p, n), and their errors.

    A level in another sector of the pattern of zeros never mixes with psi, however close it lies, as in an ordered
    phase.
    """
    ground = _lowest_level(h)
    links = sum((abs(scipy.sparse.csr_array(slope)) for slope in slopes), abs(scipy.sparse.csr_array(h)))
    links.eliminate_zeros()
    count, labels = scipy.sparse.csgraph.connected_components(links, directed=False)
    if count == 1:
        return _with_derivatives(ground, h, slopes)

    sector = np.flatnonzero(labels == np.bincount(labels, np.abs(ground.ket) ** 2).argmax())
    h, *slopes = (matrix[sector][:, sector] for matrix in (h, *slopes))
    ket, changes, errors = _with_derivatives(_lowest_level(h, ground.ket[sector]), h, slopes)
    jet = np.zeros((1 + len(changes), len(labels)), np.result_type(ket, changes))
    jet[:, sector] = [ket, *changes]
    return jet[0], jet[1:], errors


def _lowest_level(h: Operator, start: Array | None = None) -> _Ground:
    is_small = is_dense(h) or h.shape[0] <= DIAGONALISED
    with threads_for(h.shape[0]) if is_small else one_thread():
        ground = _diagonalised(dense(h)) if is_small else _by_lanczos(h, start)
    if not is_resolved(np.array(ground.gap), SAFETY * ground.residual):
        raise ModelError(
            f"The ground level is degenerate: the gap above it is {ground.gap:.1e}, and the energies are known to "
            f"{ground.residual:.1e}. Restrict h to one sector of its symmetry, break that symmetry, or use "
            "Model.thermal."
        )
    return ground


def _with_derivatives(ground: _Ground, h: Operator, slopes: list[Operator]) -> tuple[Array, Array, Errors]:
    ket, energy, residual, gap, solve = ground
    forces = np.array([ket * np.vdot(ket, image) - image for image in (slope @ ket for slope in slopes)])
    with one_thread():
        changes = np.array([solve(force) for force in forces])
    left_over = norm((h @ changes.T).T - energy * changes - forces)

    error, sizes = residual / gap, np.array([norm_bound(slope) for slope in slopes])
    errors = 2 * (error + EPS) * (sizes / gap + norm(changes)) + left_over / gap
    rounding = np.minimum(errors, TERM_ROUNDING * (sizes / (norm_bound(h) or 1) + norm(changes)))
    return ket, changes, Errors(atol=error, derivatives=errors[None], rounding=rounding[None])


def _diagonalised(h: Array) -> _Ground:
    require_dimension("h", len(h), "Give it as a sparse matrix.")
    energies, vectors = np.linalg.eigh(h)
    gaps, excited = energies[1:] - energies[0], vectors[:, 1:]
    residual = EPS * len(h) ** 0.5 * np.abs(energies).max()
    return _Ground(
        vectors[:, 0],
        energies[0],
        residual,
        gaps.min(initial=np.inf),
        lambda force: excited @ (adjoint(excited) @ force / gaps),
    )


def _by_lanczos(h: Operator, start: Array | None) -> _Ground:
    size, scale, rng = h.shape[0], norm_bound(h) or 1, np.random.default_rng(0)
    require_size("The Lanczos vectors", (_VECTORS, size), "Restrict h to a sector of its symmetry.")

    def lowest(act: Callable[[Array], Array], start: Array, tolerance: float) -> tuple[float, Array, float]:
        """ARPACK can miss an eigenvalue of 0, and its test has units, so all are scaled and shifted below 0."""
        shifted = _operator(lambda vector: act(vector) / scale - 2 * vector, size, h.dtype)
        try:
            _, vectors = scipy.sparse.linalg.eigsh(shifted, 1, which="SA", v0=start, tol=tolerance, maxiter=_RESTARTS)
        except scipy.sparse.linalg.ArpackNoConvergence:
            raise TooLargeError(
                "The lowest levels of h lie too close for Lanczos' method. Give h as a dense matrix."
            ) from None
        vector = np.ascontiguousarray(vectors[:, 0])
        image = act(vector)
        value = np.vdot(vector, image).real
        return float(value), vector, float(norm(image - value * vector)) + EPS * scale

    energy, ket, residual = lowest(h.dot, rng.normal(size=size) if start is None else start, 0)

    def lifted(vector: Array) -> Array:
        """H, with its ground level raised above all others."""
        return h @ vector + ket * ((1.5 * scale - energy) * np.vdot(ket, vector))

    excited = rng.normal(size=size)
    for tolerance in _GAP_TOLERANCES:
        above, excited, doubt = lowest(lifted, excited, tolerance)
        if doubt < _GAP_SHARE * (above - energy):
            break

    def solve(force: Array) -> Array:
        shifted = _operator(
            lambda vector: (lifted(vector) - energy * vector) / scale, size, np.result_type(h.dtype, force)
        )
        return scipy.sparse.linalg.cg(shifted, force / scale, rtol=_RESIDUAL)[0]

    return _Ground(ket, energy, residual, max(above - energy - doubt, 0), solve)


def _operator(act: Callable[[Array], Array], size: int, dtype: np.dtype[np.generic]) -> Operator:
    return scipy.sparse.linalg.LinearOperator((size, size), act, dtype=dtype)
