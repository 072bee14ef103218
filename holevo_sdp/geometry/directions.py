"""Sorts the directions of parameter space by how much the state reveals about them.

Every decision compares derivatives with their own noise, before any division by an eigenvalue. So it does
not depend on units, and a small eigenvalue cannot pass noise off as information.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, norm, reciprocal, triangular_factor

# The noise assigned to a derivative that is exactly zero: less than any other, and safe to square.
_NO_NOISE = 1e-100


class Directions(NamedTuple):
    """Combinations of the p parameters, as rows (B, ., p). Rows that a point does not use are zero.

    regular: those with finite, nonzero information.
    singular: those with infinite information, scaled so that their poles are orthonormal.
    hidden: those that leave the state unchanged, scaled so that their noise has norm 1.
    blur: noise can move a hidden row by about these rows.
    """

    regular: Array
    singular: Array
    hidden: Array
    blur: Array


def sort_directions(entries: Array, errors: Array, poles: Array, pole_errors: Array) -> Directions:
    """Sort by the derivatives' `entries` (B, p, m) and `poles` (B, p, f), the parts of infinite weight."""
    points, count = errors.shape
    candidates = np.broadcast_to(np.eye(count), (points, count, count))
    singular = none = np.empty((points, 0, count))
    if poles.size:
        singular, candidates = _split(candidates, poles, pole_errors)
        # Cancelling a pole's noise mixes in a little of each singular direction.
        errors = errors * (1 + norm(flatten(singular @ entries)))[:, None]
    elif _clearly_independent(entries, errors):
        return Directions(candidates, none, none, none)
    visible, hidden = _split(candidates, entries, errors)
    # Unmixed parameters keep exact zeros exact, so they stay wherever nothing is hidden.
    regular = np.where(hidden.any((1, 2), keepdims=True), visible, candidates)
    moving = errors[:, None] > 0
    blur = np.concatenate([visible, singular], axis=1)
    return Directions(regular * moving, singular * moving, hidden, blur * moving)


def _clearly_independent(entries: Array, errors: Array) -> bool:
    """A cheap sufficient test, which spares most models the SVD."""
    scales = reciprocal(errors)
    squares = np.linalg.eigvalsh(entries @ adjoint(entries) * scales[:, None] * scales[..., None])
    return bool((squares[:, 0] > 1 + 1e4 * EPS * squares[:, -1]).all())


def _split(candidates: Array, parts: Array, errors: Array) -> tuple[Array, Array]:
    """Combinations of `candidates` whose `parts` are above their noise and orthonormal, and the others."""
    scales = reciprocal(norm(candidates * np.maximum(errors, _NO_NOISE)[:, None]))
    rows = candidates * scales[..., None]
    # Unused rows get a part of their own, or they would mingle with the combinations that vanish.
    padding = 2 * np.eye(rows.shape[1]) * (scales == 0)[:, None]
    triangle = triangular_factor(np.concatenate([rows @ parts, padding], axis=2).mT)
    mixing, sizes, _ = np.linalg.svd(triangle.mT)
    rows, above = adjoint(mixing) @ rows, sizes > 1
    used = norm(adjoint(mixing) * (scales > 0)[:, None]) > 0.5
    return rows * reciprocal(sizes * (above & used))[..., None], rows * ~above[..., None]
