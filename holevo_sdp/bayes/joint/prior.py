"""Priors of several parameters x, each as a map from independent variables u."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import scipy
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, read_only
from holevo_sdp.bayes.joint.axes import Axis, Circle
from holevo_sdp.bayes.prior import PriorLike, read_prior
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import as_finite_real
from holevo_sdp.models.names import parameter_indices

_KINDS = (
    "Pass a dict from each parameter's name to a pair (a, b) or a scipy.stats distribution, or a list of those, or "
    "stats.multivariate_normal, stats.dirichlet or hs.bayes.Samples."
)


class Samples:
    """A prior that is given by weighted points, such as the output of a Monte Carlo run.

    It counts as a discrete prior, which is easier to estimate over than the density that it was drawn from: 100 samples
    can lower a bound for 40 copies by 5%.

    Parameters
    ----------
    points : array_like or dict
        (N, p), with the columns in the order of the family's parameters; or a dict from their names to (N,) each.
    weights : array_like, optional
        (N,), not negative. They are normalised, and by default equal.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> coin = hs.Family.classical(lambda x: [x, 1 - x])
    >>> print(f"{hs.bayes.mmse(coin, None, hs.bayes.Samples([0.2, 0.8])).value:.4f}")
    0.0576
    """

    def __init__(self, points: ArrayLike | Mapping[str, ArrayLike], weights: ArrayLike | None = None) -> None:
        columns = points if isinstance(points, Mapping) else {None: points}
        self._columns = {name: as_finite_real(values, "points").values.copy() for name, values in columns.items()}
        counts = {len(values) if values.ndim else 0 for values in self._columns.values()}
        if len(counts) != 1 or 0 in counts:
            raise ModelError("points must have a row for each sample, or be a dict of arrays of one length.")
        given = np.ones(counts.copy().pop()) if weights is None else as_finite_real(weights, "weights").values
        if {given.shape} != {(count,) for count in counts} or given.min() < 0 or not given.any():
            raise ModelError(f"weights must be {counts.pop()} numbers that are not negative, and not all zero.")
        self._weights = read_only(given / given.sum())

    def _rule(self, names: tuple[str, ...]) -> "DiscretePrior":
        count = len(self._weights)
        places = [list(range(len(names)))] if None in self._columns else _places(names, list(self._columns))
        points = np.empty((count, len(names)))
        for indices, values in zip(places, self._columns.values(), strict=True):
            if values.size != count * len(indices):
                wanted = [names[index] for index in indices]
                raise ModelError(f"points has shape {values.shape}, but needs a column for each of {wanted}.")
            points[:, indices] = values.reshape(count, -1)
        return DiscretePrior(points[self._weights > 0], self._weights[self._weights > 0])


@dataclass(frozen=True)
class Angle:
    """The prior of a parameter that is uniform on a circle, for use among those of several parameters.

    It differs from the pair (low, high) in that an estimator's mean must be the same at both ends, which raises the
    optimal biased bound. The state and the wanted quantities must be periodic in it.

    Parameters
    ----------
    low, high : float
        One period.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> import numpy as np
    >>> phase = hs.Family(lambda x: np.array([1, np.exp(1j * x)]) / np.sqrt(2))
    >>> bound = hs.bayes.optimal_biased_bound(phase, {"x": hs.bayes.Angle()}, copies=3, target=np.cos)
    >>> print(f"{bound.value:.4f}")  # 1 / (2 + 2 copies)
    0.1250
    """

    low: float = 0
    high: float = 2 * np.pi


# Beside these, any of scipy's frozen multivariate normal and Dirichlet distributions.
JointPriorLike: TypeAlias = PriorLike | Angle | Mapping[str, Any] | Sequence[Any] | Samples | Any


@dataclass(frozen=True, eq=False)
class DiscretePrior:
    """`points` (N, p) with these `weights`."""

    points: Array
    weights: Array

    @property
    def centre(self) -> Array:
        """The heaviest point, since the mean need not lie in the family's domain."""
        return self.points[self.weights.argmax()]


