"""What a single-copy solution would cost more if the levels that rounding hides were as high as they could be.

The solvers take those levels as kernel. `Question.single_copy_ends` has an estimate that holds for any solution, and
these are the values for the one that was found. At the end of a thermal tail they are smaller by many digits.
"""

from itertools import combinations

import numpy as np

from holevo_sdp.arrays import Array, adjoint, squared_norm, trace_norm
from holevo_sdp.bounds.realisation import Design
from holevo_sdp.geometry.blocks import BlockForm


def rise_of_measurement(design: Design) -> float:
    """Each outcome gains the probability that it has on the lost levels."""
    frame, squares = design.frame, squared_norm(design.estimates)
    moments = frame.unsplit([(adjoint(bras) * squares @ bras)[None] for bras in design.by_block(design.bras)])
    rise = 0.0
    for block, (moment,) in zip(frame.unsplit_blocks, moments, strict=True):
        rank = len(block.roots)
        rise += float(np.vdot(block.lost_roots, block.lost_roots @ moment[rank:, rank:]).real)
    return rise


def rise_of_observables(frame: BlockForm, observables: list[Array]) -> float:
    """For the Nagaoka-Hayashi cost of these `observables` X (K, n, n) in each block.

    Y = rho^(1/2) X gains a row for each lost level, and L the new entries of Y Y^H. Those add to the trace, and to each
    commutator Y_j Y_k^H - Y_k Y_j^H. Making L symmetric again costs the trace norm of what a commutator has gained.
    """
    rise = 0.0
    for block, X in zip(frame.unsplit_blocks, frame.unsplit(observables), strict=True):
        rank = len(block.roots)
        if block.lost_roots.size == 0:
            continue
        Y = np.concatenate([block.roots[:, None] * X[:, :rank], block.lost_roots @ X[:, rank:]], axis=1)
        rise += float(np.linalg.norm(Y[:, rank:]) ** 2)
        for first, second in combinations(Y, 2):
            commutator = 1j * (first @ adjoint(second) - second @ adjoint(first))
            commutator[:rank, :rank] = 0
            rise += float(trace_norm(commutator))
    return rise
