"""How channels combine: one after the other, side by side, many times over, and on many qubits."""

from functools import cache
from typing import NamedTuple

from holevo_sdp.channels.powers import Power, repeated, unrolled, whole_step
from holevo_sdp.channels.process import Process
from holevo_sdp.channels.spins import block_entries, block_levels, block_sizes
from holevo_sdp.channels.steps import Step, require_steps
from holevo_sdp.channels.symmetric import Collective, IntoBlocks, LocalNoise, on_every_qubit
from holevo_sdp.errors import ModelError
from holevo_sdp.models.inputs import joint_batch, large_number, require_size
from holevo_sdp.models.names import joint_names

# The integrators and the matrix of the equation take the room of about so many jets of spin blocks.
_SPIN_WORKSPACE = 20


class Circuit(NamedTuple):
    """What a channel consists of.

    Attributes:
        steps: in the order in which they act.
        names: the parameters of all steps.
        inputs, outputs: the dimensions of the states.
        batch: the shape that the steps' times broadcast to.
        qubits: their number if the input is their Dicke levels, and otherwise 0.
    """

    steps: tuple[Step, ...]
    names: tuple[str, ...]
    inputs: int
    outputs: int
    batch: tuple[int, ...] = ()
    qubits: int = 0

    @classmethod
    def of(cls, step: Step) -> "Circuit":
        return cls((step,), step.names, step.process.inputs, step.process.outputs, step.process.batch)

    @property
    def blocked_qubits(self) -> int:
        """The `qubits` if the output is their spin blocks, as it is after local noise, and otherwise 0."""
        is_blocked = self.qubits and any(isinstance(step.process, LocalNoise) for step in self.steps)
        return self.qubits if is_blocked else 0

    def then(self, later: "Circuit") -> "Circuit":
        first, qubits = self, later.qubits or self.qubits
        if self.blocked_qubits:
            later = later.after_blocks(self.qubits)
        elif qubits:
            first, later = first._on_dicke_levels(qubits), later._on_dicke_levels(qubits)
        if first.outputs != later.inputs:
            raise ModelError(
                f"In b @ a, a acts first and gives the dimension {first.outputs}, but b takes the dimension "
                f"{later.inputs}."
            )
        require_steps(len(first.steps) + len(later.steps))
        names = joint_names(first.names, later.names)
        return Circuit(
            first.steps + later.steps, names, first.inputs, later.outputs, _joint_times(first, later), qubits
        )

    def power(self, count: int) -> "Circuit":
        if self.blocked_qubits and count:
            later = unrolled(self.after_blocks(self.qubits).steps, count - 1)
            return self._replace(steps=self.steps + later)
        if self.inputs != self.outputs and count != 1 and not self.blocked_qubits:
            raise ModelError(
                f"This channel takes the dimension {self.inputs} to {self.outputs}, and cannot follow itself."
            )
        if not count:
            return self._replace(steps=(), names=(), outputs=self.inputs, batch=())
        return self._replace(steps=repeated(self.steps, self.names, self.inputs, count))

    def beside(self, other: "Circuit") -> "Circuit":
        """This one on the first factor, and the `other` on the second."""
        if self.blocked_qubits or other.blocked_qubits:
            raise ModelError(
                "Spin blocks cannot be a factor of a tensor product. Use parallel(n) without symmetric=True."
            )
        inputs, outputs = self.inputs * other.inputs, self.outputs * other.outputs
        _require_room(inputs)
        steps = [step.beside(1, other.inputs) for step in self.steps] + [
            step.beside(self.outputs, 1) for step in other.steps
        ]
        require_steps(len(steps))
        return Circuit(tuple(steps), joint_names(self.names, other.names), inputs, outputs, _joint_times(self, other))

    def on_symmetric(self, qubits: int) -> "Circuit":
        """This channel of one qubit on each of so many."""
        if (self.inputs, self.outputs) != (2, 2):
            raise ModelError(
                f"symmetric=True needs the channel of a qubit, but this one has the dimension {self.inputs}."
            )
        is_noisy = any(step.process.branches > 1 for step in self.steps)
        entries = block_entries(qubits) if is_noisy else qubits + 1
        require_size(
            "The spin blocks and their workspace", (_SPIN_WORKSPACE, 1 + len(self.names), entries), "Take fewer qubits."
        )
        spread = cache(lambda process: on_every_qubit(process, qubits))
        steps = tuple(Step(spread(step.process), step.names) for step in _one_by_one(self.steps))
        circuit = self._replace(steps=steps, inputs=qubits + 1, outputs=qubits + 1, qubits=qubits)
        if not circuit.blocked_qubits:
            return circuit
        first = next(index for index, step in enumerate(steps) if isinstance(step.process, LocalNoise))
        later = circuit._replace(steps=steps[first:]).after_blocks(qubits)
        return later._replace(steps=(*steps[:first], Step(IntoBlocks(qubits), ()), *later.steps), inputs=qubits + 1)

    def after_blocks(self, qubits: int) -> "Circuit":
        """For an input that is the spin blocks of so many `qubits`."""
        levels = block_levels(qubits)
        is_square = all(step.process.inputs == step.process.outputs for step in self.steps)
        if self.qubits not in (0, qubits) or self.inputs not in (qubits + 1, levels) or not is_square:
            raise ModelError(
                f"The spin blocks of {qubits} qubits go into a channel of the dimension {self.inputs}. It must be a "
                f"symmetric one for as many qubits, or be built from total_spin({qubits})."
            )

        @cache
        def collective(process: Process) -> Process:
            if isinstance(process, LocalNoise | Collective):
                return process
            blockwise = Collective(process, qubits)
            for size in block_sizes(qubits)[:2]:  # what has no meaning there is refused now
                blockwise.block(size)
            return blockwise

        kept = (whole_step(step) for step in self.steps if not isinstance(step.process, IntoBlocks))
        steps = tuple(step._replace(process=collective(step.process)) for step in kept)
        return self._replace(steps=steps, inputs=levels, outputs=levels, qubits=qubits)

    def _on_dicke_levels(self, qubits: int) -> "Circuit":
        """A channel that is written for all blocks may come before any noise. Any other stays as it is."""
        if self.qubits or not self.inputs == self.outputs == block_levels(qubits):
            return self
        return self.after_blocks(qubits)._replace(inputs=qubits + 1, outputs=qubits + 1)


def _joint_times(first: Circuit, second: Circuit) -> tuple[int, ...]:
    complaint = "The channels' times have the shapes {} and {}, which do not broadcast."
    return joint_batch(first.batch, second.batch, complaint)


def _require_room(dimension: int) -> None:
    require_size(
        f"A ket of dimension {large_number(dimension)}", (dimension, 4), "For qubits, use parallel(n, symmetric=True)."
    )


def _one_by_one(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Without powers: a unitary one is a single pulse, and any other is written out."""
    single: list[Step] = []
    for step in steps:
        if not isinstance(power := step.process, Power):
            single.append(step)
        elif power.branches == 1 and not power.batch:
            single.append(step._replace(process=power.table))
        else:
            single += unrolled(_one_by_one(tuple(power.steps)), power.count)
    return tuple(single)
