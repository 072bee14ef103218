"""Where functions of time jump or change fast, so that no pulse is stepped over.

The functions are first scanned on an even grid. Time is then divided into cells, until on each the polynomial through
16 nodes explains every value that was ever seen there, to rounding. A cell that holds a jump is cut at that jump.
Rounding is judged against a function's integral up to the next time that was asked for, however much larger it grows
later.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import EPS, Array, flatten, reciprocal
from holevo_sdp.errors import TooLargeError
from holevo_sdp.mesh import NODES, Interpolant, Marking, Mesh, nodes, refine, series_tail

# Gives one complex number for each of N times: (N,) for one function, and (F, N) for all.
Signatures = Callable[[Array], Array]

MAX_CELLS = 2**15

# The points of the scan. A function that waits may hide a pulse. If none has moved at all, one most likely does.
_SCAN, _SCAN_OF_WAITS, _SCAN_OF_STILLNESS = 2**11, 2**15, 2**18

# Times that a user computed in two ways differ by less than this share.
_SAME_TIME = 8 * EPS

# A polynomial through rounded values is off by up to so many of their last digits.
_ROUNDINGS = 64

# A function may be so many times its mean up to a time in the same cell.
# Below this share of its whole integral, it is 0.
_GROWTH, UNDERFLOW = 64, 1e-140

# Across a jump the change stays as the interval is halved. That of a smooth function falls below this share.
_STAYS = 0.4

# A function that is off its polynomial by this share on so many of the narrowest cells will not be resolved.
_HOPELESS, _TRIALS = 1e-9, 16

_TOO_ROUGH = (
    f"The functions of time need over {MAX_CELLS} pieces to be resolved to double precision. If they oscillate, go to "
    "a rotating frame, or raise the channel of one period to a power. If they are noisy or have single precision, give "
    "a smooth interpolant."
)


class Cells(NamedTuple):
    """The `edges` of the cells, and for each its `horizon`, the first time asked for after it begins.

    Up to any of those times, a function's polynomials are off by at most the share `error` of its integral.
    """

    edges: Array
    horizons: Array
    error: float


class _Seen(NamedTuple):
    """Values (F, N) at `times` (N,), which ascend."""

    times: Array
    values: Array

    def joined(self, times: Array, values: Array) -> "_Seen":
        all_times = np.concatenate([self.times, times])
        order = np.argsort(all_times, kind="stable")
        return _Seen(all_times[order], np.hstack([self.values, values])[:, order])


class _Search(NamedTuple):
    """What was `seen` in the cells that are still marked, and the `misfits` (F,) of the others by their left edges."""

    seen: _Seen
    misfits: dict[float, Array]


def find_cells(functions: Sequence[Signatures], times: Array, breaks: Array) -> Cells:
    """From 0 to the last of the ascending `times` > 0. The functions are known to jump at the `breaks`."""

    def signatures(times: Array) -> Array:
        return np.array([function(times) for function in functions])

    def sample(times: Array) -> Array:
        return signatures(times.ravel()).reshape(-1, *times.shape)

    def mark(mesh: Mesh, before: _Search | None) -> Marking[_Search]:
        search = before or _Search(scanned, {})
        is_new, widths = ~np.isin(mesh.edges[:-1], list(search.misfits)), np.diff(mesh.edges)
        seen = _with_new_cells(search.seen, mesh, is_new, signatures)
        owners = np.searchsorted(mesh.edges, seen.times) - 1
        misfits = _misfits(mesh, seen, owners)
        marked = is_new & _is_unresolved(mesh, misfits, times) & (widths > 4 * _SAME_TIME * mesh.edges[1:])

        starts = np.searchsorted(owners, np.arange(len(marked) + 1))
        cuts = [
            _cut(mesh, cell, seen, slice(*starts[cell : cell + 2]), signatures)
            for cell in np.flatnonzero(marked).tolist()
        ]
        is_settled = is_new & ~marked
        settled = dict(zip(mesh.edges[:-1][is_settled].tolist(), misfits.T[is_settled], strict=True))
        kept = _Seen(seen.times[marked[owners]], seen.values[:, marked[owners]])
        return Marking(_Search(kept, search.misfits | settled), marked, cuts=np.array(cuts))

    end = float(times[-1])
    if _is_rough_everywhere(sample, end):
        raise TooLargeError(_TOO_ROUGH)
    scanned = _scan(functions, signatures, end)
    inner = breaks[(breaks > 0) & (breaks < end)]
    mesh, search = refine(Mesh.over(np.union1d([0, end], inner), sample), mark, MAX_CELLS + len(inner))
    if len(search.misfits) < len(mesh.halves):
        raise TooLargeError(_TOO_ROUGH)
    misfits = np.transpose([search.misfits[edge] for edge in mesh.edges[:-1].tolist()])
    return Cells(mesh.edges, _horizons(mesh, times), _relative_error(mesh, misfits, times))


def _horizons(mesh: Mesh, times: Array) -> Array:
    return times[np.searchsorted(times, mesh.edges[:-1], side="right")]


def _up_to(mesh: Mesh, terms: Array, times: Array) -> Array:
    """(F, T): the sums of `terms` (F, cells, ORDER) over the nodes before each time."""
    sums = np.pad(np.cumsum(flatten(terms), axis=1), [(0, 0), (1, 0)])
    return sums[:, np.searchsorted(nodes(mesh.edges).ravel(), times)]


def _areas(mesh: Mesh, times: Array) -> Array:
    """(F, T): the integrals of the functions' moduli up to these times."""
    terms = np.abs(mesh.values) * mesh.weights
    return _up_to(mesh, terms, times) + UNDERFLOW * terms.sum((1, 2))[:, None]


