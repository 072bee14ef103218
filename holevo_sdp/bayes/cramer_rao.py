"""For one parameter, the two bounds that are integrals of the Fisher information J of one copy.

    averaged Cramer-Rao = int p f'^2 / (n J),      van Trees = (int p' f)^2 / (n int p J + int p'^2 / p).

The last numerator is (int p f')^2 by parts, and so allows a target with jumps. scipy does the integrals. This module
gives it the integrands, and break points between which p and f are smooth.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.bayes.integrals import integrate
from holevo_sdp.bayes.prior import Prior
from holevo_sdp.bayes.result import BayesBound, bayes_bound
from holevo_sdp.bayes.setting import Setting, read_information, relative_roughness
from holevo_sdp.bounds.report import Ends
from holevo_sdp.errors import ModelError
from holevo_sdp.mesh import Assessment, Mesh, nodes, refine_worst, series_tail

# Information that is zero on less of the prior's mass than this is taken for an underflow in a far tail.
_BLIND_MASS = 1e-9

# So many decades above underflow count as the last. They fade in smoothly, or the quadrature would miss them.
_LAST_DECADES = 20

# A density below this at an end, in units of 1 / spread, adds a boundary term that is below the tolerance.
_VANISHING_DENSITY = 1e-12

# An integral that cancels to this share of its modulus is zero to the accuracy of the slopes.
_CANCELLED = 1e-9

# Slopes magnify errors, so p and f are resolved this many times better than the integrals need.
_SLOPE_MARGIN = 1e4

# A smaller step, as a share of a function's largest value, may be the rounding of single precision.
_LEAST_JUMP = 1e-6

# The cells that close in on a kink end up narrower than this share of the prior's spread.
_KINK_CELL = 1e-4

# A kink leaves more than this share of its cell's range in the tail of the series, and a smooth function far less.
_KINK_TAIL = 1e-5

# The central difference of order 8: its weights for g(x + k h) - g(x - k h), with k from 1 to 4.
_STENCIL = np.array([4 / 5, -1 / 5, 4 / 105, -1 / 280])


def averaged(setting: Setting, source: Any) -> BayesBound:
    target = setting.target
    edges, information = read_information(setting, source)
    mesh = _resolving_p_and_f(setting, edges)

    def integrands(x: Array) -> Array:
        p = setting.prior.pdf(x)
        slopes = np.ones_like(x) if target is None else _slopes(setting.f, x, mesh.edges)
        numerator = p * slopes**2
        informations = setting.sampled(information, x)
        # A subnormal number has no reciprocal.
        given, least, most = np.where(informations < np.finfo(float).tiny, 0, informations)
        # Where the model's errors allow no information at all, only the lower end is known.
        is_resolved = least > 0
        term = numerator * reciprocal(np.where(is_resolved, given, most))
        fall = term - numerator * reciprocal(most)
        rise = np.where(is_resolved, numerator * reciprocal(least) - term, 0)
        # What is lost once the information underflows is taken to be at most ten times what the last decades hold.
        rise += 10 * term * np.finfo(float).tiny ** (1 / _LAST_DECADES) * reciprocal(most) ** (1 / _LAST_DECADES)
        blind = np.where((most == 0) & (numerator > 0), p, 0)
        unresolved = np.where(~is_resolved & (most > 0) & (numerator > 0), p, 0)
        return np.array([term, fall, rise, blind, unresolved])

    integral = integrate(integrands, mesh.edges, setting.prior, noise_rows=(1, 2))
    total, fall, rise, blind_mass, unresolved_mass = integral.values
    p, f = mesh.values
    error = integral.error
    if target is not None:
        error += _kink_error(setting.prior, mesh, f, lambda x: integrands(x)[0])
    note = "This is no bound on biased estimators."
    is_unresolved_at_a_peak = integral.at_peaks[-1] > 0
    if unresolved_mass > _BLIND_MASS or is_unresolved_at_a_peak:
        rise = np.inf
    elif integral.diverges or blind_mass > _BLIND_MASS or _jumps(mesh, f, p > 0):
        total, error, fall, rise = np.inf, 0, 0, 0
        note += " It diverges, in a tail or where the information vanishes."
    n = setting.copies
    ends = Ends((total - error) / n, (total + error) / n)
    widened = Ends(ends.lower - fall / n, ends.upper + rise / n)
    return bayes_bound("Averaged Cramer-Rao", setting.shape, ends, widened, note=note)


def van_trees(setting: Setting, source: Any) -> BayesBound:
    require_vanishing_ends(setting.prior)
    pdf, target = setting.prior.pdf, setting.target
    edges, information = read_information(setting, source)
    mesh = _resolving_p_and_f(setting, edges)

    def of_model(x: Array) -> Array:
        given, least, most = setting.sampled(information, x)
        return pdf(x) * np.array([given, given - least, most - given])

    def of_target(x: Array) -> Array:
        return (_slopes(pdf, x, mesh.edges) * setting.f(x))[None]

    def zero(note: str) -> BayesBound:
        zeros = np.zeros(len(setting.copies))
        return bayes_bound("Van Trees", setting.shape, Ends(zeros, zeros), Ends(zeros, zeros), note=note)

    fisher = integrate(of_model, mesh.edges, setting.prior, noise_rows=(1, 2))
    own, own_error = _own_information(setting.prior, mesh)
    if fisher.diverges or own == np.inf:
        return zero("The prior's information, or the mean of the Fisher information, diverges.")
    slope, slope_error = 1.0, 0.0
    if target is not None:
        by_parts = integrate(of_target, mesh.edges, setting.prior)
        slope, slope_error = abs(by_parts.values[0]), by_parts.error
        slope_error += _kink_error(setting.prior, mesh, mesh.values[0], lambda x: of_target(x)[0])
        if slope <= _CANCELLED * by_parts.size:
            return zero("The target's mean slope is zero.")

    def ends(least_J: float, most_J: float) -> Ends:
        largest = setting.copies * (most_J + fisher.error) + own + own_error
        smallest = setting.copies * max(least_J - fisher.error, 0) + max(own - own_error, 0)
        with np.errstate(divide="ignore"):
            return Ends(max(slope - slope_error, 0) ** 2 / largest, (slope + slope_error) ** 2 / smallest)

    J, fall, rise = fisher.values
    return bayes_bound("Van Trees", setting.shape, ends(J, J), ends(J - fall, J + rise))


def require_vanishing_ends(prior: Prior) -> None:
    if not prior.end_densities.max() * prior.spread < _VANISHING_DENSITY:
        left, right = prior.end_densities
        raise ModelError(
            f"The van Trees bound needs a prior that vanishes at both ends, but its density there is {left:g} and "
            f"{right:g}. optimal_biased_bound takes any prior, and is never weaker."
        )


def prior_information(prior: Prior) -> tuple[float, float]:
    """int p'^2 / p, which is infinite if it diverges, and its error."""
    return _own_information(prior, _resolving_p_and_f(Setting(prior, 1, None), prior.edges))


