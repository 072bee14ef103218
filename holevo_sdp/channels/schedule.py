"""Where functions of time jump or change fast, so that no pulse is stepped over.

The functions are first scanned on an even grid. Time is then divided into cells, until on each the polynomial through
16 nodes explains every value that was ever seen there, to rounding. A cell that holds a jump is cut at that jump.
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
    """The `edges` of the cells, and the share of any function's integral by which its polynomials may be off."""

    edges: Array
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
    """What was `seen` in the cells that are still marked, and each function's `misfit` integrated over the others."""

    seen: _Seen
    settled: Array
    misfit: Array
    is_done: bool


def find_cells(functions: Sequence[Signatures], end: float, breaks: Array) -> Cells:
    """For the times from 0 to `end`. The functions are known to jump at the `breaks`."""

    def signatures(times: Array) -> Array:
        return np.array([function(times) for function in functions])

    def sample(times: Array) -> Array:
        return signatures(times.ravel()).reshape(-1, *times.shape)

    def mark(mesh: Mesh, before: _Search | None) -> Marking[_Search]:
        search = before or _Search(scanned, np.empty(0), np.zeros(len(mesh.values)), is_done=False)
        is_new = ~np.isin(mesh.edges[:-1], search.settled)
        seen = _with_new_cells(search.seen, mesh, is_new, signatures)
        owners = np.searchsorted(mesh.edges, seen.times) - 1
        misfits = _misfits(mesh, seen, owners)
        marked = (misfits > _allowances(mesh)).any(0) & (np.diff(mesh.edges) > 4 * _SAME_TIME * mesh.edges[1:])

        starts = np.searchsorted(owners, np.arange(len(marked) + 1))
        cuts = [
            _cut(mesh, cell, seen, slice(*starts[cell : cell + 2]), signatures)
            for cell in np.flatnonzero(marked).tolist()
        ]
        misfit = search.misfit + misfits[:, ~marked] @ np.diff(mesh.edges)[~marked]
        kept = _Seen(seen.times[marked[owners]], seen.values[:, marked[owners]])
        return Marking(_Search(kept, mesh.edges[:-1][~marked], misfit, not cuts), marked, cuts=np.array(cuts))

    if _is_rough_everywhere(sample, end):
        raise TooLargeError(_TOO_ROUGH)
    scanned = _scan(functions, signatures, end)
    inner = breaks[(breaks > 0) & (breaks < end)]
    mesh, search = refine(Mesh.over(np.union1d([0, end], inner), sample), mark, MAX_CELLS + len(inner))
    if not search.is_done:
        raise TooLargeError(_TOO_ROUGH)
    # A time is rounded too, which moves every rise and fall of a function.
    shifts = EPS * np.abs(np.diff(flatten(mesh.values))) @ nodes(mesh.edges).ravel()[1:]
    return Cells(mesh.edges, float(((search.misfit + shifts) * reciprocal(_areas(mesh))).max()))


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


def _allowances(mesh: Mesh) -> Array:
    """(F, cells): what rounding the values and the times explains, or what is too little to show in the integral."""
    # A jump is steep between two nodes only, and so the median slope knows nothing of it.
    slopes = np.median(np.abs(np.diff(mesh.values)) / np.diff(NODES), axis=-1) / mesh.halves[:, 0]
    rounding = _ROUNDINGS * np.abs(mesh.values).max(-1) + _ROUNDINGS / 4 * mesh.edges[1:] * slopes
    return EPS * (rounding + _areas(mesh)[:, None] / mesh.halves[:, 0])


def _areas(mesh: Mesh) -> Array:
    return mesh.integrals(np.abs(mesh.values)).sum(1)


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
