"""cost(s) for a channel: from its images to the programme, by whichever route, and back."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, pieces, squared_norm
from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.channel import interior_point
from holevo_sdp.solvers.channel.certificate import ChannelBracket
from holevo_sdp.solvers.channel.listed import Listed
from holevo_sdp.solvers.channel.many_kraus import ManyKraus
from holevo_sdp.solvers.channel.problem import Probes, Problem, couplings_of, rows_of
from holevo_sdp.solvers.channel.sensor import Kraus, Sensor, Whitened, require_room

# The largest input dimension for which the gauges are eliminated, and the most numbers that this may take.
_MAX_ELIMINATED, _MAX_ELIMINATION_NUMBERS = 64, 2**26

# What the further calls of an elimination cost, in operations.
_ELIMINATION_OVERHEAD = 2e6


class Task(NamedTuple):
    """The `target` G (K, p) of full row rank, the name of the `bound`, the `probes`, and how to solve."""

    target: Array
    bound: str
    probes: Probes
    solver: str
    tol: float


class Costs(NamedTuple):
    """Brackets of cost(s) for T values of s.

    Attributes:
        lower, upper: (T,).
        tails: (T,), the part of `upper` that lies on the rows of beta.
        z: (T, K, m), in the sensor's own coordinates, with the `metric` S and the `multipliers` behind `lower`.
        probe: sigma (T, blocks, b, b) behind `upper`.
    """

    lower: Array
    upper: Array
    tails: Array
    z: Array
    metric: Array
    multipliers: Array
    probe: Array


def one_use(kraus: Kraus, task: Task) -> Costs:
    """cost(0), by the route that takes fewer operations."""
    (rank, blocks, outputs, size), wanted = kraus.operators.shape, len(task.target)
    if task.bound == "nagaoka_hayashi" and wanted > 1:
        # S brings as many unknowns for each pair of wanted quantities, and the Gram matrix keeps both Kraus indices.
        unknowns = wanted * (wanted + 1) // 2 * kraus.gauge_count
        require_room(unknowns, kraus.gauge_count * rank**2 // wanted)
        return costs(Whitened.of(Sensor.of_kraus(kraus), with_betas=False), task, np.zeros(1), kraus.gauges)
    gauges = wanted * kraus.gauge_count
    listing = 8 * kraus.gauge_count**2 * kraus.operators.size + gauges**3 + gauges**2 * size**2
    eliminating = size**6 + 2 * size**4 * gauges + _ELIMINATION_OVERHEAD
    if blocks > 1 or task.solver != "auto" or listing < eliminating:
        return costs(Whitened.of(Sensor.of_kraus(kraus), with_betas=False), task, np.zeros(1))
    if size > _MAX_ELIMINATED or gauges * size**2 > _MAX_ELIMINATION_NUMBERS:
        raise TooLargeError(
            f"The limit for {rank} Kraus operators on the dimension {size} is too large to compute: their product, "
            f"squared and times the {wanted} wanted quantities, may be {_MAX_ELIMINATION_NUMBERS:.2g}. Restrict the "
            "input."
        )
    return _without_listing(kraus.operators.reshape(rank, outputs, size), kraus.slopes[:, :, 0], task)


def _without_listing(operators: Array, slopes: Array, task: Task) -> Costs:
    """The part of each slope that is a gauge is removed first, since it would cancel in every Newton matrix."""
    rank, count = len(operators), len(slopes)
    rows, sizes = operators.reshape(rank, -1), squared_norm(operators.reshape(rank, -1))
    overlaps = slopes.reshape(count, rank, -1) @ rows.conj().T
    slopes = slopes - ((overlaps - overlaps.conj().mT) / np.add.outer(sizes, sizes) @ rows).reshape(slopes.shape)
    target = np.pad(task.target / 2, [(0, 0), (0, rank**2)])[None]
    bracket = interior_point.solve(
        Problem(ManyKraus(operators, slopes), target, _couplings(task), task.probes), task.tol
    )
    return Costs(bracket.lower, bracket.upper, np.zeros(1), bracket.z[..., :count], *bracket[2:4], bracket.probe)


def costs(whitened: Whitened, task: Task, s: Array, gauges: Array | None = None) -> Costs:
    """For each s (T,). S acts on the Kraus index too if there are `gauges` for it, which needs s = 0."""
    (images, betas, count), change = whitened.sensor, whitened.change
    require_room(len(task.target) * len(images), (images[0].size + betas[0].size) // len(task.target))
    if gauges is None:  # all Kraus operators are rows of one matrix
        images = images.swapaxes(1, 2).reshape(len(images), 1, betas.shape[1], -1, betas.shape[-1])
    rows, results = images.shape[3], []
    width = len(task.target) ** 2 * len(images) * max(len(images), images[0].size + betas[0].size)
    for part in pieces(len(s), max(width // 8, 1)):
        weights = np.sqrt(s[part]).reshape(-1, 1, 1, 1, 1, 1)
        stack = np.broadcast_to(images, (len(weights), *images.shape))
        if s.any():
            stack = np.concatenate([stack, weights * betas[:, None]], axis=4)
        # With these lengths, the images are orthonormal for the probe that is maximally entangled.
        lengths = np.sqrt((whitened.image_sizes**2 + np.outer(s[part], whitened.beta_sizes**2)) / betas[0, :, 0].size)
        target = task.target @ change[:, :count].T / (2 * lengths[:, None])
        listed = Listed(stack / lengths[..., None, None, None, None])
        bracket = _solve(Problem(listed, target, _couplings(task, gauges), task.probes), task)
        tail = bracket.vectors[:, :, :, rows:]
        tails = np.vecdot(rows_of(tail @ bracket.probe[:, None], 1), rows_of(tail, 1))
        z = bracket.z / lengths[:, None] @ change
        results.append(
            Costs(bracket.lower, bracket.upper, tails, z, bracket.metric, bracket.multipliers, bracket.probe)
        )
    return Costs(*map(np.concatenate, zip(*results, strict=True)))


def _couplings(task: Task, gauges: Array | None = None) -> Array:
    couplings = couplings_of(len(task.target), np.ones((1, 1, 1)) if gauges is None else gauges)
    return couplings[:0] if task.bound == "sld" else couplings


def _solve(problem: Problem, task: Task) -> ChannelBracket:
    if task.solver == "auto":
        return interior_point.solve(problem, task.tol)
    from holevo_sdp.solvers.channel import programme  # it imports cvxpy, which takes half a second

    return programme.solve(problem, task.tol, task.solver)
