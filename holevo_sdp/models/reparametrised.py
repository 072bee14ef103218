"""A state in other parameters."""

import numpy as np

from holevo_sdp.arrays import Array, flatten
from holevo_sdp.models.modes import Eigensystem, Kernel, State


class Reparametrised:
    """The derivatives of `state`, combined by the rows of `mixing` (., p_new, p). Nothing is diagonalised again."""

    def __init__(self, state: State, mixing: Array) -> None:
        self._state, self._mixing, self.dimension = state, mixing, state.dimension
        modes = state.modes
        errors, *kernel_errors = (
            np.vecdot(np.abs(mixing), sizes[:, None])
            for sizes in (modes.errors, modes.kernel.errors, modes.kernel.coupling_errors)
        )
        kernel = Kernel(mixing @ modes.kernel.blocks, *kernel_errors)
        self.modes = modes._replace(entries=mixing @ modes.entries, errors=errors, kernel=kernel)

    def matrices(self) -> tuple[Array, Array]:
        value, slopes = self._state.matrices()
        return value, (self._mixing @ flatten(slopes)).reshape(len(slopes), -1, *slopes.shape[2:])

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> Array:
        return self._state.operators(amplitudes, kernel_blocks)

    def eigensystem(self) -> Eigensystem | None:
        return self._state.eigensystem()
