// Sound kernels, written as learners write them, and a few that the simulator must turn down.
#include <cassert>
#include <cstdio>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

#define KERNEL extern "C" __global__ void

struct Job {
    char tag;
    const float* source;
    short picks[4];
    double factor;
};

__device__ int launches = 10;

KERNEL take_arguments(double* out, Job job, bool negate, float offset, long long big) {
    const double value = job.source[job.picks[threadIdx.x]] * job.factor + job.tag + offset + big;
    out[threadIdx.x] = negate ? -value : value;
    if (threadIdx.x == 0) out[4] = ++launches;
}

KERNEL bounded_sum(const float* x, float* total, int n) {
    extern __shared__ float partial[];
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i];
    for (int offset = 16; offset; offset /= 2) sum += __shfl_down_sync(0xffffffff, sum, offset);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < blockDim.x / 32) atomicAdd(total, partial[threadIdx.x]);
}

KERNEL differences(const float* x, float* out, int n) {
    float previous;
    for (int i = 0; i < n; ++i) {
        out[i] = i ? x[i] - previous : 0;
        previous = x[i];
    }
}

KERNEL add_halves(half2* pair, half* single) {
    atomicAdd(pair, __floats2half2_rn(1, 2));
    atomicAdd(single + 1, __float2half(3));
}

KERNEL tangled(int* out) {
    int n = threadIdx.x, steps = 0;
    if (n % 2) goto odd;
even:
    steps += 10;
    if (--n <= 0) goto done;
odd:
    steps += out[32];
    if (--n > 0) goto even;
done:
    out[threadIdx.x] = __shfl_xor_sync(0xffffffff, steps, 1);
}

KERNEL speak(int n) {
    printf("%s %2d: %.2f %lld%%\n", threadIdx.x ? "next" : "first", threadIdx.x, n / 4.0f, 1LL << 40);
    assert(threadIdx.x < n);  // asserts
}

KERNEL read_clock(long long* out, bool really) {
    if (really) *out = clock64();  // unsupported
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL recurse(int* out) { *out = fibonacci(*out); }

KERNEL __launch_bounds__(64) small_blocks() {}

template <int M, int N, typename T, typename LayoutA, typename LayoutB, typename Sum>
__device__ void product(const T* a, const T* b, Sum* c, int lda, int ldb, int ldc, bool c_by_rows) {
    wmma::fragment<wmma::matrix_a, M, N, 16, T, LayoutA> left;
    wmma::fragment<wmma::matrix_b, M, N, 16, T, LayoutB> right;
    wmma::fragment<wmma::accumulator, M, N, 16, Sum> sum;
    const auto layout = c_by_rows ? wmma::mem_row_major : wmma::mem_col_major;
    wmma::load_matrix_sync(left, a, lda);  // loads a
    wmma::load_matrix_sync(right, b, ldb);
    wmma::load_matrix_sync(sum, c, ldc, layout);
    wmma::mma_sync(sum, left, right, sum);  // multiplies
    wmma::store_matrix_sync(c, sum, ldc, layout);
}

#define PRODUCT(M, N, T, A, B, Sum)                                                                                \
    KERNEL product_##M##_##N##_##T##_##A##_##B##_##Sum(T* a, T* b, Sum* c, int lda, int ldb, int ldc, bool rows) { \
        product<M, N, T, wmma::A##_major, wmma::B##_major>(a, b, c, lda, ldb, ldc, rows);                          \
    }

PRODUCT(16, 16, half, row, row, float)
PRODUCT(16, 16, half, col, col, half)
PRODUCT(32, 8, half, row, col, float)
PRODUCT(32, 8, half, col, row, half)
PRODUCT(8, 32, half, col, row, float)
PRODUCT(8, 32, half, row, col, float)
PRODUCT(16, 16, nv_bfloat16, row, col, float)
