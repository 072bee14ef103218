"""Mixed states that physicists meet, as raw (rho, drho). Nothing here uses the package.

Their spectra are steep, degenerate or both, which those of random states never are.
"""

from functools import reduce

import numpy as np
import scipy.linalg
from scipy import stats

from tests.states import PAULI, from_factor, gaussian, hermitian, wishart

LOWERING = np.array([[0, 1], [0, 0]])


def rotations(rho, generators):
    """The derivatives of rho under each Hamiltonian."""
    generators = np.asarray(generators)
    return 1j * (rho @ generators - generators @ rho)


def on_site(operator, site, qubits):
    return reduce(np.kron, [np.eye(2**site), operator, np.eye(2 ** (qubits - site - 1))])


def collective(operator, qubits):
    return sum(on_site(operator, site, qubits) for site in range(qubits))


def qubit_noise(kind, strength):
    """Kraus operators."""
    return {
        "dephased": [np.sqrt(1 - strength) * np.eye(2), np.sqrt(strength) * PAULI[2]],
        "depolarised": [np.sqrt(1 - 3 * strength / 4) * np.eye(2), *(np.sqrt(strength / 4) * PAULI)],
        "damped": [np.diag([1, np.sqrt(1 - strength)]), np.sqrt(strength) * LOWERING],
    }[kind]


def ghz(qubits):
    ket = np.zeros(2**qubits)
    ket[[0, -1]] = 0.5**0.5
    return ket


def random_probe(qubits, seed=1):
    ket = gaussian(np.random.default_rng(seed), 2**qubits)
    return ket / np.linalg.norm(ket)


def probe_in_a_field(ket, noise, count, strength=0.1):
    """The last `count` components of a field turn the qubits, and then each suffers the same noise."""
    qubits = len(ket).bit_length() - 1
    rho = np.outer(ket, ket.conj())
    stack = np.array([rho, *rotations(rho, [collective(pauli / 2, qubits) for pauli in PAULI[-count:]])])
    kraus = np.array(qubit_noise(noise, strength))
    process = np.einsum("kab,kcd->acbd", kraus, kraus.conj())
    for site in range(qubits):
        around = (2**site, 2, 2 ** (qubits - site - 1))
        stack = np.einsum("acbd,jxbyudv->jxayucv", process, stack.reshape(-1, *around, *around), optimize=True)
    stack = stack.reshape(-1, *rho.shape)
    return stack[0], stack[1:]


def ising_chain(qubits, count, beta=1.0):
    """An open thermal chain in the field (0.9, 0, 0.4), in its energy basis. The parameters are beta (Bx, Bz, By)."""
    x, y, z = (collective(pauli, qubits) for pauli in PAULI)
    bonds = sum(on_site(PAULI[2], site, qubits) @ on_site(PAULI[2], site + 1, qubits) for site in range(qubits - 1))
    energies, basis = np.linalg.eigh((bonds + 0.9 * x + 0.4 * z).real)
    populations = scipy.special.softmax(-beta * energies)
    gaps = beta * np.abs(energies[:, None] - energies)
    couplings = basis.T @ np.array([x, z, y][:count]) @ basis
    drho = -np.maximum.outer(populations, populations) * scipy.special.exprel(-gaps) * couplings
    rho = np.diag(populations)
    return rho, drho - np.einsum("jaa,bc->jbc", drho, rho)


def thermal_mode(levels, photons):
    """The state, and the lowering operator."""
    populations = stats.geom.pmf(np.arange(levels) + 1, 1 / (1 + photons))
    return np.diag(populations / populations.sum()), np.diag(np.sqrt(np.arange(1, levels)), 1)


def displaced_thermal(levels, count, photons=1.0):
    """Two displacements, and then the temperature."""
    rho, a = thermal_mode(levels, photons)
    number = a.T @ a
    heating = rho @ number - rho * np.trace(rho @ number)
    return rho, np.array([*rotations(rho, [a + a.T, 1j * (a - a.T)]), heating])[:count]


def squeezed_thermal(levels, count, photons=1.0):
    """Squeezing, phase and displacement of a displaced, squeezed state, in the basis where it is thermal."""
    rho, a = thermal_mode(levels, photons)
    mode = np.cosh(0.5) * a + np.sinh(0.5) * a.T + 0.7 * np.eye(levels)
    return rho, rotations(rho, [1j * (a @ a - a.T @ a.T), mode.T @ mode, mode + mode.T][:count])


def sine_probe(photons):
    ket = np.sin(np.pi * (np.arange(photons + 1) + 1) / (photons + 2))
    return ket / np.linalg.norm(ket)


def squeezed_probe(levels, squeezing=0.8, amplitude=1.0):
    """Displaced squeezed light, cut off after so many levels."""
    a = np.diag(np.sqrt(np.arange(1, 2 * levels)), 1)
    squeezed = scipy.linalg.expm(squeezing * (a @ a - a.T @ a.T) / 2)[:, 0]
    ket = (scipy.linalg.expm(amplitude * (a.T - a)) @ squeezed)[:levels]
    return ket / np.linalg.norm(ket)


def lossy_factor(ket, transmission=0.8):
    """Phase and loss of one mode, as a factor and its derivatives. Column k is the branch that has lost k photons."""
    left, lost = np.indices((len(ket), len(ket)))
    amplitudes = np.pad(ket, (0, len(ket)))[left + lost]
    factor = amplitudes * np.sqrt(stats.binom.pmf(left, left + lost, transmission))
    return factor, factor * np.array([-1j * left, (left / transmission - lost / (1 - transmission)) / 2])


def phase_and_loss(ket, transmission=0.8):
    return from_factor(*lossy_factor(ket, transmission))


def phase_and_dephasing(ket, width=0.3):
    """The phase of one mode, and the standard deviation of its fluctuations."""
    number = np.arange(len(ket))
    distances = np.subtract.outer(number, number) ** 2
    rho = np.outer(ket, ket.conj()) * np.exp(-(width**2) * distances / 2)
    return rho, np.array([*rotations(rho, [np.diag(number)]), -width * distances * rho])


def steep_spectrum(levels, count, seed=0):
    """Eigenvalues that fall to 1e-10 of the first, under random Hamiltonians."""
    populations = np.logspace(0, -10, levels)
    rho = np.diag(populations / populations.sum())
    return rho, rotations(rho, hermitian(np.random.default_rng(seed), count, levels, levels))


def families(levels, count, seed):
    """One model of each kind by name, with `levels` a power of 2. The `seed` draws the noise and the probes."""
    rng, qubits = np.random.default_rng(seed), levels.bit_length() - 1
    noise = rng.choice(["dephased", "depolarised", "damped"], 2)
    models = {
        "noisy GHZ probe": probe_in_a_field(ghz(qubits), noise[0], count, rng.uniform(0.03, 0.3)),
        "noisy random probe": probe_in_a_field(random_probe(qubits, seed), noise[1], count, rng.uniform(0.03, 0.3)),
        "thermal chain": ising_chain(qubits, count, rng.uniform(0.5, 2)),
        "displaced thermal light": displaced_thermal(levels, count, levels * rng.uniform(0.015, 0.06)),
        "squeezed thermal light": squeezed_thermal(levels, count, levels * rng.uniform(0.015, 0.06)),
        "random state": wishart(rng, levels, count),
    }
    if count == 2:
        models["phase and loss"] = phase_and_loss(sine_probe(levels - 1), rng.uniform(0.5, 0.95))
        models["phase and dephasing"] = phase_and_dephasing(sine_probe(levels - 1), rng.uniform(0.1, 0.5))
    return models
