"""The symmetry of a block, found from its matrices alone.

If rho and the D_j commute with a group of unitaries, then in some basis each is a direct sum of smaller matrices, and
some of those are repeated. Let V_c be the basis of repeat c of one such part. The part is then held once, as

    rho' = sum_c V_c^H rho V_c,      D'_j = sum_c V_c^H D_j V_c.

That is the output of a channel. So a measurement of the parts is one of the block, with the same statistics, and upper
values hold whether the symmetry is true or not.

For lower values let rho'' and D'' be the parts put back, shared evenly among their repeats. A congruence with
C = rho^(1/2) rho''^(-1/2) carries any dual point of the parts to one of the model (rho, C D'' C^H), and keeps its
value. Now set aside any share 0 < x_a <= 1 of each level, and let B = diag(1 - x)^(1/2). The block is the sum of

    (B rho B,  B C D'' C^H B),   which cannot be measured better than the parts,
    (x rho,  D - B C D'' C^H B),   the remainder,

and to know which of the two a copy is in could only help. Let the `asymmetry` be the trace of the remainder's SLD
matrix, in parameters for which that of the model is 1. A lower value of the parts holds once it is lowered by that
share. So a false symmetry cannot give a false bound, and the same rule cuts off a tail that is too faint to matter.
"""

from typing import NamedTuple

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, adjoint, hermitian_part, reciprocal, squared_norm

# The numbers below only decide how often a symmetry is found, because the asymmetry judges the outcome.
# Eigenvalues of rho count as one level if they differ by their errors plus this share, which allows for a source that
# is less exact than it says.
_SAME_LEVEL = 1e-9

# To neglect a coupling adds about its size times that of the level's scores to the asymmetry. A coupling counts as
# absent, or two of its eigenvalues as equal, if that is below a share of the asymmetry that is allowed. The first share
# cuts a tail shorter, and the second is tried if that has cut through a symmetry.
_NEGLECTED_SHARES = 0.05, 1e-4

# However faint a level is, eigenvalues that differ by this share of its couplings are told apart.
_COARSEST_RESOLUTION = 1e-5

# The shares x are adjusted so many times.
_ADJUSTMENTS = 6


class Part(NamedTuple):
    """`roots` (r',) of the nonzero eigenvalues of rho', descending, and the support's `rows` (q, r', n') of its SLDs.

    `bases` (repeats, n, n') are the V_c.
    """

    roots: Array
    rows: Array
    bases: Array

    @property
    def information(self) -> float:
        """The trace of its SLD matrix."""
        return float(np.linalg.norm(self.roots[:, None] * self.rows) ** 2)

    def repeated(self, operators: Array) -> Array:
        """sum_c V_c X V_c^H, for each of the `operators` X (count, n', n')."""
        side_by_side = np.hstack(list(self.bases))
        images = (self.bases @ operators[:, None]).swapaxes(1, 2)
        return images.reshape(len(operators), *side_by_side.shape) @ adjoint(side_by_side)


class Decomposition(NamedTuple):
    """The `parts` that carry information, and how far they are from making up the block."""

    parts: list[Part]
    asymmetry: float


class _Multiplets(NamedTuple):
    """Subspaces of the levels, each of which holds one vector from every repeat of one part.

    The columns of `basis` (n, n) span them, from each of the `starts` on. `coupling` is a generic complex sum of the
    derivatives in that basis, and `level_sizes` (n,) has its typical norm on a vector of each column's level.
    """

    basis: Array
    starts: Array
    coupling: Array
    level_sizes: Array


def whole_slds(rows: Array) -> Array:
    """(q, n, n) from the support's `rows` (q, r, n), with zeros inside the kernel."""
    count, rank, size = rows.shape
    slds = np.zeros((count, size, size), complex)
    slds[:, :rank] = rows
    slds[:, rank:, :rank] = adjoint(rows[..., rank:])
    return slds


