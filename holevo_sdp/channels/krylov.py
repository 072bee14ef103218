"""exp(t A) y at many times, for a linear map A that is known only by its action.

scipy's `expm_multiply` shares work only between evenly spaced times, and its ODE solvers need ten times the
products for this accuracy. One Krylov basis serves every time that it reaches.
"""

from collections.abc import Callable

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, norm, real_view
from holevo_sdp.errors import TooLargeError

MAX_RESTARTS = 10_000

# A map on up to this many real numbers may be spanned whole, and then any time is reached in one step.
_SMALL_SPACE = 800

# Forming the matrix of a map costs no more than a basis does, up to this order for each vector that it acts on.
_ORDER_PER_VECTOR = 64

# The terms of the Taylor series that reach rounding for a matrix of norm 1.
_TAYLOR_TERMS = 19

# A new vector that is this small beside its image may show that the space is exhausted.
_EXHAUSTED = 1e-8

# A step beyond the basis's reach is shortened by this factor.
_SHORTER = 0.85

# No true solution grows by this factor in one step.
_RUNAWAY = 1e3

_BASIS_VECTORS = 80
_BASIS_NUMBERS = 2**26


def evolve(generator: Callable[[Array], Array], starts: Array, times: Array) -> tuple[Array, Array]:
    """The complex `starts` (C, ...) at `times` >= 0 in any order, (T, C, ...), and their relative errors (T,).

    The `generator` acts on any number of such vectors, and need be linear only over the reals.
    """

    def act(real: Array) -> Array:
        return real_view(generator(real.view(complex).reshape(-1, *starts.shape[1:]))).reshape(real.shape)

    vectors = real_view(starts).reshape(len(starts), -1)
    count, order = vectors.shape
    if order <= min(_ORDER_PER_VECTOR * count, _SMALL_SPACE):
        matrix = act(np.eye(order)).T
        results, errors = _exponentials(matrix, vectors, times), _tolerance(matrix, times)
    else:
        results, errors = _by_bases(act, vectors.ravel(), times, is_small=order <= _SMALL_SPACE)
    return results.view(complex).reshape(len(times), *starts.shape), np.asarray(errors)


def _by_bases(act: Callable[[Array], Array], vector: Array, times: Array, is_small: bool) -> tuple[Array, Array]:
    """Each basis starts where the reach of the one before it ends."""
    results, errors = np.zeros((len(times), len(vector))), np.zeros(len(times))
    results[times == 0] = vector
    now, end, error = 0.0, float(times.max()), 0.0
    while now < end and (size := norm(vector)):
        basis, hessenberg = _krylov(act, vector / size, end - now, is_small)
        step = _reach(hessenberg, end - now)
        if end - now > MAX_RESTARTS * step:
            raise TooLargeError(
                f"The evolution to time {end:g} needs about {(end - now) / step:.1g} steps; the limit is "
                f"{MAX_RESTARTS}. Go to a rotating frame, or remove the fastest decay."
            )
        later = end if step == end - now else now + step
        reached = np.flatnonzero((times > now) & (times <= later))
        durations, first = np.append(times[reached] - now, step), size * np.eye(1, len(hessenberg))
        columns = _exponentials(hessenberg, first, durations)[:, 0, :-1]  # the last row is the error's
        results[reached], vector = columns[:-1] @ basis, columns[-1] @ basis
        errors[reached] = error + _tolerance(hessenberg, durations[:-1])
        now, error = later, error + float(_tolerance(hessenberg, step))
    return results, errors


def _krylov(act: Callable[[Array], Array], unit: Array, duration: float, small: bool) -> tuple[Array, Array]:
    """A basis (m, N) and the (m + 1) x (m + 1) matrix of A on it, whose last row collects the error.

    In a large space each vector is made orthogonal only to the last two. The error estimate holds either way.
    """
    wanted = min(len(unit), _SMALL_SPACE) if small else _BASIS_VECTORS
    most = min(wanted, max(_BASIS_NUMBERS // len(unit), 16))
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


def _exponentials(matrix: Array, starts: Array, durations: Array) -> Array:
    """exp(t A) y (T, C, m) for each duration t and each row y of `starts`.

    With a tick h at which |A| h <= 1, t = (k + x) h and exp(t A) = exp(h A)^k exp(x h A). The last factor is a Taylor
    series, and the powers follow the binary digits of k, so that all times share every product of matrices. `expm`
    alone would lose ten times more than rounding, because it starts to square from a norm of 5.
    """
    tick = np.ldexp(1.0, -np.frexp(_rate(matrix))[1]) if matrix.any() else 1 + durations.max()
    step, (counts, rests) = tick * matrix.T, np.divmod(durations / tick, 1)
    terms = np.empty((_TAYLOR_TERMS, *starts.shape))
    terms[0] = starts
    for power in range(1, _TAYLOR_TERMS):
        terms[power] = terms[power - 1] @ step / power
    results = np.vander(rests, _TAYLOR_TERMS, increasing=True) @ terms.reshape(_TAYLOR_TERMS, -1)

    for digit in range(np.frexp(counts.max())[1]):
        step = step @ step if digit else scipy.linalg.expm(step)
        counts, has_digit = np.divmod(counts, 2)
        if (chosen := has_digit.nonzero()[0]).size:
            results[chosen] = (results[chosen].reshape(-1, len(step)) @ step).reshape(len(chosen), -1)
    return results.reshape(len(durations), *starts.shape)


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
