"""A launch that can be repeated on other arrays of the same layout, for the price of changing its addresses."""

import ctypes
import threading
from collections.abc import Sequence

from attn_numba.gpu import driver
from attn_numba.gpu.launches import PreparedLaunch


class Replay:
    """Holds none of the arrays that it was made from."""

    def __init__(self, launch: PreparedLaunch, ordinal: int) -> None:
        self._start, self._parameters = launch.start, launch.parameters
        self._ordinal, self._context = ordinal, int(driver.primary_context(ordinal))
        self._mapped: Sequence[int] = (0,) * len(launch.parameters.sites)  # the addresses in the tensor maps
        self._lock = threading.Lock()  # the parameters are shared until the launch call has copied them
        self._pointers, self._maps = [], []
        for site in launch.parameters.sites:
            if site.is_tensor_map:
                self._maps.append((driver.api().CUtensorMap(_ptr=site.address), site.role))
            else:
                self._pointers.append((ctypes.c_uint64.from_address(site.address), site.role))

    @staticmethod
    def can_repeat(launches: Sequence[PreparedLaunch]) -> bool:
        """Whether the work was one launch, on the caller's own arrays and no temporary ones."""
        return len(launches) == 1 and all(site.role is not None for site in launches[0].parameters.sites)

    def __call__(self, addresses: Sequence[int], stream: int) -> None:
        """`addresses[role]` takes the place of the array that had that role."""
        if int(driver.call("cuCtxGetCurrent")) != self._context:
            with driver.on_device(self._ordinal):
                return self(addresses, stream)
        with self._lock:
            for pointer, role in self._pointers:
                pointer.value = addresses[role]
            # An interrupt half-way must not leave maps that are taken for up to date.
            mapped, self._mapped = self._mapped, (0,) * len(addresses)
            for tensor_map, role in self._maps:
                if addresses[role] != mapped[role]:
                    driver.call("cuTensorMapReplaceAddress", tensor_map, addresses[role])
            self._mapped = addresses
            self._start(stream)
