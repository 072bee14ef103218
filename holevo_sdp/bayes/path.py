"""A family along its one parameter."""

import numpy as np

from holevo_sdp.arrays import Array, flatten, normalised
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, state_of
from holevo_sdp.models.families.family import Family, source_of
from holevo_sdp.models.model import Model, as_one_copy, require_matrices

# So many random sums of a state's entries stand for it in the search for its features.
_SIGNATURES = 3


class Path:
    """The states of a `family` at arrays of points. It is first called at `centre`.

    `error` is the largest error of any state that has been read so far, and `is_pure` whether all were kets.
    """

    def __init__(self, family: Family, centre: float) -> None:
        source = source_of(family)
        arguments, first = source.arguments, source.arguments.parameters[0]
        if all(name in arguments.defaults for name in arguments.parameters[1:]):
            origin = arguments.point(**{first: np.full(arguments.shapes[first], centre)[()]})
            source = source.for_moving(origin)
        if len(names := source.arguments.names) != 1:
            raise ModelError(
                f"The family has the parameters {list(names)}, but these bounds are for one. If the others are known, "
                f"make them settings: Family(f, [{names[0]!r}])."
            )
        self._source, self._origin, self.error, self.is_pure = source, origin, 0.0, True

    def model(self, x: Array) -> AnyModel:
        """The batch over the flattened `x`."""
        return self._source.moved(self._origin, x.reshape(-1, 1))

    def states(self, x: Array) -> Model:
        """The same without differentiating, so that its derivatives mean nothing."""
        model = require_matrices(self._source.states(self._origin, x.reshape(-1, 1)))
        self.error = max(self.error, float(as_one_copy(model).precision.state.max()))
        self.is_pure &= np.shape(state_of(model).factor_jet())[-1:] == (1,)  # type: ignore[arg-type]
        return model

    def factors(self, x: Array) -> Array:
        """a (N, n, r) with rho = a a^H, for the flattened `x`."""
        a = as_one_copy(self.states(x)).factors()
        return normalised(flatten(a).astype(complex)).reshape(a.shape)

    def signatures(self, x: Array) -> Array:
        """A few numbers of size 1 for each point, (., *x.shape), which are as smooth as the state."""
        entries = self._source.signatures(self._origin, x.reshape(-1, 1))
        if entries.shape[1] > _SIGNATURES:
            entries = entries @ np.random.default_rng(0).normal(size=(entries.shape[1], _SIGNATURES))
        return entries.T.reshape(-1, *x.shape)
