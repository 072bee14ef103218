"""Parameters in which the wanted ones are orthogonal to the rest, so that not knowing the rest costs nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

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
    """The model in locally orthogonal parameters, whose SLD matrix is diag(partial information, J_NN).

    The wanted parameters keep their meaning, and the others become theta_N + J_NN^+ J_NI (theta_I - theta_I here),
    under their old names. The result's `jacobian` is d old / d new.
    """
    metric = sld_metric(state_of(model))
    wanted, count = parameter_indices(model.names, interest), len(model.names)
    _, coefficients = effective(metric, wanted)
    jacobian = np.tile(np.eye(count), (len(coefficients), 1, 1))
    jacobian[..., wanted] = coefficients.mT
    return model.reparametrize(shaped(jacobian, model.batch_shape), model.names)


def orthogonal_curve(family: Family, start: Any, interest: Interest, values: Any) -> Array:
    """The points (len(values), p) of the curve along which one wanted parameter is orthogonal to all the others.

    It solves d theta_N / d theta_1 = -J_NN^+ J_N1 with the SLD matrix J. Labelling each curve by where it starts
    gives nuisance parameters that are orthogonal to theta_1 everywhere.

    Args:
        family: the states.
        start: a point of the curve: the parameters' values, in order or as a dict that may hold settings too.
        interest: the wanted parameter, by name or index.
        values: its values, in any order and on either side of `start`.

    Raises:
        ModelError: if the curve leaves the family's domain before one of the `values`. The message says where.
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
