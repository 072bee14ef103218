"""One independent variable u of a prior, and the polynomials that are orthonormal under its density p.

They are polynomials Q_a in a coordinate s from -1 to 1. Usually s is linear in u. It can be stretched to crowd the
nodes at both ends, where many copies give the optimal bias thin layers, or be logarithmic to tame heavy tails.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.bayes.prior import Prior, read_prior
from holevo_sdp.bayes.setting import relative_roughness
from holevo_sdp.mesh import WEIGHTS, Assessment, Mesh, nodes, refine_worst

# A tail that reaches beyond so many spreads is heavy. An exponential one just does not.
_HEAVY_TAIL = 100

# Polynomials are made for this many degrees, or twice or four times as many, so that they can be used again.
_FEWEST_DEGREES = 16


class Basis(NamedTuple):
    """Functions of u at q nodes, (q, n) each, and each times the root of the node's weight.

    Q: orthonormal, with Q_0 = 1. V: fluxes that vanish at both ends, with (p V_a)' / p = Q_a for a > 0.
    U: trial functions for the mean estimate, with U_0 = 1. dU: their slopes.
    """

    Q: Array
    V: Array
    U: Array
    dU: Array


class _GaussRule(NamedTuple):
    """The nodes as `s` and as `u`, their `weights`, and all the `Q` that they can tell apart, as in `Basis`."""

    s: Array
    u: Array
    weights: Array
    Q: Array


class _Stretched(NamedTuple):
    """du/ds is proportional to (1 - s^2)^`power`."""

    low: float
    high: float
    power: int

    def u(self, s: Array) -> Array:
        return self.low + (self.high - self.low) * scipy.special.betainc(self.power + 1, self.power + 1, (1 + s) / 2)

    def slope(self, s: Array) -> Array:
        return (self.high - self.low) * (1 - s**2) ** self.power / scipy.special.beta(0.5, self.power + 1)

    def s(self, u: Array) -> Array:
        share = np.clip((u - self.low) / (self.high - self.low), 0, 1)
        return 2 * scipy.special.betaincinv(self.power + 1, self.power + 1, share) - 1


class _Logarithmic(NamedTuple):
    """u = centre + spread sinh(offset + rate s)."""

    centre: float
    spread: float
    offset: float
    rate: float

    def u(self, s: Array) -> Array:
        return self.centre + self.spread * np.sinh(self.offset + self.rate * s)

    def slope(self, s: Array) -> Array:
        return self.spread * self.rate * np.cosh(self.offset + self.rate * s)

    def s(self, u: Array) -> Array:
        return np.clip((np.arcsinh((u - self.centre) / self.spread) - self.offset) / self.rate, -1, 1)


class Axis:
    """A variable with this `prior`."""

    is_periodic = False

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        self._made: dict[tuple[int, int], Polynomials] = {}

    @property
    def is_bounded(self) -> bool:
        return not self.prior.is_cut.any()

    @cached_property
    def has_gap(self) -> bool:
        """Whether the density is zero somewhere between places where it is not."""
        filled = np.flatnonzero(self.prior.pdf(nodes(self.edges)).any(1))
        return bool((np.diff(filled) > 1).any())

    def rule(self, order: int) -> tuple[Array, Array]:
        """The nodes and weights of the prior's own Gauss rule."""
        return self.functions(order, stretch=0).rule(order)

    def functions(self, count: int, stretch: int) -> "Polynomials | Waves":
        """For at least `count` nodes. Only a bounded axis can be stretched."""
        degrees = _FEWEST_DEGREES
        while degrees < count:
            degrees *= 2
        if (degrees, stretch) not in self._made:
            self._made[degrees, stretch] = Polynomials(self, self._coordinate(stretch), degrees)
        return self._made[degrees, stretch]

    @cached_property
    def edges(self) -> Array:
        """Of cells in each of which the density is a polynomial."""

        def assess(mesh: Mesh) -> Assessment[None]:
            return Assessment(None, relative_roughness(mesh, mesh.values[0]) * mesh.integrals(mesh.values[0]))

        return refine_worst(Mesh.over(self.prior.edges, lambda u: self.prior.pdf(u)[None]), assess)[0].edges

    def _coordinate(self, stretch: int) -> _Stretched | _Logarithmic:
        prior, (low, high) = self.prior, self.prior.edges[[0, -1]]
        if self.is_bounded or high - low < _HEAVY_TAIL * prior.spread:
            return _Stretched(low, high, stretch)
        first, last = np.arcsinh((np.array([low, high]) - prior.centre) / prior.spread)
        return _Logarithmic(prior.centre, prior.spread, (first + last) / 2, (last - first) / 2)


class Circle(Axis):
    """An angle that is uniform from -1 to 1, where both ends are the same point."""

    is_periodic = True

    def __init__(self) -> None:
        super().__init__(read_prior((-1, 1)))

    def functions(self, count: int, stretch: int) -> "Waves":
        return Waves()


