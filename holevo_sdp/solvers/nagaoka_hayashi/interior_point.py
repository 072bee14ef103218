"""A primal-dual interior-point method with Mehrotra's corrector. It takes about six steps, each of cost r^6.

With R = L - Y Y^H it follows S Y = W and R S = mu, keeps (S, W) feasible, and drives (Y, L) to feasibility. The blocks
of the state meet only in the K p multipliers y.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from holevo_sdp.arrays import Array, adjoint, from_spectrum, hermitian_part
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import Guess, antisymmetric_part, stacked
from holevo_sdp.solvers.nagaoka_hayashi.newton_system import NewtonSystem

_STEPS = 40

# Above this duality gap single precision will do: later steps absorb its errors.
_ROUGH = 1e-4


class _Iterate:
    """Y, R, S and W of one block, and the step under consideration."""

    dY: Array
    dR: Array
    dS: Array

    def __init__(self, block: Block, target: Array, mu: float) -> None:
        self._block, self._count, self._system = block, len(target), NewtonSystem(block, len(target))
        self.Y = self.W = stacked(block.combine(target))
        # For two observables R = mu S^-1 balances their commutator in closed form. That is a good start for more too.
        commutators, axes = np.linalg.eigh(antisymmetric_part(self.Y @ adjoint(self.Y), self._count))
        twists = 2 * commutators / (mu + np.hypot(mu, 2 * commutators))
        twist = antisymmetric_part(from_spectrum(twists, axes), self._count)
        self.S: Array = np.eye(len(twist)) + 0.6 * twist / max(-np.linalg.eigvalsh(twist)[0], 1)
        self.R: Array = from_spectrum(mu / (1 + twists), axes)
        self._Q = 2 * np.eye(sum(self.Y.shape), dtype=complex)

    def guess(self) -> Guess:
        return Guess(
            self.Y, self.R + self.Y @ adjoint(self.Y), self.S, self.W, np.ones((self._count, self._block.rank))
        )

    def linearise(self, is_rough: bool) -> Array:
        """Factorise the block's own system, and return its share of the system for y."""
        (order, size), rank, Q = self.Y.shape, self._block.rank, self._Q
        self._roots = np.linalg.inv(np.linalg.cholesky(np.array([self.R, self.S])))
        self._inverse = adjoint(self._roots[1]) @ self._roots[1]
        Q[order:, :order] = 2 * adjoint(self.Y)
        Q[:order] = self.Y @ Q[order:]
        Q[:order, :order] += self.R
        self._system.factorise(self._inverse, Q, is_rough)
        # What each multiplier does to Y.
        pulls = self._inverse.reshape(order, -1, 1, rank).transpose(1, 2, 0, 3) @ self._block.scores
        pulls = pulls.reshape(-1, order, size)
        self._coupling = self._system.forward(self._system.coordinates(pulls @ Q[order:]).T)
        self._drift = self._inverse @ (self.W - self.S @ self.Y)
        share: Array = 2 * self._block.responses(pulls).reshape(len(pulls), -1) - self._coupling.T @ self._coupling
        return share

    def aim(self, mu: float, corrects: bool) -> Array:
        """Set the right side, which `corrects` for the last step's second order or not. Return its share for y."""
        self._shift, self._centre = self._drift, mu * self._inverse - self.R
        moments = self.R + self.Y @ adjoint(self.Y)
        if corrects:
            self._shift = self._drift - self._inverse @ (self.dS @ self.dY)
            self._centre -= self._inverse @ (self.dS @ self.dR)
            moments += self.dY @ adjoint(self.dY)
        moments += self._centre + 2 * self._shift @ adjoint(self.Y)
        best = self.Y + self._shift
        self._half = self._system.forward(self._system.coordinates(np.concatenate([moments, 2 * best], axis=1)))
        share: Array = self._half @ self._coupling - 2 * self._block.responses(best).ravel()
        return share

    def propose(self, multipliers: Array) -> None:
        """Complete the step from that of y."""
        change = self._system.step(self._system.backward(self._half + self._coupling @ multipliers))
        self.dS = change[:, : len(change)]
        self.dW = stacked(self._block.combine(multipliers.reshape(self._count, -1))) - change[:, len(change) :]
        self.dY = self._shift + self._inverse @ (self.dW - self.dS @ self.Y)
        self.dR = hermitian_part(self._centre - self._inverse @ self.dS @ self.R)

    def shrinkage(self) -> Array:
        """The least eigenvalues of R^-1 dR and S^-1 dS."""
        return np.linalg.eigvalsh(self._roots @ np.array([self.dR, self.dS]) @ adjoint(self._roots))[:, 0]

    def duality(self, primal: float, dual: float) -> float:
        return float(np.vdot(self.R + primal * self.dR, self.S + dual * self.dS).real)

    def advance(self, primal: float, dual: float) -> None:
        self.Y, self.R = self.Y + primal * self.dY, self.R + primal * self.dR
        self.W, self.S = self.W + dual * self.dW, self.S + dual * self.dS


def guesses(problem: BlockProblem, tol: float, is_careful: bool = False) -> Iterator[list[Guess] | None]:
    """One item for each step: the point, once it may be within `tol`, and always the last one.

    Unless it `is_careful`, early steps take half the time in single precision, and the corrector is applied twice.
    """
    order = problem.count * sum(block.rank for block in problem.blocks)
    iterates = [_Iterate(block, problem.target, 0.5 / order) for block in problem.blocks]
    duality = sum(float(np.vdot(part.R, part.S).real) for part in iterates)

    def solve(system: Array, goal: float, corrects: bool) -> None:
        """For the step towards the central point whose duality gap is `goal`."""
        right_side = sum(part.aim(goal / order, corrects) for part in iterates) + 2 * problem.target.ravel()
        multipliers = np.linalg.solve(system, right_side)
        for part in iterates:
            part.propose(multipliers)

    def reach() -> list[float]:
        """The longest primal and dual shares of that step, up to 2."""
        return [1 / max(-value, 0.5) for value in np.min([part.shrinkage() for part in iterates], axis=0).tolist()]

    with suppress(np.linalg.LinAlgError):  # rounding has ended the progress
        for _ in range(_STEPS):
            system = np.sum([part.linearise(duality > _ROUGH and not is_careful) for part in iterates], axis=0)
            # A predictor that aimed below the final gap would keep the corrector from ever making L symmetric.
            solve(system, tol / 5, corrects=False)
            lengths = [min(length, 1) for length in reach()]
            goal = max(sum(part.duality(*lengths) for part in iterates) ** 2 / duality, tol / 5)
            # After a long predictor, correcting the corrector converges, and saves a fifth of the factorisations.
            for _ in range(2 if min(lengths) > 0.5 and not is_careful else 1):
                solve(system, goal, corrects=True)
            lengths = reach()
            lengths = [min((0.9 + 0.09 * min(*lengths, 1)) * length, 1) for length in lengths]
            duality = sum(part.duality(*lengths) for part in iterates)
            for part in iterates:
                part.advance(*lengths)
            yield [part.guess() for part in iterates] if duality < 3 * tol else None
    yield [part.guess() for part in iterates]
