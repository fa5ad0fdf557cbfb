"""What real GPUs refuse to launch."""

import math
import re

from attn_numba.cards import ARCHITECTURES, CARDS, MAX_GRID, Card
from attn_numba.sim.report import Fault
from attn_numba.sim.state.batch import Plan

_MAX_THREADS = 1024
_MAX_BLOCK = (1024, 1024, 64)
_MAX_STATIC_BYTES = {"shared": 48 * 1024, "local": 512 * 1024, "const": 64 * 1024}
_NEWEST = max(ARCHITECTURES)
_EVERY_CARD = (min(ARCHITECTURES), _NEWEST)
_GENERATIONS = {  # the first and last compute capability that has each instruction
    r"wgmma": ((9, 0), (9, 0)),
    r"cp\.async\.bulk|stmatrix|elect|setmaxnreg|mbarrier.*(try_wait|expect_tx)": ((9, 0), _NEWEST),
    r"cp\.async|mbarrier|redux|mma.*m16n8k16|.*\.bf16": ((8, 0), _NEWEST),
}


def check(plan: Plan, card: Card) -> None:
    """Raise a `launch-limit` fault if the GPU would refuse this launch."""
    if problem := _shape_problem(plan) or _memory_problem(plan, card):
        raise Fault("launch-limit", problem)
    for opcode, line in plan.program.opcodes.items():
        first, last = next((span for pattern, span in _GENERATIONS.items() if re.match(pattern, opcode)), _EVERY_CARD)
        if not first <= card.capability <= last:
            cards = ", ".join(name for name, other in CARDS.items() if first <= other.capability <= last)
            raise Fault("launch-limit", f"The {card.name} has no instruction {opcode}. These cards do: {cards}.", line)


def _shape_problem(plan: Plan) -> str | None:
    threads = math.prod(plan.block)
    if threads > _MAX_THREADS:
        return f"A block of {threads} threads is too big: a GPU allows {_MAX_THREADS}. Use more, smaller blocks."
    for name, dims, limits in (("block", plan.block, _MAX_BLOCK), ("grid", plan.grid, MAX_GRID)):
        for axis, size, limit in zip("xyz", dims, limits, strict=True):
            if not 1 <= size <= limit:
                return f"The {name}'s size along {axis} is {size:,}, and a GPU needs it to be from 1 to {limit:,}."
    if (bound := plan.program.max_threads) and threads > bound:
        return f"A block of {threads} threads is more than the {bound} that the kernel's launch bounds allow."
    return None


def _memory_problem(plan: Plan, card: Card) -> str | None:
    for space in ("shared", "local", "const"):
        if (declared := plan.program.static_bytes(space)) > (limit := _MAX_STATIC_BYTES[space]):
            more = " More than that has to be dynamic shared memory." if space == "shared" else ""
            return f"The kernel declares {declared:,} bytes of {space} arrays, and a GPU allows {limit:,}.{more}"
    total = plan.program.static_bytes("shared") + plan.shared_bytes
    if total > (limit := ARCHITECTURES[card.capability].shared_bytes_per_block):
        has = f"the {card.name} has {limit:,} for one"
        return f"A block needs {total:,} bytes of shared memory, and {has}. Use smaller tiles."
    return None
