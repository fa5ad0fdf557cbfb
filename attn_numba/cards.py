"""The one table of GPUs: what each compute capability offers, and the cards that have it."""

from collections.abc import Sequence
from typing import NamedTuple

Capability = tuple[int, int]


class ComputeCapability(NamedTuple):
    major: int
    minor: int


MAX_THREADS = 1024  # of a block
MAX_BLOCK = (1024, 1024, 64)
REGISTER_FILE = 65_536  # of an SM, and the most that a block may have
MAX_GRID = (2**31 - 1, 65_535, 65_535)
DEFAULT_SHARED_BYTES = 48 * 1024  # of a block, static and dynamic together, unless the kernel opts in to more


class Architecture(NamedTuple):
    """One multiprocessor (SM)."""

    warps: int
    blocks: int
    shared_kib: int
    reserved_kib: int  # of that shared memory, which the driver keeps for each block
    tensor_flops: int | None  # dense float16 operations per clock: the data sheet's rate / the SMs / the clock

    @property
    def shared_bytes_per_block(self) -> int:
        return (self.shared_kib - self.reserved_kib) * 1024


ARCHITECTURES = {
    (7, 5): Architecture(32, 16, 64, 0, 1024),
    (8, 0): Architecture(64, 32, 164, 1, 2048),
    (8, 6): Architecture(48, 16, 100, 1, 1024),
    (8, 7): Architecture(48, 16, 164, 1, None),
    (8, 9): Architecture(48, 24, 100, 1, 1024),
    (9, 0): Architecture(64, 32, 228, 1, 4096),
    (10, 0): Architecture(64, 32, 228, 1, 8192),
    (10, 3): Architecture(64, 32, 228, 1, None),
    (12, 0): Architecture(48, 24, 100, 1, 1024),
    (12, 1): Architecture(48, 24, 100, 1, None),
}


class Card(NamedTuple):
    name: str
    capability: Capability
    multiprocessors: int


_CARDS = (
    *(Card("T4", (7, 5), 40), Card("RTX 2080", (7, 5), 46)),  # Turing
    *(Card("A100", (8, 0), 108), Card("A10", (8, 6), 72), Card("RTX 3090", (8, 6), 82)),  # Ampere
    *(Card("L4", (8, 9), 58), Card("RTX 4090", (8, 9), 128)),  # Ada
    *(Card("H100", (9, 0), 132), Card("H200", (9, 0), 132)),  # Hopper
    *(Card("B200", (10, 0), 148), Card("RTX 5090", (12, 0), 170)),  # Blackwell
)
CARDS = {card.name: card for card in _CARDS}


class DataSheet(NamedTuple):
    """Of a card's usual model: the SXM boards, and the A100 with 40 GiB. The driver offers a little less memory."""

    memory_gib: int
    l2_mib: int
    clock_mhz: int  # with boost
    memory_clock_mhz: int
    bus_bits: int


DATA_SHEETS = {
    "T4": DataSheet(16, 4, 1590, 5001, 256),
    "RTX 2080": DataSheet(8, 4, 1710, 7000, 256),
    "A100": DataSheet(40, 40, 1410, 1215, 5120),
    "A10": DataSheet(24, 6, 1695, 6251, 384),
    "RTX 3090": DataSheet(24, 6, 1695, 9751, 384),
    "L4": DataSheet(24, 48, 2040, 6251, 192),
    "RTX 4090": DataSheet(24, 72, 2520, 10501, 384),
    "H100": DataSheet(80, 50, 1980, 2619, 5120),
    "H200": DataSheet(141, 60, 1980, 3201, 6016),
    "B200": DataSheet(180, 126, 1965, 3996, 7680),
    "RTX 5090": DataSheet(32, 96, 2407, 14001, 512),
}

_SCHEDULERS = 4
_REGISTERS_PER_LANE = 512  # of each scheduler, handed out to its warps in eights
_REGISTERS = _SCHEDULERS * 32 * _REGISTERS_PER_LANE


