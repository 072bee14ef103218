"""The Holevo bound."""

import numpy as np
import scipy.sparse

import holevo_sdp as hs
from benchmarks import peer
from benchmarks.measure import duration, peak_bytes, show, timed, total, versus
from tests import states

SOLVERS = ("auto", "clarabel", "scs")
MODELS = {
    "full rank": lambda rng, n: states.wishart(rng, n, 3),
    "rank 2": lambda rng, n: states.from_factor(*states.factor(rng, n, 2, 3)),
    "spectrum to 1e-10": lambda rng, n: states.with_spectrum(rng, np.geomspace(1, 1e-10, n), 3, damping=0.5),
}


def ours(rho, drho, **options):
    return hs.holevo_bound(hs.Model(rho, drho), **options)


def theirs(rho, drho):
    return peer.holevo(rho, drho, np.eye(len(drho)))


def sample(kind, dimension, count=5):
    rng = np.random.default_rng(dimension)
    return [with_unit_derivatives(*MODELS[kind](rng, dimension)) for _ in range(count)]


def with_unit_derivatives(rho, drho):
    """The peer's accuracy and time depend on the units of the parameters. In these it is most accurate."""
    return rho, drho / np.linalg.norm(drho, axis=(1, 2), keepdims=True)


def routes(ours, theirs, dimensions, solvers=lambda _: SOLVERS, kinds=MODELS):
    """Each route's mean time, and its worst relative distance from the far end of the default route's bracket."""
    for kind in kinds:
        for dimension in dimensions:
            cases = sample(kind, dimension)
            timings = {solver: total(ours, cases, solver=solver) for solver in solvers(dimension)}
            timings["peer"] = total(theirs, cases)
            ends = np.array([[bound.lower, bound.upper] for bound in timings["auto"].result]).T
            row = {"model": kind, "n": dimension}
            for name, (seconds, results) in timings.items():
                error = np.abs(np.array([float(result) for result in results]) / ends - 1).max()
                row[name] = f"{duration(seconds)}, {error:.0e}"
            yield row | {"peer / auto": f"{timings['peer'].seconds / timings['auto'].seconds:,.0f}"}


def diagonalise(rho, drho):
    basis = np.linalg.eigh(rho).eigenvectors
    return basis.conj().T @ drho @ basis


def large_cases():
    rng = np.random.default_rng(0)
    large = states.wishart(rng, 1024, 3)
    floor = timed(diagonalise, *large, budget=4).seconds
    yield versus("n = 1024", timed(ours, *large, budget=5).seconds, "eigh and rotation", floor)

    batch = states.wishart(rng, 2, 2, (10_000,))
    points = list(zip(*batch, strict=True))[:10]
    yield versus(
        "10,000 qubits, p = 2, per point", timed(ours, *batch).seconds / 10_000, "peer", total(theirs, points)[0]
    )

    wide = states.wishart(rng, 8, 50)
    yield versus("n = 8, p = 50", timed(ours, *wide).seconds, "peer", timed(theirs, *wide).seconds)

    rhos, drhos = states.spin_blocks((0.3, 0.4, 0.5), 100)
    rho, *drho = (scipy.sparse.block_diag(blocks, format="csr") for blocks in (rhos, *zip(*drhos, strict=True)))
    floor = timed(lambda: list(map(diagonalise, rhos, drhos)), budget=1).seconds
    case = f"spin blocks of 100 qubits, as one sparse matrix ({peak_bytes(ours, rho, drho) / 1e6:.0f} MB)"
    yield versus(case, timed(ours, rho, drho, budget=2).seconds, "eigh and rotation of each block", floor)

    def of_ket(psi, dpsi):
        return hs.holevo_bound(hs.Model.from_ket(psi, dpsi))

    ket = states.ket(rng, 2**20, 3)
    jet = np.vstack(ket)
    case = f"ket, n = 2^20 (memory {peak_bytes(of_ket, *ket) / jet.nbytes:.1f}x the input)"
    yield versus(case, timed(of_ket, *ket).seconds, "Gram matrix", timed(lambda: jet.conj() @ jet.T).seconds)


def run():
    show("Holevo bound: time and error by route", routes(ours, theirs, (2, 8, 16)))
    show("Holevo bound: large inputs", large_cases())