def decomposition(roots: Array, errors: Array, rows: Array, most_asymmetry: float) -> Decomposition | None:
    """Of the block with these `roots` (r,) and SLD `rows` (q, r, n), or None if it does not split so closely.

    `errors` (r,) are those of its eigenvalues.
    """
    populations = np.pad(roots**2, (0, rows.shape[2] - len(roots)))
    root_means = np.sqrt((populations[:, None] + populations) / 2)
    # These commute with the same unitaries as the derivatives, and have the norms of the scores.
    generators = whole_slds(rows) * root_means
    levels = _level_numbers(populations, errors)
    derivatives = generators * root_means
    for negligible in (share * most_asymmetry for share in _NEGLECTED_SHARES):
        all_bases = _connected_bases(_multiplets(generators, levels, negligible), negligible)
        if all_bases is None:
            return None
        parts = [_part(populations, derivatives, levels, bases) for bases in all_bases]
        parts = [part for part in parts if part.information > negligible]
        asymmetry = _asymmetry(populations, derivatives, _put_back(populations, parts))
        if asymmetry <= most_asymmetry:
            return Decomposition(parts, asymmetry)
    return None


def _level_numbers(populations: Array, errors: Array) -> Array:
    """(n,), rising from 0, and the same for eigenvalues that may be equal. The kernel is a level of its own."""
    rank = len(errors)
    support = populations[:rank]
    is_step = support[:-1] - support[1:] > errors[:-1] + errors[1:] + _SAME_LEVEL * support[1:]
    numbers = np.cumsum([0, *is_step])
    return np.append(numbers, np.full(len(populations) - rank, numbers[-1] + 1))


def _repeated_levels(levels: Array) -> list[slice]:
    _, starts, sizes = np.unique(levels, return_index=True, return_counts=True)
    return [slice(start, start + size) for start, size in zip(starts[sizes > 1], sizes[sizes > 1], strict=True)]


def _multiplets(generators: Array, levels: Array, negligible: float) -> _Multiplets:
    """Split the levels into the eigenspaces of generic Hermitian elements of the algebra of rho and the generators.

    Such an element is Herm(A w B + C), where A, B and C are generic complex sums of the generators, and w has a generic
    value on each subspace found so far. A split can show a further one next to it, so this goes on until none comes.
    """
    rng = np.random.default_rng(0)
    coefficients = rng.normal(size=(3, 2 * len(generators))).view(complex) / (2 * len(generators)) ** 0.5
    A, B, C = sums = np.tensordot(coefficients, generators, 1)
    mean_squares = np.bincount(levels, squared_norm(generators).sum(0)) / np.bincount(levels)
    sizes = np.sqrt(mean_squares)[levels] + np.finfo(float).tiny
    basis = np.eye(len(levels), dtype=complex)
    is_start, count = np.diff(levels, prepend=-1) > 0, 0
    while count < np.count_nonzero(is_start):
        count, numbers = int(is_start.sum()), np.cumsum(is_start) - 1
        w = rng.uniform(1, 2, count)[numbers]
        for space in _repeated_levels(numbers):
            size = float(sizes[space.start])
            # The product is scaled to the size of one factor, so that it resolves a faint level as well as C does.
            values, vectors = np.linalg.eigh(hermitian_part((A[space] / size * w) @ B[:, space] + C[space, space]))
            is_start[space][1:] = np.diff(values) > min(negligible / size, _COARSEST_RESOLUTION * size)
            if is_start[space][1:].any():
                basis[:, space] = basis[:, space] @ vectors
                sums[:, space] = adjoint(vectors) @ sums[:, space]
                sums[..., space] = sums[..., space] @ vectors
    return _Multiplets(basis, np.flatnonzero(is_start), C, sizes)


