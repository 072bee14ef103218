"""Limits for many uses of a channel, or for any control over some time, from the cost(s) of one use."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, adjoint, hermitian_part, kron, reciprocal
from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.channel.cost import Costs, Task, costs
from holevo_sdp.solvers.channel.direction import Direction, best_direction, cost_along, shared
from holevo_sdp.solvers.channel.gain import Information, after_times, after_uses
from holevo_sdp.solvers.channel.problem import hermitian_basis, mixed, on_input, rows_of
from holevo_sdp.solvers.channel.sensor import Kraus, Sensor, Whitened

# Each point of a gain's table is solved to this share of the tolerance.
_KNOT_SHARE = 1e-2

# Less information than this is none.
_UNDERFLOW = 1e-280

# The two-site operator is diagonalised if that takes about so many operations or fewer, for each number of uses.
_TWO_SITE_WORK = 2**24

# The largest sigma of an exact optimum: four qubits in parallel, and the five that three adaptive uses link.
_LARGEST_PARALLEL, _LARGEST_COMB = 16, 32


class Limits(NamedTuple):
    """Both ends (T,) of a limit."""

    lower: Array
    upper: Array


def in_parallel(kraus: Kraus, task: Task, uses: Array) -> Limits:
    """cost(N - 1) / N, from beta x beta <= (beta^2 x 1 + 1 x beta^2) / 2.

    For several wanted quantities that step loses much, and the operator on two sites is evaluated too.
    """
    sensor, (_, blocks, _, size) = Sensor.of_kraus(kraus), kraus.operators.shape
    whitened = Whitened.of(sensor)
    solved = costs(whitened, task, uses - 1.0)
    lower = solved.lower
    if len(task.target) > 1 and blocks**2 * size**6 <= _TWO_SITE_WORK:
        # The Holevo bound's point need not be the better one for two sites, and the SLD bound's holds for both.
        points = [solved] if task.bound == "sld" else [solved, costs(whitened, task._replace(bound="sld"), uses - 1.0)]
        lower = np.max([lower, *(_on_two_sites(sensor, task, point, uses) for point in points)], axis=0)
    return Limits(lower / uses, np.maximum(solved.upper, np.where(lower > solved.lower, lower, 0)) / uses)


def _on_two_sites(sensor: Sensor, task: Task, point: Costs, uses: Array) -> Array:
    """The lower end with (alpha x 1 + 1 x alpha) / 2 + (N - 1) sum_k beta_k^H x beta_k in the place of A."""
    roots, size = np.linalg.inv(np.linalg.cholesky(point.metric)), sensor.betas.shape[-1]
    operators, prices, largest = task.probes.operators[1:], task.probes.prices[1:], np.empty(len(uses))
    for index, (root, z, multipliers) in enumerate(zip(roots, point.z, point.multipliers[:, 1:], strict=True)):
        images, betas = (mixed(root[None], np.tensordot(z, part, 1)[None]) for part in sensor[:2])
        images = images.reshape(1, -1, *images.shape[3:])
        alpha = on_input(images, images)[0] - np.tensordot(multipliers, operators, 1)
        single = kron(alpha[:, None], np.eye(size)) + kron(np.eye(size), alpha[None])
        pairs = kron(adjoint(betas[0])[:, :, None], betas[0][:, None]).sum(0)
        largest[index] = np.linalg.eigvalsh(single / 2 + (uses[index] - 1) * hermitian_part(pairs)).max()
        largest[index] += multipliers @ prices
    return (point.z[..., : sensor.parameters] * task.target / 2).sum((1, 2)) ** 2 * reciprocal(largest)


def adaptively(kraus: Kraus, task: Task, uses: Array) -> Limits:
    """Each group of uses has the direction that is best for its largest."""
    sensor, information = Sensor.of_kraus(kraus), np.empty((2, len(uses)))
    for group in shared(task, uses):
        direction = best_direction(sensor, task, uses[group].max(), int(uses[group].max()))
        cost = cost_along(sensor, direction, task._replace(tol=_KNOT_SHARE * task.tol))
        information[:, group] = after_uses(cost, uses[group], task.tol)
    return Limits(*(1 / information))


def under_control(
    sensors: Sequence[Sensor], edges: Array, direction: Direction, task: Task, times: Array
) -> Information:
    """At the `times` (T,), if each of the `sensors` holds between two of the `edges`."""
    most, least = np.zeros((2, len(times)))
    reached = Information(*np.zeros(2))
    for sensor, left, right in zip(sensors, edges, edges[1:], strict=False):
        inside = (times > left) & (times <= right)
        durations = np.append(times[inside], right) - left
        gathered = _in_one_stretch(sensor, direction, task, reached, durations)
        most[inside], least[inside] = gathered.most[:-1], gathered.least[:-1]
        reached = Information(gathered.most[-1], gathered.least[-1])
    return Information(most, least)


def _in_one_stretch(sensor: Sensor, direction: Direction, task: Task, start: Information, times: Array) -> Information:
    """In the tail of a pulse the direction hardly acts, so F is counted in units of what the stretch could add."""
    images, betas = (direction.y @ rows_of(part[: sensor.parameters], 1) for part in sensor[:2])
    unit = times[-1] * (np.sum(images**2) + times[-1] * np.sum(betas**2))
    unchanged = Information(*np.outer(start, np.ones(len(times))))
    if unit <= EPS**2 * start.most + _UNDERFLOW:
        return unchanged
    try:
        scaled = direction._replace(y=direction.y / np.sqrt(unit))
        cost = cost_along(sensor, scaled, task._replace(tol=_KNOT_SHARE * task.tol))
    except np.linalg.LinAlgError:  # the direction is a gauge here
        return unchanged
    return Information(*(unit * np.array(after_times(cost, Information(*(np.array(start) / unit)), times, task.tol))))


def require_exact(inputs: int, outputs: int, uses: int, is_adaptive: bool) -> None:
    size, limit = (inputs * outputs, _LARGEST_COMB * outputs) if is_adaptive else (inputs, _LARGEST_PARALLEL)
    if uses > 1 and uses * np.log2(size) > np.log2(limit):
        raise TooLargeError(
            f"The exact optimum of {uses} uses is too large to compute. For a qubit, the limit is 4 uses in parallel "
            "and 3 adaptive ones. Leave exact out, for a bound that holds at any number of uses."
        )


def side_by_side(parts: Sequence[Kraus]) -> Kraus:
    """The tensor product of channels that have the same parameters."""

    def product(first: Kraus, second: Kraus) -> Kraus:
        slopes = np.kron(first.slopes, second.operators[None]) + np.kron(first.operators[None], second.slopes)
        return Kraus(np.kron(first.operators, second.operators), slopes)

    return functools.reduce(product, parts)


def mean_energy(energy: Array, uses: int) -> Array:
    """That of one input (blocks, b, b), averaged over the inputs of `side_by_side`."""
    one = np.broadcast_to(np.eye(energy.shape[-1]), energy.shape)
    terms = (
        functools.reduce(np.kron, [energy if other == use else one for other in range(uses)]) for use in range(uses)
    )
    return np.mean(list(terms), axis=0)


def as_comb(kraus: Kraus, uses: int) -> tuple[Kraus, Array]:
    """Adaptive uses as one use, and the operators (c, 1, D, D) whose means vanish for a strategy.

    Every output but the last is read as one more input, so that sigma lives on in_1, out_1, ..., in_N. It is a strategy
    if nothing in it depends on an output that comes later: tr(sigma C) = 0 for C = Hermitian x (traceless on out_k) x
    1.
    """
    outputs, inputs = kraus.operators.shape[2:]
    link = Kraus(*(np.sqrt(outputs) * part.mT.reshape(*part.shape[:-2], 1, -1) for part in kraus))
    traceless = np.tensordot(scipy.linalg.null_space(np.eye(outputs).reshape(1, -1)).T, hermitian_basis(outputs), 1)
    constraints = []
    for earlier in range(uses - 1):
        before, after = (inputs * (inputs * outputs) ** count for count in (earlier, uses - 2 - earlier))
        products = kron(hermitian_basis(before)[:, None], traceless).reshape(-1, 1, before * outputs, before * outputs)
        constraints.append(kron(products, np.eye(after)))
    return side_by_side([link] * (uses - 1) + [kraus]), np.concatenate(constraints)
