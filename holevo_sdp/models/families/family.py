"""A function that returns a state, and the models along it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from holevo_sdp.errors import ModelError
from holevo_sdp.models.checks import checked_atol
from holevo_sdp.models.families.arguments import Arguments
from holevo_sdp.models.families.outputs import ClassicalOutput, GaussianOutput, Output
from holevo_sdp.models.families.source import Source

Function = Callable[..., Any]
Parameters = Iterable[str] | Mapping[str, Any] | None


class Family:
    """States as a function of parameters. `at` gives the `Model` at a point.

    Args:
        f: returns a density matrix or a ket, as an array or a `qutip.Qobj`; or the `Result` of `qutip.mesolve` or
            `sesolve`, whose tolerances then set the error. A ket's global phase may jump between calls. Outside its
            domain `f` may raise, or return NaN or anything that is no state. It may also return a `Model` or a
            `GaussianModel`, which is taken as it is, with its own names and derivatives.
        parameters: the arguments of `f` that are parameters; by default all. The others are settings. A dict also
            gives their defaults. An array among those, as in {"theta": np.zeros(3)}, makes a vector of parameters,
            which are named "theta[0]", "theta[1]", ...
        derivative: takes the same arguments and returns the derivatives, in the order of `parameters` or as a dict.
            Without it `f` is differentiated numerically, at about 7 calls per parameter. The error of each entry is
            measured, and every bracket covers it.
        atol: the error of the states, as for `Model`. It is for errors that vary smoothly, and so cannot be measured.
    """

    def __init__(
        self,
        f: Function,
        parameters: Parameters = None,
        *,
        derivative: Function | None = None,
        atol: float | None = None,
    ) -> None:
        if not callable(f):
            raise ModelError(f"A Family needs a function, but got {type(f).__name__}. For arrays use Model.")
        self._source = Source(f, Arguments(f, parameters), Output(), derivative, checked_atol(atol))

    @classmethod
    def classical(cls, f: Function, parameters: Parameters = None, **options: Any) -> Self:
        """A family whose `f` returns probabilities. The `options` are `derivative` and `atol`."""
        family = cls(f, parameters, **options)
        family._source = replace(family._source, output=ClassicalOutput())
        return family

    @classmethod
    def gaussian(
        cls, f: Function, parameters: Parameters = None, *, hbar: float = 1, ordering: str = "xpxp", **options: Any
    ) -> Self:
        """A family whose `f` returns (mean, cov), and `derivative` (dmean, dcov). See `GaussianModel`."""
        family = cls(f, parameters, **options)
        family._source = replace(family._source, output=GaussianOutput(hbar, ordering))
        return family

    @property
    def function(self) -> Function:
        return self._source.function

    @property
    def derivative(self) -> Function | None:
        return self._source.derivative

    @property
    def parameters(self) -> tuple[str, ...]:
        """The arguments that are unknown, in the order in which `at` takes them."""
        return self._source.arguments.parameters

    @property
    def settings(self) -> tuple[str, ...]:
        """The arguments that are known."""
        return self._source.arguments.settings

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        """What the function returns for these arguments, which are read as in `at`."""
        return self.function(**self._source.arguments.point(*values, **named))

    def at(self, /, *values: Any, **named: Any) -> Any:
        """The `Model` or `GaussianModel` at a point.

        `values` are the parameters in their order, and `named` holds parameters or settings. Arguments that are left
        out take the function's defaults. Arrays of parameters are broadcast against each other into a batch.

        Raises:
            ModelError: if the function returns no state there, or has no derivative that can be trusted.
        """
        source, arguments = self._source, self._source.arguments
        origin = arguments.point(*values, **named)
        coordinates = arguments.coordinates(origin)
        points = arguments.points(origin, coordinates.reshape(-1, len(arguments.names)))
        return source.model(points, source.values(points), coordinates.shape[:-1])

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"Family({name}, parameters={self.parameters}, settings={self.settings})"


def source_of(family: Family) -> Source:
    """What the package works on, which is no part of a family's public face."""
    if not isinstance(family, Family):
        raise ModelError(f"Expected a Family, but got {type(family).__name__}. Wrap the function: Family(f).")
    return family._source
