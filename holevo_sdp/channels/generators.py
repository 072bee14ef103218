"""A Lindblad channel's equation at each time, in the form that limits under control start from.

In an orthonormal basis E_0 = 1 / sqrt(d), E_1, ... of the operators that occur, the jumps make the Kossakowski matrix
Gamma = sum of left right^H + right left^H. Its block on the traceless E_a is a a^H, where the columns of a are
independent jumps L with their rates, and their derivatives follow as those of Kraus operators do. What its first column
holds is a Hamiltonian. The equation's own Hamiltonian does not matter, because the control can cancel it.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, norm
from holevo_sdp.channels.circuit import Circuit
from holevo_sdp.channels.flow import Flow
from holevo_sdp.channels.kraus_form import factor_jet
from holevo_sdp.channels.powers import Power, unrolled
from holevo_sdp.channels.signals import Weights
from holevo_sdp.channels.steps import Step
from holevo_sdp.channels.symmetric import LocalNoise
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.models.assembly import checked_sum
from holevo_sdp.models.base import holding
from holevo_sdp.models.checks import Input, total_norm
from holevo_sdp.models.dynamics.equation import Term
from holevo_sdp.models.dynamics.operators import dense
from holevo_sdp.models.model import Model
from holevo_sdp.models.partition import listed_blocks
from holevo_sdp.models.precision import Errors, is_resolved

MAX_DIMENSION, MAX_STRETCHES = 128, 2048


class Snapshot(NamedTuple):
    """An equation at one time: dH (p, d, d), the `jumps` L (r, d, d), and their `slopes` (p, r, d, d).

    `geometry` (1 + p, e, e) is a matrix on the span of 1 and L, with derivatives that stand one to one for the
    equation's. As a state it shows which parameters are hidden, and which start a new jump. `sizes` (p,) are those of
    the terms in each derivative.
    """

    hamiltonians: Array
    jumps: Array
    slopes: Array
    geometry: Array
    sizes: Array


class Timeline(NamedTuple):
    """The `snapshots` that hold between the `edges`. It `is_exact` unless they sample an equation that changes."""

    snapshots: list[Snapshot]
    edges: Array
    is_exact: bool


def flows_of(circuit: Circuit) -> list[Step]:
    """The steps that could matter. A unitary without parameters is one more control, and any ancilla is allowed."""
    flows = [
        step
        for step in _written_out(circuit.steps)
        if step.names or step.process.branches > 1 or step.process.inputs != step.process.outputs
    ]
    are_flows = all(isinstance(step.process, Flow) and not isinstance(step.process, LocalNoise) for step in flows)
    if not are_flows or len({(step.left, step.right) for step in flows}) > 1:
        raise ModelError(
            'strategy="continuous" needs a channel from Channel.from_lindblad, or a sequence of those and of pulses '
            'without parameters. Write a product of systems as one equation, or use strategy="adaptive".'
        )
    if (dimension := flows[0].process.inputs) > MAX_DIMENSION:
        raise TooLargeError(f"The dimension is {dimension}; the limit under control is {MAX_DIMENSION}.")
    return flows


def _written_out(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        if isinstance(power := step.process, Power):
            inner = [each.beside(step.left, step.right) for each in _written_out(power.steps)]
            yield from unrolled(inner, power.count)
        else:
            yield step


def timeline(
    flows: Sequence[Step], durations: Sequence[float], names: tuple[str, ...], least: int, fineness: int
) -> Timeline:
    """For `flows` that last these `durations`.

    A flow that changes is cut into `least` stretches or more, with at least one in each of its cells, and each of those
    into `fineness` more. Equal stretches in a row are one.
    """
    snapshots: list[Snapshot] = []
    edges, is_exact = [0.0], True
    known: dict[tuple[object, ...], Snapshot] = {}
    for step, duration in zip(flows, durations, strict=True):
        flow = step.process
        assert isinstance(flow, Flow)
        terms = [term for term in flow.equation.terms if term.row or term.pairs]
        weights = Weights([term.signals for term in terms], flow.signals, duration)
        own_edges, is_constant = weights.stretches(duration, least, fineness)
        is_exact &= is_constant
        for values, length in zip(weights.at(own_edges[:-1] + np.diff(own_edges) / 2), np.diff(own_edges), strict=True):
            if (key := (flow, values.tobytes())) not in known:
                if len(known) == MAX_STRETCHES:
                    raise TooLargeError(
                        f"The equation changes too often: the limit is {MAX_STRETCHES} stretches of time."
                    )
                rows = [0, *(1 + names.index(name) for name in step.names)]
                known[key] = _snapshot(terms, values[weights.of_terms], rows, 1 + len(names), flow.inputs)
            if snapshots and snapshots[-1] is known[key]:
                edges[-1] += length
            else:
                snapshots.append(known[key])
                edges.append(edges[-1] + length)
    return Timeline(snapshots, np.array(edges), is_exact)


def _snapshot(terms: Sequence[Term], weights: Array, rows: list[int], count: int, size: int) -> Snapshot:
    """Each term's row goes to its place among the `count` rows of the whole channel."""
    hamiltonians, lefts, rights, owners = np.zeros((count, size, size), complex), [], [], []
    for term, weight in zip(terms, weights, strict=True):
        if term.row and term.hamiltonian is not None:
            hamiltonians[rows[term.row]] += weight * dense(term.hamiltonian)
        for left, right in term.pairs:
            lefts.append(weight * dense(left))
            rights.append(dense(right))
            owners.append(rows[term.row])
    operators = flatten(np.array([np.eye(size), *lefts, *rights, *hamiltonians[1:]]))
    basis, coordinates = np.linalg.qr(operators.T)
    basis[:, 0], coordinates[0] = basis[:, 0] * np.sign(coordinates[0, 0]), coordinates[0] * np.sign(coordinates[0, 0])
    left, right = coordinates[:, 1 : 1 + len(lefts)], coordinates[:, 1 + len(lefts) : 1 + 2 * len(lefts)]
    is_owner = np.equal.outer(np.arange(count), owners)
    kossakowski = (left * is_owner[:, None]) @ adjoint(right)
    kossakowski += adjoint(kossakowski)
    sizes = 2 * is_owner @ (norm(left.T) * norm(right.T)) + norm(flatten(hamiltonians))

    def as_operators(columns: Array) -> Array:
        return (basis[:, 1:] @ columns).mT.reshape(*columns.shape[:-2], columns.shape[-1], size, size)

    rates, vectors = np.linalg.eigh(kossakowski[0, 1:, 1:])
    kept = is_resolved(rates, EPS * sizes[0])
    jumps = as_operators(factor_jet(vectors[:, kept] * np.sqrt(rates[kept]), kossakowski[:, 1:, 1:]))
    mixed = as_operators(kossakowski[:, 1:, :1])[:, 0] / math.sqrt(size)
    hamiltonians += 0.5j * (mixed - adjoint(mixed))

    geometry = kossakowski.copy()
    geometry[:, 1:, 0] = -1j * flatten(hamiltonians) @ basis[:, 1:].conj()
    geometry[:, 0, 1:] = geometry[:, 1:, 0].conj()
    geometry[:, 0, 0] = -np.trace(geometry[:, 1:, 1:], axis1=1, axis2=2)
    geometry[0] = 0
    geometry[0, 0, 0], geometry[0, 1:, 1:] = 1, vectors[:, kept] @ adjoint(vectors[:, kept])
    return Snapshot(hamiltonians[1:], jumps[0], jumps[1:], geometry, sizes[1:])


def geometry_model(snapshots: Sequence[Snapshot], names: tuple[str, ...]) -> Model:
    """The direct sum of their `geometry`."""
    distinct = list({id(snapshot): snapshot for snapshot in snapshots}.values())
    total = sum(np.trace(snapshot.geometry[0]).real for snapshot in distinct)
    jets = [snapshot.geometry[None] / total for snapshot in distinct]
    sizes = total_norm([np.stack([snapshot.sizes for snapshot in distinct], axis=-1)])[None] / total
    errors = Errors(
        atol=8 * EPS / total, derivatives=8 * EPS * sizes, rounding=8 * EPS * sizes, rates=2 * total * sizes
    )
    stacks = listed_blocks([jet[:, 0] for jet in jets], [jet[:, 1:] for jet in jets])
    return holding(Model, checked_sum(stacks, Input((), names, EPS, EPS, errors)), names, ())
