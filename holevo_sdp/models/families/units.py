"""The units in which a function's changes are fitted: those in which its state has a size of about 1."""

import numpy as np

from holevo_sdp.arrays import EPS, Array, from_spectrum, norm


class Units:
    """For L kets, density matrices or distributions, which are in such units already.

    `moduli` (L, N) are the sizes that set each entry's rounding.
    """

    def __init__(self, states: Array) -> None:
        self.moduli = np.abs(states).reshape(len(states), -1)

    def natural(self, changes: Array, lines: Array) -> Array:
        """From `changes` (len(lines), m, *shape) of some of the states."""
        return changes

    def original(self, slopes: Array) -> Array:
        """Back, for `slopes` (L, *shape) of all of them."""
        return slopes

    def for_model(self, errors: Array) -> Array:
        """`errors` (L, *shape) as the model takes them."""
        return errors


class QuadratureUnits(Units):
    """For L covariance matrices with the mean as a last column. Each principal quadrature is in its standard deviation.

    A mean that lies many of those from the origin is in units of that distance, since it is rounded no finer.
    """

    def __init__(self, states: Array) -> None:
        variances, axes = np.linalg.eigh(states[..., :-1].real)
        deviations = np.sqrt(np.maximum(variances, EPS**2 * np.abs(variances).max(1, keepdims=True)))
        self._root, self._whitening = from_spectrum(deviations, axes), from_spectrum(1 / deviations, axes)
        self._distances = np.maximum(norm((self._whitening @ states[..., -1:].real)[..., 0]), 1)[:, None, None]
        self.moduli = _scaled(np.abs(states), np.abs(self._whitening), 1 / self._distances).reshape(len(states), -1)

    def natural(self, changes: Array, lines: Array) -> Array:
        return _scaled(changes, self._whitening[lines, None], 1 / self._distances[lines, None])

    def original(self, slopes: Array) -> Array:
        moments = _scaled(slopes, self._root, self._distances)
        moments[..., :-1] = (moments[..., :-1] + moments[..., :-1].mT) / 2
        return moments

    def for_model(self, errors: Array) -> Array:
        return np.concatenate([errors[..., :-1], errors[..., -1:] * self._distances], axis=-1)


def _scaled(moments: Array, matrix: Array, mean_factor: Array) -> Array:
    return matrix @ np.concatenate([moments[..., :-1] @ matrix, moments[..., -1:] * mean_factor], axis=-1)
