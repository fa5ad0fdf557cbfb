// shared_values: four warps load a tile together, and each uses all of it.
//
// p is (n_q, n_k) and v is (n_k, 16), in half precision; out is (n_q, 16), in float. All are row-major. n_q is a
// multiple of 16, and n_k of 32. Compute the matrix product out = p * v, the last step of attention.
//
// The launch is <<<ceil(n_q / 64), 128>>>: four warps a block, each of which owns 16 rows of out. Every warp needs all
// of v, so the block should fetch it once, not four times. For each 32 keys:
//
//     1. all 128 threads share the work of copying those rows of v into v_tile;
//     2. each warp multiplies its own rows of p, read straight from global memory, by the tile.
//
// __shared__ is C++ for cuda.shared.array. v_tile has one axis, like v, and begins on a multiple of 32 bytes, as a
// fragment's load demands. In the last block some warps may have no rows. Decide which steps they skip, and which they
// must not.
//
// The budget holds you to both steps: v comes through v_tile, and the tensor cores make the products.
//
// About 14 lines. Check it with: attn check shared_values

#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

constexpr int TILE = 16;  // the side of a fragment
constexpr int DIM = 16;
constexpr int KEYS = 32;  // in a tile of v
constexpr int WARPS = 4;
constexpr int THREADS = WARPS * 32;

extern "C" __global__ void shared_values(const half* p, const half* v, float* out, int n_q, int n_k) {
    __shared__ __align__(32) half v_tile[KEYS * DIM];

    const int warp = threadIdx.x / 32;
    const int first_row = (blockIdx.x * WARPS + warp) * TILE;
    const bool has_rows = first_row < n_q;

    wmma::fragment<wmma::matrix_a, TILE, TILE, TILE, half, wmma::row_major> p_part;
    wmma::fragment<wmma::matrix_b, TILE, TILE, TILE, half, wmma::row_major> v_part;
    wmma::fragment<wmma::accumulator, TILE, TILE, TILE, float> sum;
    wmma::fill_fragment(sum, 0.0f);

    // BEGIN SOLUTION: bring v through v_tile, and add this warp's products to sum
    for (int start = 0; start < n_k; start += KEYS) {
        // A warp with no rows still carries its quarter of the tile, and still reaches both barriers.
        for (int i = threadIdx.x; i < KEYS * DIM; i += THREADS) {
            v_tile[i] = v[start * DIM + i];
        }
        __syncthreads();  // each warp is about to read what the other three wrote

        if (has_rows) {
            for (int key = 0; key < KEYS; key += TILE) {
                wmma::load_matrix_sync(p_part, p + first_row * n_k + start + key, n_k);
                wmma::load_matrix_sync(v_part, v_tile + key * DIM, DIM);
                wmma::mma_sync(sum, p_part, v_part, sum);
            }
        }
        __syncthreads();  // a quick warp must not overwrite the tile while a slow one reads it
    }
    // END SOLUTION

    if (has_rows) {
        wmma::store_matrix_sync(out + first_row * DIM, sum, DIM, wmma::mem_row_major);
    }
}
