"""The two bounds that are integrals of the Fisher information."""

from collections.abc import Callable
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, reciprocal
from holevo_sdp.bayes.mesh import Mesh
from holevo_sdp.bayes.result import BayesBound, report
from holevo_sdp.bayes.setting import Setting, Target, Values, information_sampler
from holevo_sdp.errors import ModelError

# An integral that is still this uncertain on the narrowest cells diverges.
_DIVERGENT = 1e-3


def averaged_cramer_rao(source: Any, prior: Any, *, copies: Any = 1, target: Target = None) -> BayesBound:
    """The Cramer-Rao bound averaged over the prior, int p f'^2 / (n J). Biased estimators can beat it.

    The arguments are those of `optimal_biased_bound`.
    """
    setting, floor = Setting(prior, copies, target), 1e-100

    def integrands(mesh: Mesh, values: Values) -> tuple[Array, Array]:
        terms = values.density * mesh.slopes(values.target) ** 2 / np.maximum(values.channels, floor)
        return terms, mesh.roughness(terms)

    (total,), (error,) = _integrate(setting, source, integrands)
    note = "This is no bound on biased estimators."
    if error > _DIVERGENT * total or total * floor > 1e-30:
        total, error, note = np.inf, 0, f"{note} It diverges, in a tail or where the information vanishes."
    lower, upper = np.outer([total - error, total + error], 1 / setting.copies)
    return report("Averaged Cramer-Rao", setting.shape, lower, upper, note=note)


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
        p, f, (information,) = values
        terms = np.array([p * mesh.slopes(f), p * information, mesh.slopes(p) ** 2 / p])
        errors = mesh.roughness(terms)
        errors[2] += (mesh.roughness(p) / mesh.halves[:, 0]) ** 2 / p.max(1)  # a step in p has infinite information
        return terms, errors

    totals, errors = _integrate(setting, source, integrands)
    if (errors > _DIVERGENT * np.abs(totals))[1:].any():
        nothing = np.zeros(len(setting.copies))
        return report(
            "Van Trees", setting.shape, nothing, nothing, note="The prior's or the mean information diverges."
        )
    lower, upper = (
        max(abs(totals[0]) + sign * errors[0], 0) ** 2 / np.polyval(totals[1:] - sign * errors[1:], setting.copies)
        for sign in (-1, 1)
    )
    is_zero = abs(totals[0]) <= errors[0]
    return report("Van Trees", setting.shape, lower, upper * (not is_zero))


def _integrate(
    setting: Setting, source: Any, integrands: Callable[[Mesh, Values], tuple[Array, Array]]
) -> tuple[Array, Array]:
    """Several integrals and their errors, from `integrands` and their roughness in each cell."""

    def evaluate(mesh: Mesh) -> tuple[Array, Array, Array]:
        terms, roughness = integrands(mesh, setting.values(mesh))
        sizes = mesh.integrals(np.abs(terms))
        return mesh.integrals(terms).sum(1), roughness * 2 * mesh.halves[:, 0], sizes

    def assess(mesh: Mesh) -> tuple[Array, bool]:
        _, errors, sizes = evaluate(mesh)
        return reciprocal(sizes.sum(1)) @ errors, True

    totals, errors, sizes = evaluate(setting.mesh(information_sampler(source)).refined(assess)[0])
    return totals, errors.sum(1) + setting.prior.beyond(sizes) + 1e-14 * sizes.sum(1)
