"""Whether Heisenberg scaling is possible, and the constant."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, reported
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.channel_bound import NOT_ATTAINED, Strategy, annotated
from holevo_sdp.bounds.channel_question import BOUND_LABELS, Answers, ChannelQuestion, EnergyLimit, Request
from holevo_sdp.bounds.controlled import constant_equation, sensor_of, task_of
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends, report
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.channels.channel import Channel
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.inputs import Matrix
from holevo_sdp.models.names import Interest
from holevo_sdp.models.precision import SAFETY
from holevo_sdp.solvers.channel.scaling import Asymptote, asymptote
from holevo_sdp.solvers.channel.sensor import Sensor
from holevo_sdp.threads import one_thread

# The scaling is open if a number that decided it is within the first factor of its error, or if a zero is known no
# better than to the second.
_CLEAR_MARGIN, _CLEAR_ZERO = 100, 1e-6

_OPEN = (
    "The channel's own errors leave the scaling open: a change of their size could alter the power or the constant. "
    "channel_bound at a finite number of uses does not depend on that."
)

_UNSEEN_NOISE = (
    "Noise below {0:.0e} would not show in this channel, and could end this scaling from about {1:.0e} uses on."
)

_UNSOLVED = Asymptote(1, 0, 0, np.inf, 0)


@dataclass(frozen=True, eq=False, repr=False)
class Scaling:
    """The limit on the error of N uses tends to `constant` / N^`power`. `channel_scaling` returns it.

    For a batch of times, every attribute is an array.

    Attributes
    ----------
    power : int
        2 where Heisenberg scaling is possible, and else 1.
    constant : Bound
        Its `note` holds what there is to say about the scaling.
    margin : float
        How many times larger the channel's errors would have to be to change the answer by its own size.
    is_open : bool
        Whether the channel's own errors could change the answer.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> scaling = hs.channel_scaling(hs.Channel.from_lindblad([[0, 0], [0, 1]], {"frequency": [[0, 0], [0, 1]]}, 2))
    >>> scaling.power, round(scaling.constant, 4), scaling.is_open
    (2, 0.25, False)
    """

    power: Any
    constant: Bound
    margin: Any
    is_open: Any

    def __repr__(self) -> str:
        powers = " and ".join(map(str, np.unique(self.power)))
        verdict = "open" if np.any(self.is_open) else "decided"
        return f"Scaling with the power {powers}, {verdict} by a margin of {np.min(self.margin):.1e}\n{self.constant}"


def channel_scaling(
    channel: Channel,
    weight: Weight = None,
    *,
    interest: Interest = None,
    jacobian: Matrix | None = None,
    bound: str = "holevo",
    strategy: Strategy = "parallel",
    energy: EnergyLimit = None,
    solver: SolverName = "auto",
    tol: float = 1e-8,
) -> Scaling:
    """How the limit on Tr(W Cov) falls with the number N of uses of a channel, or with the time.

    It is constant / N if a wanted parameter's generator lies in the span of the noise and of the nuisance parameters'
    generators. Otherwise error correction may keep constant / N^2.

    Parameters
    ----------
    channel : Channel
        The process. Its times are a batch, unless the strategy is "continuous".
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a dict from each wanted parameter's name to a number.
        By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance.
    jacobian : array_like, optional
        (K, p): the derivatives of K wanted functions of the parameters, in place of `interest`.
    bound : {"holevo", "sld"}
        The bound that the constant is for.
    strategy : {"parallel", "adaptive", "continuous"}
        The first two have the same answer. The last is for any control of a Lindblad equation, with the time for N.
    energy : tuple, optional
        (operator, most): the mean of that operator on the input is at most this in each use. Under control it is
        at most this at every instant.
    solver : {"auto", "clarabel", "scs"}
        "auto" solves the programme by its structure. The others solve the SDP in cvxpy, as an independent check.
    tol : float
        The relative width that the constant's bracket should reach.

    Returns
    -------
    Scaling
        The `power`, the `constant`, and the `margin` by which the power was decided.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> import numpy as np
    >>> x, z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])
    >>> def sensor(fields):
    ...     return hs.Channel.from_lindblad(0 * z, fields, 1, [z], rates=[0.25])
    >>> hs.channel_scaling(sensor({"b": x / 2}), strategy="continuous").power
    2
    >>> both = hs.channel_scaling(sensor({"b": x / 2, "stray": (x + z) / 2}), interest="b", strategy="continuous")
    >>> both.power, round(both.constant, 4)  # one nuisance field ends Heisenberg scaling
    (1, 1.0)
    """
    check_settings(solver, tol)
    request = Request.read(channel, (weight, interest, jacobian), bound, strategy, energy, solver, tol)
    request.require_joint()
    with one_thread(with_scipy=False):
        return _in_time(request) if strategy == "continuous" else _by_uses(request)


def _in_time(request: Request) -> Scaling:
    question, snapshot = constant_equation(request)
    found = _UNSOLVED
    if question.posed[0]:
        sensor, task = sensor_of(snapshot, question), task_of(request, snapshot, question)
        found = asymptote(sensor, np.zeros(len(sensor.images)), task, SAFETY)
    return _scaling(request, question, [found], (), np.zeros(1))


def _by_uses(request: Request) -> Scaling:
    posed, found = ChannelQuestion.pose(request), []
    for point, is_posed in enumerate(posed.question.posed):
        if is_posed:
            kraus = posed.kraus(point)
            found.append(asymptote(Sensor.of_kraus(kraus), posed.beta_errors(kraus, point), posed.task(point), SAFETY))
        else:
            found.append(_UNSOLVED)
    # The rank of a Choi matrix is known only as far as its errors allow.
    unseen = SAFETY * posed.question.state.precision.state * (not posed.form.was_factor)
    return _scaling(request, posed.question, found, request.circuit.batch, unseen)


def _scaling(
    request: Request, question: Question, found: list[Asymptote], batch: tuple[int, ...], unseen: Array
) -> Scaling:
    powers, lower, upper, margins, doubts = map(np.array, zip(*found, strict=True))
    solved, points = Ends(lower.astype(float), upper.astype(float)), np.arange(len(found))
    # The margin is measured on the optimum itself, so it needs no allowance for the dimension.
    answers = Answers(question, points, solved, 1 / (margins * request.circuit.inputs), np.full(len(found), np.inf))
    widened = answers.widened(request.circuit.inputs)

    is_open = (
        (margins < _CLEAR_MARGIN) | (doubts > _CLEAR_ZERO) | (question.undetermined.any(1) & ~question.is_infinite)
    )
    notes = annotated(answers.notes(widened, request.tol), is_open, _OPEN)
    for point in np.flatnonzero((powers == 2) & (unseen > 0)):
        notes[point] = f"{notes[point]} {_UNSEEN_NOISE.format(unseen[point], 1 / unseen[point])}".strip()
    notes = annotated(notes, lower > 0, NOT_ATTAINED)
    name = f"Asymptotic {BOUND_LABELS[request.bound]}"
    constant = report(Bound, name, batch, request.method, solved, widened, notes, tol=request.tol)
    return Scaling(reported(powers, batch), constant, reported(margins, batch), reported(is_open, batch))
