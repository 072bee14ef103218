"""Parameters in which the wanted ones are orthogonal to the rest, so that not knowing the rest costs nothing."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy

from holevo_sdp.arrays import Array, norm, reciprocal
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.effective import effective
from holevo_sdp.geometry.spectral import sld_metric
from holevo_sdp.models.base import BaseModel, require_model
from holevo_sdp.models.families.family import Family, require_family
from holevo_sdp.models.inputs import as_finite_real
from holevo_sdp.models.names import Interest, parameter_indices

AnyModel = TypeVar("AnyModel", bound=BaseModel)

# A curve has met an edge when its steps fall below this share of the way so far.
_SHORTEST_STEP = 1e-7


def orthogonalize(model: AnyModel, interest: Interest) -> AnyModel:
    """The model in locally orthogonal parameters, whose SLD matrix is diag(partial information, J_NN).

    The wanted parameters keep their meaning, and the others become theta_N + J_NN^+ J_NI (theta_I - theta_I here),
    under their old names. The result's `jacobian` is d old / d new.
    """
    wanted, count = parameter_indices(require_model(model).names, interest), len(model.names)
    _, coefficients = effective(sld_metric(model.modes), wanted)
    jacobian = np.tile(np.eye(count), (len(coefficients), 1, 1))
    jacobian[..., wanted] = coefficients.mT
    return model.reparametrize(model.shaped(jacobian), model.names)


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
    names, origin = require_family(family).parameters, family.point_from(start)
    wanted, model = parameter_indices(names, interest), family.at(**origin)
    if len(wanted) != 1 or model.batch_shape:
        raise ModelError("A curve needs one starting point and one wanted parameter. For several, see orthogonalize.")
    ends, first = np.ravel(as_finite_real(values, "values").values), np.array([origin[name] for name in names], float)
    sizes = norm(model.modes.entries[0])
    rtol = float(np.clip(model.modes.relative_errors.max(), 1e-10, 1e-4))
    atol = rtol * np.where(sizes, reciprocal(sizes), 1)

    def slope(_: float, point: Array) -> Array:
        try:
            modes = family.at(**family.points(origin, point[None])[0]).modes
        except Exception:  # however the function refuses a point, NaN makes the solver try a shorter step
            return np.full(len(names), np.nan)
        tangent: Array = effective(sld_metric(modes), wanted)[1][0, 0]
        return tangent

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
