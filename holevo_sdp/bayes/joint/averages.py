"""The two bounds that are means over the prior of something local.

The averaged bound is the mean of the local one. Van Trees' is one local problem, whose modes are those of every node,
times the root of the copies and of the node's weight, together with classical ones for the prior's own information.
"""

import math

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, flatten, norm, real_view, reciprocal
from holevo_sdp.bayes.cramer_rao import prior_information, require_vanishing_ends
from holevo_sdp.bayes.joint.grid import MAX_NODES, NEGLIGIBLE_WEIGHT, Grid, Integrals, settled
from holevo_sdp.bayes.joint.models import Local, LocalModels, Scores
from holevo_sdp.bayes.joint.prior import DirichletPrior, ProductPrior
from holevo_sdp.bayes.joint.study import Study
from holevo_sdp.bayes.result import BayesBound, bayes_bound
from holevo_sdp.bounds.cramer_rao import sld_bound
from holevo_sdp.bounds.holevo import holevo_bound
from holevo_sdp.bounds.report import Ends
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, state_of
from holevo_sdp.models.precision import SAFETY

# Of the tolerance, the integration and the local bounds get these shares.
_INTEGRATION_SHARE, _SOLVER_SHARE = 0.25, 0.1

# The grids of one integral have about so many times the nodes of the first.
_ALL_GRIDS = 4

# A target is differentiated on steps of this share of the prior's spread, which are halved at most so many times.
_TARGET_STEP, _TARGET_HALVINGS = 0.02, 4

# The stencil, on those steps, magnifies the rounding of the target about so many times.
_STENCIL_ROUNDINGS = 100

# A mean slope that cancels to this share of the mean of its modulus is zero to the accuracy of the slopes.
_CANCELLED = 1e-9

# The prior's information is kept between these, in units of 1 / spread^2, so that it is finite and can be inverted.
_LEAST_INFORMATION, _MOST_INFORMATION = 1e-30, 1e30

# The Holevo bound's observables are taken to feel the errors of the scores at most this much more than the SLDs do.
_OTHER_OPTIMA = 4


def averaged(study: Study, local: Local, tol: float) -> BayesBound:
    prior = study.density("averaged_cramer_rao")
    orders = study.orders(prior, tol)
    # The Holevo bound changes its formula where the optimal H reaches its edge.
    has_kinks = local == "holevo" and len(study.root) > 1
    nodes = MAX_NODES if has_kinks else _ALL_GRIDS * math.prod(orders.tolist())
    models = LocalModels(study, prior, tol, nodes, feels_prior=False)

    def integrate(grid: Grid) -> Integrals[Array]:
        nodes, weights, ends = grid.nodes, grid.weights, np.zeros(2)
        for numbers, model in models.batches(grid):
            G, errors = _jacobians(study, prior, nodes[numbers])
            G, shifts = _within_errors(model, G, errors) if study.has_target else (G, np.zeros(len(G)))
            if local == "holevo":
                bound = holevo_bound(model, jacobian=G, tol=_SOLVER_SHARE * tol)
            else:
                bound = sld_bound(model, jacobian=G)
            # The root of either bound is a norm of G, and the Holevo bound is at most twice the SLD bound.
            lower, upper = np.sqrt(bound.lower) - 2**0.5 * shifts, np.sqrt(bound.upper) + 2**0.5 * shifts
            ends += weights[numbers] @ np.column_stack([np.maximum(lower, 0), upper]) ** 2
        # Once the upper end is infinite, the lower one only says how well the model's errors are known.
        witness = ends[0] if np.isfinite(ends[1]) else np.inf
        noise = ends[1] - ends[0] if np.isfinite(ends[1]) else 0
        return Integrals(ends, np.array([witness]), np.array([[witness]]), noise)

    integral = settled(prior.axes, orders, integrate, _INTEGRATION_SHARE * tol, models.most_nodes, has_kinks)
    (lower, upper), (error,) = integral
    note = "This is no bound on biased estimators."
    if upper == np.inf:
        note += " The state does not determine a wanted quantity, somewhere under the prior."
    elif error == np.inf:
        note += " The integral does not settle, and may diverge."
    widened = Ends((lower - error) / study.copies, (upper + error) / study.copies)
    # A change within the noise of the integrand is the model's doing, and not the rule's.
    own_error = error if upper < np.inf and error > upper - lower else 0
    integrated = Ends(lower / study.copies, (lower + 2 * own_error) / study.copies)
    return bayes_bound("Averaged Cramer-Rao", study.shape, integrated, widened, note=note, tol=tol)


