"""The state inside a `Model`: a direct sum of blocks, in any parameters and in any number of copies."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from holevo_sdp.arrays import Array, flatten, kron, tensor_power
from holevo_sdp.models.block import Blocks
from holevo_sdp.models.checks import total_norm
from holevo_sdp.models.density import SpectralBlocks
from holevo_sdp.models.factor import FactorBlock
from holevo_sdp.models.modes import Eigensystem, Modes, mixed_geometry
from holevo_sdp.models.precision import Errors, Kernel, Precision, Unresolved, read_kernel

# Beyond this many binary digits, even the dimension of the copies is too large to hold.
_LONGEST_DIMENSION = 10**6


class DirectSum:
    """B states and their derivatives, as `copies` copies of a direct sum of `blocks`.

    The SLDs of several copies are sums of one copy's, and the commutation operator keeps them so. The `modes` are
    therefore one copy's, each with `copies` times the information, and the tensor power is formed only on request.

    `errors` are those that were given with the blocks' entries, and `precision` sums up all errors of one copy.
    The outcomes of a measurement have an `inherited` kernel, that of the state which was measured.
    """

    def __init__(
        self,
        blocks: Sequence[Blocks],
        precision: Precision,
        dimension: int,
        errors: Errors | None,
        inherited: Kernel | None = None,
    ) -> None:
        self.blocks, self.precision, self.single_dimension, self.errors = blocks, precision, dimension, errors
        self.modes = Modes.joined([part.modes for part in blocks])
        unresolved = [part.unresolved for part in blocks if part.unresolved is not None]
        self.kernel = (
            read_kernel(_joined(unresolved), precision, inherited)
            if unresolved
            else Kernel.absent(*precision.sizes.shape)
        )
        self.copies = 1
        self._given = precision
        self._mixing: Array | None = None

    @classmethod
    def of_spectra(cls, blocks: Sequence[SpectralBlocks], precision: Precision) -> Self:
        """As matrices, these blocks are known only to their `precision`."""
        errors = Errors(precision.state, precision.derivatives, rounding=precision.rounding, rates=precision.rates)
        return cls(blocks, precision, sum(part.indices.size for part in blocks), errors)

    @classmethod
    def stacked_spectra(cls, states: Sequence["DirectSum"]) -> "DirectSum | None":
        """One batch of all `states`, if their sources knew their spectra and their blocks lie alike. Otherwise None."""
        columns = [[part for part in state.blocks if isinstance(part, SpectralBlocks)] for state in states]
        layouts = {tuple((part.indices.shape, part.indices.tobytes()) for part in parts) for parts in columns}
        if len(layouts) > 1 or not columns[0] or len({state._given.sizes.shape for state in states}) > 1:
            return None
        blocks = [SpectralBlocks.stacked(parts) for parts in zip(*columns, strict=True)]
        precision = Precision(*map(np.concatenate, zip(*(state._given for state in states), strict=True)))
        unmixed = np.eye(precision.sizes.shape[1])[None]
        mixings = [unmixed if state._mixing is None else state._mixing for state in states]
        return cls.of_spectra(blocks, precision).reparametrised(np.concatenate(mixings))

    def reparametrised(self, mixing: Array) -> Self:
        """With the derivatives combined by the rows of `mixing` (B or 1, p_new, p)."""
        state = copy.copy(self)
        state.modes, state.kernel, state.precision = mixed_geometry(self, mixing)
        state.errors = self.errors and self.errors.mixed(mixing)
        state._mixing = mixing if self._mixing is None else mixing @ self._mixing
        return state

    def repeated(self, count: int) -> Self:
        """`count` copies of this state."""
        state, modes, root = copy.copy(self), self.modes, count**0.5
        state.modes = modes._replace(
            amplitudes=modes.amplitudes * root, errors=modes.errors * root, gains=modes.gains * root
        )
        state.kernel = self.kernel._replace(levels=self.kernel.levels / count, tails=self.kernel.tails * root)
        state.copies = self.copies * count
        return state

    @property
    def dimension(self) -> int | float:
        """That of all copies. It is infinite where even the number would be too large to hold."""
        is_huge = self.copies * math.log2(self.single_dimension) > _LONGEST_DIMENSION
        return math.inf if is_huge else int(self.single_dimension**self.copies)

    @property
    def is_diagonal(self) -> bool:
        return len(self.blocks) == 1 and self.blocks[0].indices.shape[1] == 1

    @cached_property
    def eigensystems(self) -> list[Eigensystem]:
        """Those of one copy's blocks."""
        return [part.eigensystem(modes) for part, modes in zip(self.blocks, self._mode_slices(), strict=True)]

    def in_own_parameters(self, slopes: Array) -> Array:
        """From derivatives (B, p, ...) along the parameters that the blocks were given in."""
        if self._mixing is None:
            return slopes
        mixed: Array = self._mixing @ slopes.reshape(*slopes.shape[:2], -1)
        return mixed.reshape(*mixed.shape[:2], *slopes.shape[2:])

    def single_matrices(self) -> tuple[Array, Array]:
        """rho (B, n, n) and its derivatives (B, p, n, n), of one copy."""
        rhos, drhos = zip(*(part.jets() for part in self.blocks), strict=True)
        return self._scattered(rhos), self.in_own_parameters(self._scattered(drhos))

    def matrices(self) -> tuple[Array, Array]:
        """The same of all copies."""
        rho, drho = self.single_matrices()
        return tensor_power(rho, self.copies), self._summed_over_copies(drho, rho[:, None])

    def diagonal_jet(self) -> tuple[Array, Array]:
        """The diagonals (B, n) and (B, p, n) of one copy's matrices, for a diagonal state."""
        rho, drho = self.blocks[0].jets()
        return rho[..., 0, 0], self.in_own_parameters(drho[..., 0, 0])

    def factor_jet(self) -> Array | None:
        """One copy's factor followed by its derivatives, (B, 1 + p, n, r), if it was given as a factor."""
        if not isinstance(block := self.blocks[0], FactorBlock):
            return None
        return np.concatenate([block.jet[:, :1], self.in_own_parameters(block.jet[:, 1:])], axis=1)

    def factors(self) -> Array:
        """a (B, n, r) such that one copy's rho is a a^H, without the levels that are not resolved."""
        if isinstance(block := self.blocks[0], FactorBlock):
            return block.jet[:, 0]
        parts = []
        for system in self.eigensystems:
            columns = (system.vectors() * np.sqrt(system.values)[:, :, None])[..., : system.rank]
            count = len(system.indices)
            part = np.zeros((len(columns), self.single_dimension, count, system.rank), columns.dtype)
            part[:, system.indices, np.arange(count)[:, None]] = columns
            parts.append(flatten(part))
        factors = np.concatenate(parts, axis=2)
        return factors[..., factors.any((0, 1))]

    def matrix_errors(self) -> Errors | None:
        """Those of `single_matrices`."""
        entries = None if self.errors is None else self.errors.state_entries
        is_as_given = not isinstance(self.blocks[0], FactorBlock) and (entries is None or entries.ndim == 3)
        return self.errors if is_as_given or self.errors is None else self.uniform_errors(1)

    def uniform_errors(self, copies: int) -> Errors:
        """Those of this many `copies`, as errors that hold for every entry in any basis."""
        own = self.precision
        return Errors(
            atol=copies * own.state,
            derivatives=copies * (own.derivatives + self.kernel.ignored),
            rounding=copies * (own.rounding + own.state[:, None] * own.sizes),
            rates=own.rates,
        )

    def operators(self, amplitudes: Array, poles: Array | None = None) -> Array:
        """The Hermitian (B, K, n, n) with these `amplitudes` (B, K, M), and `poles` (B, K, f) inside the kernel."""
        single = self._scattered(self.block_operators(amplitudes, poles))
        return single if self.copies == 1 else self._summed_over_copies(single, np.eye(self.single_dimension))

    def diagonals(self, amplitudes: Array, poles: Array | None = None) -> Array:
        """The diagonals (B, K, n) of those operators, for a diagonal state."""
        (single,) = self.block_operators(amplitudes, poles)
        return self._summed_over_copies(single[..., 0], np.ones((self.single_dimension, 1)))[..., 0]

    def block_operators(self, amplitudes: Array, poles: Array | None) -> list[Array]:
        """The blocks (B, K, C, n, n) of one copy's part in those operators."""
        poles = amplitudes[..., :0].real if poles is None else poles
        if self.copies > 1:
            amplitudes, poles = amplitudes / self.copies**0.5, poles / self.copies
        counts = [0 if part.unresolved is None else part.unresolved.levels.shape[1] for part in self.blocks]
        return [
            part.operators(amplitudes[..., modes], poles[..., kernel])
            for part, modes, kernel in zip(self.blocks, self._mode_slices(), _slices(counts), strict=True)
        ]

    def _mode_slices(self) -> list[slice]:
        return _slices([part.modes.gains.shape[1] for part in self.blocks])

    def _scattered(self, stacks: Sequence[Array]) -> Array:
        """The matrices (..., n, n) that have these blocks (..., C, size, size)."""
        size = self.single_dimension
        if stacks[0].shape[-1] == size:
            return stacks[0][..., 0, :, :]
        matrices = np.zeros((*stacks[0].shape[:-3], size, size), np.result_type(*stacks))
        for part, stack in zip(self.blocks, stacks, strict=True):
            matrices[..., part.indices[..., None], part.indices[:, None]] = stack
        return matrices

    def _summed_over_copies(self, one: Array, others: Array) -> Array:
        """The sum of the products that have `one` on one copy and `others` on the rest."""
        total, power = one, others
        for remaining in range(self.copies - 1, 0, -1):
            total = kron(total, others) + kron(power, one)
            power = kron(power, others) if remaining > 1 else power
        return total


def _slices(lengths: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(accumulate(lengths, initial=0))]


def _joined(parts: Sequence[Unresolved]) -> Unresolved:
    if len(parts) == 1:
        return parts[0]
    entries, levels, errors, coupling_errors = zip(*parts, strict=True)
    return Unresolved(
        np.concatenate(entries, axis=-1),
        np.concatenate(levels, axis=-1),
        total_norm([np.stack(errors, axis=-1)]),
        total_norm([np.stack(coupling_errors, axis=-1)]),
    )
