"""A race's advice fits its cause."""

import numpy as np
import pytest
from numba import cuda, float32, int16, uint64

from attn_numba import sim
from attn_numba.device import CudaKernel
from attn_numba.kernels import ptx

CASES = []


def case(says, never, blocks=1, threads=64):
    def register(function):
        CASES.append(pytest.param(cuda.jit(function), says, never, blocks, threads, id=function.__name__))

    return register


@case("No barrier lies between", "atomic")
def no_barrier(x, out):
    tile, me = cuda.shared.array(64, float32), cuda.threadIdx.x
    tile[me] = x[me]
    out[me] = tile[63 - me]


@case("A syncthreads between", "atomic")
def tree_without_barriers(x, out):
    tile, me = cuda.shared.array(0, float32), cuda.threadIdx.x
    tile[me] = tile[me + 64] = x[me]
    cuda.syncthreads()
    for step in (64, 32):
        if me < step:
            tile[me] += tile[me + step]


@case("ran before both", "No barrier lies")
def next_turn(x, out):
    tile, me = cuda.shared.array(64, float32), cuda.threadIdx.x
    for turn in range(2):
        tile[me] = x[me + turn]
        cuda.syncthreads()
        out[me] += tile[63 - me]


@case("wait first, and syncthreads second", "No barrier lies")
def barrier_before_the_wait(x, out):
    tile, me = cuda.shared.array(256, float32, alignment=16), cuda.threadIdx.x
    ptx.cp_async(ptx.shared_address(tile) + 16 * me, ptx.global_address(x) + 16 * me, 16)
    ptx.cp_async_commit()
    cuda.syncthreads()
    ptx.cp_async_wait_all()
    out[me] = tile[255 - me]


@cuda.jit(device=True)
def one_barrier():
    full = ptx.shared_address(cuda.shared.array(1, uint64))
    if cuda.threadIdx.x == 0:
        ptx.mbarrier_init(full, 32)
    cuda.syncthreads()
    return full


@case("has not waited for that", "syncthreads")
def no_wait(x, out):
    tile, full, lane = cuda.shared.array(32, float32), one_barrier(), cuda.laneid
    if cuda.threadIdx.x < 32:
        tile[lane] = x[lane]
        ptx.mbarrier_arrive(full)
    else:
        out[lane] = tile[lane]


@case("missing wait", "syncthreads")
def no_wait_and_consumer_first(x, out):
    tile, full, lane = cuda.shared.array(32, float32), one_barrier(), cuda.laneid
    if cuda.threadIdx.x < 32:
        out[lane] = tile[lane]
    else:
        tile[lane] = x[lane]
        ptx.mbarrier_arrive(full)


@case("does not cover it", "syncthreads")
def early_arrival(x, out):
    tile, full, lane = cuda.shared.array(32, float32), one_barrier(), cuda.laneid
    if cuda.threadIdx.x < 32:
        ptx.mbarrier_arrive(full)
        tile[lane] = x[lane]
    else:
        ptx.mbarrier_wait(full, 0)
        out[lane] = tile[lane]


@case("lanes of one warp, and these are in two", "No barrier lies")
def syncwarp_between_warps(x, out):
    tile, me = cuda.shared.array(64, float32), cuda.threadIdx.x
    tile[me] = x[me]
    cuda.syncwarp()
    out[me] = tile[63 - me]


@case("fence on line", "No barrier lies")
def fence_for_a_barrier(x, out):
    tile, me = cuda.shared.array(64, float32), cuda.threadIdx.x
    tile[me] = x[me]
    cuda.threadfence_block()
    out[me] = tile[63 - me]


@case("Use an atomic", "syncthreads")
def one_total(x, out):
    out[0] += x[cuda.threadIdx.x]


@case("Use an atomic", "syncthreads")
def collision_in_a_later_turn(x, out):
    for turn in range(2):
        out[(cuda.threadIdx.x + turn) % 64] += float32(1)


@case("Use an atomic", "launches", blocks=3, threads=1)
def one_total_of_blocks(x, out):
    out[0] += x[cuda.blockIdx.x]


@case("holds only its own block", "atomic", blocks=2)
def syncthreads_between_blocks(x, out):
    i = cuda.grid(1)
    x[i] = i
    cuda.syncthreads()
    out[i] = x[127 - i]


@case("its own elements", "atomic", blocks=2)
def every_block_the_same_elements(x, out):
    out[cuda.threadIdx.x] = x[cuda.grid(1)]


