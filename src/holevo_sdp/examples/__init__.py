"""Ready models. Each is a `Family` with a default point: `examples.bloch_qubit.at(z=0.2)`."""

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

__all__ = [
    "bloch_qubit",
    "dice",
    "displaced_thermal",
    "holland_burnett",
    "magnetometry",
    "multi_phase",
    "multi_phase_family",
    "phase_and_dephasing",
    "phase_and_loss",
    "phase_loss_channel",
    "qubit_clock",
    "qudit_family",
    "qudit_observable",
    "squeezed_thermal",
    "two_sources",
]
