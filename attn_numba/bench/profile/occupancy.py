"""How many blocks of a kernel fit on a multiprocessor (an SM) at once, by the rules of NVIDIA's calculator."""

from attn_numba.cards import ARCHITECTURES, block_limits


def occupancy(capability: tuple[int, int], threads: int, registers: int, shared_bytes: int) -> dict[str, float]:
    """The figures of the Occupancy section that follow from the launch alone. None, for a GPU that is not listed."""
    if (sm := ARCHITECTURES.get(capability)) is None:
        return {}
    limits, warps = block_limits(capability, threads, registers, shared_bytes), -(-threads // 32)
    return {**limits, "theoretical_occupancy": 100 * min(limits.values()) * warps / sm.warps}


def resident_blocks(figures: dict[str, float]) -> float:
    return min((value for name, value in figures.items() if name.startswith("blocks_by_")), default=0)
