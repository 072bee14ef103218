"""Precision bounds for multi-parameter quantum estimation, each with a checked bracket."""

from holevo_sdp import analytic, bayes, examples, plot
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.channel_bound import ChannelBound, channel_bound
from holevo_sdp.bounds.channel_scaling import Scaling, channel_scaling
from holevo_sdp.bounds.compare import compare
from holevo_sdp.bounds.cramer_rao import rld_bound, sld_bound
from holevo_sdp.bounds.gill_massar import gill_massar_bound
from holevo_sdp.bounds.holevo import holevo_bound
from holevo_sdp.bounds.loss import information_loss
from holevo_sdp.bounds.measured import measurement_bound
from holevo_sdp.bounds.measurement import Measurement
from holevo_sdp.bounds.most_informative import most_informative_bound
from holevo_sdp.bounds.nagaoka_hayashi import nagaoka_hayashi_bound
from holevo_sdp.channels.channel import Channel
from holevo_sdp.channels.spins import total_spin
from holevo_sdp.design.probe import ProbeResult, optimize_probe
from holevo_sdp.errors import ConvergenceError, ModelError, TooLargeError
from holevo_sdp.geometry.classification import Classification, classify
from holevo_sdp.geometry.fisher import fisher_information
from holevo_sdp.geometry.orthogonal import orthogonal_curve, orthogonalize
from holevo_sdp.geometry.scores import scores
from holevo_sdp.inference.simulate import Simulation, simulate
from holevo_sdp.models.families.family import Family
from holevo_sdp.models.gaussian import GaussianModel
from holevo_sdp.models.model import Model
from holevo_sdp.sweeps.sweep import sweep

__version__ = "0.1.0"

__all__ = [
    "Bound",
    "Channel",
    "ChannelBound",
    "Classification",
    "ConvergenceError",
    "Family",
    "GaussianModel",
    "Measurement",
    "Model",
    "ModelError",
    "ProbeResult",
    "Scaling",
    "Simulation",
    "TooLargeError",
    "__version__",
    "analytic",
    "bayes",
    "channel_bound",
    "channel_scaling",
    "classify",
    "compare",
    "examples",
    "fisher_information",
    "gill_massar_bound",
    "holevo_bound",
    "information_loss",
    "measurement_bound",
    "most_informative_bound",
    "nagaoka_hayashi_bound",
    "optimize_probe",
    "orthogonal_curve",
    "orthogonalize",
    "plot",
    "rld_bound",
    "scores",
    "simulate",
    "sld_bound",
    "sweep",
    "total_spin",
]
