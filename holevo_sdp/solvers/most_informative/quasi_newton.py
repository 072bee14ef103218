"""Limited-memory BFGS without constraints, for variables that are scaled to a curvature near 1.

scipy's L-BFGS-B keeps track of bounds even if there are none, which for a measurement's many variables takes as long
as the cost and its gradient do.
"""

from collections.abc import Callable

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array

# So many steps are remembered.
_MEMORY = 10

# A step must gain this share of what its slope promises. Otherwise it is shortened by a factor between these two.
_SUFFICIENT_GAIN, _LEAST_FACTOR, _MOST_FACTOR = 1e-4, 0.1, 0.5

# The gradient keeps its digits where the gains are lost in the value's rounding. So a step may lose so many roundings,
# and the descent ends only once a step promises less than the second share of the value.
_ROUNDINGS, _LEAST_SLOPE = 8, 1e-20


class _InverseHessian:
    """The BFGS estimate from the latest steps s and changes y of the gradient, in the compact form of Byrd et al.

    With those as the rows of S and Y, R the upper triangle of S Y^T, D its diagonal, and c the latest s.y / y.y,

        H g = c (g - Y^T a) + S^T R^-T (D a - c Y (g - Y^T a)),      a = R^-1 S g.
    """

    def __init__(self, length: int) -> None:
        self._S, self._Y = np.zeros((2, _MEMORY, length))
        self._products = np.zeros((_MEMORY, _MEMORY))
        self._scale = 1.0
        # The arrays are large, so a new pair overwrites the oldest. These are their slots, oldest first.
        self._slots: list[int] = []

    def record(self, step: Array, change: Array) -> None:
        curvature = float(step @ change)
        if curvature <= 0:
            return
        slot = self._slots.pop(0) if len(self._slots) == _MEMORY else len(self._slots)
        self._slots.append(slot)
        self._S[slot], self._Y[slot] = step, change
        self._products[:, slot] = self._S @ change
        self._scale = curvature / float(change @ change)

    def times(self, gradient: Array) -> Array:
        if not self._slots:
            return gradient
        slots = np.array(self._slots)
        R = self._products[slots[:, None], slots]
        a, b = np.zeros((2, _MEMORY))
        a[slots] = scipy.linalg.blas.dtrsv(R, (self._S @ gradient)[slots])
        scaled = self._scale * (gradient - a @ self._Y)
        b[slots] = scipy.linalg.blas.dtrsv(R, R.diagonal() * a[slots] - (self._Y @ scaled)[slots], trans=1)
        return scaled + b @ self._S


def minimise(function: Callable[[Array], tuple[float, Array]], start: Array, most_steps: int) -> tuple[Array, int]:
    """Where rounding or `most_steps` ends the descent, and its steps. The `function` returns its gradient too."""
    position, inverse_hessian = start, _InverseHessian(len(start))
    value, gradient = function(position)
    for steps in range(most_steps):
        step = -inverse_hessian.times(gradient)
        while True:
            slope = float(step @ gradient)
            if not -slope > _LEAST_SLOPE * abs(value):
                return position, steps
            new_value, new_gradient = function(position + step)
            if new_value <= value + _SUFFICIENT_GAIN * slope + _ROUNDINGS * EPS * abs(value):
                break
            # The parabola through both values has its minimum at this share of the step.
            step *= np.fmin(np.fmax(slope / (2 * (slope + value - new_value)), _LEAST_FACTOR), _MOST_FACTOR)
        inverse_hessian.record(step, new_gradient - gradient)
        position, value, gradient = position + step, new_value, new_gradient
    return position, most_steps
