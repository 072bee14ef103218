"""The steady state of a Lindblad equation and its derivatives, from one sparse LU factorisation:

    L rho = 0  with  tr rho = 1,      L D_j = -dL_j rho  with  tr D_j = 0.

L keeps the trace, so its equation for the first population is redundant, and the trace takes that row. The error of
each entry is measured by solving again for the residuals and the rounding, with random signs.
"""

import numpy as np
import scipy

from holevo_sdp.arrays import EPS, Array, flatten, norm
from holevo_sdp.errors import ModelError
from holevo_sdp.models.dynamics.equation import Equation
from holevo_sdp.models.dynamics.liouvillian import coordinates_of, entry_count, term_matrix
from holevo_sdp.models.dynamics.operators import Operator, entries_of
from holevo_sdp.models.inputs import LARGEST_DEFECT, require_size
from holevo_sdp.models.precision import SAFETY, TERM_ROUNDING, Errors
from holevo_sdp.threads import one_thread

# The trace's row is this much smaller than the others.
# It is dense, and would fill the factors if it were an early pivot.
_TRACE_SHARE = 2.0**-30

# An error is the root mean square over so many choices of signs.
_SAMPLES = 6

# Even the factors of a chain of levels hold about so many numbers for each unknown.
_LEAST_FILL = 100

_SEVERAL = (
    "The equation has several steady states, or relaxes too slowly for double precision to tell. Add a jump that links "
    "them, restrict it to one sector of its symmetry, or evolve a state with Channel.from_lindblad."
)


def steady_jet(equation: Equation) -> tuple[Array, Array, Errors]:
    """rho (n, n), its derivatives (p, n, n), and the errors of their entries."""
    size = equation.dimension
    if not any(term.pairs for term in equation.terms if term.row == 0):
        raise ModelError("Without a jump of positive rate there are several steady states. See Model.ground_state.")
    _require_room(equation)
    coordinates = coordinates_of((size,))
    is_population = coordinates.first == coordinates.second
    unknowns = np.flatnonzero(np.column_stack([np.ones_like(is_population), ~is_population]))
    matrices = {
        term.row: scipy.sparse.csr_array(term_matrix(term, size))[unknowns][:, unknowns] for term in equation.terms
    }

    with one_thread():
        system = _System(matrices[0], np.repeat(is_population, 2)[unknowns])
        nothing = np.zeros(len(unknowns))
        jets = [system.solve(nothing, nothing, trace=1)]
        state, error = jets[0]
        for index in range(1, len(equation.names) + 1):
            slope = matrices.get(index, 0 * matrices[0])
            jets.append(system.solve(-slope @ state, abs(slope) @ (error + EPS * np.abs(state)), trace=0))

    vectors = np.zeros((2, len(jets), coordinates.count))
    vectors[..., unknowns] = np.swapaxes(jets, 0, 1)
    values, errors = coordinates.unpacked(vectors.view(complex)).reshape(2, len(jets), size, size)
    errors = np.abs(errors)[None]
    sizes = np.array([abs(matrices.get(row, 0 * matrices[0])).max() for row in range(len(jets))])
    terms = norm(flatten(values[1:])) + sizes[1:] / sizes[0]
    rounding = np.minimum(norm(flatten(errors[:, 1:])), TERM_ROUNDING * terms)
    known = Errors(state_entries=errors[:, 0], derivative_entries=errors[:, 1:], rounding=rounding)
    return values[0], values[1:], known


class _System:
    """L with the trace in its first row. The `populations` are the unknowns that add up to the trace."""

    def __init__(self, generator: Operator, populations: Array) -> None:
        self._unit = _TRACE_SHARE * abs(generator).max()
        self._matrix = scipy.sparse.vstack(
            [scipy.sparse.csr_array(self._unit * populations[None]), generator[1:]], "csc"
        )
        self._moduli, self._rng = abs(self._matrix), np.random.default_rng(0)
        try:
            self._factors = scipy.sparse.linalg.splu(self._matrix)
        except RuntimeError:  # it is exactly singular
            raise ModelError(_SEVERAL) from None
        # Rounding leaves a singular matrix regular, but then rounding its rows moves the solution far.
        if not self._response(EPS * self._moduli.max(1).toarray().ravel()).max() < LARGEST_DEFECT:
            raise ModelError(_SEVERAL)

    def solve(self, source: Array, source_errors: Array, trace: float) -> tuple[Array, Array]:
        """x with L x = `source` and this `trace`, and its errors."""
        right = np.concatenate([[self._unit * trace], source[1:]])
        solution = self._factors.solve(right)
        solution += self._factors.solve(right - self._matrix @ solution)  # this gives the faint entries their digits
        residuals = np.abs(right - self._matrix @ solution) + EPS * (self._moduli @ np.abs(solution))
        residuals[1:] += source_errors[1:]
        return solution, SAFETY * self._response(residuals)

    def _response(self, sizes: Array) -> Array:
        """How far each unknown moves if the equations are off by about these `sizes`."""
        samples = self._factors.solve(sizes[:, None] * self._rng.normal(size=(len(sizes), _SAMPLES)))
        return np.sqrt(np.mean(samples**2, axis=1))


def _require_room(equation: Equation) -> None:
    """If the operators have the bandwidth b, n b unknowns separate the others. The factors are dense on those."""
    size, remedy = equation.dimension, "Take fewer levels, or evolve a state with Channel.from_lindblad."
    require_size("The factors of the Liouvillian", (size, size, _LEAST_FILL), remedy)
    require_size("The Liouvillian", (16, sum(entry_count(term, size) for term in equation.terms)), remedy)
    (term,) = (term for term in equation.terms if term.row == 0)
    links = sum(
        (abs(scipy.sparse.csr_array(right)) for _, right in term.pairs), abs(scipy.sparse.csr_array(term.drift()))
    )
    places = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(links + links.T))
    rows, columns, _ = entries_of(links)
    separator = size * int(np.abs(places[rows] - places[columns]).max())
    require_size("The dense part of the Liouvillian's factors", (separator, separator), remedy)
