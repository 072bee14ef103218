"""A prior density, and the cells in which to start integrating over it."""

import warnings
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import as_finite_real

# Where the density is infinite, this share of the range beside that end is one lump with the right mass.
_LUMP = 1e-10

# An unbounded or empty tail is cut into cells at these masses, and ends at the first.
_SHARES = 10.0 ** -np.array([30, 25, 20, 16, 12, 9, 6, 4, 2])


class Prior:
    """`edges` cut the range into first cells, and `is_cut` says at which ends they leave out a tail.

    `ends` are the densities at the ends of the support, `centre` is the median, and `spread` half the central 80%.
    """

    def __init__(self, given: Any) -> None:
        self._lumps: list[tuple[float, float, float]] = []
        self.is_cut = np.zeros(2, bool)
        self._distribution = given if hasattr(given, "cdf") else None
        if self._distribution is None:
            limits = as_finite_real(given, "prior").values
            if limits.shape != (2,) or not limits[0] < limits[1]:
                raise ModelError(f"prior is {given!r}, but must be (a, b) with a < b, or a scipy.stats distribution.")
            self.edges, self.ends = np.linspace(limits[0], limits[1], 5), np.full(2, 1 / np.ptp(limits))
            self.centre, self.spread = limits.mean(), 0.4 * np.ptp(limits)
            return
        with warnings.catch_warnings(action="ignore"):  # scipy warns about far quantiles and infinite densities
            self._lay_out(given)

    def _lay_out(self, given: Any) -> None:
        if not hasattr(given, "support") or not (hasattr(given, "ppf") or hasattr(given, "icdf")):
            raise ModelError("The prior must be a distribution of one variable, such as stats.norm(0, 1).")
        below, above = (given.ppf, given.isf) if hasattr(given, "ppf") else (given.icdf, given.iccdf)
        try:
            inner, support = below(np.array([0.1, 0.3, 0.5, 0.7, 0.9])), np.array(given.support(), float)
        except (TypeError, ValueError) as error:
            raise ModelError("The prior needs one value for each of its parameters, as in stats.gamma(3).") from error
        # At its atoms, a discrete distribution has an infinite density, or none.
        is_continuous = hasattr(given, "pdf") and not np.isinf(given.pdf(inner)).all()
        if not (is_continuous and support.shape == (2,) and inner[0] < inner[4]):
            raise ModelError("The prior must be one continuous distribution with valid parameters.")
        self.centre, self.spread = inner[2], (inner[4] - inner[0]) / 2
        # A distribution on a circle claims the whole line, but its mass ends where its density is still high.
        last = np.array([below(_SHARES[4]), above(_SHARES[4])], float)
        is_circular = np.isinf(support) & (given.pdf(last) * self.spread > _SHARES[4] * 1e3)
        support = np.where(is_circular, last, support)
        self.ends = np.array([self._density_at(given, end) for end in support])
        edges = [inner]
        for side, (end, density, quantile) in enumerate(zip(support, self.ends, (below, above), strict=True)):
            if not np.isfinite(density):
                graded = end + (self.centre - end) * np.append(0, np.geomspace(_LUMP, 0.25, 14))
                self._lumps.append((*sorted(graded[:2]), abs(np.diff(given.cdf(graded[:2]))[0])))
                edges = [part[np.abs(part - end) > abs(graded[-1] - end)] for part in edges] + [graded]
                continue
            # In a heavy tail, the rounding of a far point would soon outweigh its mass.
            ladder = quantile(_SHARES)
            ladder = ladder[_SHARES * ((ladder - self.centre) / self.spread) ** 2 < 1e11]
            self.is_cut[side] = np.isinf(end) or abs(ladder[0] - end) > 1e-3 * self.spread
            edges.append(ladder if self.is_cut[side] else np.array([end]))
        self.edges = np.unique(np.concatenate(edges))

    def _density_at(self, given: Any, end: float) -> float:
        """The limit from inside. At the end itself scipy gives 0 if its support is open, or if the end is rounded."""
        if np.isinf(end):
            return 0
        nearer, further = given.pdf(end + (self.centre - end) * np.array([_LUMP, _LUMP**0.5]))
        if nearer > 1.01 * further or np.isinf(given.pdf(end)):
            return np.inf
        return float(nearer) if nearer > 0.99 * further else 0

    def density(self, x: Array) -> Array:
        """It is kept above 0, because the dual of the optimal biased bound divides by it."""
        if self._distribution is None:
            return np.full(x.shape, self.ends[0])
        with np.errstate(all="ignore"):
            values: Array = np.array(self._distribution.pdf(x), float)
        for low, high, mass in self._lumps:
            values[(x >= low) & (x <= high)] = mass / (high - low)
        values[~np.isfinite(values) | (values < 1e-60 / self.spread)] = 1e-60 / self.spread
        return values

    def beyond(self, integrals: Array) -> Array:
        """An estimate of what the cut tails would add to the cells' `integrals`: as much as their last cells hold."""
        return np.abs(integrals[..., [0, -1]]) @ self.is_cut
