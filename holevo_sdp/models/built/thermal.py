"""The Gibbs state and its derivatives, in the eigenbasis of the Hamiltonian.

With the populations p_a = exp(-E_a / T) / Z,

    D_ab = dH_ab (p_a - p_b) / (E_a - E_b),      D_aa = p_a (<dH> - dH_aa) / T,

and along the temperature D_aa = p_a (E_a - <E>) / T^2. Every population has the relative error of its exponent, however
small it is. To keep that, energies and diagonal entries are counted from those of the ground level.
"""

from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, norm
from holevo_sdp.errors import ModelError
from holevo_sdp.models.density import SpectralBlocks, Spectrum
from holevo_sdp.models.dynamics.operators import Operator, dense, is_dense
from holevo_sdp.models.inputs import require_dimension, require_size
from holevo_sdp.models.partition import Stack, dense_blocks, sparse_blocks
from holevo_sdp.models.precision import TERM_ROUNDING, Precision
from holevo_sdp.models.state import DirectSum
from holevo_sdp.threads import threads_for

# The square of a smaller population's derivative would underflow. It counts as anything from 0 to this.
_FAINTEST = 1e-140


class _Sector(NamedTuple):
    """C blocks of size n: their `energies` (C, n), eigenvectors, and the `slopes` (p, C, n, n) of H between those."""

    indices: Array
    energies: Array
    vectors: Array
    slopes: Array


class _Ensemble(NamedTuple):
    """What the sectors share at B temperatures. The last of the 1 + p parameters is the temperature.

    Attributes:
        populations: for each sector, (B, C, n).
        forces: for each sector, -d log p_a / d theta before the normalisation, (B, p + 1, C, n).
        force_errors: likewise, their errors. The ground level has neither.
        exponent_errors: (B,), those of E_a / T.
        slope_sizes: (p,), the norms of the derivatives of H.
    """

    temperatures: Array
    populations: list[Array]
    forces: list[Array]
    force_errors: list[Array]
    exponent_errors: Array
    slope_sizes: Array


def thermal_state(h: Operator, slopes: list[Operator], temperatures: Array) -> DirectSum:
    """At `temperatures` (B,). The sectors that the pattern of zeros shows are diagonalised one by one."""
    if temperatures.min() <= 0:
        raise ModelError(f"temperature is {temperatures.min():g}, but must be positive. At 0, use Model.ground_state.")
    stacks = _stacks(h, slopes)
    entries = sum(stack.rho.size for stack in stacks)
    require_size(
        "The derivatives", (len(temperatures), len(slopes) + 1, entries), "Ask for fewer temperatures at once."
    )
    with threads_for(max(stack.indices.shape[1] for stack in stacks)):
        sectors = list(map(_diagonalised, stacks))
        ensemble = _ensemble(sectors, temperatures)
        blocks, sizes, errors = zip(*_blocks(sectors, ensemble), strict=True)

    norms, rounding = norm(np.stack(sizes, -1)), EPS * max(stack.indices.shape[1] for stack in stacks) ** 0.5
    slope_errors = norm(np.stack(errors, -1)) + rounding * norms
    rates = 2 * np.max([np.abs(forces).max((2, 3)) for forces in ensemble.forces], axis=0)
    # In a cold state the exponents' errors are far more than rounding, and so is what a level that was left out could
    # do.
    is_whole = np.all([(part >= _FAINTEST).all((1, 2)) for part in ensemble.populations], axis=0)
    own_share = np.minimum(TERM_ROUNDING / ensemble.exponent_errors, 1) * is_whole
    state_error = 2 * ensemble.exponent_errors + rounding
    precision = Precision(state_error, slope_errors, slope_errors * own_share[:, None], norms, rates)
    return DirectSum.of_spectra(blocks, precision)


def _stacks(h: Operator, slopes: list[Operator]) -> list[Stack]:
    """H and its derivatives, in the places of a state and its own."""
    if not is_dense(h):
        return sparse_blocks([scipy.sparse.csr_array(matrix) for matrix in (h, *slopes)])
    require_dimension("h", len(h), "Give sparse matrices, whose blocks are diagonalised one by one.")
    derivatives = np.reshape([dense(slope) for slope in slopes], (1, len(slopes), *h.shape))
    return dense_blocks(h[None], derivatives, None, None)


def _diagonalised(stack: Stack) -> _Sector:
    energies, vectors = np.linalg.eigh(stack.rho[0])
    return _Sector(stack.indices, energies, vectors, adjoint(vectors) @ stack.drho[0] @ vectors)