def attributes(card: Card) -> dict[str, int]:
    """What the driver's `cuDeviceGetAttribute` says of a card, as far as every card of that name says the same."""
    sm, sheet = ARCHITECTURES[card.capability], DATA_SHEETS[card.name]
    for_science = card.capability in ((8, 0), (9, 0), (10, 0))
    return {
        "COMPUTE_CAPABILITY_MAJOR": card.capability[0],
        "COMPUTE_CAPABILITY_MINOR": card.capability[1],
        "MULTIPROCESSOR_COUNT": card.multiprocessors,
        "WARP_SIZE": 32,
        "MAX_THREADS_PER_BLOCK": MAX_THREADS,
        **{f"MAX_BLOCK_DIM_{axis}": size for axis, size in zip("XYZ", MAX_BLOCK, strict=True)},
        **{f"MAX_GRID_DIM_{axis}": size for axis, size in zip("XYZ", MAX_GRID, strict=True)},
        "MAX_THREADS_PER_MULTIPROCESSOR": 32 * sm.warps,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": sm.blocks,
        "MAX_REGISTERS_PER_BLOCK": _REGISTERS,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": _REGISTERS,
        "MAX_SHARED_MEMORY_PER_BLOCK": DEFAULT_SHARED_BYTES,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": sm.shared_bytes_per_block,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": sm.shared_kib * 1024,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": sm.reserved_kib * 1024,
        "TOTAL_CONSTANT_MEMORY": 64 * 1024,
        "L2_CACHE_SIZE": sheet.l2_mib << 20,
        "CLOCK_RATE": sheet.clock_mhz * 1000,
        "MEMORY_CLOCK_RATE": sheet.memory_clock_mhz * 1000,
        "GLOBAL_MEMORY_BUS_WIDTH": sheet.bus_bits,
        "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": 2 if for_science else 32 if card.capability == (7, 5) else 64,
        "MAX_PITCH": 2**31 - 1,
        **dict.fromkeys(("CONCURRENT_KERNELS", "GPU_OVERLAP", "CAN_MAP_HOST_MEMORY", "UNIFIED_ADDRESSING"), 1),
        **dict.fromkeys(("MANAGED_MEMORY", "COOPERATIVE_LAUNCH"), 1),
        **dict.fromkeys(("INTEGRATED", "MULTI_GPU_BOARD"), 0),
    }


def block_limits(capability: Capability, threads: int, registers: int, shared_bytes: int) -> dict[str, int]:
    """How many blocks of a kernel each resource of an SM has room for, as in NVIDIA's occupancy calculator."""
    sm, warps = ARCHITECTURES[capability], _round_up(threads, 32) // 32
    shared = _round_up(shared_bytes + 1024 * sm.reserved_kib, 128 if capability >= (8, 0) else 256)
    return {
        "blocks_by_registers": _SCHEDULERS * (_REGISTERS_PER_LANE // _round_up(max(registers, 1), 8)) // warps,
        "blocks_by_shared": sm.shared_kib * 1024 // shared if shared else sm.blocks,
        "blocks_by_warps": sm.warps // warps,
        "blocks_by_slots": sm.blocks,
    }


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step


def find(gpu: str) -> Card:
    for name, card in CARDS.items():
        if name.replace(" ", "") == str(gpu).upper().replace(" ", ""):
            return card
    raise ValueError(f"gpu={gpu!r} is not one that the simulator knows: choose from {', '.join(CARDS)}")


def shared_bytes_per_block(capability: Capability) -> int:
    return ARCHITECTURES[nearest(capability).capability].shared_bytes_per_block


def nearest(capability: Capability) -> Card:
    """The newest card of the table that is no newer than this."""
    older = [card for card in CARDS.values() if card.capability <= capability]
    return max(older, key=lambda card: card.capability, default=CARDS["T4"])


def dotted(numbers: Sequence[int]) -> str:
    return ".".join(map(str, numbers))
