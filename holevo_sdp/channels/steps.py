"""A channel as a list of steps, each of which is a process on one factor of a tensor product."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, norm
from holevo_sdp.channels.process import Accuracy, Link, Passage, Process
from holevo_sdp.errors import TooLargeError
from holevo_sdp.models.inputs import require_dimension, require_size

MAX_STEPS = 10**5

_SMALLER = "Start from a ket, ask for fewer times at once, or use parallel(n, symmetric=True)."


class Step(NamedTuple):
    """A `process` whose parameters have these `names`, between identities of the dimensions `left` and `right`."""

    process: Process
    names: tuple[str, ...]
    left: int = 1
    right: int = 1

    def beside(self, left: int, right: int) -> "Step":
        return Step(self.process, self.names, left * self.left, self.right * right)


class Jet(NamedTuple):
    """A state and its p derivatives: a factor (..., 1 + p, n, r), or its blocks' flat entries (..., 1 + p, M, 1)."""

    values: Array
    is_factor: bool
    accuracy: Accuracy

    @classmethod
    def of_state(cls, factor: Array, parameters: int) -> "Jet":
        """For an exact `factor` (n, r) that depends on none of the `parameters`."""
        values = np.zeros((1 + parameters, *factor.shape), complex)
        values[0] = factor
        return cls(values, True, Accuracy.of(0, np.zeros(parameters)))

    def squared(self) -> "Jet":
        """As a matrix, rho = a a^H."""
        if not self.is_factor:
            return self
        products = self.values @ adjoint(self.values[..., :1, :, :])
        products[..., 1:, :, :] += adjoint(products[..., 1:, :, :])
        return Jet(flatten(products)[..., None], False, self.accuracy)

    def slope_norms(self) -> Array:
        return norm(flatten(self.values[..., 1:, :, :]))


def require_steps(count: int) -> None:
    if count > MAX_STEPS:
        raise TooLargeError(
            f"The channel would take {count:.3g} steps one by one; the limit is {MAX_STEPS:.0e}. Only the power of a "
            "small channel is found by squaring."
        )


def run(steps: Sequence[Step], names: tuple[str, ...], jet: Jet) -> Jet:
    """The output for a `jet` whose parameters have these `names`. Those of the steps are among them."""

    @cache
    def chain_rule(own: tuple[str, ...]) -> tuple[list[Link], Array]:
        places = [names.index(name) for name in own]
        return [Link(index + 1, 0, place + 1) for index, place in enumerate(places)], np.eye(len(names))[places]

    stays_factor, uses = _planned(steps, jet), Counter(step.process for step in steps)
    for step in steps:
        # A factor that is to outgrow the matrix is squared while that is still cheap.
        if not stays_factor and (step.process.branches == math.inf or jet.values.shape[-1] ** 2 > jet.values.shape[-2]):
            jet = jet.squared()
        links, places = chain_rule(step.names)
        values, added = _through(step, jet.values, jet.is_factor, links, uses[step.process])
        accuracy = jet.accuracy._replace(peaks=np.maximum(jet.accuracy.peaks, jet.slope_norms()))
        jet = Jet(values, jet.is_factor, accuracy.then(added, places))
    return jet if stays_factor else jet.squared()


def pulled_back(steps: Sequence[Step], names: tuple[str, ...], cotangents: Array, is_factor: bool) -> Array:
    """The adjoint of `run`. Its first row is the gradient in the input, for these `cotangents` of the output's rows."""
    uses = Counter(step.process for step in steps)
    for step in reversed(steps):
        links = [Link(index + 1, names.index(name) + 1, 0) for index, name in enumerate(step.names) if name in names]
        if is_factor:
            cotangents = _factor_pulled_back(step, cotangents, links)
        else:
            backwards = step._replace(process=step.process.adjoint)
            cotangents = _through(backwards, cotangents, False, links, uses[step.process]).values
    return cotangents


def _planned(steps: Sequence[Step], jet: Jet) -> bool:
    """Whether the output is a factor with no more columns than rows. A job that is too large is refused here."""
    rows, length, rank = jet.values.shape[-3:]
    dimension, columns = (length, float(rank)) if jet.is_factor else (math.isqrt(length), math.inf)
    batch = np.broadcast_shapes(jet.values.shape[:-3], *{step.process.batch for step in steps})
    widest = dimension
    for process, _, left, right in steps:
        dimension, columns = left * process.outputs * right, columns * process.branches
        widest = max(widest, dimension)
    stays_factor = columns <= dimension
    if not stays_factor:
        require_dimension("The state", widest, _SMALLER)
    require_size("The output", (*batch, rows, widest, int(columns) if stays_factor else widest), _SMALLER)
    return stays_factor


def _through(step: Step, values: Array, is_factor: bool, links: Sequence[Link], uses: int) -> Passage:
    """The levels beside the step become columns, so that its process sees its own factor alone."""
    process, _, left, right = step
    inputs = math.prod(values.shape[:-3])
    if is_factor:
        process = process.for_columns(uses * inputs * left * right * values.shape[-1])
        return _on_factor(step, values, lambda columns: process.on_factors(columns, links))
    process = process.for_columns(uses * inputs * (left * right) ** 2)
    if left * right == 1:
        return process.on_matrices(values, links)
    columns = _regrouped(values, (left, process.inputs, right) * 2, (1, 4, 0, 2, 3, 5), process.inputs**2)
    images, accuracy = process.on_matrices(columns, links)
    shape = (process.outputs, process.outputs, left, right, left, right)
    return Passage(_regrouped(images, shape, (2, 0, 3, 4, 1, 5), (left * process.outputs * right) ** 2), accuracy)


def _on_factor(step: Step, values: Array, act: Callable[[Array], Passage]) -> Passage:
    process, _, left, right = step
    if left * right == 1:
        return act(values)
    rank = values.shape[-1]
    images, accuracy = act(_regrouped(values, (left, process.inputs, right, rank), (1, 0, 2, 3), process.inputs))
    shape = (process.outputs, int(process.branches), left, right, rank)
    return Passage(_regrouped(images, shape, (2, 0, 3, 1, 4), left * process.outputs * right), accuracy)


def _factor_pulled_back(step: Step, cotangents: Array, links: Sequence[Link]) -> Array:
    """`_on_factor` from its end to its beginning."""
    process, _, left, right = step
    branches = int(process.branches)
    rank = cotangents.shape[-1] // branches
    columns = _regrouped(cotangents, (left, process.outputs, right, branches, rank), (1, 3, 0, 2, 4), process.outputs)
    images = process.pulled_back(columns, links)
    return _regrouped(images, (process.inputs, left, right, rank), (1, 0, 2, 3), left * process.inputs * right)


def _regrouped(values: Array, shape: tuple[int, ...], order: tuple[int, ...], length: int) -> Array:
    """The last two axes are read in this `shape`, put into another `order`, and joined into `length` rows."""
    leading = values.shape[:-2]
    axes = (*range(len(leading)), *(len(leading) + axis for axis in order))
    return values.reshape(leading + shape).transpose(axes).reshape(*leading, length, -1)