@dataclass(frozen=True, eq=False)
class LinearPrior:
    """x = `offset` + `matrix` u, for variables u along independent `axes`. A normal prior has a full matrix."""

    axes: list[Axis]
    offset: Array
    matrix: Array

    @property
    def centre(self) -> Array:
        return self.parameters(np.array([[axis.prior.centre for axis in self.axes]]))[0]

    def parameters(self, u: Array) -> Array:
        """x (N, p)."""
        return self.offset + u @ self.matrix.T

    def variables(self, x: Array) -> Array:
        return np.linalg.solve(self.matrix, (x - self.offset).T).T

    def jacobian(self, u: Array) -> Array:
        """dx/du (N, p, p)."""
        return np.broadcast_to(self.matrix, (len(u), *self.matrix.shape))

    def led_by(self, index: int) -> tuple["LinearPrior", int]:
        """The same prior in variables of which one alone sets x[index], and the number of that one."""
        if np.count_nonzero(self.matrix[index]) == 1:
            return self, int(np.flatnonzero(self.matrix[index])[0])
        # Standard normal variables stay so under a rotation.
        rotation = np.linalg.qr(self.matrix[index, :, None], mode="complete").Q
        return LinearPrior(
            self.axes, self.offset, self.matrix @ rotation * np.sign(self.matrix[index] @ rotation[:, 0])
        ), 0


class DirichletPrior:
    """The first p of p + 1 shares. Each in turn, in this `order`, takes the part u of what the earlier ones left."""

    def __init__(self, alpha: Array, order: Array) -> None:
        self.alpha, self._order = alpha, order
        in_turn = np.append(alpha[order], alpha[-1])
        later = np.cumsum(in_turn[::-1])[::-1][1:]
        self.axes = [Axis(read_prior(scipy.stats.beta(own, rest))) for own, rest in zip(in_turn, later, strict=False)]

    @property
    def centre(self) -> Array:
        return self.alpha[:-1] / self.alpha.sum()

    def parameters(self, u: Array) -> Array:
        return (u * self._left(u))[:, np.argsort(self._order)]

    def variables(self, x: Array) -> Array:
        in_turn = x[:, self._order]
        left = 1 - (np.cumsum(in_turn, axis=1) - in_turn)
        return np.divide(in_turn, left, out=np.zeros_like(in_turn), where=left > 0)

    def jacobian(self, u: Array) -> Array:
        left, count = self._left(u), u.shape[1]
        in_turn = left[:, None] * np.eye(count) - np.tri(count, k=-1) * (u * left)[..., None] / (1 - u)[:, None]
        return in_turn[:, np.argsort(self._order)]

    def led_by(self, index: int) -> tuple["DirichletPrior", int]:
        others = [other for other in range(len(self.axes)) if other != index]
        return DirichletPrior(self.alpha, np.array([index, *others])), 0

    def _left(self, u: Array) -> Array:
        return np.cumprod(np.column_stack([np.ones(len(u)), 1 - u[:, :-1]]), axis=1)


ProductPrior: TypeAlias = LinearPrior | DirichletPrior


def is_of_one_parameter(given: Any) -> bool:
    """Whether it is a pair, a distribution of one variable, or nothing that could be a prior of several."""
    if isinstance(given, Samples | Angle | Mapping) or _is_normal(given) or _is_dirichlet(given):
        return False
    is_list = isinstance(given, list | tuple) or np.ndim(given) == 2
    return not is_list or all(isinstance(entry, Real | str | None) for entry in given)


