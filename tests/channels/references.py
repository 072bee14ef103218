"""Channels as plain superoperators on the rows of rho, with their derivatives. None of the package's code is used."""

import numpy as np
import scipy.linalg
import scipy.special

from tests import states

X, Y, Z = states.PAULI
LOWERING = np.array([[0, 0], [1, 0]])
PLUS = np.array([1, 1]) / 2**0.5


def liouvillian(h, jumps=()):
    one = np.eye(len(h))
    total = -1j * (np.kron(h, one) - np.kron(one, np.transpose(h)))
    for jump in jumps:
        decay = jump.conj().T @ jump
        total = total + np.kron(jump, jump.conj()) - (np.kron(decay, one) + np.kron(one, decay.T)) / 2
    return total


def exponential(generator, slopes):
    """exp(generator) and its derivatives."""
    return np.array([scipy.linalg.expm(generator), *(scipy.linalg.expm_frechet(generator, d)[1] for d in slopes)])


def after(later, earlier):
    return np.array([later[0] @ earlier[0], *(later[1:] @ earlier[0] + later[0] @ earlier[1:])])


def applied(maps, rho):
    size = round(maps.shape[1] ** 0.5)
    return (maps @ np.ravel(rho)).reshape(-1, size, size)


def jet(model):
    return np.concatenate([model.rho[..., None, :, :], model.drho], axis=-3)


def projector(ket):
    return np.outer(ket, np.conj(ket))


def on_site(operator, site, count):
    return np.kron(np.kron(np.eye(2**site), operator), np.eye(2 ** (count - site - 1)))


def on_all(operator, count):
    return sum(on_site(operator, site, count) for site in range(count))


def dicke_basis(count):
    """(2^n, n + 1): the symmetric kets, by their number of qubits in |1>."""
    basis = np.equal.outer(np.bitwise_count(np.arange(2**count)), np.arange(count + 1))
    return basis / np.sqrt(basis.sum(0))


def six_poles(n):
    """The sum of the product states along the six axes, on the Dicke levels."""
    down = np.arange(n + 1)
    equator = np.sqrt(scipy.special.binom(n, down) / 2.0**n) * sum(phase**down for phase in (1, -1, 1j, -1j))
    ket = equator + np.eye(n + 1)[[0, -1]].sum(0)
    return ket / np.linalg.norm(ket)
