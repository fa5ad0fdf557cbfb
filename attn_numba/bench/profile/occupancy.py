"""How many blocks of a kernel fit on a multiprocessor (an SM) at once, by the rules of NVIDIA's calculator."""

from attn_numba.cards import ARCHITECTURES

_SCHEDULERS = 4
_REGISTERS_PER_LANE = 512  # of each scheduler, handed out to its warps in eights


def occupancy(capability: tuple[int, int], threads: int, registers: int, shared_bytes: int) -> dict[str, float]:
    """The figures of the Occupancy section that follow from the launch alone. None, for a GPU that is not listed."""
    if (sm := ARCHITECTURES.get(capability)) is None:
        return {}
    warps = _round_up(threads, 32) // 32
    shared = _round_up(shared_bytes + 1024 * sm.reserved_kib, 128 if capability >= (8, 0) else 256)
    limits = {
        "blocks_by_registers": _SCHEDULERS * (_REGISTERS_PER_LANE // _round_up(max(registers, 1), 8)) // warps,
        "blocks_by_shared": sm.shared_kib * 1024 // shared if shared else sm.blocks,
        "blocks_by_warps": sm.warps // warps,
        "blocks_by_slots": sm.blocks,
    }
    return {**limits, "theoretical_occupancy": 100 * min(limits.values()) * warps / sm.warps}


def resident_blocks(figures: dict[str, float]) -> float:
    return min((value for name, value in figures.items() if name.startswith("blocks_by_")), default=0)


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step
