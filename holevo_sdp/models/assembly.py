"""From the blocks of a user's matrices to a checked state. The checks are on the sum of the blocks."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from holevo_sdp.arrays import EPS, Array, anywhere, hermitian_part
from holevo_sdp.models.block import Blocks, SharedErrors
from holevo_sdp.models.checks import HERMITIAN, Input, total_norm
from holevo_sdp.models.density import DensityBlocks, Spectrum, spectrum_of
from holevo_sdp.models.outcomes import OutcomeBlocks, given_statistics
from holevo_sdp.models.partition import Stack
from holevo_sdp.models.precision import SAFETY, Precision, beyond_rounding
from holevo_sdp.models.state import DirectSum


def checked_sum(raw: Sequence[Stack], given: Input) -> DirectSum:
    """Raise unless the `raw` blocks make a state with its derivatives. Defects that are noise count as errors."""
    state_norms = given.finite_norms([_rows(stack.rho) for stack in raw])
    norms = given.finite_norms([_rows(stack.drho) for stack in raw])
    stacks, state_skews, derivative_skews = zip(*map(_made_hermitian, raw), strict=True)
    dimension = sum(stack.indices.size for stack in stacks)

    skew = given.state_defect(reduce(np.hypot, state_skews), "is not Hermitian: it is off by {:.2e}", HERMITIAN)
    spectra = [_spectrum(stack, given) for stack in stacks]
    entry_error, scale_error = _state_errors(stacks, spectra, given)
    entry_error += beyond_rounding(skew, given.state_epsilon * state_norms)

    rounding = (given.derivative_epsilon + EPS) * norms
    declared = given.declared_errors(norms)
    known = rounding + declared
    if stacks[0].drho_errors is not None:
        known += total_norm([_rows(stack.drho_errors) for stack in stacks if stack.drho_errors is not None])
    complaint, root = "is not Hermitian: it is off by {:.2e}", dimension**0.5
    skews = given.derivative_defect(reduce(np.hypot, derivative_skews), norms, known, complaint, HERMITIAN)
    traces = reduce(np.add, (np.einsum("bjcaa->bj", stack.drho).real for stack in stacks))
    drifts = given.derivative_trace(traces, root * norms, root * known, scale_error)
    cancelled = given.cancelled(norms, np.maximum(skews, drifts / root))
    skews, drifts = beyond_rounding(skews, known) + cancelled, beyond_rounding(drifts, root * known)

    shared = SharedErrors(
        state=entry_error,
        scale=scale_error,
        derivatives=declared + skews,
        amplitudes=drifts,
        traces=traces * (drifts > 0),
        state_epsilon=given.state_epsilon,
        derivative_epsilon=given.derivative_epsilon,
    )
    blocks = [_blocks(stack, spectrum, shared) for stack, spectrum in zip(stacks, spectra, strict=True)]
    own_error = reduce(np.maximum, (spectrum.errors.max((1, 2)) for spectrum in spectra))
    precision = Precision(
        state=own_error + entry_error + scale_error,
        derivatives=known + skews + drifts,
        rounding=rounding + given.known.rounding + cancelled,
        sizes=norms,
        rates=given.known.rates + np.zeros_like(norms),
    )
    state = DirectSum(blocks, precision, dimension, given.lasting_errors)
    given.refuse(
        ~anywhere(state.modes.gains, 1), precision.state, "lies wholly within its error, {:.1e}", "Lower atol."
    )
    return state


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


def _state_errors(stacks: Sequence[Stack], spectra: Sequence[Spectrum], given: Input) -> tuple[Array, Array]:
    """The errors (B,) that the eigenvalues show: that of every entry, and the relative one of the state as a whole."""
    traces = reduce(np.add, (spectrum.values.sum((1, 2)) for spectrum in spectra))
    scale_error = given.normalisation(traces)
    least = reduce(np.minimum, (spectrum.values.min((1, 2)) for spectrum in spectra))
    entry_error = given.known.atol + np.zeros(len(traces))
    if least.min() < 0:
        level = "probability" if all(stack.rho.shape[-1] == 1 for stack in stacks) else "eigenvalue"
        given.state_defect(np.minimum(least, 0), f"has the {level} {{:.2e}}", "A state has no negative one.")
        negativities = (beyond_rounding(-spectrum.values, spectrum.errors).max((1, 2)) for spectrum in spectra)
        entry_error += reduce(np.maximum, negativities)

    # A trace below 1 is a tail that was cut, and leaves the other levels as they are. One above 1 can only be noise.
    if given.errors is None:
        rounding = SAFETY * given.state_epsilon * sum(stack.indices.size for stack in stacks) ** 0.5
        entry_error += beyond_rounding(traces - 1, rounding)
    return entry_error, scale_error


def _blocks(stack: Stack, spectrum: Spectrum, shared: SharedErrors) -> Blocks:
    if stack.rho.shape[-1] > 1:
        return DensityBlocks(stack, spectrum, shared)
    return OutcomeBlocks(stack.indices, given_statistics(stack, shared), shared.traces, shared.amplitudes)
