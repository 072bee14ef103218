"""A channel and a target in one frame: what the limits over all probes start from.

The maximally entangled probe sees whatever any probe sees. So the question about its output, the Choi state, says which
directions of the parameters are hidden and which change the rank, and gives the others in whitened coordinates.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, norm, reciprocal
from holevo_sdp.bounds.notes import QUIET_GAP, model_notes
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import principal_axes
from holevo_sdp.bounds.report import Ends
from holevo_sdp.bounds.settings import SOLVER_SHARE, SolverName
from holevo_sdp.channels.channel import Channel, circuit_of
from holevo_sdp.channels.circuit import Circuit
from holevo_sdp.channels.kraus_form import KrausForm, kraus_form, level_by_level
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.dynamics.operators import as_hermitian, dense
from holevo_sdp.models.inputs import Matrix, Operand, as_between
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Interest
from holevo_sdp.models.precision import SAFETY, is_resolved
from holevo_sdp.solvers.channel.cost import Task
from holevo_sdp.solvers.channel.problem import Probes
from holevo_sdp.solvers.channel.sensor import Kraus

BOUND_LABELS = {"sld": "SLD", "holevo": "Holevo", "nagaoka_hayashi": "Nagaoka-Hayashi"}
STRATEGIES = ("parallel", "adaptive", "continuous")

_MAX_DIMENSION = 512

EnergyLimit = tuple[Operand, float] | None

# The optimum's observables are taken to be at most this much more sensitive than those of the Choi state's SLD bound.
_OTHER_OPTIMA = 4


class Energy(NamedTuple):
    """The mean of an `operator` on the input is at `most` this."""

    operator: Array
    most: float

    @classmethod
    def read(cls, energy: Any, dimension: int) -> Self | None:
        if energy is None:
            return None
        if not isinstance(energy, tuple | list) or len(energy) != 2:
            raise ModelError("energy must be a pair: an operator on the input, and the most that its mean may be.")
        operator = dense(as_hermitian(energy[0], "The energy's operator", (dimension, dimension), remedy=""))
        most, levels = as_between(energy[1], "The limit on the energy", -np.inf, np.inf), np.linalg.eigvalsh(operator)
        if most >= levels[-1]:
            return None
        if not is_resolved(most - levels[0], EPS * np.abs(levels).max()):
            raise ModelError(
                f"The limit on the energy is {most:g}, but must lie above the operator's lowest level, {levels[0]:g}."
            )
        return cls(operator, most)

    @property
    def is_diagonal(self) -> bool:
        return np.count_nonzero(self.operator) == np.count_nonzero(self.operator.diagonal())

    def on_blocks(self, blocks: int) -> Array:
        return self.operator[None] if blocks == 1 else self.operator.diagonal()[:, None, None]


class Request(NamedTuple):
    """What a user asks of a channel, once it is checked."""

    circuit: Circuit
    pose: Callable[[Model], Question]
    bound: str
    strategy: str
    energy: Energy | None
    solver: SolverName
    tol: float

    @classmethod
    def read(
        cls,
        channel: Channel,
        target: tuple[Weight, Interest, Matrix | None],
        bound: str,
        strategy: str,
        energy: EnergyLimit,
        solver: SolverName,
        tol: float,
    ) -> Self:
        if isinstance(channel, Model):
            raise ModelError("Expected a Channel, but got a Model. For the bound of one state, use holevo_bound.")
        circuit = circuit_of(channel)
        if not circuit.names:
            raise ModelError("The channel has no parameter. Give it at least one derivative, such as dh.")
        for label, value, choices in (("bound", bound, list(BOUND_LABELS)), ("strategy", strategy, list(STRATEGIES))):
            if value not in choices:
                raise ModelError(f"{label} is {value!r}, but must be one of {choices}.")
        limit = Energy.read(energy, circuit.inputs)
        return cls(circuit, lambda model: Question.pose(model, *target), bound, strategy, limit, solver, tol)

    @property
    def method(self) -> str:
        return "interior point" if self.solver == "auto" else self.solver

    def require_joint(self) -> None:
        if self.bound == "nagaoka_hayashi":
            raise ModelError(
                'bound="nagaoka_hayashi" is for one use, or with exact=True. For many uses take bound="holevo", which '
                "holds for every measurement."
            )

    def task(self, question: Question, point: int, blocks: int, size: int) -> Task:
        """For one `point` of the `question`, on so many `blocks` of the input of this `size`."""
        _, sizes, directions = principal_axes(question.matrix[point][:, question.form.transform[point].any(1)])
        probes = Probes.all(blocks, size)
        if self.energy is not None:
            probes = probes.with_energy(self.energy.on_blocks(blocks), self.energy.most)
        return Task(sizes[:, None] * directions, self.bound, probes, self.solver, SOLVER_SHARE * self.tol)


def whitening(question: Question, point: int) -> Array:
    """(q, p): the combinations of the parameters that are left at one point."""
    transform = question.form.transform[point]
    return transform[transform.any(1)]


class ChannelQuestion(NamedTuple):
    """The `question` about the Choi state of a channel with this Kraus `form`."""

    request: Request
    form: KrausForm
    question: Question

    @classmethod
    def pose(cls, request: Request, may_split: bool = True) -> Self:
        """If it `may_split` the input into its levels, it does so wherever that loses nothing."""
        may_split = may_split and (request.energy is None or request.energy.is_diagonal)
        if request.circuit.inputs > _MAX_DIMENSION:
            raise TooLargeError(
                f"The channel's input has the dimension {request.circuit.inputs}; the limit is {_MAX_DIMENSION}. For "
                "many equal systems, give the channel of one and their number as uses."
            )
        form = (level_by_level if may_split else kraus_form)(request.circuit)
        return cls(request, form, request.pose(form.choi))

    def kraus(self, point: int) -> Kraus:
        """Independent operators, with their derivatives along the whitened parameters.

        A dependent operator's derivative would add information that the state lacks.
        """
        jet, dimension = self.form.jets[point], self.request.circuit.inputs
        rows = jet.reshape(*jet.shape[:2], -1)
        if jet.shape[2] > 1:  # operators that share no entry are independent, however faint
            rows = rows[:, rows[0].any(1)]
        else:
            turn, sizes, _ = np.linalg.svd(rows[0], full_matrices=False)
            error = self.question.state.precision.state[point] * dimension**0.5
            rows = adjoint(turn[:, is_resolved(sizes, error / 2)]) @ rows
        slopes = whitening(self.question, point) @ flatten(rows[1:])
        return Kraus(rows[0].reshape(-1, *jet.shape[2:]), slopes.reshape(len(slopes), -1, *jet.shape[2:]))

    def task(self, point: int) -> Task:
        return self.request.task(self.question, point, self.form.jets.shape[3], self.form.jets.shape[5])

    def beta_errors(self, kraus: Kraus, point: int) -> Array:
        """(m,): those of the betas of the parameters and of the gauges."""
        error, dimension = self.question.state.precision.state[point], self.request.circuit.inputs
        sizes, slopes = (norm(part.reshape(*part.shape[:-3], -1)) for part in kraus)
        if kraus.operators.shape[1] > 1:  # each entry keeps its own digits
            errors = error * sizes
        else:
            errors = error * (dimension**0.5 + 0 * sizes if self.form.was_factor else dimension / (2 * sizes))
        of_parameters = slopes @ errors + self.question.form.noise[point] * dimension**0.5
        return np.concatenate([of_parameters, 2 * np.abs(kraus.gauges) @ errors @ sizes])

    def drifts(self, points: Array, per_use: Array) -> Array:
        """What the channel's errors add to those of the Choi state's bound, where a cost falls to `per_use`.

        A change e of the Choi state acts as noise, which adds about e times that state's cost to the cost of each use.
        An error of an operator or a derivative acts as the root of such a change.
        """
        error = self.question.state.precision.state[points]
        gain = np.maximum(self.question.sld_cost[points] * reciprocal(per_use), 1)
        fall = _relative_range(self.question, points)[0]
        return (fall + error) * np.sqrt(gain) + (0 if self.form.was_factor else error * gain)


class Answers(NamedTuple):
    """For each of the `points` of a `question`: the `solved` ends, and what the errors add in `drifts`.

    Where nothing was solved, the cost is at least the Choi state's over `ceilings`.
    """

    question: Question
    points: Array
    solved: Ends
    drifts: Array
    ceilings: Array

    def widened(self, dimension: int) -> Ends:
        """No probe weighs an input more than `dimension` times as much as the maximally entangled one does."""
        question, points, (lower, upper) = self.question, self.points, self.solved
        least, most = (end[points] for end in question.costs.total())
        fall, rise = _OTHER_OPTIMA * dimension * (_relative_range(question, points) + self.drifts)
        is_posed = question.posed[points]
        with np.errstate(invalid="ignore"):
            upper = np.where(is_posed, upper * (1 + rise), question.matrix.shape[1] * most)
        lower = np.maximum(np.where(is_posed & (least > 0), lower / (1 + fall), 0), least / self.ceilings)
        return Ends(*np.where(question.is_infinite[points], np.inf, [np.minimum(lower, upper), upper]))

    def notes(self, widened: Ends, tol: float) -> Array:
        question = self.question
        notes = model_notes(
            question.model.names, question.form, question.target, question.undetermined, question.is_infinite
        )
        notes = notes[self.points]
        allowed = self.solved.upper - self.solved.lower + SAFETY * max(tol, QUIET_GAP) * self.solved.lower
        is_wide = (widened.upper > widened.lower + allowed) & (self.solved.lower > 0) & (notes == "")
        notes[is_wide] = _WIDE
        return notes


def _relative_range(question: Question, points: Array) -> Array:
    """(2, T): by what share the errors can lower the SLD bound of the `question`, and raise it."""
    centre, (least, most) = question.sld_cost, question.costs.total()
    with np.errstate(invalid="ignore"):
        return np.fmax([centre * reciprocal(least) - 1, most * reciprocal(centre) - 1], 0)[:, points]


_WIDE = (
    "The channel's own errors give the bracket this width: the limit rests on noise that is hardly resolved, or on "
    "nearly parallel derivatives. Exact derivatives narrow it, and Kraus operators keep weak noise better than a "
    "superoperator."
)
