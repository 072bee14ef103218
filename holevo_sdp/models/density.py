"""Blocks that are given as matrices, and their errors in the eigenbasis.

With the eigenvectors U, the errors d(rho) and dD of the entries become

    dR = |U|^T d(rho) |U|      and      |U|^T dD |U|.

These products cost as much as the rotations, and one norm for each matrix is an upper estimate of them. That norm loses
the faint levels of a graded matrix, whose diagonal spans many decades, so the products are formed only for such a one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, from_spectrum, hermitian_part, norm, reciprocal, some
from holevo_sdp.models.block import SharedErrors
from holevo_sdp.models.eigenpairs import pair_modes, pair_operators
from holevo_sdp.models.modes import Eigensystem
from holevo_sdp.models.partition import Stack
from holevo_sdp.models.precision import NEGLIGIBLE_ERROR, Unresolved, is_resolved

# No level's error can be smaller than that of the least diagonal entry, so the products gain at most this ratio.
_GRADED = 1e-3


class Spectrum(NamedTuple):
    """Eigenvalues (B, C, n) in descending order, their `errors`, and their `vectors` (B, C, n, n).

    `couplings` (B, C, n, n) bound the entries that rho may have between those vectors. They are None if the errors
    come from one norm.
    """

    values: Array
    errors: Array
    vectors: Array
    couplings: Array | None


def spectrum_of(stack: Stack, epsilon: float, atol: Array | float) -> Spectrum:
    """Diagonalise the Hermitian blocks of `stack`, whose entries are rounded to `epsilon` and all off by `atol`."""
    diagonal, size = stack.rho.diagonal(axis1=-2, axis2=-1).real, stack.rho.shape[-1]
    is_graded = some(diagonal < _GRADED * diagonal.max(-1, keepdims=True)) and some(np.less(atol, EPS))
    values, vectors = _graded_eigh(stack.rho, diagonal) if is_graded else _descending_eigh(stack.rho)

    # The first term is the rounding of the entries, and the second that of the diagonalisation.
    errors = (epsilon / 2 + size**0.5 * EPS) * np.abs(values[..., :1])
    if stack.rho_errors is not None:
        errors = errors + norm(flatten(stack.rho_errors))[..., None]
    if is_graded and (errors > NEGLIGIBLE_ERROR * values[..., -1:]).any():
        return _entry_by_entry(stack, vectors, epsilon)
    return Spectrum(values, errors.repeat(size, axis=-1), vectors, None)


def _descending_eigh(rho: Array) -> tuple[Array, Array]:
    negated, vectors = np.linalg.eigh(-rho)
    return -negated, vectors


def _graded_eigh(rho: Array, diagonal: Array) -> tuple[Array, Array]:
    """LAPACK keeps the faint levels of a graded matrix if its diagonal descends."""
    order = np.argsort(-diagonal, axis=-1, kind="stable")
    values, vectors = _descending_eigh(_reordered(rho, order))
    return values, _rows_in_order(vectors, np.argsort(order, axis=-1))


def _reordered(matrices: Array, order: Array) -> Array:
    return _rows_in_order(_rows_in_order(matrices, order).mT, order).mT


def _rows_in_order(matrices: Array, order: Array) -> Array:
    points, count, _ = order.shape
    return matrices[np.arange(points)[:, None, None], np.arange(count)[:, None], order]


def _entry_by_entry(stack: Stack, vectors: Array, epsilon: float) -> Spectrum:
    """Each level as the mean of rho in its vector, with an error from first and second order perturbation theory.

    With R = U^H rho U, and the couplings c = |R| + dR off its diagonal, level a is off by

        dR_aa + sum_b c_ab^2 / (l_a + l_b + c_ab) + sum_(l_b > l_a) c_ab sqrt(l_a / l_b).

    The last term is for the RLD, which feels in first order how a faint level is turned towards a brighter one.
    """
    rotated = adjoint(vectors) @ stack.rho @ vectors
    moduli, off_diagonal = np.abs(vectors), 1 - np.eye(vectors.shape[-1])
    rotated_errors = moduli.mT @ _entry_errors(stack.rho, stack.rho_errors, epsilon) @ moduli
    values = rotated.diagonal(axis1=-2, axis2=-1).real
    couplings, sizes = (np.abs(rotated) + rotated_errors) * off_diagonal, np.abs(values) + np.finfo(float).tiny
    tilts = couplings / (sizes[..., None] + sizes[..., None, :] + couplings)
    ratios = np.sqrt(sizes)[..., None] / np.sqrt(sizes)[..., None, :]
    errors = rotated_errors.diagonal(axis1=-2, axis2=-1) + np.vecdot(couplings, tilts + ratios * (ratios < 1))
    return Spectrum(values, errors, vectors, couplings)


def _entry_errors(matrices: Array, errors: Array | None, epsilon: float) -> Array:
    rounding: Array = (epsilon + EPS) * np.abs(matrices)
    return rounding if errors is None else rounding + errors


class EigenBlocks:
    """The blocks at these `indices`, in the eigenbases of a `spectrum` whose unresolved levels are zero.

    The derivatives are `rotated` (B, p, C, n, n) into those bases. Their `errors` have the same shape, or are one
    number (B, p, C, 1, 1) for each block.
    """

    def __init__(self, indices: Array, spectrum: Spectrum, rotated: Array, errors: Array) -> None:
        self.indices, size = indices, indices.shape[1]
        self._values, self._errors, self._vectors, _ = spectrum
        self._least_rank = self._rank = size
        if np.count_nonzero(self._values) < self._values.size:
            ranks = np.count_nonzero(self._values, axis=-1)
            self._least_rank, self._rank = int(ranks.min()), max(int(ranks.max()), 1)
        self.modes = pair_modes(self._values, self._errors, rotated[..., : self._rank, :], errors[..., : self._rank, :])
        self.unresolved = None if self._least_rank == size else self._on_the_kernel(rotated, errors)

    def eigensystem(self, modes: slice) -> Eigensystem:
        return Eigensystem(self.indices, self._values, self._errors, self._vectors.view, self._rank, modes)

    def operators(self, amplitudes: Array, poles: Array) -> Array:
        operators = pair_operators(self.eigensystem(slice(None)), self.modes.gains, amplitudes)
        if poles.size:
            corner = operators[..., self._least_rank :, self._least_rank :]
            corner += hermitian_part((1 + 1j) * poles.reshape(corner.shape))
        basis = self._vectors[:, None]
        return basis @ operators @ adjoint(basis)

    def _on_the_kernel(self, rotated: Array, errors: Array) -> Unresolved:
        """A tilted kernel sees some of the entries on the support, which adds to the errors of its own."""
        start, size = self._least_rank, rotated.shape[-1]
        is_empty = self._values[..., start:] == 0
        is_inside = is_empty[..., None] & is_empty[..., None, :]
        columns = rotated[..., start:] * is_empty[:, None, :, None]
        inside = columns[..., start:, :] * is_empty[:, None, ..., None]

        if errors.shape[-1] == 1:
            turns = (self._errors * reciprocal(self._values))[:, None]  # of each resolved vector towards the kernel
            leaks, spills = (2 * norm(norm(part) * turns) for part in (columns, rotated))
            own_errors = errors[..., 0, 0] * is_empty.sum(-1)[:, None] + leaks
            coupling_errors = errors[..., 0, 0] * size + spills
        else:
            own_errors = norm(flatten(errors[..., start:, start:] * is_inside[:, None]))
            coupling_errors = norm(flatten(errors[..., start:] * is_empty[:, None, :, None]))

        highest = self._errors[..., start:]
        levels = (highest[..., None] + highest[..., None, :]) / 2 * is_inside
        return Unresolved(
            entries=(inside.real + inside.imag).reshape(*rotated.shape[:2], -1),
            levels=levels.reshape(len(levels), -1),
            errors=norm(own_errors),
            coupling_errors=norm(coupling_errors),
        )


class DensityBlocks(EigenBlocks):
    """The blocks of a `stack`, which were given as matrices."""

    def __init__(self, stack: Stack, spectrum: Spectrum, shared: SharedErrors) -> None:
        self._rho, self._drho = stack.rho, stack.drho
        spectrum = _resolved_first(spectrum, shared)
        values, basis = spectrum.values, spectrum.vectors[:, None]
        rotated = adjoint(basis) @ stack.drho @ basis
        if some(shared.traces):
            flatten(rotated)[..., :: values.shape[-1] + 1] -= shared.traces[..., None, None] * values[:, None]
        errors = _derivative_errors(stack, spectrum, shared)
        if spectrum.couplings is not None:
            # A coupling acts on the SLD as an error of the derivative would. One inside the kernel is harmless.
            half_slds = np.abs(rotated) * reciprocal(values[..., None] + values[..., None, :])[:, None]
            leaks = spectrum.couplings[:, None] @ half_slds
            errors += leaks + leaks.mT
        super().__init__(stack.indices, spectrum, rotated, errors)
        if some(shared.amplitudes):
            self.modes = self.modes._replace(errors=self.modes.errors + shared.amplitudes[..., None])

    def jets(self) -> tuple[Array, Array]:
        return self._rho, self._drho


class SpectralBlocks(EigenBlocks):
    """Blocks whose source knows their spectrum, so that a faint level keeps its digits in any basis."""

    def __init__(self, indices: Array, spectrum: Spectrum, rotated: Array, errors: Array) -> None:
        super().__init__(indices, spectrum, rotated, errors)
        self._arrays = *spectrum[:3], rotated, errors

    @classmethod
    def stacked(cls, parts: Sequence["SpectralBlocks"]) -> "SpectralBlocks":
        """One batch of the points of all `parts`, which lie at the same indices."""
        values, value_errors, vectors, *slopes = map(
            np.concatenate, zip(*(part._arrays for part in parts), strict=True)
        )
        return cls(parts[0].indices, Spectrum(values, value_errors, vectors, None), *slopes)

    def jets(self) -> tuple[Array, Array]:
        basis = self._vectors[:, None]
        return from_spectrum(self._values, self._vectors), basis @ self._arrays[3] @ adjoint(basis)


def _derivative_errors(stack: Stack, spectrum: Spectrum, shared: SharedErrors) -> Array:
    """In the eigenbasis: (B, p, C, n, n), or one number (B, p, C, 1, 1) for each block."""
    if spectrum.couplings is not None:
        moduli = np.abs(spectrum.vectors)[:, None]
        errors = moduli.mT @ _entry_errors(stack.drho, stack.drho_errors, shared.derivative_epsilon) @ moduli
    else:
        # The rotation spreads noise over n^2 entries. Rounding may have a pattern, and fall on n of them.
        spread = 2 / stack.rho.shape[-1]
        norms = (shared.derivative_epsilon + EPS) * norm(flatten(stack.drho)) * spread**0.5
        if stack.drho_errors is not None:
            norms += norm(flatten(stack.drho_errors)) * spread
        errors = norms[..., None, None]
    return errors + shared.derivatives[..., None, None, None]


def _resolved_first(spectrum: Spectrum, shared: SharedErrors) -> Spectrum:
    """With the shared errors added. A level that is not resolved becomes zero, and its error the most it could be."""
    values, errors, vectors, couplings = spectrum
    errors = errors + shared.state[:, None, None] + shared.scale[:, None, None] * np.abs(values)
    resolved = is_resolved(values, errors)
    if some(~resolved):
        # A level below what an unresolved one could be is lost too, since the pair of the two has no known mean.
        resolved &= values > np.where(resolved, 0, errors + np.abs(values)).max(-1, keepdims=True)
        values, errors = values * resolved, np.where(resolved, errors, errors + np.maximum(values, 0))
    # As means of rho in their vectors, the levels need not descend.
    if couplings is not None and some(values[..., 1:] > values[..., :-1]):
        order = np.argsort(-values, axis=-1, kind="stable")
        values, errors = np.take_along_axis(values, order, -1), np.take_along_axis(errors, order, -1)
        vectors, couplings = _rows_in_order(vectors.mT, order).mT, _reordered(couplings, order)
    return Spectrum(values, errors, vectors, couplings)
