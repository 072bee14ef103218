"""The optimal biased bound for several parameters: trial spaces that grow until the bracket closes.

`trial_space` states the two problems. Their best functions are found on one Gauss rule and evaluated again on a finer
one, and the change counts as the error of the quadrature.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, norm
from holevo_sdp.bayes.joint import biased_holevo, biased_sld
from holevo_sdp.bayes.joint.grid import MAX_ORDER, Grid
from holevo_sdp.bayes.joint.models import Local, LocalModels, Scores
from holevo_sdp.bayes.joint.prior import ProductPrior
from holevo_sdp.bayes.joint.study import Study
from holevo_sdp.bayes.joint.trial_space import TrialSpace
from holevo_sdp.bayes.result import BayesBound, bayes_bound
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SOLVER_SHARE
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.models.inputs import as_finite_real
from holevo_sdp.progress import tracked
from holevo_sdp.threads import one_thread

_METHOD = "primal and dual polynomials, widened by an estimate of the quadrature error"

_MAX_PARAMETERS, _MAX_NODES = 4, 2**19

# The default tolerances: of the SLD version, and of the Holevo version for two parameters and for more.
_SLD_TOLERANCE, _HOLEVO_TOLERANCES = 1e-6, (1e-4, 1e-2)

# A space has at least so many functions on each axis, and the next one has this many times as many.
_LEAST_SIZE, _GROWTH = 3, 1.3

# A rule that is too coarse for its space gets this many times the nodes on each axis.
_NODE_GROWTH = 1.7

# The growth ends if so many spaces in a row have not halved the bracket, as happens where J is singular.
_PATIENCE = 3

# An unbounded or periodic axis has no boundary layer, and starts with so many.
_SIZE_WITHOUT_LAYER = 7

# The mean information that sets the first sizes comes from a rule of this order.
_ROUGH_ORDER = 3

# The information is raised by the first number, in units of 1 / spread^2, and by the second share of its own diagonal.
# It can then be inverted even where it is singular. What that takes from the bound is added to the upper end.
_LEAST_INFORMATION, _INFORMATION_SHARE = 1e-10, 1e-13

# The Holevo bound is taken to feel errors of the scores at most this much more than the SLD bound does.
_OTHER_OPTIMA = 4


class _Design(NamedTuple):
    """On each axis: the `stretches` of its coordinate, the `sizes` of the space, and the least `orders` of its rule."""

    stretches: Array
    sizes: Array
    least_orders: Array

    def orders(self, local: Local) -> tuple[list[int], list[int]]:
        """Those of the rule to solve on and of the one to check on. The Holevo bound has kinks, and needs more."""
        extra = 2 + 2 * self.stretches
        first = np.maximum((2 if local == "holevo" else 1) * self.sizes + extra, self.least_orders)
        second = 3 * first // 2 + 1 if local == "holevo" else first + np.maximum(3, first // 8)
        return first.tolist(), second.tolist()

    def larger(self, local: Local, needs_nodes: bool) -> list["_Design"]:
        """The next ones to try, of which the first that fits will be taken."""
        finer = self._replace(least_orders=np.round(_NODE_GROWTH * np.array(self.orders(local)[0])).astype(int))
        steps = np.maximum(np.round((_GROWTH - 1) * self.sizes).astype(int), 1), 1 + self.sizes // 12
        return [finer] * needs_nodes + [self._replace(sizes=self.sizes + step) for step in steps]

    def fits(self, local: Local, count: int, most_nodes: float, share: float = 1) -> bool:
        orders = self.orders(local)[1]
        unknowns = count * len(self.sizes) * math.prod(self.sizes.tolist())
        is_solvable = local == "sld" or unknowns <= share * biased_sld.MAX_DENSE
        return is_solvable and math.prod(orders) <= most_nodes and max(orders) <= MAX_ORDER


class _Trial(NamedTuple):
    """The `lower` and `upper` value with the quadrature's error, the `shift` by the model's errors, and the best m.

    It `needs_nodes` more than functions if that error is most of its width.
    """

    lower: float
    upper: float
    shift: float
    variance: float
    space: TrialSpace
    mean: Array
    needs_nodes: bool


@dataclass(frozen=True)
class _Bias:
    """m - f as a function of the parameters, for the `trials` of each number of copies."""

    study: Study
    prior: ProductPrior
    trials: list[_Trial]

    def __call__(self, *values: ArrayLike) -> Array:
        study = self.study
        if len(values) != len(parameters := study.arguments.parameters if study.arguments else study.names):
            raise ModelError(f"bias takes the parameters {list(parameters)}, in that order.")
        if study.arguments:
            x = study.arguments.coordinates(dict(zip(parameters, values, strict=True)))
        else:
            x = np.stack(np.broadcast_arrays(*(as_finite_real(value, "A parameter").values for value in values)), -1)
        rows = x.reshape(-1, x.shape[-1])
        u, f = self.prior.variables(rows), study.root @ study.wanted(rows).T
        biases = [np.linalg.pinv(study.root) @ (trial.space.mean_at(trial.mean, u) - f) for trial in self.trials]
        return np.array(biases).mT.reshape(*study.shape, *x.shape[:-1], -1)


@one_thread()
def optimal_biased(study: Study, local: Local, tol: float | None) -> BayesBound:
    prior = study.density("optimal_biased_bound")
    if len(prior.axes) > _MAX_PARAMETERS:
        raise TooLargeError(
            f"The optimal biased bound takes up to {_MAX_PARAMETERS} parameters, not {len(prior.axes)}. "
            "van_trees_bound and personick_bound take more."
        )
    if len(study.root) == 1:
        local = "sld"  # one quantity has nothing to be incompatible with
    if tol is None:
        tol = _SLD_TOLERANCE if local == "sld" else _HOLEVO_TOLERANCES[len(prior.axes) > 2]

    models, least_orders = LocalModels(study, prior, tol, _MAX_NODES), study.orders(prior, tol)
    rough = Grid.of([axis.rule(_ROUGH_ORDER) for axis in prior.axes])
    mean_information = np.tensordot(rough.weights, _floored(models.scores(rough, "sld"), prior)[0].information, 1)
    trials = []
    for copies in tracked(study.copies.tolist(), "Optimal biased", "value"):
        design = _first_design(prior, copies * mean_information, least_orders, local, tol)
        trials.append(_closed(_Problem(study, prior, models, local, copies, tol), design))

    lower, upper, shifts, variances = np.array([trial[:4] for trial in trials]).T
    # However little information there is, a constant estimate costs no more than the variance.
    ceiling = np.maximum(variances * (1 + tol / 10), lower)
    upper = np.minimum(upper, ceiling)
    widened = Ends(lower - shifts, np.minimum(upper + shifts, ceiling))
    extras: dict[str, Any] = {
        "method": _METHOD,
        "tol": tol,
        "widest": np.inf,
        "bias": _Bias(study.without_source(), prior, trials),
    }
    name = "Optimal biased" if local == "sld" else "Holevo optimal biased"
    return bayes_bound(name, study.shape, Ends(lower, upper), widened, variance=variances.max(), **extras)


class _Problem(NamedTuple):
    study: Study
    prior: ProductPrior
    models: LocalModels
    local: Local
    copies: float
    tol: float


def _first_design(prior: ProductPrior, information: Array, least_orders: Array, local: Local, tol: float) -> _Design:
    """The bias has layers at the ends, as thin as the local error. Each stretch resolves them with its own size."""
    layers = np.sqrt(np.linalg.inv(information).diagonal())
    stretches, sizes = np.zeros(len(layers), int), np.full(len(layers), float(_SIZE_WITHOUT_LAYER))
    for index, (axis, layer) in enumerate(zip(prior.axes, layers, strict=True)):
        if axis.is_bounded and not axis.is_periodic:
            ratio = np.ptp(axis.prior.edges) / layer
            needed = np.array([5 + 2 * ratio**0.5, 2 + 6.3 * ratio**0.25, 10.5 * ratio ** (1 / 6)])
            # A stretch costs further nodes, which matters unless a dense solve takes the time.
            stretches[index] = (needed + 3 * np.arange(3) * (local == "sld")).argmin()
            sizes[index] = needed[stretches[index]]
    # Those sizes are for six digits.
    sizes *= max(math.log10(tol) / -6, 0.6)
    return _Design(stretches, np.maximum(sizes.astype(int), _LEAST_SIZE), least_orders)


def _closed(problem: _Problem, design: _Design) -> _Trial:
    """The best of each end, over spaces that grow from this `design` for as long as that is needed and helps."""
    local, count, most_nodes = problem.local, len(problem.study.root), min(problem.models.most_nodes, _MAX_NODES)
    # A dense solve of the largest size takes eight times as long as one of half that, which is often enough.
    while not design.fits(local, count, most_nodes, share=0.5 if design.sizes.max() > _LEAST_SIZE else 1):
        if design.sizes.max() <= _LEAST_SIZE and not design.stretches.any() and not design.least_orders.any():
            raise TooLargeError(f"The optimal biased bound of {count} wanted quantities is too large to solve.")
        design = _smaller(design)
    best = trial = _trial(problem, design)
    widths = [np.inf] * _PATIENCE + [best.upper - best.lower]
    while widths[-1] > SOLVER_SHARE * problem.tol * (best.lower + _LEAST_INFORMATION * best.variance):
        if widths[-1] > widths[-1 - _PATIENCE] / 2:
            break
        grown = design.larger(local, trial.needs_nodes)
        if not (fitting := [larger for larger in grown if larger.fits(local, count, most_nodes)]):
            break
        design = fitting[0]
        trial = _trial(problem, design)
        # A finer rule can show that an earlier one had missed something, and then overrules it.
        agrees = best.lower <= trial.upper and trial.lower <= best.upper
        lower = max(best.lower, trial.lower) if agrees else trial.lower
        best = (best if agrees and best.upper < trial.upper else trial)._replace(lower=lower)
        widths.append(best.upper - best.lower)
    return best


def _smaller(design: _Design) -> _Design:
    stretches, sizes, least_orders = design
    if (least_orders > 2 * sizes).any():
        return design._replace(least_orders=np.minimum(least_orders, least_orders.max() - 1))
    if sizes.max() > _LEAST_SIZE:
        return design._replace(sizes=np.minimum(sizes, sizes.max() - 1))
    return _Design(np.maximum(stretches - 1, 0), sizes, np.zeros_like(least_orders))


def _trial(problem: _Problem, design: _Design) -> _Trial:
    _, prior, _, local, _, tol = problem
    orders, finer_orders = design.orders(local)
    axes = list(zip(prior.axes, design.stretches.tolist(), design.sizes.tolist(), finer_orders, strict=True))
    functions = [axis.functions(order, stretch) for axis, stretch, _, order in axes]
    # Sines and cosines come in pairs.
    space = TrialSpace(functions, [size | axis.is_periodic for axis, _, size, _ in axes], orders)

    fields = _Fields.of(problem, space.grid, mean=None)
    Z, m = biased_sld.best_functions(space, fields.f, fields.scores.information, tol)
    if local == "holevo" and Z.any():
        Z, m = biased_holevo.best_functions(space, fields.f, fields.scores, Z, tol)
    first = _values(problem, space, fields, Z, m)
    finer = space.on_rules(finer_orders)
    finer_fields = _Fields.of(problem, finer.grid, fields.mean)
    second = _values(problem, finer, finer_fields, Z, m)

    flux, scores = np.moveaxis(finer.flux(Z), -1, 0), finer_fields.scores
    sizes, errors = norm(flux @ scores.amplitudes), np.vecdot(np.abs(flux), scores.errors[:, None])
    shift = float(np.vdot(errors, 2 * sizes + errors)) * (_OTHER_OPTIMA if local == "holevo" else 1)
    # The primal's own flux is Dm J^-1, and the bound falls by its square times whatever information was added.
    own_flux = np.linalg.solve(scores.information, finer.slopes(m).T)
    taken = 2 * float(np.vdot(own_flux**2, finer_fields.floors[..., None].repeat(len(m), axis=2)))
    # Beside a singular end the error falls only as 1 / order, and is then this multiple of the change.
    slowness = max(order / (finer_order - order) for order, finer_order in zip(orders, finer_orders, strict=True))
    lower_change, upper_change = slowness * np.abs(second - first)
    variance = float((finer_fields.f**2).sum())
    # The constant is the first trial function, and the mean of f goes back into it.
    mean = m + space.fit(np.outer(fields.mean, np.sqrt(space.grid.weights)))
    lower, upper = second[0] - lower_change, second[1] + upper_change + taken
    needs_nodes = local == "sld" and lower_change + upper_change > second[1] - second[0]
    return _Trial(lower, upper, shift, variance, space, mean, bool(needs_nodes))


class _Fields(NamedTuple):
    """On one grid: the weighted `f` less its `mean`, the copies' `scores`, and the `floors` (N, p) in those."""

    f: Array
    mean: Array
    scores: Scores
    floors: Array

    @classmethod
    def of(cls, problem: _Problem, grid: Grid, mean: Array | None) -> "_Fields":
        study, prior, models, local, copies, _ = problem
        x, weights = prior.parameters(grid.nodes), grid.weights
        f = study.wanted_where_weighted(x, weights) @ study.root.T
        mean = weights @ f if mean is None else mean
        study.require_variance(f - mean, weights)
        return cls((f - mean).T * np.sqrt(weights), mean, *_floored(models.scores(grid, local).repeated(copies), prior))


