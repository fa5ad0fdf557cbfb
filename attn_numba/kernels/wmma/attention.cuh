// What every CUDA C++ rung shares: its argument, the work of one block, and how it is exported.
//
// A rung defines ROWS, THREADS, a struct template Shared<DIM> and a device function template
// attention<DIM>(const Problem&), and ends with EXPORT_ATTENTION(a_name).
#pragma once

#include <cuda_fp16.h>

// A (batch, heads, length, dim) array. Its rows are contiguous and start on 16-byte boundaries.
// The strides count elements, in 64 bits: offsets pass 2^31 at ordinary sizes.
struct Tensor {
    half* data;
    long long batch_stride, head_stride, row_stride;
};

struct Problem {
    Tensor q, k, v, out;
    int heads, kv_heads, n_q, n_k;
    float scale;
    int causal;
};

// One head of a tensor: (length, dim).
struct Matrix {
    half* data;
    long long row_stride;
    int length;

    __device__ half* row(int i) const { return data + i * row_stride; }

    // Zeros past the end: a weight of 0 would not cancel a NaN that happened to lie there.
    __device__ half at(int i, int column) const { return i < length ? row(i)[column] : __ushort_as_half(0); }
};

// What one block works on.
struct Work {
    Matrix q, k, v, out;
    int first_row;
    float scale;
    bool causal;

    // How many keys a query row sees. Under a causal mask the last row sees all, and each one above, one fewer.
    __device__ int visible_keys(int row) const {
        return causal ? max(0, min(k.length, row + 1 + (k.length - q.length))) : k.length;
    }
};

// The grid has one block for every `rows` query rows of every head, along a single axis:
// its y and z axes end at 65,535, and batch * heads may not.
__device__ inline Work locate(const Problem& p, int rows) {
    const int blocks_per_head = (p.n_q + rows - 1) / rows;
    const int batch_head = blockIdx.x / blocks_per_head;
    const int batch = batch_head / p.heads, head = batch_head % p.heads;
    const int kv_head = head / (p.heads / p.kv_heads);
    const int first_row = blockIdx.x % blocks_per_head * rows;

    auto matrix = [batch](const Tensor& t, int h, int length) {
        return Matrix{t.data + batch * t.batch_stride + h * t.head_stride, t.row_stride, length};
    };
    return {matrix(p.q, head, p.n_q), matrix(p.k, kv_head, p.n_k), matrix(p.v, kv_head, p.n_k),
            matrix(p.out, head, p.n_q), first_row, p.scale, p.causal != 0};
}

// The block's dynamic shared memory, laid out as a T. Unlike a __shared__ array, it may exceed 48 KiB.
template <typename T>
__device__ T& dynamic_shared() {
    extern __shared__ __align__(128) unsigned char shared_memory[];
    return *reinterpret_cast<T*>(shared_memory);
}

// How a kernel wants to be launched. The GPU's launcher and the simulator both read this.
struct Geometry {
    int rows, threads, shared_bytes;
};

#ifdef __CUDACC_RTC__  // NVRTC compiles device code only
#define REGISTER_KERNEL(name, ...)
#else
bool register_kernel(const char* name, const void* kernel, Geometry geometry);  // in library.cu
#define REGISTER_KERNEL(name, ...) \
    [[maybe_unused]] static const bool name##_registered = register_kernel(#name, (const void*)name, __VA_ARGS__);
#endif

// The launch bounds leave registers for 512 threads on a multiprocessor, so that some compute while others wait.
#define EXPORT_KERNEL(name, DIM)                                                                      \
    extern "C" {                                                                                      \
    __global__ void __launch_bounds__(THREADS, (511 + THREADS) / THREADS) name(Problem problem) {     \
        attention<DIM>(problem);                                                                      \
    }                                                                                                 \
    __constant__ Geometry name##_geometry = {ROWS, THREADS, sizeof(Shared<DIM>)};                     \
    }                                                                                                 \
    REGISTER_KERNEL(name, Geometry{ROWS, THREADS, sizeof(Shared<DIM>)})

// One kernel for each native dim: name_32, name_64 and name_128.
#define EXPORT_ATTENTION(name) EXPORT_KERNEL(name##_32, 32) EXPORT_KERNEL(name##_64, 64) EXPORT_KERNEL(name##_128, 128)
