"""The duality formula that every lower value comes from, and branch and bound on its constant.

For any real multipliers a (K, p) and any T > 0, with A_k = sum_j a_kj D_j and <.> the mean in a vector v,

    MI >= tr(a G^T)^2 / (kappa tr T),   kappa = max over v of  sum_k <A_k>^2 / (<rho> <T>).

In a basis where T = 1 and rho = diag(q), kappa is the maximum over unit u and t > 0 of the squared spectral norm of
2 w (u.A) w, with w = diag(t q + 1/t)^(-1/2). That has K variables, whatever the dimension.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, norm, pieces, real_view, squared_norm
from holevo_sdp.solvers.most_informative.povm import Levels

_FIRST_REACH = 0.75


def lower_value(levels: Levels, multipliers: Array, trace: float, kappa: float) -> float:
    return float(np.vdot(multipliers, levels.target)) ** 2 / (kappa * trace)


class Proof(NamedTuple):
    """A `lower` value, the most that the same dual point could `promise`, and the bra that limits it."""

    lower: float
    promise: float
    witness: Array


class Pencil:
    """The dual point (a, T) in the `basis` where T = 1. T is made positive by `pad` times its mean eigenvalue."""

    def __init__(self, levels: Levels, multipliers: Array, prices: Array, pad: float) -> None:
        values, vectors = np.linalg.eigh(prices)
        values = np.maximum(values, 0) + pad * np.abs(values).mean()
        whitening, support = vectors / np.sqrt(values), levels.weights > 0
        _, roots, turn = np.linalg.svd(np.sqrt(levels.weights[support, None]) * whitening[support])
        self.basis, self._rank = whitening @ adjoint(turn), len(roots)
        self.weights = np.pad(roots**2, (0, levels.size - self._rank))
        self._forces = adjoint(self.basis) @ np.tensordot(multipliers, levels.derivatives, 1) @ self.basis
        self._forces[:, self._rank :, self._rank :] = 0
        self.value = lower_value(levels, multipliers, float(values.sum()), kappa=1)

    def climb(self, starts: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Unit bras near local maxima, and their ratios. These can miss kappa, and so prove nothing."""
        directions = rng.normal(size=(starts, len(self._forces)))
        balances = np.exp(0.7 * rng.normal(size=starts)) / np.sqrt(rng.choice(self.weights[: self._rank], starts))
        for sweep in range(15):
            vectors = self._best_vectors(directions / norm(directions)[:, None], balances)
            directions = np.vecdot(real_view(vectors @ self._forces.mT), real_view(vectors)).T + 1e-150
            balances = (np.abs(vectors) ** 2 @ self.weights + 1e-300) ** -0.5
            if sweep % 3 == 2:  # those that have met climb on as one
                alone = ~np.triu(np.abs(vectors @ adjoint(vectors)) ** 2 > 1 - 1e-3, 1).any(0)
                vectors, directions, balances = vectors[alone], directions[alone], balances[alone]
        return self._bras(vectors), squared_norm(directions) * balances**2

    def prove(self, goal: float, tol: float, budget: int) -> Proof:
        """Bound kappa on at most `budget` cells, finely enough to reach `goal` or to show how far short it falls.

        A cell is a box on a face of the cube around u, times an interval of log t. A vector whose own (u, log t) is
        within the angle theta and the distance h of its centre has at most cosh^2 h / cos^2 theta times its ratio.
        """
        count = len(self._forces)
        # With a kernel t is unbounded, but stopping short misses only this share.
        tail = tol / 10 if self._rank < len(self.weights) else 0
        first, last = -np.log([self.weights[0], self.weights[self._rank - 1] * (tail or 1)]) / 2
        logs = np.arange(first, last + 1e-9, 2 * _FIRST_REACH) + _FIRST_REACH
        faces, cells = np.repeat(np.arange(count), len(logs)), np.zeros((count * len(logs), count))
        cells[:, 0], reach = np.tile(logs, count), np.array([_FIRST_REACH] + [1] * (count - 1))
        seen, settled = 0.0, 0.0
        while True:
            points = np.column_stack([np.ones(len(cells)), cells[:, 1:]])
            points, lengths = np.take_along_axis(points, (np.arange(count) - faces[:, None]) % count, 1), norm(points)
            directions, balances = points / lengths[:, None], np.exp(cells[:, 0])
            ratios = self._ratios(directions, balances)
            if ratios[best := ratios.argmax()] > seen:
                seen, peak = ratios[best], (np.outer([1, -1], directions[best]), balances[[best, best]])
            ceilings = ratios * np.cosh(reach[0]) ** 2 / np.maximum(1 - squared_norm(reach[1:]) / lengths**2, 1e-30)
            enough = self.value * (1 - tail) / goal
            live = ceilings > max(enough, seen * (1 + tol / 10) + (seen - enough) / 4)
            budget -= (children := int(live.sum()) * 2**count)
            if not children or budget < 0:
                kappa = max(settled, ceilings.max()) / (1 - tail)
                return Proof(self.value / kappa, self.value / seen, self._bras(self._best_vectors(*peak)))
            settled, reach = ceilings[~live].max(initial=settled), reach / 2
            cells = (cells[live, None] + reach * list(product((-1, 1), repeat=count))).reshape(-1, count)
            faces = np.repeat(faces[live], 2**count)

    def _slices(self, directions: Array, balances: Array) -> tuple[Array, Array]:
        """The matrices 2 w (u.A) w, and w."""
        scales = (balances[:, None] * self.weights + 1 / balances[:, None]) ** -0.5
        slices = (2 * directions @ real_view(flatten(self._forces))).view(complex).reshape(*scales.shape, -1)
        slices *= scales[:, None] * scales[..., None]
        return slices, scales

    def _ratios(self, directions: Array, balances: Array) -> Array:
        parts = pieces(len(balances), self.basis.size)
        spectra = [np.linalg.eigvalsh(self._slices(directions[part], balances[part])[0]) for part in parts]
        ratios: Array = np.abs(np.concatenate(spectra)).max(1) ** 2
        return ratios

    def _best_vectors(self, directions: Array, balances: Array) -> Array:
        slices, scales = self._slices(directions, balances)
        return _units(np.linalg.eigh(slices).eigenvectors[..., -1] * scales)

    def _bras(self, vectors: Array) -> Array:
        return _units(vectors @ self.basis.T).conj()


def _units(rows: Array) -> Array:
    units: Array = rows / norm(rows)[:, None]
    return units
