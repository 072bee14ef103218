"""A posterior on a lattice that closes in on it.

Each variable u is written as its normal score s, so that every prior is a standard normal one. The trapezoid rule in s
then converges faster than any power, and any part of the lattice can be left out.

A peak can be far narrower than the first spacing. So the likelihood is raised to a power beta, which starts at the
worth of one shot and grows to 1. At each beta the lattice is made to resolve that wider posterior, and only then is it
cut down to where that has weight. So every fringe that the first spacing resolves keeps its peak.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np
import scipy

from holevo_sdp.arrays import Array, anywhere
from holevo_sdp.bayes.joint.axes import Axis
from holevo_sdp.bayes.joint.grid import along
from holevo_sdp.errors import ModelError, TooLargeError

# Nodes whose log weight is this far below the best are negligible. A normal density falls so far at this score.
_DEPTH = 25
_REACH = (2 * _DEPTH) ** 0.5

# The prior's tail has the least mass that a float can hold at this score.
_FARTHEST_SCORE = 37

# The first spacing, for one, two and more parameters.
_FIRST_STEPS = 1 / 16, 1 / 4, 1 / 2

# Above this order a state has fringes, and the first spacing is the second number over the order. A coarser one could
# meet each fringe at the same phase, and seem to resolve them.
_FEW_FRINGES, _FRINGE_STEP = 6, 0.3

# beta grows by this factor, which halves the widths. Nodes that are so far down before it grows are dropped.
_COOLING, _DEPTH_BEFORE_COOLING = 4, 12

# The rule on every other node may miss by the first share on the way, and by the second in the end. The whole rule then
# misses by the square of that or less. A lattice of at most so many nodes is refined until it reaches the third.
_ROUGH, _RESOLVED, _FINE, _FEW_NODES = 0.1, 1e-2, 1e-5, 2**13

# A peak's log weight may have at most this second difference, which is its squared spacing over its variance.
_SHARPEST_PEAK = 2

# Where the posterior reaches the end of the lattice, so many nodes are added.
_EXTENSION = 4


class Likelihood(Protocol):
    """The logarithm of the data's chance, on products of lines of u."""

    @property
    def most_nodes(self) -> int: ...

    def logs(self, lines: Sequence[Array], is_needed: Array) -> Array:
        """(N,). Nodes that are not needed may get any value."""


class Line(NamedTuple):
    """The scores `step` x `numbers` along one `axis`."""

    axis: Axis
    step: float
    numbers: Array

    @property
    def scores(self) -> Array:
        return self.step * self.numbers

    @property
    def u(self) -> Array:
        return variable_at(self.axis, self.scores)

    def finer(self, factor: int) -> "Line":
        """With further nodes between those that are neighbours."""
        has_next = np.diff(self.numbers) == 1
        between = factor * self.numbers[:-1][has_next, None] + np.arange(factor)
        return Line(self.axis, self.step / factor, np.union1d(factor * self.numbers, between))

    def around(self, is_kept: Array, margin: int) -> "Line":
        """The kept nodes, and so many on either side of each."""
        numbers = np.unique(self.numbers[is_kept, None] + np.arange(-margin, margin + 1))
        return Line(self.axis, self.step, numbers[np.abs(self.step * numbers) <= _FARTHEST_SCORE])


class Lattice(NamedTuple):
    """The product of the `lines`, with the log prior and the log likelihood on it, out to scores of this `radius`."""

    lines: list[Line]
    radius: float
    log_prior: Array
    log_likelihood: Array

    @classmethod
    def on(cls, lines: list[Line], radius: float, likelihood: Likelihood) -> "Lattice":
        if math.prod(len(line.numbers) for line in lines) > likelihood.most_nodes:
            raise TooLargeError(
                f"The posterior needs more than {likelihood.most_nodes:,} nodes. It is probably a thin ridge, along "
                "which the data say nothing. Write the family in parameters of which one runs across that ridge."
            )
        log_prior = reduce(np.add.outer, [-(line.scores**2) / 2 for line in lines])
        is_needed = log_prior >= -(radius**2) / 2
        logs = likelihood.logs([line.u for line in lines], is_needed.ravel()).reshape(log_prior.shape)
        return cls(lines, radius, log_prior, np.where(is_needed, logs, -np.inf))

    def depths(self, beta: float = 1) -> Array:
        """How far each node's log weight lies below the best."""
        logs = self.log_prior + beta * self.log_likelihood
        if logs.max() == -np.inf:
            raise ModelError("The counts include an outcome that is impossible wherever the prior has weight.")
        return logs.max() - logs

    def weights(self, beta: float = 1) -> Array:
        weights = np.exp(-np.minimum(self.depths(beta), 4 * _DEPTH))
        return weights / weights.sum()


