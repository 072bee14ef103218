"""The Newton step of the interior-point method, in the letters of `certificate`.

With the primal slack R = L - Y Y^H, the central path is where, in each block,

    S Y = W,    S R = mu,    L is symmetric,    Y is Hermitian,

and where the responses <F, Y>, summed over the blocks, are G. Here <A, B> = Re tr(A^H B). The dual point starts
feasible and stays so, because dS is antisymmetric and dW = dy F + dC. Linearising the first two equations gives

    dY = dY0 + S^-1 (dW - dS Y),             dY0 = S^-1 (W - S Y - dS' dY'),
    dR = Herm(dR0 - S^-1 dS R),              dR0 = mu S^-1 - R - S^-1 dS' dR',

where the primed terms are of second order. They are taken from an earlier trial step, or left out. Collect the rest of
the dual step as U = [dS, -dC]. After the step, and up to an anti-Hermitian part of L,

    [L, 2 Y] = A + S^-1 (dy F) [2 Y^H, 2] - S^-1 U Q,
    A = [R + Y Y^H + dY' dY'^H + dR0 + 2 dY0 Y^H,  2 (Y + dY0)],     Q = [[R + 2 Y Y^H, 2 Y], [2 Y^H, 2]].

L is symmetric and Y Hermitian exactly if [L, 2 Y] is orthogonal to every possible U. Write U = sum_i b_i U_i in the
basis of `newton_matrix`. That condition and the one on the responses become

    N b = c + E dy  in each block,           c_i = <U_i, A>,   (E dy)_i = <U_i, S^-1 (dy F) [2 Y^H, 2]>,
    sum over the blocks of  2 <F, Y + dY0> + 2 J dy - E^T b  =  2 G,       J dy = <F, S^-1 (dy F)>.

Eliminating b leaves the K p equations in which the blocks meet, whose matrix is the Schur complement:

    sum (2 J - E^T N^-1 E) dy = 2 G + sum (E^T N^-1 c - 2 <F, Y + dY0>).
"""

from typing import NamedTuple

import numpy as np

from holevo_sdp.arrays import Array, adjoint, hermitian_part
from holevo_sdp.solvers.blocks import Block, BlockProblem
from holevo_sdp.solvers.nagaoka_hayashi.certificate import stacked
from holevo_sdp.solvers.nagaoka_hayashi.newton_matrix import Cholesky, Precision, StepBasis, factorise


class BlockState(NamedTuple):
    """The primal point (Y, R) and the dual point (S, W) in one block. R and S are positive."""

    Y: Array
    R: Array
    S: Array
    W: Array

    @property
    def L(self) -> Array:
        return self.R + self.Y @ adjoint(self.Y)


class State(NamedTuple):
    """An iterate of the interior-point method."""

    problem: BlockProblem
    blocks: list[BlockState]

    @property
    def duality_gap(self) -> float:
        """The sum of tr(R S). At a feasible point with S Y = W, it is the primal value minus the dual one."""
        return sum(float(np.vdot(block.R, block.S).real) for block in self.blocks)


class BlockStep(NamedTuple):
    """A change of a `BlockState`. A whole step is a list with one for each block."""

    dY: Array
    dR: Array
    dS: Array
    dW: Array


class BlockSystem(NamedTuple):
    """The part of one block's equations that depends neither on mu nor on the trial step.

    whiteners: the inverse Cholesky factors of R and S, (2, K r, K r). residual: S^-1 (W - S Y).
    cholesky: the root of N. coupling: root^-1 E. schur: the block's term of the Schur complement.
    """

    block: Block
    state: BlockState
    basis: StepBasis
    whiteners: Array
    S_inverse: Array
    residual: Array
    cholesky: Cholesky
    coupling: Array
    schur: Array


class NewtonSystem(NamedTuple):
    """The factorised equations at one state, with the Schur complement (K p, K p)."""

    blocks: list[BlockSystem]
    problem: BlockProblem
    schur: Array


class _RightSide(NamedTuple):
    """One block's dY0 and dR0, `forward` = root^-1 c, and its term of the right side for dy."""

    dY0: Array
    dR0: Array
    forward: Array
    reduced: Array


