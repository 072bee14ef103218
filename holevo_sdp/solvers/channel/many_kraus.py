"""The map from z to B for one use of a channel with many Kraus operators, whose K r^2 gauges are never listed.

Turn the operators so that tr(Q_a sigma Q_b^H) = l_a delta_ab, and the index k into the eigenbasis of S, whose conjugate
is 2 - S. The gauges' part of the Newton matrix is then diagonal, with the entries

    w_kab = l_b / S_k + l_a / (2 - S_k).

So they are eliminated, which leaves a system in y, the border and the d^2 coordinates of sigma.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, flatten, hermitian_part
from holevo_sdp.solvers.channel.problem import Linearisation, NewtonSolver, coordinates_of, from_coordinates, rows_of


class _Frame(NamedTuple):
    """The `turn` (r, r) of the Kraus index, the `mixing` (K, K) of the gauges, and there the `roots` of w (K, r, r)."""

    turn: Array
    mixing: Array
    roots: Array

    @classmethod
    def of(cls, kraus: Array, probe_factor: Array, inverse_metric: Array) -> Self:
        turn, sizes, _ = np.linalg.svd(flatten(kraus @ probe_factor), full_matrices=False)
        inverses, mixing = np.linalg.eigh(inverse_metric)
        # The eigenvalues of S lie in pairs around 1, so that those of 2 - S are the same in reverse.
        weights = inverses[:, None, None] * sizes**2 + inverses[::-1, None, None] * sizes[:, None] ** 2
        return cls(turn, mixing, np.sqrt(weights))

    def whitened(self, turned: Array) -> Array:
        """Real rows (., 2 K r^2) from gradients (., K, r, r) in the gauges, whose Kraus indices are turned already."""
        if len(self.mixing) > 1:
            turned = (adjoint(self.mixing) @ flatten(turned)).reshape(turned.shape)
        return rows_of(turned / self.roots, 1)

    def of_coordinates(self, gradients: Array) -> Array:
        """The same from coordinates (., K, r^2) that are not turned."""
        return self.whitened(adjoint(self.turn) @ from_coordinates(gradients, len(self.turn)) @ self.turn)

    def to_coordinates(self, rows: Array) -> Array:
        """The gauges (., K, r^2) for whitened `rows`."""
        scaled = rows.view(complex).reshape(-1, *self.roots.shape) / self.roots
        turned = (self.mixing @ flatten(scaled)).reshape(scaled.shape)
        return coordinates_of(hermitian_part(self.turn @ turned @ adjoint(self.turn)))


class ManyKraus(NamedTuple):
    """For one problem, with the `kraus` operators (r, n, d) and their `slopes` (p, r, n, d)."""

    kraus: Array
    slopes: Array

    def __call__(self, z: Array) -> Array:
        count, rank = self.slopes.shape[:2]
        gauged = from_coordinates(z[0, :, count:], rank) @ flatten(self.kraus)
        images = z[0, :, :count] @ self.slopes.reshape(count, -1) - 1j * flatten(gauged)
        return images.reshape(1, len(images), 1, -1, self.kraus.shape[-1])

    def adjoint(self, vectors: Array, count: int) -> Array:
        rows = vectors.reshape(count, len(self.kraus), -1)
        gauges = coordinates_of(hermitian_part(1j * rows @ adjoint(flatten(self.kraus))))
        return np.hstack([rows_of(rows, 1) @ rows_of(self.slopes, 1).T, gauges])[None]

    def least_squares(self, probe: Array, responses: Array) -> Array:
        count, sigma = len(self.slopes), probe[0, 0]
        frame = _Frame.of(self.kraus, np.linalg.cholesky(sigma), np.eye(1) / 2)
        gram = self.adjoint(self.slopes @ sigma, count)[0]
        across, wanted = (frame.of_coordinates(part[:, None, count:]) for part in (gram, responses[0]))
        y = np.linalg.solve(gram[:, :count] - across @ across.T, responses[0, :, :count].T - across @ wanted.T).T
        return np.hstack([y, frame.to_coordinates(wanted - y @ across)[:, 0]])[None]

    def newton(self, point: Linearisation) -> NewtonSolver:
        """The unknowns are y, the border, and the reaction w = Herm(sigma dZ Z^-1) in the eigenbasis of that map."""
        count, (rank, _, size) = len(self.slopes), self.kraus.shape
        vectors, sigma, border = point.vectors[0].reshape(-1, *self.kraus.shape), point.probe[0, 0], point.border
        wanted, inverse_metric, factor = len(vectors), point.inverse_metric[0], np.linalg.cholesky(sigma)
        shrunk = np.linalg.inv(factor)
        ratios, rotation = np.linalg.eigh(shrunk @ point.inverse_slack[0, 0] @ adjoint(shrunk))
        basis = factor @ rotation
        frame = _Frame.of(self.kraus, basis, inverse_metric)

        # The rows of y and of the border in the matrix, along z, and how each of them changes Z.
        weighted = np.einsum("lk,j...->kjl...", inverse_metric, self.slopes @ sigma)
        along_z = np.concatenate(
            [2 * self.adjoint(weighted, wanted**2 * count).reshape(wanted * count, -1), border.across[0]]
        )
        along_z = along_z.reshape(len(along_z), wanted, -1)
        halves = adjoint(vectors.reshape(wanted, 1, -1, size)) @ self.slopes.reshape(count, -1, size)
        responses = np.concatenate([-2 * hermitian_part(halves).reshape(-1, size, size), border.responses[0, :, 0]])

        few, known = len(along_z), wanted * count
        matrix = np.zeros((few + size**2,) * 2)
        matrix[:few, :known] = along_z[..., :count].reshape(few, known)
        matrix[:known, known:few], matrix[known:few, known:few] = matrix[known:few, :known].T, border.within[0]
        matrix[:few, few:] = coordinates_of(adjoint(basis) @ responses @ basis)
        matrix[few:, :few] = matrix[:few, few:].T
        np.fill_diagonal(matrix[few:, few:], -2 / np.add.outer(ratios, ratios).ravel())
        gauges = np.concatenate([frame.of_coordinates(along_z[..., count:]), self._along_probe(vectors, basis, frame)])
        factors = scipy.linalg.lu_factor(matrix - gauges @ gauges.T, check_finite=False)

        def solve(right: Array) -> tuple[Array, Array]:
            of_z, beside = np.split(right[0], [wanted * (count + rank**2)])
            of_z = of_z.reshape(wanted, -1)
            own = frame.of_coordinates(of_z[None, :, count:])[0]
            reduced = np.concatenate([of_z[:, :count].ravel(), beside, np.zeros(size**2)]) - gauges @ own
            step = scipy.linalg.lu_solve(factors, reduced, check_finite=False)
            dz = np.hstack([step[:known].reshape(wanted, count), frame.to_coordinates(own - step @ gauges)[0]])
            reaction = basis @ from_coordinates(step[few:], size) @ adjoint(basis)
            return np.concatenate([dz.ravel(), step[known:few]])[None], hermitian_part(reaction)[None, None]

        return solve

    def _along_probe(self, vectors: Array, basis: Array, frame: _Frame) -> Array:
        """The whitened gradients in the gauges of -2 tr(V^H B w), for each coordinate of the reaction w."""
        rank, outputs, size = self.kraus.shape
        turned = (adjoint(frame.turn) @ flatten(np.concatenate([self.kraus[None], vectors]) @ basis)).reshape(
            -1, *self.kraus.shape
        )
        rows = np.moveaxis(turned, -1, 0)  # (d, 1 + K, r, n)
        products = ((1 - 1j) * rows[:, 1:].reshape(size, 1, -1, outputs)) @ adjoint(rows[:, 0])
        products -= 1j * products.swapaxes(0, 1)
        return frame.whitened(hermitian_part(products.reshape(size**2, -1, rank, rank)))
