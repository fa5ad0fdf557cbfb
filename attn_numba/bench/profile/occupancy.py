"""How many blocks of a kernel fit on a multiprocessor (an SM) at once, by the rules of NVIDIA's calculator."""

from typing import NamedTuple


class _Sm(NamedTuple):
    warps: int
    blocks: int
    shared_kib: int


_SMS = {
    (7, 5): _Sm(32, 16, 64),
    (8, 0): _Sm(64, 32, 164),
    (8, 6): _Sm(48, 16, 100),
    (8, 7): _Sm(48, 16, 164),
    (8, 9): _Sm(48, 24, 100),
    (9, 0): _Sm(64, 32, 228),
    (10, 0): _Sm(64, 32, 228),
    (10, 3): _Sm(64, 32, 228),
    (12, 0): _Sm(48, 24, 100),
    (12, 1): _Sm(48, 24, 100),
}
_SCHEDULERS = 4
_REGISTERS_PER_LANE = 512  # of each scheduler, handed out to its warps in eights


def occupancy(capability: tuple[int, int], threads: int, registers: int, shared_bytes: int) -> dict[str, float]:
    """The figures of the Occupancy section that follow from the launch alone. None, for a GPU that is not listed."""
    if (sm := _SMS.get(capability)) is None:
        return {}
    warps = _round_up(threads, 32) // 32
    # From Ampere on, the driver keeps 1 KiB of each block's shared memory.
    shared = _round_up(shared_bytes + 1024, 128) if capability >= (8, 0) else _round_up(shared_bytes, 256)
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
