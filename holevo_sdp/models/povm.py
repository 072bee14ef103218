"""A measurement that a user gives, checked once."""

from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from holevo_sdp.arrays import (
    EPS,
    Array,
    expectations,
    flatten,
    hermitian_part,
    projectors,
    real_view,
    squared_norm,
)
from holevo_sdp.errors import ModelError
from holevo_sdp.models.checks import largest_defect
from holevo_sdp.models.inputs import Operand, as_numbers, per_point, require_size
from holevo_sdp.models.precision import is_resolved


class HasEffects(Protocol):
    """A measurement that holds its effects, such as a `Measurement`."""

    @property
    def effects(self) -> object: ...


# Effects, kets whose projectors are the effects, or a measurement that holds them.
PovmLike: TypeAlias = Operand | HasEffects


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
        limit = largest_defect(epsilon)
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
    def traces(self) -> Array:
        """Those of the effects, (., M)."""
        if self.parts.ndim == 2:
            return squared_norm(self.parts)[None]
        return np.einsum("bmaa->bm", self.parts).real

    def effects(self) -> Array:
        """(., M, n, n)."""
        if self.parts.ndim > 2:
            return self.parts
        require_size("The effects", (*self.parts.shape, self.parts.shape[1]), "The bound's value does not need them.")
        return projectors(self.parts.conj())[None]

    def kets(self, chosen: Array) -> Array:
        """(., M', R, n): each `chosen` effect as the sum of R projectors, without what is only its noise."""
        if self.parts.ndim == 2:
            return self.parts[None, chosen, None]
        values, vectors = np.linalg.eigh(self.parts[:, chosen])
        values *= is_resolved(values, (self.defect + values.shape[-1] * EPS) * values[..., -1:])
        kets: Array = (vectors * np.sqrt(values)[..., None, :]).mT
        return kets[:, :, -max(np.count_nonzero(values, axis=2).max(), 1) :]

    def means(self, indices: Array, blocks: Array) -> Array:
        """tr(E_m A), (B, K, M), for the Hermitian A that have these `blocks` (B, K, C, n, n) at `indices` (C, n)."""
        is_whole = indices.shape[1] == self.parts.shape[-1]
        if self.parts.ndim == 2 and indices.shape[1] > 1:
            kets = self.parts.T if is_whole else self.parts.T[indices]
            return expectations(blocks, kets).real.sum(2)
        if self.parts.ndim == 2:
            return blocks[..., 0, 0].real @ np.abs(self.parts.T[indices[:, 0]]) ** 2
        effects = self.parts if is_whole else self.parts[..., indices[..., None], indices[:, None]]
        rows = blocks.reshape(*blocks.shape[:2], -1).astype(complex, copy=False)
        return real_view(rows) @ real_view(effects.reshape(*effects.shape[:2], -1)).mT


def _negativities(effects: Array) -> Array:
    """(M,): minus the least eigenvalues, or zeros if a far cheaper Cholesky factorisation shows them to be rounding."""
    size = effects.shape[-1]
    try:
        np.linalg.cholesky(effects + 4 * size**0.5 * EPS * np.eye(size))
    except np.linalg.LinAlgError:
        return -np.linalg.eigvalsh(effects).min((0, 2))
    return np.zeros(effects.shape[1])
