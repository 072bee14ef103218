import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from holevo_sdp.solvers.holevo import structured
from holevo_sdp.solvers.holevo.certificate import Dual, HolevoProblem, certify, dual_value, primal_point
from tests import states


@given(st.integers(0, 2**32), st.integers(2, 5), st.sampled_from([1e-6, 1e-2, 1]))
def test_no_point_however_poor_escapes_the_bracket(seed, count, spoil):
    rng = np.random.default_rng(seed)
    amplitudes = np.linalg.qr(rng.normal(size=(12, 5))).Q.T.copy().view(complex)
    target = rng.normal(size=(1, count, 5))
    problem = HolevoProblem(amplitudes[None], rng.choice([0, 0.3, 0.9, 1], (1, 6)), target / np.linalg.norm(target))
    best = structured.solve(problem, 1e-8)

    primal = primal_point(problem, best.observables + spoil * states.gaussian(rng, 1, count, 6))
    turn = rng.normal(size=(1, count, count))
    dual = Dual.nearest(primal.commutators / spoil + turn - turn.mT, 1e-9)
    lower, _ = dual_value(problem, dual, dual.resolvents(problem.purities), rng.normal(size=target.shape))
    certificate = certify(problem, dual)
    assert max(lower, certificate.lower) <= best.upper * (1 + 1e-12)
    assert min(primal.value, certificate.primal.value) >= best.lower * (1 - 1e-12)
