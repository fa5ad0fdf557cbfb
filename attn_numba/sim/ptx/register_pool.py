"""setmaxnreg: warpgroups give registers back to their block's pool, and others take them."""

import numpy as np

from attn_numba.cards import REGISTER_FILE
from attn_numba.sim.ir.lanes import WARP, Group, Value, at, lane_bits
from attn_numba.sim.ir.program import Gate
from attn_numba.sim.ptx.table import Op, opcode
from attn_numba.sim.ptx.wgmma import whole_warpgroups
from attn_numba.sim.report import Fault, sentence
from attn_numba.sim.state.batch import Batch

_COUNTS = range(24, 257, 8)


class _Pool:
    """A thread starts with as many registers as the launch bounds leave room for."""

    def __init__(self, batch: Batch) -> None:
        program, self._batch = batch.run.plan.program, batch
        self.initial = min(REGISTER_FILE // (program.max_threads or 1) // 8 * 8, _COUNTS[-1])
        self.held = np.full((1, batch.threads // WARP), self.initial)  # by each thread of a [block, warp]

    def shortfall(self, group: Group, count: int) -> np.ndarray:
        """How many registers each block would lack if the group had this many a thread. A finished warp holds none."""
        running = lane_bits(self._batch.live) != 0
        return WARP * (self.after(group, count) * running - self.initial).sum(axis=1, keepdims=True)

    def after(self, group: Group, count: int) -> np.ndarray:
        return np.where(lane_bits(group.mask) != 0, count, self.held)


@opcode("setmaxnreg")
def _resize(op: Op) -> None:
    grows, count = op.need("inc", "dec") == "inc", op.constant(0, "Its count")
    if count not in _COUNTS:
        raise op.refusal(f"Its count must be a multiple of 8 from {_COUNTS[0]} to {_COUNTS[-1]}, not {count}.")

    def pool(group: Group) -> _Pool | None:
        """Without launch bounds the assembler does not know what a thread starts with, and drops the instruction."""
        return group.batch.state("registers", _Pool) if group.batch.run.plan.program.max_threads else None

    def blocked(group: Group) -> Value:
        return registers.shortfall(group, count) > 0 if (registers := pool(group)) else np.False_

    def stuck(group: Group) -> Fault:
        registers, lane = group.batch.state("registers", _Pool), group.first()
        site = group.batch.place(lane, f"waits to have {count} registers")
        message = (
            f"{sentence(site.note)}, and its block is {at(registers.shortfall(group, count), lane):,} short. Every "
            f"thread starts with {registers.initial}, and can grow only by what other warpgroups have released."
        )
        return Fault("deadlock", message, sites=(site,))

    def run(group: Group) -> None:
        if registers := pool(group):
            registers.held = registers.after(group, count)
            group.batch.changes += 1

    whole_warpgroups(op.b, "setmaxnreg")
    if grows:
        op.b.wait(blocked, Gate(stuck))
    op.b.emit(run)
