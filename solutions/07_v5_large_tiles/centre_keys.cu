// centre_keys: a large tile in dynamic shared memory.
//
// k is (n_k, dim), in half precision; out has the same shape, in float. Both are row-major. n_k is anything from 1, and
// dim anything from 1 to 128. Split the keys into tiles of 128 rows (the last may be short), and from each element
// subtract the mean of its column within its tile:
//
//     out[j][d] = k[j][d] - (the mean of column d over the tile that holds row j)
//
// The tile's size depends on dim, so it cannot be declared as an array. The launch asks for the bytes instead:
//
//     <<<ceil(n_k / 128), 256, 128 * dim * sizeof(half) + dim * sizeof(float)>>>
//
// They arrive as one buffer, and every `extern __shared__` array starts at its first byte. Carve two arrays out of it
// yourself, the tile and the means, so that they do not overlap. Read k from global memory only once, and add in
// float: __half2float(h) converts. A race that no barrier mends is a sign that the two arrays overlap.
//
// The budget wants the tile in that buffer, and has no room for a __shared__ array of a fixed size.
//
// About 17 lines. Check it with: attn check centre_keys

#include <cuda_fp16.h>

constexpr int ROWS = 128;  // in a tile
constexpr int THREADS = 256;

extern "C" __global__ void centre_keys(const half* k, float* out, int n_k, int dim) {
    extern __shared__ __align__(16) unsigned char buffer[];

    const int first_row = blockIdx.x * ROWS;
    const int rows = min(ROWS, n_k - first_row);

    // BEGIN SOLUTION: point `half* tile` and `float* means` into the buffer, with reinterpret_cast
    half* tile = reinterpret_cast<half*>(buffer);
    // Adding to a pointer counts in its own elements. The tile is a multiple of 256 bytes, so the floats are aligned.
    float* means = reinterpret_cast<float*>(tile + ROWS * dim);
    // END SOLUTION

    // BEGIN SOLUTION: load the tile, find each column's mean, and write the differences
    for (int i = threadIdx.x; i < rows * dim; i += THREADS) {
        tile[i] = k[first_row * dim + i];
    }
    __syncthreads();  // a column was loaded by many threads, and is summed by one

    for (int d = threadIdx.x; d < dim; d += THREADS) {
        float total = 0.0f;
        for (int row = 0; row < rows; ++row) {
            total += __half2float(tile[row * dim + d]);
        }
        means[d] = total / rows;  // the rows that are there, which in the last tile is not ROWS
    }
    __syncthreads();  // a mean was written by one thread, and is read by many

    for (int i = threadIdx.x; i < rows * dim; i += THREADS) {
        out[first_row * dim + i] = __half2float(tile[i]) - means[i % dim];
    }
    // END SOLUTION
}
