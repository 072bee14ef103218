"""Which bounds coincide at a point, read off the commutation operator i t on the wanted scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from holevo_sdp.arrays import Array, adjoint, flatten, norm, normalised, real_view, reciprocal, reported
from holevo_sdp.errors import ModelError
from holevo_sdp.geometry.metric import sld_metric
from holevo_sdp.geometry.spectral import SpectralForm, spectral_form
from holevo_sdp.geometry.target import make_target
from holevo_sdp.models.base import AnyModel, state_of, threaded
from holevo_sdp.models.checks import place
from holevo_sdp.models.eigenpairs import pair_operators
from holevo_sdp.models.inputs import as_between
from holevo_sdp.models.model import Model
from holevo_sdp.models.names import Interest
from holevo_sdp.models.precision import SAFETY

# The default tolerance follows the model's errors between these limits.
_TOLERANCES = 1e-9, 1e-3

# Normalised rows with a smaller singular value repeat each other, to rounding.
_INDEPENDENT = 1e-12

_CLASSES = ("d_invariant", "asymptotically_classical", "classical", "commuting")


@dataclass(frozen=True, eq=False, repr=False)
class Classification:
    """Which bounds coincide for every weight on the wanted parameters, as `classify` finds it.

    The effective SLDs are those of the wanted parameters, less their projections on the nuisance SLDs. For a batch,
    each attribute is an array.

    Attributes
    ----------
    d_invariant : bool
        The commutation operator maps the effective SLDs into the span of all SLDs. Then Holevo = RLD.
    asymptotically_classical : bool
        The effective SLDs commute on average. Then Holevo = SLD.
    classical : bool
        Both of those. Then SLD = RLD.
    commuting : bool or None
        The effective SLDs commute on the support of the state. Then Nagaoka-Hayashi = SLD, and at full rank one
        projective measurement attains that. None for a Gaussian model.
    incompatibility : float
        From 0 to 1: the largest |tr(rho [L, L'])| / 2 over orthonormal L and L' in the span of the effective SLDs.
        The Holevo bound is at most 1 + incompatibility times the SLD bound.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> found = hs.classify(hs.examples.dice.at())
    >>> found.classical, found.commuting, found.incompatibility
    (True, True, 0.0)
    """

    d_invariant: Any
    asymptotically_classical: Any
    classical: Any
    commuting: Any
    incompatibility: Any

    def __repr__(self) -> str:
        if np.ndim(self.incompatibility):
            counts = [f"{np.sum(flags)} {name}" for name in _CLASSES if (flags := getattr(self, name)) is not None]
            extent = f"{self.incompatibility.min():.3g} to {self.incompatibility.max():.3g}"
            return f"Of {self.incompatibility.size} points: {', '.join(counts)}; incompatibility {extent}."
        if self.commuting:
            also = " = RLD" if self.classical else ""
            return f"Commuting SLDs: Nagaoka-Hayashi = Holevo = SLD{also}. No sign that joint measurements help."
        if self.asymptotically_classical:
            kind = "Classical: Holevo = SLD = RLD" if self.classical else "Asymptotically classical: Holevo = SLD"
            return f"{kind}. " + (
                "Joint measurements attain it." if self.commuting is None else "Only joint measurements attain it."
            )
        kind = "D-invariant: Holevo = RLD," if self.d_invariant else "Generic: Holevo lies"
        return (
            f"{kind} up to {self.incompatibility:.1%} above SLD. No measurement attains SLD for every weight; "
            "compare() shows what joint ones gain."
        )


@threaded
def classify(model: AnyModel, *, interest: Interest = None, tol: float | None = None) -> Classification:
    """Find which bounds coincide for every weight, without computing them.

    It tests the effective SLDs L_k, which are those of the wanted parameters less their projections on the nuisance
    SLDs: whether tr(rho [L_k, L_l]) = 0, whether they commute on the support of rho, and whether the commutation
    operator maps them into the span of all SLDs. The parameters' units do not matter.

    Parameters
    ----------
    model : Model or GaussianModel
        The state rho and its derivatives D_j along p parameters, at one point or a batch of points.
    interest : str, int or list of them, optional
        The K wanted parameters, by name or index; by default all. The rest are nuisance. The name of a vector
        parameter stands for all its entries.
    tol : float, optional
        A property holds if it is violated by at most this, on scores of unit variance. By default 1e-9, or up to 1e-3
        if the derivatives are noisier.

    Returns
    -------
    Classification
        The flags `d_invariant`, `asymptotically_classical`, `classical` and `commuting`, and the `incompatibility`.

    Raises
    ------
    ModelError
        If the state does not determine a parameter that is named in `interest`.

    Examples
    --------
    >>> import holevo_sdp as hs
    >>> found = hs.classify(hs.examples.bloch_qubit.at(x=0, y=0, z=0.6))
    >>> found.d_invariant, found.asymptotically_classical, round(found.incompatibility, 4)  # the last is z
    (True, False, 0.6)
    """
    modes, batch = state_of(model).modes, model.batch_shape
    form = spectral_form(sld_metric(state_of(model)))
    wanted = _wanted_scores(model, form, interest).view(modes.amplitudes.dtype)
    limit = _noise(form) if tol is None else as_between(tol, "tol", 0, 1)

    commuted, is_complex = wanted * (1 - modes.mixedness)[:, None], np.iscomplexobj(wanted)
    incompatibility = np.zeros(len(wanted))
    if is_complex:  # otherwise the scores are real, and their images under i t orthogonal to them all
        commuted = real_view(1j * commuted)
        incompatibility = np.minimum(np.linalg.eigvalsh(1j * real_view(wanted) @ commuted.mT)[:, -1], 1)
        commuted -= commuted @ form.scores.mT @ form.scores
    d_invariant, on_average = norm(flatten(commuted)) <= limit, incompatibility <= limit
    commuting = None
    if isinstance(model, Model):
        commuting = reported(on_average & (_commutators(model, wanted) <= limit), batch)
    return Classification(
        d_invariant=reported(d_invariant, batch),
        asymptotically_classical=reported(on_average, batch),
        classical=reported(d_invariant & on_average, batch),
        commuting=commuting,
        incompatibility=reported(np.abs(incompatibility), batch),
    )


def _wanted_scores(model: AnyModel, form: SpectralForm, interest: Interest) -> Array:
    """An orthonormal basis (B, K, m) of the effective scores, with zero rows for what is known exactly."""
    if interest is None:
        return form.scores
    target = make_target(model.names, model.batch_shape, None, interest, None)
    if (lost := target.undetermined(form.directions)).any():
        point, row = np.argwhere(lost)[0]
        raise ModelError(
            f"The state{place(point, model.batch_shape)} does not determine {target.labels[row]}, so every bound on it "
            "is infinite. Fix a nuisance parameter, or want another."
        )
    _, sizes, basis = np.linalg.svd(normalised(target.whitened(form)), full_matrices=False)
    return basis * (sizes > _INDEPENDENT)[..., None] @ form.scores


def _noise(form: SpectralForm) -> Array:
    precision = form.metric.precision
    errors = norm(form.metric.scores) * precision.derivatives * reciprocal(precision.sizes)
    return np.clip(SAFETY * np.vecdot(np.abs(form.transform), errors[:, None]).max(1), *_TOLERANCES)


def _commutators(model: Model, wanted: Array) -> Array:
    """The size (B,) of rho^(1/2) [L, L'] rho^(1/2) for two generic sums of the scores; zero only if all commute."""
    state, squares = state_of(model), np.zeros(len(wanted))
    sums = np.random.default_rng(0).normal(size=(2, wanted.shape[1])) @ wanted
    for system in state.eigensystems:
        if system.indices.shape[1] > 1:
            operators = pair_operators(system, state.modes.gains, sums) / state.copies**0.5
            rows = np.sqrt(system.values)[:, None, :, : system.rank, None] * operators[..., : system.rank, :]
            product = rows[:, 0] @ adjoint(rows[:, 1])
            squares += norm(norm(flatten(product - adjoint(product)))) ** 2
    return np.sqrt(squares)
