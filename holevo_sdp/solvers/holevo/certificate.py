"""The check that every route to the Holevo bound ends in.

In the spectral form, K observables are the rows of a complex matrix X over the modes, which are the pairs of
the state's levels. With their purities t and the derivatives' amplitudes V, which `models/modes.py` defines,

    Holevo = min |X|^2 + |S|_1,  S = Im(X diag(t) X^H),  subject to Re(X V^H) = G.

Write |S|_1 as a maximum over H = iB, with B real antisymmetric and |H| <= 1, and give the constraint real
multipliers L. The minimum over X then separates mode by mode, and

    Holevo = max 2 tr(L G^T) - sum_m (L V_m)^H (1 + t_m H)^-1 (L V_m).

Any X gives an upper value and any (H, L) a lower one, so a poor solver can only widen the bracket. The sum is
quadratic in L, so the best multiple of L gives tr(L G^T)^2 over that sum. In H's eigenbasis the best L has the rows

    L_k = G_k J(beta_k)^-1,  J(beta) = V diag(1/(1 + t beta)) V^H, averaged over the modes and their conjugates.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import (
    Array,
    adjoint,
    flatten,
    from_spectrum,
    pieces,
    real_view,
    squared_norm,
    trace_norm,
)

# The least distance of H's eigenvalues from -1 and 1, where a pure mode's resolvent has a pole.
LEAST_SLACK = 1e-13


class HolevoProblem(NamedTuple):
    """B Holevo problems, scaled so that the SLD bound |G|^2 is 1.

    amplitudes: V (B, p, M), complex, with rows that are zero or orthonormal as real vectors.
    purities: t (B, M), from 0 to 1. target: G (B, K, p).
    """

    amplitudes: Array
    purities: Array
    target: Array

    def combine(self, coefficients: Array) -> Array:
        """Real combinations of the rows of V."""
        return (coefficients @ real_view(self.amplitudes)).view(complex)

    def responses(self, observables: Array) -> Array:
        """Re(X V^H): the derivatives of the observables' means."""
        return real_view(observables) @ real_view(self.amplitudes).mT

    def commute(self, observables: Array) -> Array:
        """i t X, the commutation operator."""
        return observables * (1j * self.purities)[:, None]

    def constrained(self, matrices: Array) -> Array:
        """The part of some responses or multipliers (B, K, p) that lies along the constraints."""
        return matrices


class OneConstraintProblem(HolevoProblem):
    """The responses must equal G only along G itself, which is what a prior leaves of unbiasedness.

    L is then a multiple of G, so there is no system to solve for it.
    """

    def constrained(self, matrices: Array) -> Array:
        return self.target * np.vecdot(flatten(self.target), flatten(matrices))[:, None, None]


class Dual(NamedTuple):
    """H, by its ascending eigenvalues (B, K), symmetric about zero, and its eigenvectors (B, K, K)."""

    values: Array
    vectors: Array

    @classmethod
    def nearest(cls, antisymmetric: Array, slack: Array | float = LEAST_SLACK) -> Self:
        """The H nearest to i x `antisymmetric` whose eigenvalues keep `slack` from -1 and 1."""
        values, vectors = np.linalg.eigh(1j * antisymmetric)
        edge = 1 - np.maximum(slack, LEAST_SLACK)
        dual = cls(np.minimum(np.maximum((values - values[:, ::-1]) / 2, -edge), edge), vectors)
        # Beside a huge eigenvalue, the vectors of small ones are too inexact to pair up, and H gets a real part.
        if values.max() > 100 and np.abs(from_spectrum(*dual).real).max() > LEAST_SLACK:
            return cls.nearest(dual.antisymmetric, slack)
        return dual

    @property
    def antisymmetric(self) -> Array:
        return from_spectrum(self.values, self.vectors).imag

    def resolvents(self, purities: Array) -> Array:
        """The eigenvalues (B, K, M) of (1 + t_m H)^-1."""
        return 1 / (1 + self.values[..., None] * purities[:, None])


class Primal(NamedTuple):
    """Unbiased observables X (B, K, M), their `commutators` S (B, K, K), and their cost."""

    observables: Array
    commutators: Array
    value: Array


