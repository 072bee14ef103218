"""The chance of some counts, as a function of a prior's variables."""

from collections.abc import Sequence

import numpy as np

from holevo_sdp.arrays import Array, pieces
from holevo_sdp.bayes.joint.grid import product_points
from holevo_sdp.bayes.joint.interpolation import Interpolation
from holevo_sdp.bayes.joint.prior import ProductPrior
from holevo_sdp.bayes.joint.study import Study, generic_point
from holevo_sdp.models.born import probabilities
from holevo_sdp.models.model import as_one_copy
from holevo_sdp.models.povm import Povm

# The chances are interpolated to this share of the largest, if that takes at most so many calls of the family.
_SERIES_PRECISION, _MOST_SERIES_CALLS = 1e-13, 2**16

# A chance below so many times the series' error has too few digits. Where one matters, the family itself is called.
_FEW_DIGITS = 1e7

# The most nodes of a lattice, with a series and without one.
_MOST_NODES, _MOST_DIRECT_NODES = 2**23, 2**20


class CountsLikelihood:
    """That of the `counts` (M,) of the outcomes of `effects`, in the variables of this `prior`."""

    def __init__(self, study: Study, prior: ProductPrior, effects: Povm | None, counts: Array, is_exact: bool) -> None:
        self._study, self._prior, self._effects = study, prior, effects
        self._is_seen = counts > 0
        self._counts = counts[self._is_seen]
        self._series = None if is_exact or not self._counts.size else self._fitted()

    @property
    def most_nodes(self) -> int:
        return _MOST_DIRECT_NODES if self._series is None else _MOST_NODES

    def logs(self, lines: Sequence[Array], is_needed: Array) -> Array:
        logs = np.zeros(len(is_needed))
        if self._series is None or not self._series.covers(lines):
            logs[is_needed] = self.exact_logs(product_points(lines)[is_needed])
            return logs
        slab = len(logs) // len(lines[0])
        for part in pieces(len(lines[0]), slab * len(self._counts)):
            chances = np.maximum(self._series.values([lines[0][part], *lines[1:]]), self._series.errors)
            with np.errstate(divide="ignore"):
                logs[part.start * slab : part.stop * slab] = np.log(chances) @ self._counts
        return logs

    def exact_logs(self, u: Array) -> Array:
        """At the points u (N, p), from the family itself."""
        with np.errstate(divide="ignore"):
            parts = [np.log(self._chances(u[part])) @ self._counts for part in pieces(len(u), 16)]
        return np.concatenate([np.empty(0), *parts])

    def has_digits_at(self, u: Array) -> bool:
        """Whether the series resolves the chance of every outcome that was seen, at this point."""
        return self._series is None or bool((self._chances(u[None])[0] > _FEW_DIGITS * self._series.errors).all())

    def _chances(self, u: Array) -> Array:
        """(N, .), of the outcomes that were seen."""
        assert self._study.states is not None
        states = self._study.in_domain(self._study.states.states, self._prior.parameters(u))
        return np.maximum(probabilities(as_one_copy(states), self._effects)[0][:, self._is_seen], 0)

    def _fitted(self) -> Interpolation | None:
        ranges, through = np.array([axis.prior.edges[[0, -1]] for axis in self._prior.axes]), generic_point(self._prior)
        try:
            with np.errstate(all="ignore"):
                return Interpolation.of(self._chances, ranges, through, _SERIES_PRECISION, _MOST_SERIES_CALLS)
        except (ValueError, ArithmeticError):  # the box reaches far into the tails, where there need be no state
            return None
