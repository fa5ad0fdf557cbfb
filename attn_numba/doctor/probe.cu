// The rungs' own headers, so that a compiler which lacks them fails here.
#include <cuda_fp16.h>
#include <mma.h>

extern "C" __global__ void write_squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }
