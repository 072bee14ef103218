"""The total spin of n qubits. A state that is symmetric under their permutations has one block for each spin j.

The blocks run from j = n/2 downwards, and the levels of each from m = j downwards. A block that is repeated is held
once, with its whole weight. The first block holds the Dicke levels, of which the first has every qubit in |0>.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import scipy

from holevo_sdp.arrays import EPS
from holevo_sdp.errors import ModelError
from holevo_sdp.models.dynamics.operators import Operator, entries_of, largest, stored
from holevo_sdp.models.inputs import as_count, require_size

# How many of `_harmonics` an operator in each role may hold: those up to the degree 2, 1 or 0.
_HARMONICS = {"Hamiltonian": 9, "jump": 4, "Kraus operator": 1}

# What is left of an operator after its harmonics is rounding below this share.
_LEFT_OVER = 256 * EPS


def total_spin(qubits: int, *, blocks: bool = False) -> tuple[Any, Any, Any]:
    """The operators J_x, J_y and J_z: half the sums of the Pauli matrices of some qubits.

    Parameters
    ----------
    qubits : int
        Their number n.
    blocks : bool
        Whether to give them on the spin blocks j = n/2, n/2 - 1, ..., as `qutip.piqs.jspin` does. By default they are
        on the n + 1 Dicke levels, which are the first of those blocks. The levels of a block run from m = j to -j.

    Returns
    -------
    tuple of three scipy.sparse.csr_array
        Multiply them with `@`.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> x, y, z = hs.total_spin(2, blocks=True)
    >>> print(z.diagonal().real, (x @ x + y @ y + z @ z).diagonal().real.round(4))  # a triplet and a singlet
    [ 1.  0. -1.  0.] [2. 2. 2. 0.]
    """
    qubits = as_count(qubits, "The number of qubits")
    require_size("The spin operators", (16, block_levels(qubits) if blocks else qubits), "Take fewer qubits.")
    spins = map(spin_operators, block_sizes(qubits) if blocks else [qubits + 1])
    x, y, z = (scipy.sparse.csr_array(scipy.sparse.block_diag(parts)) for parts in zip(*spins, strict=True))
    return x, y, z


def block_sizes(qubits: int) -> tuple[int, ...]:
    return tuple(range(qubits + 1, 0, -2))


def block_levels(qubits: int) -> int:
    """The sum of the `block_sizes`."""
    return (qubits + 2) ** 2 // 4


def block_entries(qubits: int) -> int:
    """The sum of their squares."""
    return (qubits + 1) * (qubits + 2) * (qubits + 3) // 6


@lru_cache(maxsize=512)
def spin_operators(size: int) -> tuple[Operator, Operator, Operator]:
    """J_x, J_y and J_z on one block."""
    steps = np.arange(1, size)
    raising = scipy.sparse.csr_array((np.sqrt(steps * (size - steps)), (steps - 1, steps)), (size, size))
    z = scipy.sparse.diags_array((size - 1) / 2 - np.arange(size), format="csr")
    return (raising + raising.T) / 2, (raising - raising.T) / 2j, z


def summed_over_qubits(operator: Operator, size: int) -> Operator:
    """The sum of a 2 x 2 `operator` over all qubits, on a block of this `size`, without the part along the identity."""
    (up, upper), (lower, down) = operator
    x, y, z = (stored(each) for each in spin_operators(size))
    return (upper + lower) * x + 1j * (upper - lower) * y + (up - down) * z


def on_block(operator: Operator, role: str, qubits: int, size: int) -> Operator:
    """An `operator` that is given on all blocks or on the Dicke levels, on the block of this `size`."""
    if operator.shape[-1] == block_levels(qubits):
        return _restricted(operator, role, qubits, size)
    return operator if size == qubits + 1 else _continued(operator, role, size)


def _restricted(operator: Operator, role: str, qubits: int, size: int) -> Operator:
    start = block_levels(qubits) - block_levels(size - 1)
    rows = operator[start : start + size]
    columns = entries_of(rows).columns
    if ((columns < start) | (columns >= start + size)).any():
        raise ModelError(
            f"A {role} links different spin blocks of {qubits} qubits, and so is no function of their total spin. "
            f"Build it from total_spin({qubits}, blocks=True)."
        )
    return stored(rows[:, start : start + size])


def _continued(operator: Operator, role: str, size: int) -> Operator:
    """The polynomial of lowest degree in J that equals the `operator` on the Dicke levels, on another block.

    J^2 is constant there, so that polynomials which differ by it cannot be told apart. That changes no state only for a
    Hamiltonian up to the second degree, and for a jump up to the first.
    """
    count, qubits = _HARMONICS[role], operator.shape[-1] - 1
    rest, continued = operator, 0 * _harmonics(size)[0]
    for given, wanted in zip(_harmonics(qubits + 1)[:count], _harmonics(size), strict=False):
        if largest(given) and operator.ndim == 2:
            coefficient = (given.conj() * operator).sum() / (given.conj() * given).sum()
            rest, continued = rest - coefficient * given, continued + coefficient * wanted
    if largest(rest) > _LEFT_OVER * largest(operator):
        raise ModelError(
            f"A {role} on the {qubits + 1} Dicke levels follows local noise, but does not say how it acts on the lower "
            "spin blocks. Only a Hamiltonian that is at most quadratic in the total spin does, and a jump that is "
            f"linear. Build it from total_spin({qubits}, blocks=True)."
        )
    return stored(continued)


@lru_cache(maxsize=512)
def _harmonics(size: int) -> list[Operator]:
    """The polynomials in J of the degrees 0, 1 and 2 that are orthogonal on every block."""
    x, y, z = spin_operators(size)
    second = [x @ y + y @ x, y @ z + z @ y, z @ x + x @ z, x @ x - y @ y, 2 * z @ z - x @ x - y @ y]
    return [stored(each) for each in (scipy.sparse.eye_array(size, format="csr"), x, y, z, *second)]
