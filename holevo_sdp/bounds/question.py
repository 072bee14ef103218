"""A model and a target in one frame: what every bound starts from, and reports through."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import (
    Array,
    adjoint,
    anywhere,
    flatten,
    real_view,
    reciprocal,
    shaped,
    some,
    squared_norm,
    triangular_factor,
)
from holevo_sdp.bounds.bound import WIDEST_GAP, Bound
from holevo_sdp.bounds.notes import QUIET_GAP, model_notes, wide_note
from holevo_sdp.bounds.report import Ends, report
from holevo_sdp.geometry.metric import sld_metric
from holevo_sdp.geometry.spectral import SpectralForm, spectral_form
from holevo_sdp.geometry.target import Target, Weight, make_target
from holevo_sdp.geometry.uncertainty import CostRange, cost_range, maybe_zero
from holevo_sdp.models.base import AnyModel, state_of
from holevo_sdp.models.inputs import Matrix
from holevo_sdp.models.model import Model, require_dense, require_matrices
from holevo_sdp.models.modes import Modes
from holevo_sdp.models.names import Interest
from holevo_sdp.models.precision import NEGLIGIBLE_ERROR
from holevo_sdp.models.state import DirectSum

# Combinations of the wanted quantities whose row of G is below this share of the largest are rounding.
NEGLIGIBLE = 1e-13


class Question(NamedTuple):
    """What is asked about a model.

    Attributes:
        matrix: G (B, K, q) in the coordinates of `form`.
        undetermined: (B, K), the wanted quantities that change along a hidden direction. No upper end is then finite.
        is_infinite: (B,), where the dependence on one of them is absent, so that the lower end is infinite too.
        costs: the range of the SLD bound that the model's errors allow.
        solutions: the Holevo solution for each solver and tolerance, since other bounds start from it.
    """

    model: AnyModel
    target: Target
    form: SpectralForm
    matrix: Array
    undetermined: Array
    is_infinite: Array
    costs: CostRange
    solutions: dict[tuple[str, float], Any]

    @classmethod
    def pose(cls, model: AnyModel, weight: Weight, interest: Interest, jacobian: Matrix | None) -> Self:
        metric = sld_metric(state_of(model))
        target = make_target(model.names, model.batch_shape, weight, interest, jacobian)
        question = cls._in_form(model, target, spectral_form(metric))
        if not some(is_doubtful := maybe_zero(metric, target)):
            return question
        # The lower end is that of the reading in which those derivatives are zero.
        is_kept = ~is_doubtful[..., None]
        without = metric._replace(scores=metric.scores * is_kept, errors=metric.errors * is_kept)
        least = cls._in_form(model, target, spectral_form(without))
        costs = question.costs
        shares = np.minimum(least.costs.total()[0] * reciprocal(costs.total()[0]), 1)
        lower = np.where(is_doubtful.any(1, keepdims=True), costs.lower * shares[:, None], costs.lower)
        return question._replace(costs=costs._replace(lower=lower), is_infinite=least.is_infinite)

    @classmethod
    def _in_form(cls, model: AnyModel, target: Target, form: SpectralForm) -> Self:
        matrix = target.root @ target.whitened(form)
        undetermined = target.undetermined(form.directions)
        is_infinite = is_lost = anywhere(undetermined, 1)
        if some(is_lost):
            absent = form.directions.hidden * form.directions.is_absent[..., None]
            is_infinite = target.undetermined(form.directions._replace(hidden=absent)).any(1) & is_lost
        costs = cost_range(form, target, matrix, is_lost)
        if matrix.shape[1] > len(model.names):  # every bound depends on G^T G alone
            matrix = triangular_factor(matrix)
        return cls(model, target, form, matrix, undetermined, is_infinite, costs, {})

    @property
    def modes(self) -> Modes:
        return state_of(self.model).modes

    @property
    def state(self) -> DirectSum:
        """That of a model with finite matrices. Any other is refused."""
        return state_of(require_matrices(self.model))

    @property
    def sld_cost(self) -> Array:
        """|G|^2 (B,), the SLD bound of the model as given, wherever that is finite."""
        return squared_norm(flatten(self.matrix))

    @property
    def one_at_a_time_cost(self) -> Array:
        """(B,): what it costs to measure one SLD observable on each copy, the squared trace norm of G."""
        return np.linalg.svdvals(self.matrix).sum(1) ** 2

    @property
    def posed(self) -> Array:
        """(B,): the points that are left to a solver, because their bounds are neither zero nor undetermined."""
        return (self.sld_cost > 0) & ~self.undetermined.any(1)

    def sld_answer(self, name: str, observables: Callable[[], Array] | None = None) -> Bound:
        """The `Bound` for whatever equals the SLD bound."""
        cost = self.sld_cost
        return self.answer(name, "closed form", Ends(cost, cost), Ends(*self.costs.total()), observables=observables)

    def single_copy_ends(self, solved: Ends, rise: Array | float = np.inf) -> Ends:
        """The bracket of a bound for one copy at a time, widened by the model's errors.

        `rise` is what the levels that are not resolved can add to the solution's cost, if that is known.
        """
        upper = np.minimum(solved.upper * (1 + 2 * self.faint_purity()), solved.upper + rise)
        return Ends(*self.costs.around_single_copy(solved.lower, upper, count=self.matrix.shape[1]))

    def feels_lost_levels(self) -> Array:
        """(B,): where it pays to give `single_copy_ends` a rise. The blocks of several copies do not know theirs."""
        return (self.faint_purity() > NEGLIGIBLE_ERROR) & (self.state.copies == 1)

    def faint_purity(self) -> Array:
        """(B,): the norm of the scores on modes that may or may not be pure, and whose scores are below that doubt.

        Those are at the end of a thermal tail. Observables can cancel their commutators on a pure mode, however faint,
        and so a bound can be lower by twice this share if these modes are pure than if they are not.
        """
        doubts, scores = self.modes.mixedness_errors * (self.modes.mixedness == 0), self.form.scores
        if not some(doubts):
            return np.zeros(len(doubts))
        squares = np.einsum("bqm,bqm->bm", scores, scores).reshape(*doubts.shape, -1).sum(-1)
        return np.sqrt(np.vecdot(squares, squares < doubts**2))

    def answer(
        self,
        name: str,
        method: str | Sequence[str],
        solved: Ends,
        widened: Ends,
        *,
        tol: float = 0,
        widest: float = WIDEST_GAP,
        observables: Callable[[], Array] | None = None,
    ) -> Bound:
        """The `Bound` with the `widened` ends, made infinite and annotated where the model calls for it."""
        notes = model_notes(self.model.names, self.form, self.target, self.undetermined, self.is_infinite)
        if self.form.directions.hidden.size:
            widened = Ends(*np.where(self.is_infinite, np.inf, widened))
        allowed = solved.upper - solved.lower + max(tol, QUIET_GAP) * self.costs.centre.sum(1)
        for point in (widened.upper > widened.lower + allowed).nonzero()[0].tolist():
            notes[point] = notes[point] or wide_note(widened.lower[point], widened.upper[point])
        build = observables if isinstance(self.model, Model) else None
        batch = self.model.batch_shape
        return report(
            Bound, name, batch, method, solved, widened, notes, tol=tol, widest=widest, build_observables=build
        )

    def observables(self, optimal: Array | None = None, beyond: Array | None = None) -> Array:
        """Matrices for the wanted quantities: the SLD solution, unless others are given for the rows of G.

        Those are `optimal` amplitudes (B, K, m), or matrices (B, K, n, n) to be added `beyond` the SLD solution.
        """
        jacobian, scores = self.target.jacobian, self.form.scores
        require_dense(require_matrices(self.model), "The observables", jacobian.shape[1])
        if optimal is not None:
            outside = self.unweighting() @ (optimal - optimal @ scores.mT @ scores)
            operators = self.operators(*self.solution(jacobian, outside))
        elif beyond is not None:
            beyond = (self.unweighting() @ flatten(beyond)).reshape(len(beyond), -1, *beyond.shape[2:])
            operators = beyond + self.operators(*self.solution(jacobian - self.responses(beyond)))
        else:
            operators = self.operators(*self.solution(jacobian))
        operators[self.undetermined.any(1)] = np.nan
        return shaped(operators, self.model.batch_shape)

    def solution(self, responses: Array, outside: Array | float = 0) -> tuple[Array, Array]:
        """Amplitudes and poles with these `responses` (., K, p), of least variance but for `outside`."""
        form, own = self.form, self.modes.amplitudes
        amplitudes = responses @ form.transform.mT @ form.scores + outside
        # Where the rank changes, entries inside the kernel meet the remaining constraints at no cost.
        missing, singular = responses - amplitudes @ real_view(own).mT, form.directions.singular
        return amplitudes.view(own.dtype), missing @ singular.mT @ singular @ form.metric.kernel.poles

    def operators(self, amplitudes: Array, poles: Array) -> Array:
        return self.state.operators(amplitudes, poles).astype(complex, copy=False)

    def responses(self, operators: Array) -> Array:
        """tr(D_j X_k), (B, K, p)."""
        return (flatten(operators) @ adjoint(flatten(self.state.matrices()[1]))).real

    def unweighting(self) -> Array:
        """(B, K, .): from the rows of G to the wanted quantities, as far as those carry weight."""
        rotation, sizes, directions = np.linalg.svd(self.matrix, full_matrices=False)
        inverse = reciprocal(sizes * (sizes > NEGLIGIBLE * sizes[:, :1]))[:, None]
        # A pseudo-inverse that is multiplied out first would lose as many digits as the quantities' units differ.
        return self.target.whitened(self.form) @ directions.mT * inverse @ rotation.mT
