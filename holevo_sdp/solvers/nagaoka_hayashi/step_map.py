"""One step of the first-order method, and its derivative. The letters are those of `certificate`.

At the optimum the slacks R = L - Y Y^H and S are positive and orthogonal, so one Hermitian matrix holds both. With
scales U = u u^T, and with * and / taken entry by entry,

    z = R / U - S * U,      R / U = z+, the positive part of z,      S * U = z+ - z.

Any z makes R and S positive and orthogonal. What is left is that sym S = 1, that L is symmetric, and that Y minimises
<Y, S Y>. With sym and anti for the two parts of a block matrix, the step that mends these is

    E = anti(z+ + Y Y^H / U),      M = anti(z+ - z),
    dz = sym(z+ - z) - diag(u^2) - E,
    dY = -h * Proj(h * (Y + ((M + 2 E) / U) Y)).

This is the alternating direction method of multipliers, with one gradient step in place of the minimum over Y. The
step sizes are h^2, entry by entry. Proj keeps Y Hermitian and unbiased, and is orthogonal in the variable Y / h.
All Hermitian matrices here are stacks of `sectors`, and `packed`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from holevo_sdp.arrays import Array, adjoint, norm, real_view, squared_norm
from holevo_sdp.solvers.blocks import Block, BlockProblem, nearest_hermitian
from holevo_sdp.solvers.nagaoka_hayashi.packed import packed_anticommutator, packed_outer, packed_times, unpacked
from holevo_sdp.solvers.nagaoka_hayashi.sectors import Sectors, sectors_for

Derivative: TypeAlias = Callable[[Array], Array]

# A smaller row of G is scaled as if it had this norm, so that the observables' scales stay within a factor of 100.
_LEAST_TARGET_NORM = 1e-4

# This is added to the squared norms of Y's rows, because the SLD observables can leave some empty.
_LEAST_SQUARED_NORM = 1e-7


class Tuning(NamedTuple):
    """The method's three free numbers.

    penalty: the weight of E against the cost. A larger one makes L symmetric sooner, and S optimal later.
    step: the gradient step in Y, as a share of the inverse of the estimated curvature.
    padding: is added to that estimate, for the curvature that Y will bring as it moves.
    """

    penalty: float
    step: float
    padding: float


class Iterate(NamedTuple):
    """One block's Y (K, r, n), and its slacks R and S, in the problem's own units."""

    Y: Array
    R: Array
    S: Array

    @classmethod
    def at_sld(cls, block: Block, target: Array) -> Self:
        """The SLD observables with S = 1, and the R that makes L symmetric. That R is not positive."""
        Y, sectors = block.combine(target), sectors_for(len(target), block.rank)
        rows = sectors.rows(Y)
        return cls(Y, -sectors.antisymmetric(packed_outer(rows, rows)), np.eye(sectors.shape[1]))


class Units(NamedTuple):
    """One block's scales u (K, r), 1 / U by sector, h (K, r, n), and the `Block.root_ratios` of Y / h."""

    sectors: Sectors
    u: Array
    inverse_U: Array
    h: Array
    root_ratios: Array

    @classmethod
    def of(cls, block: Block, target: Array, Y: Array, tuning: Tuning) -> Self:
        sectors, u = sectors_for(len(target), block.rank), _scales(block, target, tuning.penalty)
        column = u.reshape(*sectors.shape, 1)
        h = _step_roots(Y, u, tuning)
        roots = block.roots[:, None] / h[..., : block.rank]
        return cls(sectors, u, 1 / (column * column.mT), h, roots / np.hypot(roots, roots.mT))

    def in_single_precision(self) -> "Units":
        return Units(self.sectors, *(array.astype(np.float32) for array in self[1:]))


class BlockPoint(NamedTuple):
    """One block's Y, the spectrum of its z, the parts of z, and the `pull` 1 + (M + 2 E) / U that acts on Y."""

    Y: Array
    values: Array
    vectors: Array
    primal: Array
    dual: Array
    pull: Array


class Point(NamedTuple):
    """A `position`, the `step` from it and its norm, and what was found on the way.

    Both vectors hold every block's z, and then for each observable every block's Y / h.
    """

    position: Array
    step: Array
    residual: float
    blocks: list[BlockPoint]


