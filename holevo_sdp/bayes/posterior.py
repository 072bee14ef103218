"""What is known about the parameters after the outcomes have been counted."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, pieces, read_only
from holevo_sdp.bayes.joint.lattice import Lattice, resolved_lattice, variable_at
from holevo_sdp.bayes.joint.likelihood import CountsLikelihood
from holevo_sdp.bayes.joint.prior import JointPriorLike, ProductPrior
from holevo_sdp.bayes.joint.study import Asked, Study, generic_point
from holevo_sdp.bayes.mmse import read_effects
from holevo_sdp.bayes.path import require_family
from holevo_sdp.bounds.measurement import Measurement
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import Operand, as_between, as_finite_real
from holevo_sdp.models.names import parameter_indices
from holevo_sdp.models.povm import Povm
from holevo_sdp.threads import one_thread

_MAX_PARAMETERS = 4

# The scan that counts the state's fringes ignores features below this.
_SCAN_PRECISION = 1e-2

# A marginal is found on nodes that are so many times closer, and tabulated on so many bins between each two of them.
_MARGINAL_NODES, _MARGINAL_BINS = 4, 32

# The mode is found to this share of the posterior's width, which is all that the rounding of a flat top allows.
_MODE_PRECISION = 1e-7


class _Integrated(NamedTuple):
    """The posterior on a `lattice` over the variables of this `prior`."""

    prior: ProductPrior
    likelihood: CountsLikelihood
    lattice: Lattice

    @classmethod
    def of(cls, study: Study, effects: Povm | None, counts: Array, prior: ProductPrior) -> "_Integrated":
        orders = study.orders(prior, _SCAN_PRECISION)
        for is_exact in (False, True):
            likelihood = CountsLikelihood(study, prior, effects, counts, is_exact)
            integrated = cls(prior, likelihood, resolved_lattice(prior.axes, orders, likelihood, float(counts.sum())))
            if likelihood.has_digits_at(integrated.best_node):
                break
        return integrated

    @property
    def best_node(self) -> Array:
        places = np.unravel_index(self.lattice.depths().argmin(), self.lattice.log_prior.shape)
        return np.array([line.u[place] for line, place in zip(self.lattice.lines, places, strict=True)])

    def weighted_nodes(self) -> tuple[Array, Array]:
        """u (N, p) and the weights, of the nodes that have any."""
        weights = self.lattice.weights()
        places = np.nonzero(weights > 1e-14 * weights.max())
        u = np.column_stack([line.u[own] for line, own in zip(self.lattice.lines, places, strict=True)])
        return u, weights[places]

    def marginal(self, axis: int, index: int) -> Any:
        """The distribution of the parameter `index`, which the variable on this `axis` sets by itself."""
        lines, line = list(self.lattice.lines), self.lattice.lines[axis].finer(_MARGINAL_NODES)
        logs = []
        for part in pieces(len(line.numbers), self.lattice.log_prior.size // len(lines[axis].numbers)):
            lines[axis] = line._replace(numbers=line.numbers[part])
            slab = Lattice.on(lines, self.lattice.radius, self.likelihood)
            by_place = np.moveaxis(slab.log_prior + slab.log_likelihood, axis, 0)
            logs.append(scipy.special.logsumexp(by_place.reshape(len(by_place), -1), axis=1))
        density = scipy.interpolate.CubicSpline(line.scores, scipy.special.softmax(np.concatenate(logs)))

        scores = line.finer(_MARGINAL_BINS).scores
        masses: Array = np.diff(density.antiderivative()(scores))
        masses = np.where(np.diff(scores) < line.step, np.maximum(masses, 0), 0)  # the gaps between peaks are empty
        u = np.tile(generic_point(self.prior), (len(scores), 1))
        u[:, axis] = variable_at(line.axis, scores)
        # Beside an end of the prior's range, several scores round to one value.
        edges, bins = np.unique(self.prior.parameters(u)[:, index], return_inverse=True)
        masses = np.bincount(np.minimum(bins[:-1], len(edges) - 2), masses, len(edges) - 1)
        return scipy.stats.rv_histogram((masses, edges), density=False)()

    def mode(self) -> Array:
        u, weights = self.weighted_nodes()
        mean = weights @ u
        widths = np.sqrt(weights @ (u - mean) ** 2)

        def log_densities(u: Array) -> Array:
            with np.errstate(divide="ignore"):
                own = sum(np.log(axis.prior.pdf(column)) for axis, column in zip(self.prior.axes, u.T, strict=True))
                return own + self.likelihood.exact_logs(u) - np.linalg.slogdet(self.prior.jacobian(u)).logabsdet

        # The weights hold the volume that each node stands for, so the heaviest need not be the densest.
        start = u[log_densities(u).argmax()]
        steps = np.array(
            [line.step * axis.prior.spread for line, axis in zip(self.lattice.lines, self.prior.axes, strict=True)]
        )
        scales = np.minimum(widths, steps)
        ends = np.array([[line.u[0], line.u[-1]] for line in self.lattice.lines])
        towards_the_mean = np.diag(np.where(mean > start, 0.5, -0.5))

        def depth(offsets: Array) -> float:
            return -float(log_densities((start + scales * offsets)[None])[0])

        simplex = np.vstack([np.zeros(len(start)), towards_the_mean])
        options: Any = {"initial_simplex": simplex, "xatol": _MODE_PRECISION, "fatol": np.inf}
        result = scipy.optimize.minimize(
            depth,
            np.zeros(len(start)),
            method="Nelder-Mead",
            bounds=scipy.optimize.Bounds(*((ends.T - start) / scales)),
            options=options,
        )
        return self.prior.parameters((start + scales * result.x)[None])[0]


class Posterior:
    """The distribution of a family's parameters given some counts, as `posterior` returns it.

    Attributes
    ----------
    names : tuple of str
        Those of the p parameters, in the order of the arrays.
    mean : ndarray
        (p,), which is the estimate of least mean square error.
    covariance : ndarray
        (p, p).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> coin = hs.Family.classical(lambda x: [x, 1 - x])
    >>> after = hs.bayes.posterior(coin, None, (0, 1), [6, 2])
    >>> print(after.mean.round(4), after.mode.round(4))  # 7 / 10 and 6 / 8
    [0.7] [0.75]
    """

    def __init__(self, names: tuple[str, ...], prior: ProductPrior, integrate: Callable[..., _Integrated]) -> None:
        self.names, self._integrate, self._marginals = names, integrate, dict[int, Any]()
        self._integrated = integrate(prior)
        u, weights = self._integrated.weighted_nodes()
        x = prior.parameters(u) - prior.centre
        mean = weights @ x
        self.mean = read_only(prior.centre + mean)
        self.covariance = read_only(weights * (x - mean).T @ (x - mean))

    @cached_property
    def mode(self) -> Array:
        """(p,): where the density of the parameters is largest."""
        return read_only(self._integrated.mode())

    def marginal(self, name: str | int) -> Any:
        """The distribution of one parameter, whatever the others are.

        Parameters
        ----------
        name : str or int
            The parameter's name or index.

        Returns
        -------
        frozen scipy.stats distribution
            A fine histogram, with `pdf`, `cdf`, `ppf` and the rest.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> coin = hs.Family.classical(lambda x: [x, 1 - x])
        >>> bias = hs.bayes.posterior(coin, None, (0, 1), [2, 0]).marginal("x")
        >>> print(f"{bias.cdf(0.5):.4f}")
        0.1250
        """
        if len(indices := parameter_indices(self.names, [name])) > 1:
            raise ModelError(f"{name!r} is a vector. Name one entry, such as {self.names[indices[0]]!r}.")
        if (index := indices[0]) not in self._marginals:
            prior, axis = self._integrated.prior.led_by(index)
            integrated = self._integrated if prior is self._integrated.prior else self._integrate(prior)
            self._marginals[index] = integrated.marginal(axis, index)
        return self._marginals[index]

    def interval(self, name: str | int, level: float = 0.95) -> tuple[float, float]:
        """The credible interval of one parameter that leaves equal chances on both sides.

        Parameters
        ----------
        name : str or int
            The parameter's name or index.
        level : float
            The chance that the parameter lies inside.

        Returns
        -------
        tuple of float
            Its two ends.

        Examples
        --------
        >>> import holevo_sdp as hs
        >>> coin = hs.Family.classical(lambda x: [x, 1 - x])
        >>> print("%.3f to %.3f" % hs.bayes.posterior(coin, None, (0, 1), [60, 40]).interval("x"))
        0.502 to 0.691
        """
        low, high = self.marginal(name).interval(as_between(level, "level", 0, 1))
        return float(low), float(high)

    def __repr__(self) -> str:
        pairs = zip(self.names, self.mean, np.sqrt(self.covariance.diagonal()), strict=True)
        return f"Posterior({', '.join(f'{name}={mean:.10g} +- {width:.2g}' for name, mean, width in pairs)})"


def _nothing_wanted(*parameters: Any) -> float:
    """A posterior has no target, so an `Angle` asks only that the state be periodic."""
    return 0


@one_thread()
def posterior(
    family: Family, povm: Operand | Measurement | None, prior: JointPriorLike, counts: ArrayLike
) -> Posterior:
    """The distribution of the parameters, given how often each outcome of a measurement occurred.

    Its density is proportional to P(x) prod_m tr(E_m rho(x))^(k_m), for the prior P and the counts k.

    Parameters
    ----------
    family : Family
        The state of one copy as a function of up to 4 parameters x.
    povm : array_like, Measurement or None
        Effects (M, d, d), or kets (M, d) whose projectors are the effects. None counts a classical family's outcomes.
    prior : pair of floats, distribution or dict
        For one parameter, (a, b) for a uniform density or a continuous scipy.stats distribution. For several, a dict of
        those by name or a list of them, `stats.multivariate_normal` or `stats.dirichlet`.
    counts : array_like
        (M,), whole numbers that are not negative.

    Returns
    -------
    Posterior
        With the `mean`, `covariance` and `mode`, and each parameter's `marginal` and `interval`.

    Raises
    ------
    ModelError
        If an argument is invalid, the prior lacks a parameter or has weight where the family has no state, or the
        counts are impossible.
    TooLargeError
        For more than 4 parameters, or a posterior that is a very thin ridge.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> from scipy import stats
    >>> after = hs.bayes.posterior(hs.examples.dice, None, stats.dirichlet([1, 1, 1]), [5, 3, 9])
    >>> print(after.mean.round(4))  # (counts + 1) / 20
    [0.3 0.2]
    """
    study = Study(Asked(require_family(family), prior, target=_nothing_wanted))
    density = study.density("posterior")
    if len(study.names) > _MAX_PARAMETERS:
        raise TooLargeError(f"posterior takes up to {_MAX_PARAMETERS} parameters, not {len(study.names)}.")
    assert study.states is not None
    state = study.states.states(density.centre[None])
    effects = read_effects(povm, state)
    outcomes = state.dimension if effects is None else effects.traces.size
    counts = as_finite_real(counts, "counts").values.astype(float)
    if counts.shape != (outcomes,) or counts.min() < 0 or (counts % 1).any():
        raise ModelError(f"counts must be {outcomes} whole numbers that are not negative, one for each outcome.")
    return Posterior(study.names, density, partial(_Integrated.of, study, effects, counts))
