// Kernels in the forms that people write them, in a file that is also a program.
#ifndef __CUDACC_RTC__
#include <iostream>
#include <vector>
#endif
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#include "published.cuh"

__global__ void declared_first(int*);
/* __global__ void commented_out(int* x) { */

__global__ void __launch_bounds__(32, 1) plain(int* __restrict__ first) { first[threadIdx.x] = 1; }
static __global__ void internal(int* second, int value = 2) { second[threadIdx.x] = value; }
extern "C" { __global__ void in_c(int third[]) { third[threadIdx.x] = 3; } }

namespace {
__global__ void anonymous(int* fourth) { fourth[threadIdx.x] = 4; }
}  // namespace

namespace outer::inner {
__global__ void nested(int (*fifth)[1]) { fifth[threadIdx.x][0] = 5; }
__global__ void twin(int* sixth) { sixth[threadIdx.x] = 6; }
template <int N>
static __global__ void deep(int* seventh) { seventh[threadIdx.x] = N; }
}  // namespace outer::inner

namespace other {
__global__ void twin(int* eighth) { eighth[threadIdx.x] = 8; }
__global__ void plain(int* ninth) { ninth[threadIdx.x] = 9; }
}  // namespace other

__global__ void overloaded(int* tenth) { tenth[threadIdx.x] = 10; }
__global__ void overloaded(unsigned* eleventh) { eleventh[threadIdx.x] = 11; }

template <typename T, int N = 13>
__global__ void
fill(T* twelfth)
{
    twelfth[threadIdx.x] = N;
}

template <>
__global__ void fill<int, 0>(int* special) { special[threadIdx.x] = 14; }

__global__ void declared_first(int* late) { late[threadIdx.x] = 15; }

#define KERNEL(name) __global__ void name(int* x) { x[threadIdx.x] = 16; }
KERNEL(by_macro)

template <typename T, int N>
__global__ void reverse(T* x) {
    static_assert(N > 0, "a tile needs elements");
    __shared__ T tile[N];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[N - 1 - threadIdx.x];
}

#ifndef __CUDACC_RTC__
int main() {
    std::vector<int> host(4);
    int* x;
    cudaMalloc(&x, 16);
    fill<int, 99><<<1, 4>>>(x);
    cudaMemcpy(host.data(), x, 16, cudaMemcpyDeviceToHost);
    std::cout << host[0] << " }" << std::endl;
}
#endif
