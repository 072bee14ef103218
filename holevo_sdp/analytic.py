"""Closed forms, for one point at a time. They use numpy alone, and so check the solvers independently.

Each raises ValueError where its premise fails. J is the SLD Fisher matrix, and |.|_1 the trace norm. The `jacobian`
[[1, 0, 0], [0, 1, 0]] makes the third parameter a nuisance.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "asymptotically_classical_holevo",
    "d_invariant_holevo",
    "dephasing_under_control",
    "noisy_phase",
    "pure_holevo",
    "qubit_gill_massar",
    "qubit_holevo",
    "qubit_loss",
    "qubit_nagaoka",
    "qubit_rld",
    "qubit_sld",
]

_Array = NDArray[Any]
_Optional = ArrayLike | None

# A premise of a formula must hold to this relative accuracy.
_PREMISE = 1e-8

# Input that was itself computed may be off by this share.
_INPUT_ROUNDING = 1e-12

# A level or a variance below this is the rounding of a zero.
_NO_LEVEL = 1e-14

# The error of an eigenvalue, relative to the largest.
_EIGENVALUE_ROUNDING = 1e-15


def qubit_sld(
    bloch: ArrayLike, weight: _Optional = None, *, tangents: _Optional = None, jacobian: _Optional = None
) -> float:
    """The SLD bound of a qubit, Tr(W A J^-1 A^T), where J is the SLD Fisher matrix.

    Parameters
    ----------
    bloch : array_like
        The Bloch vector s, (3,).
    weight : array_like, optional
        W, (K, K) or its diagonal; by default the identity.
    tangents : array_like, optional
        The derivatives of s, (p, 3); by default the parameters are s itself.
    jacobian : array_like, optional
        A, (K, p), the derivatives of the wanted quantities; by default the identity.

    Returns
    -------
    float
        The bound on Tr(W Cov).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.analytic.qubit_sld([0, 0, 0.6]), 4)  # 3 - |s|^2
    2.64
    """
    return float(np.trace(_qubit_covariances(bloch, weight, tangents, jacobian)[0]))


def qubit_rld(
    bloch: ArrayLike, weight: _Optional = None, *, tangents: _Optional = None, jacobian: _Optional = None
) -> float:
    """The RLD bound of a qubit.

    It is Tr Re Z + |Im Z|_1, with the trace norm, Z = sqrt(W) A J^-1 A^T sqrt(W) and the RLD Fisher matrix J.

    Parameters
    ----------
    bloch : array_like
        The Bloch vector s, (3,).
    weight : array_like, optional
        W, (K, K) or its diagonal; by default the identity.
    tangents : array_like, optional
        The derivatives of s, (p, 3); by default the parameters are s itself.
    jacobian : array_like, optional
        A, (K, p), the derivatives of the wanted quantities; by default the identity.

    Returns
    -------
    float
        The bound on Tr(W Cov).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.analytic.qubit_rld([0, 0, 0.6]), 4)  # 3 - |s|^2 + 2 |s|
    3.84
    """
    return _holevo_function(_qubit_covariances(bloch, weight, tangents, jacobian)[1])


def qubit_holevo(
    bloch: ArrayLike, weight: _Optional = None, *, tangents: _Optional = None, jacobian: _Optional = None
) -> float:
    """The Holevo bound of a qubit with one, two or three parameters.

    Write the RLD bound as SLD - B + T, with T its trace-norm term. That is the Holevo bound if T >= 2 B,
    as it always is for three parameters. Otherwise the Holevo bound is SLD + T^2/(4 B).

    Parameters
    ----------
    bloch : array_like
        The Bloch vector s, (3,).
    weight : array_like, optional
        W, (K, K) or its diagonal; by default the identity.
    tangents : array_like, optional
        The derivatives of s, (p, 3); by default the parameters are s itself.
    jacobian : array_like, optional
        A, (K, p), the derivatives of the wanted quantities; by default the identity.

    Returns
    -------
    float
        The bound on Tr(W Cov).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.analytic.qubit_holevo([0, 0, 0.6], jacobian=[[1, 0, 0], [0, 1, 0]]), 4)  # 2 + 2 z
    3.2
    """
    sld, rld = _qubit_covariances(bloch, weight, tangents, jacobian)
    a, t = np.trace(sld - rld.real), np.linalg.norm(rld.imag, "nuc")
    return float(np.trace(sld) + (t - a if t >= 2 * a else t**2 / (4 * a)))


def qubit_gill_massar(
    bloch: ArrayLike, weight: _Optional = None, *, tangents: _Optional = None, jacobian: _Optional = None
) -> float:
    """The least cost of measuring qubits one at a time.

    It is (Tr sqrt V)^2, with V = sqrt(W) A J^-1 A^T sqrt(W) and the SLD Fisher matrix J.

    Parameters
    ----------
    bloch : array_like
        The Bloch vector s, (3,).
    weight : array_like, optional
        W, (K, K) or its diagonal; by default the identity.
    tangents : array_like, optional
        The derivatives of s, (p, 3); by default the parameters are s itself.
    jacobian : array_like, optional
        A, (K, p), the derivatives of the wanted quantities; by default the identity.

    Returns
    -------
    float
        The bound on Tr(W Cov).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.analytic.qubit_gill_massar([0, 0, 0.6]), 4)  # (2 + sqrt(1 - |s|^2))^2
    7.84
    """
    return float(np.sum(np.sqrt(_spectrum(_qubit_covariances(bloch, weight, tangents, jacobian)[0])[0])) ** 2)


def qubit_nagaoka(
    bloch: ArrayLike, weight: _Optional = None, *, tangents: _Optional = None, jacobian: _Optional = None
) -> float:
    """Nagaoka's bound for K = 2 wanted quantities of a qubit.

    It is Tr V + 2 sqrt(det V), with V = sqrt(W) A J^-1 A^T sqrt(W) and the SLD Fisher matrix J.

    Parameters
    ----------
    bloch : array_like
        The Bloch vector s, (3,).
    weight : array_like, optional
        W, (K, K) or its diagonal; by default the identity.
    tangents : array_like, optional
        The derivatives of s, (p, 3); by default the parameters are s itself.
    jacobian : array_like, optional
        A, (K, p), the derivatives of the wanted quantities; by default the identity.

    Returns
    -------
    float
        The bound on Tr(W Cov).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.analytic.qubit_nagaoka([0, 0, 0.6], [1, 4], tangents=[[1, 0, 0], [0, 1, 0]]), 4)  # 5 + 2 sqrt(4)
    9.0
    """
    sld = _qubit_covariances(bloch, weight, tangents, jacobian)[0]
    _require(len(sld) == 2, f"Nagaoka's bound is for two quantities, not {len(sld)}; see qubit_gill_massar")
    return float(np.trace(sld) + 2 * np.sqrt(np.prod(_spectrum(sld)[0])))


def qubit_loss(bloch: ArrayLike, weight: _Optional = None) -> float:
    """How much the Holevo bound on the Bloch coordinates x and y rises when z is unknown.

    Parameters
    ----------
    bloch : array_like
        The Bloch vector (x, y, z), with |z| < 1.
    weight : array_like, optional
        W for x and y, (2, 2) or its diagonal; by default the identity.

    Returns
    -------
    float
        The bound with z as nuisance, less the bound with z known.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.analytic.qubit_loss([0.6, 0, 0.8]), 4)  # when pure, z^2 x^2 / (1 - z^2) + 2 |z|
    2.24
    """
    s, w = _bloch_vector(bloch), _weight(weight, 2)
    v, z = s[:2], abs(s[2])
    _require(z < 1, "the loss is not defined at the poles")
    u, root = 1 - z**2, np.sqrt(np.prod(_spectrum(w)[0]))
    k, q = (1 - s @ s) / u, v @ v * np.trace(w) - v @ w @ v
    if k * root * z >= q / u:
        return float(v @ v * np.trace(w) / u - v @ w @ v + 2 * root * z * (1 - k))
    return float(z**2 * (v @ w @ v) / u + 2 * root * z - u * (k * root * z) ** 2 / q)


def d_invariant_holevo(
    rho: ArrayLike, drho: ArrayLike, weight: _Optional = None, *, jacobian: _Optional = None
) -> float:
    """The Holevo bound, equal to the RLD bound, of a full-rank model whose SLDs span a D-invariant space.

    It is Tr Re Z + |Im Z|_1, with the trace norm, Z = sqrt(W) A J^-1 Q J^-1 A^T sqrt(W), Q_ij = tr(L_i rho L_j) for
    the SLDs L_j, and J = Re Q.

    Parameters
    ----------
    rho, drho : array_like
        The state (n, n) and its derivatives (p, n, n).
    weight : array_like, optional
        W, (K, K) or its diagonal; by default the identity.
    jacobian : array_like, optional
        A, (K, p), the derivatives of the wanted quantities; by default the identity.

    Returns
    -------
    float
        The bound on Tr(W Cov).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> round(hs.analytic.d_invariant_holevo(model.rho, model.drho), 4)  # 3 - z^2 + 2 z
    3.84
    """
    gram, commuted = _sld_products(rho, drho)
    left_over = commuted - gram.imag.T @ np.linalg.solve(gram.real, gram.imag)
    _require((np.diag(left_over) <= _PREMISE * np.diag(gram.real)).all(), "the model is not D-invariant")
    return _holevo_function(_dual_covariance(gram, weight, jacobian))


def asymptotically_classical_holevo(
    rho: ArrayLike, drho: ArrayLike, weight: _Optional = None, *, jacobian: _Optional = None
) -> float:
    """The Holevo bound, equal to the SLD bound, of a full-rank model whose dual SLDs commute on average.

    It is Tr(W A J^-1 A^T), where J is the SLD Fisher matrix.

    Parameters
    ----------
    rho, drho : array_like
        The state (n, n) and its derivatives (p, n, n).
    weight : array_like, optional
        W, (K, K) or its diagonal; by default the identity.
    jacobian : array_like, optional
        A, (K, p), the derivatives of the wanted quantities; by default the identity.

    Returns
    -------
    float
        The bound on Tr(W Cov).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6).fix("y")
    >>> round(hs.analytic.asymptotically_classical_holevo(model.rho, model.drho), 4)  # 2 - z^2
    1.64
    """
    z = _dual_covariance(_sld_products(rho, drho)[0], weight, jacobian)
    _require(abs(z.imag).max() <= _PREMISE * np.trace(z.real), "the model is not asymptotically classical")
    return float(np.trace(z.real))


def pure_holevo(psi: ArrayLike, dpsi: ArrayLike, weight: _Optional = None) -> float:
    """The Holevo bound of a pure state with two parameters, which single-copy measurements attain.

    It is the least w_1/cos^2(a) + w_2/cos^2(angle - a) over a, where w are the eigenvalues of W J^-1, J is the SLD
    Fisher matrix and sin(angle) is the incompatibility. For W = J that is 4/(1 + cos(angle)).

    Parameters
    ----------
    psi, dpsi : array_like
        The unit ket (n,) and its derivatives (2, n).
    weight : array_like, optional
        W, (2, 2) or its diagonal; by default the identity.

    Returns
    -------
    float
        The bound on Tr(W Cov).

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.analytic.pure_holevo([1, 0], [[0, 0.5], [0, 0.5j]]), 4)  # J = W and angle = pi/2
    4.0
    """
    ket, slopes = np.asarray(psi, complex), np.asarray(dpsi, complex)
    _require(slopes.shape == (2, len(ket)), f"dpsi has shape {slopes.shape}, not (2, {len(ket)})")
    _require(abs(np.vdot(ket, ket) - 1) < _PREMISE, "psi is not normalised")
    slopes = slopes - np.outer(slopes @ ket.conj(), ket)
    # Roots of Gram matrices keep the digits that the matrices themselves would lose.
    root = np.linalg.qr(2 * np.hstack([slopes.real, slopes.imag]).T).R
    _require(abs(root[1, 1]) > _INPUT_ROUNDING * np.linalg.norm(root[:, 1]), "the derivatives are linearly dependent")
    w = np.linalg.svdvals(_target(weight, None, 2) @ np.linalg.inv(root)) ** 2
    angle = np.arctan2(abs(np.vdot(*slopes).imag), np.prod(np.linalg.svdvals(slopes)))
    low, high = 0.0, angle
    for _ in range(60):  # the cost is convex, so bisect its slope
        middle = (low + high) / 2
        angles = np.array([middle, angle - middle])
        rising, falling = w * np.tan(angles) / np.cos(angles) ** 2
        low, high = (low, middle) if rising > falling else (middle, high)
    return float(w @ np.cos(angles) ** -2)


def noisy_phase(noise: str, eta: float) -> tuple[float, float]:
    """The least variance of the angle of exp(-i angle Z/2) on a qubit, which noise follows, over all probes.

    Parameters
    ----------
    noise : {"dephasing", "depolarising", "erasure", "damping"}
        The first two shrink the coherence or the Bloch vector by `eta`. The last two keep the qubit, or its excitation,
        with the probability `eta`.
    eta : float
        From above 0 to 1.

    Returns
    -------
    tuple of two floats
        The variance for one use with an ancilla, and the constant c of the limit c / N for many uses.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> hs.analytic.noisy_phase("erasure", 0.5)
    (2.0, 1.0)
    """
    _require(0 < eta <= 1, "eta must lie above 0, and be at most 1.")
    forms = {
        "dephasing": (1 / eta**2, (1 - eta**2) / eta**2),
        "depolarising": ((1 + eta) / (2 * eta**2), (1 - eta) * (1 + 2 * eta) / (2 * eta**2)),
        "erasure": (1 / eta, (1 - eta) / eta),
        "damping": ((1 + eta**0.5) ** 2 / (4 * eta), (1 - eta) / (4 * eta)),
    }
    _require(noise in forms, f"noise must be one of {list(forms)}.")
    return forms[noise]


def dephasing_under_control(rate: float, time: float) -> float:
    """The limit 1/F on the variance of w in H = w Z/2 under any control, while the coherence decays at some rate.

    With x = rate time, F is (1 - exp(-x))^2 / rate^2 up to x = ln 2, and (1 + 2 x - ln 4) / (4 rate^2) from there on.

    Parameters
    ----------
    rate, time : float
        Both are positive. The jump is sqrt(rate / 2) Z.

    Returns
    -------
    float
        The limit.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> round(hs.analytic.dephasing_under_control(0.5, 4), 6)
    0.276724
    """
    _require(rate > 0 and time > 0, "The rate and the time must be positive.")
    x = rate * time
    return float(rate**2 / (np.expm1(-x) ** 2 if x < np.log(2) else (1 + 2 * x - np.log(4)) / 4))


def _qubit_covariances(
    bloch: ArrayLike, weight: _Optional, tangents: _Optional, jacobian: _Optional
) -> tuple[_Array, _Array]:
    """The weighted inverse SLD and RLD matrices. Both stay finite for pure states."""
    s = _bloch_vector(bloch)
    slopes = np.eye(3) if tangents is None else np.atleast_2d(np.asarray(tangents, float))
    lengths = np.linalg.norm(slopes, axis=1)
    independent = lengths.all() and np.linalg.matrix_rank(slopes / lengths[:, None]) == len(slopes)
    _require(independent, "the tangents are linearly dependent")
    slopes = slopes / lengths[:, None]
    target = _target(weight, jacobian, len(slopes)) / lengths @ np.linalg.pinv(slopes).T
    pauli = np.eye(3) - np.outer(s, s) + 1j * np.cross(np.eye(3), s)
    known = np.linalg.svd(slopes)[2][len(slopes) :]

    def given_known(z: _Array) -> _Array:
        for direction in known:
            variance = (direction @ z @ direction).real
            z = z - np.outer(z @ direction, direction @ z) / variance if variance > _NO_LEVEL else z
        weighted: _Array = target @ z @ target.T
        return weighted

    return given_known(pauli.real), given_known(pauli)


def _sld_products(rho: ArrayLike, drho: ArrayLike) -> tuple[_Array, _Array]:
    """tr(L_i rho L_j), and the SLD Gram matrix of the images of the L_j under the commutation operator."""
    values, vectors = np.linalg.eigh(np.asarray(rho, complex))
    _require(values[0] > _NO_LEVEL, "rho does not have full rank")
    sums = values[:, None] + values
    slds = 2 * (vectors.conj().T @ np.asarray(drho) @ vectors) / sums
    both = np.stack([slds, 1j * slds * (values[:, None] - values) / sums])
    gram, commuted = np.einsum("siab,b,sjba->sij", both, values, both)
    return gram, commuted.real


def _dual_covariance(gram: _Array, weight: _Optional, jacobian: _Optional) -> _Array:
    """The weighted Z of the SLD observables."""
    lengths = np.sqrt(np.diag(gram.real))
    independent = lengths.all() and np.linalg.cond(gram.real / np.outer(lengths, lengths)) < 1e12
    _require(independent, "the derivatives are linearly dependent")
    coefficients = _target(weight, jacobian, len(gram)) @ np.linalg.inv(gram.real)
    z: _Array = coefficients @ gram @ coefficients.T
    return z


def _holevo_function(z: _Array) -> float:
    return float(np.trace(z.real) + np.linalg.norm(z.imag, "nuc"))


def _target(weight: _Optional, jacobian: _Optional, count: int) -> _Array:
    rows = np.eye(count) if jacobian is None else np.atleast_2d(np.asarray(jacobian, float))
    matrix = _weight(weight, len(rows))
    scales = np.sqrt(abs(np.diag(matrix)))
    values, vectors = _spectrum(matrix / np.outer(scales + (scales == 0), scales + (scales == 0)))
    target: _Array = (vectors * np.sqrt(values)).T * scales @ rows
    return target


def _weight(weight: _Optional, count: int) -> _Array:
    given = np.ones(count) if weight is None else np.atleast_1d(np.asarray(weight, float))
    matrix = np.diag(given) if given.ndim == 1 else given
    _require(matrix.shape == (count, count), f"weight has shape {given.shape}, not ({count}, {count})")
    return matrix


def _spectrum(matrix: _Array) -> tuple[_Array, _Array]:
    """Of a positive semidefinite matrix, with eigenvalues at rounding level made zero."""
    values, vectors = np.linalg.eigh(matrix)
    _require(values[0] >= -_PREMISE * abs(values[-1]), "the weight is not positive semidefinite")
    return np.where(values > _EIGENVALUE_ROUNDING * values[-1], values, 0), vectors


def _bloch_vector(bloch: ArrayLike) -> _Array:
    s = np.asarray(bloch, float)
    _require(s.shape == (3,) and s @ s <= 1 + _INPUT_ROUNDING, f"{s} is no Bloch vector")
    return s


def _require(premise: object, complaint: str) -> None:
    if not premise:
        raise ValueError(f"This closed form does not apply: {complaint}.")
