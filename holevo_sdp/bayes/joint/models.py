"""The local models at the nodes of a grid, with derivatives along the prior's own variables u.

To differentiate a family at one node takes some twenty calls. So a smooth one is interpolated once, and the series is
differentiated. Where that would lose digits, as beside faint levels, the family is differentiated node by node.
"""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from holevo_sdp.arrays import (
    EPS,
    Array,
    anywhere,
    flatten,
    norm,
    real_view,
    reciprocal,
    squared_norm,
    triangular_factor,
)
from holevo_sdp.bayes.joint.grid import NEGLIGIBLE_WEIGHT, Grid
from holevo_sdp.bayes.joint.interpolation import Interpolation
from holevo_sdp.bayes.joint.prior import ProductPrior
from holevo_sdp.bayes.joint.study import Study, generic_point
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.metric import sld_metric
from holevo_sdp.models.base import AnyModel, state_of
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.families.source import Value
from holevo_sdp.models.inputs import LARGEST_DEFECT, as_between
from holevo_sdp.models.model import Model, require_matrices
from holevo_sdp.models.precision import Errors
from holevo_sdp.solvers.holevo import structured as holevo
from holevo_sdp.solvers.holevo.certificate import HolevoProblem

Local = Literal["sld", "holevo"]

# A series is made this exact, and then as exact as rounding allows if faint levels need that.
_SERIES_PRECISIONS = 1e-11, 1e-14

# Scores below this, in units of 1 / spread, are as good as none.
_NO_SCORE = 1e-5

# The series is used if its scores' errors are below this share of the tolerance, on so many nodes a side.
_SCORE_SHARE, _TRIAL_ORDER = 0.02, 3

# Numerical derivatives take about so many calls for each parameter.
_CALLS_PER_SLOPE = 7

# The most calls for one series, and the most nodes of a grid without one.
_MOST_SERIES_CALLS, _MOST_DIRECT_NODES = 2**17, 2**15

# A function that returns models is interpolated through their density matrices, up to this dimension.
_LARGEST_INTERPOLATED = 64

# A batch of models holds about so many numbers.
_BATCH_ENTRIES = 2**20

# An information matrix that the user gives is taken to be exact to this share.
_INFORMATION_ERROR = 1e-12


class Scores(NamedTuple):
    """At N nodes: the `amplitudes` V (N, p, M), their `purities` t (N, M), and the norms (N, p) of their `errors`.

    For the SLD bound any real V with the right Fisher matrix will do, and so M is at most p.
    """

    amplitudes: Array
    purities: Array
    errors: Array

    @property
    def information(self) -> Array:
        """J (N, p, p)."""
        rows = real_view(self.amplitudes)
        return rows @ rows.mT

    def with_classical(self, amplitudes: Array) -> "Scores":
        """With further real `amplitudes` (N, p, .), whose observables commute."""
        purities = np.pad(self.purities, [(0, 0), (0, amplitudes.shape[2])])
        return Scores(np.concatenate([self.amplitudes, amplitudes], axis=2), purities, self.errors)

    def repeated(self, copies: Array | float) -> "Scores":
        """For so many `copies`, which may differ from node to node."""
        roots = np.sqrt(np.reshape(copies, (-1, 1)))
        return Scores(self.amplitudes * roots[..., None], self.purities, self.errors * roots)

    def holevo_costs(self, jacobians: Array, tol: float) -> tuple[Array, Array]:
        """The ends (N,) of the Holevo bound for the `jacobians` G (N, K, p). J must be invertible."""
        rows = real_view(self.amplitudes.astype(complex))
        whitening = np.linalg.inv(triangular_factor(rows.mT).mT)
        targets = jacobians @ whitening.mT
        if targets.shape[1] > targets.shape[2]:
            targets = triangular_factor(targets)
        sld_costs = squared_norm(flatten(targets))
        ends, is_posed = np.zeros((2, len(rows))), sld_costs > 0
        if is_posed.any():
            amplitudes = (whitening @ rows)[is_posed].view(complex)
            targets = targets[is_posed] / np.sqrt(sld_costs[is_posed, None, None])
            bracket = holevo.solve(HolevoProblem(amplitudes, self.purities[is_posed], targets), tol)
            ends[:, is_posed] = bracket.lower, bracket.upper
        return sld_costs * ends[0], sld_costs * ends[1]


def check_local(local: str, source: Any, tol: float | None) -> None:
    if local not in get_args(Local):
        raise ModelError(f"local is {local!r}, but must be one of {list(get_args(Local))}.")
    if local == "holevo" and not isinstance(source, Family):
        raise ModelError('local="holevo" needs a Family, because the Fisher information does not fix the Holevo bound.')
    if tol is not None:
        as_between(tol, "tol", 0, 1)