def read_joint_prior(given: Any, names: tuple[str, ...]) -> ProductPrior | DiscretePrior:
    """The prior of the parameters with these `names`."""
    if isinstance(given, Samples):
        return given._rule(names)
    if _is_normal(given):
        _require_count(len(given.mean), names, f"The normal prior has {len(given.mean)} variables")
        return _normal(given)
    if _is_dirichlet(given):
        shares = len(given.alpha)
        _require_count(shares - 1, names, f"A Dirichlet prior of {shares} shares is for the first {shares - 1} of them")
        return DirichletPrior(np.array(given.alpha, float), np.arange(shares - 1))
    if isinstance(given, Mapping):
        places = _places(names, list(given))
        by_index = {index: entry for indices, entry in zip(places, given.values(), strict=True) for index in indices}
        entries = [by_index[index] for index in range(len(names))]
    else:
        entries = [given] if isinstance(given, Angle) or is_of_one_parameter(given) else list(given)
        _require_count(len(entries), names, f"The prior is for {len(entries)}")
    return _independent(entries, names)


def default_names(given: Any, count: int) -> tuple[str, ...]:
    """For a source that does not name its `count` parameters."""
    keys = list(given._columns) if isinstance(given, Samples) else list(given) if isinstance(given, Mapping) else []
    if len(keys) == count and all(isinstance(key, str) for key in keys):
        return tuple(map(str, keys))
    return tuple(f"theta{index}" for index in range(count))


def _independent(entries: list[Any], names: tuple[str, ...]) -> LinearPrior:
    """Uniform priors share one axis, and so do entries that are the same object, so its rules are made once."""
    axes, made, (offset, scales) = [], dict[int, Axis](), np.array([[0.0], [1]]).repeat(len(entries), axis=1)
    for index, (entry, name) in enumerate(zip(entries, names, strict=True)):
        if id(entry) in made:
            axes.append(made[id(entry)])
            continue
        try:
            prior = read_prior((entry.low, entry.high) if isinstance(entry, Angle) else entry)
        except ModelError as error:
            raise ModelError(f"For {name!r}: {error}") from error
        if prior.distribution is None:
            offset[index], scales[index] = prior.centre, np.ptp(prior.support) / 2
            axes.append(Circle() if isinstance(entry, Angle) else _uniform_axis())
        else:
            axes.append(made.setdefault(id(entry), Axis(prior)))
    return LinearPrior(axes, offset, np.diag(scales))


def _normal(given: Any) -> LinearPrior:
    try:
        root = np.linalg.cholesky(given.cov)
    except np.linalg.LinAlgError as error:
        raise ModelError("The prior's covariance is singular. Make what it fixes a setting of the family.") from error
    return LinearPrior([_normal_axis()] * len(root), np.array(given.mean, float), root)


@cache
def _uniform_axis() -> Axis:
    return Axis(read_prior((-1, 1)))


@cache
def _normal_axis() -> Axis:
    return Axis(read_prior(scipy.stats.norm()))


def _is_normal(given: Any) -> bool:
    return type(given).__name__ == "multivariate_normal_frozen"


def _is_dirichlet(given: Any) -> bool:
    return type(given).__name__ == "dirichlet_frozen"


def _places(names: tuple[str, ...], keys: list[Any]) -> list[list[int]]:
    """The parameters that each key stands for. Together they must be all, once each."""
    if not all(isinstance(key, str) for key in keys):
        raise ModelError(
            f"The prior has the keys {reprlib.repr(keys)}, but they must be among the names {list(names)}."
        )
    places = [parameter_indices(names, key) for key in keys]
    covered = [index for indices in places for index in indices]
    if missing := [name for index, name in enumerate(names) if index not in covered]:
        raise ModelError(
            f"The prior lacks {missing}. A nuisance parameter needs a prior too. One that is known can be made a "
            "setting, by leaving it out of the family's parameters."
        )
    if len(covered) > len(names):
        raise ModelError(f"The prior has the keys {keys}, which give some parameter two priors.")
    return places


def _require_count(count: int, names: tuple[str, ...], subject: str) -> None:
    if count != len(names):
        raise ModelError(f"{subject}, but there are {len(names)} parameters, {list(names)}. Each needs one. {_KINDS}")
