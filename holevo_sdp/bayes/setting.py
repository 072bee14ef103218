"""The arguments that the Bayesian bounds share, and their values on a mesh."""

import reprlib
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.bayes.path import Path
from holevo_sdp.bayes.prior import Prior, PriorLike, read_prior
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.metric import sld_metric
from holevo_sdp.geometry.uncertainty import information_range
from holevo_sdp.mesh import TOLERANCE, WEIGHTS, Assessment, Mesh, Sampler, halved, nodes, refine_worst
from holevo_sdp.models.base import state_of
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import as_count, as_finite_real

Function: TypeAlias = Callable[[float], float]
InformationLike: TypeAlias = Family | Function | float

# First cells with more of the prior's mass than this are halved for the scan, which puts nodes 1.2% of the range apart.
_HEAVY_CELL = 0.1

# A feature that takes cells below this share of the prior's spread could lie between the first nodes.
_NARROW_FEATURE = 0.05

# If the last cells of cut tails hold this share of the target's variance, the variance does not converge.
_HEAVY_TAIL = 1e-3

# A formula for the information may be rounded below zero by this share of its largest value.
_NEGATIVE_ROUNDING = 1e-12

# Infinite information is held at this, in units of 1 / spread^2, so that its products stay finite.
_MOST_INFORMATION = 1e60


class Values(NamedTuple):
    """At the nodes (cells, ORDER): the prior's density `p`, the target `f` less a constant, and the `samples`."""

    p: Array
    f: Array
    samples: Array


class Setting:
    """A `prior`, the `target` function, whose value at the prior's centre is `offset`, and `copies` (C,).

    The copies are flattened from their `shape`. A target of None is the parameter itself.
    """

    def __init__(self, prior: PriorLike | Prior, copies: ArrayLike, target: Function | None) -> None:
        if target is not None and not callable(target):
            raise ModelError(f"target must be a function of the parameter, but is {type(target).__name__}.")
        self.copies, self.shape = read_copies(copies)
        self.prior = read_prior(prior)
        self.target = target
        centre = self.prior.centre
        self.offset = float(centre if target is None else _calls(target, "target", np.array(centre)))

    def f(self, x: Array) -> Array:
        """The target less its `offset`, whose square would otherwise swamp the errors."""
        values = x if self.target is None else _calls(self.target, "target", x)
        return values - self.offset

    def sampled(self, sample: Sampler, x: Array) -> Array:
        """sample(x). A refusal says how far the prior's tails are followed, which is its usual cause."""
        try:
            return sample(x)
        except ModelError as error:
            if not self.prior.is_cut.any():
                raise
            low, high = self.prior.edges[[0, -1]]
            raise ModelError(
                f"{error} The prior's tails are followed from {low:.3g} to {high:.3g}. If that leaves the domain, "
                "cut them, as stats.truncnorm does."
            ) from error

    def mesh(self, edges: Array, sample: Sampler) -> Mesh:
        """A mesh of the functions that `sample` gives, and then of the target. `values` takes it apart."""
        return Mesh.over(edges, lambda x: np.concatenate([self.sampled(sample, x), [self.f(x)]]))

    def values(self, mesh: Mesh) -> Values:
        f = nodes(mesh.edges, self.offset) if self.target is None else mesh.values[-1]
        return Values(self.prior.density(nodes(mesh.edges)), f, mesh.values[:-1])

    def scan_edges(self) -> Array:
        """Cells fine enough that a resonance of width 1e-3 of the prior's range shows at their nodes."""
        edges = self.prior.edges
        return halved(edges, self._masses(edges) > _HEAVY_CELL)

    def edges_around_features(self, signatures: Sampler) -> Array:
        """The prior's first cells, and cells around the narrow features of these cheap functions of size 1."""

        def assess(mesh: Mesh) -> Assessment[None]:
            # The masses sum to 1, so where every cell is smooth they need not be computed.
            errors = mesh.roughness(mesh.values).max(0)
            if errors.max() <= TOLERANCE:
                return Assessment(None, np.zeros_like(errors))
            return Assessment(None, errors * self._masses(mesh.edges))

        scan, _ = refine_worst(Mesh.over(self.scan_edges(), lambda x: self.sampled(signatures, x)), assess)
        is_narrow = 2 * scan.halves[:, 0] < _NARROW_FEATURE * self.prior.spread
        if not is_narrow.any():
            return self.prior.edges
        return np.unique(np.concatenate([self.prior.edges, scan.edges[:-1][is_narrow], scan.edges[1:][is_narrow]]))

    def resolved(self, mesh: Mesh, functions: int | None = None) -> tuple[Mesh, float]:
        """Refine until p, f and the first so many sampled `functions`, of size 1, are resolved.

        Return the relative error that is left too. An error of p or of a sample counts by the cell's share of the mass
        and of the variance. One of f changes int p f^2 by at most |df| sqrt(mass x variance), by Cauchy-Schwarz.
        """

        def assess(mesh: Mesh) -> Assessment[tuple[Array, Array]]:
            p, f, samples = self.values(mesh)
            masses = mesh.integrals(p)
            variances = mesh.integrals(p * f**2)
            per_variance = reciprocal(variances.sum())
            importance = masses + variances * per_variance
            errors = importance * (mesh.roughness(samples[:functions]).sum(0) + relative_roughness(mesh, p))
            errors += mesh.roughness(f) * np.sqrt(masses * importance * per_variance)
            return Assessment((masses, variances), errors)

        mesh, ((masses, variances), errors, _) = refine_worst(mesh, assess)
        in_tails = self.prior.beyond(variances) * reciprocal(variances.sum())
        if in_tails > _HEAVY_TAIL:
            raise ModelError("The prior's tails are too heavy: the target has no finite variance under it.")
        return mesh, errors.sum() + in_tails + abs(masses.sum() - 1)

    def resolving_states(self, path: Path) -> tuple[Mesh, float]:
        """`resolved`, for the states along a path."""
        edges = self.edges_around_features(path.signatures)
        return self.resolved(self.mesh(edges, path.signatures))

    def _masses(self, edges: Array) -> Array:
        return self.prior.density(nodes(edges)) @ WEIGHTS * (edges[1:] - edges[:-1]) / 2