class StepMap:
    """The step as a function of one real vector, for a `tuning` and with step sizes that suit these `observables`."""

    def __init__(self, problem: BlockProblem, observables: Sequence[Array], tuning: Tuning) -> None:
        self.problem = problem
        blocks = zip(problem.blocks, observables, strict=True)
        self.units = [Units.of(block, problem.target, Y, tuning) for block, Y in blocks]
        self._single_units = [units.in_single_precision() for units in self.units]
        self._normals = _orthonormal_scores(problem, self.units)
        self._single_normals = self._normals.astype(np.float32)
        self._z_parts = _slices([units.inverse_U.size for units in self.units])
        self._Y_parts = _slices([units.h[0].size for units in self.units])

    def at(self, iterates: Sequence[Iterate]) -> Point:
        observables = self.problem.feasible([iterate.Y for iterate in iterates])
        z_parts, Y_parts = [], []
        for (_, R, S), Y, units in zip(iterates, observables, self.units, strict=True):
            z_parts.append((R * units.inverse_U - S / units.inverse_U).ravel())
            Y_parts.append(real_view(Y / units.h).reshape(len(Y), -1))
        return self(np.concatenate([*z_parts, np.hstack(Y_parts).ravel()]))

    def iterates(self, point: Point) -> list[Iterate]:
        """The inverse of `at`."""
        return [
            Iterate(block.Y, block.primal / units.inverse_U, block.dual * units.inverse_U)
            for block, units in zip(point.blocks, self.units, strict=True)
        ]

    def __call__(self, position: Array) -> Point:
        """The exact step, at one eigendecomposition for each block."""
        parts = [_block_step(*block) for block in self._by_block(position, self.units)]
        z_steps, gradients, blocks = zip(*parts, strict=True)
        step = _step(z_steps, gradients, self._normals)
        return Point(position, step, float(np.linalg.norm(step)), list(blocks))

    def derivative(self, point: Point) -> Derivative:
        """The change of the step for a small move. It needs no eigendecomposition, and only single precision."""
        tangents = list(map(_Tangent.of, point.blocks, self.units))

        def change(move: Array) -> Array:
            blocks = zip(self._by_block(move, self._single_units), tangents, strict=True)
            z_steps, gradients = zip(*[_block_change(*block, tangent) for block, tangent in blocks], strict=True)
            return _step(z_steps, gradients, self._single_normals)

        return change

    def observables_step(self, point: Point) -> Array:
        """The part of the step that moves Y / h."""
        return point.step[self._z_parts[-1].stop :]

    def _by_block(self, vector: Array, all_units: list[Units]) -> Iterator[tuple[Units, Array, Array]]:
        """Each block's units, z and Y."""
        by_observable = vector[self._z_parts[-1].stop :].reshape(self.problem.count, -1)
        by_observable = by_observable.view(np.result_type(vector, 1j))
        for units, z_part, Y_part in zip(all_units, self._z_parts, self._Y_parts, strict=True):
            z = vector[z_part].reshape(units.inverse_U.shape)
            yield units, z, by_observable[:, Y_part].reshape(units.h.shape) * units.h


class _Tangent(NamedTuple):
    """What the derivative needs of one block's point, in single precision. With z = Q diag(e) Q^H,

        dz+ = Q (slopes * (Q^H dz Q)) Q^H,      slopes_ab = (max(e_a, 0) + max(e_b, 0)) / (|e_a| + |e_b|).

    The slopes vanish unless one of e_a and e_b is positive, so only the columns P of Q for those are multiplied out.
    """

    Q: Array
    Q_adjoint: Array
    P: Array
    slopes: Array
    rows: Array
    pull: Array

    @classmethod
    def of(cls, point: BlockPoint, units: Units) -> Self:
        count = _positive_count(point.values)
        positive, sizes = np.maximum(point.values, 0), np.abs(point.values) + np.finfo(float).tiny
        slopes = (positive[..., None] + positive[:, None, -count:]) / (sizes[..., None] + sizes[:, None, -count:])
        # Adding the adjoint will count this corner twice.
        slopes[:, -count:] /= 2
        Q = point.vectors.astype(np.complex64)
        rows = units.sectors.rows(point.Y).astype(np.complex64)
        pull = unpacked(point.pull.astype(np.float32))
        return cls(Q, adjoint(Q), Q[..., -count:].copy(), slopes.astype(np.float32), rows, pull)


def _block_step(units: Units, z: Array, Y: Array) -> tuple[Array, Array, BlockPoint]:
    values, vectors = np.linalg.eigh(unpacked(z))
    count = _positive_count(values)
    root = vectors[..., -count:] * np.sqrt(np.maximum(values[:, None, -count:], 0))
    primal = packed_outer(root, root)
    dual, rows = primal - z, units.sectors.rows(Y)

    z_step, pull = _mismatches(units, primal, dual, packed_outer(rows, rows))
    _diagonal(z_step)[:] -= units.u.reshape(units.sectors.shape) ** 2
    _diagonal(pull)[:] += 1
    return z_step, _gradient(units, packed_times(pull, rows)), BlockPoint(Y, values, vectors, primal, dual, pull)