@case("A syncthreads between", "Use an atomic")
def counts_read_too_soon(x, out):
    cuda.atomic.add(x, cuda.threadIdx.x, 1)
    out[cuda.threadIdx.x] = x[63 - cuda.threadIdx.x]


@case("Use an atomic", "syncthreads")
def maximum_by_hand(x, out):
    if x[cuda.threadIdx.x] > out[0]:
        out[0] = x[cuda.threadIdx.x]


@case("Use an atomic", "launches", blocks=3, threads=1)
def update_over_two_lines(x, out):
    old = out[0]
    out[0] = old + x[cuda.blockIdx.x]


@case("needs blockIdx", "syncthreads", blocks=2)
def index_without_the_block(x, out):
    x[cuda.threadIdx.x] += float32(1)


@case("split the line", "atomic")
def scan_in_place(x, out):
    x[cuda.threadIdx.x + 1] += x[cuda.threadIdx.x]


@case("atomic exchange", "syncthreads", blocks=2, threads=1)
def lock_released_by_a_plain_write(x, out):
    while cuda.atomic.cas(out.view(np.int32), 0, 0, 1):
        pass
    out[0] = 0


@case("overlap", "atomic")
def two_dynamic_arrays(x, out):
    tile, sums, me = cuda.shared.array(0, float32), cuda.shared.array(0, float32), cuda.threadIdx.x
    tile[me] = x[me]
    sums[63 - me] = 0


@case("two arrays overlap", "atomic")
def two_types_in_one_place(x, out):
    tile, sums, me = cuda.shared.array(0, int16), cuda.shared.array(0, float32), cuda.threadIdx.x
    tile[me] = tile[me + 64] = me
    cuda.syncthreads()
    sums[me] += tile[me]


@pytest.mark.parametrize(("kernel", "says", "never", "blocks", "threads"), CASES)
def test_advice(kernel, says, never, blocks, threads):
    x, out = np.arange(256, dtype=np.float32), np.zeros(256, np.float32)

    (finding,) = sim.launch(kernel, blocks, threads, x, out, shared_bytes=512).findings

    assert finding.kind == "race"
    assert says in finding.message
    assert never not in finding.message


def test_arguments_that_share_memory_are_named():
    @cuda.jit
    def shift(x, out):
        out[cuda.threadIdx.x] = x[cuda.threadIdx.x + 1]

    x = np.arange(65.0)

    assert "x and out lie in the same memory" in sim.launch(shift, 1, 64, x, x[:64]).findings[0].message


@pytest.mark.nvcc
def test_volatile_does_not_keep_a_warp_in_step(tmp_path):
    source = tmp_path / "fold.cu"
    source.write_text(
        """
        __global__ void fold(volatile float* x) {
            x[threadIdx.x] += x[threadIdx.x + 32];
            x[threadIdx.x] += x[threadIdx.x + 16];
        }
        """
    )

    (finding,) = sim.launch(CudaKernel(source, "fold"), 1, 32, np.ones(64, np.float32)).findings

    assert "need not move in step" in finding.message
    assert "atomic" not in finding.message


@pytest.mark.slow
@pytest.mark.nvcc
@pytest.mark.parametrize("start", ["0", "rows * dim"])
@pytest.mark.parametrize(
    "summing",
    [
        "float total = 0; for (int r = 0; r < rows; ++r) total += (float)tile[r * dim + d]; means[d] = total;",
        "means[d] = 0; for (int r = 0; r < rows; ++r) means[d] += (float)tile[r * dim + d];",
        "means[d] = 0;\n for (int r = 0; r < rows; ++r)\n means[d] += (float)tile[r * dim + d];",
    ],
)
def test_arrays_carved_wrongly_in_cpp(start, summing, tmp_path):
    source = tmp_path / "carve.cu"
    source.write_text(
        f"""
        #include <cuda_fp16.h>
        extern "C" __global__ void carve(int rows, int dim) {{
            extern __shared__ __align__(16) unsigned char buffer[];
            half* tile = (half*)buffer;
            float* means = (float*)(buffer + {start});
            for (int i = threadIdx.x; i < rows * dim; i += 64) tile[i] = i;
            __syncthreads();
            int d = threadIdx.x;
            {summing}
        }}
        """
    )

    (finding,) = sim.launch(CudaKernel(source, "carve"), 1, 64, 8, 64, shared_bytes=2048).findings

    assert "two arrays overlap" in finding.message
    assert "atomic" not in finding.message
