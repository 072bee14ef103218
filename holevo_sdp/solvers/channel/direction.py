"""The y and S that an adaptive limit rests on.

The recursion for F holds for one parameter, so y and S must be the same in every use. Minimising over the nuisance
parameters anew in each use has no proof. Any y and S give a limit. S is taken from cost(N), and so is the first y.
Since sqrt(F) is convex in y, L-BFGS then finds the best one, with gradients from the envelope theorem.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, norm, similar, triangular_factor
from holevo_sdp.solvers.channel.cost import Costs, Task, costs
from holevo_sdp.solvers.channel.problem import rows_of
from holevo_sdp.solvers.channel.sensor import Sensor, Whitened

# The search follows the recursion in at most so many steps, on a coarse table of this density and tolerance.
_MOST_STEPS, _PER_DECADE, _COARSE = 200, 6, 1e-7

# A direction serves down to this factor below the length that it was chosen for.
_SHARED_RANGE = 10

_SEARCH: Any = {"ftol": 1e-6, "maxfun": 40}


class Direction(NamedTuple):
    """`y` (K, p) with <y, G> = 1, and the `root` (K, K) of S^-1."""

    y: Array
    root: Array


def shared(task: Task, lengths: Array) -> Iterable[Array]:
    """The groups of these numbers of uses, or times, that share a direction. With one parameter there is no choice."""
    return similar(lengths, np.inf if task.target.size == 1 else _SHARED_RANGE)


def cost_along(sensor: Sensor, direction: Direction, task: Task) -> Callable[[Array], Costs]:
    """cost(s) of the one parameter that a `direction` leaves."""
    return partial(costs, Whitened.of(sensor.frozen(*direction)), task._replace(target=np.ones((1, 1)), bound="sld"))


def best_direction(sensor: Sensor, task: Task, length: float, steps: int) -> Direction:
    """For so many `steps` that have this `length` in all, in uses or in time."""
    if task.target.size == 1:
        return Direction(1 / task.target, np.ones((1, 1)))
    rough = task._replace(solver="auto", tol=_COARSE)
    first = costs(Whitened.of(sensor), rough, np.array([length]))
    y, root = first.z[0, :, : sensor.parameters], np.linalg.inv(np.linalg.cholesky(first.metric[0]))
    start, steps = y / np.vdot(y, task.target), min(steps, _MOST_STEPS)
    plane = norm(start.ravel()) * scipy.linalg.null_space(task.target.reshape(1, -1))  # where <y, G> stays 1
    count = round(_PER_DECADE * np.log10(20 * steps))
    s = (
        length
        / steps
        * np.concatenate([[1e-6], np.geomspace(0.5, 10 * steps, count), np.geomspace(30, 1e6, 4) * steps])
    )

    def moved(coordinates: Array) -> Direction:
        return Direction(start + (plane @ coordinates).reshape(start.shape), root)

    def objective(coordinates: Array) -> tuple[float, Array]:
        """log F and its gradient."""
        offsets, gradients = _lines(sensor, moved(coordinates), rough, s)
        value, gradient = 0.0, np.zeros(y.shape)
        for _ in range(steps):
            best = np.argmin(value / s + offsets)
            value += length / steps * (value / s[best] + offsets[best])
            gradient += length / steps * (gradient / s[best] + gradients[best])
        return np.log(value), gradient.ravel() @ plane / value

    return moved(
        scipy.optimize.minimize(objective, np.zeros(start.size - 1), jac=True, method="L-BFGS-B", options=_SEARCH).x
    )


def _lines(sensor: Sensor, direction: Direction, task: Task, s: Array) -> tuple[Array, Array]:
    """f(s) = 4 tr(sigma A), and its gradients (T, K, p) in y at the best sigma and gauges."""
    solved, gradients = cost_along(sensor, direction, task)(s), np.zeros((len(s), *direction.y.shape))
    z = solved.z[:, 0] / solved.z[:, 0, :1]
    along = sensor.frozen(*direction)
    for frozen, own, weights in (
        (along.images, sensor.images, 1 + 0 * s),
        (along.betas[:, None], sensor.betas[:, None], s),
    ):
        forces = np.tensordot(z, frozen, 1) @ solved.probe[:, None]
        forces = forces.reshape(*forces.shape[:3], len(direction.y), *own.shape[-2:])
        overlaps = np.einsum("trnkab,jrnab->tkj", forces, own[: sensor.parameters].conj())
        gradients += 8 * weights[:, None, None] * (adjoint(direction.root) @ overlaps).real
    return 1 / solved.lower, gradients


def mean_direction(sensors: Sequence[Sensor], durations: Array, task: Task) -> Direction:
    """For an equation that changes in time: the y that is best for the SLD bound of the maximally entangled probe."""
    rests = []
    for sensor, duration in zip(sensors, durations, strict=True):
        columns = np.hstack([rows_of(sensor.images, 1), np.sqrt(durations.sum()) * rows_of(sensor.betas, 1)]).T
        own, gauges = columns[:, : sensor.parameters], np.linalg.qr(columns[:, sensor.parameters :]).Q
        rests.append(np.sqrt(duration) * triangular_factor(own - gauges @ (gauges.T @ own)))
    factor = triangular_factor(np.concatenate(rests))
    y = scipy.linalg.cho_solve((factor, False), task.target.T).T
    return Direction(y / np.vdot(y, task.target), np.eye(len(y)))
