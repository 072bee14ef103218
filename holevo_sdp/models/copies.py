"""Several copies of a state."""

import math
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, kron, tensor_power
from holevo_sdp.models.modes import Eigensystem, State


class Copies:
    """The tensor power of `state`.

    Its SLDs are sums of one copy's, and the commutation operator keeps them so. The SLD, RLD and Holevo bounds
    therefore need only one copy's modes, each with `count` times the information.
    """

    def __init__(self, state: State, count: int) -> None:
        self._state, self._count = state, count
        self.modes = state.modes._replace(gains=state.modes.gains * count**0.5)

    @property
    def dimension(self) -> Any:
        """Infinite where even the number would be too large to hold."""
        single = self._state.dimension
        return single**self._count if self._count * math.log2(single) < 1e6 else math.inf

    def matrices(self) -> tuple[Array, Array]:
        rho, drho = self._state.matrices()
        power = tensor_power(rho, self._count)
        return power, self._sum_over_copies(drho, rho[:, None])

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> Array:
        single = self._state.operators(amplitudes / self._count**0.5, kernel_blocks / self._count)
        return self._sum_over_copies(
            single, np.eye(len(single[0, 0])) if self.eigensystem() else np.ones(single.shape[-2:])
        )

    def eigensystem(self) -> Eigensystem | None:
        single = self._state.eigensystem()
        return single and single._replace(copies=single.copies * self._count)

    def _sum_over_copies(self, one: Array, others: Array) -> Array:
        total, power = one, others
        for remaining in range(self._count - 1, 0, -1):
            total = kron(total, others) + kron(power, one)
            power = kron(power, others) if remaining > 1 else power
        return total
