"""Processes whose matrices are known: Kraus operators, and a superoperator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.channels.process import Accuracy, Link, Passage, Process
from holevo_sdp.models.dynamics.equation import Change
from holevo_sdp.models.dynamics.operators import Operator, dagger, product

# A matrix, and then its derivatives, with None for one that is zero. Dense ones may have a batch's leading axes.
MatrixJet = list[Operator | None]


def chained(maps: MatrixJet, values: Array, links: Sequence[Link]) -> Array:
    """The chain rule, d(M x) = M dx + dM x, for `values` (..., R, n, C)."""
    images = product(maps[0], values)
    for index, source, target in links:
        if maps[index] is not None:
            images[..., target, :, :] += product(maps[index], values[..., source : source + 1, :, :])[..., 0, :, :]
    return images


def own_links(count: int) -> list[Link]:
    """Those of a process whose `count` parameters are the jet's."""
    return [Link(index, 0, index) for index in range(1, count + 1)]


def by_rows(jets: Array) -> MatrixJet:
    """From an array (..., R, m, n)."""
    return list(np.moveaxis(jets, -3, 0))


@dataclass(eq=False)
class Kraus(Process):
    """rho -> sum_k K_k rho K_k^H, for the k `operators`."""

    operators: list[MatrixJet]
    accuracy: Accuracy

    def __post_init__(self) -> None:
        first: Operator = self.operators[0][0]
        self.batch, (self.outputs, self.inputs), self.branches = first.shape[:-2], first.shape[-2:], len(self.operators)

    def on_factors(self, values: Array, links: Sequence[Link]) -> Passage:
        branches = [chained(operator, values, links) for operator in self.operators]
        return Passage(np.concatenate(branches, axis=-1), self.accuracy)

    def on_matrices(self, values: Array, links: Sequence[Link]) -> Passage:
        """K acts on the row index of rho, and its conjugate on the column index."""
        total: Array | int = 0
        for operator, conjugate in zip(self.operators, self._conjugates, strict=True):
            half = _on_first_index(operator, values, self.inputs, links)
            total = total + _on_first_index(conjugate, half, self.outputs, links)
        return Passage(np.asarray(total), self.accuracy)

    def pulled_back(self, cotangents: Array, links: Sequence[Link]) -> Array:
        parts = np.split(cotangents, len(self.operators), axis=-1)
        return np.sum([chained(*both, links) for both in zip(self.adjoint.operators, parts, strict=True)], axis=0)

    @cached_property
    def adjoint(self) -> "Kraus":
        return Kraus(
            [[None if each is None else dagger(each) for each in jet] for jet in self.operators], self.accuracy
        )

    def mapped(self, change: Change, dimension: int) -> "Kraus":
        operators = [
            [None if each is None else change(each, "Kraus operator") for each in jet] for jet in self.operators
        ]
        return Kraus(operators, self.accuracy)

    @cached_property
    def _conjugates(self) -> list[MatrixJet]:
        return [[None if each is None else each.conj() for each in jet] for jet in self.operators]


def _on_first_index(operator: MatrixJet, values: Array, second: int, links: Sequence[Link]) -> Array:
    """Acts on the index a of `values` (..., R, a x `second`, C), and then exchanges the two indices."""
    columns = values.shape[-1]
    images = chained(operator, values.reshape(*values.shape[:-2], -1, second * columns), links)
    exchanged = images.reshape(*images.shape[:-1], second, columns).swapaxes(-3, -2)
    return exchanged.reshape(*images.shape[:-2], -1, columns)


@dataclass(eq=False)
class Superoperator(Process):
    """The `matrices` (..., outputs^2, inputs^2) act on the rows of rho, laid end to end."""

    matrices: MatrixJet
    accuracy: Accuracy
    branches = math.inf

    def __post_init__(self) -> None:
        first: Operator = self.matrices[0]
        self.batch, (self.outputs, self.inputs) = first.shape[:-2], map(math.isqrt, first.shape[-2:])

    def on_matrices(self, values: Array, links: Sequence[Link]) -> Passage:
        return Passage(chained(self.matrices, values, links), self.accuracy)

    @cached_property
    def adjoint(self) -> "Superoperator":
        return Superoperator([None if each is None else dagger(each) for each in self.matrices], self.accuracy)
