// v5: eight warps share each tile, which halves the traffic of K and V.
//
// A block owns 128 query rows. Only one number changes, and its cost is shared memory: every warp brings its own
// scratch, which makes 38 KiB a block at dim 64 and 46 KiB at dim 128. That is close to 48 KiB, beyond which a kernel
// gets shared memory only in the dynamic form, and only after asking for it (see library.cu).
//
// What limits it: the strided loads of K, which use 2 bytes of each 32-byte sector, and bank conflicts.
#include "warp_rows.cuh"

namespace {

constexpr int WARPS = 8;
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

EXPORT_ATTENTION(v5)
