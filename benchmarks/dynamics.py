"""Drives, sequences, symmetric qubits and built states, each from raw operators through to the Holevo bound."""

import math
import multiprocessing
import resource

import numpy as np
import qutip
import scipy.linalg
import scipy.sparse.linalg
from qutip import piqs

import holevo_sdp as hs
from benchmarks.measure import duration, show, timed, versus
from holevo_sdp.examples.sensors import ising_operators
from tests import states
from tests.channels.references import LOWERING, X, Z, six_poles

ACCURACY, STEP = 1e-6, 1e-4
FIELD = np.array([0.1, 0.2, 0.3])


def central_differences(solve, point):
    """The state and its derivatives, from seven solves for three parameters."""
    slopes = [(solve(point + STEP * unit) - solve(point - STEP * unit)) / (2 * STEP) for unit in np.eye(len(point))]
    return solve(point), slopes


def wave(t):
    return math.cos(4.5 * t)


def driven_system(kind, n):
    """What multiplies the frequency and the drive, the rest of H, the jump, and the probe."""
    if kind == "Kerr cavity":
        a = qutip.destroy(n)
        return a.dag() * a, a + a.dag(), 0.02 * a.dag() ** 2 * a**2, a, qutip.basis(n)
    coupling, field = (qutip.Qobj(part) for part in ising_operators(int(math.log2(n))))
    raising = qutip.Qobj(sum(scipy.sparse.csr_array(on) for on in on_each_spin(LOWERING.T, n)))
    hadamard = scipy.linalg.hadamard(n) / n**0.5
    along_z = qutip.Qobj(np.diag(np.diag(hadamard @ coupling.full() @ hadamard).round())).to("csr")
    return field / 2, raising + raising.dag(), 0.3 * along_z, raising, qutip.basis(n)


