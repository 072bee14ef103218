"""What a user asks over a prior of several parameters, read and checked once."""

import copy
import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.bayes.joint.grid import MAX_NODES, NEGLIGIBLE_WEIGHT, Grid, Integrals, Settled, settled
from holevo_sdp.bayes.joint.prior import (
    Angle,
    DiscretePrior,
    JointPriorLike,
    ProductPrior,
    default_names,
    is_of_one_parameter,
    read_joint_prior,
)
from holevo_sdp.bayes.path import States
from holevo_sdp.bayes.prior import Prior, read_prior
from holevo_sdp.bayes.setting import read_copies, read_numbers
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.geometry.target import Weight, make_target
from holevo_sdp.mesh import Result
from holevo_sdp.models.families.arguments import Arguments
from holevo_sdp.models.families.family import Family, source_of
from holevo_sdp.models.names import Interest

Function: TypeAlias = Callable[..., Any]
SourceLike: TypeAlias = Family | Function | ArrayLike
Value = TypeVar("Value")

# More parameters could not have three nodes each.
_MAX_PARAMETERS = int(math.log(MAX_NODES, 3))

# The domain is checked this share of the range inside its ends, and where an unbounded tail has this mass left.
_INSIDE, _TAIL_MASS = 1e-6, 1e-12

# If nodes below the first share of the heaviest one hold the second share of the variance, that does not converge.
_FAR_TAIL, _HEAVY_TAIL = 1e-8, 1e-3

# Each axis is scanned on so many nodes, and on four times as many if that does not resolve it.
_SCAN_ORDER = 32

# The scans run through this quantile of the other axes, because a state is often simpler at the centre.
_GENERIC_QUANTILE = 0.6180339887

# Values at the two ends of an angle may differ by this share of the largest.
_PERIODIC = 1e-6


class Asked(NamedTuple):
    """The arguments that the calls over a prior share, as they were given."""

    source: SourceLike
    prior: JointPriorLike
    copies: ArrayLike = 1
    weight: Weight = None
    interest: Interest = None
    target: Function | None = None


class Rule(NamedTuple):
    """Parameter values `x` (N, p) and their `weights`."""

    x: Array
    weights: Array