def _ensemble(sectors: list[_Sector], temperatures: Array) -> _Ensemble:
    lowest = min(sectors, key=lambda sector: sector.energies.min())
    block = int(lowest.energies[:, 0].argmin())
    ground_energy, ground_slopes = lowest.energies[block, 0], lowest.slopes[:, block, 0, 0].real
    rounding = 2 * EPS * max(sector.indices.shape[1] for sector in sectors) ** 0.5
    energy_error = rounding * max(np.abs(sector.energies).max() for sector in sectors)
    slope_sizes = np.max([norm(sector.slopes).max((1, 2)) for sector in sectors], axis=0)

    inverse, exponent_errors = 1 / temperatures[:, None, None], energy_error / temperatures + 2 * EPS
    # An error of H turns the eigenvectors, which mixes the entries of dH by that error over T at most.
    slope_errors = np.outer(rounding + exponent_errors, slope_sizes)
    errors = np.column_stack([slope_errors, exponent_errors])[..., None, None] * inverse[:, None]
    weights, forces, force_errors = [], [], []
    for sector in sectors:
        exponents = (sector.energies - ground_energy) * inverse
        diagonals = sector.slopes.diagonal(axis1=-2, axis2=-1).real - ground_slopes[:, None, None]
        diagonals = np.broadcast_to(diagonals, (len(temperatures), *diagonals.shape))
        weights.append(np.exp(-exponents))
        forces.append(np.concatenate([diagonals, -exponents[:, None]], axis=1) * inverse[:, None])
        force_errors.append(errors + np.zeros(sector.energies.shape))
        if sector is lowest:
            force_errors[-1][..., block, 0] = 0
    partition = sum(part.sum((1, 2), keepdims=True) for part in weights)
    populations = [part / partition for part in weights]
    return _Ensemble(temperatures, populations, forces, force_errors, exponent_errors, slope_sizes)


def _blocks(sectors: list[_Sector], ensemble: _Ensemble) -> list[tuple[SpectralBlocks, Array, Array]]:
    """Each sector's blocks, with the norms (B, p + 1) of their derivatives and of those derivatives' errors."""

    def mean(parts: list[Array]) -> Array:
        terms = (part * weights[:, None] for part, weights in zip(parts, ensemble.populations, strict=True))
        return np.sum([term.sum((2, 3), keepdims=True) for term in terms], axis=0)

    relative = 2 * ensemble.exponent_errors[:, None, None]
    mean_force = mean(ensemble.forces)
    mean_error = mean(ensemble.force_errors) + relative[:, None] * mean(list(map(np.abs, ensemble.forces)))
    for populations, forces in zip(ensemble.populations, ensemble.forces, strict=True):
        mean_error += _FAINTEST * ((populations < _FAINTEST)[:, None] * np.abs(forces)).sum((2, 3), keepdims=True)
    results = []
    for sector, populations, forces, force_errors in zip(sectors, *ensemble[1:4], strict=True):
        rotated, errors = _off_diagonal(sector, populations, ensemble)
        diagonal, step = populations[:, None] * (mean_force - forces), sector.indices.shape[1] + 1
        flatten(rotated)[..., ::step] = diagonal
        values, lost = populations * (populations >= _FAINTEST), _FAINTEST * (populations < _FAINTEST)
        own_errors = populations[:, None] * (force_errors + mean_error) + relative[:, None] * np.abs(diagonal)
        flatten(errors)[..., ::step] = own_errors + lost[:, None] * np.abs(mean_force - forces)
        vectors = np.broadcast_to(sector.vectors, (len(values), *sector.vectors.shape))
        spectrum = Spectrum(values, relative * values + lost, vectors, None)
        sizes, error_sizes = (norm(part.reshape(*part.shape[:2], -1)) for part in (rotated, errors))
        results.append((SpectralBlocks(sector.indices, spectrum, rotated, errors), sizes, error_sizes))
    return results


def _off_diagonal(sector: _Sector, populations: Array, ensemble: _Ensemble) -> tuple[Array, Array]:
    """D_ab (B, p + 1, C, n, n) and its errors. (p_a - p_b) / (E_a - E_b) comes from the larger population alone."""
    inverse = 1 / ensemble.temperatures[:, None, None, None]
    quotients = scipy.special.exprel(np.abs(sector.energies[..., None] - sector.energies[:, None]) * -inverse)
    quotients *= np.maximum(populations[..., None], populations[..., None, :])
    quotients *= -inverse

    shape = (len(populations), len(sector.slopes) + 1, *sector.vectors.shape)
    rotated, errors = np.zeros(shape, sector.slopes.dtype), np.zeros(shape)
    np.multiply(sector.slopes, quotients[:, None], out=rotated[:, :-1])
    # The errors of a row of dH have about this norm, and are spread over its entries.
    spread = 4 * np.outer(ensemble.exponent_errors + EPS * shape[-1] ** 0.5, ensemble.slope_sizes) / shape[-1] ** 0.5
    np.multiply(-spread[..., None, None, None], quotients[:, None], out=errors[:, :-1])
    return rotated, errors
