// CUDA C++ kernels with one planted bug each, and a few with none. They are launched as planted_kernels.py's are.
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

#define KERNEL extern "C" __global__ void
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

constexpr unsigned ALL = 0xffffffff;
using A = wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major>;
using B = wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major>;
using C = wmma::fragment<wmma::accumulator, 16, 16, 16, float>;

// out-of-bounds: reads before the start of a global array
KERNEL cu_read_before_start(float* x, float* out) {
    out[I] = x[int(I) - 1];  // here
}

// out-of-bounds: writes with the wrong row length
KERNEL cu_wrong_pitch(float* x, float* out) {
    out[blockIdx.x * 65 + T] = x[I];  // here
}

// out-of-bounds: a 16-byte load runs over the end
KERNEL cu_vector_tail(float* x, float* out) {
    const float4 quad = reinterpret_cast<float4*>(x)[T % 33];  // here
    out[I] = quad.x + quad.y + quad.z + quad.w;
}

// out-of-bounds: an atomic past the end of a global array
KERNEL cu_atomic_past_end(float* x, float* out) {
    atomicAdd(&x[I + 1], 1.0f);  // here
}

// out-of-bounds: writes far past a shared array
KERNEL cu_shared_overrun(float* x, float* out) {
    __shared__ float tile[64];
    tile[T * 32] = x[I];  // here
    __syncthreads();
    out[I] = tile[0];
}

// out-of-bounds: reads far past a local array
KERNEL cu_local_overrun(float* x, float* out) {
    float kept[8];
    for (int j = 0; j < 8; ++j) kept[j] = x[j];
    out[I] = kept[T * 8];  // here
}

// misaligned: a 16-byte global load from an odd element
KERNEL cu_misaligned_global(float* x, float* out) {
    const float4 quad = *reinterpret_cast<float4*>(x + T);  // here
    out[I] = quad.x + quad.y + quad.z + quad.w;
}

// misaligned: 8-byte shared stores into rows of odd length
KERNEL cu_misaligned_shared(float* x, float* out) {
    __shared__ __align__(16) float tile[64][3];
    *reinterpret_cast<double*>(tile[T]) = x[I];  // here
    __syncthreads();
    out[I] = tile[63 - T][1];
}

// misaligned: a WMMA tile whose stride is no multiple of 8 halves
KERNEL cu_wmma_stride(float* x, float* out) {
    __shared__ __align__(32) half tile[16 * 18];
    for (int j = T; j < 16 * 18; j += 64) tile[j] = x[j % 128];
    __syncthreads();
    A a;
    wmma::load_matrix_sync(a, tile, 18);  // here
    out[I] = a.x[0];
}

// uninitialised-read: reads back an output that only half the threads wrote
KERNEL cu_reads_fresh_output(float* x, float* out) {
    if (T % 2) out[I] = x[I];
    __syncthreads();
    x[I] = out[I ^ 1];  // here
}

// uninitialised-read: an atomic adds to a device array that was never filled
KERNEL cu_atomic_on_fresh_output(float* x, float* out) {
    atomicAdd(&out[T % 4], x[I]);  // here
}

// uninitialised-read: reads the padding of a shared tile
KERNEL cu_reads_padding(float* x, float* out) {
    __shared__ float tile[8][9];
    tile[T / 8][T % 8] = x[I];
    __syncthreads();
    out[I] = (&tile[0][0])[T];  // here
}

// uninitialised-read: a WMMA accumulator is never filled
KERNEL cu_unfilled_fragment(float* x, float* out) {
    A a;
    B b;
    C c;
    wmma::fill_fragment(a, x[1]);
    wmma::fill_fragment(b, x[2]);
    wmma::mma_sync(c, a, b, c);  // here
    out[I] = c.x[0];
}

// uninitialised-read: a sum starts from an unset variable
KERNEL cu_unset_sum(float* x, float* out) {
    float sum;
    for (int j = 0; j < int(x[9]); ++j) sum += x[j];  // here
    out[I] = sum;
}

// race: no barrier in a transpose through shared memory
KERNEL cu_transpose(float* x, float* out) {
    __shared__ float tile[8][8];
    tile[T / 8][T % 8] = x[I];  // here
    out[I] = tile[T % 8][T / 8];  // here
}

// race: syncwarp where two warps need syncthreads
KERNEL cu_syncwarp_too_weak(float* x, float* out) {
    __shared__ float tile[64];
    tile[T] = x[I];  // here
    __syncwarp();
    out[I] = tile[T ^ 32];  // here
}

// race: the last warp of a reduction trusts its lanes to move in step
KERNEL cu_volatile_reduction(float* x, float* out) {
    __shared__ volatile float tile[64];
    tile[T] = x[I];
    __syncthreads();
    if (T >= 32) return;
    for (int half = 16; half; half /= 2) tile[T] = tile[T] + tile[T + half];  // here
    out[I] = tile[T];
}

// race: every thread writes its own value to one shared element
KERNEL cu_last_writer_wins(float* x, float* out) {
    __shared__ float chosen;
    chosen = x[I];  // here
    __syncthreads();
    out[I] = chosen;
}

// race: reads a shared counter while others still add to it
KERNEL cu_counter_read_early(float* x, float* out) {
    __shared__ int count;
    if (T == 0) count = 0;
    __syncthreads();
    atomicAdd(&count, int(x[I]));  // here
    out[I] = count;  // here
}

// race: blocks add to one global total without an atomic
KERNEL cu_global_total(float* x, float* out) {
    if (T == 0) x[0] += x[I + 1];  // here
}

// divergent-barrier: only part of a warp reaches a barrier
KERNEL cu_barrier_in_branch(float* x, float* out) {
    __shared__ float tile[64];
    if (T < 16) {
        tile[T] = x[I];
        __syncthreads();  // here
        x[I] = tile[15 - T];
    }
    out[I] = x[I];
}

// divergent-barrier: one warp skips a barrier
KERNEL cu_warp_skips_barrier(float* x, float* out) {
    __shared__ float tile[32];
    if (T < 32) {
        tile[T] = x[I];
        __syncthreads();  // here
        x[I] = tile[31 - T];
    }
    out[I] = x[I];
}

// inactive-lane: a syncwarp's mask leaves out a lane that calls it
KERNEL cu_mask_omits_lane(float* x, float* out) {
    __shared__ float tile[64];
    const unsigned mask = __ballot_sync(ALL, T % 32 < 16);
    if (T % 32 <= 16) {
        tile[T] = x[I];
        __syncwarp(mask);  // here
        out[I] = tile[T & 47];
    }
}

// inactive-lane: a shuffle reads a lane outside its mask
KERNEL cu_shuffle_outside_mask(float* x, float* out) {
    if (T % 32 < 16) out[I] = __shfl_down_sync(0xffff, x[I], 8);  // here
}

// none: a warp's lanes swap through shared memory, with syncwarp
KERNEL cu_warp_swap(float* x, float* out) {
    __shared__ float tile[64];
    tile[T] = x[I];
    __syncwarp();
    out[I] = tile[T ^ 31];
}

// none: a whole warp returns before a barrier
KERNEL cu_early_return(float* x, float* out) {
    __shared__ float tile[32];
    if (T >= 32) return;
    tile[T] = x[I];
    __syncthreads();
    out[I] = tile[31 - T];
}
