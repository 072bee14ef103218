"""A function that returns a state, and the models along it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypedDict, Unpack, cast, overload

from numpy.typing import ArrayLike

from holevo_sdp.errors import ModelError
from holevo_sdp.models.checks import checked_atol
from holevo_sdp.models.families.arguments import Arguments
from holevo_sdp.models.families.outputs import ClassicalOutput, GaussianOutput, Output
from holevo_sdp.models.families.source import Source
from holevo_sdp.models.gaussian import GaussianModel
from holevo_sdp.models.model import Model

Function = Callable[..., Any]
Parameters = Iterable[str] | Mapping[str, Any] | None

# The kind of model that a family gives. The default lets a plain `Family` annotate any; `typing` has that from 3.13.
if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Built = TypeVar("Built", covariant=True, default=Any)
else:
    from typing import TypeVar

    Built = TypeVar("Built", covariant=True)


class _Options(TypedDict, total=False):
    derivative: Function | None
    atol: float | None


class Family(Generic[Built]):
    """States as a function of parameters, from which `at` gives the model at a point.

    Parameters
    ----------
    f : callable
        Returns a density matrix or a ket, as an array or a `qutip.Qobj`; or the `Result` of `qutip.mesolve` or
        `sesolve`, whose tolerances then set the error. A ket's global phase may jump between calls. Outside its
        domain `f` may raise, or return NaN or anything that is no state. It may also return a `Model` or a
        `GaussianModel`, which is taken as it is, with its own names and derivatives.
    parameters : list of str or dict, optional
        The arguments of `f` that are unknown; by default all that `functools.partial` has not set. The others are
        settings. A dict also gives defaults. An array among those, as in {"theta": np.zeros(3)}, makes a vector of
        parameters, which are named "theta[0]", "theta[1]", ...
    derivative : callable, optional
        Takes the arguments of `f` and returns the derivatives, in the order of `parameters` or as a dict. Without it
        `f` is differentiated numerically, at about 7 calls per parameter. The error of each entry is measured, and
        every bracket covers it.
    atol : float, optional
        The error of each entry of the states. It is for errors that vary smoothly, and so cannot be measured.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> import numpy as np
    >>> def noon(phase, photons=1):
    ...     return np.array([1, np.exp(1j * photons * phase)]) / np.sqrt(2)
    >>> family = hs.Family(noon, ["phase"])
    >>> round(hs.sld_bound(family.at(0.3, photons=4)), 6)  # 1 / photons^2
    0.0625
    """

    @overload
    def __init__(
        self: "Family[GaussianModel]",
        f: Callable[..., GaussianModel],
        parameters: Parameters = None,
        *,
        derivative: Function | None = None,
        atol: float | None = None,
    ) -> None: ...

    @overload
    def __init__(
        self: "Family[Model]",
        f: Function,
        parameters: Parameters = None,
        *,
        derivative: Function | None = None,
        atol: float | None = None,
    ) -> None: ...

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
        if derivative is not None and not callable(derivative):
            raise ModelError(f"derivative must be a function, but is {type(derivative).__name__}.")
        self._source = Source(f, Arguments(f, parameters), Output(), derivative, checked_atol(atol))

    @classmethod
    def classical(cls, f: Function, parameters: Parameters = None, **options: Unpack[_Options]) -> "Family[Model]":
        """A family of probability distributions.

        Parameters
        ----------
        f : callable
            Returns the probabilities of the outcomes, (n,).
        parameters : list of str or dict, optional
            The arguments of `f` that are unknown; by default all. The others are settings. A dict also gives defaults,
            and an array among those makes a vector of parameters.
        **options
            `derivative`, a function of the same arguments that returns the derivatives (p, n) or a dict of them; and
            `atol`, the error of each probability.

        Returns
        -------
        Family
            Its `at` gives a `Model` of probabilities.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> coin = hs.Family.classical(lambda q: [q, 1 - q])
        >>> round(hs.sld_bound(coin.at(0.2)), 4)  # q (1 - q)
        0.16
        """
        family: Family = cls(f, parameters, **options)
        family._source = replace(family._source, output=ClassicalOutput())
        return family

    @classmethod
    def gaussian(
        cls,
        f: Function,
        parameters: Parameters = None,
        *,
        hbar: float = 1,
        ordering: str = "xpxp",
        **options: Unpack[_Options],
    ) -> "Family[GaussianModel]":
        """A family of Gaussian states of m modes.

        Parameters
        ----------
        f : callable
            Returns (mean, cov), of shapes (2m,) and (2m, 2m). The vacuum's cov is hbar/2 times the identity.
        parameters : list of str or dict, optional
            The arguments of `f` that are unknown; by default all. The others are settings. A dict also gives defaults,
            and an array among those makes a vector of parameters.
        hbar : float
            The constant in [x, p] = i hbar.
        ordering : {"xpxp", "xxpp"}
            "xpxp" for (x1, p1, x2, p2, ...), or "xxpp" for (x1, x2, ..., p1, p2, ...).
        **options
            `derivative`, a function of the same arguments that returns (dmean, dcov); and `atol`, the error of the
            moments relative to the state's own fluctuations.

        Returns
        -------
        Family
            Its `at` gives a `GaussianModel`.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> thermal = hs.Family.gaussian(lambda n: ([0, 0], [[n + 0.5, 0], [0, n + 0.5]]))
        >>> round(hs.sld_bound(thermal.at(2)), 4)  # n (n + 1)
        6.0
        """
        family: Family = cls(f, parameters, **options)
        family._source = replace(family._source, output=GaussianOutput(hbar, ordering))
        return family

    @property
    def function(self) -> Function:
        """The function that gives the states."""
        return self._source.function

    @property
    def derivative(self) -> Function | None:
        """The function that gives their derivatives, or None if those are found numerically."""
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
        """Evaluate the function, without checking or differentiating the state.

        Parameters
        ----------
        *values
            The parameters, in their order.
        **named
            Parameters or settings by name. Arguments that are left out take their defaults.

        Returns
        -------
        object
            Whatever the function returns.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> print(hs.examples.dice(0.1, t2=0.4))
        [0.1 0.4 0.5]
        """
        return self.function(**self._source.arguments.point(*values, **named))

    def at(self, /, *values: ArrayLike, **named: Any) -> Built:
        """The model at a point, or at a batch of points.

        Parameters
        ----------
        *values : float or array_like
            The parameters, in their order. Arrays of them are broadcast against each other into a batch.
        **named
            Parameters or settings by name. Arguments that are left out take their defaults.

        Returns
        -------
        Model or GaussianModel
            The state with its derivatives along the parameters.

        Raises
        ------
        ModelError
            If the function returns no state there, or has no derivative that can be trusted.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> batch = hs.examples.bloch_qubit.at(0, 0, z=[0, 0.6])
        >>> print(batch.batch_shape, hs.sld_bound(batch).value.round(4))  # 3 - z^2
        (2,) [3.   2.64]
        """
        source, arguments = self._source, self._source.arguments
        origin = arguments.point(*values, **named)
        coordinates = arguments.coordinates(origin)
        points = arguments.points(origin, coordinates.reshape(-1, len(arguments.names)))
        return cast(Built, source.model(points, source.values(points), coordinates.shape[:-1]))

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"Family({name}, parameters={self.parameters}, settings={self.settings})"


def source_of(family: Family) -> Source:
    """What the package works on, which is no part of a family's public face."""
    if not isinstance(family, Family):
        raise ModelError(f"Expected a Family, but got {type(family).__name__}. Wrap the function: Family(f).")
    return family._source
