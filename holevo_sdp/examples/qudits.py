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
    """The qubit (1 + x X + y Y + z Z)/2, with the Pauli matrices X, Y and Z.

    Parameters
    ----------
    x, y, z : float
        The Bloch vector, of length at most 1.
    """
    return np.array([[1 + z, x - 1j * y], [x + 1j * y, 1 - z]]) / 2


def clock_state(t: float = 1.0, gamma: float = 0.3) -> Array:
    """A qubit that turns at unit frequency while it dephases, so that its coherence is exp((i - gamma) t)/2.

    Parameters
    ----------
    t, gamma : float
        The time, and the rate of dephasing.
    """
    coherence = cmath.exp((1j - gamma) * t) / 2
    return np.array([[0.5, coherence], [coherence.conjugate(), 0.5]])


def clock_derivatives(t: float = 1.0, gamma: float = 0.3) -> Array:
    coherence = cmath.exp((1j - gamma) * t) / 2
    slopes = (1j - gamma) * coherence, -t * coherence
    return np.array([[[0, slope], [slope.conjugate(), 0]] for slope in slopes])


def dice_probabilities(t1: float = 0.2, t2: float = 0.3) -> Array:
    """A die with three faces.

    Parameters
    ----------
    t1, t2 : float
        The probabilities of the first two faces.
    """
    return np.array([t1, t2, 1 - t1 - t2])


def magnetometer_state(
    bx: float = 0.1, by: float = 0.2, bz: float = 0.3, qubits: int = 2, dephasing: float = 0.1
) -> Array:
    """A sum of GHZ states along x, y and z, turned by exp(-i B.sigma) on each qubit and then dephased along z.

    Parameters
    ----------
    bx, by, bz : float
        The field B.
    qubits : int
        Their number; a setting.
    dephasing : float
        Each qubit's coherence shrinks by sqrt(1 - dephasing); a setting.
    """
    turn = scipy.linalg.expm(-1j * np.tensordot([bx, by, bz], PAULI, 1))
    poles = np.array([[1, 1], [1, -1], [1, 1j], [1, -1j], [2**0.5, 0], [0, 2**0.5]])
    ket = np.sum([reduce(np.kron, [turn @ pole] * qubits) for pole in poles], axis=0)
    damping = reduce(np.kron, [1 - (1 - np.sqrt(1 - dephasing)) * PAULI[0]] * qubits)
    return np.outer(ket, ket.conj()) * damping / np.vdot(ket, ket)


def qudit_state(directions: dict[str, Array], /, **coordinates: float) -> Array:
    """The maximally mixed state, moved along traceless directions.

    Parameters
    ----------
    directions : dict
        A Hermitian matrix for each parameter's name. `qudit_family` sets them.
    **coordinates : float
        How far to move along each. `qudit_observable` is a qutrit, with the "mean" of diag(1, 0, -1) and theta1 to
        theta7.
    """
    shift: Array = np.sum([value * directions[name] for name, value in coordinates.items()], axis=0)
    return np.eye(len(shift)) / len(shift) + shift


def qudit_family(observable: Operand) -> Family[Model]:
    """An unknown qudit, with the mean of an observable as its first parameter.

    Parameters
    ----------
    observable : array_like or Qobj
        A traceless Hermitian matrix, (n, n).

    Returns
    -------
    Family
        With the parameters "mean" and "theta1", "theta2", ..., which complete the state. By default all are 0, which is
        the maximally mixed state.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.qudit_family([[1, 0], [0, -1]]).at(mean=0.6)
    >>> round(hs.holevo_bound(model, interest="mean"), 4)  # the observable's variance
    0.64
    """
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
