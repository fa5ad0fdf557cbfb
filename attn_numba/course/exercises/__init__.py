"""One module a lesson, which declares its exercises and their cases.

Sizes sit at 1 and on both sides of a tile's edge, and differ from axis to axis so that swapped indices cannot pass.
"""

from attn_numba.course.exercises import (
    baseline,
    honest_benchmarks,
    profiling,
    start,
    v0_naive,
    v1_tiled,
    v2_warp,
    v3_tensor_cores,
    v4_multi_warp,
    v5_large_tiles,
    v6_coalesced,
    v7_registers,
    v8_hopper,
)

LESSONS = [
    module.lesson
    for module in (
        start,
        baseline,
        v0_naive,
        v1_tiled,
        v2_warp,
        v3_tensor_cores,
        v4_multi_warp,
        v5_large_tiles,
        v6_coalesced,
        v7_registers,
        v8_hopper,
        profiling,
        honest_benchmarks,
    )
]
