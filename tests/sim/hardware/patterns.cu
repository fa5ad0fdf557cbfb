// One warp makes one access. Each lane is given its byte offset, or -1 to sit out.
struct Offsets {
    int of[32];
};

constexpr int SHARED_WORDS = 4096;

#define ACCESSES(space, kind, pointer, letter)                                                                        \
    __device__ void load_##space(pointer at, unsigned short& v) {                                                     \
        asm volatile("ld" kind ".u16 %0, [%1];" : "=h"(v) : letter(at) : "memory");                                   \
    }                                                                                                                 \
    __device__ void load_##space(pointer at, unsigned& v) {                                                           \
        asm volatile("ld" kind ".u32 %0, [%1];" : "=r"(v) : letter(at) : "memory");                                   \
    }                                                                                                                 \
    __device__ void load_##space(pointer at, uint2& v) {                                                              \
        asm volatile("ld" kind ".v2.u32 {%0, %1}, [%2];" : "=r"(v.x), "=r"(v.y) : letter(at) : "memory");             \
    }                                                                                                                 \
    __device__ void load_##space(pointer at, uint4& v) {                                                              \
        asm volatile("ld" kind ".v4.u32 {%0, %1, %2, %3}, [%4];"                                                      \
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : letter(at) : "memory");                           \
    }                                                                                                                 \
    __device__ void store_##space(pointer at, unsigned v, unsigned short) {                                           \
        asm volatile("st" kind ".u16 [%0], %1;" ::letter(at), "h"((unsigned short)v) : "memory");                     \
    }                                                                                                                 \
    __device__ void store_##space(pointer at, unsigned v, unsigned) {                                                 \
        asm volatile("st" kind ".u32 [%0], %1;" ::letter(at), "r"(v) : "memory");                                     \
    }                                                                                                                 \
    __device__ void store_##space(pointer at, unsigned v, uint2) {                                                    \
        asm volatile("st" kind ".v2.u32 [%0], {%1, %1};" ::letter(at), "r"(v) : "memory");                            \
    }                                                                                                                 \
    __device__ void store_##space(pointer at, unsigned v, uint4) {                                                    \
        asm volatile("st" kind ".v4.u32 [%0], {%1, %1, %1, %1};" ::letter(at), "r"(v) : "memory");                    \
    }

ACCESSES(global, ".global", char*, "l")
ACCESSES(shared, ".volatile.shared", unsigned, "r")  // volatile, or the assembler would drop a store that nobody reads

#define KERNEL(name) extern "C" __global__ void name(const __grid_constant__ Offsets offsets, char* data)

#define KERNELS(width, Value)                                                                                         \
    KERNEL(global_load_##width) {                                                                                     \
        const int offset = offsets.of[threadIdx.x];                                                                   \
        Value value{};                                                                                                \
        if (offset >= 0) load_global(data + offset, value);                                                           \
        reinterpret_cast<Value*>(data + 4 * SHARED_WORDS)[threadIdx.x] = value;                                       \
    }                                                                                                                 \
    KERNEL(global_store_##width) {                                                                                    \
        const int offset = offsets.of[threadIdx.x];                                                                   \
        if (offset >= 0) store_global(data + offset, offset, Value{});                                                \
    }                                                                                                                 \
    KERNEL(shared_load_##width) {                                                                                     \
        __shared__ __align__(128) unsigned tile[SHARED_WORDS];                                                        \
        for (int i = threadIdx.x; i < SHARED_WORDS; i += 32) tile[i] = i;                                             \
        __syncwarp();                                                                                                 \
        const int offset = offsets.of[threadIdx.x];                                                                   \
        Value value{};                                                                                                \
        if (offset >= 0) load_shared(__cvta_generic_to_shared(tile) + offset, value);                                 \
        reinterpret_cast<Value*>(data)[threadIdx.x] = value;                                                          \
    }                                                                                                                 \
    KERNEL(shared_store_##width) {                                                                                    \
        __shared__ __align__(128) unsigned tile[SHARED_WORDS];                                                        \
        const int offset = offsets.of[threadIdx.x];                                                                   \
        if (offset >= 0) store_shared(__cvta_generic_to_shared(tile) + offset, offset, Value{});                      \
    }

using Half = unsigned short;

KERNELS(2, Half)
KERNELS(4, unsigned)
KERNELS(8, uint2)
KERNELS(16, uint4)
