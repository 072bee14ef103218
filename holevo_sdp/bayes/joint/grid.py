"""Product rules over the axes of a prior, and their refinement until an integral settles."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Generic, NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.bayes.joint.axes import Axis
from holevo_sdp.errors import TooLargeError
from holevo_sdp.mesh import Result

# The most nodes of a grid, and of one axis.
MAX_NODES, MAX_ORDER = 2**18, 256

# A node with less weight is not visited. It lies far out in a corner, where a family often has no state.
NEGLIGIBLE_WEIGHT = 1e-18

# Each refinement multiplies the orders by this, and adds at least one.
_GROWTH = 1.3

# Even a constant gets this order, so that a feature off the scanned lines can show.
_LEAST_ORDER = 2

# An integrand with kinks starts on about so many nodes. A change below this share of it is no sign of divergence.
_NODES_FOR_KINKS, _SMALL_CHANGE = 1000, 1e-4


class Grid(NamedTuple):
    """The product of each axis's `lines` of nodes u, and the `line_weights` along them."""

    lines: list[Array]
    line_weights: list[Array]

    @classmethod
    def of(cls, rules: Sequence[tuple[Array, Array]]) -> Self:
        return cls([line for line, _ in rules], [weights for _, weights in rules])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.lines))

    @property
    def nodes(self) -> Array:
        """u (N, p), with the last axis running fastest."""
        return product_points(self.lines)

    @property
    def weights(self) -> Array:
        return reduce(np.multiply.outer, self.line_weights).ravel()


class Settled(NamedTuple, Generic[Result]):
    """The `result` on the last grid, and the estimated `errors` (C,) of its values."""

    result: Result
    errors: Array


class Integrals(NamedTuple, Generic[Result]):
    """A `result` with C `values`, which are accurate once the `witnesses` (C, .), in the same units, have settled.

    They cannot settle further than the `noise` of the integrand.
    """

    result: Result
    values: Array
    witnesses: Array
    noise: Array | float = 0


def product_points(lines: Sequence[Array]) -> Array:
    return np.stack(np.meshgrid(*lines, indexing="ij", copy=False), axis=-1).reshape(-1, len(lines))


def along(rows: Array, matrices: Sequence[Array]) -> Array:
    """Apply one matrix to each axis of the tensors that are flattened in `rows` (count, .)."""
    count = len(rows)
    for matrix in matrices:
        rows = rows.reshape(count, matrix.shape[1], -1).swapaxes(1, 2) @ matrix.T
    return rows.reshape(count, -1)


def settled(
    axes: Sequence[Axis],
    orders: Array,
    integrate: Callable[[Grid], Integrals[Result]],
    tol: float,
    most_nodes: float,
    has_kinks: bool = False,
) -> Settled[Result]:
    """Raise the `orders` of the Gauss rule until the integrals change by less than `tol`, or `most_nodes` are reached.

    If they never do, the rest of the geometric series of the changes counts as the error. An integrand that `has_kinks`
    converges by fits and starts, and coarse rules can miss a whole branch of it. It gets many nodes, and its last two
    changes both count.
    """
    most_nodes = min(most_nodes, MAX_NODES)
    least_order = int(_NODES_FOR_KINKS ** (1 / max(len(axes), 2))) if has_kinks else 0
    orders = _affordable(np.maximum(orders, max(least_order, _LEAST_ORDER)), most_nodes)
    before = integrate(_gauss_grid(axes, orders))
    last_changes = np.full(len(before.values), np.inf)
    while True:
        orders = _next_orders(orders, most_nodes)
        now = integrate(_gauss_grid(axes, orders))
        with np.errstate(invalid="ignore", divide="ignore"):
            changes = np.abs(np.where(now.witnesses == before.witnesses, 0, now.witnesses - before.witnesses)).sum(1)
            errors = np.maximum(changes, last_changes) if has_kinks else changes
            is_settled = errors <= tol * now.values + now.noise + 64 * EPS * np.abs(now.witnesses).sum(1)
            if is_settled.all() or not _fits(_next_orders(orders, most_nodes), most_nodes):
                rest = np.where(changes < last_changes, changes**2 / (last_changes - changes), np.inf)
                # With kinks, one change can exceed the last although both are tiny.
                rest = np.where(has_kinks & (errors < _SMALL_CHANGE * now.values), errors, rest)
                return Settled(now.result, np.where(is_settled, errors, np.maximum(errors, rest)))
        before, last_changes = now, changes


def _gauss_grid(axes: Sequence[Axis], orders: Array) -> Grid:
    return Grid.of([axis.rule(order) for axis, order in zip(axes, orders.tolist(), strict=True)])


def _next_orders(orders: Array, most_nodes: float) -> Array:
    grown = np.maximum(np.round(_GROWTH * orders).astype(int), orders + 1)
    return grown if _fits(grown, most_nodes) else orders + 1 + orders // 8


def _affordable(orders: Array, most_nodes: float) -> Array:
    """The `orders`, lowered until one refinement still fits."""
    while not _fits(_next_orders(orders, most_nodes), most_nodes):
        if orders.max() == _LEAST_ORDER:
            raise TooLargeError(
                f"A grid over {len(orders)} parameters would need more than {most_nodes:,.0f} nodes. Make some of them "
                "settings, or give the prior as hs.bayes.Samples to a bound that takes those."
            )
        orders = np.minimum(orders, orders.max() - 1)
    return orders


def _fits(orders: Array, most_nodes: float) -> bool:
    return math.prod(orders.tolist()) <= most_nodes and orders.max() <= MAX_ORDER