def _relative_error(mesh: Mesh, misfits: Array, times: Array) -> float:
    """A time is rounded too, which moves every rise and fall of a function."""
    changes = np.abs(np.diff(flatten(mesh.values), prepend=mesh.values[:, 0, :1])).reshape(mesh.values.shape)
    errors = _up_to(mesh, misfits[..., None] * mesh.weights + EPS * changes * nodes(mesh.edges), times)
    return float((errors * reciprocal(_areas(mesh, times))).max())


def _is_rough_everywhere(sample: Signatures, end: float) -> bool:
    starts = np.random.default_rng(0).integers(MAX_CELLS, size=(_TRIALS, 1))
    values = sample(nodes((starts + np.arange(2)) * (end / MAX_CELLS)))[:, :, 0]
    return bool((series_tail(values) > _HOPELESS * np.abs(values).max(-1)).any(0).all())


def _scan(functions: Sequence[Signatures], signatures: Signatures, end: float) -> _Seen:
    """All functions on a coarse grid, and wherever a finer one shows that one of them moves during its waits."""
    coarse = _grid(_SCAN, end)
    seen = _Seen(coarse, signatures(coarse))
    # Two equal values may lie on either side of a peak, but three are a wait.
    waits = (seen.values[:, :-2] == seen.values[:, 1:-1]) & (seen.values[:, 1:-1] == seen.values[:, 2:])
    fine, found = _grid(_SCAN_OF_STILLNESS if waits.all() else _SCAN_OF_WAITS, end), np.empty(0)
    for function, is_waiting in zip(functions, waits, strict=True):
        if is_waiting.any():
            found = np.union1d(found, fine[_beside_changes(function(fine))])
    return seen.joined(found, signatures(found)) if found.size else seen


def _grid(count: int, end: float) -> Array:
    return (np.arange(count) + 0.5) * (end / count)


def _beside_changes(values: Array) -> Array:
    changes = values[1:] != values[:-1]
    return np.append(changes, False) | np.append(False, changes)


def _with_new_cells(seen: _Seen, mesh: Mesh, is_new: Array, signatures: Signatures) -> _Seen:
    """Adds the new cells' nodes, and the times just inside their edges, where a jump could hide from the nodes."""
    left, right = mesh.edges[:-1][is_new], mesh.edges[1:][is_new]
    margins = np.minimum(_SAME_TIME * right, (right - left) / 2)
    ends = np.concatenate([left + margins, right - margins])
    seen = seen.joined(ends, signatures(ends))
    seen = seen.joined(nodes(mesh.edges)[is_new].ravel(), mesh.values[:, is_new].reshape(len(mesh.values), -1))
    # On an edge itself, a function may have the value of either side.
    after = np.searchsorted(mesh.edges, seen.times).clip(1, len(mesh.edges) - 1)
    distances = np.minimum(seen.times - mesh.edges[after - 1], mesh.edges[after] - seen.times)
    is_inside = distances > _SAME_TIME / 2 * seen.times
    return _Seen(seen.times[is_inside], seen.values[:, is_inside])


def _misfits(mesh: Mesh, seen: _Seen, owners: Array) -> Array:
    """(F, cells): how far each polynomial is from the values seen in its cell."""
    middles = mesh.values[..., :1]  # without it, a constant would be fitted only to rounding
    fitted = Interpolant(mesh.edges, mesh.values - middles)(seen.times) + middles[:, owners, 0]
    misfits = np.zeros(mesh.values.shape[:2])
    for misfit, distances in zip(misfits, np.abs(fitted - seen.values), strict=True):
        np.maximum.at(misfit, owners, distances)
    return misfits


def _is_unresolved(mesh: Mesh, misfits: Array, times: Array) -> Array:
    """(cells,): where a misfit is more than the rounding of values and times, and enough to show in an integral.

    A cell is too wide as well if a function grows in it far beyond what it has been up to a time that lies inside.
    """
    horizons = _horizons(mesh, times)
    areas, spans = _areas(mesh, horizons), np.minimum(horizons, mesh.edges[1:]) - mesh.edges[:-1]
    outgrows = np.abs(mesh.values - mesh.values[..., :1]).max(-1) * spans > _GROWTH * areas
    # A jump is steep between two nodes only, and so the median slope knows nothing of it.
    slopes = np.median(np.abs(np.diff(mesh.values)) / np.diff(NODES), axis=-1) / mesh.halves[:, 0]
    rounding = _ROUNDINGS * np.abs(mesh.values).max(-1) + _ROUNDINGS / 4 * mesh.edges[1:] * slopes
    return (outgrows | (misfits > EPS * (rounding + areas / mesh.halves[:, 0]))).any(0)


def _cut(mesh: Mesh, cell: int, seen: _Seen, inside: slice, signatures: Signatures) -> float:
    """Where to divide a cell: at a jump if its largest change is one, and otherwise in the middle."""
    left, right = mesh.edges[cell : cell + 2]
    times, values = seen.times[inside], seen.values[:, inside]
    scales = reciprocal(np.abs(values - values[:, :1]).max(1))
    changes = scales @ np.abs(np.diff(values))
    # Of equal jumps the most central is taken, so that a train of pulses is divided evenly.
    index = np.argmax(changes * (1 + (times[1:] - left) * (right - times[:-1]) / (right - left) ** 2))

    (early, late), (before, after) = times[index : index + 2], values[:, index : index + 2].T
    while scales @ np.abs(after - before) > _STAYS * changes[index]:
        if not early < (middle := (early + late) / 2) < late:
            return float(late)
        value = signatures(np.array([middle]))[:, 0]
        if scales @ np.abs(value - before) > scales @ np.abs(after - value):
            late, after = middle, value
        else:
            early, before = middle, value
    return float(left + right) / 2
