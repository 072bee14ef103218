"""From the physics to a model: functions, Lindblad dynamics and Gaussian states."""

import numpy as np
import qutip
import scipy.linalg

import holevo_sdp as hs
from benchmarks.measure import show, timed, versus
from tests import states

FIELD, RATE, TIMES = np.array([0.3, 0.4, 0.5]), 0.05, np.linspace(0.1, 5, 50)


def on_each(operator, qubits):
    return [qutip.expand_operator(operator, [2] * qubits, k).to("CSR") for k in range(qubits)]


def lindblad(qubits):
    spins = [sum(on_each(qutip.jmat(0.5, axis), qubits)) for axis in "xyz"]
    jumps, start = [RATE**0.5 * jump for jump in on_each(qutip.sigmaz(), qubits)], qutip.ghz_state(qubits)

    def model():
        return hs.Channel.from_lindblad(np.dot(FIELD, spins), spins, TIMES, jumps)(start)

    def by_differences(tolerance):
        options = {"atol": tolerance / 100, "rtol": tolerance}
        fields = FIELD + 1e-4 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
        runs = [qutip.mesolve(np.dot(b, spins), start, [0, *TIMES], c_ops=jumps, options=options) for b in fields]
        values = np.array([[state.full() for state in run.states[1:]] for run in runs])
        return (values[1:4] - values[4:]).swapaxes(0, 1) / 2e-4

    # The reference gets the loosest tolerance at which its derivatives are right to 1e-6.
    exact = model().drho
    for tolerance in 10.0 ** np.arange(-6, -13, -1):
        seconds, slopes = timed(by_differences, tolerance)
        if np.linalg.norm(slopes - exact) <= 1e-6 * np.linalg.norm(exact):
            break
    ours = timed(lambda: hs.holevo_bound(model()), budget=3).seconds
    case = f"{qubits} dephasing qubits, 50 times, to the Holevo bounds"
    return versus(case, ours, f"mesolve at rtol {tolerance:.0e}, states and differences only", seconds)


def gaussian(modes):
    rng = np.random.default_rng(modes)
    form, *dcov = states.hermitian(rng, 4, 2 * modes, 2 * modes).real / modes**0.5
    symplectic = scipy.linalg.expm(0.2 * np.kron(np.eye(modes), [[0, 1], [-1, 0]]) @ form)
    cov, dmean = symplectic * np.repeat(0.5 + rng.random(modes), 2) @ symplectic.T, rng.normal(size=(3, 2 * modes))
    ours = timed(lambda: hs.holevo_bound(hs.GaussianModel(cov, dmean, dcov))).seconds
    floor = timed(np.linalg.eigh, states.hermitian(rng, 2 * modes, 2 * modes)).seconds
    return versus(f"{modes} Gaussian modes, to the Holevo bound", ours, "one complex eigh", floor)


def family(qubits):
    calls = []

    def state(bx, by, bz):
        calls.append(bx)
        return hs.examples.magnetometry(bx, by, bz, qubits=qubits)

    hs.Family(state).at(*FIELD)
    count = len(calls)
    ours, own = timed(hs.Family(state).at, *FIELD).seconds, timed(state, *FIELD).seconds
    return versus(f"Family.at, n = {2**qubits}, p = 3", ours, f"its {count} calls of the function", count * own)


def run():
    show("Models", [lindblad(3), lindblad(7), gaussian(20), gaussian(200), family(1), family(8)])
