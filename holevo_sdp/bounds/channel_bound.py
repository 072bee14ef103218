"""The limit over all probes, and over all strategies."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, from_spectrum, read_only, shaped, source_points
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.channel_question import BOUND_LABELS, Answers, ChannelQuestion, EnergyLimit, Request
from holevo_sdp.bounds.controlled import controlled
from holevo_sdp.bounds.report import Ends, report
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.channels.channel import Channel
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.inputs import Matrix, as_finite_real, joint_batch
from holevo_sdp.models.names import Interest
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.channel import strategies
from holevo_sdp.solvers.channel.cost import Task, one_use
from holevo_sdp.solvers.channel.problem import Probes
from holevo_sdp.solvers.channel.sensor import Kraus
from holevo_sdp.threads import one_thread

Strategy = Literal["parallel", "adaptive", "continuous"]

_MOST_USES = 10**9

# The solves that an adaptive or continuous limit needs grow as the inverse root of its tolerance.
_RECURSIVE_TOLERANCE, _CONIC_TOLERANCE = 1e-5, 1e-3

NOT_ATTAINED = "This is a limit that no strategy need reach. The bracket is that of the limit's own formula."

_SAMPLED = "The equation changes in time, and the error of sampling it gives the bracket its width."


@dataclass(frozen=True, eq=False, repr=False)
class ChannelBound(Bound):
    """A `Bound` that holds for every probe, ancilla and measurement. `channel_bound` returns it.

    Attributes
    ----------
    probe : ndarray or None
        The unit ket that attains `upper`, on the input times an ancilla of the same dimension. It is there for one use,
        and for one exact number of parallel uses, whose inputs all come before the ancilla. It has the leading axes of
        a batch, and is NaN where the bound is 0 or infinite.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> channel = hs.examples.phase_loss_channel(photons=5)
    >>> best = hs.channel_bound(channel)
    >>> round(best, 6), round(hs.holevo_bound(channel.with_ancilla(6)(best.probe)), 6)
    (0.182633, 0.182633)
    """

    probe: Array | None = field(default=None, kw_only=True)


def channel_bound(
    channel: Channel,
    weight: Weight = None,
    *,
    interest: Interest = None,
    jacobian: Matrix | None = None,
    bound: str = "holevo",
    uses: ArrayLike = 1,
    strategy: Strategy = "parallel",
    energy: EnergyLimit = None,
    exact: bool = False,
    solver: SolverName = "auto",
    tol: float | None = None,
) -> ChannelBound:
    """The least Tr(W Cov) that any probe, ancilla and measurement can have with some uses of a channel.

    For one use it is the minimum of a bound over all inputs of channel x identity, and the result's `probe` attains it.
    For many uses it is a limit that holds for every strategy of that kind, and that none need reach.

    Parameters
    ----------
    channel : Channel
        The process. Its times are a batch.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), its diagonal, or a dict from each wanted parameter's name to a number.
        By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance.
    jacobian : array_like, optional
        (K, p): the derivatives of K wanted functions of the parameters, in place of `interest`.
    bound : {"holevo", "sld", "nagaoka_hayashi"}
        The bound to minimise. The last is for one use, or with `exact`.
    uses : int or array_like
        How often the channel acts in one run of the experiment. An array gives a curve, and is broadcast against the
        channel's times.
    strategy : {"parallel", "adaptive", "continuous"}
        The uses act side by side on an entangled probe; or one after the other, with any operations between them; or
        any control acts during a Lindblad channel's own time.
    energy : tuple, optional
        (operator, most): the mean of that operator on the input is at most this in each use. Under control it is
        at most this at every instant, so the limit does not bind a run whose own drive raises it further.
    exact : bool
        Whether to find the true optimum of the strategy, for up to 4 parallel or 3 adaptive uses of a qubit's channel.
    solver : {"auto", "clarabel", "scs"}
        "auto" solves the programme by its structure. The others solve the SDP in cvxpy, as an independent check.
    tol : float, optional
        The relative width that the bracket should reach: by default 1e-8. For an adaptive or continuous limit it is
        1e-5, or 1e-3 in cvxpy.

    Returns
    -------
    ChannelBound
        A `Bound` for one run with all the uses. For one use it has the best `probe`.

    Raises
    ------
    TooLargeError
        If the channel has too many Kraus operators, or `exact` is asked for too many uses.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> import numpy as np
    >>> z = np.diag([1, -1])
    >>> qubit = hs.Channel.from_lindblad(0 * z, {"frequency": z / 2}, 1, [z], rates=[np.log(2) / 4])
    >>> print(hs.channel_bound(qubit, uses=[1, 2, 10]).value.round(4))  # (1 + 1 / N) / N
    [2.   0.75 0.11]
    """
    check_settings(solver, tol)
    counts = _counts(uses)
    is_recursive = strategy == "continuous" or (strategy == "adaptive" and not exact and counts.max() > 1)
    if tol is None and is_recursive:
        tol = _RECURSIVE_TOLERANCE if solver == "auto" else _CONIC_TOLERANCE
    request = Request.read(channel, (weight, interest, jacobian), bound, strategy, energy, solver, tol or 1e-8)
    if strategy == "continuous" and (exact or (counts != 1).any()):
        raise ModelError('strategy="continuous" takes neither uses nor exact. Give the channel a longer time.')
    if strategy == "continuous" or (counts.max() > 1 and not exact):
        request.require_joint()
    with one_thread(with_scipy=is_recursive):
        return _in_time(request) if strategy == "continuous" else _by_uses(request, counts, exact)


def _counts(uses: Any) -> Array:
    counts = as_finite_real(uses, "uses").values
    if (is_bad := (counts % 1 != 0) | (counts < 1) | (counts > _MOST_USES)).any():
        raise ModelError(
            f"uses holds {counts[is_bad].flat[0]:g}, but must be whole numbers from 1 to {_MOST_USES:.0e}."
        )
    return counts


def _by_uses(request: Request, counts: Array, exact: bool) -> ChannelBound:
    circuit, is_adaptive = request.circuit, request.strategy == "adaptive"
    batch = joint_batch(counts.shape, circuit.batch, "uses has the shape {}, but the channel's times {}.")
    is_comb = exact and is_adaptive and counts.max() > 1
    if exact:
        strategies.require_exact(circuit.inputs, circuit.outputs, int(counts.max()), is_adaptive)
    if is_comb and request.energy is not None:
        raise ModelError("The exact adaptive optimum takes no limit on the energy. Leave exact out.")

    posed = ChannelQuestion.pose(request, may_split=not is_comb)
    points = source_points(circuit.batch, batch)
    uses = np.broadcast_to(counts, batch).ravel()
    lower, upper = np.zeros((2, len(uses)))
    has_probe = uses.max() == 1 or (exact and not is_adaptive and uses.min() == uses.max())
    probes = np.full((len(uses), circuit.inputs ** (2 * int(uses[0]))), np.nan, complex) if has_probe else None
    for point in tracked(np.flatnonzero(posed.question.posed).tolist(), "Limit", "point"):
        kraus, task = posed.kraus(point), posed.task(point)
        is_attained = (points == point) & (exact | (uses == 1))
        for count in np.unique(uses[is_attained]).astype(int).tolist():
            chosen, solved = is_attained & (uses == count), one_use(*_as_one_use(request, kraus, task, count))
            lower[chosen], upper[chosen] = solved.lower, solved.upper
            if probes is not None:
                probes[chosen] = _purified(solved.probe[0])
        if (chosen := (points == point) & ~is_attained).any():
            limit = strategies.adaptively if is_adaptive else strategies.in_parallel
            lower[chosen], upper[chosen] = limit(kraus, task, uses[chosen])

    answers = Answers(
        posed.question, points, Ends(lower, upper), posed.drifts(points, uses * lower), circuit.inputs * uses**2
    )
    widened = answers.widened(circuit.inputs)
    notes = annotated(answers.notes(widened, request.tol), (uses > 1) & (lower > 0) & (not exact), NOT_ATTAINED)
    kind = "best probe" if uses.max() == 1 else f"{'exact ' * exact}{request.strategy} uses"
    probe = None if probes is None else read_only(shaped(probes, batch))
    return _reported(request, kind, batch, answers.solved, widened, notes, probe=probe)


def _as_one_use(request: Request, kraus: Kraus, task: Task, count: int) -> tuple[Kraus, Task]:
    """The exact optimum of `count` uses is that of one use of a larger channel."""
    if count == 1:
        return kraus, task
    if request.strategy == "adaptive":
        whole, constraints = strategies.as_comb(kraus, count)
        return whole, task._replace(probes=Probes.all(1, whole.operators.shape[-1]).with_zero_means(constraints))
    whole = strategies.side_by_side([kraus] * count)
    probes = Probes.all(whole.operators.shape[1], whole.operators.shape[-1])
    if request.energy is not None:
        energy = strategies.mean_energy(request.energy.on_blocks(kraus.operators.shape[1]), count)
        probes = probes.with_energy(energy, request.energy.most)
    return whole, task._replace(probes=probes)


def _purified(sigma: Array) -> Array:
    """The flat root of sigma (blocks, b, b). Its small eigenvalues stay, because a state's bound can jump at 0."""
    values, vectors = np.linalg.eigh(sigma)
    roots = from_spectrum(np.sqrt(np.abs(values)), vectors)
    return (roots[0] if len(sigma) == 1 else np.diag(roots.ravel())).ravel()


