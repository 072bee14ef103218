"""The limit under any control, during the time that a Lindblad channel takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, reciprocal
from holevo_sdp.bounds.channel_question import Request, whitening
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.report import Ends
from holevo_sdp.channels.flow import Flow
from holevo_sdp.channels.generators import Snapshot, flows_of, geometry_model, timeline
from holevo_sdp.channels.steps import Step
from holevo_sdp.errors import ModelError
from holevo_sdp.progress import tracked
from holevo_sdp.solvers.channel.direction import best_direction, mean_direction
from holevo_sdp.solvers.channel.sensor import Sensor
from holevo_sdp.solvers.channel.strategies import under_control

# An equation that changes is sampled in at least so many stretches, and then in these multiples of them.
_STRETCHES, _FINENESSES = 16, (1, 2, 4)

# That leaves an error of about 1e-4, so each stretch is solved no further than this.
_STRETCH_TOLERANCE = 1e-5

# The search for the best direction follows the time in so many steps.
_SEARCH_STEPS = 200


class Controlled(NamedTuple):
    """At T times: the `solved` ends, and their relative errors from `sampling` an equation that changes."""

    question: Question
    solved: Ends
    sampling: Array


def controlled(request: Request) -> list[Controlled]:
    """For the points of the channel's batch, in their order. The times of a single evolution share one curve."""
    circuit, flows = request.circuit, flows_of(request.circuit)
    durations = np.array([np.broadcast_to(_flow(step).times, circuit.batch).ravel() for step in flows])
    if len(flows) == 1:
        return [_curve(request, flows, durations.max(1), durations[0])]
    return [_curve(request, flows, own, own.sum(keepdims=True)) for own in tracked(durations.T, "Limit", "point")]


def constant_equation(request: Request) -> tuple[Question, Snapshot]:
    """That of a channel whose derivatives and jumps stay the same."""
    flows = flows_of(request.circuit)
    line = timeline(flows, [float(_flow(step).times.max()) or 1 for step in flows], request.circuit.names, 2, 1)
    if len(line.snapshots) > 1:
        raise ModelError(
            "The scaling in time needs derivatives and jumps that stay the same. For a periodic drive, take the "
            "channel "
            'of one period and strategy="adaptive".'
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


def _curve(request: Request, flows: Sequence[Step], durations: Array, times: Array) -> Controlled:
    """Without any time there is no information, whatever the equation."""
    names, unsolved = request.circuit.names, np.where(times > 0, 0.0, np.inf)
    durations = durations if durations.any() else durations + EPS
    lines = [timeline(flows, durations.tolist(), names, _STRETCHES, _FINENESSES[0])]
    if not lines[0].is_exact:
        lines += [timeline(flows, durations.tolist(), names, _STRETCHES, fineness) for fineness in _FINENESSES[1:]]
    finest = lines[-1]
    question = request.pose(geometry_model(finest.snapshots, names))
    if not question.posed[0] or not times.any():
        return Controlled(question, Ends(unsolved, unsolved), np.zeros(len(times)))

    task = request.task(question, 0, 1, request.circuit.inputs)
    sensors = [[sensor_of(snapshot, question) for snapshot in line.snapshots] for line in lines]
    if len(finest.snapshots) == 1:
        direction = best_direction(sensors[0][0], task, finest.edges[-1], _SEARCH_STEPS)
    else:
        direction = mean_direction(sensors[-1], np.diff(finest.edges), task)
    # The stretches share the tolerance.
    task = task._replace(tol=task.tol / len(finest.snapshots) if finest.is_exact else max(task.tol, _STRETCH_TOLERANCE))
    curves = np.array(
        [
            under_control(own, line.edges, direction, task, np.minimum(times, line.edges[-1]))
            for own, line in zip(sensors, lines, strict=True)
        ]
    )

    # The middle of each stretch stands for it, with an error that falls as the square of its length.
    most, least = curves[-1]
    sampling = np.zeros(len(times))
    if not finest.is_exact:
        coarse, fine = np.abs(np.diff(curves[:, 0], axis=0))
        sampling, least = (np.maximum(coarse / 4, fine) + most - least) * reciprocal(most), most
    with np.errstate(divide="ignore"):
        return Controlled(question, Ends(1 / most, 1 / least), sampling)
