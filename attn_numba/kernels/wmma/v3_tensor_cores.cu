// v3: let the tensor cores do both matrix products.
//
// A block is one warp, and owns 16 query rows: the height of a WMMA fragment. The products and the online softmax
// are in warp_rows.cuh. This file brings K and V to them, a tile at a time.
//
// What limits it: one warp does all of a block's loading, waits for it, and uses all of K and V for just 16 rows.
#include "warp_rows.cuh"

namespace {

constexpr int THREADS = 32;
constexpr int ROWS = FRAGMENT;  // query rows per block
constexpr int KEYS = 32;        // keys per tile

template <int DIM>
struct Shared {
    half k_tile[DIM][KEYS];  // K^T
    half v_tile[KEYS][DIM];
    Scratch scratch;
};

// Neighbouring threads fill neighbouring cells of K^T, so they read from different rows of K: a strided load.
template <int DIM>
__device__ void load_transposed(half (&tile)[DIM][KEYS], const Matrix& source, int start) {
    for (int i = threadIdx.x; i < DIM * KEYS; i += THREADS) {
        const int column = i / KEYS, key = i % KEYS;
        tile[column][key] = source.at(start + key, column);
    }
}

template <int DIM>
__device__ void load_tile(half (&tile)[KEYS][DIM], const Matrix& source, int start) {
    for (int i = threadIdx.x; i < KEYS * DIM; i += THREADS) {
        const int key = i / DIM, column = i % DIM;
        tile[key][column] = source.at(start + key, column);
    }
}

template <int DIM>
__device__ void attention(const Problem& problem) {
    Shared<DIM>& shared = dynamic_shared<Shared<DIM>>();
    const Work work = locate(problem, ROWS);
    WarpRows<DIM> rows(work, work.first_row, shared.scratch);

    const int n_keys = work.visible_keys(work.first_row + ROWS - 1);
    for (int start = 0; start < n_keys; start += KEYS) {
        load_transposed<DIM>(shared.k_tile, work.k, start);
        load_tile<DIM>(shared.v_tile, work.v, start);
        __syncwarp();  // the tiles are whole before anyone reads them

        for (int key = 0; key < KEYS; key += STEP) {
            rows.template score<wmma::row_major>(&shared.k_tile[0][key], KEYS);
            rows.softmax(start + key);
            rows.accumulate(&shared.v_tile[key][0], DIM);
        }
        __syncwarp();  // everyone is done before the next load overwrites them
    }
    rows.store();
}

}  // namespace

EXPORT_ATTENTION(v3)