def _floored(scores: Scores, prior: ProductPrior) -> tuple[Scores, Array]:
    """With a little classical information on each axis, and how much that is."""
    spreads = np.array([axis.prior.spread for axis in prior.axes])
    floors = _LEAST_INFORMATION / spreads**2 + _INFORMATION_SHARE * norm(scores.amplitudes) ** 2
    return scores.with_classical(np.sqrt(floors)[..., None] * np.eye(len(spreads))), floors


def _values(problem: _Problem, space: TrialSpace, fields: _Fields, Z: Array, m: Array) -> Array:
    """The dual value of Z and the primal value of m, on the rule of this `space`."""
    d, flux, slopes, scores = space.divergence(Z), space.flux(Z), space.slopes(m), fields.scores
    dual = -float(np.vdot(d, d + 2 * space.expansion(fields.f)))
    primal = float(((space.mean(m) - fields.f) ** 2).sum())
    if problem.local == "holevo" and Z.any():
        # The dual value is at least a half of this first term, and the barrier costs a small share of that.
        mu = problem.tol * abs(dual) / 200
        flux_cost = biased_holevo.flux_cost(flux, scores, space.grid.weights, mu)
        return np.array([dual - flux_cost, primal + biased_holevo.slope_cost(slopes, scores, problem.tol)])
    flux_cost = float(np.linalg.norm(np.moveaxis(flux, -1, 0) @ scores.amplitudes) ** 2)
    return np.array([dual - flux_cost, primal + np.vdot(slopes.T, np.linalg.solve(scores.information, slopes.T))])