class Study:
    """The parameters' `names` and `prior`, the `copies` (C,) and their `shape`, and the `root` (K', K) of the weight.

    `states` are those of a family, and None if the source is the information. `offset` is the target at the centre.
    """

    def __init__(self, asked: Asked) -> None:
        source, self._target = asked.source, asked.target
        if self._target is not None and not callable(self._target):
            raise ModelError(f"target must be a function of the parameters, but is {type(self._target).__name__}.")
        if self._target is not None and asked.interest is not None:
            raise ModelError("Give interest or target, not both. The target's values are the wanted quantities.")
        self.source = source
        self.copies, self.shape = read_copies(asked.copies)
        self.arguments = _arguments_of(source)
        self.names = self.arguments.names if self.arguments else default_names(asked.prior, _matrix_order(source))
        self.prior = read_joint_prior(asked.prior, self.names)
        if len(self.names) > _MAX_PARAMETERS and not isinstance(self.prior, DiscretePrior):
            raise TooLargeError(
                f"A prior of {len(self.names)} parameters is too large to integrate; the limit is {_MAX_PARAMETERS}. "
                "Make some of them settings, or give the prior as hs.bayes.Samples."
            )

        jacobian = None
        if self._target is not None:
            self.offset = self._target_values(self.prior.centre[None])[0]
            jacobian = np.zeros((len(self.offset), len(self.names)))
        target = make_target(self.names, (), asked.weight, asked.interest, jacobian)
        self.selection, self.root = target.jacobian[0], target.root[0]
        if self._target is None:
            self.offset = self.selection @ self.prior.centre

        self.states = self._states_of(source) if isinstance(source, Family) else None
        if not isinstance(self.prior, DiscretePrior):
            self._check_domain(self.prior)
            self._check_periods(self.prior)

    @property
    def has_target(self) -> bool:
        return self._target is not None

    def without_source(self) -> "Study":
        """For a result that needs only the wanted quantities, and can then be saved whatever the family is."""
        study = copy.copy(self)
        study.source, study.states = 0, None
        return study

    def density(self, call: str) -> ProductPrior:
        """The prior, for a `call` that needs it to have a density."""
        if isinstance(self.prior, DiscretePrior):
            raise ModelError(
                f"{call} needs a prior with a density. Samples serve personick_bound, holevo_bound, "
                "nagaoka_hayashi_bound, least_risk and mmse."
            )
        for name, axis in zip(self.names, self.prior.axes, strict=True):
            if axis.has_gap:
                raise ModelError(
                    f"The prior of {name!r} is zero on a stretch inside its range, which {call} cannot take here. "
                    "Treat each piece of it by itself."
                )
        return self.prior

    def wanted(self, x: Array) -> Array:
        """The wanted quantities (N, K), less their `offset`, whose square would otherwise swamp the errors."""
        values = x @ self.selection.T if self._target is None else self._target_values(x)
        if values.shape[1:] != self.offset.shape:
            raise ModelError("target must return as many numbers at every point.")
        return values - self.offset

    def wanted_where_weighted(self, x: Array, weights: Array) -> Array:
        """The same, with 0 at the nodes without weight, where the target need not be defined."""
        values = np.zeros((len(x), len(self.offset)))
        values[weights > NEGLIGIBLE_WEIGHT] = self.wanted(x[weights > NEGLIGIBLE_WEIGHT])
        return values

    def require_variance(self, centred: Array, weights: Array) -> None:
        """Refuse tails in which the variance of these weighted quantities (N, K') does not converge."""
        if isinstance(self.prior, DiscretePrior) or all(axis.is_bounded for axis in self.prior.axes):
            return
        variances = weights * (centred**2).sum(1)
        if variances[weights < _FAR_TAIL * weights.max()].sum() > _HEAVY_TAIL * variances.sum():
            raise ModelError("The prior's tails are too heavy: the target has no finite variance under it.")

    def information(self, x: Array) -> Array:
        """(N, p, p), if that is the source."""
        count = len(self.names)
        if not callable(self.source):
            return np.broadcast_to(np.array(self.source, float), (len(x), count, count))
        matrices = self.calls(self.source, "The information", x)
        if matrices[0].size != count**2 or (count > 1 and matrices.ndim != 3):
            raise ModelError(
                f"The information has shape {matrices.shape[1:]}, but {count} parameters need {(count,) * 2}."
            )
        return matrices.reshape(len(x), count, count)

    def calls(self, function: Function, label: str, x: Array) -> Array:
        """The user's `function` at each row of `x`. It takes the parameters in their order, and a vector as one."""
        if self.arguments is None or self.arguments.parameters == self.names:
            rows = x.tolist()
        else:
            rows = [point.values() for point in self.arguments.points({}, x)]
        try:
            returned = [function(*row) for row in rows]
        except TypeError as error:
            parameters = self.arguments.parameters if self.arguments else self.names
            raise ModelError(
                f"{label} raised {error!r}. It is called with {list(parameters)}, in that order."
            ) from error
        try:
            values = np.array(returned)
        except ValueError as error:
            raise ModelError(f"{label} must return as many numbers at every point.") from error
        if values.dtype.kind not in "biuf":
            raise ModelError(f"{label} must return real numbers.")
        if not (is_finite := np.isfinite(values).reshape(len(x), -1).all(1)).all():
            raise ModelError(
                f"{label} is not finite at {self.place(x[is_finite.argmin()])}, where the prior has weight."
            )
        return values.astype(float)

    def in_domain(self, evaluate: Callable[[Array], Value], x: Array) -> Value:
        """evaluate(x). If the family fails at one of those points, the error says at which."""
        try:
            return evaluate(x)
        except (ValueError, ArithmeticError):
            for point in x if self.states else ():
                self._require_state(point)
            raise

    def place(self, point: Array) -> str:
        return ", ".join(f"{name}={value:.6g}" for name, value in zip(self.names, point, strict=True))

    def integrated(
        self, integrate: Callable[[Rule], Integrals[Result]], tol: float, most_nodes: float = MAX_NODES
    ) -> Settled[Result]:
        """The integrals on a rule that is fine enough. Samples are their own rule, and so have no error."""
        prior = self.prior
        if isinstance(prior, DiscretePrior):
            result, values, *_ = integrate(Rule(prior.points, prior.weights))
            return Settled(result, np.zeros(len(values)))

        def on_grid(grid: Grid) -> Integrals[Result]:
            has_weight = grid.weights > NEGLIGIBLE_WEIGHT
            return integrate(Rule(prior.parameters(grid.nodes[has_weight]), grid.weights[has_weight]))

        # A user's target may have kinks, or vanish on every line that was scanned.
        return settled(prior.axes, self.orders(prior, tol), on_grid, tol, most_nodes, has_kinks=self.has_target)

    def orders(self, prior: ProductPrior, tol: float) -> Array:
        """(p,): those of the first Gauss rule, from a scan of the state and the target along each axis.

        Without it, two coarse rules that both miss a narrow feature would agree.
        """
        orders = []
        for index, axis in enumerate(prior.axes):
            for order in (_SCAN_ORDER, 4 * _SCAN_ORDER):
                functions = axis.functions(order, stretch=0)
                line, weights = functions.rule(order)
                has_weight = weights > _TAIL_MASS
                u = np.tile(generic_point(prior), (int(has_weight.sum()), 1))
                u[:, index] = line[has_weight]
                values = self._signatures(prior.parameters(u))
                values = np.sqrt(weights[has_weight]) * (values - np.vecdot(values, weights[has_weight])[:, None])
                sizes = np.abs(values @ functions.orthonormal(order, order)[has_weight]).max(0)
                # The tails that are left out add their own root to every coefficient.
                degree = np.flatnonzero(sizes > max(tol, 100 * _TAIL_MASS**0.5)).max(initial=0)
                if degree < 0.75 * order:
                    break
            # A rule for polynomials is exact to twice its order, and one for waves only to that order.
            orders.append(degree + 2 if axis.is_periodic else degree // 2 + 2)
        return np.array(orders)

    def _signatures(self, x: Array) -> Array:
        """A few numbers of size 1 for each point, (., N), which are as smooth as the state and the target."""
        wanted = self.wanted(x).T
        wanted = wanted / (np.abs(wanted).max(1, keepdims=True) + np.finfo(float).tiny)
        if self.states is None:
            diagonals = np.abs(self.information(x).diagonal(axis1=1, axis2=2)).T
            typical = np.median(diagonals, axis=1, keepdims=True) + _FAR_TAIL * diagonals.max(1, keepdims=True)
            return np.vstack([diagonals * reciprocal(diagonals + typical), wanted])
        return np.vstack([self.in_domain(self.states.signatures, x), wanted])

    def _target_values(self, x: Array) -> Array:
        assert self._target is not None
        values = self.calls(self._target, "target", x)
        if values.ndim > 2 or values.size == 0:
            raise ModelError(f"target returns the shape {values.shape[1:]}, but must return a number or a vector.")
        return values.reshape(len(x), -1)

    def _states_of(self, family: Family) -> States:
        source = source_of(family)
        origin = source.arguments.point_from(self.prior.centre)
        moving = source.for_moving(origin)
        if moving.arguments.names != self.names:
            raise ModelError(
                f"The function returns a model with the parameters {list(moving.arguments.names)}, but the prior is "
                f"for {list(self.names)}. Name the model's parameters when you make the family: Family(f, [...])."
            )
        return States(moving, origin)

    def _require_state(self, point: Array) -> None:
        assert self.states is not None
        try:
            with np.errstate(all="ignore"):
                self.states.checked(point[None])
        except (ValueError, ArithmeticError) as error:
            raise ModelError(
                f"The prior has weight at {self.place(point)}, where the family gives no state: {error} Narrow the "
                "prior, or cut its tails as stats.truncnorm does."
            ) from error

    def _check_domain(self, prior: ProductPrior) -> None:
        """At the corners, which no node reaches. An unbounded axis is followed by itself into each tail."""
        if self.states is None:
            return
        centre = [axis.prior.centre for axis in prior.axes]
        ends = []
        for axis in prior.axes:
            low, high = axis.prior.edges[[0, -1]]
            inside = np.array([low, high]) + _INSIDE * (high - low) * np.array([1, -1])
            ends.append(inside if axis.is_bounded else axis.prior.quantiles(np.array([_TAIL_MASS, -_TAIL_MASS])))
        corners = zip(prior.axes, ends, centre, strict=True)
        points = list(product(*(pair if axis.is_bounded else [middle] for axis, pair, middle in corners)))
        for index, axis in enumerate(prior.axes):
            if not axis.is_bounded:
                points += [(*centre[:index], end, *centre[index + 1 :]) for end in ends[index]]
        with np.errstate(all="ignore"):
            self.in_domain(self.states.checked, prior.parameters(np.array(points)))

    def _check_periods(self, prior: ProductPrior) -> None:
        for index, axis in enumerate(prior.axes):
            if axis.is_periodic:
                u = np.tile(generic_point(prior), (4, 1))
                u[:, index] = -1, 1, -0.3, 0.4  # the last two show how large the target is
                values = self._signatures(prior.parameters(u))
                if np.abs(values[:, 0] - values[:, 1]).max() > _PERIODIC:
                    raise ModelError(
                        f"The prior of {self.names[index]!r} is an Angle, but the state or a wanted quantity differs "
                        "at its two ends. Estimate its cosine and sine with `target`, or give the prior as (a, b)."
                    )


def generic_point(prior: ProductPrior) -> Array:
    """u (p,), somewhat off the centre of each axis."""
    return np.array([axis.prior.centre + (2 * _GENERIC_QUANTILE - 1) * axis.prior.spread / 2 for axis in prior.axes])


def single_parameter(asked: Asked) -> tuple[Prior, float] | None:
    """The prior and the weight, if there is one parameter and one wanted quantity. Otherwise None."""
    source, names = asked.source, tuple[str, ...]()
    prior: Any = asked.prior
    family = source if isinstance(source, Family) else None
    arguments = source_of(family).arguments if family else None
    if isinstance(prior, Mapping) and len(prior) == 1:
        ((name, entry),) = prior.items()
        if isinstance(entry, Angle) or (arguments is not None and arguments.names != (name,)):
            return None
        prior, names = entry, (str(name),)
    else:
        names = arguments.names[:1] if arguments else ("x",)
    if not is_of_one_parameter(prior) or (asked.target is not None and asked.interest is not None):
        return None
    prior = read_prior(prior)
    functions = [function for function in (asked.target, source) if callable(function) and function is not family]
    if any(_returns_several(function, prior.centre) for function in functions):
        return None
    return prior, float(make_target(names, (), asked.weight, asked.interest, None).root[0, 0, 0] ** 2)


def _returns_several(function: Function, x: float) -> bool:
    try:
        return np.size(function(x)) > 1
    except TypeError:  # it takes several parameters, and `Study` says that the prior lacks some
        return True


def _arguments_of(source: SourceLike) -> Arguments | None:
    if isinstance(source, Family):
        return source_of(source).arguments
    if not callable(source):
        return None
    every = Arguments(source, None)
    return every.restricted(tuple(name for name in every.names if name not in every.defaults) or every.names)


def _matrix_order(source: Any) -> int:
    matrix = read_numbers(
        source, "source", "Pass a Family, or one copy's Fisher information as a function or a matrix."
    )
    if matrix.ndim and matrix.shape != (len(matrix),) * 2:
        raise ModelError(f"The information has shape {matrix.shape}, but must be a square matrix.")
    return len(np.atleast_2d(matrix))
