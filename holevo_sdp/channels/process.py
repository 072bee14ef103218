"""What every kind of process does, and what it knows about its accuracy.

A process acts on jets: a state, followed by its derivatives. The state is a factor a of rho = a a^H, or the flat
entries of rho. Arrays have the axes (..., R, n, C): a batch, the R rows of the jet, the n entries that the process acts
on, and C columns that it leaves alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.errors import ModelError
from holevo_sdp.models.dynamics.equation import Change


class Link(NamedTuple):
    """One term of the chain rule: a process's `derivative`, counted from 1, takes the row `source` into `target`.

    Forwards the source is the state, and the target one of its derivatives. For a gradient they are exchanged.
    """

    derivative: int
    source: int
    target: int


class Accuracy(NamedTuple):
    """That of a state with p derivatives, or what a process with p parameters adds to it.

    Attributes:
        error: (...), relative to the state.
        decay: (...), at least the logarithm of the factor by which anything could have shrunk.
        sizes: (..., p), those of the terms that each derivative is a sum of. They may cancel.
        peaks: (..., p), how large each derivative may once have been.
        slope_errors: (..., p), the derivatives' errors beyond `error` times `sizes`.
        rounding: (..., p), the part of those that is only rounding.
        rates: (..., p), how fast the logarithm of a level could change, beyond what `sizes` allow.
    """

    error: Array
    decay: Array
    sizes: Array
    peaks: Array
    slope_errors: Array
    rounding: Array
    rates: Array

    @classmethod
    def of(cls, error: Array | float, sizes: Array, decay: Array | float = 0) -> "Accuracy":
        """For derivatives that are as exact as the state, and have not been larger than they are."""
        zeros = np.zeros(sizes.shape)
        return cls(np.asarray(error), np.asarray(decay), sizes, zeros, zeros, zeros, zeros)

    def then(self, later: "Accuracy", places: Array) -> "Accuracy":
        """After a `later` process, whose q parameters are picked from these p by the rows of `places` (q, p).

        Errors add, because no channel magnifies them.
        """
        return Accuracy(
            error=self.error + later.error,
            decay=self.decay + later.decay,
            sizes=self.sizes + later.sizes @ places,
            peaks=np.maximum(self.peaks, later.peaks @ places),
            slope_errors=self.slope_errors + later.slope_errors @ places,
            rounding=self.rounding + later.rounding @ places,
            rates=self.rates + later.rates @ places,
        )

    def repeated(self, count: int) -> "Accuracy":
        return Accuracy(*(count * part for part in self))


class Passage(NamedTuple):
    """The `values` that come out of a process, and the `accuracy` that it adds."""

    values: Array
    accuracy: Accuracy


class Process(ABC):
    """A channel of one kind, without names.

    Attributes:
        inputs, outputs: the dimensions of the states.
        batch: the shape of its times.
        branches: how many columns each column of a factor becomes. It is infinite if the output has to be a matrix.
    """

    inputs: int
    outputs: int
    batch: tuple[int, ...]
    branches: float

    def on_factors(self, values: Array, links: Sequence[Link]) -> Passage:
        """From (..., R, inputs, C) to (..., R, outputs, branches x C)."""
        raise NotImplementedError("This process has infinitely many branches.")

    def pulled_back(self, cotangents: Array, links: Sequence[Link]) -> Array:
        """The adjoint of `on_factors`, for links that are reversed."""
        return self.adjoint.on_factors(cotangents, links).values

    @abstractmethod
    def on_matrices(self, values: Array, links: Sequence[Link]) -> Passage:
        """From (..., R, inputs^2, s^2) to (..., R, outputs^2, s^2), for Hermitian matrices beside s other levels."""

    @property
    @abstractmethod
    def adjoint(self) -> "Process":
        """The same in the Heisenberg picture."""

    def mapped(self, change: Change, dimension: int) -> "Process":
        """With each operator changed into one on a spin block of this `dimension`."""
        raise ModelError("This channel cannot act on spin blocks. Build it with Channel.from_lindblad.")

    def for_columns(self, count: int) -> "Process":
        """The form that is fastest if it is to act on so many columns in all."""
        return self
