"""exp(t A) y at many times, for a linear map A that is known only by its action.

scipy's `expm_multiply` shares work only between evenly spaced times, and its ODE solvers need ten times the
products for this accuracy. One Krylov basis serves every time that it reaches.
"""

from collections.abc import Callable

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, norm, pieces, real_view
from holevo_sdp.errors import TooLargeError

MAX_RESTARTS = 10_000

# A space of up to this many real numbers may be spanned whole, and then any time is reached in one step.
_SMALL_SPACE = 800

# A new vector that is this small beside its image may show that the space is exhausted.
_EXHAUSTED = 1e-8

# A step beyond the basis's reach is shortened by this factor.
_SHORTER = 0.85

# No true solution grows by this factor in one step.
_RUNAWAY = 1e3

_BASIS_VECTORS = 80
_BASIS_NUMBERS = 2**27


def evolve(generator: Callable[[Array], Array], start: Array, times: Array) -> tuple[Array, Array]:
    """The complex arrays (T, *start.shape) at `times` >= 0 in any order, and their relative errors (T,)."""
    vector = real_view(start.astype(complex).ravel())
    results, errors = np.empty((len(times), len(vector))), np.zeros(len(times))
    results[times == 0] = vector

    def act(real: Array) -> Array:
        return real_view(generator(real.view(complex).reshape(start.shape)).ravel())

    now, end, error = 0.0, float(times.max()), 0.0
    while now < end and (size := norm(vector)):
        basis, hessenberg = _krylov(act, vector / size, end - now)
        step = _reach(hessenberg, end - now)
        if end - now > MAX_RESTARTS * step:
            raise TooLargeError(
                f"The evolution to time {end:g} needs about {(end - now) / step:.1g} steps; the limit is "
                f"{MAX_RESTARTS}. Go to a rotating frame, or remove the fastest decay."
            )
        later = end if step == end - now else now + step
        reached = np.flatnonzero((times > now) & (times <= later))
        for part in pieces(len(reached), hessenberg.size):
            chosen = reached[part]
            results[chosen] = size * _first_columns(hessenberg, times[chosen] - now) @ basis
        errors[reached] = error + _tolerance(hessenberg, times[reached] - now)
        vector = size * _first_columns(hessenberg, np.array([step]))[0] @ basis
        now, error = later, error + float(_tolerance(hessenberg, step))
    results[times > now] = 0
    return results.view(complex).reshape(len(times), *start.shape), errors


def _krylov(act: Callable[[Array], Array], unit: Array, duration: float) -> tuple[Array, Array]:
    """A basis (m, N) and the (m + 1) x (m + 1) matrix of A on it, whose last row collects the error.

    In a large space each vector is made orthogonal only to the last two. The error estimate holds either way.
    """
    small = len(unit) <= _SMALL_SPACE
    most = len(unit) if small else int(np.clip(_BASIS_NUMBERS // len(unit), 16, _BASIS_VECTORS))
    basis, hessenberg = np.empty((most + 1, len(unit))), np.zeros((most + 1, most + 1))
    basis[0], check = unit, 8
    for count in range(1, most + 1):
        image, recent = act(basis[count - 1]), slice(0 if small else max(count - 2, 0), count)
        length = norm(image)
        for _ in range(1 + small):
            overlaps = basis[recent] @ image
            image -= overlaps @ basis[recent]
            hessenberg[recent, count - 1] += overlaps
        hessenberg[count, count - 1] = rest = norm(image)
        known = hessenberg[: count + 1, : count + 1]
        if count == check or rest <= _EXHAUSTED * length:
            check = count + max(count // 4, 6)
            if _is_accurate(known, duration):
                break
        basis[count] = image / rest
    return basis[:count], known


def _first_columns(hessenberg: Array, durations: Array) -> Array:
    """Those of exp(t H) for each duration, (T, m), without the row of the error.

    `expm` alone loses ten times more than rounding, because it starts to square from a norm of 5. So
    each duration is first cut into 2^k parts of norm 1.
    """
    halvings = np.maximum(np.frexp(durations * _rate(hessenberg))[1], 0)
    exponentials = scipy.linalg.expm(np.ldexp(durations, -halvings)[:, None, None] * hessenberg)
    for done in range(halvings.max()):
        parts = exponentials[halvings > done]
        exponentials[halvings > done] = parts @ parts
    return exponentials[:, :-1, 0]


def _reach(hessenberg: Array, duration: float) -> float:
    """How far this basis can be trusted, up to `duration`."""
    while not _is_accurate(hessenberg, duration):
        duration = min(_SHORTER * duration, len(hessenberg) ** 2 / _rate(hessenberg))
    return duration


def _is_accurate(hessenberg: Array, duration: float) -> bool:
    with np.errstate(all="ignore"):  # beyond its reach, the projection may grow without limit
        column = scipy.linalg.expm(duration * hessenberg)[:, 0]
    return bool(abs(column[-1]) <= _tolerance(hessenberg, duration) and np.abs(column).max() < _RUNAWAY)


def _tolerance(hessenberg: Array, duration: Array | float) -> Array | float:
    """What rounding the generator alone would cost."""
    return 2 * EPS * (1 + duration * _rate(hessenberg))


def _rate(hessenberg: Array) -> float:
    return float(np.abs(hessenberg).sum(0).max())
