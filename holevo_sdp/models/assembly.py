"""From the blocks of a user's matrices to a checked state. The checks are on the sum of the blocks."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, anywhere, hermitian_part, some
from holevo_sdp.models.block import Blocks, SharedErrors
from holevo_sdp.models.checks import HERMITIAN, Input, total_norm
from holevo_sdp.models.density import DensityBlocks, Spectrum, spectrum_of
from holevo_sdp.models.outcomes import OutcomeBlocks, given_statistics
from holevo_sdp.models.partition import Stack
from holevo_sdp.models.precision import SAFETY, Precision, beyond_rounding, is_resolved
from holevo_sdp.models.state import DirectSum
from holevo_sdp.threads import threads_for

_NOT_HERMITIAN = "is not Hermitian: it is off by {:.2e}"


class _Defects(NamedTuple):
    """What the derivatives' defects show beyond their known errors, (B, p) each.

    That is the error of every entry, the `traces` that are to be removed, and the norms of the `cancelled` derivatives.
    """

    entries: Array
    traces: Array
    cancelled: Array


def checked_sum(raw: Sequence[Stack], given: Input) -> DirectSum:
    """Raise unless the `raw` blocks make a state with its derivatives. Defects that are noise count as errors."""
    with threads_for(max(stack.indices.shape[1] for stack in raw)):
        return _assembled(raw, given)


def _assembled(raw: Sequence[Stack], given: Input) -> DirectSum:
    state_norms, norms = given.finite_norms([_rows(stack.rho) for stack in raw], [_rows(stack.drho) for stack in raw])
    stacks, state_skews, derivative_skews = zip(*map(_made_hermitian, raw), strict=True)
    dimension = sum(stack.indices.size for stack in stacks)

    skew, entry_error = reduce(np.hypot, state_skews), given.known.atol + np.zeros(len(norms))
    if some(is_skew := is_resolved(skew, given.state_epsilon * state_norms)):
        entry_error += is_skew * given.state_defect(skew, _NOT_HERMITIAN, HERMITIAN)
    spectra = [_spectrum(stack, given) for stack in stacks]
    shown_error, scale_error = _state_errors(spectra, dimension, given)
    entry_error += shown_error

    rounding, declared = (given.derivative_epsilon + EPS) * norms, given.declared_errors(norms)
    known = rounding + declared
    if stacks[0].drho_errors is not None:
        known += total_norm([_rows(stack.drho_errors) for stack in stacks if stack.drho_errors is not None])
    traces = reduce(np.add, (np.einsum("bjcaa->bj", stack.drho).real for stack in stacks))
    defects = _derivative_defects(
        reduce(np.hypot, derivative_skews), traces, norms, known, scale_error, dimension, given
    )
    drifts = np.abs(defects.traces)

    shared = SharedErrors(
        state=entry_error,
        scale=scale_error,
        derivatives=declared + defects.entries,
        amplitudes=drifts,
        traces=defects.traces,
        state_epsilon=given.state_epsilon,
        derivative_epsilon=given.derivative_epsilon,
    )
    blocks = [_blocks(stack, spectrum, shared) for stack, spectrum in zip(stacks, spectra, strict=True)]
    own_error = reduce(np.maximum, (spectrum.errors.max((1, 2)) for spectrum in spectra))
    precision = Precision(
        state=own_error + entry_error + scale_error,
        derivatives=known + defects.entries + drifts,
        rounding=rounding + given.known.rounding + defects.cancelled,
        sizes=norms,
        rates=given.known.rates + np.zeros(norms.shape),
    )
    state = DirectSum(blocks, precision, dimension, given.lasting_errors)
    if any(part.unresolved for part in blocks):
        is_empty = ~anywhere(state.modes.gains, 1)
        given.refuse(is_empty, precision.state, "lies wholly within its error, {:.1e}", "Lower atol.")
    return state


def _derivative_defects(
    skews: Array, traces: Array, norms: Array, known: Array, missing: Array, dimension: int, given: Input
) -> _Defects:
    """For derivatives with these `norms` and `known` errors, of a state whose trace is `missing` so much."""
    root = dimension**0.5
    largest = np.maximum(skews, np.abs(traces) / root)
    if not some(is_resolved(largest, known)):
        return _Defects(*np.zeros((3, *norms.shape)))
    given.derivative_defect(skews, norms, known, _NOT_HERMITIAN, HERMITIAN)
    drifts = given.derivative_trace(traces, root * norms, root * known, missing)
    cancelled = given.cancelled(norms, largest)
    return _Defects(beyond_rounding(skews, known) + cancelled, traces * is_resolved(drifts, root * known), cancelled)


def _rows(blocks: Array) -> Array:
    """All entries of C blocks as one row."""
    return blocks.reshape(*blocks.shape[:-3], -1)


def _made_hermitian(stack: Stack) -> tuple[Stack, Array, Array]:
    """A Hermitian copy of `stack`, and the norms of what that removed from the state and from the derivatives."""
    if stack.rho.shape[-1] == 1 and not np.iscomplexobj(stack.rho) and not np.iscomplexobj(stack.drho):
        copied = stack._replace(rho=stack.rho.copy(), drho=stack.drho.copy())
        return copied, np.zeros(len(stack.rho)), np.zeros(stack.drho.shape[:2])
    rho, drho = hermitian_part(stack.rho), hermitian_part(stack.drho)
    skews = total_norm([_rows(stack.rho - rho)]), total_norm([_rows(stack.drho - drho)])
    if rho.shape[-1] == 1:
        rho, drho = rho.real.copy(), drho.real.copy()
    return stack._replace(rho=rho, drho=drho), *skews


def _spectrum(stack: Stack, given: Input) -> Spectrum:
    if stack.rho.shape[-1] > 1:
        return spectrum_of(stack, given.state_epsilon, given.known.atol)
    values = stack.rho[..., 0]
    errors = given.state_epsilon * np.abs(values)
    return Spectrum(values, errors if stack.rho_errors is None else errors + stack.rho_errors[..., 0], values, None)


def _state_errors(spectra: Sequence[Spectrum], dimension: int, given: Input) -> tuple[Array | float, Array]:
    """The errors (B,) that the eigenvalues show: that of every entry, and the relative one of the state as a whole."""
    traces = reduce(np.add, (spectrum.values.sum((1, 2)) for spectrum in spectra))
    scale_error, rounding = np.abs(traces - 1), SAFETY * given.state_epsilon * dimension**0.5
    entry_error: Array | float = 0
    if some(is_resolved(scale_error, rounding)):
        given.normalisation(traces)
        # A trace below 1 is a tail that was cut, and leaves the other levels as they are. One above 1 is noise.
        if given.errors is None:
            entry_error = beyond_rounding(traces - 1, rounding)

    if any(some(spectrum.values < 0) for spectrum in spectra):
        least = reduce(np.minimum, (spectrum.values.min((1, 2)) for spectrum in spectra))
        level = "probability" if all(spectrum.values.shape[-1] == 1 for spectrum in spectra) else "eigenvalue"
        given.state_defect(np.minimum(least, 0), f"has the {level} {{:.2e}}", "A state has no negative one.")
        negativities = (beyond_rounding(-spectrum.values, spectrum.errors).max((1, 2)) for spectrum in spectra)
        entry_error = entry_error + reduce(np.maximum, negativities)
    return entry_error, scale_error


def _blocks(stack: Stack, spectrum: Spectrum, shared: SharedErrors) -> Blocks:
    if stack.rho.shape[-1] > 1:
        return DensityBlocks(stack, spectrum, shared)
    return OutcomeBlocks(stack.indices, given_statistics(stack, shared), shared.traces, shared.amplitudes)