def on_each_spin(operator, n):
    return [np.kron(np.kron(np.eye(2**k), operator), np.eye(n // 2 ** (k + 1))) for k in range(int(math.log2(n)))]


def driven(kind, n):
    """mesolve gets the tolerance 1e-10 if its bound is then right to `ACCURACY`, and else 1e-12."""
    (frequency, drive, rest, jump, probe), point, time = driven_system(kind, n), np.array([5, 0.8, 0.09]), 6

    def ours():
        h = [point[0] * frequency + rest, [point[1] * drive, wave]]
        channel = hs.Channel.from_lindblad(
            h, [frequency, [drive, wave], 0], time, [jump], rates=point[2], drates=[0, 0, 1]
        )
        return hs.holevo_bound(channel(probe))

    def theirs(tolerance):
        def solve(at):
            h, options = [at[0] * frequency + rest, [at[1] * drive, wave]], {"rtol": tolerance, "atol": tolerance / 100}
            result = qutip.mesolve(
                h, probe, [0, time], c_ops=[at[2] ** 0.5 * jump], options=options | {"nsteps": 10**7}
            )
            return result.final_state.full()

        return hs.holevo_bound(hs.Model(*central_differences(solve, point))).value

    own = timed(ours, budget=1)
    for tolerance in (1e-10, 1e-12):
        peer = timed(theirs, tolerance, budget=1)
        error = max(1 - peer.result / own.result.lower, peer.result / own.result.upper - 1, 0)
        if error < ACCURACY:
            break
    row = versus(f"{kind}, n = {n}", own.seconds, f"mesolve, rtol {tolerance:g}", peer.seconds)
    return row | {"our gap": f"{own.result.gap:.0e}", "it is outside by": f"{error:.0e}"}


def sequence(count):
    wait = hs.Channel.from_lindblad(0.3 * Z, {"field": Z}, 0.01, [Z], rates=[0.05], drates={"rate": [1]})
    pulse = hs.Channel.from_lindblad(X, {"drive": X}, 0.2)
    return hs.holevo_bound(((wait @ pulse) ** count)([0.6, 0.8j]))


def many_times(kind, n):
    rng, times = np.random.default_rng(n), np.linspace(0.01, 10, 1000)
    (h, *dh), probe = states.hermitian(rng, 4, n, n) / n**0.5, states.ket(rng, n, 1)[0]
    lowering = np.diag(np.sqrt(np.arange(1, n)), 1)
    jumps = [] if kind == "unitary" else [0.3 * lowering]
    if kind != "unitary":
        number = lowering.T @ lowering
        h, dh = 0.5 * number + lowering + lowering.T, [number, lowering + lowering.T, 1j * (lowering - lowering.T)]
        h, probe = ([h, [dh[1], wave]] if kind == "driven" else h), np.eye(n)[1]

    def ours(time):
        return hs.holevo_bound(hs.Channel.from_lindblad(h, dh, time, jumps)(probe))

    if kind == "unitary":
        kets = np.array([states.ket(rng, n, 3)[0] for _ in times])
        slopes = states.gaussian(rng, len(times), 3, n)
        slopes -= np.vecdot(kets[:, None], slopes)[..., None] * kets[:, None]
        own = timed(lambda: hs.holevo_bound(hs.Model.from_ket(kets, slopes))).seconds
    else:
        model = hs.Channel.from_lindblad(h, dh, times, jumps)(probe)
        own = timed(lambda rho, drho: hs.holevo_bound(hs.Model(rho, drho)), model.rho, model.drho).seconds
    allowed = 3 * timed(ours, times[-1]).seconds + own
    return versus(f"1,000 times, {kind}, n = {n}", timed(ours, times).seconds, "3 x the longest + the models", allowed)


def symmetric(qubits):
    h = np.tensordot(FIELD, states.PAULI / 2, 1)
    qubit = hs.Channel.from_lindblad(h, states.PAULI / 2, 1, [Z, LOWERING], rates=[0.05, 0.1])
    return hs.holevo_bound(qubit.parallel(qubits, symmetric=True)(six_poles(qubits)))


def by_piqs(qubits):
    """The seven solves alone, without the bound. The dissipator is built once."""
    spin, noise = piqs.jspin(qubits), piqs.Dicke(qubits, emission=0.1, dephasing=0.2).liouvillian()
    start = qutip.ket2dm(qutip.Qobj(np.pad(six_poles(qubits), (0, spin[0].shape[0] - qubits - 1))))

    def solve(field):
        generator = noise + qutip.liouvillian(sum(b * j for b, j in zip(field, spin, strict=True)))
        return qutip.mesolve(generator, start, [0, 1], options={"rtol": 1e-10, "atol": 1e-12}).final_state

    return central_differences(solve, FIELD)


def in_a_fresh_process(qubits):
    timing = timed(symmetric, qubits)
    return timing.seconds, timing.result.gap, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def symmetric_rows():
    peer = timed(by_piqs, 40).seconds
    for qubits in (40, 100):
        own = timed(symmetric, qubits, budget=1)
        row = versus(f"{qubits} symmetric qubits", own.seconds, "seven piqs solves at 40", peer)
        yield row | {"our gap": f"{own.result.gap:.0e}"}
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        seconds, gap, gigabytes = pool.apply(in_a_fresh_process, (200,))
    yield {"case": "200 symmetric qubits", "ours": f"{duration(seconds)}, {gigabytes:.1f} GB", "our gap": f"{gap:.0e}"}


def ground_state(spins):
    coupling, field = ising_operators(spins)
    h = -coupling - field
    own = timed(lambda: hs.holevo_bound(hs.Model.ground_state(h, -field)))
    row = versus(
        f"ground state of {spins} spins",
        own.seconds,
        "one eigsh",
        timed(scipy.sparse.linalg.eigsh, h, 1, which="SA").seconds,
    )
    return row | {"our gap": f"{own.result.gap:.0e}"}


def thermal(n):
    h, *dh = states.hermitian(np.random.default_rng(0), 3, n, n) / n**0.5

    def floor():
        vectors = np.linalg.eigh(h)[1]
        return vectors.conj().T @ dh @ vectors

    own = timed(lambda: hs.holevo_bound(hs.Model.thermal(h, dh, 0.3)), budget=5)
    row = versus(f"thermal state, n = {n}", own.seconds, "eigh and rotations", timed(floor, budget=5).seconds)
    return row | {"our gap": f"{own.result.gap:.0e}"}


def steady(n):
    a = qutip.destroy(n)
    h = 0.5 * a.dag() * a + 0.1 * a.dag() ** 2 * a**2 + a + a.dag()
    own = timed(lambda: hs.holevo_bound(hs.examples.driven_cavity.at(cutoff=n)))
    row = versus(
        f"steady state of a cavity, n = {n}", own.seconds, "one steadystate", timed(qutip.steadystate, h, [a]).seconds
    )
    return row | {"our gap": f"{own.result.gap:.0e}"}


def run():
    show(
        "Driven systems",
        (
            driven(kind, n)
            for kind, n in [
                ("Kerr cavity", 2),
                ("Kerr cavity", 16),
                ("spin ring", 16),
                ("Kerr cavity", 128),
                ("spin ring", 128),
            ]
        ),
    )
    rows = [versus("1,000 pulses and waits", timed(sequence, 1000).seconds, "one of each", timed(sequence, 1).seconds)]
    sizes = {"unitary": (2, 32, 256), "Lindblad": (2, 11, 40), "driven": (2, 11)}
    show("Sequences and times", rows + [many_times(kind, n) for kind in sizes for n in sizes[kind]])
    show("Symmetric qubits and built states", [*symmetric_rows(), ground_state(20), thermal(1024), steady(100)])
