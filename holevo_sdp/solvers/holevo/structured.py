"""The default route: maximise the dual over H, which has K (K - 1)/2 unknowns whatever the dimension.

Four stages, each for the points whose bracket is still open:

1. H = 0, which is optimal for asymptotically classical models and for one wanted quantity.
2. H = the sign of the SLD commutators, which is optimal for D-invariant models.
3. Newton steps, clipped to |H| <= 1. They converge quadratically, but only from a good start.
4. A primal-dual interior-point method, which is slower and converges from anywhere.
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, expectations, from_spectrum, hermitian_part, pieces, take
from holevo_sdp.errors import TooLargeError
from holevo_sdp.solvers.holevo.certificate import (
    LEAST_SLACK,
    Certificate,
    Dual,
    HolevoBracket,
    HolevoProblem,
    Primal,
    certify,
    dual_value,
    sld_point,
)
from holevo_sdp.solvers.holevo.direction import newton_direction

# The iteration holds a few arrays of K (K + p) max(K, p) complex numbers.
MAX_WORKSPACE = 2**25

_INTERIOR_STEPS = 60
_BACKTRACKS = 6


class _Iterate(NamedTuple):
    """The state of the iteration at some `points` of a bracket."""

    points: Array
    problem: HolevoProblem
    dual: Dual
    certificate: Certificate

    def moved_to(self, dual: Dual) -> "_Iterate":
        return _Iterate(self.points, self.problem, dual, certify(self.problem, dual))

    def report(self, bracket: HolevoBracket) -> Array:
        return bracket.tighten(self.points, self.certificate.lower, self.dual, self.certificate.primal)

    def only(self, chosen: Array) -> "_Iterate":
        return self if chosen.all() else take(self, chosen)


def solve(problem: HolevoProblem, tol: float) -> HolevoBracket:
    """Brackets of relative width `tol`, or the narrowest that were found."""
    sld = sld_point(problem)
    bracket = HolevoBracket.around(sld)
    if (bracket.gaps <= tol).all():
        return bracket
    sign = _try_sign(problem, sld, bracket, tol)
    unsolved = np.flatnonzero(bracket.gaps > tol)
    if unsolved.size:
        _require_workspace(*problem.target.shape[1:])
    count, parameters = problem.target.shape[1:]
    width = count * (count + parameters) * max(count, parameters, problem.purities.shape[1])
    for part in pieces(len(unsolved), width):
        points = unsolved[part]
        chosen = slice(None) if len(points) == len(bracket.lower) else points
        start = _origin(points, take(problem, chosen), take(sld, chosen), sign.vectors[chosen])
        _clipped_newton(start, bracket, tol)
        if (still_open := bracket.gaps[points] > tol).any():
            _interior_point(start.only(still_open), bracket, tol)
    return bracket


def _require_workspace(count: int, parameters: int) -> None:
    size = count * (count + parameters) * max(count, parameters)
    if size > MAX_WORKSPACE:
        raise TooLargeError(
            f"The Holevo bound of {count} wanted quantities among {parameters} parameters needs arrays of "
            f"{size:.2g} entries; the limit is {MAX_WORKSPACE:.2g}. It lies between sld_bound and twice that."
        )


def _try_sign(problem: HolevoProblem, sld: Primal, bracket: HolevoBracket, tol: float) -> Dual:
    """Certify the SLD observables with the H that suits them best. No system is solved."""
    dual = Dual.nearest(sld.commutators / LEAST_SLACK, tol / 1000)
    turned = problem.responses(problem.commute(sld.observables))
    multipliers = problem.target + dual.antisymmetric @ turned
    lower, _ = dual_value(problem, dual, dual.resolvents(problem.purities), multipliers)
    bracket.raise_lower(np.arange(len(lower)), lower, dual)
    return dual


def _origin(points: Array, problem: HolevoProblem, sld: Primal, vectors: Array) -> _Iterate:
    """H = 0, where J is the identity. Any basis is an eigenbasis, and `vectors` precondition well."""
    size, count, parameters = problem.target.shape
    resolvents = np.ones((size, count, problem.purities.shape[1]))
    information = np.broadcast_to(np.eye(parameters), (size, count, parameters, parameters))
    certificate = Certificate(np.ones(size), sld, resolvents, information)
    return _Iterate(points, problem, Dual(np.zeros((size, count)), vectors), certificate)


def _clipped_newton(iterate: _Iterate, bracket: HolevoBracket, tol: float) -> None:
    """Step for as long as the gap falls fast. The first step may overshoot, and is not held to that."""
    slack, ratio = max(tol / 20, LEAST_SLACK), 5.0
    while True:
        _, problem, dual, certificate = iterate
        gradient, slacks = certificate.primal.commutators, 1 + dual.values
        # An eigenvalue that the gradient presses against the edge gets that pressure as its multiplier.
        outward = expectations(gradient, dual.vectors).imag
        pressures = np.maximum(outward, 0) * (slacks < 2 * slack)
        multiplier = from_spectrum(4 * pressures + slack * slacks / 10, dual.vectors)
        step = newton_direction(problem, dual, certificate, gradient, multiplier)
        iterate = iterate.moved_to(Dual.nearest(dual.antisymmetric + step, slack))
        gaps = _own_gap(iterate.certificate)
        going = (iterate.report(bracket) > tol) & (gaps > tol) & (gaps < ratio * _own_gap(certificate))
        if not going.any():
            return
        iterate, ratio = iterate.only(going), 0.4


def _own_gap(certificate: Certificate) -> Array:
    gap: Array = certificate.primal.value - certificate.lower
    return gap


def _interior_point(iterate: _Iterate, bracket: HolevoBracket, tol: float) -> None:
    """Follow the maximiser of f + mu log det(1 + H), with a multiplier Z that tends to mu (1 + H)^-1.

    The spectrum of H is symmetric, so this one barrier guards both edges.
    """
    count = iterate.dual.values.shape[1]
    multiplier = np.eye(count) * (_own_gap(iterate.certificate) / count)[:, None, None]
    gaps, cut = bracket.gaps[iterate.points], np.full(len(multiplier), 0.1)
    for _ in range(_INTERIOR_STEPS):
        _, problem, dual, certificate = iterate
        slacks, vectors = 1 + dual.values, dual.vectors
        duality = np.vecdot(expectations(multiplier, vectors).real, slacks)
        mu = np.maximum(cut * np.maximum(duality, gaps), tol / 4) / count
        inverse = from_spectrum(1 / slacks, vectors)
        centre = mu[:, None, None] * inverse

        step = newton_direction(problem, dual, certificate, certificate.primal.commutators + centre.imag, multiplier)
        change = hermitian_part(centre - multiplier - 1j * inverse @ step @ multiplier)

        iterate, length = _ascend(iterate, step, _safe_length(slacks, vectors, 1j * step), mu)
        multiplier_length = _safe_length(*np.linalg.eigh(multiplier), change)
        multiplier = multiplier + multiplier_length[:, None, None] * change
        cut = np.where(np.minimum(length, multiplier_length) > 0.7, 0.1, 0.3)

        gaps = iterate.report(bracket)
        going = gaps > tol
        if not going.any():
            return
        iterate, multiplier, gaps, cut = iterate.only(going), multiplier[going], gaps[going], cut[going]


def _safe_length(values: Array, vectors: Array, change: Array) -> Array:
    """The share of `change`, at most 1, that takes a positive matrix 90% of the way to singular."""
    root = vectors / np.sqrt(np.maximum(values, 1e-16 * values[:, -1:]))[:, None]
    length: Array = 0.9 / np.maximum(-np.linalg.eigvalsh(adjoint(root) @ change @ root)[:, 0], 0.9)
    return length


def _ascend(iterate: _Iterate, step: Array, length: Array, mu: Array) -> tuple[_Iterate, Array]:
    """Move along `step`, shortening it wherever the barrier function falls."""

    def merit(candidate: _Iterate) -> Array:
        value: Array = candidate.certificate.lower + mu * np.log1p(candidate.dual.values).sum(1)
        return value

    origin, least = iterate.dual.antisymmetric, merit(iterate) - 1e-13
    for _ in range(_BACKTRACKS):
        moved = iterate.moved_to(Dual.nearest(origin + length[:, None, None] * step))
        fell = merit(moved) < least
        if not fell.any():
            break
        length = np.where(fell, 0.3 * length, length)
    return moved, length