def _own_information(prior: Prior, mesh: Mesh) -> tuple[float, float]:
    def integrand(x: Array) -> Array:
        return (_slopes(prior.pdf, x, mesh.edges) * reciprocal(np.sqrt(prior.pdf(x))))[None] ** 2

    integral = integrate(integrand, mesh.edges, prior)
    if integral.diverges or _jumps(mesh, mesh.values[0], True):
        return np.inf, 0
    return integral.values[0], integral.error + _kink_error(prior, mesh, mesh.values[0], lambda x: integrand(x)[0])


def _resolving_p_and_f(setting: Setting, edges: Array) -> Mesh:
    """A mesh of p and f, whose cells close in on their kinks and jumps. The model is not called."""

    def assess(mesh: Mesh) -> Assessment[None]:
        p, f = mesh.values
        masses = mesh.integrals(p)
        errors = relative_roughness(mesh, p) * masses
        if setting.target is not None:
            errors += mesh.roughness(f) * masses * reciprocal(mesh.integrals(p * np.abs(f)).sum())
        return Assessment(None, _SLOPE_MARGIN * errors)

    return refine_worst(Mesh.over(edges, lambda x: np.array([setting.prior.pdf(x), setting.f(x)])), assess)[0]


def _slopes(function: Callable[[Array], Array], x: Array, edges: Array) -> Array:
    """Central differences whose steps shrink towards the `edges`, so that they cross no kink and leave no domain."""
    following = np.searchsorted(edges, x).clip(1, len(edges) - 1)
    room = np.minimum(np.abs(x - edges[following - 1]), np.abs(edges[following] - x))
    # Beyond the edges lies a tail, which is smooth on the scale of its last cell.
    room = np.minimum(room, edges[following] - edges[following - 1])
    # A power of two is added to x without rounding.
    step = 2 ** np.floor(np.log2(np.maximum(room / 64, np.spacing(np.abs(x)))))
    offsets = step[..., None] * np.arange(1, 5)
    after, before = function(x[..., None] + np.array([offsets, -offsets]))
    slopes: Array = (after - before) @ _STENCIL / step
    return slopes


def _kink_error(prior: Prior, mesh: Mesh, values: Array, integrand: Callable[[Array], Array]) -> float:
    """The error of an `integrand` that holds the slope of these `values`, where a kink lies inside a cell.

    The differences round the kink off over their step, and under a fiftieth of that cell's integral is in error.
    """
    widths = np.diff(mesh.edges)
    is_rough = series_tail(values) > _KINK_TAIL * np.ptp(values, axis=1)
    has_kink = is_rough & (widths < _KINK_CELL * prior.spread)
    has_kink[[0, -1]] = False  # the differences never cross a singularity at an end
    if not has_kink.any():
        return 0
    heights = np.abs(integrand(nodes(mesh.edges)[has_kink])).max(1)
    return float(heights @ widths[has_kink] / 50)


def _jumps(mesh: Mesh, values: Array, matters: Array | bool) -> bool:
    """Whether the slope between two nodes that matter is a thousand times that on either side of them."""
    steps = np.abs(np.diff(values.ravel()))
    slopes = steps * reciprocal(np.diff(nodes(mesh.edges).ravel()))
    is_steep = slopes[1:-1] > 1000 * np.maximum(slopes[:-2], slopes[2:])
    is_large = steps[1:-1] > _LEAST_JUMP * np.abs(values).max()
    matters = np.broadcast_to(matters, values.shape).ravel()
    return bool((is_steep & is_large & matters[1:-2] & matters[2:-1]).any())
