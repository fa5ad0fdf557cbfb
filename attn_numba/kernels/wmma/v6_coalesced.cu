// v6: load in the order that memory likes, and pad rows in the way that shared memory likes.
//
// K is no longer transposed. Row-major K already is column-major K^T, and a col_major fragment reads it as it lies.
// So K and V both arrive by coalesced 128-bit loads. Each row of their tiles is padded by 16 bytes, which moves it
// four banks on from the row above: a fragment's rows then no longer queue for the same banks.
//
// What limits it: the scores and weights still make a round trip through shared memory.
#include "warp_rows.cuh"

namespace {

constexpr int WARPS = 8;
constexpr int THREADS = WARPS * 32;
constexpr int ROWS = WARPS * FRAGMENT;  // query rows per block
constexpr int KEYS = 64;                // keys per tile: enough for every thread to copy a chunk
constexpr int CHUNK = 8;                // halves in a 128-bit load
constexpr int PAD = 8;                  // unused elements after each row of a tile

template <int DIM>
struct Shared {
    half k_tile[KEYS][DIM + PAD];
    half v_tile[KEYS][DIM + PAD];
    Scratch scratch[WARPS];
};

// Neighbouring threads copy neighbouring 16-byte chunks, so a warp uses every byte of the sectors that it touches.
template <int DIM>
__device__ void load_tile(half (&tile)[KEYS][DIM + PAD], const Matrix& source, int start) {
    constexpr int ROW_CHUNKS = DIM / CHUNK;
    const int column = threadIdx.x % ROW_CHUNKS * CHUNK;
#pragma unroll
    for (int first = 0; first < KEYS; first += THREADS / ROW_CHUNKS) {
        const int key = first + threadIdx.x / ROW_CHUNKS;
        const uint4* chunk = reinterpret_cast<const uint4*>(source.row(start + key) + column);
        *reinterpret_cast<uint4*>(&tile[key][column]) = start + key < source.length ? __ldg(chunk) : uint4{};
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
        load_tile<DIM>(shared.k_tile, work.k, start);
        load_tile<DIM>(shared.v_tile, work.v, start);
        __syncthreads();  // the tiles are whole before anyone reads them

        for (int key = 0; key < KEYS; key += STEP) {
            rows.template score<wmma::col_major>(&shared.k_tile[key][0], DIM + PAD);
            rows.softmax(start + key);
            rows.accumulate(&shared.v_tile[key][0], DIM + PAD);
        }
        __syncthreads();  // everyone is done before the next load overwrites them
    }
    rows.store();
}

}  // namespace

EXPORT_ATTENTION(v6)
