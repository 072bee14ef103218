"""Seeded models in 100-digit arithmetic with their true bounds, and the same models as a user would give them.

Each `Truth` holds a function that builds the package's model from doubles. The bounds share no code with the package.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

import holevo_sdp as hs

DIGITS = 100


class Truth(NamedTuple):
    """`bounds` maps names to true values for the parameters of `interest`.

    It `is_tame` if no level is below 1e-3. A dependence `may_vanish` if it is below the rounding of the arrays.
    No method can then tell the model from one whose bound is infinite.
    """

    label: str
    model: Callable[[], Any]
    interest: list[int]
    bounds: dict[str, float]
    is_tame: bool = False
    may_vanish: bool = False

    def is_held_by(self, name, bound):
        return bound.lower <= self.bounds[name] <= bound.upper or (self.may_vanish and bound.lower == np.inf)


def rounded(matrix):
    return np.array(matrix.tolist(), complex)


def slopes_of(function, point):
    """Central differences, which are exact to 60 digits."""
    step, slopes = mp.mpf(10) ** -35, []
    for index in range(len(point)):
        above, below = (function(*(x + sign * step * (k == index) for k, x in enumerate(point))) for sign in (1, -1))
        slopes.append((above - below) / (2 * step))
    return slopes


def cost(information, interest):
    scales = mp.diag([1 / mp.sqrt(abs(information[j, j])) for j in range(information.rows)])
    inverse = scales * (scales * information * scales) ** -1 * scales
    return mp.matrix([[inverse[j, k] for k in interest] for j in interest])


def trace(matrix):
    return mp.re(sum(matrix[a, a] for a in range(matrix.rows)))


def quantum_bounds(rho, drho, interest, visible=1e-12):
    """SLD; RLD if all levels are `visible`, since it jumps at 0; and closed forms for a qubit."""
    levels, basis = mp.eighe(rho)
    entries, size = [basis.H * slope * basis for slope in drho], rho.rows
    pairs = [(a, b) for a in range(size) for b in range(size) if levels[a] + levels[b] > 1e-70]

    def information(weight):
        return mp.matrix([[sum(d[a, b] * e[b, a] * weight(a, b) for a, b in pairs) for e in entries] for d in entries])

    sld = cost(information(lambda a, b: 2 / (levels[a] + levels[b])).apply(mp.re), interest)
    bounds = {"sld": trace(sld)}
    if min(levels) > visible:
        rld = cost(information(lambda a, b: 1 / levels[a]), interest)
        bounds["rld"] = trace(rld) + sum(map(abs, mp.eighe(1j * rld.apply(mp.im))[0]))
    if size == 2:
        bounds["nagaoka_hayashi"] = bounds["gill_massar"] = sum(mp.sqrt(abs(x)) for x in mp.eigsy(sld)[0]) ** 2
        if len(drho) == 3 and "rld" in bounds:
            bounds["holevo"] = bounds["rld"]
    return {name: float(value) for name, value in bounds.items()}


def classical_bounds(p, dp, interest):
    information = mp.matrix(
        [[sum(x * y / chance for x, y, chance in zip(d, e, p, strict=True)) for e in dp] for d in dp]
    )
    return dict.fromkeys(["sld", "holevo"], float(trace(cost(information, interest))))


def some_of(rng, count):
    return sorted(rng.permutation(count)[: rng.integers(1, count + 1)].tolist())


def spectrum(rng, size, rank):
    levels = [mp.mpf(10) ** -x for x in rng.choice([1, 3, 8, 16, 30]) * rng.random(rank) * (np.arange(rank) > 0)]
    return [level / sum(levels) for level in levels] + [mp.mpf(0)] * (size - rank)


def hermitian(rng, size):
    matrix = rng.normal(size=(size, size)) + 1j * rng.normal(size=(size, size))
    return mp.matrix((matrix + matrix.conj().T).tolist())


def arrays(rng):
    """Any rank and units, in a basis that shows the faint levels as small entries or in one that hides them."""
    size = int(rng.integers(2, 6))
    rank = int(rng.integers(1, size + 1))
    levels, is_graded = spectrum(rng, size, rank), rng.random() < 0.5
    # On a level that rounding hides, a slope of the size of its root looks exactly like a finite difference's residue.
    is_visible = min(levels[:rank]) > 1e-13 or (is_graded and rank == size)
    damping = rng.choice([0, 0.5, 1] if is_visible else [0, 1])
    count = int(rng.integers(1, min(4, 2 * size * rank - rank**2 - 1) + 1))
    generator = hermitian(rng, size)
    for a, b in np.ndindex(size, size):
        low, high = sorted([levels[a], levels[b]])
        generator[a, b] *= (mp.sqrt(low / high) / 4 if high else 0) if is_graded else 1
    basis = mp.matrix(np.eye(size)[rng.permutation(size)].tolist()) * mp.expm(1j * generator)
    drho = []
    for _ in range(count):
        slope = hermitian(rng, size)
        for a, b in np.ndindex(size, size):
            slope[a, b] *= (levels[a] + levels[b]) ** damping if levels[a] + levels[b] else 0
        drho.append(basis * (slope - trace(slope) * mp.diag(levels)) * basis.H * 10 ** rng.uniform(-6, 6))
    rho, interest = basis * mp.diag(levels) * basis.H, some_of(rng, count)
    model = partial(hs.Model, rounded(rho), list(map(rounded, drho)))
    label = "graded arrays" if is_graded else "rotated arrays"
    return Truth(
        label,
        model,
        interest,
        quantum_bounds(rho, drho, interest, 1e-70 if is_graded else 1e-12),
        min(levels[:rank]) > 1e-3,
        damping == 1 and min(levels[:rank]) < (1e-28 if is_graded else 1e-14),
    )


def probabilities(rng):
    size = int(rng.integers(2, 9))
    p, count, damping = spectrum(rng, size, size), int(rng.integers(1, min(size, 5))), rng.choice([0, 0.5, 1])
    dp = []
    for unit in (10 ** rng.uniform(-6, 6, count)).tolist():
        slope = mp.matrix([rng.normal() * chance**damping for chance in p])
        dp.append(unit * (slope - sum(slope) * mp.matrix(p)))
    interest = some_of(rng, count)
    model = partial(hs.Model.from_probabilities, np.array(p, float), [rounded(slope).real[:, 0] for slope in dp])
    return Truth("probabilities", model, interest, classical_bounds(p, dp, interest), min(p) > 1e-3)


def thermal_levels(energies, shifts, m, temperature, field):
    weights = [m.exp(-(energy + field * shift) / temperature) for energy, shift in zip(energies, shifts, strict=True)]
    return [weight / sum(weights) for weight in weights]


def image(pixels, m, separation, centroid, share):
    first, second = centroid - (1 - share) * separation, centroid + share * separation
    light = [share * m.exp(-((x - first) ** 2) / 2) + (1 - share) * m.exp(-((x - second) ** 2) / 2) for x in pixels]
    total = sum(light)
    return [part / total for part in light]


def classical_family(rng):
    """Thermal levels in a field, or the image of two sources."""
    if rng.random() < 0.7:
        size = rng.integers(3, 6)
        energies = [0, *np.sort(rng.uniform(0.5, 3, size - 1)).tolist()]
        function = partial(thermal_levels, energies, rng.normal(size=size).tolist())
        label, point = "thermal probabilities", {"temperature": 10 ** rng.uniform(-1.5, 0.5), "field": 0.0}
    else:
        label, function = "image", partial(image, np.linspace(-8, 8, 33).tolist())
        point = {"separation": 10 ** rng.uniform(-5, 0), "centroid": rng.normal(), "share": rng.uniform(0.05, 0.45)}
    exact, interest = [mp.mpf(value) for value in point.values()], some_of(rng, len(point))
    dp = slopes_of(lambda *x: mp.matrix(function(mp, *x)), exact)
    family = hs.Family.classical(lambda **x: function(math, **x), point)
    return Truth(label, family.at, interest, classical_bounds(function(mp, *exact), dp, interest))


def thermal_qubit(tilt, m, temperature, angle):
    length = m.tanh(1 / (2 * temperature))
    x, z = length * m.sin(angle + tilt), length * m.cos(angle + tilt)
    return [[(1 + z) / 2, x / 2], [x / 2, (1 - z) / 2]]


def decayed_qubit(time, polar, m, rate, phase):
    left = m.exp(-rate * time)
    excited, coherence = (
        left * m.sin(polar / 2) ** 2,
        m.sqrt(left) * m.sin(polar) / 2 * (m.cos(phase) + 1j * m.sin(phase)),
    )
    return [[1 - excited, coherence], [coherence.conjugate(), excited]]


def quantum_family(rng):
    """A thermal qubit in a tilted field, or one that has decayed."""
    if rng.random() < 0.5:
        label, function = "tilted thermal qubit", partial(thermal_qubit, rng.uniform(0.1, 1.4))
        point = {"temperature": 10 ** rng.uniform(-1.7, 0.5), "angle": 0.0}
    else:
        label, function = "decayed qubit", partial(decayed_qubit, 10 ** rng.uniform(-1, 1.8), rng.uniform(0.3, 2.8))
        point = {"rate": 1.0, "phase": rng.normal()}
    exact, interest = [mp.mpf(value) for value in point.values()], some_of(rng, 2)
    drho = slopes_of(lambda *x: mp.matrix(function(mp, *x)), exact)
    family = hs.Family(lambda **x: function(math, **x), point)
    return Truth(label, family.at, interest, quantum_bounds(mp.matrix(function(mp, *exact)), drho, interest))


def channel(rng):
    """A ladder that precesses and decays or dephases, for up to 50 lifetimes or 1e8 periods."""
    size, time = int(rng.choice([2, 2, 3])), 10 ** rng.uniform(-2, 1.7)
    number, ladder = np.diag(np.arange(size)), np.diag(np.sqrt(np.arange(1, size)), 1)
    jump = [ladder, number][rng.integers(2)]
    h = 10 ** rng.choice([0, 0, 2, 7]) * number + rng.choice([0, 0.7]) * (ladder + ladder.T)
    ket = rng.normal(size=size) + 1j * rng.normal(size=size)
    ket /= np.linalg.norm(ket)
    one, exact_jump, exact_ket = mp.eye(size), mp.matrix(jump.tolist()), mp.matrix(ket.tolist())

    def between(left, right):
        pairs = list(np.ndindex(size, size))
        return mp.matrix([[left[a, c] * right[d, b] for c, d in pairs] for a, b in pairs])

    def state(detuning, rate):
        drift = (
            -1j * (mp.matrix(h.tolist()) + detuning * mp.matrix(number.tolist())) - rate / 2 * exact_jump.H * exact_jump
        )
        generator = between(drift, one) + between(one, drift.H) + rate * between(exact_jump, exact_jump.H)
        flat = mp.expm(time * generator) * mp.matrix([x * y.conjugate() for x in exact_ket for y in exact_ket])
        return mp.matrix(np.reshape(list(flat), (size, size)).tolist()) / mp.norm(exact_ket) ** 2

    point, interest = [mp.mpf(0), mp.mpf(1)], some_of(rng, 2)
    process = hs.Channel.from_lindblad(h, [number, 0], time, [jump], rates=[1], drates=[[0], [1]])
    return Truth(
        "channel",
        partial(process, ket),
        interest,
        quantum_bounds(state(*point), slopes_of(state, point), interest, 1e-13 * time * (1 + h.max())),
    )


def squeezed_covariance(m, squeezing, angle, temperature):
    variance, (c, s) = 1 / m.tanh(1 / (2 * temperature)) / 2, (m.cos(angle), m.sin(angle))
    narrow, wide = variance * m.exp(-2 * squeezing), variance * m.exp(2 * squeezing)
    return [
        [c * c * narrow + s * s * wide, c * s * (narrow - wide)],
        [c * s * (narrow - wide), s * s * narrow + c * c * wide],
    ]


def gaussian(rng):
    """A squeezed thermal mode, as arrays or as a family. Its three parameters are orthogonal."""
    point = {
        "squeezing": rng.uniform(0.1, 6),
        "angle": rng.choice([0, rng.normal()]),
        "temperature": 10 ** rng.uniform(-1.7, 1),
    }
    exact, interest = [mp.mpf(float(value)) for value in point.values()], some_of(rng, 3)
    squeezing, _, temperature = exact
    purity = mp.tanh(1 / (2 * temperature))
    variances = [(1 + purity**2) / 4, (1 + purity**2) / (4 * mp.sinh(2 * squeezing) ** 2)]
    variances.append(4 * temperature**4 * mp.sinh(1 / (2 * temperature)) ** 2)
    bounds = {"sld": float(sum(variances[index] for index in interest))}
    if rng.random() < 0.5:
        family = hs.Family.gaussian(lambda **x: ([0, 0], squeezed_covariance(math, **x)), point)
        return Truth("Gaussian family", family.at, interest, bounds)
    dcov = [rounded(slope).real for slope in slopes_of(lambda *x: mp.matrix(squeezed_covariance(mp, *x)), exact)]
    cov = np.array(squeezed_covariance(mp, *exact), float)
    return Truth("Gaussian arrays", partial(hs.GaussianModel, cov, dcov=dcov), interest, bounds)


KINDS = [arrays, probabilities, arrays, classical_family, quantum_family, arrays, gaussian, channel]


def true_model(seed):
    with mp.workdps(DIGITS):
        return KINDS[seed % len(KINDS)](np.random.default_rng(seed))
