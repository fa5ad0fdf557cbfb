"""What real GPUs refuse to launch."""

import math
import re
from functools import cache

from attn_numba.cards import (
    ARCHITECTURES,
    CARDS,
    DEFAULT_SHARED_BYTES,
    MAX_BLOCK,
    MAX_GRID,
    MAX_THREADS,
    Capability,
    Card,
)
from attn_numba.sim.report import Fault
from attn_numba.sim.state.batch import Plan

_MAX_STATIC_BYTES = {"shared": DEFAULT_SHARED_BYTES, "local": 512 * 1024, "const": 64 * 1024}
_NEWEST = max(ARCHITECTURES)
_EVERY_CARD = (min(ARCHITECTURES), _NEWEST)
_BY_HAND = r"wgmma|mma|cp\.(async|reduce)|mbarrier|stmatrix|elect|setmaxnreg|griddep|redux|red\..*\.v[248]"
_GENERATIONS = {  # the first and last compute capability that has each instruction; the first pattern to match counts
    r"^wgmma": ((9, 0), (9, 0)),
    r"^(ld|st)\..*(v8\.[bfsu]32|v4\.[bfsu]64)": ((10, 0), _NEWEST),
    r"^(cp\.reduce\.async|(red|atom)\..*\.v[248]\.)": ((9, 0), _NEWEST),
    r"^(cp\.async\.bulk|stmatrix|elect|setmaxnreg|fence\.(proxy\.(async|tensormap)|mbarrier_init))": ((9, 0), _NEWEST),
    r"^mbarrier.*(try_wait|expect_tx|relaxed|with a count)|cluster|relu\.s|^griddep": ((9, 0), _NEWEST),
    r"^(fma|neg|abs|min|max|mma|wmma)\..*bf16|^cvt.*bf16(x2)?\.f32|^cvt\.f32\.bf16": ((8, 0), _NEWEST),
    r"bf16": ((9, 0), _NEWEST),
    r"^(cp\.async|mbarrier|redux|mma.*m16n8k16|m(in|ax).*(f16|NaN)|cvt.*f16x2)|relu|L2::256B": ((8, 0), _NEWEST),
}


def check(plan: Plan, card: Card) -> None:
    """Raise a `launch-limit` fault if the GPU would refuse this launch."""
    if problem := _shape_problem(plan) or _memory_problem(plan, card):
        raise Fault("launch-limit", problem)
    for opcode, line in plan.program.opcodes.items():
        first, last = _generations(opcode)
        if not first <= card.capability <= last:
            cards = ", ".join(name for name, other in CARDS.items() if first <= other.capability <= last)
            raise Fault("launch-limit", f"The {card.name} has no instruction {opcode}. These cards do: {cards}.", line)


def least_capability(plan: Plan, is_cpp: bool) -> Capability:
    """What a GPU needs for the instructions that the kernel's author chose. A C++ compiler would replace its own."""
    chosen = (opcode for opcode in plan.program.opcodes if not is_cpp or re.match(_BY_HAND, opcode))
    return max((span[0] for span in map(_generations, chosen) if span != _EVERY_CARD), default=(0, 0))


@cache
def _generations(opcode: str) -> tuple[Capability, Capability]:
    return next((span for pattern, span in _GENERATIONS.items() if re.search(pattern, opcode)), _EVERY_CARD)


def _shape_problem(plan: Plan) -> str | None:
    threads = math.prod(plan.block)
    if threads > MAX_THREADS:
        return f"A block of {threads} threads is too big: a GPU allows {MAX_THREADS}. Use more, smaller blocks."
    for name, dims, limits in (("block", plan.block, MAX_BLOCK), ("grid", plan.grid, MAX_GRID)):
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
    if (total := plan.total_shared_bytes) > (limit := ARCHITECTURES[card.capability].shared_bytes_per_block):
        has = f"the {card.name} has {limit:,} for one"
        return f"A block needs {total:,} bytes of shared memory, and {has}. Use smaller tiles."
    return None
