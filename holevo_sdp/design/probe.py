"""The best state to send through a channel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, flatten, hermitian_part, norm, read_only, real_view, transformed
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import BOUNDS, bound_names
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.sensitivity import OPTIMA, Sensitivity, sensitivity
from holevo_sdp.channels.channel import Channel, circuit_of
from holevo_sdp.channels.circuit import Circuit
from holevo_sdp.channels.outputs import output_model
from holevo_sdp.channels.steps import Jet, pulled_back, run
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.inputs import Seed, as_count, as_generator
from holevo_sdp.models.names import Interest, parameter_indices
from holevo_sdp.progress import tracked
from holevo_sdp.threads import threads_for

# What the optimiser is told where the bound is infinite: the logarithm of more than any float.
_INFINITE = 1e3

# Then so many basis kets are tried.
_MOST_KETS = 64

# A process is tabulated if that pays over so many evaluations.
_EVALUATIONS = 300

# L-BFGS remembers so many steps, and stops at these changes of the bound's logarithm, near its solver's error.
_MEMORY, _SETTLED_VALUE, _SETTLED_GRADIENT = 30, 1e-11, 1e-8

# Starts that end within this share of each other have found one optimum.
_SAME_OPTIMUM = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class ProbeResult:
    """The local optimum that `optimize_probe` found.

    Attributes
    ----------
    probe : ndarray
        The unit ket, on the channel's input times the ancilla.
    bound : Bound
        That of its output.
    history : ndarray
        The bound at each iteration of the start that won.
    optima : ndarray
        The value at which each start ended. If they differ, try more starts.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> turn = hs.Channel.from_lindblad([[0, 0], [0, 1]], {"frequency": [[0, 0], [0, 1]]}, time=2)
    >>> print(hs.optimize_probe(turn, starts=2).optima.round(4))  # 1 / time^2
    [0.25 0.25]
    """

    probe: Array
    bound: Bound
    history: Array
    optima: Array

    def __repr__(self) -> str:
        agreeing = np.count_nonzero(self.optima <= self.optima.min() * (1 + _SAME_OPTIMUM))
        return f"A local optimum, reached from {agreeing} of {len(self.optima)} starts.\n{self.bound}"


def optimize_probe(
    channel: Channel,
    weight: Weight = None,
    *,
    interest: Interest = None,
    bound: str = "holevo",
    ancilla: int = 1,
    seed: Seed = 0,
    starts: int = 4,
) -> ProbeResult:
    """Find the input ket that minimises a bound on Tr(W Cov) at the output of a channel.

    It minimises the logarithm of the bound of (channel x identity)(|psi><psi|) over unit kets psi, by L-BFGS with
    exact gradients. The optimum is local: it is the best of a few starts.

    Parameters
    ----------
    channel : Channel
        The process, at one time.
    weight : array_like or dict, optional
        W in the cost Tr(W Cov): a positive semidefinite matrix (K, K), its diagonal, or a dict from each wanted
        parameter's name to a number. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters of the channel, by name or index; by default all. The rest are nuisance.
    bound : {"holevo", "sld", "nagaoka_hayashi"}
        Which bound to minimise.
    ancilla : int
        The dimension of a second factor that bypasses the channel, and is measured with its output.
    seed : int, numpy.random.Generator or None
        For the random starts. None gives other starts on each call.
    starts : int
        How many kets to start from.

    Returns
    -------
    ProbeResult
        The best `probe`, its `bound` and `history`, and the `optima` of all starts.

    Raises
    ------
    ModelError
        If the channel has several times, or the bound is infinite or zero for every probe tried.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> turn = hs.Channel.from_lindblad([[0, 0], [0, 1]], {"frequency": [[0, 0], [0, 1]]}, time=2)
    >>> best = hs.optimize_probe(turn)
    >>> print(round(best.bound, 4), (abs(best.probe) ** 2).round(3))  # 1 / time^2, on the equator
    0.25 [0.5 0.5]
    """
    if not isinstance(channel, Channel) or channel.batch_shape:
        raise ModelError(f"Expected a Channel at one time, but got {channel!r}.")
    (name,), wanted = bound_names([bound], among=OPTIMA), parameter_indices(channel.names, interest)
    channel, rng = tabulated(channel).with_ancilla(ancilla), as_generator(seed)
    arguments = channel, weight, wanted, name

    def descend(start: Array) -> tuple[Array, Array]:
        history = []

        def remember(intermediate_result: Any) -> None:
            history.append(intermediate_result.fun)

        options: Any = {"maxiter": 1000, "maxcor": _MEMORY, "ftol": _SETTLED_VALUE, "gtol": _SETTLED_GRADIENT}
        result = scipy.optimize.minimize(
            log_bound, start / norm(start), arguments, "L-BFGS-B", True, callback=remember, options=options
        )
        return result.x.view(complex) / norm(result.x), np.array(history or [result.fun])

    origins = rng.normal(size=(as_count(starts, "starts"), 2 * channel.dimension))
    if log_bound(origins[0], *arguments)[0] == _INFINITE:
        # Where a random probe confounds the parameters, one that the nuisance parameters leave alone may not.
        kets = np.eye(min(channel.dimension, _MOST_KETS), channel.dimension, dtype=complex).view(float)
        if (values := np.array([log_bound(ket, *arguments)[0] for ket in kets])).min() < _INFINITE:
            origins = kets[values.argsort()[: len(origins)]]
    with threads_for(max(channel.dimension, _MEMORY), with_scipy=True):
        runs = [descend(origin) for origin in tracked(origins, "Probe", "start")]
    probe, history = min(runs, key=lambda run: run[1][-1])
    best = BOUNDS[name](Question.pose(channel(probe), weight, wanted, None))
    if not 0 < best.upper < np.inf or not best.value:
        remedy = " An ancilla may help." if best.value else ""
        raise ModelError(
            f"The bound is {best.upper if best.value else 0:g} for every probe tried. {best.note}".strip() + remedy
        )
    optima = np.exp([run[1][-1] if run[1][-1] < _INFINITE else np.inf for run in runs])
    return ProbeResult(read_only(probe), best, read_only(np.exp(history)), read_only(optima))


def log_bound(
    coordinates: Array, channel: Channel, weight: Weight, wanted: list[int], bound: str
) -> tuple[float, Array]:
    """Its value and gradient, for a ket of any norm that is given by its real and imaginary parts."""
    length = norm(coordinates)
    circuit, ket = circuit_of(channel), (coordinates / length).view(complex)[:, None]
    output = run(circuit.steps, circuit.names, Jet.of_state(ket, len(circuit.names)))
    model = output_model(output, circuit.names, circuit.blocked_qubits, is_split=False)
    question = Question.pose(model, weight, wanted, None)
    if not question.posed[0]:
        return _INFINITE, np.zeros_like(coordinates)
    response = sensitivity(question, bound)
    gradient = real_view(_in_the_probe(circuit, ket, output, response).ravel())
    gradient -= coordinates * (gradient @ coordinates) / length**2
    return float(np.log(response.value)), gradient / (response.value * length)


def tabulated(channel: Channel) -> Channel:
    """The same channel, with each small evolution worked out once for all inputs."""
    circuit = circuit_of(channel)
    steps = tuple(step._replace(process=step.process.for_columns(_EVALUATIONS)) for step in circuit.steps)
    return Channel(circuit._replace(steps=steps))


def _in_the_probe(circuit: Circuit, ket: Array, output: Jet, response: Sensitivity) -> Array:
    """The gradient of tr(rho C_0) + sum_j tr(D_j C_j) in the input `ket`, for the cotangents C of the `response`."""
    if output.is_factor:
        (cotangents,), (basis,) = response.cotangents, response.bases
        jet = adjoint(basis) @ output.values
        pulls = cotangents @ jet[0]
        pulls[0] += (cotangents[1:] @ jet[1:]).sum(0)
        return 2 * pulled_back(circuit.steps, circuit.names, basis @ pulls, is_factor=True)[0]
    blocks = map(transformed, response.cotangents, response.bases)
    entries = np.concatenate([flatten(hermitian_part(block)) for block in blocks], axis=-1)
    gradient = pulled_back(circuit.steps, circuit.names, entries[..., None], is_factor=False)[0]
    return 2 * gradient.reshape(len(ket), len(ket)) @ ket
