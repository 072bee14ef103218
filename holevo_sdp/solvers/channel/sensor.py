"""A channel or a Lindblad equation as the images B and beta of its parameters and its gauges."""

import math
from typing import NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, hermitian_part, norm, triangular_factor
from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.channel.problem import hermitian_basis, rows_of

# The most gauges, times wanted quantities, that are listed; and the most numbers in their images.
MAX_UNKNOWNS, MAX_NUMBERS = 2500, 2**25

# Less than this share of an image is the rounding of the others.
_ROUNDING = 4 * EPS


class Kraus(NamedTuple):
    """Orthogonal `operators` (r, blocks, n, b) on the blocks of the input, and their `slopes` (p, r, blocks, n, b).

    Several blocks, of size 1, stand for a channel that commutes with every phase on its input's levels. Its sigma, h
    and S may be taken diagonal, and the n rows of an operator are only those that it uses.
    """

    operators: Array
    slopes: Array

    @property
    def gauges(self) -> Array:
        rank, blocks = self.operators.shape[:2]
        return np.eye(rank)[:, None] * np.eye(rank) if blocks > 1 else hermitian_basis(rank)

    @property
    def gauge_count(self) -> int:
        return len(self.operators) ** (1 if self.operators.shape[1] > 1 else 2)


class Sensor(NamedTuple):
    """The `images` B (m, r, blocks, n, b) and `betas` (m, blocks, ., b) of some `parameters` and then the gauges."""

    images: Array
    betas: Array
    parameters: int

    @classmethod
    def of_kraus(cls, kraus: Kraus) -> Self:
        operators, slopes = kraus
        require_room(kraus.gauge_count, operators.size)
        images = np.concatenate([slopes, -1j * np.tensordot(kraus.gauges, operators, 1)])
        return cls(images, hermitian_part(1j * (adjoint(operators) @ images).sum(1)), len(slopes))

    @classmethod
    def of_lindblad(cls, hamiltonians: Array, jumps: Array, slopes: Array) -> Self:
        """Per unit of time, from dH (p, d, d), the `jumps` L (r, d, d) with their rates, and dL (p, r, d, d).

        With L_0 = 1 and gauges of order r + 1,

            B_a = dL_a - i sum_b h_ab L_b  for a >= 1,
            beta = dH + Herm(i sum_a L_a^H dL_a) + sum_ab h_ab L_a^H L_b.
        """
        extended = np.concatenate([np.eye(hamiltonians.shape[-1])[None], jumps])
        require_room(len(extended) ** 2, extended.size)
        gauged = np.tensordot(hermitian_basis(len(extended)), extended, 1)
        betas = [hamiltonians + 1j * (adjoint(jumps) @ slopes).sum(1), (adjoint(extended) @ gauged).sum(1)]
        images = np.concatenate([slopes, -1j * gauged[:, 1:]])
        return cls(images[:, :, None], hermitian_part(np.concatenate(betas))[:, None], len(slopes))

    def frozen(self, y: Array, root: Array) -> "Sensor":
        """The sensor of one parameter that is left if `y` (K, p) and S^-1 = `root`^H `root` are fixed.

        Its rows are those of all K wanted quantities, and each of them keeps its own gauges.
        """
        require_room(len(y) * (len(self.images) - self.parameters), len(y) * self.images[0].size)

        def stacked(images: Array) -> Array:
            own = np.einsum("kj,j...nb->...knb", root @ y, images[: self.parameters])
            gauges = np.einsum("kl,i...nb->li...knb", root, images[self.parameters :])
            *leading, wanted, rows, size = own.shape
            return np.concatenate([own[None], *gauges]).reshape(
                1 + math.prod(gauges.shape[:2]), *leading, wanted * rows, size
            )

        return Sensor(stacked(self.images), stacked(self.betas), 1)


def require_room(unknowns: int, size: int) -> None:
    """For so many gauges, whose images have this `size`."""
    if unknowns > MAX_UNKNOWNS or unknowns * size > MAX_NUMBERS:
        raise TooLargeError(
            f"This limit needs {unknowns} gauges of {size} numbers each, and the most is {MAX_UNKNOWNS} gauges or "
            f"{MAX_NUMBERS:.2g} numbers. One use with the SLD or Holevo bound takes far more Kraus operators."
        )


class Whitened(NamedTuple):
    """A `sensor` in new coordinates, the rows of `change` (m, m), in which B and beta have diagonal Gram matrices.

    Their entries are the squares of the `image_sizes` and the `beta_sizes`, which add up to 1. So each s only rescales
    the coordinates, and those with no beta are the ones that are left as s grows.
    """

    sensor: Sensor
    change: Array
    image_sizes: Array
    beta_sizes: Array

    @classmethod
    def of(cls, sensor: Sensor, with_betas: bool = True) -> Self:
        """Raises LinAlgError if a parameter is a gauge to rounding. The betas may be left out for one use."""
        images, betas = rows_of(sensor.images, 1), rows_of(sensor.betas, 1)
        # The parameters come last, so that the triangle's last entries are what the gauges leave of them.
        columns = (np.hstack([images, betas]) if with_betas else images)[::-1]
        triangle = triangular_factor(columns.T)
        if (np.abs(triangle.diagonal()) <= _ROUNDING * norm(columns)).any():
            raise np.linalg.LinAlgError("The images are dependent.")
        change = np.linalg.inv(triangle).T[:, ::-1]
        if with_betas:
            change = np.linalg.svd(triangular_factor((change @ betas).T)).Vh @ change
        images, betas = change @ images, change @ betas
        whitened = sensor._replace(
            images=images.view(complex).reshape(sensor.images.shape),
            betas=betas.view(complex).reshape(sensor.betas.shape),
        )
        return cls(whitened, change, norm(images), norm(betas))

    def only(self, chosen: Array) -> "Whitened":
        """With some of the coordinates."""
        sensor = Sensor(self.sensor.images[chosen], self.sensor.betas[chosen], self.sensor.parameters)
        return Whitened(sensor, self.change[chosen], self.image_sizes[chosen], self.beta_sizes[chosen])
