"""The arguments that the Bayesian bounds share, and their values on a mesh."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.bayes.mesh import Mesh, Sampler, nodes
from holevo_sdp.bayes.prior import Prior
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.fisher import fisher_information
from holevo_sdp.models.families.family import Family, Point, require_family
from holevo_sdp.models.inputs import as_count, as_finite_real

Target = Callable[[float], float] | None


class Values(NamedTuple):
    """At the nodes (cells, ORDER): the prior's `density`, the `target` less a constant, and the sampled `channels`."""

    density: Array
    target: Array
    channels: Array


class Setting:
    """A `prior`, the `target` function, and `copies` (C,), flattened from their `shape`."""

    def __init__(self, prior: Any, copies: Any, target: Target) -> None:
        if target is not None and not callable(target):
            raise ModelError(f"target must be a function of the parameter, but is {type(target).__name__}.")
        counts = as_finite_real(copies, "copies").values
        self.prior, self._target, self.shape = Prior(prior), target, counts.shape
        self.copies = np.array([as_count(count, "copies") for count in counts.ravel().tolist()], float)
        self.offset = float(
            self.prior.centre if target is None else _calls(target, "target", np.array(self.prior.centre))
        )

    def mesh(self, sample: Sampler) -> Mesh:
        """The first cells, with the channels of `sample` and then the target."""

        def both(x: Array) -> Array:
            target = 0 * x if self._target is None else _calls(self._target, "target", x) - self.offset
            try:
                return np.concatenate([sample(x), [target]])
            except ModelError as error:
                if not self.prior.is_cut.any():
                    raise
                low, high = self.prior.edges[[0, -1]]
                raise ModelError(
                    f"{error} The prior's tails are followed from {low:.3g} to {high:.3g}. If that leaves the domain, "
                    "cut them, as stats.truncnorm does."
                ) from error

        return Mesh.over(self.prior.edges, both)

    def values(self, mesh: Mesh) -> Values:
        target = nodes(mesh.edges, self.offset) if self._target is None else mesh.values[-1]
        return Values(self.prior.density(nodes(mesh.edges)), target, mesh.values[:-1])

    def resolved(self, sample: Sampler) -> tuple[Mesh, float]:
        """A mesh that resolves the prior, the target and channels of size 1, and the relative error that is left."""

        def assess(mesh: Mesh) -> tuple[Array, bool]:
            density, target, channels = self.values(mesh)
            variance = mesh.integrals(density * target**2)
            masses, scale = mesh.integrals(density), reciprocal(variance.sum())
            errors = mesh.roughness(channels).sum(0) + relative(mesh.roughness(density), density)
            importance = masses + variance * scale
            return errors * importance + mesh.roughness(target) * np.sqrt(masses * importance * scale), True

        mesh, error = self.mesh(sample).refined(assess)
        density, target, _ = self.values(mesh)
        masses, variance = mesh.integrals(np.array([density, density * target**2]))
        if (lost := self.prior.beyond(variance) * reciprocal(variance.sum())) > 1e-3:
            raise ModelError("The prior's tails are too heavy: the target has no finite variance under it.")
        return mesh, error + lost + abs(masses.sum() - 1)


def relative(errors: Array, values: Array) -> Array:
    """Each cell's error over its largest value."""
    return errors * reciprocal(np.abs(values).max(-1))


def points_along(family: Family, x: Array) -> list[Point]:
    if len(names := require_family(family).parameters) != 1:
        raise ModelError(
            f"The family has the parameters {list(names)}, but these bounds are for one. "
            f"Make the others settings: Family(f, [{names[0]!r}])."
        )
    return family.points(family.point(0.0), x.reshape(-1, 1))


def information_sampler(source: Any, spread: float) -> Sampler:
    """One copy's Fisher information, from a family, a function or a number, for a prior of this `spread`."""

    def sample(x: Array) -> Array:
        if isinstance(source, Family):
            model = source.model_at(points_along(source, x), x.shape, negligible=1e-11 / spread)
            values = fisher_information(model)[..., 0, 0]
        elif callable(source):
            values = _calls(source, "The information", x)
        elif (number := as_finite_real(source, "The information").values).ndim:
            raise ModelError("source must be a Family, a function or one number, but is an array.")
        else:
            values = np.full(x.shape, number)
        if values.min() < -1e-12 * values.max():
            raise ModelError(
                f"The information is {values.min():g} at {x.flat[values.argmin()]:g}, but cannot be negative."
            )
        return np.clip(values, 0, 1e60 / spread**2)[None]

    return sample


def _calls(function: Callable[[float], float], label: str, x: Array) -> Array:
    values = np.array([function(point) for point in x.ravel()])
    if values.size != x.size or values.dtype.kind not in "biuf":
        raise ModelError(f"{label} must return one real number for each point.")
    if not np.isfinite(values).all():
        raise ModelError(
            f"{label} is not finite at {x.flat[np.isfinite(values).argmin()]:.12g}, where the prior has weight."
        )
    return values.reshape(x.shape).astype(float)
