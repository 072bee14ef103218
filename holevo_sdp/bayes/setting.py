"""The arguments that the Bayesian bounds share, and their values on a mesh."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.bayes.mesh import WEIGHTS, Mesh, Sampler, nodes
from holevo_sdp.bayes.path import Path
from holevo_sdp.bayes.prior import Prior
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.metric import sld_metric
from holevo_sdp.geometry.uncertainty import information_range
from holevo_sdp.models.base import state_of
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import as_count, as_finite_real

Target = Callable[[float], float] | None

# The first cells with more of the prior's mass than this are scanned at twice their number of nodes.
_HEAVY_CELL = 0.1

# A feature that takes cells below this share of the prior's spread could lie between the first nodes.
_NARROW_FEATURE = 0.05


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
        self.edges = self.prior.edges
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

        return Mesh.over(self.edges, both)

    def scanned(self, signatures: Sampler) -> Self:
        """With first cells around the narrow features of these cheap channels of size 1, such as a resonance."""

        def assess(mesh: Mesh) -> tuple[Array, bool]:
            return mesh.roughness(mesh.values[:-1]).max(0) * mesh.integrals(self.values(mesh).density), True

        setting, edges = copy.copy(self), self.edges
        is_heavy = self.prior.density(nodes(edges)) @ WEIGHTS * np.diff(edges) / 2 > _HEAVY_CELL
        setting.edges = np.union1d(edges, (edges[:-1] + np.diff(edges) / 2)[is_heavy])
        mesh, _ = setting.mesh(signatures).refined(assess)
        is_narrow = np.diff(mesh.edges) < _NARROW_FEATURE * self.prior.spread
        setting.edges = np.unique(np.concatenate([edges, mesh.edges[:-1][is_narrow], mesh.edges[1:][is_narrow]]))
        return setting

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


def with_information(setting: Setting, source: Any) -> Mesh:
    """The first cells, with one copy's Fisher information, and the least and the most that its errors allow.

    The `source` is a family, a function or a number.
    """
    if isinstance(source, Family):
        path = Path(source, setting.prior.centre)
        setting = setting.scanned(path.signatures)

        def information(x: Array) -> Array:
            return np.reshape(information_range(sld_metric(state_of(path.model(x)))), (3, *x.shape))

    elif callable(source):
        unit = 1 / setting.prior.spread**2

        def information(x: Array) -> Array:
            return _calls(source, "The information", x)[None].repeat(3, axis=0)

        setting = setting.scanned(lambda x: np.arcsinh(information(x)[:1] / unit))
    elif (number := as_finite_real(source, "The information").values).ndim:
        raise ModelError("source must be a Family, a function or one number, but is an array.")
    else:

        def information(x: Array) -> Array:
            return np.full((3, *x.shape), number)

    def sample(x: Array) -> Array:
        values = information(x)
        if values[0].min() < -1e-12 * values[0].max():
            raise ModelError(
                f"The information is {values[0].min():g} at {x.flat[values[0].argmin()]:g}, but cannot be negative."
            )
        return np.clip(values, 0, 1e60 / setting.prior.spread**2)

    return setting.mesh(sample)


def _calls(function: Callable[[float], float], label: str, x: Array) -> Array:
    values = np.array([function(point) for point in x.ravel()])
    if values.size != x.size or values.dtype.kind not in "biuf":
        raise ModelError(f"{label} must return one real number for each point.")
    if not np.isfinite(values).all():
        raise ModelError(
            f"{label} is not finite at {x.flat[np.isfinite(values).argmin()]:.12g}, where the prior has weight."
        )
    return values.reshape(x.shape).astype(float)
