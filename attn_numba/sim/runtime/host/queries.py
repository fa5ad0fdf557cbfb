"""What Numba can be asked about a GPU, answered for the simulated card. There is one, and its number is 0."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from attn_numba import cards
from attn_numba.sim.runtime.host import allocations, streams
from attn_numba.sim.runtime.host.redirection import current_card
from attn_numba.sim.runtime.host.unsupported import refuse

_CHOOSE_A_CARD = "It has one GPU, number 0. To choose which card that is, call sim.install(gpu=...)."


class MemoryInfo(NamedTuple):
    free: int
    total: int


@dataclass(frozen=True)
class SimulatedDevice:
    card: cards.Card

    id = 0
    supports_float16 = True

    @property
    def name(self) -> str:
        return f"{self.card.name} (simulated)"

    @property
    def compute_capability(self) -> cards.Capability:
        return cards.ComputeCapability(*self.card.capability)

    @property
    def supports_bfloat16(self) -> bool:
        return self.card.capability >= (8, 0)

    @property
    def supports_fp8(self) -> bool:
        return self.card.capability >= (8, 9)

    def __getattr__(self, name: str) -> int:
        if not name.isupper() and name not in ("uuid", "get_device_identity"):
            raise AttributeError(f"A CUDA device has no attribute {name!r}")
        known = cards.attributes(self.card)
        if name not in known:
            refuse(f"the device attribute {name}", f"It knows {', '.join(known)}.")
        return known[name]

    def __repr__(self) -> str:
        return f"<CUDA device {self.id} '{self.name}'>"

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass

    def get_primary_context(self) -> "SimulatedContext":
        return SimulatedContext(self)

    def reset(self) -> None:
        pass


@dataclass(frozen=True)
class SimulatedContext:
    device: SimulatedDevice

    create_stream = staticmethod(streams.FUNCTIONS["stream"])
    get_default_stream = staticmethod(streams.FUNCTIONS["default_stream"])
    create_event = streams.StreamEvent

    def get_memory_info(self) -> MemoryInfo:
        total = cards.DATA_SHEETS[self.device.card.name].memory_gib << 30
        return MemoryInfo(total - sum(allocation.nbytes for allocation in allocations.live()), total)

    def get_active_blocks_per_multiprocessor(self, func: Any, blocksize: int, memsize: int, flags: Any = None) -> int:
        return func.resident_blocks(blocksize, memsize)

    def get_max_potential_block_size(
        self, func: Any, b2d_func: Any, memsize: int, blocksizelimit: int, flags: Any = None
    ) -> tuple[int, int]:
        return 0, func.max_threads_per_block  # numba-cuda answers so, with a status in place of the grid's size

    def synchronize(self) -> None:
        pass

    reset = push = pop = synchronize

    def defer_cleanup(self) -> AbstractContextManager[None]:
        return nullcontext()

    @property
    def deallocations(self) -> list[Any]:
        """Numba puts off freeing memory until this is cleared. Here it is freed at once."""
        return []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"a context's {name}(), which this call needs")


def select_device(device_id: int | None = None) -> SimulatedDevice:
    if device_id and int(device_id) != -1:
        refuse(f"GPU number {device_id}", _CHOOSE_A_CARD)
    return SimulatedDevice(current_card())


def detect() -> bool:
    device = select_device()
    print(f"Found 1 CUDA device\nid {device.id}    {device.name}")
    print(f"    Compute Capability: {cards.dotted(device.compute_capability)}")
    return True


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "get_current_device": select_device,
    "select_device": select_device,
    "current_context": lambda devnum=None: SimulatedContext(select_device(devnum)),
    "is_bfloat16_supported": lambda: select_device().supports_bfloat16,
    "is_fp8_supported": lambda: select_device().supports_fp8,
    "detect": detect,
    # With no driver behind them, these have nothing to do.
    **dict.fromkeys(("close", "profile_start", "profile_stop"), lambda: None),
    **dict.fromkeys(("defer_cleanup", "profiling"), nullcontext),
}
DEVICE_LIST = {"lst": property(lambda gpus: [select_device()]), "current": property(lambda gpus: select_device())}