def _block_change(units: Units, dz: Array, dY: Array, tangent: _Tangent) -> tuple[Array, Array]:
    """The derivative of `_block_step`."""
    in_eigenbasis = tangent.Q_adjoint @ packed_times(dz, tangent.P)
    d_primal = packed_anticommutator(tangent.Q @ (tangent.slopes * in_eigenbasis), tangent.P)
    d_rows = units.sectors.rows(dY)

    z_step, d_pull = _mismatches(units, d_primal, d_primal - dz, packed_anticommutator(d_rows, tangent.rows))
    return z_step, _gradient(units, tangent.pull @ d_rows + packed_times(d_pull, tangent.rows))


def _mismatches(units: Units, primal: Array, dual: Array, outer: Array) -> tuple[Array, Array]:
    """sym(dual) - E and (M + 2 E) / U, which are linear in `primal` = z+, `dual` = z+ - z and `outer` = Y Y^H."""
    E = units.sectors.antisymmetric(primal + outer * units.inverse_U)
    M_plus_E = units.sectors.antisymmetric(dual) + E
    return dual - M_plus_E, (M_plus_E + E) * units.inverse_U


def _gradient(units: Units, rows: Array) -> Array:
    """The gradient in Y / h along Hermitian observables, (K, .) and real, from that in Y by sector."""
    gradient = nearest_hermitian(units.sectors.plain_rows(rows) * units.h, units.root_ratios)
    return gradient.reshape(len(gradient), -1).view(units.h.dtype)


def _step(z_steps: Sequence[Array], gradients: Sequence[Array], normals: Array) -> Array:
    """All blocks' steps as one vector. It is small beside the position, so single precision loses nothing."""
    gradient = np.concatenate(gradients, axis=1).reshape(len(normals), 1, -1)
    unbiased_descent = (gradient @ normals.mT) @ normals - gradient
    return np.concatenate([*z_steps, unbiased_descent], axis=None, dtype=np.float32)


def _scales(block: Block, target: Array, penalty: float) -> Array:
    """u, a factor for the observable times one for the level. They even out the sizes of the SLD observables."""
    sizes = np.maximum(norm(target), _LEAST_TARGET_NORM)
    sizes /= np.exp(np.log(sizes).mean())
    squared_rows = (squared_norm(block.combine(target)) / sizes[:, None] ** 2).mean(0)
    by_level = ((squared_rows + _LEAST_SQUARED_NORM) / penalty) ** 0.25
    # The circular components mix two observables, which must therefore share a scale.
    by_observable = np.ones(2) if len(sizes) == 2 else np.sqrt(sizes)
    return np.outer(by_observable, by_level)


def _step_roots(Y: Array, u: Array, tuning: Tuning) -> Array:
    """h. An entry of Y_k has the curvature 1 from the cost, and more from E, through the other observables' columns."""
    columns = (np.abs(Y / u[..., None]) ** 2).sum(1)
    other_columns = columns.sum(0) - columns
    curvatures = 1 + (other_columns[:, None] + tuning.padding) / u[..., None] ** 2
    return np.sqrt(tuning.step / curvatures)


def _orthonormal_scores(problem: BlockProblem, all_units: list[Units]) -> Array:
    """(K, p, .): for each observable, a basis of the directions in Y / h that would bias it.

    With one constraint it is (1, 1, .), for all observables together.
    """
    parts = []
    for block, units in zip(problem.blocks, all_units, strict=True):
        scores = nearest_hermitian(units.h[:, None] * block.scores, units.root_ratios[:, None])
        parts.append(real_view(scores).reshape(*scores.shape[:2], -1))
    scores = np.concatenate(parts, axis=2)
    if problem.direction is not None:
        scores = (problem.direction[:, None] @ scores).reshape(1, 1, -1)
    return np.linalg.inv(np.linalg.cholesky(scores @ scores.mT)) @ scores


def _positive_count(values: Array) -> int:
    """The most positive eigenvalues of any sector, and at least one."""
    return max(int(np.count_nonzero(values > 0, axis=1).max()), 1)


def _diagonal(matrices: Array) -> Array:
    """A view that can be written to."""
    return np.einsum("saa->sa", matrices)


def _slices(lengths: list[int]) -> list[slice]:
    ends = np.cumsum(lengths).tolist()
    return [slice(end - length, end) for end, length in zip(ends, lengths, strict=True)]
