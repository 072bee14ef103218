"""Raw arrays for the tests and the benchmarks. Nothing here uses the package."""

from collections.abc import Callable
from functools import reduce
from math import comb, factorial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class Case(NamedTuple):
    rho: np.ndarray
    drho: np.ndarray
    weight: np.ndarray
    interest: list[int]


def qubit(bloch, tangents=None):
    tangents = np.eye(3) if tangents is None else tangents
    return (np.eye(2) + np.tensordot(bloch, PAULI, 1)) / 2, np.tensordot(tangents, PAULI, 1) / 2


def gaussian(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def hermitian(rng, *shape):
    matrices = gaussian(rng, *shape)
    return matrices + matrices.conj().mT


def unitary(rng, dimension):
    return np.linalg.qr(gaussian(rng, dimension, dimension)).Q


def wishart(rng, dimension, count, batch=()):
    """A full-rank state with random traceless derivatives."""
    factor = gaussian(rng, *batch, dimension, dimension)
    rho = factor @ factor.conj().mT
    drho = hermitian(rng, *batch, count, dimension, dimension)
    drho -= np.einsum("...aa,bc->...bc", drho, np.eye(dimension)) / dimension
    return rho / np.einsum("...aa", rho).real[..., None, None], drho


def with_spectrum(rng, spectrum, count, damping=0.0):
    """Random derivatives that keep the rank, scaled by (l_a + l_b)^damping, in a random basis."""
    spectrum = np.asarray(spectrum) / np.sum(spectrum)
    sums = spectrum[:, None] + spectrum
    drho = hermitian(rng, count, *sums.shape) * (sums > 0) * sums**damping
    drho -= np.einsum("jaa,bc->jbc", drho, np.diag(spectrum))
    basis = unitary(rng, len(spectrum))
    return basis * spectrum @ basis.conj().T, basis @ drho @ basis.conj().T


def factor(rng, dimension, rank, count):
    """A normalised factor and its derivatives."""
    a, da = gaussian(rng, dimension, rank), gaussian(rng, count, dimension, rank)
    a /= np.linalg.norm(a)
    return a, da - np.tensordot(da, a.conj()).real[:, None, None] * a


def ket(rng, dimension, count):
    a, da = factor(rng, dimension, 1, count)
    return a[:, 0], da[..., 0]


def from_factor(a, da):
    products = da @ a.conj().T
    return a @ a.conj().T, products + products.conj().mT


def random_case(seed, largest=10, most=12, decades=(0.5, 2, 6, 12)):
    """Any rank, spectra over many `decades`, some nuisance parameters, and weights of any rank and grading."""
    rng = np.random.default_rng(seed)
    dimension = rng.integers(2, largest + 1)
    rank = rng.integers(1, dimension + 1)
    spectrum = np.pad(10 ** (-rng.choice(decades) * rng.random(rank)), (0, dimension - rank))
    count = rng.integers(2, min(most, 2 * dimension * rank - rank**2 - 1) + 1)
    rho, drho = with_spectrum(rng, spectrum, count, rng.choice([0, 0.5, 1]))
    wanted = rng.integers(2, count + 1) if rng.random() < 0.5 else count
    root = rng.normal(size=(rng.integers(1, wanted + 1) if rng.random() < 0.3 else wanted, wanted))
    root *= 10 ** (-rng.choice([0, 0, 3]) * rng.random(wanted))
    return Case(rho, drho, root.T @ root, list(range(wanted)))


def rounding_width(rho):
    """How far rounding the entries of a matrix can move a bound that rests on its faintest level."""
    levels = np.linalg.eigvalsh(rho)
    return 1e-12 / levels[levels > 1e-14].min()


def tame_case(seed):
    """Small and well conditioned enough for a textbook SDP."""
    return random_case(seed, largest=4, most=4, decades=(0.5, 1.5))


def holland_burnett(photons, transmission):
    """Phase and loss in one arm, on the basis of (photons lost, photons left in that arm)."""
    half = photons // 2
    amplitudes = np.zeros(photons + 1)
    for k in range(half + 1):
        amplitudes[2 * k] = np.sqrt(float(factorial(2 * k) * factorial(photons - 2 * k))) / 2**half
        amplitudes[2 * k] /= factorial(k) * factorial(half - k)
    labels = [(lost, n) for lost in range(photons + 1) for n in range(lost, photons + 1)]
    a, da = np.zeros((len(labels), photons + 1)), np.zeros((2, len(labels), photons + 1), complex)
    for row, (lost, n) in enumerate(labels):
        a[row, lost] = amplitudes[n] * np.sqrt(comb(n, lost) * transmission ** (n - lost) * (1 - transmission) ** lost)
        da[:, row, lost] = a[row, lost] * np.array(
            [1j * n, ((n - lost) / transmission - lost / (1 - transmission)) / 2]
        )
    return a, da


def single_copy_case(seed, largest=12):
    """As `random_case`, with 2 to 5 wanted and spectra down to 1e-10."""
    case = random_case(seed, largest, most=7, decades=(0.5, 2, 6, 10))
    return case._replace(weight=case.weight[:5, :5], interest=case.interest[:5])


def search_case(seed, largest=16):
    """2 or 3 wanted; in turn with and without two nuisance parameters, and of full and of lower rank."""
    rng = np.random.default_rng(seed)
    dimension, wanted = rng.integers(3, largest + 1), rng.integers(2, 4)
    count, rank = wanted + 2 * (seed % 2), dimension if seed % 4 < 2 else rng.integers(2, dimension)
    rho, drho = wishart(rng, dimension, count) if seed % 8 < 2 else from_factor(*factor(rng, dimension, rank, count))
    return Case(rho, drho, np.eye(wanted), list(range(wanted)))


def povm(rng, dimension, outcomes):
    """Random effects of rank 2."""
    parts = np.linalg.qr(gaussian(rng, 2 * outcomes, dimension)).Q.reshape(outcomes, 2, dimension)
    return parts.conj().mT @ parts


def spin_blocks(bloch, qubits):
    """The blocks of many copies of a qubit with this Bloch vector, and their derivatives along x, y and z."""
    length = np.linalg.norm(bloch)
    axis, rhos, drhos = np.array(bloch) / length, [], []
    for pairs in range(qubits // 2 + 1):
        m = np.arange(qubits / 2 - pairs, pairs - qubits / 2 - 1, -1)
        raising = np.diag(np.sqrt(m[0] * (m[0] + 1) - m[1:] * (m[1:] + 1)), 1)
        spin = np.array([(raising + raising.T) / 2, (raising - raising.T) / 2j, np.diag(m)])
        repeats = comb(qubits, pairs) * len(m) // (qubits - pairs + 1)
        weights = float(repeats) * ((1 + length) / 2) ** (qubits / 2 + m) * ((1 - length) / 2) ** (qubits / 2 - m)
        basis = np.linalg.eigh(-np.tensordot(axis, spin, 1)).eigenvectors
        rho = basis * weights @ basis.conj().T
        radial = basis * (weights * (2 * m - qubits * length) / (1 - length**2)) @ basis.conj().T
        turns = np.tensordot(np.cross(axis, np.eye(3)) / length, spin, 1)
        rhos.append(rho)
        drhos.append(np.multiply.outer(axis, radial) - 1j * (turns @ rho - rho @ turns))
    return rhos, drhos


def displaced_thermal(photons, levels):
    lowering, weights = np.diag(np.sqrt(np.arange(1, levels)), 1), (photons / (photons + 1)) ** np.arange(levels)
    rho, generators = np.diag(weights / weights.sum()), np.array([lowering + lowering.T, 1j * (lowering - lowering.T)])
    return rho, 1j * (generators @ rho - rho @ generators) / 2**0.5


class Study(NamedTuple):
    state: Callable
    prior: Any
    povm: np.ndarray
    copies: int
    target: Callable | None


def bayesian_case(seed):
    """A state of any rank that turns and changes its purity, under one of many priors, in any units."""
    rng = np.random.default_rng(seed)
    dimension = rng.integers(2, 5)
    rank, unit = rng.integers(1, dimension + 1), 10.0 ** rng.choice([0, 0, -9, 6])
    shapes = [(stats.uniform,), (stats.norm,), (stats.laplace,), (stats.expon,), (stats.triang, rng.random())]
    shapes += [(stats.beta, *rng.choice([0.5, 1, 1.5, 3, 8], 2)), (stats.gamma, rng.choice([0.6, 3, 10]))]
    shapes += [(stats.lognorm, 0.4), (stats.truncnorm, -1, 2), (stats.logistic,)]
    distribution, *shape = shapes[rng.integers(len(shapes))]
    start, width = unit * rng.choice([0, 0, -1, 30]), unit * 10 ** rng.uniform(-1.5, 0) / distribution.std(*shape)
    energies, basis = rng.normal(size=dimension), unitary(rng, dimension)
    steady, varying = gaussian(rng, 2, dimension, rank) * 10 ** (-rng.choice([0, 2]) * rng.random(rank))

    def state(x):
        x = (x - start) / unit
        a = basis @ (np.exp(1j * energies * x)[:, None] * (steady + np.tanh(x) * varying))
        a /= np.linalg.norm(a)
        return a[:, 0] if rank == 1 and seed % 2 else a @ a.conj().T

    target = [None, None, lambda x: np.sin((x - start) / unit + 0.3), lambda x: (x - start + unit) ** 2][seed // 2 % 4]
    copies = rng.integers(1, {2: 6, 3: 4, 4: 3}[dimension])
    return Study(state, distribution(*shape, start, width), povm(rng, dimension, 3), int(copies), target)


def product_case(seed):
    """Qubits with their own parameters, in mixed coordinates, and each one's Bloch vector and tangents.

    Their bounds add up. Zeros and symmetries make exact degeneracies, which random states never have.
    """
    rng = np.random.default_rng(seed)
    blochs = rng.choice([0, 0, 0.003, 0.01, 0.1, 0.4], (rng.integers(2, 4), 3))
    blochs[:, 2] = rng.choice([0, 0.5, 0.8], len(blochs))
    tangents = [np.eye(3)[rng.permutation(3)[: rng.choice([1, 2, 2, 2, 3])]] for _ in blochs]
    singles, slopes = zip(*map(qubit, blochs, tangents), strict=True)
    drho = [reduce(np.kron, [*singles[:k], d, *singles[k + 1 :]]) for k, own in enumerate(slopes) for d in own]
    mixing = np.linalg.qr(rng.normal(size=(len(drho),) * 2)).Q
    case = Case(reduce(np.kron, singles), np.tensordot(mixing, drho, 1), np.eye(len(drho)), list(range(len(drho))))
    return case, list(zip(blochs, tangents, strict=True))