def _connected_bases(multiplets: _Multiplets, negligible: float) -> list[Array] | None:
    """The V_c of each set of coupled multiplets, or None if that leaves the block whole.

    Within a part, every coupling of two multiplets is a multiple of a unitary. Each multiplet is turned to make one of
    them a multiple of the identity, and then all are. The strongest ones are used, because they have the most digits.
    """
    basis, starts, coupling, level_sizes = multiplets
    sizes = np.diff(starts, append=len(basis))
    squares = np.add.reduceat(np.add.reduceat(np.abs(coupling) ** 2, starts, 0), starts, 1) / sizes
    matters = np.sqrt(squares) * np.maximum.outer(level_sizes[starts], level_sizes[starts]) > negligible
    strengths = squares * (matters & (sizes[:, None] == sizes))
    if len(starts) == len(basis) and strengths[0, 1:].all():
        return None  # This is the usual case, which needs no search of the graph.

    graphs = scipy.sparse.csgraph
    forest = graphs.minimum_spanning_tree(scipy.sparse.csr_array(-strengths))
    count, labels = graphs.connected_components(forest, directed=False)
    if count == 1 and len(starts) == len(basis):
        return None
    columns = [slice(start, start + size) for start, size in zip(starts, sizes, strict=True)]
    all_bases = []
    for first in np.unique(labels, return_index=True)[1]:
        members, parents = graphs.breadth_first_order(forest, first, directed=False)
        turns = {first: np.eye(sizes[first])}
        for member in members[1:]:
            left, _, right = np.linalg.svd(coupling[columns[member], columns[parents[member]]] @ turns[parents[member]])
            turns[member] = left @ right
        all_bases.append(np.array([basis[:, columns[member]] @ turns[member] for member in sorted(members)]).T)
    return all_bases


def _part(populations: Array, derivatives: Array, levels: Array, bases: Array) -> Part:
    """The part in these `bases`, which are first turned to make rho' diagonal. They leave each level to itself."""
    own_levels = levels[np.abs(bases[0]).argmax(0)]
    for level in _repeated_levels(own_levels):
        vectors = bases[..., level]
        rho = (adjoint(vectors) * populations @ vectors).sum(0)
        bases[..., level] = vectors @ np.linalg.eigh(-rho).eigenvectors
    own_populations = (populations @ np.abs(bases) ** 2).sum(0)
    rank = np.count_nonzero(own_populations)
    rows = (adjoint(bases[..., :rank]) @ derivatives[:, None] @ bases).sum(1)
    slds = 2 * rows / (own_populations[:rank, None] + own_populations)
    return Part(np.sqrt(own_populations[:rank]), slds, bases)


def _put_back(populations: Array, parts: list[Part]) -> Array:
    """C D'' C^H, where C is the identity on the kernel."""
    total = np.zeros(1)
    for part in parts:
        repeats, _, size = part.bases.shape
        kernel = (0, size - len(part.roots))
        own_populations = np.pad(part.roots**2, kernel)
        derivatives = whole_slds(part.rows) * (own_populations[:, None] + own_populations) / 2
        roots = np.pad(part.roots, kernel, constant_values=repeats**0.5)
        total = total + part.repeated(derivatives / np.outer(roots, roots))
    roots = np.where(populations > 0, np.sqrt(populations), 1)
    return total * np.outer(roots, roots)


def _asymmetry(populations: Array, derivatives: Array, symmetric: Array) -> float:
    """The least information in the remainder, for a few choices of x. `symmetric` is C D'' C^H.

    A level whose scores F are off by dF adds about |dF|^2 / x + x |F|^2, and its x also acts on the levels that it is
    coupled to. Starting from next to nothing, each x is moved to where the two parts of its slope would balance.
    """
    misfit = derivatives - symmetric
    misfit_squares, symmetric_squares = (np.abs(misfit) ** 2).sum(0), (np.abs(symmetric) ** 2).sum(0)
    cross_terms = 2 * (misfit * symmetric.conj()).real.sum(0)
    squared_x, least = np.zeros(len(populations)), np.inf
    for _ in range(_ADJUSTMENTS):
        x = np.clip(np.sqrt(squared_x), EPS, 1) * (populations > 0)
        # This is 1 - B_a B_b, in a form that keeps the digits of a small x.
        taken = (x[:, None] + x - np.outer(x, x)) / (1 + np.sqrt(np.outer(1 - x, 1 - x)))
        set_aside = x * populations
        inverse_means = 2 * reciprocal(set_aside[:, None] + set_aside)
        remainder_squares = np.abs(misfit_squares + taken * (cross_terms + taken * symmetric_squares))
        by_level = np.vecdot(remainder_squares * inverse_means, set_aside[:, None] * inverse_means)
        least = min(least, float(by_level.sum()))
        rising_slope = 2 * np.vecdot(taken * symmetric_squares, inverse_means)
        squared_x = x * by_level / (rising_slope + EPS * by_level + np.finfo(float).tiny)
    return least
