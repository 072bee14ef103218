"""The default route: maximise the dual over H, which has K (K - 1)/2 unknowns whatever the dimension.

Four stages, each for the points whose bracket is still open:

1. H = 0, which is optimal for asymptotically classical models and for one wanted quantity.
2. H = the sign of the SLD commutators, which is optimal for D-invariant models.
3. Newton steps, clipped to |H| <= 1. They converge quadratically, but only from a good start.
4. A primal-dual interior-point method, which is slower and converges from anywhere.

The dual function f(H) is the lower value of `certificate` at the best L. Its gradient in B is the matrix S of the
minimising X's commutators.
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

# An eigenvalue of H that belongs at the edge stays this share of the tolerance inside, which loses about as much.
EDGE_SLACK_SHARE = 0.05

# The sign of the commutators is only evaluated, and no step starts from it, so it can lie much nearer to the edge.
_SIGN_SLACK_SHARE = 1e-3

# Newton steps go on while each multiplies the gap by less than the second factor. The first step may overshoot.
_FIRST_GAP_FACTOR, _GAP_FACTOR = 5.0, 0.4

# Every eigenvalue gets a multiplier of this share of the edge's slack, so that f is curved even where it is flat.
_REGULARISATION_SHARE = 0.1

# This is several times what the interior-point method needs, so only a point that has stalled reaches it.
_INTERIOR_STEPS = 60

# A step aims at the first share of the present gap if the last one was long, and otherwise at the second, to recentre.
_BOLD_CENTRING, _CAUTIOUS_CENTRING = 0.1, 0.3
_LONG_STEP = 0.7

# No step aims at a gap below this share of the tolerance, because that would only worsen the conditioning.
_LEAST_GAP_SHARE = 0.25

# A step goes at most this far towards the boundary, which leaves room for the next one.
_BOUNDARY_FRACTION = 0.9

# Eigenvalues below this share of the largest are rounding, and may have come out negative.
_LEAST_EIGENVALUE = 1e-16

# A step that lowers the barrier function is shortened by this factor, at most so many times.
_BACKTRACK_FACTOR, _BACKTRACKS = 0.3, 6

# The barrier function is of order 1, so a smaller fall than this is rounding.
_BARRIER_ROUNDING = 1e-13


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
        still_open = bracket.gaps[points] > tol
        if still_open.any():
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
    # Magnified this much and clipped to |H| <= 1, each eigenvalue becomes its sign.
    dual = Dual.nearest(sld.commutators / LEAST_SLACK, _SIGN_SLACK_SHARE * tol)
    # This L would be optimal if the SLD observables were.
    commuted_responses = problem.responses(problem.commute(sld.observables))
    multipliers = problem.constrained(problem.target + dual.antisymmetric @ commuted_responses)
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
    """Take Newton steps on f, each clipped to |H| <= 1, for as long as the gap falls fast."""
    edge_slack = max(EDGE_SLACK_SHARE * tol, LEAST_SLACK)
    gap_factor = _FIRST_GAP_FACTOR
    while True:
        _, problem, dual, certificate = iterate
        gradient = certificate.primal.commutators
        slacks = 1 + dual.values
        # An eigenvalue at the edge gets a multiplier that balances the gradient, if that points outwards.
        outward = expectations(gradient, dual.vectors).imag
        is_active = (slacks < 2 * edge_slack) & (outward > 0)
        active_multipliers = np.where(is_active, 4 * outward, 0)
        multiplier = from_spectrum(active_multipliers + _REGULARISATION_SHARE * edge_slack * slacks, dual.vectors)
        step = newton_direction(problem, dual, certificate, gradient, multiplier)
        iterate = iterate.moved_to(Dual.nearest(dual.antisymmetric + step, edge_slack))

        bracket_gaps = iterate.report(bracket)
        gaps = _own_gap(iterate.certificate)
        is_open = (bracket_gaps > tol) & (gaps > tol)
        continues = is_open & (gaps < gap_factor * _own_gap(certificate))
        if not continues.any():
            return
        iterate = iterate.only(continues)
        gap_factor = _GAP_FACTOR


def _own_gap(certificate: Certificate) -> Array:
    return certificate.primal.value - certificate.lower


def _interior_point(iterate: _Iterate, bracket: HolevoBracket, tol: float) -> None:
    """Follow the maximiser of f + mu log det(1 + H), with a multiplier Z that tends to mu (1 + H)^-1.

    The spectrum of H is symmetric, so this one barrier guards both edges. `newton_direction` gives dH = i dB, and
    linearising (1 + H) Z = mu gives

        dZ = Herm(mu (1 + H)^-1 - Z - (1 + H)^-1 dH Z).
    """
    count = iterate.dual.values.shape[1]
    multiplier = np.eye(count) * (_own_gap(iterate.certificate) / count)[:, None, None]
    gaps = bracket.gaps[iterate.points]
    centring = np.full(len(multiplier), _BOLD_CENTRING)
    for _ in range(_INTERIOR_STEPS):
        _, problem, dual, certificate = iterate
        slacks, vectors = 1 + dual.values, dual.vectors
        duality_gaps = np.vecdot(expectations(multiplier, vectors).real, slacks)
        mu = np.maximum(centring * np.maximum(duality_gaps, gaps), _LEAST_GAP_SHARE * tol) / count
        inverse = from_spectrum(1 / slacks, vectors)
        centre = mu[:, None, None] * inverse

        step = newton_direction(problem, dual, certificate, certificate.primal.commutators + centre.imag, multiplier)
        change = hermitian_part(centre - multiplier - 1j * inverse @ step @ multiplier)

        iterate, length = _ascend(iterate, step, _safe_length(slacks, vectors, 1j * step), mu)
        multiplier_length = _safe_length(*np.linalg.eigh(multiplier), change)
        multiplier = multiplier + multiplier_length[:, None, None] * change
        was_long = np.minimum(length, multiplier_length) > _LONG_STEP
        centring = np.where(was_long, _BOLD_CENTRING, _CAUTIOUS_CENTRING)

        gaps = iterate.report(bracket)
        is_open = gaps > tol
        if not is_open.any():
            return
        iterate = iterate.only(is_open)
        multiplier, gaps, centring = multiplier[is_open], gaps[is_open], centring[is_open]


def _safe_length(values: Array, vectors: Array, change: Array) -> Array:
    """The share of `change`, at most 1, that keeps the matrix with this spectrum well away from singular."""
    root = vectors / np.sqrt(np.maximum(values, _LEAST_EIGENVALUE * values[:, -1:]))[:, None]
    least = np.linalg.eigvalsh(adjoint(root) @ change @ root)[:, 0]
    return _BOUNDARY_FRACTION / np.maximum(-least, _BOUNDARY_FRACTION)


def _ascend(iterate: _Iterate, step: Array, length: Array, mu: Array) -> tuple[_Iterate, Array]:
    """Move along `step`, shortening it wherever the barrier function falls."""

    def barrier(candidate: _Iterate) -> Array:
        return candidate.certificate.lower + mu * np.log1p(candidate.dual.values).sum(1)

    origin = iterate.dual.antisymmetric
    least = barrier(iterate) - _BARRIER_ROUNDING
    for _ in range(_BACKTRACKS):
        moved = iterate.moved_to(Dual.nearest(origin + length[:, None, None] * step))
        fell = barrier(moved) < least
        if not fell.any():
            break
        length = np.where(fell, _BACKTRACK_FACTOR * length, length)
    return moved, length
