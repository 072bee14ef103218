"""Kraus operators and their derivatives, from the output for a maximally entangled input.

That state is C = a a^H, where the columns of a are the flat operators over sqrt(n). With the projector P on its
support,

    da = (1 - P/2) dC a (a^H a)^-1

gives dC = da a^H + a da^H, unless dC has a block inside the kernel. Then the rank changes, as for a rate at 0, and the
operators have no derivative.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import Array, adjoint, reciprocal, squared_norm, triangular_factor
from holevo_sdp.channels.circuit import Circuit
from holevo_sdp.channels.outputs import as_blocks, output_model
from holevo_sdp.channels.powers import choi_jet
from holevo_sdp.channels.process import Accuracy
from holevo_sdp.channels.spins import block_sizes
from holevo_sdp.channels.steps import Jet, run
from holevo_sdp.channels.tables import Kraus
from holevo_sdp.models.base import state_of
from holevo_sdp.models.dynamics.operators import Operator, entries_of, is_dense
from holevo_sdp.models.inputs import require_dimension
from holevo_sdp.models.model import Model
from holevo_sdp.threads import threads_for


class KrausForm(NamedTuple):
    """The `jets` (B, 1 + p, k, blocks, n_out, b) of k operators on the blocks of the input, and their derivatives.

    `choi` is a model with the geometry and the errors of the channel's Choi state, which `was_factor` or else a matrix.
    """

    jets: Array
    choi: Model
    was_factor: bool


def kraus_form(circuit: Circuit) -> KrausForm:
    """With the whole input as one block."""
    with threads_for(circuit.inputs * circuit.outputs, with_scipy=not isinstance(_only_process(circuit), Kraus)):
        jet = (
            _choi_of_blocks(circuit)
            if circuit.blocked_qubits
            else choi_jet(circuit.steps, circuit.names, circuit.inputs)
        )
        choi = output_model(jet, circuit.names)
        factors = jet.values.reshape(-1, *jet.values.shape[-3:])
        if not jet.is_factor:
            a = state_of(choi).factors()
            factors = factor_jet(a, factors.reshape(len(a), -1, a.shape[1], a.shape[1]))
    shape = (*factors.shape[:2], factors.shape[-1], 1, circuit.outputs, circuit.inputs)
    return KrausForm(math.sqrt(circuit.inputs) * factors.mT.reshape(shape), choi, jet.is_factor)


def factor_jet(a: Array, matrices: Array) -> Array:
    """(..., 1 + p, n, k), from `a` with orthogonal columns, and a a^H with its derivatives (..., 1 + p, n, n)."""
    a = a[..., None, :, :]
    inverse = a * reciprocal(squared_norm(a.mT))[..., None, :]
    factors = matrices @ inverse
    factors -= inverse @ (adjoint(a) @ factors) / 2
    factors[..., :1, :, :] = a
    return factors


def level_by_level(circuit: Circuit) -> KrausForm:
    """With each level of the input as a block, if the channel commutes with all phases on them. Loss and erasure do."""
    process = _only_process(circuit)
    if isinstance(process, Kraus) and not process.batch:
        return _given_by_levels(process, circuit.names) or kraus_form(circuit)
    whole = kraus_form(circuit)
    jets = [_by_levels(list(jet.reshape(len(jet), -1, circuit.inputs)), circuit.outputs) for jet in whole.jets]
    shapes = {None if jet is None else jet.shape for jet in jets}
    return whole if None in shapes or len(shapes) > 1 else whole._replace(jets=np.array(jets))


def _given_by_levels(process: Kraus, names: tuple[str, ...]) -> KrausForm | None:
    """Given operators may be far too many and too large for their Choi state to be formed."""
    rows = [_stacked(operators, process) for operators in zip(*process.operators, strict=True)]
    if (jet := _by_levels(rows, process.outputs)) is None:
        return None
    # No two operators overlap, so each and its derivatives can be turned into a space of their own.
    triangles = triangular_factor(jet.reshape(*jet.shape[:2], -1).transpose(1, 2, 0)) / math.sqrt(process.inputs)
    factor = np.einsum("aij,ab->jaib", triangles, np.eye(len(triangles))).reshape(len(jet), -1, len(triangles))
    return KrausForm(jet[None], output_model(Jet(factor, True, process.accuracy), names), was_factor=True)


def _only_process(circuit: Circuit) -> object:
    is_single = len(circuit.steps) == 1 and circuit.steps[0].left * circuit.steps[0].right == 1
    return circuit.steps[0].process if is_single else None


def _stacked(operators: tuple[Operator | None, ...], process: Kraus) -> Operator:
    """One above the other."""
    shape = process.outputs, process.inputs
    if all(operator is not None and is_dense(operator) for operator in operators):
        return np.array(operators).reshape(-1, process.inputs)
    return scipy.sparse.vstack([scipy.sparse.csr_array(shape if each is None else each) for each in operators], "csr")


def _by_levels(rows: list[Operator], outputs: int) -> Array | None:
    """(1 + p, k, n_in, ., 1): what each operator and its derivatives make of each level, without the zeros.

    The `rows` are the stacked operators, and then their derivatives. It is None unless each row of an operator has at
    most one entry, and no two operators have one in the same place.
    """
    places, levels, _ = entries_of(sum(abs(row) for row in rows))
    (owners, targets), inputs = np.divmod(places, outputs), rows[0].shape[1]
    if inputs == 1 or len(np.unique(places)) < len(places) or len(np.unique(targets * inputs + levels)) < len(places):
        return None
    columns = owners * inputs + levels
    order = np.argsort(columns, kind="stable")
    depths = np.empty(len(order), int)
    depths[order] = np.arange(len(order)) - np.searchsorted(columns[order], columns[order])
    jet = np.zeros((len(rows), rows[0].shape[0] // outputs, inputs, depths.max() + 1, 1), complex)
    jet[:, owners, levels, depths, 0] = [row[places, levels] for row in rows]
    return jet


def _choi_of_blocks(circuit: Circuit) -> Jet:
    """Spin blocks take no ancilla, so the channel acts on a batch of Hermitian matrices that span its inputs."""
    inputs, outputs, rows = circuit.inputs, circuit.outputs, 1 + len(circuit.names)
    require_dimension("The Choi state", inputs * outputs, "Take fewer qubits, or the limit for many uses of one.")
    units = np.eye(inputs**2).reshape(inputs, inputs, -1)
    values = np.zeros((inputs, inputs, *[1] * len(circuit.batch), rows, inputs**2, 1), complex)
    values.reshape(inputs, inputs, rows, -1)[:, :, 0] = ((1 - 1j) * units + (1 + 1j) * units.swapaxes(0, 1)) / 2
    jet = run(circuit.steps, circuit.names, Jet(values, False, Accuracy.of(0, np.zeros(rows - 1))))

    images = ((1 + 1j) * jet.values + (1 - 1j) * jet.values.swapaxes(0, 1))[..., 0] / (2 * inputs)
    choi, start = np.zeros((*circuit.batch, rows, outputs, inputs, outputs, inputs), complex), 0
    for block in as_blocks(images, block_sizes(circuit.qubits)):
        levels = slice(start, start := start + block.shape[-1])
        choi[..., levels, :, levels, :] = np.moveaxis(block, (0, 1), (-3, -1))
    worst = Accuracy(
        *(np.broadcast_to(part, shape).max((0, 1)) for part, shape in zip(jet.accuracy, _shapes(jet), strict=True))
    )
    return Jet(choi.reshape(*circuit.batch, rows, -1, 1), False, worst)


def _shapes(jet: Jet) -> list[tuple[int, ...]]:
    """Those of the parts of its accuracy, over its whole batch."""
    batch, parameters = jet.values.shape[:-3], jet.values.shape[-3] - 1
    return [batch] * 2 + [(*batch, parameters)] * 5