class LocalModels:
    """Those of a `study` under its `prior`, for results to this `tol` on about so many `nodes` in all.

    Unless a bound `feels_prior`, even a score that is tiny beside the prior's own information needs all its digits.
    """

    def __init__(self, study: Study, prior: ProductPrior, tol: float, nodes: float, feels_prior: bool = True) -> None:
        self._study, self._prior = study, prior
        self._least_sizes = np.array([feels_prior * _NO_SCORE / axis.prior.spread for axis in prior.axes])
        self._series: Interpolation | None = None
        self._latest: dict[tuple[str | bytes, ...], Scores] = {}
        self._atol, self._entries = 0.0, len(study.names) ** 2
        if study.states is not None:
            self._series = self._accurate_series(tol, nodes)

    @property
    def most_nodes(self) -> float:
        """How many one grid can afford."""
        return _MOST_DIRECT_NODES if self._study.states is not None and self._series is None else math.inf

    def batches(self, grid: Grid) -> Iterator[tuple[Array, AnyModel]]:
        """The numbers of some nodes that have weight and the models there, until all such nodes are done."""
        return self._batches(grid, self._series)

    def scores(self, grid: Grid, local: Local) -> Scores:
        """At every node. One without weight takes those of the heaviest."""
        # A trial space can grow on the two grids that it has, so the scores on those are kept.
        key = (local, *(line.tobytes() for line in grid.lines))
        if key not in self._latest:
            self._latest = dict([*list(self._latest.items())[-1:], (key, self._new_scores(grid, local))])
        return self._latest[key]

    def _new_scores(self, grid: Grid, local: Local) -> Scores:
        weights = grid.weights
        has_weight = weights > NEGLIGIBLE_WEIGHT
        if self._study.states is None:
            parts = [self._given_scores(grid.nodes[has_weight])]
        else:
            parts = [self._scores_of(model, local, grid, numbers) for numbers, model in self.batches(grid)]
        width = max(part.purities.shape[1] for part in parts)
        parts = [part.with_classical(np.zeros((*part.errors.shape, width - part.purities.shape[1]))) for part in parts]
        places = np.cumsum(has_weight) - 1
        places[~has_weight] = places[weights.argmax()]
        return Scores(*(np.concatenate(arrays)[places] for arrays in zip(*parts, strict=True)))

    def _batches(self, grid: Grid, series: Interpolation | None) -> Iterator[tuple[Array, AnyModel]]:
        nodes, has_weight = grid.nodes, grid.weights > NEGLIGIBLE_WEIGHT
        slab = math.prod(grid.shape[1:])
        step = max(_BATCH_ENTRIES // (slab * self._entries * (1 + len(grid.lines))), 1)
        for start in range(0, grid.shape[0], step):
            inside = np.flatnonzero(has_weight[start * slab : (start + step) * slab])
            numbers, lines = start * slab + inside, [grid.lines[0][start : start + step], *grid.lines[1:]]
            if not inside.size:
                continue
            if series is None:
                yield numbers, self._exact(nodes[numbers])
                continue
            try:
                model = self._interpolated(series, lines, inside)
            except ModelError:  # the family itself says whether it has no state there
                model = self._exact(nodes[numbers])
            yield numbers, model

    def _exact(self, u: Array) -> AnyModel:
        study, prior = self._study, self._prior
        if study.states is not None:
            return study.in_domain(study.states.model, prior.parameters(u)).reparametrize(prior.jacobian(u))
        # These outcomes, in pairs of opposite slopes, have the given information.
        V = self._given_scores(u).amplitudes
        outcomes = 2 * V.shape[2]
        slopes = np.concatenate([V, -V], axis=2) / (2 * outcomes) ** 0.5
        return Model.from_probabilities(np.full((len(u), outcomes), 1 / outcomes), slopes, atol=_INFORMATION_ERROR)

    def _interpolated(self, series: Interpolation, lines: list[Array], chosen: Array) -> AnyModel:
        assert self._study.states is not None
        output = self._study.states.source.output
        states, slopes = (part[chosen] for part in series.jets(lines))
        errors = np.broadcast_to([series.errors, *series.slope_errors], (len(states), 1 + len(lines), *series.shape))
        units = output.units(states)
        natural = np.abs(units.natural(errors, np.arange(len(states))))
        state_errors, *slope_errors = map(units.for_model, natural.swapaxes(0, 1))
        slopes, traceless_errors = output.traceless(states, slopes, np.stack(slope_errors, axis=1))
        declared = Errors(self._atol, state_entries=state_errors, derivative_entries=traceless_errors)
        return output.model(states, slopes, len(series.shape), None, declared)

    def _accurate_series(self, tol: float, nodes: float) -> Interpolation | None:
        study, prior = self._study, self._prior
        assert study.states is not None
        source, origin = study.states.source, study.states.origin

        def sample(u: Array) -> Array:
            values = source.values(source.arguments.points(origin, prior.parameters(u)))
            self._atol = max(self._atol, *(value.atol for value in values if isinstance(value, Value)), 0)
            return np.array(
                [value.array if isinstance(value, Value) else require_matrices(value).rho for value in values]
            )

        first = source.value(origin)
        self._entries = first.array.size if isinstance(first, Value) else state_of(first).modes.gains.size
        if not isinstance(first, Value):
            if not isinstance(first, Model) or first.dimension > _LARGEST_INTERPOLATED:
                return None
            self._atol = float(state_of(first).precision.state.max())
        has_slopes = source.derivative is not None or not isinstance(first, Value)
        direct_calls = nodes * (2 if has_slopes else 1 + _CALLS_PER_SLOPE * len(prior.axes))
        ranges = np.array([axis.prior.edges[[0, -1]] for axis in prior.axes])
        most_calls = min(direct_calls, _MOST_SERIES_CALLS)
        for precision in _SERIES_PRECISIONS:
            try:
                with np.errstate(all="ignore"):
                    series = Interpolation.of(sample, ranges, generic_point(prior), precision, most_calls)
            except (ValueError, ArithmeticError):  # the box reaches far into the tails, where there need be no state
                return None
            if series is None or self._is_accurate(series, tol):
                return series
        return None

    def _is_accurate(self, series: Interpolation, tol: float) -> bool:
        """Whether the scores keep their digits."""
        grid = Grid.of([axis.rule(_TRIAL_ORDER) for axis in self._prior.axes])
        for _, model in self._batches(grid, series):
            errors, sizes = _score_errors(model), norm(state_of(model).modes.amplitudes)
            if _changes_rank(model).any() or (errors > _SCORE_SHARE * tol * sizes + tol * self._least_sizes).any():
                return False
        return True

    def _scores_of(self, model: AnyModel, local: Local, grid: Grid, numbers: Array) -> Scores:
        if (changes := _changes_rank(model)).any():
            (point,) = self._prior.parameters(grid.nodes[None, numbers[changes.argmax()]])
            raise ModelError(
                f"The state changes its rank at {self._study.place(point)}, where the prior has weight, so its "
                "information is infinite there. personick_bound and the other bounds from the moments take that."
            )
        modes = state_of(model).modes
        if local == "holevo":
            return Scores(modes.amplitudes.astype(complex), 1 - modes.mixedness, _score_errors(model))
        V = triangular_factor(real_view(modes.amplitudes).mT).mT
        return Scores(V, np.zeros((len(V), V.shape[2])), _score_errors(model))

    def _given_scores(self, u: Array) -> Scores:
        """From the information that the user gave."""
        x = self._prior.parameters(u)
        J = self._study.information(x)
        # At unit diagonal, the tests and the rank do not depend on the parameters' units.
        scales = np.sqrt(np.abs(J.diagonal(axis1=1, axis2=2))) + np.finfo(float).tiny ** 0.25
        correlations = J / (scales[:, None] * scales[..., None])
        values, vectors = np.linalg.eigh(correlations)
        defects = np.maximum(np.abs(correlations - correlations.mT).max((1, 2)), -values[:, 0])
        if defects.max() > LARGEST_DEFECT:
            place = self._study.place(x[defects.argmax()])
            raise ModelError(f"The information at {place} is not a symmetric matrix without negative eigenvalues.")
        roots = np.sqrt(values * (values > 4 * J.shape[1] * EPS))
        V = self._prior.jacobian(u).mT @ (scales[..., None] * vectors * roots[:, None])
        return Scores(V, np.zeros_like(roots), EPS * norm(V))


def _score_errors(model: AnyModel) -> Array:
    """(N, p): the norms of the scores' errors, with those that the errors of the levels amount to."""
    metric = sld_metric(state_of(model))
    of_levels = norm(metric.scores * metric.per_score(metric.rises)[:, None]) / 2
    sizes, tails = norm(metric.scores), metric.kernel.tails
    # What a tail could hold is orthogonal to the scores, and so adds in quadrature.
    return metric.error_norms(sizes) + of_levels + tails**2 * reciprocal(sizes + tails)


def _changes_rank(model: AnyModel) -> Array:
    kernel = state_of(model).kernel
    return anywhere(norm(kernel.poles) > kernel.limits, 1)
