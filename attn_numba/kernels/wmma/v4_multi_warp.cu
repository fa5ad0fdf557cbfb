// v4: four warps share each tile.
//
// A block owns 64 query rows, and each of its warps 16 of them. All 128 threads load a tile together, and then each
// warp runs v3's arithmetic on its own rows. A tile is loaded once for 64 rows instead of 16.
//
// What limits it: every block still loads all of K and V, for 64 rows.
#include "warp_rows.cuh"

namespace {

constexpr int WARPS = 4;
constexpr int THREADS = WARPS * 32;
constexpr int ROWS = WARPS * FRAGMENT;  // query rows per block
constexpr int KEYS = 32;                // keys per tile

template <int DIM>
struct Shared {
    half k_tile[DIM][KEYS];  // K^T
    half v_tile[KEYS][DIM];
    Scratch scratch[WARPS];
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
    const int warp = threadIdx.x / 32;
    WarpRows<DIM> rows(work, work.first_row + warp * FRAGMENT, shared.scratch[warp]);

    const int n_keys = work.visible_keys(work.first_row + ROWS - 1);
    for (int start = 0; start < n_keys; start += KEYS) {
        load_transposed<DIM>(shared.k_tile, work.k, start);
        load_tile<DIM>(shared.v_tile, work.v, start);
        __syncthreads();  // the tiles are whole before anyone reads them

        for (int key = 0; key < KEYS; key += STEP) {
            rows.template score<wmma::row_major>(&shared.k_tile[0][key], KEYS);
            rows.softmax(start + key);
            rows.accumulate(&shared.v_tile[key][0], DIM);
        }
        __syncthreads();  // everyone is done before the next load overwrites them
    }
    rows.store();
}

}  // namespace

EXPORT_ATTENTION(v4)
