"""What every kind of model hands to the geometry."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.models.precision import Kernel, Precision


class Modes(NamedTuple):
    """The derivatives at B points, on the M modes in which the Fisher metrics are diagonal.

    For a density matrix a mode is a pair a <= b of eigenvectors, with the eigenvalues l_a >= l_b and their mean l. The
    pair (b, a) is its complex conjugate, and is implied. For probabilities a mode is an outcome.

    Attributes:
        amplitudes: V (B, p, M), here (D_j)_ab x gains, so that the SLD matrix is Re V V^H. Real if the model is.
        errors: (B, p, M), those of V beyond its own rounding. The last axis has length 1 if all modes share them.
        gains: (B, M), sqrt(2/l), or sqrt(1/l) if a = b. Zero on the modes that a point does not use.
        mixedness: (B, M), l_b/l: 0 for a pure pair, and 1 for a classical one. It is 1 - t for the purity
            t = (l_a - l_b)/(l_a + l_b), and is kept in place of t because the RLD divides by it.
        falls, rises: (B, M), by what share of itself l could be lower, and higher.
        mixedness_errors: (B, M), the error of l_b, over l.
    """

    amplitudes: Array
    errors: Array
    gains: Array
    mixedness: Array
    falls: Array
    rises: Array
    mixedness_errors: Array

    @classmethod
    def joined(cls, parts: Sequence["Modes"]) -> "Modes":
        """The modes of a direct sum."""
        if len(parts) == 1:
            return parts[0]
        full = [part._replace(errors=np.broadcast_to(part.errors, part.amplitudes.shape)) for part in parts]
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*full, strict=True)))


class Eigensystem(NamedTuple):
    """C blocks of one size, each in the n' eigenvectors that matter.

    Attributes:
        indices: (C, n), where each block lies in the user's basis.
        values: (B, C, n'), descending, and zero where they are not resolved.
        errors: (B, C, n'), how far each could be off.
        vectors: builds the eigenvectors, (B, C, n, n').
        rank: a block's modes are the pairs that begin with one of this many eigenvectors.
        modes: where the modes of these blocks lie among the model's, block after block.
    """

    indices: Array
    values: Array
    errors: Array
    vectors: Callable[[], Array]
    rank: int
    modes: slice

    def by_block(self, over_modes: Array) -> Array:
        """From an array (..., M) over the model's modes to (..., C, m) over those of each block."""
        own = over_modes[..., self.modes]
        return own.reshape(*own.shape[:-1], len(self.indices), -1)


class Geometry(Protocol):
    """All that the SLD, RLD and Holevo bounds need of B states and their derivatives."""

    @property
    def modes(self) -> Modes: ...

    @property
    def kernel(self) -> Kernel: ...

    @property
    def precision(self) -> Precision: ...

    def reparametrised(self, mixing: Array) -> Self:
        """With the derivatives combined by the rows of `mixing` (B or 1, p_new, p)."""


def mixed_geometry(state: Geometry, mixing: Array) -> tuple[Modes, Kernel, Precision]:
    """The parts of `state` for the derivatives that the rows of `mixing` combine. Nothing is diagonalised again."""
    modes, kernel, precision, weights = state.modes, state.kernel, state.precision, np.abs(mixing)

    def added(norms: Array) -> Array:
        return np.vecdot(weights, norms[:, None])

    errors = weights @ modes.errors
    if (np.count_nonzero(mixing, axis=2) > 1).any():  # where terms cancel, their rounding stays
        errors = errors + EPS * (weights @ np.abs(modes.amplitudes))
    return (
        modes._replace(amplitudes=mixing @ modes.amplitudes, errors=errors),
        Kernel(mixing @ kernel.poles, kernel.levels, *map(added, kernel[2:])),
        Precision(precision.state, *map(added, precision[1:])),
    )
