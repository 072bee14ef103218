"""Qubits, qudits and a die."""

import cmath
from functools import partial, reduce

import numpy as np
import scipy

from holevo_sdp.arrays import Array
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import Operand, as_numbers
from holevo_sdp.models.model import Model

PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def bloch_state(x: float = 0.3, y: float = 0.4, z: float = 0.5) -> Array:
    """The qubit with this Bloch vector."""
    return np.array([[1 + z, x - 1j * y], [x + 1j * y, 1 - z]]) / 2


def clock_state(t: float = 1.0, gamma: float = 0.3) -> Array:
    """A qubit that has turned at unit frequency for a time t, while dephasing at the rate gamma."""
    coherence = cmath.exp((1j - gamma) * t) / 2
    return np.array([[0.5, coherence], [coherence.conjugate(), 0.5]])


def clock_derivatives(t: float = 1.0, gamma: float = 0.3) -> Array:
    coherence = cmath.exp((1j - gamma) * t) / 2
    slopes = (1j - gamma) * coherence, -t * coherence
    return np.array([[[0, slope], [slope.conjugate(), 0]] for slope in slopes])


def dice_probabilities(t1: float = 0.2, t2: float = 0.3) -> Array:
    """A die with three faces."""
    return np.array([t1, t2, 1 - t1 - t2])


def magnetometer_state(
    bx: float = 0.1, by: float = 0.2, bz: float = 0.3, qubits: int = 2, dephasing: float = 0.1
) -> Array:
    """A sum of GHZ states along x, y and z, turned by exp(-i B.sigma) on each qubit and then dephased along z."""
    turn = scipy.linalg.expm(-1j * np.tensordot([bx, by, bz], PAULI, 1))
    poles = np.array([[1, 1], [1, -1], [1, 1j], [1, -1j], [2**0.5, 0], [0, 2**0.5]])
    ket = np.sum([reduce(np.kron, [turn @ pole] * qubits) for pole in poles], axis=0)
    damping = reduce(np.kron, [1 - (1 - np.sqrt(1 - dephasing)) * PAULI[0]] * qubits)
    return np.outer(ket, ket.conj()) * damping / np.vdot(ket, ket)


def qudit_state(directions: dict[str, Array], /, **coordinates: float) -> Array:
    """The maximally mixed state, moved along traceless `directions`."""
    shift: Array = np.sum([value * directions[name] for name, value in coordinates.items()], axis=0)
    return np.eye(len(shift)) / len(shift) + shift


def qudit_family(observable: Operand) -> Family[Model]:
    """An unknown qudit. The parameter "mean" is that of a traceless `observable`; the others complete the state."""
    observable = as_numbers(observable, "observable").values
    n = len(observable)
    # Re A + Im A are orthonormal real coordinates of a Hermitian matrix A.
    spanning = np.column_stack([np.eye(n).ravel(), (observable.real + observable.imag).ravel()])
    others = np.linalg.qr(spanning, mode="complete").Q.T[2:].reshape(-1, n, n)
    directions: dict[str, Array] = {"mean": observable / np.vdot(observable, observable)}
    directions |= {f"theta{k}": ((1 + 1j) * a + (1 - 1j) * a.T) / 2 for k, a in enumerate(others, start=1)}
    return Family(partial(qudit_state, directions), dict.fromkeys(directions, 0.0))


bloch_qubit = Family(bloch_state)
qubit_clock = Family(clock_state, derivative=clock_derivatives)
dice = Family.classical(dice_probabilities)
magnetometry = Family(magnetometer_state, ["bx", "by", "bz"])
qudit_observable = qudit_family(np.diag([1.0, 0, -1]))
