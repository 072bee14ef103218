"""From outcomes in the blocks of a model to the `Measurement` in the user's basis and quantities."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, norm, normalised, projectors
from holevo_sdp.bounds.measurement import Measurement, measurement_on
from holevo_sdp.bounds.question import NEGLIGIBLE, Question
from holevo_sdp.geometry.blocks import BlockForm
from holevo_sdp.models.model import require_dense, require_matrices

# Below this share of G's largest singular value, a combination's estimates show the rounding of the others'.
_SLIGHT = 1e-6

# Effects that miss the identity by a smaller trace do so by rounding.
_COMPLETE = 1e-10

# A correction's eigenvalue below this share of its largest is rounding, and needs no outcome.
_NO_CORRECTION = 1e-12


class Design(NamedTuple):
    """The measurement at one `point`: `bras` over the blocks of `frame`, and `estimates` for the rows of G."""

    point: int
    frame: BlockForm
    bras: Array
    estimates: Array

    def by_block(self, bras: Array) -> list[Array]:
        """Some of the bras, cut into their parts on each block."""
        return np.split(bras, np.cumsum([block.rows.shape[-1] for block in self.frame.blocks])[:-1], axis=1)


def needs_spare_shots(question: Question) -> Array:
    """(B,): where the design alone is biased, because the rank changes or a wanted quantity has next to no weight."""
    wanted, sizes = question.target.whitened(question.form), np.linalg.svdvals(question.matrix)
    independent = np.count_nonzero(np.linalg.svdvals(normalised(wanted)) > NEGLIGIBLE, axis=1)
    is_weightless: Array = np.count_nonzero(sizes > _SLIGHT * sizes[:, :1], axis=1) < independent
    return is_weightless | question.form.directions.singular.any((1, 2))


def realise(question: Question, designs: Iterable[Design], spare: Array) -> Measurement:
    """The designs at their points, with a `spare` (B,) share of the shots spent on removing their bias."""
    model, count = require_matrices(question.model), question.target.jacobian.shape[1]
    require_dense(model, "The effects", 2 * count)
    outcomes = [(np.empty((0, model.dimension, model.dimension)), np.empty((0, count)))] * len(spare)
    unweighting = question.unweighting()
    for design in designs:
        point, frame, bras, estimates = design
        # Outcomes without an estimate merge into the single effect that completes the measurement.
        has_estimate = norm(estimates) > NEGLIGIBLE * norm(estimates).max()
        require_dense(model, "The effects", int(has_estimate.sum()))
        effects = frame.lift(list(map(projectors, design.by_block(bras[has_estimate]))))
        outcomes[point] = (
            effects * (1 - spare[point]),
            estimates[has_estimate] @ unweighting[point].T / (1 - spare[point]),
        )
    if spare.any():
        _spend_spare_shots(question, outcomes, spare)
    for point, (effects, estimates) in enumerate(outcomes):
        if (rest := np.eye(model.dimension) - effects.sum(0)).trace().real > _COMPLETE:
            outcomes[point] = np.concatenate([effects, [rest]]), np.vstack([estimates, np.zeros(count)])
    effects, estimates = map(_padded, zip(*outcomes, strict=True))
    estimates[question.undetermined.any(1)] = np.nan
    return measurement_on(model, effects + 0j, estimates)


def _spend_spare_shots(question: Question, outcomes: list[tuple[Array, Array]], spare: Array) -> None:
    """Measure the observables that cancel the bias. They lie in the kernel or carry no weight, and so cost nothing."""
    observables = np.array([np.tensordot(estimates.T, effects, 1) for effects, estimates in outcomes])
    corrections = question.operators(*question.solution(question.target.jacobian - question.responses(observables)))
    # Along these axes the quantities that carry weight are apart from those that carry none.
    root = question.target.root
    is_singular = np.count_nonzero(norm(root), axis=1) < root.shape[2]
    axes = np.where(is_singular[:, None, None], np.linalg.svd(root).Vh, np.eye(root.shape[2]))
    values, vectors = np.linalg.eigh((axes @ flatten(corrections)).reshape(corrections.shape))
    axes = np.broadcast_to(axes, (len(spare), *axes.shape[1:]))
    for point in np.flatnonzero(spare):
        sizes, chance = np.abs(values[point]), spare[point] / axes.shape[1]
        axis, level = np.nonzero(sizes > _NO_CORRECTION * sizes.max(1, keepdims=True))
        effects = chance * projectors(adjoint(vectors[point])[axis, level])
        estimates = values[point, axis, level, None] * axes[point, axis] / chance
        outcomes[point] = np.concatenate([outcomes[point][0], effects]), np.vstack([outcomes[point][1], estimates])


def _padded(stacks: tuple[Array, ...]) -> Array:
    most = max(map(len, stacks))
    return np.array([np.concatenate([stack, np.zeros((most - len(stack), *stack.shape[1:]))]) for stack in stacks])
