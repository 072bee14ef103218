"""Every bound, side by side."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from holevo_sdp.arrays import reported
from holevo_sdp.bounds.bound import Bound
from holevo_sdp.bounds.catalogue import BOUNDS, bound_names
from holevo_sdp.bounds.question import Question
from holevo_sdp.bounds.reduction import Reduction, Route
from holevo_sdp.bounds.settings import SolverName, check_settings
from holevo_sdp.errors import ConvergenceError, TooLargeError
from holevo_sdp.geometry.target import Weight
from holevo_sdp.models.base import AnyModel, threaded
from holevo_sdp.models.inputs import Matrix
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Interest
from holevo_sdp.solvers.most_informative import structured as most_informative
from holevo_sdp.solvers.nagaoka_hayashi import structured as nagaoka_hayashi
from holevo_sdp.solvers.work import PER_SECOND

if TYPE_CHECKING:
    import pandas as pd

_ATTAINED_BY = {
    "sld": "none, unless it equals holevo",
    "rld": "none, unless it equals holevo",
    "holevo": "joint, on many copies",
    "gill_massar": "none claimed above dimension 2",
    "nagaoka_hayashi": "none, unless it equals most_informative",
    "most_informative": "one copy at a time",
}

_SLOW = {"nagaoka_hayashi": nagaoka_hayashi, "most_informative": most_informative}

# A bound that was not asked for by name gets the operations of so many seconds, or is left out if it needs more.
_PATIENCE = 30

# The default tolerance of those bounds, which decides how exact a symmetry must be.
_SLOW_TOLERANCE = 1e-6

_VACUOUS = "It lies below the SLD bound, and so says nothing here."


@threaded
def compare(
    model: AnyModel,
    weight: Weight = None,
    *,
    interest: Interest = None,
    jacobian: Matrix | None = None,
    bounds: str | Iterable[str] | None = None,
    solver: SolverName = "auto",
    tol: float | None = None,
) -> "pd.DataFrame":
    """A table of bounds on Tr(W Cov) for one model, which share their preparation.

    The quantities wanted have the Jacobian A. The bounds are ordered as

        max(sld, rld) <= holevo <= nagaoka_hayashi <= most_informative,    gill_massar <= most_informative.

    Parameters
    ----------
    model : Model or GaussianModel
        The state rho and its derivatives D_j along p parameters, at one point or a batch of points.
    weight : array_like or dict, optional
        W: a positive semidefinite matrix (K, K), one for each point (..., K, K), the diagonal (K,), or a dict from
        each wanted parameter's name to a number. By default the identity.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance. The name of a vector
        parameter stands for all its entries.
    jacobian : array_like, optional
        A, (K, p) or (..., K, p): the derivatives of K wanted functions of the parameters, in place of `interest`.
        By default A is the rows of the identity that `interest` picks.
    bounds : str or list of str, optional
        Some of "sld", "rld", "holevo", "gill_massar", "nagaoka_hayashi" and "most_informative". By default all, or the
        first three for a `GaussianModel`; then one that is too large, or would take over about 30 s, holds NaN and a
        note, and one that has not converged by then holds its wide bracket.
    solver : {"auto", "clarabel", "scs"}
        "auto" for each bound's own method, or the solver for its SDP in cvxpy.
    tol : float, optional
        The relative width that the brackets should reach. By default 1e-8, and 1e-6 for the last two names.

    Returns
    -------
    pandas.DataFrame
        A row for each bound, with the columns `value`, `lower`, `upper`, `measurement` (the kind that attains it) and
        `note`. For a batch, the index has a further level for each batch axis.

    Raises
    ------
    ConvergenceError, TooLargeError
        If a bound that is named in `bounds` does not converge, or is too large.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> model = hs.examples.bloch_qubit.at(x=0, y=0, z=0.6)
    >>> table = hs.compare(model, interest=["x", "y"], bounds=["sld", "holevo", "most_informative"])
    >>> table["value"].round(4).to_dict()  # 2, 2 + 2 z and 4
    {'sld': 2.0, 'holevo': 3.2, 'most_informative': 4.0}
    """
    import pandas as pd

    check_settings(solver, tol)
    defined = list(BOUNDS) if isinstance(model, Model) else ["sld", "rld", "holevo"]
    names = defined if bounds is None else bound_names(bounds)
    question = Question.pose(model, weight, interest, jacobian)
    options = {"solver": solver} if tol is None else {"solver": solver, "tol": tol}
    results = [
        _unasked(name, question, options) if bounds is None else BOUNDS[name](question, **options) for name in names
    ]
    results = [_with_weakness(name, result, question) for name, result in zip(names, results, strict=True)]

    def column(attribute: str) -> Any:
        return np.ravel([np.broadcast_to(getattr(result, attribute), model.batch_shape) for result in results])

    index = pd.Index(names, name="bound")
    if batch := model.batch_shape:
        levels = [f"axis {axis}" for axis in range(len(batch))]
        index = pd.MultiIndex.from_product([names, *map(range, batch)], names=["bound", *levels])
    attained = _ATTAINED_BY.copy()
    if isinstance(model, Model) and model.dimension == 2:
        attained["gill_massar"] = attained["nagaoka_hayashi"] = attained["most_informative"]
    measurements = np.repeat([attained[name] for name in names], len(index) // len(names))
    numbers = {attribute: column(attribute) for attribute in ("value", "lower", "upper")}
    return pd.DataFrame(numbers | {"measurement": measurements, "note": column("note")}, index=index)


def _with_weakness(name: str, bound: Bound, question: Question) -> Bound:
    """The RLD and Gill-Massar bounds can lie below the SLD bound. They are then true, but say nothing."""
    if name not in ("rld", "gill_massar"):
        return bound
    is_vacuous = (np.ravel(bound.upper) < question.costs.total()[0]) & ~question.undetermined.any(1)
    notes = np.ravel(bound.note).astype(object)
    notes[is_vacuous] = [f"{_VACUOUS} {note}".strip() for note in notes[is_vacuous]]
    return replace(bound, note=reported(notes, np.shape(bound.note)))


def _unasked(name: str, question: Question, options: dict[str, Any]) -> Bound:
    try:
        if name not in _SLOW or Route.of(question, "auto") is not Route.BLOCKS or not question.posed.any():
            return BOUNDS[name](question, **options)
        points = int(question.posed.sum())
        first = Reduction(
            question, int(question.posed.argmax()), _SLOW[name].admit, options.get("tol", _SLOW_TOLERANCE)
        )
        seconds = points * _SLOW[name].usual_work(first.problem) / PER_SECOND
        if seconds <= _PATIENCE:
            return BOUNDS[name](question, **options, most_work=_PATIENCE * PER_SECOND / points)
        reason = f"it would take about {float(f'{seconds:.1g}'):,.0f} s. Name it in `bounds` to compute it."
    except TooLargeError as error:
        reason = str(error)
    except ConvergenceError as error:
        return error.bound
    return Bound(name, np.nan, np.nan, "", f"Left out: {reason}")
