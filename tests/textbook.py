"""The definitions, written as plainly as possible. They share no code with the package."""

import warnings
from functools import reduce

import cvxpy as cp
import numpy as np
import scipy.linalg


def hermitian_basis(dimension):
    units = np.eye(dimension**2).reshape(-1, dimension, dimension)
    return ((1 + 1j) * units + (1 - 1j) * units.mT) / 2


def square_root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.where(values > 1e-14 * values[-1], values, 0)) @ vectors.conj().T


def solve(problem):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        return problem.solve(solver="CLARABEL", static_regularization_constant=1e-7)


def holevo(rho, drho, weight, jacobian):
    """The SDP over all Hermitian operators."""
    basis = hermitian_basis(len(rho))
    vectorised = (square_root(rho) @ basis).reshape(len(basis), -1).T
    x, v = cp.Variable((len(basis), len(jacobian))), cp.Variable((len(jacobian),) * 2, symmetric=True)
    m = vectorised @ x
    target = square_root(weight) @ jacobian
    scale = np.linalg.norm(target @ np.linalg.pinv(np.einsum("aij,pji->ap", basis, drho).real))
    constraints = [
        cp.bmat([[v, m.H], [m, np.eye(len(basis))]]) >> 0,
        x.T @ np.einsum("aij,pji->ap", basis, drho).real == target / scale,
    ]
    return solve(cp.Problem(cp.Minimize(cp.trace(v)), constraints)) * scale**2


def sld_matrix(rho, drho):
    slds = np.array([scipy.linalg.solve_continuous_lyapunov(rho + 0j, 2 * d) for d in drho])
    return np.einsum("ab,ibc,jca->ij", rho, slds, slds).real


def rld_matrix(rho, drho):
    return np.einsum("iab,bc,jca->ij", drho, np.linalg.inv(rho), drho)


def holevo_function(z, weight):
    root = square_root(weight)
    return np.trace(weight @ z.real) + np.linalg.norm(root @ z.imag @ root, "nuc")


def covariance(rho, observables):
    return np.einsum("kab,bc,lca->kl", observables, rho, observables)


def responses(drho, observables):
    return np.einsum("kab,jba->kj", observables, drho)


def nagaoka_hayashi(rho, drho, weight, jacobian):
    """The SDP over all Hermitian operators and second moments."""
    n, count = len(rho), len(jacobian)
    target = square_root(weight) @ jacobian
    scale = np.linalg.norm(target @ np.linalg.pinv(drho.reshape(len(drho), -1).T))
    z = cp.Variable(((count + 1) * n,) * 2, hermitian=True)
    blocks = [[z[j * n : (j + 1) * n, k * n : (k + 1) * n] for k in range(count + 1)] for j in range(count + 1)]
    constraints = [z >> 0, blocks[-1][-1] == np.eye(n)]
    constraints += [blocks[j][k] == blocks[k][j] for j in range(count + 1) for k in range(j)]
    for k, row in enumerate(target / scale):
        constraints += [cp.real(cp.trace(d @ blocks[k][-1])) == value for d, value in zip(drho, row, strict=True)]
    cost = sum(cp.real(cp.trace(rho @ blocks[k][k])) for k in range(count))
    return solve(cp.Problem(cp.Minimize(cost), constraints)) * scale**2


def nagaoka_function(rho, observables):
    root, (x, y) = square_root(rho), observables
    return np.trace(covariance(rho, observables)).real + np.linalg.norm(root @ (x @ y - y @ x) @ root, "nuc")


def tensor_power(rho, drho, copies):
    power, slopes = rho, drho
    for _ in range(copies - 1):
        slopes = np.array([np.kron(s, rho) + np.kron(power, d) for s, d in zip(slopes, drho, strict=True)])
        power = np.kron(power, rho)
    return power, slopes


def classical_matrix(rho, drho, effects):
    p, dp = responses([rho], effects).real[:, 0], responses(drho, effects).real
    return dp.T / p @ dp


def over_quantiles(study, points):
    """The weights, targets less their mean, and states of a tanh-sinh rule in the prior's cumulative probability."""
    t = np.linspace(-3.3, 3.3, points)
    tail = 1 / (1 + np.exp(np.pi * np.sinh(np.abs(t))))
    with warnings.catch_warnings(action="ignore"):  # scipy's far quantiles
        x = np.where(t < 0, study.prior.ppf(tail), study.prior.isf(tail))
    weights, f = np.cosh(t) * tail * (1 - tail), x if study.target is None else study.target(x)
    weights /= weights.sum()
    rho = np.array([np.outer(state, state.conj()) if state.ndim == 1 else state for state in map(study.state, x)])
    return weights, f - weights @ f, rho


def personick(study, points):
    weights, f, rho = over_quantiles(study, points)
    joint = np.array([reduce(np.kron, [state] * study.copies) for state in rho])
    mean, moment = np.tensordot([weights, weights * f], joint, 1)
    values, vectors = np.linalg.eigh(mean)
    sums, moment = values[:, None] + values, vectors.conj().T @ moment @ vectors
    return weights @ f**2 - 2 * np.sum(np.abs(moment[sums > 1e-15]) ** 2 / sums[sums > 1e-15])


def mmse(study, points):
    """Summed over every sequence of outcomes."""
    weights, f, rho = over_quantiles(study, points)
    chances = np.array([reduce(np.kron, [row] * study.copies) for row in responses(study.povm, rho).real])
    return weights @ f**2 - np.sum((weights * f @ chances) ** 2 / (weights @ chances))


def bayesian_bound(rhos, weights, f, kind):
    """The Holevo or the Nagaoka-Hayashi bound on the mean square error of f (N, K), over a discrete prior."""
    mean_state, size, count = np.tensordot(weights, rhos, 1), rhos.shape[-1], f.shape[1]
    X = [cp.Variable((size, size), hermitian=True) for _ in range(count)]
    gain = sum(cp.real(cp.trace(np.tensordot(weights * column, rhos, 1) @ x)) for column, x in zip(f.T, X, strict=True))
    if kind == "holevo":
        values, vectors = np.linalg.eigh(mean_state)
        rows = cp.vstack([cp.vec(x @ (vectors * np.sqrt(np.abs(values))), order="C") for x in X])
        covariance = cp.Variable((count, count), symmetric=True)
        cost, matrix = cp.trace(covariance), cp.bmat([[covariance, rows], [rows.H, np.eye(size**2)]])
    else:
        upper = {(j, k): cp.Variable((size, size), hermitian=True) for k in range(count) for j in range(k + 1)}
        L = [[upper[min(j, k), max(j, k)] for k in range(count)] for j in range(count)]
        cost = sum(cp.real(cp.trace(mean_state @ L[k][k])) for k in range(count))
        matrix = cp.bmat([*([*row, x] for row, x in zip(L, X, strict=True)), [*X, np.eye(size)]])
    problem = cp.Problem(cp.Minimize(cost - 2 * gain), [matrix >> 0])
    return weights @ (f**2).sum(1) + problem.solve(solver="SCS", eps=1e-10, max_iters=50_000)
