"""The best trial functions for the Holevo bound, in the letters of `trial_space` and of the local solver.

The conjugate of the Holevo bound is a minimum over H = iB, with B real antisymmetric and |H| <= 1:

    q(Z) = min over H of  sum_m (Z V_m)^H (1 + t_m H)^-1 (Z V_m).

So any H at each node gives a lower value. The barrier -mu log det(1 + H) makes q smooth. Each node's H is then found by
itself, and Newton steps in Z follow the path mu -> 0. A second such path, with Z free at the nodes and m among the
trial functions, finds the m.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten
from holevo_sdp.bayes.joint.models import Scores
from holevo_sdp.bayes.joint.trial_space import TrialSpace

# mu starts at the first share of the SLD version's value, falls by a factor, and ends below a share of the tolerance.
_FIRST_BARRIER, _BARRIER_FALL, _LAST_BARRIER_SHARE = 0.03, 10, 0.05

# mu is lowered once a Newton step promises less than this share of it.
_CENTRED = 0.3

# These are several times what a path, and one node's minimum, need.
_MOST_STEPS, _MOST_NODE_STEPS = 40, 60

# A step is halved, at most so many times, until it gains this share of what it promises.
_HALVINGS, _SUFFICIENT_GAIN = 10, 0.3

# A step in H goes at most this far to the boundary. It has converged once it goes less than the second share.
_BOUNDARY_FRACTION, _SETTLED = 0.7, 1e-2

# q can be flat in some directions, so this share of Q is added to its curvature.
_LEAST_CURVATURE = 1e-8

# The eigenvalues of H stay this far from -1 and 1, which rounding would otherwise reach.
_LEAST_SLACK = 1e-12


class _AtNodes(NamedTuple):
    """At each node: the coordinates b of the best H, q there, and the barrier.

    `Q` (N, K p, K p) is the matrix of q in Z at that H, and `curvature` half the Hessian when H follows Z.
    """

    b: Array
    q: Array
    barrier: Array
    Q: Array
    curvature: Array


class _Derivatives(NamedTuple):
    """At some nodes, in the eigenbasis `vectors` of H, for the basis E_a of all H and x_m = (1 + t_m H)^-1 Z V_m.

    `pushed` (., A, M, K) is t_m E_a x_m, and `edges` (., A, K, K) is E_a between two factors (1 + H)^(-1/2).
    The `gradient` and `hessian` in b include the barrier.
    """

    values: Array
    vectors: Array
    resolvents: Array
    x: Array
    pushed: Array
    edges: Array
    gradient: Array
    hessian: Array


class _Newton(NamedTuple):
    """Half the `gradient` of the smoothed dual, its Newton `step`, and the `trial` function that this point offers."""

    gradient: Array
    step: Array
    trial: Array


def best_functions(space: TrialSpace, f: Array, scores: Scores, start: Array, tol: float) -> tuple[Array, Array]:
    """The coefficients of Z and of m, for the field `f` and the copies' `scores`. `start` is the SLD version's Z."""
    expansion, fit, shape = space.expansion(f), space.fit(f), (len(f), len(space.sizes))
    size = -float(np.vdot(expansion, space.divergence(start)))

    def by_node(matrices: Array) -> Array:
        return np.moveaxis(matrices, 0, -1).reshape(*shape, *shape, -1)

    def flux_value(Z: Array) -> float:
        d = space.divergence(Z)
        return -float(np.vdot(d, d + 2 * expansion))

    def flux_step(Z: Array, nodes: _AtNodes) -> _Newton:
        gradient = -(expansion + space.divergence(Z))[:, None] * space.diverges
        gradient -= space.flux_adjoint(_times(nodes.Q, space.flux(Z)))
        return _Newton(gradient, space.solve_flux(by_node(nodes.curvature), gradient), Z)

    def free_value(Z: Array) -> float:
        """The least |m - f|^2 + 2 <Z, Dm> over the trial functions, up to a constant."""
        pull = space.slopes_adjoint(Z)
        return float(np.vdot(pull, 2 * fit - pull))

    def free_step(Z: Array, nodes: _AtNodes) -> _Newton:
        inverse, wanted_slopes = np.linalg.inv(nodes.curvature), _times(nodes.Q, Z)
        m = space.solve_mean(by_node(inverse), fit - space.slopes_adjoint(Z - _times(inverse, wanted_slopes)))
        gradient = space.slopes(fit - space.slopes_adjoint(Z)) - wanted_slopes
        return _Newton(gradient, _times(inverse, space.slopes(m) - wanted_slopes), m)

    def cost(m: Array) -> float:
        return float(((space.mean(m) - f) ** 2).sum()) + slope_cost(space.slopes(m), scores, tol)

    path = _Path(scores, space.grid.weights, size, tol)
    *_, Z = start, *path.trials(start, space.flux, flux_value, flux_step)
    # Beside pure states rounding can spoil the last steps, so the best of the last few is kept.
    means = [fit, *path.trials(space.flux(start), np.asarray, free_value, free_step)]
    return Z, min(means[-4:], key=cost)


def flux_cost(Z: Array, scores: Scores, weights: Array, mu: float) -> float:
    """An upper value of E q(Z) for the field `Z`, which is above it by about K mu."""
    return float(weights @ _best_at_nodes(Z, scores, weights, mu, None).q)


def slope_cost(slopes: Array, scores: Scores, tol: float) -> float:
    """An upper value of E h(Dm), for the field of `slopes`."""
    return float(scores.holevo_costs(np.moveaxis(slopes, -1, 0), _LAST_BARRIER_SHARE * tol)[1].sum())


class _Path(NamedTuple):
    """For a bound of about this `size`, on nodes with these `scores` and `weights`."""

    scores: Scores
    weights: Array
    size: float
    tol: float

    def trials(
        self,
        y: Array,
        field: Callable[[Array], Array],
        value: Callable[[Array], float],
        newton: Callable[[Array, _AtNodes], _Newton],
    ) -> Iterator[Array]:
        """Maximise value(y) - E[q + barrier], where y gives the `field` Z. Each centred point yields its trial."""

        def merit(y: Array, nodes: _AtNodes) -> float:
            return value(y) - float(self.weights @ (nodes.q + nodes.barrier))

        mu = _FIRST_BARRIER * self.size
        nodes = _best_at_nodes(field(y), self.scores, self.weights, mu, None)
        for steps_left in reversed(range(_MOST_STEPS)):
            try:
                gradient, step, trial = newton(y, nodes)
            except np.linalg.LinAlgError:
                return  # Rounding has ended the progress.
            promise, before = float(np.vdot(step, gradient)), merit(y, nodes)
            is_centred = promise < _CENTRED * mu
            if is_centred or not steps_left:
                yield trial
            if is_centred and mu < _LAST_BARRIER_SHARE * self.tol * self.size:
                return
            # Where q is nearly flat, a Newton step can be far longer than the field itself.
            longest = min(1.0, float(np.linalg.norm(y) / np.linalg.norm(step))) if step.any() else 1.0
            for length in longest * 0.5 ** np.arange(_HALVINGS):
                moved = _best_at_nodes(field(y + length * step), self.scores, self.weights, mu, nodes.b)
                if merit(y + length * step, moved) > before + _SUFFICIENT_GAIN * length * promise:
                    y, nodes = y + length * step, moved
                    break
            else:
                if not is_centred:  # Rounding has ended the progress.
                    yield trial
                    return
            if is_centred:
                mu /= _BARRIER_FALL
                nodes = _best_at_nodes(field(y), self.scores, self.weights, mu, nodes.b)


def _best_at_nodes(field: Array, scores: Scores, weights: Array, mu: float, start: Array | None) -> _AtNodes:
    """Minimise q + barrier over H at each node, by damped Newton steps from the coordinates `start` or from 0."""
    Z = np.moveaxis(field / np.sqrt(weights), -1, 0)
    V, t, count = scores.amplitudes, scores.purities, Z.shape[1]
    forces = (Z @ V).mT
    b = np.zeros((len(Z), count * (count - 1) // 2)) if start is None else start.copy()
    moving = np.arange(len(Z))
    for _ in range(_MOST_NODE_STEPS):
        at = _derivatives(b[moving], forces[moving], t[moving], mu)
        step = -np.linalg.solve(at.hessian, at.gradient[..., None])[..., 0]
        # These are the shares by which the step changes the eigenvalues of 1 + H.
        changes = np.linalg.eigvalsh(np.einsum("na,nakl->nkl", step, at.edges))
        b[moving] += step / np.maximum(-changes[:, :1] / _BOUNDARY_FRACTION, 1)
        matters = -np.vecdot(step, at.gradient) * weights[moving] > _SETTLED**2 * mu / len(weights)
        is_pinned = at.values[:, 0] <= _LEAST_SLACK - 1
        if not (
            moving := moving[(np.abs(changes).max(1) > _SETTLED) & matters & ~(is_pinned & (changes[:, 0] < -1))]
        ).size:
            break

    at = _derivatives(b, forces, t, mu)
    # For each eigenvalue of H, the information in the weights 1 / (1 + t beta).
    informations = (V.conj()[:, None] * at.resolvents.mT[:, :, None]) @ V.mT[:, None]
    Q = np.einsum("nke,neij,nle->nkilj", at.vectors, informations, at.vectors.conj(), optimize=True).real
    Q = Q.reshape(len(Z), Z[0].size, -1)
    # Up to a factor of -2, these are the mixed derivatives of q in b and Z.
    mixed = flatten((V.conj()[:, None] @ (at.pushed * at.resolvents[:, None]) @ at.vectors.mT[:, None]).real.mT)
    curvature = (1 + _LEAST_CURVATURE) * Q - 2 * mixed.mT @ np.linalg.solve(at.hessian, mixed)
    q = (np.abs(at.x) ** 2 / at.resolvents).sum((1, 2))
    return _AtNodes(b, q, -mu * np.log1p(at.values).sum(1), Q, curvature)


def _derivatives(b: Array, forces: Array, purities: Array, mu: float) -> _Derivatives:
    """At the H with coordinates `b`, for the `forces` Z V_m (., M, K).

    dq/db_a = -sum_m x_m^H (t_m E_a x_m), and its Hessian is 2 Re sum_m (t_m E_a x_m)^H (1 + t_m H)^-1 (t_m E_b x_m).
    """
    count = forces.shape[2]
    units = np.eye(count**2).reshape((count,) * 4)[np.triu_indices(count, 1)]
    E = 1j * (units - units.mT)
    values, vectors = np.linalg.eigh(np.tensordot(b, E, 1))
    values = np.clip(values, _LEAST_SLACK - 1, 1 - _LEAST_SLACK)
    resolvents = 1 / (1 + purities[..., None] * values[:, None])
    x = forces @ vectors.conj() * resolvents
    turned = adjoint(vectors)[:, None] @ E @ vectors[:, None]
    pushed = purities[:, None, :, None] * (x[:, None] @ turned.mT)
    roots = np.sqrt(1 + values)
    edges = turned / (roots[:, None, :, None] * roots[:, None, None])

    gradient = -(pushed * x.conj()[:, None]).real.sum((2, 3)) - mu * np.trace(edges, axis1=2, axis2=3).real
    own, barrier = flatten(pushed * np.sqrt(resolvents)[:, None]), flatten(edges)
    hessian = (2 * own @ adjoint(own) + mu * barrier @ adjoint(barrier)).real
    return _Derivatives(values, vectors, resolvents, x, pushed, edges, gradient, hessian)


def _times(matrices: Array, field: Array) -> Array:
    """Of `matrices` (N, K p, K p) and a `field` (K, p, N), node by node."""
    return np.einsum("nab,bn->an", matrices, field.reshape(matrices.shape[1], -1)).reshape(field.shape)
