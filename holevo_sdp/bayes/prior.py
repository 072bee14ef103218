"""A prior density, and the cells in which to start integrating over it."""

import reprlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import as_finite_real

# Beside an end where the density is infinite, this share of the range is one lump, as rounding would spoil finer cells.
_LUMP = 1e-10

# An unbounded or empty tail is cut into cells at these masses, over which its density is near a polynomial.
_TAIL_MASSES = 10.0 ** -np.array([30, 25, 20, 16, 12, 9, 6, 4, 2])

# Past this mass times squared distance, in units of the spread, a point's rounding would outweigh its mass.
_HEAVIEST_TAIL = 1e11

# A tail that is empty this far from its end, in units of the spread, is cut, since cells out there would be wasted.
_EMPTY_TAIL = 1e-3

# A distribution on a circle claims the whole line, but has this little mass left where its density is still high.
_LAST_MASS = 1e-12

# The optimal biased bound divides by the density, so it is kept above this, in units of 1 / spread.
_LEAST_DENSITY = 1e-60


class Distribution(Protocol):
    """A continuous scipy.stats distribution of either kind, such as `stats.norm(0, 1)` or `stats.Normal()`."""

    @property
    def pdf(self) -> Callable[..., Any]: ...
    @property
    def cdf(self) -> Callable[..., Any]: ...
    @property
    def support(self) -> Callable[..., Any]: ...


PriorLike: TypeAlias = ArrayLike | Distribution


class _Lump(NamedTuple):
    """An interval over which the `mass` is spread evenly."""

    low: float
    high: float
    mass: float


@dataclass(frozen=True, eq=False)
class Prior:
    """`edges` cut the range into first cells, and `is_cut` says at which ends they leave out a tail of the `support`.

    `end_densities` are those at the ends of the support, `centre` is the median, and `spread` half the central 80%.
    A uniform prior has no `distribution`.
    """

    edges: Array
    is_cut: Array
    support: Array
    end_densities: Array
    centre: float
    spread: float
    distribution: Distribution | None = None
    lumps: tuple[_Lump, ...] = ()

    def pdf(self, x: Array) -> Array:
        if self.distribution is None:
            return np.full(x.shape, self.end_densities[0])
        with np.errstate(all="ignore"):
            values: Array = np.array(self.distribution.pdf(x), float)
        for low, high, mass in self.lumps:
            values[(x >= low) & (x <= high)] = mass / (high - low)
        values[~np.isfinite(values)] = 0
        return values

    def density(self, x: Array) -> Array:
        """The `pdf`, kept above 0."""
        return np.maximum(self.pdf(x), _LEAST_DENSITY / self.spread)

    def quantiles(self, masses: Array) -> Array:
        """The points that have these `masses` below them, or above them where a mass is given as negative."""
        if self.distribution is None:
            low, high = self.support
            return np.where(masses > 0, low, high) + masses * (high - low)
        below, above = _quantile_functions(self.distribution)
        with warnings.catch_warnings(action="ignore"):  # scipy warns about far quantiles
            return np.clip(np.where(masses > 0, below(np.abs(masses)), above(np.abs(masses))), *self.support)

    def beyond(self, integrals: Array) -> Array:
        """An estimate of what the cut tails would add to the cells' `integrals`: as much as their last cells hold."""
        return np.abs(integrals[..., [0, -1]]) @ self.is_cut


def read_prior(given: PriorLike | Prior) -> Prior:
    if isinstance(given, Prior):
        return given
    if hasattr(given, "cdf"):
        with warnings.catch_warnings(action="ignore"):  # scipy warns about far quantiles and infinite densities
            return _from_distribution(given)
    advice = (
        "Pass a pair (a, b) with a < b for a uniform prior, or a continuous scipy.stats distribution. For a density of "
        "your own, tabulate it: stats.rv_histogram((heights, edges), density=True)."
    )
    try:
        limits = as_finite_real(given, "prior").values
    except ModelError as error:
        kind = "a function" if callable(given) else reprlib.repr(given)
        raise ModelError(f"prior is {kind}. {advice}") from error
    if limits.shape != (2,) or not limits[0] < limits[1]:
        raise ModelError(f"prior is {reprlib.repr(given)}. {advice}")
    low, high = limits
    width = high - low
    edges = np.linspace(low, high, 5)
    return Prior(edges, np.zeros(2, bool), limits, np.full(2, 1 / width), centre=(low + high) / 2, spread=0.4 * width)


def _from_distribution(given: Any) -> Prior:
    if not hasattr(given, "support") or not (hasattr(given, "ppf") or hasattr(given, "icdf")):
        raise ModelError("The prior must be a distribution of one variable, such as stats.norm(0, 1).")
    below, above = _quantile_functions(given)
    try:
        deciles = below(np.array([0.1, 0.3, 0.5, 0.7, 0.9]))
        support = np.array(given.support(), float)
    except (TypeError, ValueError) as error:
        raise ModelError("The prior needs one value for each of its parameters, as in stats.gamma(3).") from error
    # At its atoms, a discrete distribution has an infinite density, or none.
    is_continuous = hasattr(given, "pdf") and not np.isinf(given.pdf(deciles)).all()
    if not (is_continuous and support.shape == (2,) and deciles[0] < deciles[4]):
        raise ModelError("The prior must be one continuous distribution with valid parameters.")
    centre, spread = deciles[2], (deciles[4] - deciles[0]) / 2
    if np.isinf(support).any():
        last = np.array([below(_LAST_MASS), above(_LAST_MASS)], float)
        is_circular = np.isinf(support) & (given.pdf(last) * spread > 1000 * _LAST_MASS)
        support = np.where(is_circular, last, support)
    end_densities = np.array([_density_at(given, end, centre) for end in support])

    edges, lumps, is_cut = deciles, [], np.zeros(2, bool)
    for side, (end, quantile) in enumerate(zip(support, (below, above), strict=True)):
        if np.isinf(end_densities[side]):
            outer = end + (centre - end) * np.append(0, np.geomspace(_LUMP, 0.25, 14))
            low, high = sorted(outer[:2])
            lumps.append(_Lump(low, high, given.cdf(high) - given.cdf(low)))
            edges = edges[np.abs(edges - end) > abs(outer[-1] - end)]
        else:
            outer = quantile(_TAIL_MASSES)
            outer = outer[_TAIL_MASSES * ((outer - centre) / spread) ** 2 < _HEAVIEST_TAIL]
            is_cut[side] = np.isinf(end) or abs(outer[0] - end) > _EMPTY_TAIL * spread
            if not is_cut[side]:
                outer = np.array([end])
        edges = np.concatenate([edges, outer])
    return Prior(np.unique(edges), is_cut, support, end_densities, centre, spread, given, tuple(lumps))


def _quantile_functions(given: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """For the mass below a point and for that above it. The two kinds of scipy distribution name them differently."""
    return (given.ppf, given.isf) if hasattr(given, "ppf") else (given.icdf, given.iccdf)


def _density_at(given: Distribution, end: float, centre: float) -> float:
    """The limit from inside. At the end itself scipy gives 0 if its support is open, or if the end is rounded."""
    if np.isinf(end):
        return 0
    at_end, nearer, further = given.pdf(end + (centre - end) * np.array([0, _LUMP, _LUMP**0.5]))
    if nearer > 1.01 * further or np.isinf(at_end):
        return np.inf
    return float(nearer) if nearer > 0.99 * further else 0
