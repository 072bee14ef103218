"""The bounds over a prior of several parameters. The peer gets its states and derivatives on a grid beforehand."""

from functools import reduce

import numpy as np
from scipy import stats

import holevo_sdp as hs
from benchmarks import peer
from benchmarks.measure import duration, show, timed, versus
from holevo_sdp import bayes
from tests import priors, states

HALF_WIDTH = 0.4
BLOCH = hs.Family(lambda x, y, z: np.array([[1 + z, x - 1j * y], [x + 1j * y, 1 - z]]) / 2)


def two_phases(first, second, noise):
    ket, visibility = np.exp(3j * np.array([0, first, second])), np.exp(-0.5 - noise)
    return (visibility * np.outer(ket, ket.conj()) + (1 - visibility) * np.eye(3)) / 3


def nested(values, depth):
    """The peer takes lists down to each matrix."""
    return [nested(part, depth - 1) for part in values] if depth else values


def peer_input(family, marginal, count):
    """Its lines, the prior and its slopes, the states and their derivatives. It fails where the prior is 0."""
    line = np.linspace(-HALF_WIDTH, HALF_WIDTH, count) * (1 - 1e-9)
    density = marginal.pdf(line)
    slope = (marginal.pdf(line + 1e-8) - marginal.pdf(line - 1e-8)) / 2e-8
    slopes = [reduce(np.multiply.outer, np.where(np.arange(3)[:, None] == axis, slope, density)) for axis in range(3)]
    # The family is linear, so its derivatives are the same everywhere.
    origin, moves = family(0, 0, 0), np.array([family(*unit) - family(0, 0, 0) for unit in np.eye(3)])
    rho = origin + np.tensordot(np.stack(np.meshgrid(line, line, line, indexing="ij"), -1), moves, 1)
    drho = np.broadcast_to(moves, (count,) * 3 + moves.shape)
    prior = reduce(np.multiply.outer, [density] * 3)
    return [line] * 3, prior, nested(np.stack(slopes, -1), 4), nested(rho, 3), nested(drho, 4)


def row(case, ours, theirs, exact):
    errors = (f"{np.abs(np.asarray(timing.result) / exact - 1).max():.0e}" for timing in (ours, theirs))
    return versus(case, ours.seconds, "peer", theirs.seconds) | dict(zip(("error", "its error"), errors, strict=True))


def beside_the_peer():
    box, uniform = [(-HALF_WIDTH, HALF_WIDTH)] * 3, stats.uniform(-HALF_WIDTH, 2 * HALF_WIDTH)
    qutrit = hs.Family(two_phases)
    exact = bayes.personick_bound(qutrit, box, tol=1e-10).value
    # The peer gets the coarsest grid on which it is right to 1e-6.
    for count in range(5, 61, 4):
        line = np.linspace(-HALF_WIDTH, HALF_WIDTH, count)
        rho = [[[two_phases(x, y, z) for z in line] for y in line] for x in line]
        theirs = timed(peer.personick, [line] * 3, np.full((count,) * 3, (2 * HALF_WIDTH) ** -3), rho)
        if abs(theirs.result / exact - 1) <= 1e-6:
            break
    yield row(f"`BCB`, a qutrit, {count} nodes a side", timed(bayes.personick_bound, qutrit, box), theirs, exact)

    exact = bayes.averaged_cramer_rao(BLOCH, box, tol=1e-9).value
    ours, theirs = timed(bayes.averaged_cramer_rao, BLOCH, box), timed(peer.averaged, *peer_input(BLOCH, uniform, 11))
    yield row("`BQCRB`, a qubit, 11 nodes a side", ours, theirs, exact)

    bell = stats.beta(4, 4, -HALF_WIDTH, 2 * HALF_WIDTH)
    exact = bayes.van_trees_bound(BLOCH, [bell] * 3, tol=1e-9).value
    ours, theirs = timed(bayes.van_trees_bound, BLOCH, [bell] * 3), timed(peer.van_trees, *peer_input(BLOCH, bell, 31))
    yield row("`QVTB`, a qubit, 31 nodes a side", ours, theirs, exact)

    povm, counts = (np.eye(2) + np.concatenate([states.PAULI, -states.PAULI])) / 6, np.array([100, 70, 95, 66, 96, 73])
    outcomes = np.random.default_rng(0).permutation(np.repeat(np.arange(6), counts))
    lines, prior, _, rho, _ = peer_input(BLOCH, uniform, 21)
    x = np.linspace(-HALF_WIDTH, HALF_WIDTH, 200_001)[:, None]
    weights = (1 + x) ** counts[:3] * (1 - x) ** counts[3:]
    exact = np.trapezoid(x * weights, axis=0) / np.trapezoid(weights, axis=0)
    ours = timed(lambda: bayes.posterior(BLOCH, povm, box, counts).mean)
    theirs = timed(peer.posterior_mean, lines, prior, rho, outcomes, povm)
    yield row("`Bayes`, a qubit, 500 shots, 21 nodes a side", ours, theirs, exact)


def beyond_the_moments(dimension):
    """The local bound is that of the mean state, with the moments D_k as its derivatives."""
    rng = np.random.default_rng(dimension)
    family, box, _ = priors.random_family(rng, dimension, count=3, rank=dimension)
    points = rng.uniform(*np.transpose(box), (20, 3))
    rhos, samples = np.array([family(point) for point in points]), bayes.Samples(points)
    local = rhos.mean(0), np.tensordot(points - points.mean(0), rhos, (0, 0))
    moments, cells = timed(bayes.personick_bound, family, samples).seconds, {"n": dimension}
    pairs = {"Holevo": (bayes.holevo_bound, hs.holevo_bound)}
    pairs["Nagaoka-Hayashi"] = bayes.nagaoka_hayashi_bound, hs.nagaoka_hayashi_bound
    if dimension <= 8:
        pairs["least risk"] = bayes.least_risk, hs.most_informative_bound
    for name, (over_prior, at_point) in pairs.items():
        ours = timed(over_prior, family, samples).seconds
        theirs = timed(lambda bound=at_point: bound(hs.Model(*local))).seconds
        cells[name] = f"{duration(ours)}, {(ours - moments) / theirs:.2f}"
    return cells


def biased(name, family, prior, **options):
    few, many = (timed(bayes.optimal_biased_bound, family, prior, copies=n, **options) for n in (100, 10**6))
    cells = {"100 copies": few, "1e6 copies": many}
    cells = {label: f"{duration(seconds)}, {bound.gap:.0e}" for label, (seconds, bound) in cells.items()}
    return {"model": name} | cells | {"ratio": f"{many.seconds / few.seconds:.1f}"}


def run():
    show("Three parameters over a prior, beside the peer", beside_the_peer())
    show(
        "Bounds from the moments: time, and that beyond the moments over the local bound's",
        map(beyond_the_moments, (4, 8, 32)),
    )
    cube, (qutrit, box, _) = [(0, 0.5)] * 3, priors.random_family(np.random.default_rng(7), 3, count=2)
    rows = [
        biased("qubit, 2 parameters", priors.PLANE, priors.SQUARE),
        biased("random qutrit, 2 parameters", qutrit, box),
        biased("qubit, 3 parameters", BLOCH, cube),
        biased("qubit, 2 parameters, Holevo", priors.PLANE, priors.SQUARE, local="holevo"),
        biased("qubit, 2 of 3 parameters, Holevo", BLOCH, cube, local="holevo", interest=["x", "y"]),
    ]
    show("The optimal biased bound: time and bracket", rows)