def relative_roughness(mesh: Mesh, values: Array) -> Array:
    """Each cell's roughness over its largest value."""
    return mesh.roughness(values) * reciprocal(np.abs(values).max(-1))


def read_information(setting: Setting, source: InformationLike) -> tuple[Array, Sampler]:
    """The edges of first cells around the narrow features of one copy's Fisher information, and its sampler.

    That gives three functions: the information, and the least and the most that the model's errors allow.
    """
    spread = setting.prior.spread
    if isinstance(source, Family):
        path = Path(source, setting.prior.centre)
        edges = setting.edges_around_features(path.signatures)

        def information(x: Array) -> Array:
            metric = sld_metric(state_of(path.model(x)))
            return np.reshape(information_range(metric), (3, *x.shape))

    elif callable(source):
        edges = setting.edges_around_features(
            lambda x: np.arcsinh(_calls(source, "The information", x)[None] * spread**2)
        )

        def information(x: Array) -> Array:
            return _calls(source, "The information", x)[None].repeat(3, axis=0)

    else:
        number = read_numbers(
            source, "source", "Pass a Family, or one copy's Fisher information as a function or a number."
        )
        if number.ndim:
            raise ModelError("source must be a Family, a function or one number, but is an array.")
        edges = setting.prior.edges

        def information(x: Array) -> Array:
            return np.full((3, *x.shape), number)

    def sample(x: Array) -> Array:
        values = information(x)
        if values[0].min() < -_NEGATIVE_ROUNDING * values[0].max():
            raise ModelError(
                f"The information is {values[0].min():g} at {x.flat[values[0].argmin()]:g}, but cannot be negative."
            )
        return values.clip(0, _MOST_INFORMATION / spread**2)

    return edges, sample


def read_copies(copies: ArrayLike) -> tuple[Array, tuple[int, ...]]:
    """The numbers of copies, flattened, and their shape."""
    counts = read_numbers(copies, "copies", "Pass a whole number of copies, or a list of such numbers.")
    return np.array([as_count(count, "copies") for count in counts.ravel().tolist()], float), counts.shape


def read_numbers(given: object, label: str, advice: str) -> Array:
    try:
        return as_finite_real(given, label).values
    except ModelError as error:
        raise ModelError(f"{label} is {reprlib.repr(given)}. {advice}") from error


def _calls(function: Function, label: str, x: Array) -> Array:
    values = np.array([function(point) for point in x.ravel()])
    if values.size != x.size or values.dtype.kind not in "biuf":
        raise ModelError(f"{label} must return one real number for each point.")
    if not np.isfinite(values).all():
        raise ModelError(
            f"{label} is not finite at {x.flat[np.isfinite(values).argmin()]:.12g}, where the prior has weight."
        )
    return values.reshape(x.shape).astype(float)
