"""The map from z to B as a list of its m images, for any channel with few gauges."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, hermitian_part
from holevo_sdp.solvers.channel.problem import Linearisation, NewtonSolver, rows_of


class Listed(NamedTuple):
    """The `images` (T, m, q, blocks, rows, b) of the coordinates of z."""

    images: Array

    def __call__(self, z: Array) -> Array:
        return (z @ rows_of(self.images, 2)).view(complex).reshape(len(z), -1, *self.images.shape[3:])

    def adjoint(self, vectors: Array, count: int) -> Array:
        return rows_of(vectors.reshape(len(vectors), count, -1), 2) @ rows_of(self.images, 2).mT

    def least_squares(self, probe: Array, responses: Array) -> Array:
        gram = rows_of(self.images, 2) @ rows_of(self.images @ probe[:, None, None], 2).mT
        return np.linalg.solve(gram, responses.mT).mT

    def newton(self, point: Linearisation) -> NewtonSolver:
        """The whole matrix is formed, which has K m + f rows."""
        vectors, probe, inverse_metric, inverse_slack, border = point
        count, unknowns, q = self.images.shape[:3]
        wanted = vectors.shape[1] // q
        rows = self.images.reshape(count, unknowns * q, -1)
        gram = rows.conj() @ (self.images @ probe[:, None, None]).reshape(rows.shape).mT
        gram = gram.reshape(count, unknowns, q, unknowns, q).transpose(0, 2, 4, 1, 3).reshape(count, q * q, -1)
        metric = inverse_metric.reshape(count, wanted, q, wanted, q).swapaxes(2, 3).reshape(count, -1, q * q)
        own = 2 * (metric @ gram).real.reshape(count, wanted, wanted, unknowns, unknowns).swapaxes(2, 3)

        halves = (adjoint(vectors).reshape(count, wanted, 1, q, *probe.shape[1:3], -1) @ self.images[:, None]).sum(3)
        of_z = -2 * hermitian_part(halves).reshape(count, -1, *probe.shape[1:])
        responses = np.concatenate([of_z, border.responses], axis=1)
        reactions = rows_of(probe[:, None] @ responses @ inverse_slack[:, None], 2)

        matrix, size = rows_of(responses, 2) @ reactions.mT, wanted * unknowns
        matrix[:, :size, :size] += own.reshape(count, size, size)
        matrix[:, size:, :size] += border.across
        matrix[:, :size, size:] += border.across.mT
        matrix[:, size:, size:] += border.within
        # Gauges that the best probe does not feel leave the matrix singular to rounding.
        matrix.reshape(count, -1)[:, :: matrix.shape[1] + 1] *= 1 + 4 * EPS

        def solve(right: Array) -> tuple[Array, Array]:
            step = np.linalg.solve(matrix, right[..., None]).mT
            return step[:, 0], hermitian_part((step @ reactions).view(complex).reshape(probe.shape))

        return solve
