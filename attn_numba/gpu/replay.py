"""A launch that can be repeated on other arrays of the same layout, for the price of changing its addresses."""

import ctypes
import threading
from collections.abc import Sequence

from attn_numba.gpu import driver
from attn_numba.gpu.launches import Launch


class Replay:
    """Holds none of the arrays that it was made from."""

    def __init__(self, launch: Launch, ordinal: int) -> None:
        self._start, self._parameters, self._context = launch.start, launch.parameters, driver.primary_context(ordinal)
        self._lock = threading.Lock()  # the parameters are shared until the launch call has copied them
        self._pointers, self._maps = [], []
        for site in launch.parameters.sites:
            if site.is_tensor_map:
                self._maps.append((driver.api().CUtensorMap(_ptr=site.address), site.role))
            else:
                self._pointers.append((ctypes.c_uint64.from_address(site.address), site.role))

    @staticmethod
    def can_repeat(launches: Sequence[Launch]) -> bool:
        """Whether the work was one launch, on the caller's own arrays and no temporary ones."""
        return len(launches) == 1 and all(site.role is not None for site in launches[0].parameters.sites)

    def __call__(self, addresses: Sequence[int], stream: int) -> None:
        """`addresses[role]` takes the place of the array that had that role."""
        with self._lock:
            driver.call("cuCtxPushCurrent", self._context)
            try:
                for pointer, role in self._pointers:
                    pointer.value = addresses[role]
                for tensor_map, role in self._maps:
                    driver.call("cuTensorMapReplaceAddress", tensor_map, addresses[role])
                self._start(stream)
            finally:
                driver.call("cuCtxPopCurrent")
