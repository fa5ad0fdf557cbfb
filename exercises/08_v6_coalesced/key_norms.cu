// key_norms: load in the order that memory likes, compute in the order that you like.
//
// k is (n_k, 64), row-major, in half precision, and out is (n_k,), in float. n_k is anything from 1. Compute each key's
// squared length, out[j] = dot(k[j], k[j]).
//
// The launch is <<<ceil(n_k / 64), 64>>>: one thread sums one key. But if each thread also loaded its own key,
// neighbouring threads would read addresses 128 bytes apart. So do it in two steps:
//
//     1. copy the block's keys into `tile` in chunks of 16 bytes (a uint4 is 8 halves, and one 128-bit load), with
//        neighbouring threads taking neighbouring chunks;
//     2. let each thread read its own key back from the tile, a chunk at a time.
//
// A key is 128 bytes, exactly one trip round the 32 banks, so in step 2 every thread would want the same banks. Pad the
// tile's rows until they do not. That changes only the speed: the numbers are right either way.
//
// The budget counts sectors, loads and bank conflicts. It also holds you to the two steps: every key goes through the
// tile, and one thread sums it, with no shuffle or atomic.
//
// About 13 lines. Check it with: attn check key_norms

#include <cuda_fp16.h>

constexpr int ROWS = 64;   // keys, and threads, in a block
constexpr int CHUNKS = 8;  // in a key

// TODO: choose how many unused chunks follow each row of the tile
constexpr int PADDING = 0;

// The sum of the squares of the 8 halves in a chunk.
__device__ float sum_of_squares(uint4 chunk) {
    const half2* pairs = reinterpret_cast<const half2*>(&chunk);
    float total = 0.0f;
    for (int i = 0; i < 4; ++i) {
        const float2 pair = __half22float2(pairs[i]);
        total += pair.x * pair.x + pair.y * pair.y;
    }
    return total;
}

extern "C" __global__ void key_norms(const half* k, float* out, int n_k) {
    __shared__ uint4 tile[ROWS][CHUNKS + PADDING];

    const int first_row = blockIdx.x * ROWS;
    const int rows = min(ROWS, n_k - first_row);
    const uint4* chunks = reinterpret_cast<const uint4*>(k) + first_row * CHUNKS;  // this block's keys

    // TODO: copy the chunks into the tile, then sum this thread's key
}
