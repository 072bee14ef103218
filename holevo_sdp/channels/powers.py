"""Many rounds of a small channel, by squaring its table."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.channels.process import Link, Passage, Process
from holevo_sdp.channels.steps import Jet, Step, require_steps, run
from holevo_sdp.channels.tables import Kraus, Superoperator, by_rows, chained, own_links
from holevo_sdp.errors import ModelError
from holevo_sdp.models.dynamics.equation import Change

# The largest table that is squared, in all its entries.
_TABLE_ENTRIES = 2**23


def repeated(steps: Sequence[Step], names: tuple[str, ...], dimension: int, count: int) -> tuple[Step, ...]:
    """`count` rounds of some `steps`. The table costs as much as one round for each of its columns."""
    power = Power(steps, names, dimension, count)
    columns = dimension if power.branches == 1 else dimension**2
    if count > columns and math.prod(power.batch) * (1 + len(names)) * columns**2 <= _TABLE_ENTRIES:
        return (Step(power, names),)
    return unrolled(steps, count)


def unrolled(steps: Sequence[Step], count: int) -> tuple[Step, ...]:
    require_steps(len(steps) * count)
    return tuple(steps) * count


def choi_jet(steps: Sequence[Step], names: tuple[str, ...], dimension: int) -> Jet:
    """The output for one half of the ket sum_a |a>|a> / sqrt(dimension). It holds all that there is to the channel."""
    entangled = np.eye(dimension).reshape(-1, 1) / math.sqrt(dimension)
    return run([step.beside(1, dimension) for step in steps], names, Jet.of_state(entangled, len(names)))


class Power(Process):
    """`count` rounds of some `steps` on this `dimension`, whose parameters have these `names`."""

    def __init__(self, steps: Sequence[Step], names: tuple[str, ...], dimension: int, count: int) -> None:
        self.steps, self.names, self.count = steps, names, count
        self.inputs = self.outputs = dimension
        self.batch = np.broadcast_shapes(*{step.process.batch for step in steps})
        self.branches = 1 if all(step.process.branches == 1 for step in steps) else math.inf

    def on_factors(self, values: Array, links: Sequence[Link]) -> Passage:
        return self.table.on_factors(values, links)

    def on_matrices(self, values: Array, links: Sequence[Link]) -> Passage:
        return self.table.on_matrices(values, links)

    @property
    def adjoint(self) -> Process:
        return self.table.adjoint

    def mapped(self, change: Change, dimension: int) -> "Power":
        steps = [whole_step(step)._replace(process=step.process.mapped(change, dimension)) for step in self.steps]
        return Power(steps, self.names, dimension, self.count)

    @cached_property
    def table(self) -> Kraus | Superoperator:
        size, choi = self.inputs, choi_jet(self.steps, self.names, self.inputs)
        leading = choi.values.shape[:-2]
        if self.branches == 1:
            one_round = math.sqrt(size) * choi.values.reshape(*leading, size, size)
        else:
            entries = choi.squared().values.reshape(*leading, size, size, size, size)
            one_round = size * entries.swapaxes(-3, -2).reshape(*leading, size**2, size**2)
        jets = by_rows(_power(one_round, self.count))

        # Which input will show a derivative, and in which round, is not known.
        accuracy = choi.accuracy._replace(error=choi.accuracy.error + EPS, peaks=choi.accuracy.sizes).repeated(
            self.count
        )
        return Kraus([jets], accuracy) if self.branches == 1 else Superoperator(jets, accuracy)


def whole_step(step: Step) -> Step:
    """Refuse a step on a part of the space, which has no meaning on the spin blocks."""
    if step.left * step.right > 1:
        raise ModelError("A tensor product of channels cannot act on spin blocks. Write it in the total spin.")
    return step


def _power(jets: Array, count: int) -> Array:
    """Of a matrix and its derivatives (..., R, N, N), by the binary digits of `count`."""
    links, result = own_links(jets.shape[-3] - 1), jets
    for digit in f"{count:b}"[1:]:
        result = chained(by_rows(result), result, links)
        if digit == "1":
            result = chained(by_rows(jets), result, links)
    return result
