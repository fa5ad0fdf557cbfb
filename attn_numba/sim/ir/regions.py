"""The address space: which stretches of memory a kernel can reach, and where each one lies.

Regions lie far apart, so an address that has run off the end of one still says which one it came from. Declared
variables get 32-bit addresses and arguments 64-bit ones. The low bits of a shared variable's address are its place
in the block's 256 KiB, as on a GPU, because a wgmma descriptor keeps no more than those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike

from attn_numba.sim.report import Space

SHARED_BASE = 1 << 22
"""A generic address, less this, is the address in the shared space."""

SHARED_SPAN = 1 << 18

_WINDOW_BITS = 22
_SHARED_START = 1024  # the driver keeps what lies below
_BANK_CYCLE = 128
_DYNAMIC_ALIGNMENT = 16  # what ptxas gives, whatever is declared
_ARGUMENT_BITS = 40
_ALLOCATION_ALIGNMENT = 256  # what cudaMalloc promises


@dataclass(eq=False)
class Region:
    """A variable, or the memory behind one or more overlapping array arguments."""

    space: Space
    name: str
    nbytes: int | None  # None for dynamic shared memory, whose size the launch gives
    address: int
    data: np.ndarray | None = None  # the bytes of a global or const region
    start: int = 0  # bytes before this belong to no array; they keep one as misaligned as it is on a GPU
    dtype: np.dtype | None = None
    shape: tuple[int, ...] | None = None
    fresh: bool = False  # it came from `unwritten_array`
    alignment: int = 0  # of a shared array: all that its declaration promises
    aliases: tuple[str, ...] = ()  # the arguments that lie in it, if there are several
    rank: int = 0  # shared arrays lie in order of this, and then of their declarations

    def element(self, offset: int, width: int = 1) -> str:
        """What lies at a byte offset, as the kernel's author would write it."""
        offset -= self.start
        if self.dtype is None:
            return f"{f'bytes {offset} to {offset + width - 1}' if width > 1 else f'byte {offset}'} of {self.name}"
        first, last = offset // self.dtype.itemsize, (offset + width - 1) // self.dtype.itemsize
        indices = [self._index(index) for index in dict.fromkeys((first, last))]
        if " " in self.name:  # a description, as the array has no name
            return f"element{'s' * (first != last)} {' to '.join(indices)} of {self.name}"
        return " to ".join(self.name + index for index in indices)

    def _index(self, index: int) -> str:
        if self.shape == () and index == 0:
            return ""
        if self.shape and 0 <= index < np.prod(self.shape):
            return f"[{', '.join(map(str, np.unravel_index(index, self.shape)))}]"
        return f"[{index}]"


def next_address(declared: Sequence[Region], nbytes: int | None) -> int:
    """The window of a kernel's next variable. Dynamic shared memory gets the one whose shared addresses are small."""
    return SHARED_BASE if nbytes is None else (len(declared) + 2) << _WINDOW_BITS


def lay_out_shared(declared: Sequence[Region]) -> None:
    """Place shared arrays as ptxas does: one after another, each only as aligned as it asks, the dynamic one last."""
    place = _SHARED_START
    shared = [region for region in declared if region.space == "shared"]
    for region in sorted(shared, key=lambda region: (region.nbytes is None, region.rank)):
        place += -place % (region.alignment if region.nbytes else max(region.alignment, _DYNAMIC_ALIGNMENT))
        region.start = place % _BANK_CYCLE
        region.address = nearest_base(region.address) + (place - region.start) % SHARED_SPAN
        place += region.nbytes or 0


def shared_place(region: Region) -> int:
    """Where a shared array begins in the block's shared memory."""
    return region.address % SHARED_SPAN + region.start


class _Unwritten(np.ndarray):
    """Owns the memory of an `unwritten_array`."""


UNWRITTEN = np.uint16(0x7FFB)
"""Repeated, this is a NaN in every float format, and one that no arithmetic produces."""


def unwritten_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An array as `cudaMalloc` gives it: to read an element before writing it is a finding."""
    owner = _Unwritten(shape, np.dtype(dtype))
    array = owner.view(np.ndarray)
    data = array.reshape(-1).view(np.uint8)
    data[0::2], data[1::2] = UNWRITTEN.tobytes()
    return array


def nearest_base(address: int) -> int:
    """The key of the region, if there is one, that `address` was computed from."""
    bits = _ARGUMENT_BITS if address >> (_ARGUMENT_BITS - 1) else _WINDOW_BITS
    return (address + (1 << bits - 1)) >> bits << bits


def reach(base: int) -> int:
    """How far from a region's address another can be, and still be taken to belong to it."""
    return 1 << (_ARGUMENT_BITS if base >> _ARGUMENT_BITS else _WINDOW_BITS) - 1


def place_arrays(named: Sequence[tuple[str, np.ndarray]]) -> dict[int, tuple[Region, int]]:
    """The region and byte offset of each array, by its `id`. Arrays that overlap share a region."""
    places = {}
    for number, cluster in enumerate(_overlapping(named)):
        name, first = cluster[0]
        low, high = byte_bounds(first)[0], max(byte_bounds(array)[1] for _, array in cluster)
        start = (low - byte_bounds(_allocation(first))[0]) % _ALLOCATION_ALIGNMENT
        origin = low - start
        arrays = [array for _, array in cluster]
        data = np.asarray(_Bytes(origin, high - origin, arrays))
        region = Region("global", name, len(data), (number + 1) << _ARGUMENT_BITS, data, start, first.dtype)
        # A narrow integer might well equal the marker.
        region.fresh = isinstance(_allocation(first), _Unwritten) and (first.itemsize > 2 or first.dtype.kind == "f")
        region.aliases = tuple(name for name, _ in cluster) if len(cluster) > 1 else ()
        if first.flags.c_contiguous:
            region.shape = first.shape
        places.update({id(array): (region, array.ctypes.data - origin) for array in arrays})
    return places


def _overlapping(named: Sequence[tuple[str, np.ndarray]]) -> Iterator[list[tuple[str, np.ndarray]]]:
    """Clusters of arrays, each sorted by address, in an order that does not depend on where the host put them."""
    clusters: list[list[int]] = []
    end = 0
    for index in sorted(range(len(named)), key=lambda index: byte_bounds(named[index][1])[0]):
        low, high = byte_bounds(named[index][1])
        if low >= end:
            clusters.append([])
        clusters[-1].append(index)
        end = max(end, high)
    for cluster in sorted(clusters, key=min):
        yield [named[index] for index in cluster]


def _allocation(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class _Bytes:
    """Shows NumPy a stretch of host memory, and keeps its owners alive."""

    def __init__(self, address: int, nbytes: int, owners: list[np.ndarray]) -> None:
        self.owners = owners
        read_only = not any(owner.flags.writeable for owner in owners)
        self.__array_interface__: dict[str, Any] = {
            "version": 3,
            "shape": (nbytes,),
            "typestr": "|u1",
            "data": (address, read_only),
        }
