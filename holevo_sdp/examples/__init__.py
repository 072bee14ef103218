"""Ready models. Most are a `Family` with a default point: `examples.bloch_qubit.at(z=0.2)`."""

from holevo_sdp.examples.gaussian import displaced_thermal, squeezed_thermal
from holevo_sdp.examples.optics import (
    holland_burnett,
    multi_phase,
    multi_phase_family,
    phase_and_dephasing,
    phase_and_loss,
    phase_loss_channel,
    two_sources,
)
from holevo_sdp.examples.qudits import bloch_qubit, dice, magnetometry, qubit_clock, qudit_family, qudit_observable
from holevo_sdp.examples.sensors import ac_magnetometry, driven_cavity, ising_chain, nv_centre, squeezed_ensemble
from holevo_sdp.examples.single_parameter import dephased_qubit, field_direction, noon, su2_interferometer

__all__ = [
    "ac_magnetometry",
    "bloch_qubit",
    "dephased_qubit",
    "dice",
    "displaced_thermal",
    "driven_cavity",
    "field_direction",
    "holland_burnett",
    "ising_chain",
    "magnetometry",
    "multi_phase",
    "multi_phase_family",
    "noon",
    "nv_centre",
    "phase_and_dephasing",
    "phase_and_loss",
    "phase_loss_channel",
    "qubit_clock",
    "qudit_family",
    "qudit_observable",
    "squeezed_ensemble",
    "squeezed_thermal",
    "su2_interferometer",
    "two_sources",
]