@dataclass
class HolevoBracket:
    """The best values so far at each of B points, and the `observables` and the `dual` point behind them."""

    lower: Array
    upper: Array
    observables: Array
    dual: Dual

    @classmethod
    def around(cls, primal: Primal) -> Self:
        """The lower value starts at the SLD bound, which is the dual's at H = 0 and L = G."""
        shape = primal.commutators.shape
        origin = Dual(np.zeros(shape[:2]), np.zeros(shape, complex) + np.eye(shape[1]))
        return cls(np.ones(shape[0]), primal.value.copy(), primal.observables.copy(), origin)

    def raise_lower(self, points: Array, lower: Array, dual: Dual) -> None:
        better = lower > self.lower[points]
        for kept, offered in zip((self.lower, *self.dual), (lower, *dual), strict=True):
            kept[points[better]] = offered[better]

    def tighten(self, points: Array, lower: Array, dual: Dual, primal: Primal) -> Array:
        """Take what is better at these `points`, and return their relative gaps."""
        self.raise_lower(points, lower, dual)
        better = primal.value < self.upper[points]
        self.upper[points[better]] = primal.value[better]
        self.observables[points[better]] = primal.observables[better]
        return self.gaps[points]

    @property
    def gaps(self) -> Array:
        return self.upper / self.lower - 1


def primal_point(problem: HolevoProblem, observables: Array) -> Primal:
    """Make any X unbiased, and evaluate it."""
    unbiased = problem.combine(problem.constrained(problem.target - problem.responses(observables)))
    unbiased += observables
    return _evaluate(problem, unbiased)


def sld_point(problem: HolevoProblem) -> Primal:
    """The unbiased observables of least variance."""
    return _evaluate(problem, problem.combine(problem.target))


def _evaluate(problem: HolevoProblem, unbiased: Array) -> Primal:
    commutators = real_view(unbiased) @ real_view(problem.commute(unbiased)).mT
    return Primal(unbiased, commutators, squared_norm(flatten(unbiased)) + trace_norm(1j * commutators))


def dual_value(problem: HolevoProblem, dual: Dual, resolvents: Array, multipliers: Array) -> tuple[Array, Array]:
    """The lower value at H and the best multiple of L, and X = (1 + t H)^-1 L V in H's eigenbasis."""
    forces = (adjoint(dual.vectors) @ multipliers) @ problem.amplitudes
    minimiser = forces * resolvents
    cost = np.vecdot(real_view(flatten(forces)), real_view(flatten(minimiser)))
    return np.vecdot(flatten(multipliers), flatten(problem.target)) ** 2 / cost, minimiser


class Certificate(NamedTuple):
    """Both values that follow from H alone, with the resolvents (B, K, M) and J (B, K, p, p) found on the way."""

    lower: Array
    primal: Primal
    resolvents: Array
    information: Array


def certify(problem: HolevoProblem, dual: Dual) -> Certificate:
    """Minimise over X at this H. It takes one p x p system for each eigenvalue beta of H."""
    resolvents = dual.resolvents(problem.purities)
    if isinstance(problem, OneConstraintProblem):
        lower, minimiser = dual_value(problem, dual, resolvents, problem.target)
        primal = primal_point(problem, dual.vectors @ minimiser * lower[:, None, None])
        return Certificate(lower, primal, resolvents, np.empty((len(lower), 0)))
    # J(beta) = 1 + the rest, which also gives unused rows of V a harmless unit diagonal.
    information = resolvent_products(problem.amplitudes, problem.amplitudes, resolvents - 1)
    flatten(information)[..., :: information.shape[-1] + 1] += 1
    rotated = np.linalg.solve(information.mT, (adjoint(dual.vectors) @ problem.target)[..., None])
    lower, minimiser = dual_value(problem, dual, resolvents, (dual.vectors @ rotated[..., 0]).real)
    return Certificate(lower, primal_point(problem, dual.vectors @ minimiser), resolvents, information)


def resolvent_products(left: Array, right: Array, resolvents: Array) -> Array:
    """left diag(resolvents_k) right^H for each eigenvalue k, averaged over the modes and their conjugates.

    A conjugate mode has -t, which is the same as having the opposite eigenvalue.
    """
    points, count, modes = resolvents.shape
    height = count * left.shape[1]
    resolvents = resolvents[:, :, None] * 0.5
    total: Array = np.zeros((points, height, right.shape[1]), complex)
    for part in pieces(modes, height, least=right.shape[1]):
        weighted = resolvents[..., part] * left[:, None, :, part]
        total += weighted.reshape(points, height, -1) @ adjoint(right[..., part])
    halves = total.reshape(points, count, left.shape[1], -1)
    return halves + halves[:, ::-1].conj()