def newton_system(state: State, precision: Precision) -> NewtonSystem:
    """Factorise the equations, with N in this `precision`. Each `solve` then costs little.

    Raises:
        LinAlgError: if rounding has left R, S or N without a Cholesky factor.
    """
    problem = state.problem
    blocks = [
        _block_system(block, block_state, problem.count, precision)
        for block, block_state in zip(problem.blocks, state.blocks, strict=True)
    ]
    return NewtonSystem(blocks, problem, np.sum([block.schur for block in blocks], axis=0))


def solve(system: NewtonSystem, mu: float, trial: list[BlockStep] | None = None) -> list[BlockStep]:
    """The step towards the central path at `mu`, with the second-order terms of a `trial` step if there is one."""
    trials = [None] * len(system.blocks) if trial is None else trial
    sides = [_right_side(block, mu, step) for block, step in zip(system.blocks, trials, strict=True)]
    reduced = sum(side.reduced for side in sides) + 2 * system.problem.target.ravel()
    if system.problem.direction is None:
        dy = np.linalg.solve(system.schur, reduced)
    else:
        direction = system.problem.direction.ravel()
        dy = direction * (direction @ reduced) / (direction @ system.schur @ direction)
    return [_back_substitute(block, side, dy) for block, side in zip(system.blocks, sides, strict=True)]


def _block_system(block: Block, state: BlockState, count: int, precision: Precision) -> BlockSystem:
    Y, R, S, W = state
    order, size = Y.shape
    whiteners = np.linalg.inv(np.linalg.cholesky(np.array([R, S])))
    S_inverse = adjoint(whiteners[1]) @ whiteners[1]
    residual = S_inverse @ (W - S @ Y)

    Q_bottom = np.concatenate([2 * adjoint(Y), 2 * np.eye(size)], axis=1)
    Q = np.concatenate([Y @ Q_bottom, Q_bottom])
    Q[:order, :order] += R
    basis = StepBasis(block, count)
    cholesky = factorise(basis, S_inverse, Q, precision)

    # S^-1 (dy F) for each of the K p unit dy. The entry (k, j) puts the score F_j into the rows of observable k.
    columns_by_observable = S_inverse.reshape(order, count, block.rank).swapaxes(0, 1)
    unit_changes = (columns_by_observable[:, None] @ block.scores).reshape(-1, order, size)
    J = block.responses(unit_changes).reshape(len(unit_changes), -1)
    E = basis.products(unit_changes @ Q_bottom).T
    coupling = cholesky.forward(E)
    schur = 2 * J - coupling.T @ coupling
    return BlockSystem(block, state, basis, whiteners, S_inverse, residual, cholesky, coupling, schur)


def _right_side(system: BlockSystem, mu: float, trial: BlockStep | None) -> _RightSide:
    state, S_inverse = system.state, system.S_inverse
    dY0 = system.residual
    dR0 = mu * S_inverse - state.R
    L = state.L
    if trial is not None:
        dY0 = dY0 - S_inverse @ (trial.dS @ trial.dY)
        dR0 = dR0 - S_inverse @ (trial.dS @ trial.dR)
        L = L + trial.dY @ adjoint(trial.dY)

    # These are L and Y after a step that leaves the dual point where it is.
    L0 = L + (dR0 + 2 * dY0 @ adjoint(state.Y))
    Y0 = state.Y + dY0
    A = np.concatenate([L0, 2 * Y0], axis=1)
    forward = system.cholesky.forward(system.basis.products(A))
    reduced = forward @ system.coupling - 2 * system.block.responses(Y0).ravel()
    return _RightSide(dY0, dR0, forward, reduced)


def _back_substitute(system: BlockSystem, side: _RightSide, dy: Array) -> BlockStep:
    state, S_inverse = system.state, system.S_inverse
    b = system.cholesky.backward(side.forward + system.coupling @ dy)
    U = system.basis.combine(b)
    order = len(U)
    dS, dC = U[:, :order], -U[:, order:]
    dW = stacked(system.block.combine(dy.reshape(system.basis.count, -1))) + dC
    dY = side.dY0 + S_inverse @ (dW - dS @ state.Y)
    dR = hermitian_part(side.dR0 - S_inverse @ dS @ state.R)
    return BlockStep(dY, dR, dS, dW)
