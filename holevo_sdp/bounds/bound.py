"""The result of every bound."""

import decimal
import html
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from holevo_sdp.arrays import Array, read_only
from holevo_sdp.bounds.measurement import Measurement

# A bracket that misses its tolerance is still quoted as one number up to this relative width.
WIDEST_GAP = 1e-4

_MOST_DIGITS, _FEWEST_DIGITS = 10, 4


@dataclass(frozen=True, eq=False, repr=False)
class Bound(NDArrayOperatorsMixin):
    """A limit on Tr(W Cov) for one use of a model, with the bracket that contains it.

    The functions that compute bounds return it. In arithmetic, comparisons, formatting and numpy calls it acts as its
    `value`, and the result is a plain number or array. For a batch, every attribute but `name` is an array with the
    batch's leading axes.

    Attributes
    ----------
    name : str
        Which bound this is.
    lower : float or ndarray
        The objective at a dual point that was checked, less what the model's errors could take from it.
    upper : float or ndarray
        The objective at a primal point that was checked, plus what they could add. So it is slightly above the cost
        of `observables` or `measurement`, and it may be infinite while `lower` is finite.
    method : str or ndarray
        What ran.
    note : str or ndarray
        Why the value is infinite or the bracket wide, and what would help; or that the rank changes. Otherwise empty.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> bound = hs.holevo_bound(hs.examples.bloch_qubit.at(x=0, y=0, z=0.6))
    >>> bound.lower <= 3.84 <= bound.upper, bound.gap < 1e-8
    (True, True)
    >>> round(bound / 100, 6)  # for 100 shots
    0.0384
    """

    name: str
    lower: Any
    upper: Any
    method: Any
    note: Any
    build_observables: Callable[[], Array] | None = field(default=None, kw_only=True)
    build_measurement: Callable[[], Measurement] | None = field(default=None, kw_only=True)

    @property
    def value(self) -> Any:
        """The lower end, which is always safe to quote: a float, or an array for a batch."""
        return self.lower

    @property
    def gap(self) -> Any:
        """The relative width (upper - lower) / lower, or 0 where the ends are equal: a float, or an array."""
        with np.errstate(invalid="ignore", divide="ignore"):
            gap = np.where(self.upper == self.lower, 0, np.divide(self.upper - self.lower, self.lower))
        return gap if gap.ndim else float(gap)

    @cached_property
    def observables(self) -> Array | None:
        """The locally unbiased Hermitian X_k (..., K, n, n) behind `upper`, built when first read.

        They have tr(rho X_k) = 0 and tr(D_j X_k) = A_kj, where A is the Jacobian of the wanted quantities. They are NaN
        where one of those is not determined. None for a bound that has no observables, or a Gaussian model.
        """
        if self.build_observables is not None:
            return read_only(self.build_observables())
        if (measurement := self.measurement) is None:
            return None
        return read_only(np.einsum("...mk,...mab->...kab", measurement.estimates, measurement.effects))

    @cached_property
    def measurement(self) -> Measurement | None:
        """The measurement and estimator behind `upper`, built when first read. None if the bound has none."""
        return None if self.build_measurement is None else self.build_measurement()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.lower, dtype, copy=copy or None)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        values = [part.lower if isinstance(part, Bound) else part for part in inputs]
        if any(isinstance(part, Bound) for part in options.get("out", ())):
            del options["out"]  # `bound *= 2` gives a new number, as it does for a float
        if not all(isinstance(value, Number) or hasattr(value, "__len__") for value in values):
            return NotImplemented
        result = getattr(ufunc, method)(*values, **options)
        return result.item() if isinstance(result, np.generic) else result

    def __eq__(self, other: object) -> Any:
        return self.lower == (other.lower if isinstance(other, Bound) else other)

    def __ne__(self, other: object) -> Any:
        return self.lower != (other.lower if isinstance(other, Bound) else other)

    def __hash__(self) -> int:
        return hash(self.lower) if np.ndim(self.lower) == 0 else id(self)

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __float__(self) -> float:
        if np.ndim(self.lower):
            raise TypeError(f"This bound is a batch of shape {self.lower.shape}. Read its `value`, an array.")
        return float(self.lower)

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)

    def __repr__(self) -> str:
        headline, details = self._describe()
        return "\n".join([headline, *(f"  {label + ':':<9}{text}" for label, text in details)])

    def _repr_html_(self) -> str:
        headline, details = self._describe()
        rows = "".join(f"<br>{label}: {html.escape(text)}" for label, text in details)
        return f"<p><strong>{html.escape(headline)}</strong>{rows}</p>"

    def _describe(self) -> tuple[str, list[tuple[str, str]]]:
        methods = dict.fromkeys(np.ravel(self.method))
        notes = list(dict.fromkeys(filter(None, np.ravel(self.note))))
        if np.ndim(self.lower):
            least, most = self.lower.argmin(), self.lower.argmax()
            ends = [_quoted(self.lower.flat[point], self.upper.flat[point]) for point in (least, most)]
            first, last = (f"({text})" if " " in text else text for text in ends)
            headline = f"{self.name} bound: {first} to {last}, over a batch of shape {self.lower.shape}"
            details = [("bracket", f"relative gap at most {self.gap.max():.1e}")]
        else:
            headline = f"{self.name} bound: {_quoted(self.lower, self.upper)}"
            bracket = f"[{self.lower:.12g}, {self.upper:.12g}], relative gap {self.gap:.1e}"
            details = [("bracket", bracket)] if math.isfinite(self.lower) else []
        details.append(("method", ", ".join(methods)))
        return headline, details + [("note", note) for note in notes[:3]]


def _quoted(lower: float, upper: float) -> str:
    """One number with the digits to which both ends round alike. An open bracket gives both ends, rounded outwards."""
    if not upper > lower * (1 + WIDEST_GAP):
        for digits in range(_MOST_DIGITS, _FEWEST_DIGITS - 2, -1):
            if f"{lower:.{digits}g}" == f"{upper:.{digits}g}":
                return f"{float(f'{lower:.{digits}g}'):.{_MOST_DIGITS}g}"
    down, up = (decimal.Context(_FEWEST_DIGITS + 1, way) for way in (decimal.ROUND_FLOOR, decimal.ROUND_CEILING))
    return f"{float(down.create_decimal(lower)):.{_MOST_DIGITS}g} to {float(up.create_decimal(upper)):.{_MOST_DIGITS}g}"
