"""Sensors that are driven, pulsed or made of many parts. Each is built from its Hamiltonian, with exact derivatives."""

import math

import numpy as np
import scipy

from holevo_sdp.channels.channel import Channel
from holevo_sdp.channels.spins import total_spin
from holevo_sdp.errors import ModelError
from holevo_sdp.examples.qudits import PAULI
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.inputs import as_count, require_size
from holevo_sdp.models.model import Model

# The splitting of an NV centre's ground state in rad/us, and its gyromagnetic ratio in rad/us per mT.
_SPLITTING, _GYROMAGNETIC = 2 * math.pi * 2870, 2 * math.pi * 28.025


def nv_model(bx: float = 3.0, by: float = 1.0, bz: float = 2.0, time: float = 0.5, t2: float = 2.0) -> Model:
    """The spin 1 of an NV centre in a vector field, H = D S_z^2 + gamma B.S, from an equal sum of its three levels.

    Parameters
    ----------
    bx, by, bz : float
        The field in mT, with z along the centre's axis.
    time : float
        Of the free evolution, in microseconds; a setting.
    t2 : float
        The time in which the coherence between m = 0 and m = +-1 falls to 1/e; a setting.
    """
    x, y, z = total_spin(2)
    field = {"bx": _GYROMAGNETIC * x, "by": _GYROMAGNETIC * y, "bz": _GYROMAGNETIC * z}
    hamiltonian = _SPLITTING * z @ z + bx * field["bx"] + by * field["by"] + bz * field["bz"]
    return Channel.from_lindblad(hamiltonian, field, time, [z], rates=[2 / _positive(t2, "t2")])(
        np.ones(3) / math.sqrt(3)
    )


def decoupled_model(
    amplitude: float = 0.1, phase: float = 0.3, frequency: float = 1.0, periods: int = 8, dephasing: float = 0.0
) -> Model:
    """A qubit in the field amplitude x cos(frequency t + phase) Z/2, with a pi pulse at each zero of cos(frequency t).

    The qubit gathers one angle, so the amplitude is determined only if the phase is known.

    Parameters
    ----------
    amplitude, phase : float
        Those of the field.
    frequency : float
        Its angular frequency; a setting.
    periods : int
        The length of the sequence, with two pulses in each; a setting.
    dephasing : float
        The rate at which the coherence decays; a setting.
    """
    x, _, z = PAULI
    quarter = math.pi / 2 / _positive(frequency, "frequency")

    def wait(start: float, duration: float) -> Channel:
        def wave(time: float) -> float:
            return math.cos(frequency * (start + time) + phase)

        def slope(time: float) -> float:
            return -math.sin(frequency * (start + time) + phase)

        derivatives = {"amplitude": [z / 2, wave], "phase": [amplitude * z / 2, slope]}
        return Channel.from_lindblad([amplitude * z / 2, wave], derivatives, duration, [z], rates=[dephasing / 2])

    flip = Channel.from_kraus(x)
    period = wait(3 * quarter, quarter) @ flip @ wait(quarter, 2 * quarter) @ flip @ wait(0, quarter)
    return (period**periods)(np.ones(2) / math.sqrt(2))


def twisted_model(
    frequency: float = 0.0, dephasing: float = 0.05, qubits: int = 20, twist: float = 0.1, time: float = 1.0
) -> Model:
    """Ramsey spectroscopy with a spin-squeezed ensemble, in which each qubit dephases by itself.

    A coherent state along x is twisted by exp(-i twist J_z^2), and then turned about x until J_y is its narrowest
    component.

    Parameters
    ----------
    frequency, dephasing : float
        Each qubit turns about z at this frequency, and its coherence decays at this rate.
    qubits : int
        Their number; a setting.
    twist, time : float
        The strength of the twisting, and the length of the Ramsey wait; settings.
    """
    x, y, z = total_spin(qubits)
    shear = 4 * math.sin(twist) * math.cos(twist) ** (qubits - 2)
    narrowest = math.atan2(shear, 1 - math.cos(2 * twist) ** (qubits - 2)) / 2
    squeezing = (
        Channel.from_lindblad(x, None, math.pi / 2 - narrowest)
        @ Channel.from_lindblad(twist * z @ z, None, 1)
        @ Channel.from_lindblad(y, None, math.pi / 2)
    )
    half = PAULI[2] / 2
    wait = Channel.from_lindblad(
        frequency * half, {"frequency": half}, time, [half], rates=[2 * dephasing], drates={"dephasing": [2]}
    )
    return (wait.parallel(qubits, symmetric=True) @ squeezing)(np.eye(qubits + 1)[0])


def ising_model(field: float = 1.0, spins: int = 10) -> Model:
    """The ground state of H = -sum X_k X_(k+1) - field sum Z_k on a ring, which is critical at the field 1.

    Parameters
    ----------
    field : float
        The transverse field.
    spins : int
        Their number; a setting.
    """
    coupling, magnetisation = ising_operators(spins)
    return Model.ground_state(-coupling - field * magnetisation, {"field": -magnetisation})


def ising_operators(spins: int) -> tuple["scipy.sparse.csr_array", "scipy.sparse.csr_array"]:
    """sum X_k X_(k+1) on a ring, and sum Z_k. The binary digits of a level are its spins."""
    spins = as_count(spins, "The number of spins", least=2)
    require_size("The Hamiltonian", (spins, 2 ** min(spins, 64), 2), "Take fewer spins.")
    levels = np.arange(2**spins, dtype=np.int32)
    flipped = np.ravel([levels ^ (1 << k) ^ (1 << (k + 1) % spins) for k in range(spins)])
    coupling = scipy.sparse.csr_array((np.ones(len(flipped)), (np.tile(levels, spins), flipped)))
    return coupling, scipy.sparse.diags_array(spins - 2.0 * np.bitwise_count(levels), format="csr")


def cavity_model(
    detuning: float = 0.5, drive: float = 1.0, loss: float = 1.0, kerr: float = 0.2, cutoff: int = 20
) -> Model:
    """The steady state of a driven cavity, H = detuning a^H a + kerr a^H a^H a a / 2 + drive (a + a^H), with loss.

    Parameters
    ----------
    detuning, drive, loss : float
        The last is the rate at which photons leave.
    kerr : float
        The nonlinearity; a setting. Without it the state is coherent, and cannot determine three parameters.
    cutoff : int
        The number of Fock levels; a setting.
    """
    lowering = scipy.sparse.diags_array(np.sqrt(np.arange(1, cutoff)), offsets=1, format="csr")
    number, quadrature = lowering.T @ lowering, lowering + lowering.T
    hamiltonian = detuning * number + kerr / 2 * (number @ number - number) + drive * quadrature
    derivatives = {"detuning": number, "drive": quadrature}
    return Model.steady_state(hamiltonian, derivatives, [lowering], rates=[loss], drates={"loss": [1]})


def _positive(value: float, label: str) -> float:
    if not value > 0:
        raise ModelError(f"{label} is {value}, but must be positive.")
    return value


nv_centre = Family(nv_model, ["bx", "by", "bz"])
ac_magnetometry = Family(decoupled_model, ["amplitude", "phase"])
squeezed_ensemble = Family(twisted_model, ["frequency", "dephasing"])
ising_chain = Family(ising_model, ["field"])
driven_cavity = Family(cavity_model, ["detuning", "drive", "loss"])
