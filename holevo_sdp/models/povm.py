"""A measurement that a user gives, checked once."""

from typing import Any, NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import (
    EPS,
    Array,
    expectations,
    flatten,
    hermitian_part,
    norm,
    projectors,
    real_view,
    squared_norm,
)
from holevo_sdp.errors import ModelError
from holevo_sdp.models.audit import LARGEST_DEFECT
from holevo_sdp.models.inputs import as_numbers, per_point, require_size


class Povm(NamedTuple):
    """`parts` are kets (M, n), or effects (., M, n, n) for all points or for each. They are off by `defect`."""

    parts: Array
    defect: float = 0

    @classmethod
    def read(cls, povm: Any, dimension: int, batch: tuple[int, ...] = ()) -> Self:
        if isinstance(povm, cls):
            return povm
        parts, epsilon = as_numbers(getattr(povm, "effects", povm), "povm")
        if not np.isfinite(parts).all():
            raise ModelError("povm holds NaN or infinity.")
        if parts.shape[1:] in ((dimension,), (dimension, 1)):
            parts = parts.reshape(-1, dimension).astype(complex)
            total, defects = parts.T @ parts.conj(), {}
        elif parts.ndim > 2 and parts.shape[-2:] == (dimension, dimension):
            given = per_point(flatten(parts), "povm", batch).reshape(-1, *parts.shape[-3:])
            parts = hermitian_part(given + 0j)
            total = parts.sum(1)
            defects = {
                "is not Hermitian: it is off by": np.abs(given - parts).max((0, 2, 3)),
                "is not positive: it has an eigenvalue of minus": _negativities(parts),
            }
        else:
            raise ModelError(
                f"povm has shape {parts.shape}, but needs effects (M, {dimension}, {dimension}) or kets "
                f"(M, {dimension}), one in each row."
            )
        limit = LARGEST_DEFECT + 16 * epsilon
        for complaint, sizes in defects.items():
            if sizes.max() > limit:
                raise ModelError(f"Effect {sizes.argmax()} of the povm {complaint} {sizes.max():.2e}.")
        if (excess := float(np.abs(total - np.eye(dimension)).max())) > limit:
            raise ModelError(
                f"The effects of the povm do not sum to the identity: they are off by {excess:.2e}. Add the missing "
                "outcome, or scale them; a ket's effect has the square of its norm."
            )
        return cls(parts, max([excess, *(sizes.max() for sizes in defects.values())]))

    @property
    def sizes(self) -> Array:
        """The Frobenius norms of the effects, (., M)."""
        return squared_norm(self.parts)[None] if self.parts.ndim == 2 else norm(flatten(self.parts))

    @property
    def diagonals(self) -> Array:
        """(., M, n), which is all that a classical state sees."""
        if self.parts.ndim == 2:
            return np.abs(self.parts[None]) ** 2
        return np.abs(self.parts.diagonal(axis1=2, axis2=3))

    def effects(self) -> Array:
        """(., M, n, n)."""
        if self.parts.ndim > 2:
            return self.parts
        require_size("The effects", (*self.parts.shape, self.parts.shape[1]), "The bound's value does not need them.")
        return projectors(self.parts.conj())[None]

    def kets(self) -> Array:
        """(., M, R, n): each effect is the sum of R projectors. What is only the effects' noise is left out."""
        if self.parts.ndim == 2:
            return self.parts[None, :, None]
        values, vectors = np.linalg.eigh(self.parts)
        values *= values > 4 * (self.defect + values.shape[-1] * EPS) * values[..., -1:]
        kets: Array = (vectors * np.sqrt(values)[..., None, :]).mT
        return kets[:, :, -max(np.count_nonzero(values, axis=2).max(), 1) :]

    def means(self, operators: Array) -> Array:
        """tr(E_m A), (B, count, M), for Hermitian `operators` (B, count, n, n)."""
        if self.parts.ndim == 2:
            return expectations(operators, self.parts.T).real
        return real_view(flatten(operators + 0j)) @ real_view(flatten(self.parts)).mT


def _negativities(effects: Array) -> Array:
    """(M,): minus the least eigenvalues, or zeros if a far cheaper Cholesky factorisation shows them to be rounding."""
    size = effects.shape[-1]
    try:
        np.linalg.cholesky(effects + 4 * size**0.5 * EPS * np.eye(size))
    except np.linalg.LinAlgError:
        negativities: Array = -np.linalg.eigvalsh(effects).min((0, 2))
        return negativities
    return np.zeros(effects.shape[1])
