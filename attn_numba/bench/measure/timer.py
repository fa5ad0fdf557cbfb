"""Device time, with the classic mistakes designed out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from attn_numba.device import Array, address
from attn_numba.gpu import Gpu, driver
from attn_numba.kernels.common import kernel
from attn_numba.kernels.pause import pause

PAUSE_MS = 50
_SHORT_PAUSE_MS = 5  # enough for the host to queue one call
BURST_MS, BURST_CALLS = 20, 10  # a burst ends at whichever comes first
ROUNDS = 5
_SECTOR, _THREADS = 32, 256


@kernel
def read_sectors(zeros: Array) -> None:
    place = cuda.grid(1) * _SECTOR
    if place < zeros.size and zeros[place]:
        zeros[0] = 0  # never reached, but the compiler cannot know that, and so keeps the load


class Timer:
    """It flushes L2 by writing over it, which leaves the timed kernel to write all that back to memory.

    That would be much of the time of a kernel that only reads. With `clean`, a read follows and does it beforehand.
    """

    def __init__(self, device: Gpu, flush_l2: bool = True, clean: bool = False) -> None:
        self.device, self._flush_l2, self._clean = device, flush_l2, clean
        self._junk = device.empty((2 * device.attribute("L2_CACHE_SIZE"),), np.uint8)
        if clean:
            self._flush()  # compiles

    def _flush(self) -> None:
        driver.call("cuMemsetD8Async", address(self._junk), 0, self._junk.size, self.device.stream)
        if self._clean:
            self.device.launch(read_sectors, -(-self._junk.size // (_SECTOR * _THREADS)), _THREADS, self._junk)

    def once(self, call: Callable[[], Any]) -> float:
        """A first impression, in milliseconds."""
        return self.burst(call, 1, pause_ms=_SHORT_PAUSE_MS)[0]

    def burst(self, call: Callable[[], Any], count: int, pause_ms: float = PAUSE_MS) -> list[float]:
        """The milliseconds that each of `count` calls takes on the GPU.

        The pause is a kernel. During it the GPU gets over the last burst's power draw, and the host queues this
        burst, so that the GPU never waits for Python between two events.
        """
        stream = self.device.stream
        events = [(driver.call("cuEventCreate", 0), driver.call("cuEventCreate", 0)) for _ in range(count)]
        try:
            pause(self.device, pause_ms)
            for start, stop in events:
                if self._flush_l2:
                    self._flush()
                driver.call("cuEventRecord", start, stream)
                call()
                driver.call("cuEventRecord", stop, stream)
            self.device.synchronize()
            return [driver.call("cuEventElapsedTime", start, stop) for start, stop in events]
        finally:
            for pair in events:
                for event in pair:
                    driver.call("cuEventDestroy", event)


def calls_per_burst(ms: float) -> int:
    return max(1, min(BURST_CALLS, int(BURST_MS / ms)))
