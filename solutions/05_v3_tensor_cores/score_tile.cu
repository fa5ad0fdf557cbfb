// score_tile: a matrix product on the tensor cores.
//
// q is (n_q, dim) and k is (n_k, dim), in half precision; out is (n_q, n_k), in float. All are row-major, and all
// three sizes are multiples of 16. Compute
//
//     out[i][j] = scale * dot(q[i], k[j])
//
// The launch is <<<dim3(n_k / 16, n_q / 16), 32>>>: one warp for each 16 x 16 tile of out. The warp's lanes make each
// of these calls together, with the same arguments:
//
//     wmma::fill_fragment(fragment, value);
//     wmma::load_matrix_sync(fragment, first_element, stride);   // stride: the length of a row in memory
//     wmma::mma_sync(sum, a, b, sum);                            // sum += a * b
//     wmma::store_matrix_sync(first_element, sum, stride, wmma::mem_row_major);
//
// A lane's own part of a fragment is fragment.x[0] to fragment.x[fragment.num_elements - 1]. If each lane scales its
// own part, the whole fragment is scaled.
//
// The product needs K transposed, but nothing has to move: the rows of K are the columns of its transpose, which is
// what a col_major fragment expects to find. So give that load the pointer and the stride of k as it lies in memory.
//
// The tensor cores have to make the products. The budget has no room for a loop of ordinary multiplications.
//
// About 9 lines. Check it with: attn check score_tile

#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

constexpr int TILE = 16;

extern "C" __global__ void score_tile(const half* q, const half* k, float* out, int n_k, int dim, float scale) {
    const int first_query = blockIdx.y * TILE;
    const int first_key = blockIdx.x * TILE;

    wmma::fragment<wmma::matrix_a, TILE, TILE, TILE, half, wmma::row_major> q_part;
    wmma::fragment<wmma::matrix_b, TILE, TILE, TILE, half, wmma::col_major> k_part;
    wmma::fragment<wmma::accumulator, TILE, TILE, TILE, float> scores;

    // BEGIN SOLUTION: multiply along dim, 16 at a time, then scale the tile and store it
    wmma::fill_fragment(scores, 0.0f);  // a new fragment holds whatever its registers held
    for (int d = 0; d < dim; d += TILE) {
        wmma::load_matrix_sync(q_part, q + first_query * dim + d, dim);
        wmma::load_matrix_sync(k_part, k + first_key * dim + d, dim);
        wmma::mma_sync(scores, q_part, k_part, scores);
    }

    // Which elements a lane holds is unspecified, and does not matter when all are treated alike.
    for (int i = 0; i < scores.num_elements; ++i) {
        scores.x[i] *= scale;
    }
    wmma::store_matrix_sync(out + first_query * n_k + first_key, scores, n_k, wmma::mem_row_major);
    // END SOLUTION
}