def _in_time(request: Request) -> ChannelBound:
    solved, widened, notes = [], [], []
    for question, ends, sampling in controlled(request):
        has_time = ends.lower != np.inf
        finite = Ends(*np.where(has_time, ends, 0))
        answers = Answers(question, np.zeros(len(sampling), int), finite, 0 * sampling, np.inf + sampling)
        own = answers.widened(request.circuit.inputs)
        remarks = annotated(answers.notes(own, request.tol), sampling > request.tol, _SAMPLED)
        solved.append(finite)
        widened.append(np.where(has_time, [own.lower / (1 + sampling), own.upper * (1 + sampling)], np.inf))
        notes.append(annotated(remarks, finite.lower > 0, NOT_ATTAINED))
    return _reported(
        request,
        "any control",
        request.circuit.batch,
        Ends(*np.hstack(solved)),
        Ends(*np.hstack(widened)),
        np.hstack(notes),
    )


def annotated(notes: Array, where: Array, text: str) -> Array:
    return np.where(where, [f"{note} {text}".strip() for note in notes], notes).astype(object)


def _reported(
    request: Request, kind: str, batch: tuple[int, ...], solved: Ends, widened: Ends, notes: Array, **extras: Any
) -> ChannelBound:
    name = f"Channel {BOUND_LABELS[request.bound]}"
    method = f"{kind}, {request.method}"
    return report(ChannelBound, name, batch, method, solved, widened, notes, tol=request.tol, **extras)
