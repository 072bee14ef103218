"""From a user's state or model to the jet that goes into a channel, and from the one that comes out to a model."""

import math

import numpy as np

from holevo_sdp.arrays import EPS, Array, flatten, shaped
from holevo_sdp.channels.process import Accuracy
from holevo_sdp.channels.spins import block_entries, block_levels, block_sizes
from holevo_sdp.channels.steps import Jet
from holevo_sdp.errors import ModelError, TooLargeError
from holevo_sdp.models.assembly import checked_sum
from holevo_sdp.models.base import holding, state_of
from holevo_sdp.models.checks import Input
from holevo_sdp.models.inputs import Operand, as_vector, shape_of, unvectorised
from holevo_sdp.models.model import Model, as_one_copy, dense_matrices, factor_model
from holevo_sdp.models.partition import dense_blocks, listed_blocks, one_block
from holevo_sdp.models.precision import ROUNDED_ZERO, SAFETY, TERM_ROUNDING, Errors
from holevo_sdp.models.state import DirectSum

# A derivative of which less than this survives may have decayed into its error. It is then faint, but not absent.
_DECAYED = 1e-2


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


def spin_blocks_or_input(state: Operand, qubits: int) -> Operand | Model:
    """A state on all spin blocks as a model without parameters. Anything else stays as it is."""
    levels = block_levels(qubits)
    if levels == qubits + 1 or shape_of(state)[:1] != (levels,):
        return state
    return output_model(Jet.of_state(input_factor(state, levels), 0), ())


def input_jet(model: Model, parameters: int, qubits: int = 0) -> Jet:
    """The model's parameters are the first among so many. It is read as spin blocks if there are `qubits`."""
    state = as_one_copy(model)
    factor = None if qubits else state.factor_jet()
    if factor is not None:
        values = factor
    elif qubits:
        values = _as_spin_blocks(state, qubits)[..., None]
    else:
        rho, drho = dense_matrices(model)
        values = flatten(np.concatenate([rho[:, None], drho], axis=1))[..., None]
    values = np.pad(values, [(0, 0), (0, parameters - len(model.names)), (0, 0), (0, 0)])

    own, places = state.precision, np.eye(len(model.names), parameters)
    inherited = Accuracy(
        error=own.state,
        decay=np.zeros_like(own.state),
        sizes=own.sizes @ places,
        peaks=own.sizes @ places,
        slope_errors=(own.derivatives + state.kernel.ignored) @ places,
        rounding=own.rounding @ places,
        rates=own.rates @ places,
    )
    accuracy = Accuracy(*(shaped(part, model.batch_shape) for part in inherited))
    return Jet(shaped(values, model.batch_shape).astype(complex), factor is not None, accuracy)


def _as_spin_blocks(state: DirectSum, qubits: int) -> Array:
    """The flat entries (B, 1 + p, M), from whichever blocks the state is held in."""
    sizes = np.array(block_sizes(qubits))
    widths, firsts = np.repeat(sizes, sizes), np.repeat(np.cumsum(sizes) - sizes, sizes)
    row_starts = np.cumsum(widths) - widths
    entries = np.zeros((len(state.precision.state), 1 + state.precision.sizes.shape[1], block_entries(qubits)), complex)
    for part in state.blocks:
        rho, drho = part.jets()
        jets = np.concatenate([rho[:, None], state.in_own_parameters(drho)], axis=1)
        rows, columns = part.indices[:, :, None], part.indices[:, None]
        is_inside = firsts[rows] == firsts[columns]
        if (np.abs(jets[..., ~is_inside]) > ROUNDED_ZERO * np.abs(jets).max()).any():
            raise ModelError(
                f"The input has coherences between the spin blocks of {qubits} qubits, which no such state has."
            )
        entries[..., (row_starts[rows] + columns - firsts[columns])[is_inside]] = jets[..., is_inside]
    return entries


def output_model(jet: Jet, names: tuple[str, ...], qubits: int = 0, is_split: bool = True) -> Model:
    """The model of a `jet`, which holds spin blocks if there are `qubits`.

    Any other matrix `is_split` by its pattern of zeros, or else has a single eigenbasis.
    """
    if not names:
        return _without_parameters(jet, qubits)
    if jet.accuracy.error.max() > 1 / SAFETY**2:
        raise TooLargeError(
            "The evolution is so long that rounding leaves no digit. Go to a rotating frame, or take fewer rounds."
        )
    batch, errors = jet.values.shape[:-3], _errors(jet)
    if jet.is_factor:
        return factor_model(jet.values[..., 0, :, :], jet.values[..., 1:, :, :], names, errors)
    entries = jet.values.reshape(-1, *jet.values.shape[-3:-1])
    blocks = as_blocks(entries, block_sizes(qubits) if qubits else (math.isqrt(entries.shape[-1]),))
    rhos, drhos = [block[:, 0] for block in blocks], [block[:, 1:] for block in blocks]
    if qubits:
        stacks = listed_blocks(rhos, drhos)
    else:
        stacks = dense_blocks(rhos[0], drhos[0], None, None) if is_split else [one_block(rhos[0], drhos[0])]
    return holding(Model, checked_sum(stacks, Input(batch, names, EPS, EPS, errors)), names, batch)


def as_blocks(entries: Array, sizes: tuple[int, ...]) -> list[Array]:
    """From flat entries (..., M) to matrices of these `sizes`."""
    parts = np.split(entries, np.cumsum(np.square(sizes))[:-1], axis=-1)
    return [part.reshape(*part.shape[:-1], size, size) for part, size in zip(parts, sizes, strict=True)]


def _without_parameters(jet: Jet, qubits: int) -> Model:
    """A model is checked with at least one derivative, so it gets one that is zero and is then dropped."""
    values = np.concatenate([jet.values, np.zeros_like(jet.values)], axis=-3)
    model = output_model(Jet(values, jet.is_factor, Accuracy.of(jet.accuracy.error, np.zeros(1))), ("none",), qubits)
    return holding(Model, state_of(model).reparametrised(np.zeros((1, 0, 1))), (), model.batch_shape)


def _errors(jet: Jet) -> Errors:
    """Where terms cancel, as for a probe along the field, what is left of a derivative is their rounding.

    That does not hold for one that has decayed, nor for the larger error of many periods or steps.
    """
    accuracy, norms = jet.accuracy, jet.slope_norms()
    error, sizes = accuracy.error[..., None], np.maximum(accuracy.sizes, norms)
    own = (error + EPS) * sizes
    has_decayed = (norms + own < _DECAYED * accuracy.peaks) & (accuracy.decay[..., None] > -math.log(_DECAYED))
    rounding = np.where(has_decayed, 0, np.minimum(own, TERM_ROUNDING * sizes) + accuracy.rounding)

    def over_points(values: Array) -> Array:
        return np.broadcast_to(values, norms.shape).reshape(-1, norms.shape[-1])

    return Errors(
        atol=over_points(error)[:, 0],
        derivatives=over_points(own + accuracy.slope_errors),
        rounding=over_points(rounding),
        rates=over_points(2 * sizes + accuracy.rates),
    )
