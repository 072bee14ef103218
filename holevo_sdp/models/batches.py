"""Joins the models of single points into one batch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from holevo_sdp.arrays import EPS, Array, shaped
from holevo_sdp.errors import ModelError
from holevo_sdp.models.base import AnyModel, holding, state_of
from holevo_sdp.models.checks import Input
from holevo_sdp.models.gaussian import GaussianModel
from holevo_sdp.models.model import (
    Model,
    classical_model,
    factor_model,
    is_classical,
    matrix_model,
    require_matrices,
)
from holevo_sdp.models.moments import Moments
from holevo_sdp.models.names import Names
from holevo_sdp.models.precision import Errors
from holevo_sdp.models.state import DirectSum


def stacked(models: Sequence[AnyModel], batch: tuple[int, ...]) -> AnyModel:
    """The `models` are the points of the flattened `batch`. Each keeps its errors."""
    if len(layouts := {_layout(model) for model in models}) > 1 or models[0].batch_shape:
        raise ModelError(
            f"A batch needs models of one point each, of one size and with the same parameters, but the function "
            f"returns {sorted(map(str, layouts))}. Use sweep."
        )
    names = models[0].names
    if isinstance(models[0], GaussianModel):
        moments: list[Any] = list(map(state_of, models))
        cov, slopes = (np.concatenate([getattr(state, part) for state in moments]) for part in ("cov", "slopes"))
        given = Input(batch, names, EPS, EPS, _joined([state.errors for state in moments], slopes[:, 0], slopes))
        return holding(GaussianModel, Moments(cov, slopes, moments[0].commutators, given), names, batch)

    finite = [require_matrices(model) for model in models]
    states = [state_of(model) for model in finite]
    if (joined := DirectSum.stacked_spectra(states)) is not None:
        return holding(Model, joined, names, batch).copies(states[0].copies)
    jets = [jet for state in states if (jet := state.factor_jet()) is not None]
    build: Callable[[Array, Array, Names, Errors | None], Model]
    if len(jets) == len(states) and len({jet.shape for jet in jets}) == 1:
        jet = np.concatenate(jets)
        build, values, slopes, errors = factor_model, jet[:, 0], jet[:, 1:], [state.errors for state in states]
    elif all(map(is_classical, finite)):
        values, slopes = map(np.concatenate, zip(*(state.diagonal_jet() for state in states), strict=True))
        build, errors = classical_model, [state.errors for state in states]
    else:
        values, slopes = map(np.concatenate, zip(*(state.single_matrices() for state in states), strict=True))
        build, errors = matrix_model, [state.matrix_errors() for state in states]
    model = build(shaped(values, batch), shaped(slopes, batch), names, _joined(errors, values, slopes))
    return model.copies(states[0].copies)


def _layout(model: AnyModel) -> tuple[object, ...]:
    state: Any = state_of(model)
    size = state.commutators.tobytes() if isinstance(model, GaussianModel) else (state.single_dimension, state.copies)
    return repr(model), hash(size)


def _joined(errors: Sequence[Errors | None], values: Array, slopes: Array) -> Errors | None:
    """The errors of the points, whose `values` and `slopes` are stacked."""
    if not any(errors):
        return None
    shapes = [(), slopes.shape[1:2], values.shape[1:], slopes.shape[1:], slopes.shape[1:2], slopes.shape[1:2]]
    fields: list[Any] = []
    for shape, parts in zip(shapes, zip(*(each or Errors() for each in errors), strict=True), strict=True):
        if all(part is None for part in parts):
            fields.append(None)
        else:
            fields.append(np.array([_of_shape(part, shape) for part in parts]))
    return Errors(*fields)


def _of_shape(errors: Array | float | None, shape: tuple[int, ...]) -> Array:
    array = np.asarray(0.0 if errors is None else errors)
    return array.reshape(shape) if array.ndim else np.full(shape, array)
