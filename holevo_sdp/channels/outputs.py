"""From what goes into a process, and what comes out, to a model with its errors."""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, norm, reciprocal
from holevo_sdp.channels.processes import ChannelOutput, Lindblad, Process
from holevo_sdp.errors import ModelError
from holevo_sdp.models.assembly import checked_sum
from holevo_sdp.models.base import holding, state_of
from holevo_sdp.models.checks import Input
from holevo_sdp.models.inputs import LARGEST_DEFECT, Operand, as_vector, shape_of, unvectorised
from holevo_sdp.models.model import Model, as_one_copy, dense_matrices, factor_model
from holevo_sdp.models.partition import dense_blocks, one_block
from holevo_sdp.models.precision import SAFETY, Errors

# A derivative of which less than this survives may have decayed into its error. It is then faint, but not absent.
_DECAYED = 1e-2


class _Point(NamedTuple):
    """One point of an input model: its `jet` (1 + q, n, .), and the errors of the state and of its q derivatives."""

    jet: Array
    is_factor: bool
    error: float
    slope_errors: Array


def input_factor(state: Operand, dimension: int) -> Array:
    """A factor (n, r) of a ket or a density matrix that has no parameters."""
    state = unvectorised(state)
    shape = shape_of(state)
    if shape in ((dimension,), (dimension, 1)):
        ket = as_vector(state, "The input ket").values
        Model.from_ket(ket, np.zeros(dimension))
        return ket[:, None] / float(np.linalg.norm(ket))
    if shape != (dimension, dimension):
        raise ModelError(
            f"The input has shape {shape}, but this channel takes a ket ({dimension},), a state ({dimension}, "
            f"{dimension}) or a Model."
        )
    factor = state_of(Model(state, np.zeros(shape))).factors()[0]
    return factor / float(np.linalg.norm(factor))


def output_model(output: ChannelOutput, names: tuple[str, ...], batch: tuple[int, ...], is_split: bool = True) -> Model:
    """The model of what a process gave. Unless it `is_split` into blocks, it has a single eigenbasis."""
    jets, errors = output.jets, _errors(output)
    if output.is_factor and jets.shape[-1] <= jets.shape[-2]:
        jets = jets.reshape(batch + jets.shape[1:])
        return factor_model(jets[..., 0, :, :], jets[..., 1:, :, :], names, errors)
    if output.is_factor:
        jets = _squared(jets, jets[:, :1])
    rho, drho = jets[:, 0], jets[:, 1:]
    stacks = dense_blocks(rho, drho, None, None) if is_split else [one_block(rho, drho)]
    return holding(Model, checked_sum(stacks, Input(batch, names, EPS, EPS, errors)), names, batch)


def chained(process: Process, names: tuple[str, ...], batch: tuple[int, ...], model: Model) -> Model:
    """The output for an input that has parameters of its own, by the chain rule. Those of one name are one."""
    try:
        shape = np.broadcast_shapes(batch, model.batch_shape)
    except ValueError:
        raise ModelError(
            f"The channel's times have the shape {batch}, but the model's batch {model.batch_shape}."
        ) from None
    times, owners = (
        np.broadcast_to(np.arange(np.prod(own, dtype=int)).reshape(own), shape).ravel()
        for own in (batch, model.batch_shape)
    )
    joint = tuple(dict.fromkeys(model.names + names))
    places = [joint.index(name) for name in names]

    order, outputs = [], []
    for index, point in enumerate(_points(model)):
        order.append(np.flatnonzero(owners == index))
        outputs.append(_chain_rule(process.at(times[order[-1]]), point, places, len(joint)))
    back = np.argsort(np.concatenate(order))
    *arrays, kinds = zip(*outputs, strict=True)
    jets, errors, sizes, surviving = (np.concatenate(parts)[back] for parts in arrays)
    return output_model(ChannelOutput(jets, errors, sizes, surviving, kinds[0]), joint, shape)


def _points(model: Model) -> list[_Point]:
    state = as_one_copy(model)
    jets = state.factor_jet()
    is_factor = jets is not None
    if jets is None:
        rho, drho = dense_matrices(model)
        jets = np.concatenate([rho[:, None], drho], axis=1)
    slope_errors = state.precision.derivatives + state.kernel.ignored
    return [
        _Point(jet, is_factor, *errors) for jet, *errors in zip(jets, state.precision.state, slope_errors, strict=True)
    ]


def _chain_rule(process: Process, point: _Point, places: list[int], count: int) -> ChannelOutput:
    """d(output) = d(process)(input) + process(d(input)). The process's parameters lie at `places` among all `count`."""
    own, carried, is_factor = _applied(process, point)
    times, inherited = len(own.jets), len(carried)
    jets = np.zeros((times, 1 + count, *own.jets.shape[2:]), complex)
    jets[:, [0, *(1 + place for place in places)]] = own.jets
    jets[:, 1 : 1 + inherited] += np.swapaxes(carried, 0, 1)

    errors = own.errors + point.error
    sizes, surviving = np.zeros((times, count)), np.ones((times, count))
    sizes[:, places], surviving[:, places] = own.sizes, own.surviving
    # The input's errors are written as terms of a size that has such a rounding.
    terms = norm(flatten(point.jet[1:])) + point.slope_errors / (errors[:, None] + EPS)
    sizes[:, :inherited] += terms
    shrinking = norm(flatten(jets[:, 1 : 1 + inherited])) * reciprocal(terms) + (terms == 0)
    surviving[:, :inherited] *= np.minimum(SAFETY * shrinking, 1)
    return ChannelOutput(jets, errors, sizes, surviving, is_factor)


def _applied(process: Process, point: _Point) -> tuple[ChannelOutput, Array, bool]:
    """The output for the input state, the images (q, T, n, .) of the input's derivatives, and if all are factors."""
    plain, jet = process.without_derivatives(), point.jet
    if isinstance(process, Lindblad) and isinstance(plain, Lindblad):
        jet = _squared(jet[None], jet[None, :1])[0] if point.is_factor else jet
        return process.on_matrix(jet[0]), np.array([plain.on_matrix(slope).jets[:, 0] for slope in jet[1:]]), False
    own, carried = process(jet[0]), np.array([plain(slope).jets[:, 0] for slope in jet[1:]])
    if point.is_factor:
        return own, carried, True
    # The process gave K X for each matrix X, and it gives K itself for the identity.
    kraus = plain(np.eye(jet.shape[-1])).jets
    return own._replace(jets=_squared(own.jets, kraus)), carried @ adjoint(kraus[:, 0]), False


def _squared(jets: Array, right: Array) -> Array:
    """From the jets (T, 1 + p, n, .) of a to those of a `right`^H, for a product in which both factors change alike."""
    products = jets @ adjoint(right)
    products[:, 1:] += adjoint(products[:, 1:])
    return products


def _errors(output: ChannelOutput) -> Errors:
    """Where terms cancel, as for a probe along the field, what is left of a derivative is their rounding.

    That does not hold for one that has decayed, nor after so many periods that few digits are left.
    """
    errors = (output.errors[:, None] + EPS) * output.sizes
    rounding = np.where((output.surviving > _DECAYED) & (output.errors[:, None] < LARGEST_DEFECT), errors, 0)
    return Errors(atol=output.errors, derivatives=errors, rounding=rounding, rates=2 * output.sizes)