def variable_at(axis: Axis, scores: Array) -> Array:
    """u, from its normal scores."""
    return axis.prior.quantiles(np.where(scores < 0, 1, -1) * scipy.special.ndtr(-np.abs(scores)))


def resolved_lattice(axes: Sequence[Axis], orders: Array, likelihood: Likelihood, shots: float) -> Lattice:
    """`orders` (p,) are those of Gauss rules that resolve the state, and so grow with its number of fringes."""
    usual_step, lines = _FIRST_STEPS[min(len(axes), len(_FIRST_STEPS)) - 1], []
    for axis, order in zip(axes, orders.tolist(), strict=True):
        step = usual_step if order <= _FEW_FRINGES else min(usual_step, _FRINGE_STEP / order)
        lines.append(Line(axis, step, np.arange(-math.ceil(_REACH / step), math.ceil(_REACH / step) + 1)))
    lattice = Lattice.on(lines, _REACH + 1, likelihood)
    beta = 1 / max(shots, 1)
    while True:
        depths = lattice.depths(beta)
        radius = _REACH + math.sqrt(-2 * lattice.log_prior.flat[depths.argmin()])
        limit = _ROUGH if beta < 1 else _FINE if depths.size <= _FEW_NODES else _RESOLVED
        is_rough = _are_rough(lattice, beta, limit) | _have_sharp_peaks(depths)
        is_alive = _by_axis(depths < (_DEPTH if beta == 1 else _DEPTH_BEFORE_COOLING))
        if any(
            np.abs(line.scores[alive]).max() > _FARTHEST_SCORE - 1
            for line, alive in zip(lattice.lines, is_alive, strict=True)
        ):
            raise ModelError("The counts contradict the prior: they point to where it has under 1e-280 of its mass.")
        if is_rough.any():
            lines = [line.finer(2) if halved else line for line, halved in zip(lattice.lines, is_rough, strict=True)]
        elif radius > lattice.radius or any(map(_is_cut_short, lattice.lines, is_alive)):
            lines = [line.around(alive, _EXTENSION) for line, alive in zip(lattice.lines, is_alive, strict=True)]
        elif beta == 1:
            return lattice
        else:
            beta = min(_COOLING * beta, 1)
            lattice = _cut(lattice, (depths < _DEPTH_BEFORE_COOLING) | (lattice.depths(beta) < _DEPTH))
            continue
        lattice = Lattice.on(lines, max(radius + 1, lattice.radius), likelihood)


def _are_rough(lattice: Lattice, beta: float, limit: float) -> Array:
    """(p,): the axes along which the weights differ between even and odd nodes by more than the `limit`.

    Signs that alternate along several axes at once count too, because they show a ridge that lies across the lattice.
    """
    signs = [np.array([np.ones(len(line.numbers)), 1 - 2 * (line.numbers % 2)]) for line in lattice.lines]
    misses = np.abs(along(lattice.weights(beta).reshape(1, -1), signs)).reshape((2,) * len(signs))
    patterns = np.argwhere(misses > limit)[1:]
    # An axis that is rough by itself would also show in every pattern that it is part of.
    simplest = patterns[patterns.sum(1) == patterns.sum(1).min(initial=len(signs))]
    return np.asarray(simplest.any(0))


def _have_sharp_peaks(depths: Array) -> Array:
    """(p,): the axes along which some peak is narrower than the spacing. The misses of many would cancel."""
    flags = []
    for axis in range(depths.ndim):
        along_axis = np.moveaxis(depths, axis, 0)
        before, here, after = along_axis[:-2], along_axis[1:-1], along_axis[2:]
        is_peak = (here < _DEPTH_BEFORE_COOLING / 2) & (here <= before) & (here <= after)
        curvatures = before[is_peak] + after[is_peak] - 2 * here[is_peak]
        flags.append((curvatures[np.isfinite(curvatures)] > _SHARPEST_PEAK).any())
    return np.array(flags)


def _by_axis(flags: Array) -> list[Array]:
    """For each axis, whether any node at each of its places is flagged."""
    return [anywhere(np.moveaxis(flags, axis, 0).reshape(size, -1), 1) for axis, size in enumerate(flags.shape)]


def _is_cut_short(line: Line, is_alive: Array) -> bool:
    return not np.isin(line.around(is_alive, 1).numbers, line.numbers, assume_unique=True).all()


def _cut(lattice: Lattice, is_kept: Array) -> Lattice:
    """Without the places on each axis that are more than one step from a kept node."""
    lines, places = [], []
    for line, kept in zip(lattice.lines, _by_axis(is_kept), strict=True):
        places.append(np.isin(line.numbers, line.around(kept, 1).numbers, assume_unique=True))
        lines.append(line._replace(numbers=line.numbers[places[-1]]))
    inside = np.ix_(*places)
    return Lattice(lines, lattice.radius, lattice.log_prior[inside], lattice.log_likelihood[inside])
