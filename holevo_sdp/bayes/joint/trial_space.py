"""The trial functions of the optimal biased bound, as products of one function from each axis.

    bound = min over m of E[|m - f|^2 + h(Dm) / N] = max over Z of E[-2 f.d - |d|^2 - N q(Z)],     d = div(P Z) / P.

Here P is the prior, and the flux P Z (K, p) has no part across the boundary. q is the convex conjugate of the local
bound h, which for the SLD bound is tr(Z J Z^T). Any m gives an upper value, and any Z a lower one.

Along its own axis a component of Z is a sum of the V_a of `axes.Basis`, and along the others of the Q_a. So d is a sum
of products of the Q_a, and its coefficients are the sums of those of Z's components. Every field is held at the nodes,
on its last axis, times the root of the node's weight. A mean over the prior is then a plain dot product.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.bayes.joint.axes import Basis, Polynomials, Waves
from holevo_sdp.bayes.joint.grid import Grid, along

# The diagonal of a dense system is raised by this share, since singular information leaves it singular to rounding.
_RIDGE = 1e-14


class TrialSpace:
    """So many `sizes` of each axis's `functions`, on Gauss rules of these `orders`.

    The coefficients of m are (K, size), and those of Z (K, p, size). The `mixings` make each axis's U orthonormal.
    """

    def __init__(
        self,
        functions: Sequence[Polynomials | Waves],
        sizes: Sequence[int],
        orders: Sequence[int],
        mixings: Sequence[Array] | None = None,
    ) -> None:
        self.functions, self.sizes, self.size = functions, tuple(sizes), math.prod(sizes)
        self.grid = Grid.of([own.rule(order) for own, order in zip(functions, orders, strict=True)])
        bases = [own.basis(size, order) for own, size, order in zip(functions, sizes, orders, strict=True)]
        self.mixings = mixings or [np.linalg.inv(np.linalg.qr(basis.U).R) for basis in bases]
        self.bases = [
            Basis(Q, V, U @ mixing, dU @ mixing) for (Q, V, U, dU), mixing in zip(bases, self.mixings, strict=True)
        ]
        self._Q, V, self._U, dU = zip(*self.bases, strict=True)
        self._fluxes, self._slopes = _with_each_own(V, self._Q), _with_each_own(dU, self._U)
        # A coefficient of Z_i counts in d if its degree along axis i is not 0. Otherwise it only exists on a circle.
        self.diverges = np.indices(self.sizes).reshape(len(sizes), -1) > 0
        self.exists = self.diverges | np.array([[isinstance(own, Waves)] for own in functions])

    def on_rules(self, orders: Sequence[int]) -> "TrialSpace":
        """The same functions on other nodes."""
        return TrialSpace(self.functions, self.sizes, orders, self.mixings)

    def mean(self, coefficients: Array) -> Array:
        """m (K, N)."""
        return along(coefficients, self._U)

    def mean_at(self, coefficients: Array, u: Array) -> Array:
        """m (K, len(u)) at any points, without weights."""
        values = coefficients[:, None]
        for own, size, mixing, column in zip(self.functions, self.sizes, self.mixings, u.T, strict=True):
            U = own.trial_values(column, size) @ mixing
            values = (U[:, None] @ values.reshape(*values.shape[:2], size, -1))[:, :, 0]
        return values[..., 0]

    def fit(self, field: Array) -> Array:
        """The coefficients of the m nearest to a `field` (K, N). This is the adjoint of `mean`."""
        return along(field, [U.T for U in self._U])

    def slopes(self, coefficients: Array) -> Array:
        """Dm (K, p, N)."""
        return np.stack([along(coefficients, matrices) for matrices in self._slopes], axis=1)

    def slopes_adjoint(self, field: Array) -> Array:
        return reduce(np.add, (along(field[:, i], [a.T for a in own]) for i, own in enumerate(self._slopes)))

    def flux(self, coefficients: Array) -> Array:
        """Z (K, p, N)."""
        return np.stack([along(coefficients[:, i], matrices) for i, matrices in enumerate(self._fluxes)], axis=1)

    def flux_adjoint(self, field: Array) -> Array:
        return np.stack(
            [along(field[:, i], [a.T for a in matrices]) for i, matrices in enumerate(self._fluxes)], axis=1
        )

    def divergence(self, coefficients: Array) -> Array:
        """The coefficients (K, size) of d."""
        return (coefficients * self.diverges).sum(1)

    def expansion(self, field: Array) -> Array:
        """The coefficients of a `field` (K, N) in the same functions as d."""
        return along(field, [Q.T for Q in self._Q])

    def marginal(self, values: Array, axis: int) -> Array:
        """The mean of some `values` (N,) at each node of one `axis`."""
        weights = [np.eye(len(own)) if i == axis else own[None] for i, own in enumerate(self.grid.line_weights)]
        return along(values[None], weights)[0]

    def solve_flux(self, curvature: Array, right_sides: Array) -> Array:
        """The Z that maximises 2 <right side, Z> - |d|^2 - <Z, curvature Z>, by a dense Cholesky factor.

        `curvature` is (k, p, k, p, N). If k is 1, it serves each of the K `right_sides` (K, p, size) by itself.
        """
        count, axes = curvature.shape[:2]
        matrix: Array = np.zeros((count, axes, self.size) * 2)
        for i, j in zip(*np.triu_indices(axes), strict=True):
            block = self._gram(self._fluxes[i], self._fluxes[j], curvature[:, i, :, j])
            np.einsum("kaka->ka", block)[:] += self.diverges[i] & self.diverges[j]
            matrix[:, i, :, :, j], matrix[:, j, :, :, i] = block, block.transpose(2, 3, 0, 1)
        order = count * axes * self.size
        matrix = matrix.reshape(order, order)
        matrix.flat[:: order + 1] += ~np.tile(self.exists.ravel(), count)
        return _solved(matrix, right_sides * self.exists)

    def solve_mean(self, curvature: Array, right_sides: Array) -> Array:
        """The m that maximises 2 <right side, m> - |m|^2 - <Dm, curvature Dm>, in the same way."""
        count, axes = curvature.shape[:2]
        pairs = np.ndindex(axes, axes)
        blocks = (self._gram(self._slopes[i], self._slopes[j], curvature[:, i, :, j]) for i, j in pairs)
        matrix = reduce(np.add, blocks).reshape(count * self.size, -1)
        matrix.flat[:: len(matrix) + 1] += 1
        return _solved(matrix, right_sides)

    def _gram(self, left: list[Array], right: list[Array], values: Array) -> Array:
        """(k, size, k, size): the sums over the nodes of `values` (k, k, N) times two products of functions."""
        pairs = [(a[:, :, None] * b[:, None]).reshape(len(a), -1).T for a, b in zip(left, right, strict=True)]
        count, axes = len(values), len(self.sizes)
        sums = along(values.reshape(count**2, -1), pairs).reshape(count, count, *np.repeat(self.sizes, 2))
        in_order = sums.transpose(0, *range(2, 2 * axes + 2, 2), 1, *range(3, 2 * axes + 2, 2))
        return in_order.reshape(count, self.size, count, self.size)


def _with_each_own(own: Sequence[Array], others: Sequence[Array]) -> list[list[Array]]:
    """For each axis, its `own` matrix and the `others` of the remaining axes."""
    return [[*others[:axis], matrix, *others[axis + 1 :]] for axis, matrix in enumerate(own)]


def _solved(matrix: Array, right_sides: Array) -> Array:
    matrix.flat[:: len(matrix) + 1] *= 1 + _RIDGE
    factor = scipy.linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    columns = right_sides.reshape(-1, len(matrix)).T
    return scipy.linalg.cho_solve(factor, columns, check_finite=False).T.reshape(right_sides.shape)
