"""Kraus operators and their derivatives, from the output for a maximally entangled input.

That state is C = a a^H, where the columns of a are the flat operators over sqrt(n). With the projector P on its
support,

    da = (1 - P/2) dC a (a^H a)^-1

gives dC = da a^H + a da^H, unless dC has a block inside the kernel. Then the rank changes, as for a rate at 0, and the
operators have no derivative.
"""

import math
from typing import NamedTuple

from holevo_sdp.arrays import Array, adjoint, reciprocal, squared_norm
from holevo_sdp.channels.outputs import output_model
from holevo_sdp.channels.steps import Jet
from holevo_sdp.models.base import state_of
from holevo_sdp.models.state import DirectSum


class KrausForm(NamedTuple):
    """`jets` (B, 1 + p, k, n_out, n_in) of k operators and their derivatives, and the Choi `state` with its errors."""

    jets: Array
    state: DirectSum


def kraus_form(choi: Jet, names: tuple[str, ...], inputs: int) -> KrausForm:
    state = state_of(output_model(choi, names))
    if choi.is_factor:
        factors = choi.values.reshape(-1, *choi.values.shape[-3:])
    else:
        a = state.factors()[:, None]
        size = a.shape[-2]
        inverse = a * reciprocal(squared_norm(a.mT))[..., None, :]  # the columns of a are orthogonal
        factors = choi.values.reshape(len(a), -1, size, size) @ inverse
        factors -= inverse @ (adjoint(a) @ factors) / 2
        factors[:, :1] = a
    return KrausForm(math.sqrt(inputs) * factors.mT.reshape(*factors.shape[:2], factors.shape[-1], -1, inputs), state)
