"""A model and a target in one frame: what every bound starts from, and reports through."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, norm, real_view, reciprocal, squared_norm, triangular_factor
from holevo_sdp.bounds.bound import WIDEST_GAP, Bound
from holevo_sdp.errors import ConvergenceError
from holevo_sdp.geometry.spectral import SpectralForm, sld_metric, spectral_form
from holevo_sdp.geometry.target import Target, make_target
from holevo_sdp.models.audit import DERIVATIVE_ROUNDING, ROUNDED_ZERO, place
from holevo_sdp.models.base import BaseModel, require_model
from holevo_sdp.models.model import Model, require_matrices
from holevo_sdp.models.names import Interest

# Combinations of the wanted quantities whose row of G is below this share of the largest are rounding.
NEGLIGIBLE = 1e-13

# A closed bracket's ends can cross by this much.
_ROUNDING = 1e-10

# The error of a derivative that is no larger than a rounded zero.
_FAINTEST = DERIVATIVE_ROUNDING * ROUNDED_ZERO

_MAY_BE_ZERO = "The tiny derivative along {0!r} counts as real. If it is a rounded zero, use model.fix({0!r})."

_RANK_CHANGES = (
    "The rank of the state changes here, as far as its noise lets one tell. Directions that leave its support count as "
    "known exactly, which is the limit from inside."
)


class Question(NamedTuple):
    """`matrix` is G (B, K, q) in the coordinates of `form`. `undetermined` (B, K) marks the hopeless rows.

    `solutions` keeps the Holevo solution for each solver and tolerance, since other bounds start from it.
    """

    model: BaseModel
    target: Target
    form: SpectralForm
    matrix: Array
    undetermined: Array
    solutions: dict[tuple[str, float], tuple[str, Array, Array, Array]]

    @classmethod
    def pose(cls, model: BaseModel, weight: Any, interest: Interest, jacobian: Any) -> Self:
        target = make_target(require_model(model).names, model.batch_shape, weight, interest, jacobian)
        form = spectral_form(sld_metric(model.modes))
        matrix = target.root @ target.whitened(form)
        if matrix.shape[1] > len(model.names):  # every bound depends on G^T G alone
            matrix = triangular_factor(matrix)
        return cls(model, target, form, matrix, target.undetermined(form.directions), {})

    @property
    def sld_cost(self) -> Array:
        """|G|^2 (B,), the SLD bound wherever that is finite."""
        return squared_norm(flatten(self.matrix))

    @property
    def one_at_a_time_cost(self) -> Array:
        """(B,): what it costs to measure one SLD observable on each copy, the squared trace norm of G."""
        cost: Array = np.linalg.svdvals(self.matrix).sum(1) ** 2
        return cost

    @property
    def posed(self) -> Array:
        """(B,): the points whose bounds are neither zero nor infinite."""
        return (self.sld_cost > 0) & ~self.undetermined.any(1)

    def answer(
        self,
        name: str,
        method: str | list[str],
        lower: Array,
        upper: Array,
        *,
        tol: float = 0,
        widest: float = WIDEST_GAP,
        observables: Callable[[], Array] | None = None,
    ) -> Bound:
        """The `Bound` with these ends (B,), made infinite and annotated where the model calls for it."""
        infinite = self.undetermined.any(1)
        if (crossed := ~infinite & (lower > upper * (1 + _ROUNDING))).any():
            raise ArithmeticError(
                f"The {name} bound{place(int(crossed.argmax()), self.model.batch_shape)} has a lower end above its "
                "upper end, so one of their checks is at fault. Try another solver, and please report this model."
            )
        lower, upper = np.where(infinite, np.inf, [np.minimum(lower, upper), upper])
        notes = self._notes()
        short = np.flatnonzero(~(upper <= lower * (1 + tol)))
        gaps = upper[short] / lower[short] - 1
        for point, gap in zip(short.tolist(), gaps, strict=True):
            notes[point] = f"The bracket stopped at {gap:.1e}, short of tol={tol:g}. {notes[point]}".strip()

        methods = np.full(len(lower), method, object)
        observables = observables if isinstance(self.model, Model) else None
        bound = Bound(name, *map(self.model.reported, (lower, upper, methods, notes)), build_observables=observables)
        if not (gaps <= widest).all():
            worst = short[gaps.argmax()]
            raise ConvergenceError(
                f"The {name} bound{place(worst, self.model.batch_shape)} lies in [{lower[worst]:.10g}, "
                f"{upper[worst]:.10g}], and {methods[worst]} could not narrow that. Try another solver, or read "
                "this error's `bound`.",
                bound,
            )
        return bound

    def observables(self, optimal: Array | None = None, beyond: Array | None = None) -> Array:
        """Matrices for the wanted quantities: the SLD solution, unless others are given for the rows of G.

        Those are `optimal` amplitudes (B, K, m), or matrices (B, K, n, n) to be added `beyond` the SLD solution.
        """
        jacobian, scores = self.target.jacobian, self.form.scores
        require_matrices(self.model).require_dense("The observables", jacobian.shape[1])
        if optimal is not None:
            outside = self.unweighting() @ (optimal - optimal @ scores.mT @ scores)
            operators = self.operators(*self.solution(jacobian, outside))
        elif beyond is not None:
            beyond = (self.unweighting() @ flatten(beyond)).reshape(len(beyond), -1, *beyond.shape[2:])
            operators = beyond + self.operators(*self.solution(jacobian - self.responses(beyond)))
        else:
            operators = self.operators(*self.solution(jacobian))
        operators[self.undetermined.any(1)] = np.nan
        return self.model.shaped(operators)

    def solution(self, responses: Array, outside: Array | float = 0) -> tuple[Array, Array]:
        """Amplitudes and kernel blocks with these `responses` (., K, p), of least variance but for `outside`."""
        modes, form = self.model.modes, self.form
        amplitudes = responses @ form.transform.mT @ form.scores + outside
        # Where the rank changes, blocks inside the kernel meet the remaining constraints at no cost.
        missing, singular = responses - amplitudes @ real_view(modes.amplitudes).mT, form.directions.singular
        return amplitudes.view(modes.entries.dtype), missing @ singular.mT @ singular @ modes.kernel.blocks

    def operators(self, amplitudes: Array, kernel_blocks: Array) -> Array:
        operators = self.model.state.operators(amplitudes, kernel_blocks).astype(complex, copy=False)
        return operators * np.eye(operators.shape[-2]) if operators.shape[-1] == 1 else operators

    def responses(self, operators: Array) -> Array:
        """tr(D_j X_k), (B, K, p)."""
        responses: Array = (flatten(operators) @ adjoint(flatten(self.model.state.matrices()[1]))).real
        return responses

    def unweighting(self) -> Array:
        """(B, K, .): from the rows of G to the wanted quantities, as far as those carry weight."""
        rotation, sizes, directions = np.linalg.svd(self.matrix, full_matrices=False)
        inverse = reciprocal(sizes * (sizes > NEGLIGIBLE * sizes[:, :1]))[:, None]
        # A pseudo-inverse that is multiplied out first would lose as many digits as the quantities' units differ.
        unweighting: Array = self.target.whitened(self.form) @ directions.mT * inverse @ rotation.mT
        return unweighting

    def _notes(self) -> Array:
        """(B,): what the model and the target call for, whatever the bound."""
        modes, notes = self.model.modes, np.full(len(self.matrix), "", object)
        if modes.kernel.blocks.size:
            notes[self.form.directions.singular.any((1, 2))] = _RANK_CHANGES
        for point in np.flatnonzero(self.undetermined.any(1)).tolist():
            notes[point] = self._why_infinite(point)
        if modes.errors.min() < _FAINTEST:
            is_tiny = modes.errors < np.minimum(_FAINTEST, norm(modes.entries))
            for point, index in np.argwhere(is_tiny & ~self.target.jacobian.any(1)).tolist():
                notes[point] = f"{notes[point]} {_MAY_BE_ZERO.format(self.model.names[index])}".strip()
        return notes

    def _why_infinite(self, point: int) -> str:
        lost = ", ".join(self.target.labels[row] for row in np.flatnonzero(self.undetermined[point]))
        return (
            f"The state does not determine {lost}: some change of the parameters alters that, and leaves "
            "the state the same to first order, or to within its noise."
        )
