"""The variances that two parameters can have together."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from holevo_sdp.arrays import Array
from holevo_sdp.bounds.catalogue import BOUNDS, bound_names
from holevo_sdp.bounds.question import Question
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, state_of
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Interest, parameter_indices
from holevo_sdp.plot.style import STYLES, axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The ends of a curve are stretched by this factor, so that they leave the view.
_FAR = 1000
# The view starts a little below the curves' corners and goes well beyond them, in units of their spread.
_VIEW = np.array([-0.2, 3.5])
# Added to that spread, so that the view is not empty where all bounds coincide.
_LEAST_SPREAD = 0.1


def tradeoff(
    model: AnyModel, bounds: str | Iterable[str] | None = None, *, interest: Interest = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the least variance of one of two wanted parameters against that of the other.

    Each bound gives one curve, and forbids all pairs of variances below it. The variances are for one use of the model.

    Parameters
    ----------
    model : Model or GaussianModel
        The state and its derivatives at one point.
    bounds : str or iterable of str, optional
        Some of "sld", "rld", "holevo", "gill_massar", "nagaoka_hayashi" and "most_informative". By default SLD, Holevo
        and, for a state of finite dimension, Nagaoka-Hayashi.
    interest : iterable of str or int, optional
        The two wanted parameters, by name or index. The first runs across, and all others are nuisance. A model with
        two parameters does not need it.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, with one line for each bound.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> ax = hs.plot.tradeoff(hs.examples.bloch_qubit.at(), interest=["x", "y"])
    >>> [line.get_label() for line in ax.lines]
    ['SLD', 'Holevo', 'Nagaoka-Hayashi']
    """
    state_of(model)
    wanted = parameter_indices(model.names, interest)
    if len(wanted) != 2 or model.batch_shape:
        raise ModelError("A trade-off needs a model at one point, and two parameters of interest.")
    usual = ["sld", "holevo", "nagaoka_hayashi"] if isinstance(model, Model) else ["sld", "holevo"]
    names = bound_names(usual if bounds is None else bounds)

    def cost(name: str, weight: Array) -> float:
        return float(BOUNDS[name](Question.pose(model, weight, wanted, None)))

    least = np.array([cost("sld", weight) for weight in np.eye(2)])
    if not (np.isfinite(least) & (least > 0)).all():
        raise ModelError(
            f"There is no trade-off: the two parameters' own SLD bounds are {least[0]:g} and {least[1]:g}."
        )
    shares = np.sin(np.linspace(0, np.pi / 2, 61)) ** 2
    weights = np.column_stack([1 - shares, shares]) / least
    ax = axes_or_new(ax)
    reach = [1.0]
    for name in names:
        costs = np.array([cost(name, weight) for weight in weights])
        x, y = _boundary(weights, costs).T
        ax.plot(x, y, **STYLES[name].line())
        reach += [costs[0], costs[len(costs) // 2], costs[-1]]
    spread = max(reach) - min(reach) + _LEAST_SPREAD
    limits = np.outer(least, min(reach) + spread * _VIEW)
    labels = [f"variance of {model.names[index]}" for index in wanted]
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=labels[0], ylabel=labels[1])
    ax.legend(frameon=False, fontsize="small", loc="upper right")
    return ax


def _boundary(weights: Array, costs: Array) -> Array:
    """Each weight forbids a half plane, and neighbouring ones meet in a corner of the allowed region."""
    weight_pairs = np.stack([weights[:-1], weights[1:]], axis=1)
    cost_pairs = np.column_stack([costs[:-1], costs[1:]])
    corners = np.linalg.solve(weight_pairs, cost_pairs[..., None])[..., 0]
    return np.vstack([corners[0] * [1, _FAR], corners, corners[-1] * [_FAR, 1]])
