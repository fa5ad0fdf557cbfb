// rank_scores: find two bugs in a kernel with dynamic shared memory.
//
// scores is (n,), in float, and no two are equal. v is (n,), in half precision. n is anything from 1 to 1,000. This
// file should write the values into out, (n,) in float, in the order of their scores: the highest score's value first.
//
// A value's place is the number of scores that beat its own. The one block keeps both arrays in shared memory:
//
//     <<<1, 64, n * sizeof(float) + n * sizeof(half)>>>   // blocks, threads, and bytes of dynamic shared memory
//
// Keep both in that buffer. The budget has no room for a __shared__ array of a fixed size, or for going back to global
// memory.
//
// About 2 lines to change. Check it with: attn check rank_scores

#include <cuda_fp16.h>

constexpr int THREADS = 64;

extern "C" __global__ void rank_scores(const float* scores, const half* v, float* out, int n) {
    extern __shared__ __align__(16) unsigned char buffer[];
    float* score_tile = reinterpret_cast<float*>(buffer);
    half* v_tile = reinterpret_cast<half*>(buffer) + n;

    for (int i = threadIdx.x; i < min(n, THREADS); i += THREADS) {
        score_tile[i] = scores[i];
        v_tile[i] = v[i];
    }
    __syncthreads();

    for (int i = threadIdx.x; i < n; i += THREADS) {
        int place = 0;
        for (int j = 0; j < n; ++j) {
            place += score_tile[j] > score_tile[i];
        }
        out[place] = __half2float(v_tile[i]);
    }
}
