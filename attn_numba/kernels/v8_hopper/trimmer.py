"""The trimmer, in a build for `kv_ends`: a warp that turns the rows of V past a sequence's end into zeros.

TMA does so past the end of the array. But a sequence may end sooner, and what lies behind it may be NaN, which a weight
of 0 would not cancel. So V's tiles go from the producer to the trimmer, and from there to the consumers.
"""

from collections.abc import Callable

from numba import int32

from attn_numba.kernels.common import inlined
from attn_numba.kernels.fragments import ELEMENT_BYTES
from attn_numba.kernels.options import Options
from attn_numba.kernels.schedule import Schedule, find_mask, find_work_tile
from attn_numba.kernels.v8_hopper import ring
from attn_numba.kernels.v8_hopper.producer import work_number
from attn_numba.kernels.v8_hopper.ring import Ring
from attn_numba.kernels.v8_hopper.tiling import Tiling


def build(tiling: Tiling, options: Options) -> Callable[..., None]:
    rows, keys, row_bytes = tiling.rows, tiling.keys, tiling.panel_columns * ELEMENT_BYTES

    @inlined
    def trim(landing: Ring, v_ring: Ring, schedule: Schedule) -> None:
        turn = n = int32(0)
        while work_number(turn, options) < schedule.work_tiles:
            work = find_work_tile(schedule, work_number(turn, options), rows, options)
            end_key = find_mask(schedule, work.batch).end_key
            for start in range(work.first_key, work.end_key, int32(keys)):
                ring.wait_until_full(landing, n)
                if start + keys > end_key:
                    ring.clear_rows(v_ring, n, end_key - start, keys, keys, row_bytes)
                ring.publish(v_ring, n)
                n = int32(n + 1)
            turn = int32(turn + 1)

    return trim
