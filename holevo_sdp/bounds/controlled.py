"""The limit under any control, during the time that a Lindblad channel takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array
from holevo_sdp.bounds.channel_question import Request, whitening
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends
from holevo_sdp.channels.flow import Flow
from holevo_sdp.channels.generators import Snapshot, Timeline, flows_of, geometry_model, timeline
from holevo_sdp.channels.steps import Step
from holevo_sdp.errors import ModelError
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.channel.cost import Task
from holevo_sdp.solvers.channel.direction import best_direction, mean_direction, shared
from holevo_sdp.solvers.channel.sensor import Sensor
from holevo_sdp.solvers.channel.strategies import under_control

# An equation that changes is sampled in at least so many stretches, and then in these multiples of them.
_STRETCHES, _FINENESSES = 16, (1, 2, 4)

# That leaves an error of about 1e-4, so each stretch is solved no further than this.
_STRETCH_TOLERANCE = 3e-5

# The search for the best direction follows the time in so many steps.
_SEARCH_STEPS = 200


class Controlled(NamedTuple):
    """At T times: the `solved` ends, and their relative errors from `sampling` an equation that changes."""

    question: Question
    solved: Ends
    sampling: Array


def controlled(request: Request) -> list[Controlled]:
    """For the points of the channel's batch, in their order.

    The times of a constant equation share one curve. Otherwise what is hidden, and how finely to sample, depend on the
    time.
    """
    circuit, flows = request.circuit, _flows(request)
    durations = np.array([np.broadcast_to(_flow(step).times, circuit.batch).ravel() for step in flows])
    whole = timeline(flows, (durations.max(1) + EPS * ~durations.any(1)).tolist(), circuit.names, 2, 1)
    if len(flows) == 1 and len(whole.snapshots) == 1:
        return [_constant(request, whole.snapshots[0], durations[0])]
    return [_changing(request, flows, own, whole) for own in tracked(durations.T, "Limit", "point")]


def constant_equation(request: Request) -> tuple[Question, Snapshot]:
    """That of a channel whose derivatives and jumps stay the same."""
    flows = _flows(request)
    line = timeline(flows, [float(_flow(step).times.max()) or 1 for step in flows], request.circuit.names, 2, 1)
    if len(line.snapshots) > 1:
        raise ModelError(
            "The scaling in time needs derivatives and jumps that stay the same. For a periodic drive, take the "
            'channel of one period and strategy="adaptive".'
        )
    return request.pose(geometry_model(line.snapshots, request.circuit.names)), line.snapshots[0]


def sensor_of(snapshot: Snapshot, question: Question) -> Sensor:
    hamiltonians, slopes = (
        np.tensordot(whitening(question, 0), part, 1) for part in (snapshot.hamiltonians, snapshot.slopes)
    )
    return Sensor.of_lindblad(hamiltonians, snapshot.jumps, slopes)


def _flow(step: Step) -> Flow:
    assert isinstance(step.process, Flow)
    return step.process


def task_of(request: Request, snapshot: Snapshot, question: Question) -> Task:
    return request.task(question, 0, 1, snapshot.hamiltonians.shape[-1])


def _flows(request: Request) -> list[Step]:
    flows = flows_of(request.circuit)
    if request.energy is not None and flows[0].process.inputs != request.circuit.inputs:
        raise ModelError("Give the energy's operator for the channel itself, without its ancilla.")
    return flows


def _unsolved(question: Question, times: Array) -> Controlled:
    """Without any time there is no information, whatever the equation. Otherwise the question has the answer."""
    ends = np.where(times > 0, 0.0, np.inf)
    return Controlled(question, Ends(ends, ends.copy()), np.zeros(len(times)))


def _constant(request: Request, snapshot: Snapshot, times: Array) -> Controlled:
    question = request.pose(geometry_model([snapshot], request.circuit.names))
    curve = _unsolved(question, times)
    if not question.posed[0]:
        return curve
    sensor, task = sensor_of(snapshot, question), task_of(request, snapshot, question)
    for group in shared(task, times):
        end = times[group].max()
        direction = best_direction(sensor, task, end, _SEARCH_STEPS)
        most, least = under_control([sensor], np.array([0, end]), direction, task, times[group])
        curve.solved.lower[group], curve.solved.upper[group] = 1 / most, 1 / least
    return curve


def _changing(request: Request, flows: Sequence[Step], durations: Array, whole: Timeline) -> Controlled:
    """At the end of `flows` that last these `durations`, which are at most those of the `whole` timeline."""
    names, end = request.circuit.names, durations.sum(keepdims=True)
    if not end.any():
        return _unsolved(request.pose(geometry_model(whole.snapshots, names)), end)
    lines = [timeline(flows, durations.tolist(), names, _STRETCHES, _FINENESSES[0])]
    if lines[0].is_exact and len(lines[0].snapshots) == 1:
        return _constant(request, lines[0].snapshots[0], end)
    if not lines[0].is_exact:
        lines += [timeline(flows, durations.tolist(), names, _STRETCHES, fineness) for fineness in _FINENESSES[1:]]
    finest = lines[-1]
    question = request.pose(geometry_model(finest.snapshots, names))
    if not question.posed[0]:
        return _unsolved(question, end)

    task = task_of(request, finest.snapshots[0], question)
    task = task._replace(tol=task.tol / len(finest.snapshots) if finest.is_exact else max(task.tol, _STRETCH_TOLERANCE))
    sensors = [[sensor_of(snapshot, question) for snapshot in line.snapshots] for line in lines]
    direction = mean_direction(sensors[-1], np.diff(finest.edges), task)
    reached = [
        under_control(own, line.edges, direction, task, line.edges[-1:])
        for own, line in zip(sensors, lines, strict=True)
    ]
    most, least = reached[-1]
    if finest.is_exact:
        return Controlled(question, Ends(1 / most, 1 / least), np.zeros(1))
    # The middle of each stretch stands for it, with an error that falls as the square of its length.
    coarse, fine = np.abs(np.diff([each.most for each in reached], axis=0))
    return Controlled(question, Ends(1 / most, 1 / most), (np.maximum(coarse / 4, fine) + most - least) / most)
