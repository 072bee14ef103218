"""The duality formula that every lower value comes from, and branch and bound on its constant.

For any real multipliers a (K, p) and any T > 0, with A_k = sum_j a_kj D_j and <.> the mean in a vector v,

    MI >= tr(a G^T)^2 / (kappa tr T),   kappa = max over v of  sum_k <A_k>^2 / (<rho> <T>).

In a basis where T = 1 and rho = diag(q), kappa is the maximum over unit u and depths s > 0 of the squared spectral
norm of 2 w (u.A) w, with w = diag(q/s + s)^(-1/2). That has K variables, whatever the dimension.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, norm, normalised, pieces, real_view, squared_norm
from holevo_sdp.solvers.most_informative.povm import Levels, are_new

_FIRST_REACH = 0.75


def lower_value(levels: Levels, multipliers: Array, trace: float, kappa: float) -> float:
    return float(np.vdot(multipliers, levels.target)) ** 2 / (kappa * trace)


class Proof(NamedTuple):
    """A `lower` value, the most that the same dual point could `promise`, the bras that limit it, and its cost."""

    lower: float
    promise: float
    witness: Array
    cells: int


class Pencil:
    """The dual point (a, T) in the `basis` where T = 1. T is made positive by `pad` times its mean eigenvalue."""

    def __init__(self, levels: Levels, multipliers: Array, prices: Array, pad: float) -> None:
        values, vectors = np.linalg.eigh(prices)
        values = np.maximum(values, 0) + pad * np.abs(values).mean()
        whitening, support = vectors / np.sqrt(values), levels.populations > 0
        _, roots, turn = np.linalg.svd(np.sqrt(levels.populations[support, None]) * whitening[support])
        self.basis, self._rank = whitening @ adjoint(turn), len(roots)
        self.populations = np.pad(roots**2, (0, levels.size - self._rank))
        self._forces = adjoint(self.basis) @ np.tensordot(multipliers, levels.derivatives, 1) @ self.basis
        self._forces[:, self._rank :, self._rank :] = 0
        self.value = lower_value(levels, multipliers, float(values.sum()), kappa=1)

    def climb(self, starts: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Unit bras near local maxima, and their ratios. These can miss kappa, and so prove nothing."""
        directions = rng.normal(size=(starts, len(self._forces)))
        depths = np.exp(rng.normal(size=starts)) * np.sqrt(rng.choice(self.populations[: self._rank], starts))
        for sweep in range(15):
            vectors = self._best_vectors(normalised(directions), depths)
            if sweep % 3 == 2:  # those that have met climb on as one
                vectors = vectors[are_new(vectors, self.populations)]
            directions = np.vecdot(real_view(vectors @ self._forces.mT), real_view(vectors)).T
            depths = np.sqrt(np.abs(vectors) ** 2 @ self.populations) + 1e-100
        return self._bras(vectors), squared_norm(directions) / depths**2

    def prove(self, goal: float, tol: float, budget: int) -> Proof:
        """Bound kappa on at most `budget` cells, finely enough to reach `goal` or to show how far short it falls.

        A cell is an interval of asinh(s / sqrt(q_min)), times a box on a face of the cube around u.
        """
        count, least = len(self._forces), self.populations[self._rank - 1] ** 0.5
        first, last = np.arcsinh(np.sqrt(self.populations[[-1, 0]]) / least)
        centres = np.arange(first, last + 1e-9, 2 * _FIRST_REACH) + _FIRST_REACH
        faces, cells = np.repeat(np.arange(count), len(centres)), np.zeros((count * len(centres), count))
        cells[:, 0], reach = np.tile(centres, count), np.array([_FIRST_REACH] + [1] * (count - 1))
        seen, settled, used, enough = 0.0, 0.0, 0, self.value / goal
        while True:
            points = np.column_stack([np.ones(len(cells)), cells[:, 1:]])
            points = np.take_along_axis(points, (np.arange(count) - faces[:, None]) % count, 1)
            directions, depths = normalised(points), np.sinh(cells[:, 0] + reach[0] * np.array([[-1], [0], [1]]))
            ratios = self._ratios(directions, least * depths[1])
            if ratios[best := ratios.argmax()] > seen:
                seen, peak = ratios[best], (np.outer([1, -1], directions[best]), least * depths[1, [best, best]])
            ceilings = (ratios + 1e-30) / _least_share(np.minimum(norm(reach[1:]) / norm(points), 1), *depths) ** 2
            # A cell is settled once it allows the goal. If a ratio already seen forbids that, being near it will do.
            live = ceilings > max(enough, seen * (1 + tol / 10) + (seen - enough) / 4)
            used += len(cells)
            if not live.any() or used + int(live.sum()) * 2**count > budget:
                kappa = max(settled, ceilings.max())
                return Proof(self.value / kappa, self.value / seen, self._bras(self._best_vectors(*peak)), used)
            settled, reach = ceilings[~live].max(initial=settled), reach / 2
            cells = (cells[live, None] + reach * list(product((-1, 1), repeat=count))).reshape(-1, count)
            faces = np.repeat(faces[live], 2**count)

    def _slices(self, directions: Array, depths: Array) -> tuple[Array, Array]:
        """The matrices 2 w (u.A) w, and w."""
        scales = (self.populations / depths[:, None] + depths[:, None]) ** -0.5
        slices = (2 * directions @ real_view(flatten(self._forces))).view(complex).reshape(*scales.shape, -1)
        slices *= scales[:, None] * scales[..., None]
        return slices, scales

    def _ratios(self, directions: Array, depths: Array) -> Array:
        parts = pieces(len(depths), self.basis.size)
        spectra = [np.linalg.eigvalsh(self._slices(directions[part], depths[part])[0]) for part in parts]
        ratios: Array = np.abs(np.concatenate(spectra)).max(1) ** 2
        return ratios

    def _best_vectors(self, directions: Array, depths: Array) -> Array:
        slices, scales = self._slices(directions, depths)
        return normalised(np.linalg.eigh(slices).eigenvectors[..., -1] * scales)

    def _bras(self, vectors: Array) -> Array:
        return normalised(vectors @ self.basis.T).conj()


def _least_share(sine: Array, low: Array, centre: Array, high: Array) -> Array:
    """The least share of sqrt(kappa) that shows at the centre of a cell which holds the maximum.

    The cell's u are within an angle of this `sine`, and its s / sqrt(q_min) run from `low` to `high`. The first
    estimate puts the maximising vector into the centre's matrix. The second first rescales that vector's part in the
    support along with s, and so stays sharp as s tends to 0 beside a kernel. docs/methods.md derives both.
    """
    cosine, low = np.sqrt(1 - sine**2), np.maximum(low, 0)
    kept = cosine * 2 * low * centre / (low**2 + centre**2)
    shift = np.minimum((high - centre) / np.maximum(low, 1), 1)
    rescaled = (cosine * (1 - shift) - sine * shift) / (1 - shift + shift**2 / 2)
    share: Array = np.maximum(np.maximum(kept, rescaled), 1e-30)
    return share
