"""Partial traces and tensor products, of states in whichever form they are held."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from holevo_sdp.arrays import EPS, Array, adjoint, flatten, kron, norm, source_points
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import as_count, large_number, require_size, shape_of
from holevo_sdp.models.precision import ROUNDED_ZERO, Errors
from holevo_sdp.models.state import DirectSum


class Held(NamedTuple):
    """B states and their derivatives, as `jets` (B, 1 + p, n, .) of factors, matrices, or columns of probabilities.

    `entries` are the errors of each entry, or None. The `errors` are the rest, as arrays over the points.
    """

    form: Literal["factor", "probabilities", "matrices"]
    jets: Array
    entries: Array | None
    errors: Errors

    @classmethod
    def of_factor(cls, state: DirectSum) -> Self:
        return cls._with_errors("factor", np.asarray(state.factor_jet()), state.uniform_errors(1))

    @classmethod
    def of_probabilities(cls, state: DirectSum) -> Self:
        return cls._with_errors("probabilities", _as_jets(*state.diagonal_jet())[..., None], state.errors)

    @classmethod
    def of_matrices(cls, state: DirectSum) -> Self:
        return cls._with_errors("matrices", _as_jets(*state.single_matrices()), state.matrix_errors())

    @classmethod
    def _with_errors(cls, form: Any, jets: Array, given: Errors | None) -> Self:
        known, entries, zeros = given or Errors(), None, np.zeros((len(jets), jets.shape[1] - 1))
        if known.state_entries is not None and known.derivative_entries is not None:
            entries = _as_jets(known.state_entries, known.derivative_entries).reshape(jets.shape)
        atol = known.atol + np.zeros(len(jets))
        return cls(
            form,
            jets,
            entries,
            Errors(atol, known.derivatives + zeros, None, None, known.rounding + zeros, known.rates + zeros),
        )

    def spread(self, own: tuple[int, ...], batch: tuple[int, ...], places: list[int], count: int) -> "Held":
        """From its `own` batch to a larger one, and with its parameters at these `places` among `count`."""
        points = source_points(own, batch)

        def placed(array: Any, first: int) -> Array:
            wide = np.zeros((len(points), first + count, *array.shape[2:]), array.dtype)
            wide[:, [*range(first), *(first + place for place in places)]] = array[points]
            return wide

        atol, derivatives, _, _, rounding, rates = self.errors
        errors = Errors(
            np.asarray(atol)[points], placed(derivatives, 0), None, None, placed(rounding, 0), placed(rates, 0)
        )
        return Held(self.form, placed(self.jets, 1), None if self.entries is None else placed(self.entries, 1), errors)

    def as_input(self) -> tuple[Array, Array, Errors]:
        """The states, their derivatives and their errors, as a model of this form takes them."""
        columns = 0 if self.form == "probabilities" else slice(None)
        errors = self.errors
        if self.entries is not None:
            entries = self.entries[..., columns]
            errors = errors._replace(state_entries=entries[:, 0], derivative_entries=entries[:, 1:])
        return self.jets[:, 0, :, columns], self.jets[:, 1:, :, columns], errors


def _as_jets(values: Array, slopes: Array) -> Array:
    return np.concatenate([values[:, None], slopes], axis=1)


def tensor_product(first: Held, second: Held) -> Held:
    """Of two states with the same points and parameters."""
    shape = (*first.jets.shape[:2], *np.multiply(first.jets.shape[2:], second.jets.shape[2:]).tolist())
    require_size("The product", shape, "The Fisher matrices of independent systems add, which needs no product.")
    entries = None
    if first.entries is not None:
        entries = _product_rule(first.entries, np.abs(second.jets))
    if second.entries is not None:
        entries = _product_rule(np.abs(first.jets), second.entries) + (0 if entries is None else entries)
    one, other = first.errors, second.errors
    errors = Errors(
        atol=one.atol + other.atol,
        derivatives=one.derivatives + other.derivatives,
        rounding=one.rounding + other.rounding,
        rates=one.rates + other.rates,
    )
    return Held(first.form, _product_rule(first.jets, second.jets), entries, errors)


def _product_rule(first: Array, second: Array) -> Array:
    jets = kron(first, second[:, :1])
    jets[:, 1:] += kron(first[:, :1], second[:, 1:])
    return jets


class Split(NamedTuple):
    """Subsystems of these `dimensions`, in an `order` that begins with those to keep, which have `kept` levels."""

    dimensions: tuple[int, ...]
    order: tuple[int, ...]
    kept: int

    @classmethod
    def read(cls, dims: Any, keep: Any, dimension: int) -> Self:
        if len(shape_of(dims)) != 1:
            raise ModelError(f"dims is {dims!r}, but must list the subsystems' dimensions, as a Qobj's dims[0] does.")
        dimensions = tuple(as_count(size, "A dimension in dims") for size in dims)
        if math.prod(dimensions) != dimension:
            raise ModelError(
                f"The product of dims is {math.prod(dimensions)}, but the dimension is {large_number(dimension)}."
            )
        chosen = [
            as_count(index, "An index in keep", least=0) for index in (keep if isinstance(keep, Iterable) else [keep])
        ]
        if not chosen or len(set(chosen)) < len(chosen) or max(chosen) >= len(dimensions):
            raise ModelError(
                f"keep is {keep!r}, but must name some of the subsystems 0 to {len(dimensions) - 1}, each once."
            )
        others = [index for index in range(len(dimensions)) if index not in chosen]
        return cls(dimensions, (*chosen, *others), math.prod(dimensions[index] for index in chosen))

    def levels(self) -> Array:
        """(kept, others): the level of the whole system for each pair of levels."""
        return (
            np.arange(math.prod(self.dimensions)).reshape(self.dimensions).transpose(self.order).reshape(self.kept, -1)
        )


def partial_trace(held: Held, split: Split) -> Held:
    levels = split.levels()
    if held.form == "factor":
        return held._replace(jets=_narrowed(flatten(held.jets[:, :, levels])))
    rows, columns = (levels[:, None], levels[None] if held.form == "matrices" else np.zeros((1, 1, 1), int))
    terms, others = held.jets[:, :, rows, columns], levels.shape[1]
    jets, entries = terms.sum(-1), EPS * np.abs(terms).sum(-1)
    if held.entries is not None:
        entries += held.entries[:, :, rows, columns].sum(-1)

    # Of a parameter that acts on the other subsystems alone, only the rounding of its derivative is left.
    left, before = norm(flatten(jets[:, 1:])), others**0.5 * norm(flatten(held.jets[:, 1:]))
    cancelled = np.where(left < ROUNDED_ZERO * before, left + EPS * before, 0)
    atol, derivatives, _, _, rounding, rates = held.errors
    return Held(
        held.form,
        jets,
        entries,
        Errors(others * atol, others * derivatives + cancelled, None, None, others * rounding + cancelled, rates),
    )


def _narrowed(jets: Array) -> Array:
    """A factor needs no more columns than rows. If a^H = Q R, then a Q and da Q give the same state and derivatives."""
    if jets.shape[-1] <= jets.shape[-2]:
        return jets
    return jets @ np.linalg.qr(adjoint(jets[:, :1])).Q
