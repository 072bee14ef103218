"""What the blocks of a direct sum have in common."""

from typing import NamedTuple, Protocol

from holevo_sdp.arrays import Array
from holevo_sdp.models.modes import Eigensystem, Modes
from holevo_sdp.models.precision import Unresolved


class SharedErrors(NamedTuple):
    """The errors that hold for all blocks of a state, whether they were declared or are shown by its defects.

    Attributes:
        state: (B,), of each entry of the state.
        scale: (B,), of the state as a whole, relative to it.
        derivatives: (B, p), of each entry of a derivative.
        amplitudes: (B, p), of each mode's amplitude. A derivative's trace shows this, but not on which level it lies.
        traces: (B, p), those traces. The blocks remove them, which gives the derivative of the normalised state.
        state_epsilon, derivative_epsilon: the relative rounding error of each entry.
    """

    state: Array
    scale: Array
    derivatives: Array
    amplitudes: Array
    traces: Array
    state_epsilon: float
    derivative_epsilon: float


class Blocks(Protocol):
    """C blocks of one size n, at B points. `unresolved` is None if all their levels are resolved."""

    @property
    def indices(self) -> Array:
        """(C, n), where each block lies in the user's basis."""

    @property
    def modes(self) -> Modes: ...

    @property
    def unresolved(self) -> Unresolved | None: ...

    def jets(self) -> tuple[Array, Array]:
        """rho (B, C, n, n) and its derivatives (B, p, C, n, n)."""

    def eigensystem(self, modes: slice) -> Eigensystem:
        """Given the place of these blocks' `modes` among the model's."""

    def operators(self, amplitudes: Array, poles: Array) -> Array:
        """The Hermitian (B, K, C, n, n) with these `amplitudes` on the modes and `poles` inside the kernel."""
