"""The two bounds that are integrals of the Fisher information."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.bayes.mesh import Mesh, nodes
from holevo_sdp.bayes.result import BayesBound, bayes_bound
from holevo_sdp.bayes.setting import Setting, Target, Values, with_information
from holevo_sdp.bounds.report import Ends
from holevo_sdp.errors import ModelError

# The averaged bound is infinite if the information is zero on this much of the prior.
_BLIND_MASS = 1e-9

# In cells below this share of the prior's spread, slopes are mostly rounding.
_NARROWEST = 1e-11


class _Integrals(NamedTuple):
    """Each integral's value, its error, the integral of its modulus, and whether it diverges."""

    totals: Array
    errors: Array
    sizes: Array
    diverges: Array
    mesh: Mesh


def averaged_cramer_rao(source: Any, prior: Any, *, copies: Any = 1, target: Target = None) -> BayesBound:
    """The Cramer-Rao bound averaged over the prior, int p f'^2 / (n J). Biased estimators can beat it.

    The arguments are those of `optimal_biased_bound`.
    """
    setting = Setting(prior, copies, target)

    def integrands(mesh: Mesh, values: Values) -> tuple[Array, Array]:
        p, f, (given, least, most) = values
        information = np.where(least > 0, given, most)
        prices, demands = p * reciprocal(information), mesh.slopes(f) ** 2
        terms = np.array([prices * demands, p * ((information == 0) & (demands > 0))])
        errors = np.array([mesh.roughness(terms[0]) + _steps(mesh, f) * prices.max(1), np.zeros(len(p))])
        if mesh.integrals(terms[1]).sum() > _BLIND_MASS:
            errors[:] = 0
        elif terms[1].any():  # where the information is lost in rounding, as much is in doubt as lies around
            errors[0] += (terms[0] * (p < 1e3 * terms[1].max())).mean(1)
        return terms, errors

    (total, blind_mass), (error, _), _, (diverges, _), mesh = _integrate(setting, source, integrands)
    p, f, (given, least, most) = setting.values(mesh)
    demands, is_doubtful = p * mesh.slopes(f) ** 2, (least == 0) & (most > 0)
    fall = mesh.integrals(demands * ~is_doubtful * (reciprocal(given) - reciprocal(most))).sum()
    rise = mesh.integrals(demands * ~is_doubtful * (reciprocal(least) - reciprocal(given))).sum()
    note = "This is no bound on biased estimators."
    if mesh.integrals(p * (is_doubtful & (demands > 0))).sum() > _BLIND_MASS:
        rise = np.inf
    elif diverges or blind_mass > _BLIND_MASS:
        total, error, fall, note = np.inf, 0, 0, f"{note} It diverges, in a tail or where the information vanishes."
    ends = Ends(*np.outer([total - error, total + error], 1 / setting.copies))
    widened = Ends(ends.lower - fall / setting.copies, ends.upper + rise / setting.copies)
    return bayes_bound("Averaged Cramer-Rao", setting.shape, ends, widened, note=note)


def van_trees_bound(source: Any, prior: Any, *, copies: Any = 1, target: Target = None) -> BayesBound:
    """The van Trees bound, (int p f')^2 / (n int p J + int p'^2 / p). It never exceeds `optimal_biased_bound`.

    The arguments are the same as for that bound.

    Raises:
        ModelError: if the prior does not vanish at both ends of its range.
    """
    setting = Setting(prior, copies, target)
    if not (ends := setting.prior.ends).max() * setting.prior.spread < 1e-12:
        raise ModelError(
            f"The van Trees bound needs a prior that vanishes at both ends, but its density there is {ends[0]:g} and "
            f"{ends[1]:g}. optimal_biased_bound takes any prior, and is never weaker."
        )

    def integrands(mesh: Mesh, values: Values) -> tuple[Array, Array]:
        p, f, (information, _, _) = values
        slopes = mesh.slopes(p)
        terms = np.array([slopes * f, p * information, slopes**2 / p])  # the first is -p f', by parts
        errors = mesh.roughness(terms)
        errors[2] += _steps(mesh, p) / p.max(1)
        return terms, errors

    totals, errors, sizes, diverges, mesh = _integrate(setting, source, integrands)
    if diverges[1:].any() or abs(totals[0]) + errors[0] <= 1e-9 * sizes[0]:
        nothing, why = np.zeros(len(setting.copies)), "The target's mean slope is zero."
        note = (
            "The prior's information, or the mean of the Fisher information, diverges." if diverges[1:].any() else why
        )
        return bayes_bound("Van Trees", setting.shape, Ends(nothing, nothing), Ends(nothing, nothing), note=note)
    p, _, (given, least, most) = setting.values(mesh)

    def end(sign: int, information: Array) -> Array:
        denominators = totals[1:] - sign * errors[1:] + [mesh.integrals(p * (information - given)).sum(), 0]
        return max(abs(totals[0]) + sign * errors[0], 0) ** 2 / np.polyval(denominators, setting.copies)

    return bayes_bound(
        "Van Trees", setting.shape, Ends(end(-1, given), end(1, given)), Ends(end(-1, most), end(1, least))
    )


def _steps(mesh: Mesh, values: Array) -> Array:
    """The squared slope that a step would have, if it were spread over its cell. The polynomials can miss one."""
    return (mesh.roughness(values) / mesh.halves[:, 0]) ** 2


def _integrate(setting: Setting, source: Any, integrands: Callable[[Mesh, Values], tuple[Array, Array]]) -> _Integrals:
    """From several `integrands` and their roughness in each cell."""

    def assess(mesh: Mesh) -> tuple[Array, bool]:
        terms, roughness = integrands(mesh, setting.values(mesh))
        widths = 2 * mesh.halves[:, 0] * (mesh.halves[:, 0] > _NARROWEST * prior.spread)
        return reciprocal(mesh.integrals(np.abs(terms)).sum(1)) @ roughness * widths, True

    prior = setting.prior
    mesh, _ = with_information(setting, source).refined(assess)
    terms, roughness = integrands(mesh, values := setting.values(mesh))
    cells = mesh.integrals(np.abs(terms))
    sizes = cells.sum(1)
    errors = roughness @ (2 * mesh.halves[:, 0]) + prior.beyond(cells) + 1e-14 * sizes

    x, masses = nodes(mesh.edges).ravel(), (values.density * mesh.weights).ravel()
    tails = np.array([masses.cumsum(), masses[::-1].cumsum()[::-1]])[prior.is_cut]
    # An integral can diverge at its integrand's peak, or in a tail that was cut.
    keeps_growing = [
        _keeps_growing(parts, np.abs(x - x[np.abs(term).argmax()]) / (_NARROWEST * prior.spread))
        or any(_keeps_growing(parts, tail / (100 * tail.min())) for tail in tails)
        for term, parts in zip(terms, np.abs(terms * mesh.weights).reshape(len(terms), -1), strict=True)
    ]
    is_open, is_lost = errors > 1e-3 * sizes, errors > 100 * sizes
    return _Integrals(mesh.integrals(terms).sum(1), errors, sizes, (is_open & keeps_growing) | is_lost, mesh)


def _keeps_growing(parts: Array, distances: Array) -> bool:
    """Whether the three decades above a distance of 1 add no less than the three before them, or the rest far more."""
    innermost, near, far = np.histogram(distances, [0, 1, 1e3, 1e6], weights=parts)[0]
    is_sampled = ((distances > 1) & (distances < 1e3)).any()
    return bool(is_sampled and (near > 0.85 * far > 0 or innermost + near > 100 * far))
