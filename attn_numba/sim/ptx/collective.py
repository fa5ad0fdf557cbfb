"""Barriers, shuffles and votes: PTX's spelling of what `sim.sync` and `sim.warp` do."""

from typing import Any

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value
from attn_numba.sim.ops import sync, warp
from attn_numba.sim.ops.named_barrier import named_barrier, operand_problem
from attn_numba.sim.ptx.syntax import Unsupported
from attn_numba.sim.ptx.table import Op, opcode

_REDUCTIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@opcode("bar", "barrier")
def _barrier(op: Op) -> None:
    if op.take("red"):
        mode: Any = op.need("popc", "and", "or").replace("popc", "count")
        if len(op.operands) > 3:
            raise Unsupported
        sync.block_vote(op.b, op.result, mode, op.source(2, "pred"))
    elif op.operands == (0,):
        sync.block_barrier(op.b)
    else:
        number, threads = (each if isinstance(each, int) else None for each in (*op.operands, None)[:2])
        counted, wait = len(op.operands) > 1, not op.take("arrive")
        if problem := operand_problem(number or 0, threads if counted or wait else 0):
            raise op.refusal(problem)
        named_barrier(op.b, op.source(0, "s32"), op.source(1, "s32") if counted else None, wait=wait)


@opcode("bar.warp")
def _warp_barrier(op: Op) -> None:
    sync.warp_barrier(op.b, op.source(0, "u32"))


@opcode("shfl.sync")
def _shuffle(op: Op) -> None:
    mode: Any = op.need("idx", "up", "down", "bfly")
    result, *in_range = (register.key for register in op.results())
    value, operand, control, members = map(op.source, (1, 2, 3, 4))
    warp.shuffle(op.b, result, mode, members, value, operand, control=control, in_range=next(iter(in_range), None))


@opcode("vote.sync")
def _vote(op: Op) -> None:
    mode: Any = op.need("all", "any", "uni", "ballot")
    warp.vote(op.b, op.result, mode, op.source(2, "u32"), op.source(1, "pred"))


@opcode("match")
def _match(op: Op) -> None:
    mode: Any = op.need("any", "all")
    result, *agreed = (register.key for register in op.results())
    warp.match(op.b, result, mode, op.source(2, "u32"), op.source(1))
    for key in agreed:
        op.b.assign(key, lambda group: group.registers[result] != 0)


@opcode("redux.sync")
def _reduce(op: Op) -> None:
    warp.reduce(op.b, op.result, _REDUCTIONS[op.need(*_REDUCTIONS)], op.source(2, "u32"), op.source(1))


@opcode("activemask")
def _active_mask(op: Op) -> None:
    op.b.assign(op.result, warp.active_mask)


@opcode("elect.sync")
def _elect(op: Op) -> None:
    members = op.source(1, "u32")

    def lowest(group: Group) -> list[Value]:
        present = warp.active_mask(group) & members(group)
        leader = np.bitwise_count(~present & present - 1).astype(np.int32)
        return [leader, leader == group.batch.lane_index]

    sync.converge(op.b, members, "election")
    op.produce(lowest)
