"""A family's states at many values of its parameters."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import Array, flatten, normalised
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, state_of
from holevo_sdp.models.families.arguments import Point
from holevo_sdp.models.families.family import Family, source_of
from holevo_sdp.models.families.source import Source, Value
from holevo_sdp.models.model import Model, as_one_copy, require_matrices

# So many random sums of a state's entries stand for it in the search for its features.
_SIGNATURES = 3

# So many states are remembered, if they have at most so many entries: 64 MB in all.
_MEMO_STATES, _MEMO_ENTRIES = 4096, 1024


class Accuracy(NamedTuple):
    """The largest `error` of some states, and whether they are all kets."""

    error: float
    is_pure: bool

    @classmethod
    def of(cls, states: Model) -> Self:
        factors = state_of(states).factor_jet()
        is_pure = np.shape(factors)[-1:] == (1,)  # type: ignore[arg-type]
        return cls(float(as_one_copy(states).precision.state.max()), is_pure)


@dataclass(frozen=True)
class _Memoised(Source):
    """A source that is called once at each point. The scan, the mesh and the bound share many of their points."""

    memo: dict[float, Value | AnyModel] = field(default_factory=dict)

    def values(self, points: list[Point]) -> list[Value | AnyModel]:
        name = self.arguments.parameters[0]
        if not isinstance(points[0][name], float):
            return super().values(points)
        keys = [point[name] for point in points]
        missing = {x: point for x, point in zip(keys, points, strict=True) if x not in self.memo}
        fresh = dict(zip(missing, super().values(list(missing.values())), strict=True)) if missing else {}
        first = next(iter(fresh.values()), None)
        if (
            isinstance(first, Value)
            and first.array.size <= _MEMO_ENTRIES
            and len(self.memo) + len(fresh) <= _MEMO_STATES
        ):
            self.memo.update(fresh)
        return [fresh[x] if x in fresh else self.memo[x] for x in keys]


class States:
    """Those of a `source`, at its `origin` moved to each of many points x (..., p). For one parameter x is (...,)."""

    def __init__(self, source: Source, origin: Point) -> None:
        self.source, self.origin = source, origin

    def model(self, x: Array) -> AnyModel:
        """The batch over the flattened points."""
        return self.source.moved(self.origin, self._rows(x))

    def checked(self, x: Array) -> AnyModel:
        """The same without differentiating, so that its derivatives mean nothing."""
        return self.source.states(self.origin, self._rows(x))

    def states(self, x: Array) -> Model:
        """The same, for a bound that needs matrices."""
        return require_matrices(self.checked(x))

    def factors(self, x: Array) -> tuple[Array, Accuracy]:
        """a (N, n, r) with rho = a a^H, for the flattened points, and how accurate those states are."""
        states = self.states(x)
        a = as_one_copy(states).factors()
        return normalised(flatten(a).astype(complex)).reshape(a.shape), Accuracy.of(states)

    def signatures(self, x: Array) -> Array:
        """A few numbers of size 1 for each point, (., N), which are as smooth as the state."""
        entries = self.source.signatures(self.origin, self._rows(x))
        if entries.shape[1] > _SIGNATURES:
            entries = entries @ _mixing(entries.shape[1])
        return entries.T

    def _rows(self, x: Array) -> Array:
        return x.reshape(-1, len(self.source.arguments.names))


class Path(States):
    """The states of a `family` of one parameter. It is first called at `centre`."""

    def __init__(self, family: Family, centre: float) -> None:
        source = source_of(require_family(family))
        arguments, first = source.arguments, source.arguments.parameters[0]
        if all(name in arguments.defaults for name in arguments.parameters[1:]):
            origin = arguments.point(**{first: np.full(arguments.shapes[first], centre)[()]})
            source = source.for_moving(origin)
        if len(names := source.arguments.names) != 1:
            raise ModelError(
                f"The family has the parameters {list(names)}, but the prior is for one. Give each its own, in a dict "
                "by name, and say which are wanted with `interest`."
            )
        super().__init__(_Memoised(**vars(source)), origin)

    def signatures(self, x: Array) -> Array:
        """(., *x.shape)."""
        return super().signatures(x).reshape(-1, *x.shape)


def require_family(family: Any) -> Family:
    if not isinstance(family, Family) and not callable(family):
        raise ModelError(
            f"family is a {type(family).__name__}, but this call needs the state at every value of the parameters. "
            "Pass Family(f), where f returns the state."
        )
    source_of(family)  # it refuses a bare function
    return family


@lru_cache(maxsize=1)
def _mixing(entries: int) -> Array:
    return np.random.default_rng(0).normal(size=(entries, _SIGNATURES))
