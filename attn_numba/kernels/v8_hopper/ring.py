"""A multi-stage pipeline: a ring of tiles in shared memory, which the producer fills and the consumers empty.

Tiles are numbered 0, 1, 2, ... for the whole life of a block. Tile `n` goes to stage `n % stages`, in lap
`n // stages`. Each stage has two mbarriers, `full` and `free`, and each lap is one phase of both.
"""

from typing import NamedTuple

from numba import cuda, int32, uint32

from attn_numba.device import Array
from attn_numba.kernels import ptx
from attn_numba.kernels.common import ZERO, inlined
from attn_numba.kernels.fragments import CHUNK, lane


class Ring(NamedTuple):
    tiles: int  # shared addresses
    full: int
    free: int
    tile_bytes: int
    stages: int


@inlined
def create(tiles: int, tile_bytes: int, barriers: Array, consumer_warps: int, producers: int = 1) -> Ring:
    """`barriers` is a shared uint64 array of shape (2, stages). A `syncthreads` has to follow."""
    ring = Ring(tiles, ptx.shared_address(barriers[0]), ptx.shared_address(barriers[1]), tile_bytes, barriers.shape[1])
    if cuda.threadIdx.x == 0:
        for i in range(ring.stages):
            ptx.mbarrier_init(ring.full + i * ptx.MBARRIER_BYTES, producers)
            ptx.mbarrier_init(ring.free + i * ptx.MBARRIER_BYTES, consumer_warps)
        ptx.fence_async_proxy()
    return ring


@inlined
def detour(ring: Ring, barriers: Array) -> Ring:
    """The ring as a producer sees it whose tiles land at other barriers, for someone else to `publish` them."""
    landing = create(ring.tiles, ring.tile_bytes, barriers, 1)
    return Ring(ring.tiles, landing.full, ring.free, ring.tile_bytes, ring.stages)


@inlined
def stage(ring: Ring, n: int) -> int:
    return uint32(uint32(n) % uint32(ring.stages))


@inlined
def lap_parity(ring: Ring, n: int) -> int:
    return uint32(uint32(n) // uint32(ring.stages)) & 1


@inlined
def tile(ring: Ring, n: int) -> int:
    return uint32(ring.tiles + stage(ring, n) * ring.tile_bytes)


@inlined
def full_barrier(ring: Ring, n: int) -> int:
    return uint32(ring.full + stage(ring, n) * ptx.MBARRIER_BYTES)


@inlined
def wait_until_free(ring: Ring, n: int) -> None:
    """Producer: wait for the release of the tile that lay here a lap ago. In the first lap there is none."""
    ptx.mbarrier_wait(ring.free + stage(ring, n) * ptx.MBARRIER_BYTES, lap_parity(ring, n) ^ 1)


@inlined
def wait_until_full(ring: Ring, n: int) -> None:
    """Consumer: wait for tile `n` to land."""
    ptx.mbarrier_wait(full_barrier(ring, n), lap_parity(ring, n))


@inlined
def clear_rows(ring: Ring, n: int, first: int, end: int, panel_rows: int, row_bytes: int) -> None:
    """A warp turns some rows of tile `n` into zeros, in every panel. The swizzle moves no chunk out of its row."""
    for panel in range(0, ring.tile_bytes, panel_rows * row_bytes):
        for offset in range(int32(first * row_bytes + lane() * CHUNK), int32(end * row_bytes), int32(32 * CHUNK)):
            ptx.store_shared_floats(tile(ring, n) + panel + offset, (ZERO, ZERO, ZERO, ZERO))
    ptx.fence_async_proxy()


@inlined
def publish(ring: Ring, n: int) -> None:
    """One of several producers: this warp has written its part of tile `n`."""
    cuda.syncwarp()  # one lane speaks for all
    if lane() == 0:
        ptx.mbarrier_arrive(full_barrier(ring, n))


@inlined
def release(ring: Ring, n: int) -> None:
    """Consumer: this warp is done with tile `n`."""
    cuda.syncwarp()  # one lane speaks for all
    if lane() == 0:
        ptx.mbarrier_arrive(ring.free + stage(ring, n) * ptx.MBARRIER_BYTES)


@inlined
def release_by_thread(ring: Ring, n: int) -> None:
    """Consumer: this thread is done with tile `n`, in a ring that counts threads and not warps.

    It is for tiles that threads read themselves. compute-sanitizer does not let one lane speak for the others' reads.
    """
    ptx.mbarrier_arrive(ring.free + stage(ring, n) * ptx.MBARRIER_BYTES)
