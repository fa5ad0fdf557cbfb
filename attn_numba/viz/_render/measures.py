"""The simulator's counters under the names that the pictures and the lessons use."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from attn_numba.sim import Counters


class Measure(NamedTuple):
    of: Callable[[Counters], float]
    is_share: bool = False

    def text(self, counters: Counters) -> str:
        return f"{self.of(counters):.0%}" if self.is_share else f"{self.of(counters):,}"


MEASURES = {
    "sectors loaded": Measure(lambda c: c.global_load_sectors),
    "bytes used": Measure(lambda c: c.global_load_efficiency if c.global_load_sectors else 0, is_share=True),
    "sectors stored": Measure(lambda c: c.global_store_sectors),
    "shared wavefronts": Measure(lambda c: c.shared_load_wavefronts + c.shared_store_wavefronts),
    "bank conflicts": Measure(lambda c: c.bank_conflicts),
    "atomics": Measure(lambda c: c.atomics),
    "barriers": Measure(lambda c: c.barriers),
    "shuffles": Measure(lambda c: c.shuffles),
    "tensor ops": Measure(lambda c: c.tensor_core_ops),
    "arithmetic": Measure(lambda c: c.arithmetic),
    "lanes active": Measure(lambda c: c.active_lane_share if c.warp_steps else 0, is_share=True),
}


def chosen(show: str | Sequence[str] | None, totals: Sequence[Counters]) -> dict[str, Measure]:
    """Those that `show` names, or else all that have something to say about these totals."""
    if show is None:
        return {name: measure for name, measure in MEASURES.items() if any(_tells(measure, total) for total in totals)}
    names = [show] if isinstance(show, str) else show
    if unknown := [name for name in names if name not in MEASURES]:
        raise ValueError(f"show has {unknown[0]!r}: choose from {', '.join(map(repr, MEASURES))}")
    return {name: MEASURES[name] for name in names}


def _tells(measure: Measure, total: Counters) -> bool:
    return 0 < measure.of(total) < 1 if measure.is_share else measure.of(total) > 0