class Polynomials:
    """So many `degrees` of them, with b_(a+1) Q_(a+1) = (s - c_a) Q_a - b_a Q_(a-1).

    Stieltjes' procedure finds b and c, on a fine composite rule for the prior.
    """

    def __init__(self, axis: Axis, coordinate: _Stretched | _Logarithmic, degrees: int) -> None:
        self._prior, self._coordinate = axis.prior, coordinate
        # These further edges crowd at the ends as the zeros do, so that no cell holds more than a few of those.
        self._edges = np.union1d(coordinate.s(axis.edges), np.cos(np.linspace(0, np.pi, degrees // 2 + 1)))
        s, lengths = self._composite_rule(self._edges)
        masses = (lengths * axis.prior.pdf(coordinate.u(s))).ravel()
        self._total_mass = masses.sum()
        s, now, before = s.ravel(), np.sqrt(masses / self._total_mass), 0
        self._b, self._c = np.zeros((2, degrees + 1))
        for a in range(degrees):
            self._c[a] = now * s @ now
            following = (s - self._c[a]) * now - self._b[a] * before
            self._b[a + 1] = np.sqrt(following @ following)
            now, before = following / self._b[a + 1], now
        self._rules: dict[int, _GaussRule] = {}

    def rule(self, order: int) -> tuple[Array, Array]:
        """The nodes u and their weights."""
        return self._gauss(order)[1:3]

    def orthonormal(self, count: int, order: int) -> Array:
        """The Q of `basis` alone."""
        return self._gauss(order).Q[:, :count]

    def basis(self, count: int, order: int) -> Basis:
        s, u, weights, Q = self._gauss(order)
        cells, ends = self._cell_integrals(s, count, self._prior.pdf)
        # Each flux is summed from the nearer end, because far into a tail it is a small difference of the rest.
        from_below = (np.cumsum(cells, axis=0) - cells)[ends]
        from_above = np.cumsum(cells[::-1], axis=0)[::-1][ends]
        V = np.where((weights.cumsum() < 0.5)[:, None], from_below, -from_above) / self._prior.density(u)[:, None]
        V[:, 0] = 0
        Q, roots = Q[:, :count], np.sqrt(weights)[:, None]
        dU = np.column_stack([np.zeros(order), Q[:, :-1]])
        return Basis(Q, roots * V, roots * self._trial_values(s, count), dU)

    def trial_values(self, u: Array, count: int) -> Array:
        """U (len(u), count) at any points."""
        return self._trial_values(self._coordinate.s(u), count)

    def _trial_values(self, s: Array, count: int) -> Array:
        """1, and the integrals of the Q_a from the centre. So the slopes are polynomials, however s is stretched."""
        centre = self._coordinate.s(np.array([self._prior.centre]))
        cells, ends = self._cell_integrals(np.append(centre, s), count - 1, np.ones_like)
        cells = np.vstack([cells, np.zeros(count - 1)])
        above = np.cumsum(cells[ends[0] :], axis=0) - cells[ends[0] :]
        below = -np.cumsum(cells[: ends[0]][::-1], axis=0)[::-1]
        return np.column_stack([np.ones(len(s)), np.vstack([below, above])[ends[1:]]])

    def _gauss(self, order: int) -> _GaussRule:
        if order not in self._rules:
            s = np.linalg.eigvalsh(np.diag(self._c[:order]) + np.diag(self._b[1:order], -1))
            values = self._values(s, order)
            weights = 1 / (values**2).sum(1)
            weights /= weights.sum()
            self._rules[order] = _GaussRule(s, self._coordinate.u(s), weights, np.sqrt(weights)[:, None] * values)
        return self._rules[order]

    def _values(self, s: Array, count: int) -> Array:
        """Q (*s.shape, count)."""
        values = [np.zeros_like(s), np.ones_like(s)]
        for a in range(count - 1):
            values.append(((s - self._c[a]) * values[-1] - self._b[a] * values[-2]) / self._b[a + 1])
        return np.stack(values[1:], axis=-1)

    def _cell_integrals(self, s: Array, count: int, weight: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Those (cells, count) of Q_a `weight` du, over cells with the `s` among their edges, and those edges."""
        edges = np.union1d(self._edges, s)
        inner, lengths = self._composite_rule(edges)
        terms = lengths * weight(self._coordinate.u(inner))
        return (terms[:, None] @ self._values(inner, count))[:, 0], np.searchsorted(edges, s)

    def _composite_rule(self, edges: Array) -> tuple[Array, Array]:
        """The nodes s (cells, ORDER), and their du."""
        s = nodes(edges)
        return s, np.diff(edges)[:, None] / 2 * WEIGHTS * self._coordinate.slope(s)


class Waves:
    """Sines and cosines on a `Circle`, with the methods of `Polynomials`."""

    def rule(self, order: int) -> tuple[Array, Array]:
        return (2 * np.arange(order) + 1) / order - 1, np.full(order, 1 / order)

    def orthonormal(self, count: int, order: int) -> Array:
        return self.trial_values(self.rule(order)[0], count) / order**0.5

    def basis(self, count: int, order: int) -> Basis:
        """A constant flux has no divergence on a circle, and takes the place of V_0."""
        frequencies, phases, sizes = self._waves(self.rule(order)[0], count)
        Q, quadrature = sizes * np.array([np.cos(phases), np.sin(phases)]) / order**0.5
        V = np.column_stack([Q[:, 0], quadrature[:, 1:] / frequencies[1:]])
        return Basis(Q, V, Q, -frequencies * quadrature)

    def trial_values(self, u: Array, count: int) -> Array:
        _, phases, sizes = self._waves(u, count)
        return sizes * np.cos(phases)

    def _waves(self, u: Array, count: int) -> tuple[Array, Array, Array]:
        """The frequencies, phases and amplitudes of 1, sin, cos, sin of twice the angle, and so on."""
        numbers = np.arange(count)
        frequencies = np.pi * ((numbers + 1) // 2)
        return frequencies, np.outer(u, frequencies) - np.pi / 2 * (numbers % 2), np.where(numbers, 2**0.5, 1)