def van_trees(study: Study, local: Local, tol: float) -> BayesBound:
    prior = study.density("van_trees_bound")
    own_scores, own_error = _prior_scores(prior, study.names)
    orders = study.orders(prior, tol)
    models = LocalModels(study, prior, tol, _ALL_GRIDS * math.prod(orders.tolist()))

    def integrate(grid: Grid) -> Integrals[Array]:
        has_weight = grid.weights > NEGLIGIBLE_WEIGHT
        u, weights = grid.nodes[has_weight], grid.weights[has_weight]
        # The bound depends on the coordinates, and is stated in the user's.
        to_parameters = np.linalg.inv(prior.jacobian(u))
        slopes, slope_errors = _jacobians(study, prior, u)
        G, moduli = (
            np.tensordot(weights, terms, 1) for terms in (slopes @ to_parameters, np.abs(slopes @ to_parameters))
        )
        G = G * (np.abs(G) > _CANCELLED * moduli)
        G_errors = np.tensordot(weights, slope_errors @ np.abs(to_parameters), 1)

        V, purities, errors = (part[has_weight] for part in models.scores(grid, local))
        V = np.sqrt(weights)[:, None, None] * (to_parameters.mT @ V)
        errors = np.sqrt(weights @ np.vecdot(np.abs(to_parameters.mT), errors[:, None]) ** 2)
        together = Scores(V.swapaxes(0, 1).reshape(1, len(errors), -1), purities.reshape(1, -1), errors[None])
        ends = [
            _van_trees_ends(together.repeated(n).with_classical(own_scores), G, G_errors, tol) for n in study.copies
        ]
        return Integrals(np.transpose(ends), np.array(ends)[:, 0], np.array(ends)[:, :1], np.array(ends)[:, 2])

    most_nodes = min(models.most_nodes, MAX_NODES // 4)
    (lower, upper, shifts), errors = settled(prior.axes, orders, integrate, _INTEGRATION_SHARE * tol, most_nodes)
    errors = errors + own_error * upper
    ends = Ends(lower - errors, upper + errors)
    note = "" if upper.any() else "The target's mean slope is zero."
    return bayes_bound(
        "Van Trees", study.shape, ends, Ends(ends.lower - shifts, ends.upper + shifts), note=note, tol=tol
    )


def _van_trees_ends(scores: Scores, G: Array, G_errors: Array, tol: float) -> tuple[float, float, float]:
    """The bracket of one local problem, and how far its errors can move that. With y = G J^-1 the SLDs are y V."""
    lower, upper = (end.item() for end in scores.holevo_costs(G[None], _SOLVER_SHARE * tol))
    J = scores.information[0]
    scales = np.sqrt(J.diagonal())
    y = np.abs((G / scales) @ np.linalg.pinv(J / np.outer(scales, scales), hermitian=True) / scales)
    shift = 2 * upper**0.5 * float(norm(y @ scores.errors[0])) + 2 * float(np.vdot(y, G_errors))
    return lower, upper, shift * (_OTHER_OPTIMA if scores.purities.any() else 1)


def _prior_scores(prior: ProductPrior, names: tuple[str, ...]) -> tuple[Array, float]:
    """(1, p, .): scores whose Gram matrix is the prior's information in the parameters, and its relative error."""
    if isinstance(prior, DirichletPrior):
        return _dirichlet_scores(prior.alpha), 0
    found = {}
    for axis, name in zip(prior.axes, names, strict=True):
        if axis.is_periodic:
            found[axis] = 0.0, 0.0
        elif axis not in found:
            try:
                require_vanishing_ends(axis.prior)
            except ModelError as error:
                raise ModelError(f"For {name!r}: {error}") from error
            found[axis] = prior_information(axis.prior)
    information, errors = np.transpose([found[axis] for axis in prior.axes])
    squared_spreads = np.array([axis.prior.spread**2 for axis in prior.axes])
    information = np.clip(information, _LEAST_INFORMATION / squared_spreads, _MOST_INFORMATION / squared_spreads)
    return (np.linalg.inv(prior.matrix).T * np.sqrt(information))[None], float((errors / information).max())


def _dirichlet_scores(alpha: Array) -> Array:
    """With A = sum alpha, the information is (A - 1)(A - 2) (diag 1 / (alpha_i - 2) + 1 / (alpha_last - 2))."""
    if alpha.min() <= 2:
        raise ModelError(
            f"The van Trees bound needs a prior of finite information, so every alpha above 2, but they are {alpha}. "
            "optimal_biased_bound takes any prior, and is never weaker."
        )
    roots = np.sqrt((alpha.sum() - 1) * (alpha.sum() - 2) / (alpha - 2))
    return np.column_stack([np.diag(roots[:-1]), np.full(len(roots) - 1, roots[-1])])[None]


def _jacobians(study: Study, prior: ProductPrior, u: Array) -> tuple[Array, Array]:
    """Those (N, K', p) of the weighted quantities along the variables u, and their errors."""
    if not study.has_target:
        G = study.root @ study.selection @ prior.jacobian(u)
        return G, np.zeros_like(G)

    def weighted(columns: Array) -> Array:
        values = study.wanted(prior.parameters(columns.reshape(len(columns), -1).T)) @ study.root.T
        return values.T.reshape(-1, *columns.shape[1:])

    low, high = np.transpose([axis.prior.support for axis in prior.axes])
    steps = np.minimum([_TARGET_STEP * axis.prior.spread for axis in prior.axes], np.minimum(u - low, high - u) / 2)
    result = scipy.differentiate.jacobian(weighted, u.T, initial_step=steps.T, order=6, maxiter=_TARGET_HALVINGS)
    # The estimate compares two step sizes, and can miss their rounding.
    sizes = np.abs(study.wanted(prior.parameters(u))) + np.abs(study.offset)
    rounding = _STENCIL_ROUNDINGS * EPS * (sizes @ np.abs(study.root.T))[..., None] / steps[:, None]
    return np.moveaxis(result.df, -1, 0), np.moveaxis(result.error, -1, 0) + rounding


def _within_errors(model: AnyModel, G: Array, errors: Array) -> tuple[Array, Array]:
    """G without the change along hidden directions that its `errors` explain, and their effect on the root of a cost.

    A target that the state determines would otherwise seem undetermined, through the noise in its slopes.
    """
    scores = real_view(state_of(model).modes.amplitudes)
    scales = reciprocal(norm(scores)) + (norm(scores) == 0)
    # Zeros are added so that there is a singular value for every direction.
    scores = np.pad(scores * scales[..., None], [(0, 0), (0, 0), (0, scores.shape[1])])
    directions, sizes, _ = np.linalg.svd(scores, full_matrices=False)
    directions, is_hidden = scales[..., None] * directions, sizes < EPS**0.5
    if is_hidden.any():
        # The least change of each row, in units of its errors, that leaves no drift along those directions.
        hidden = directions * is_hidden[:, None]
        reach = np.linalg.pinv(errors[..., None] * hidden[:, None])
        changes = ((G @ hidden)[:, :, None] @ reach)[:, :, 0]
        G = G - errors * changes * (norm(changes) < SAFETY)[..., None]
    return G, norm(flatten(errors @ np.abs(directions * reciprocal(sizes * ~is_hidden)[:, None])))
