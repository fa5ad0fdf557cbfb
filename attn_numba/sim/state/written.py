"""Which of its local memory each thread has written."""

import numpy as np

from attn_numba.sim.ir.lanes import Group, Value
from attn_numba.sim.state.storage import active


class Written:
    """Which bytes of a local array each thread has written. A flag for each byte says that all threads have."""

    def __init__(self, nbytes: int, blocks: int, threads: int) -> None:
        self._by_all = bytearray(nbytes)
        self._by_thread = np.zeros((nbytes, blocks, threads), bool)
        self._lanes = np.arange(blocks * threads).reshape(blocks, threads)

    def mark(self, group: Group, offset: Value, width: int) -> None:
        if offset.ndim:
            for byte in range(width):
                self._by_thread.ravel()[active(group, (offset + byte) * self._lanes.size + self._lanes)] = True
            return
        span = slice(int(offset), int(offset) + width)
        if 0 in self._by_all[span]:
            self._by_thread[span] |= group.mask
            if group.lanes == group.batch.live_lanes:
                self._by_all[span] = b"\1" * width

    def missing(self, offset: Value, width: int) -> Value | None:
        """The lanes that have written none of these bytes. Copying a struct's padding along with it is no fault."""
        if not offset.ndim:
            start = int(offset)
            return None if self._by_all[start] else ~self._by_thread[start : start + width].any(axis=0)
        if 0 not in self._by_all:
            return None
        return ~self._by_thread.take(offset * self._lanes.size + self._lanes, mode="clip")

    def unwritten_words(self, group: Group, span: range) -> list[int]:
        """The offsets of the 4-byte words that some thread of the group has not written."""
        if 0 not in self._by_all[span.start : span.stop]:
            return []
        missing = (~self._by_thread[span.start : span.stop : 4] & group.mask).any(axis=(1, 2))
        return (span.start + 4 * np.flatnonzero(missing)).tolist()

    def forget(self, group: Group) -> None:
        self._by_all = bytearray(len(self._by_all))
        self._by_thread &= ~group.mask
