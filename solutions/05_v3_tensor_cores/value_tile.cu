// value_tile: find three bugs in a product on the tensor cores.
//
// p is (n_q, n_k) and v is (n_k, dim), in half precision; out is (n_q, dim), in float. All are row-major, and all three
// sizes are multiples of 16. This file should compute the matrix product out = p * v, the last step of attention.
//
// The launch is <<<dim3(dim / 16, n_q / 16), 32>>>: one warp for each 16 x 16 tile of out. The last argument of a load
// is its stride: the length of a row in memory. Leave the products to the tensor cores: the budget has no room for a
// loop of ordinary multiplications.
//
// About 4 lines to change. Check it with: attn check value_tile

#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

constexpr int TILE = 16;

extern "C" __global__ void value_tile(const half* p, const half* v, float* out, int n_k, int dim) {
    const int first_row = blockIdx.y * TILE;
    const int first_column = blockIdx.x * TILE;

    wmma::fragment<wmma::matrix_a, TILE, TILE, TILE, half, wmma::row_major> p_part;
    // BEGIN FIX
    // STARTER: wmma::fragment<wmma::matrix_b, TILE, TILE, TILE, half, wmma::col_major> v_part;
    wmma::fragment<wmma::matrix_b, TILE, TILE, TILE, half, wmma::row_major> v_part;  // col_major would transpose it
    // END FIX
    wmma::fragment<wmma::accumulator, TILE, TILE, TILE, float> sum;

    // BEGIN FIX
    // STARTER: for (int key = 0; key < n_k; key += TILE) {
    // STARTER:     wmma::fill_fragment(sum, 0.0f);
    // STARTER:     wmma::load_matrix_sync(p_part, p + first_row * n_k + key, TILE);
    wmma::fill_fragment(sum, 0.0f);  // once: each turn of the loop adds to what the others left
    for (int key = 0; key < n_k; key += TILE) {
        wmma::load_matrix_sync(p_part, p + first_row * n_k + key, n_k);  // the tile's rows lie a whole row of p apart
        // END FIX
        wmma::load_matrix_sync(v_part, v + key * dim + first_column, dim);
        wmma::mma_sync(sum, p_part, v_part, sum);
    }
    wmma::store_matrix_sync(out + first_row * dim + first_column, sum, dim, wmma::mem_row_major);
}
