"""Parameters in which the wanted ones are orthogonal to the rest, so that not knowing the rest costs nothing."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from holevo_sdp.arrays import Array, reciprocal, shaped
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.effective import effective
from holevo_sdp.geometry.metric import sld_metric
from holevo_sdp.models.base import Kind, state_of, threaded
from holevo_sdp.models.families.family import Family, source_of
from holevo_sdp.models.inputs import as_finite_real
from holevo_sdp.models.names import Interest, parameter_indices

# A curve has met an edge when its steps fall below this share of the way so far.
_SHORTEST_STEP = 1e-7

# The relative tolerance of a curve follows the model's errors between these limits.
_TOLERANCES = 1e-10, 1e-4


@threaded
def orthogonalize(model: Kind, interest: Interest) -> Kind:
    """The model in parameters in which the wanted ones are locally orthogonal to the rest.

    The wanted parameters I keep their meaning. With the SLD Fisher matrix J, the others become

        theta_N + J_NN^+ J_NI (theta_I - theta_I at this point),

    under their old names. The new SLD matrix has the blocks J_II - J_IN J_NN^+ J_NI and J_NN, and zeros between them.

    Parameters
    ----------
    model : Model or GaussianModel
        The state rho and its derivatives D_j along p parameters, at one point or a batch of points.
    interest : str, int or list of them
        The wanted parameters, by name or index. The name of a vector parameter stands for all its entries.

    Returns
    -------
    Model or GaussianModel
        Of the same kind as `model`. Its `jacobian` is d old / d new.

    References
    ----------
    J. Suzuki, Y. Yang and M. Hayashi, "Quantum state estimation with nuisance parameters", J. Phys. A 53, 453001
    (2020), arXiv:1911.02790.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> orthogonal = hs.orthogonalize(hs.examples.dice.at(t1=0.2, t2=0.3), "t1")
    >>> print(orthogonal.jacobian[1].round(4))  # d t2 / d t1 = -t2 / (1 - t1)
    [-0.375  1.   ]
    """
    metric = sld_metric(state_of(model))
    wanted, count = parameter_indices(model.names, interest), len(model.names)
    _, coefficients = effective(metric, wanted)
    jacobian = np.tile(np.eye(count), (len(coefficients), 1, 1))
    jacobian[..., wanted] = coefficients.mT
    return model.reparametrize(shaped(jacobian, model.batch_shape), model.names)


def orthogonal_curve(
    family: Family, start: ArrayLike | Mapping[str, Any], interest: Interest, values: ArrayLike
) -> Array:
    """Follow the curve along which one wanted parameter is orthogonal to all the others.

    With the SLD Fisher matrix J, the wanted theta_1 and the others theta_N, it solves

        d theta_N / d theta_1 = -J_NN^+ J_N1.

    Labelling each curve by where it starts gives nuisance parameters that are orthogonal to theta_1 everywhere.

    Parameters
    ----------
    family : Family
        The states, with p parameters.
    start : array_like or dict
        A point of the curve: the parameters' values in order, or a dict by name that may hold settings too.
    interest : str or int
        The wanted parameter, by name or index.
    values : array_like
        The values of theta_1 to report, in any order and on either side of `start`.

    Returns
    -------
    ndarray
        The points of the curve, (len(values), p).

    Raises
    ------
    ModelError
        If the curve leaves the family's domain before one of the `values`. The message says where.

    References
    ----------
    J. Suzuki, Y. Yang and M. Hayashi, "Quantum state estimation with nuisance parameters", J. Phys. A 53, 453001
    (2020), arXiv:1911.02790.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> print(hs.orthogonal_curve(hs.examples.qubit_clock, [1, 0.3], "t", [0.5, 2]).round(4))  # gamma t stays 0.3
    [[0.5  0.6 ]
     [2.   0.15]]
    """
    origin = source_of(family).arguments.point_from(start)
    source = source_of(family).for_moving(origin)
    names, first = source.arguments.names, source.arguments.coordinates(origin)
    if len(wanted := parameter_indices(names, interest)) != 1 or first.ndim > 1:
        raise ModelError("A curve needs one starting point and one wanted parameter. For several, see orthogonalize.")
    ends = np.ravel(as_finite_real(values, "values").values)
    precision = state_of(source.moved(origin, first[None])).precision
    sizes = precision.sizes[0]
    rtol = float(np.clip((precision.derivatives * reciprocal(sizes)).max(), *_TOLERANCES))
    atol = rtol * np.where(sizes, reciprocal(sizes), 1)

    def slope(_: float, point: Array) -> Array:
        try:
            state = state_of(source.moved(origin, point[None]))
        except Exception:  # however the function refuses a point, NaN makes the solver try a shorter step
            return np.full(len(names), np.nan)
        return effective(sld_metric(state), wanted)[1][0, 0]

    curve, distances = np.tile(first, (len(ends), 1)), ends - first[wanted]
    for side in (distances > 0, distances < 0):
        if side.any():
            curve[side] = _follow(slope, first, distances[side], rtol, atol, names)
    curve[:, wanted[0]] = ends
    return curve


def _follow(
    slope: Callable[[float, Array], Array],
    first: Array,
    distances: Array,
    rtol: float,
    atol: Any,
    names: tuple[str, ...],
) -> Array:
    """The points at `distances` of one sign. The solver is stepped by hand, so that it gives up soon at an edge."""
    end, points = distances[np.abs(distances).argmax()], np.empty((len(distances), len(first)))
    solver = scipy.integrate.DOP853(slope, 0, first, end, rtol=rtol, atol=atol, first_step=abs(end) / 8)
    while solver.t != end:
        before = solver.t
        solver.step()
        if abs(solver.t - before) <= _SHORTEST_STEP * abs(before) and solver.t != end:
            where = ", ".join(f"{name}={value:.6g}" for name, value in zip(names, solver.y, strict=True))
            raise ModelError(
                f"The curve leaves the family's domain, or ends, near {where}. Ask for values before that."
            )
        if (passed := (distances / end > before / end) & (distances / end <= solver.t / end)).any():
            points[passed] = solver.dense_output()(distances[passed]).T
    return points
