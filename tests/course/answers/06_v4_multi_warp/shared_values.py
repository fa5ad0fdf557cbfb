from tests.course.rewriting import edit, parts

COPY = "int i = threadIdx.x; i < KEYS * DIM; i += THREADS"
SCALAR_PRODUCT = """
    __shared__ __align__(32) float sums[WARPS][256];
    for (int e = threadIdx.x % 32; e < 256; e += 32) sums[warp][e] = 0;
    for (int start = 0; start < n_k; start += KEYS) {
        __syncthreads();
        for (int i = threadIdx.x; i < KEYS * DIM; i += THREADS) v_tile[i] = v[start * DIM + i];
        __syncthreads();
        for (int e = threadIdx.x % 32; e < 256 && has_rows; e += 32)
            for (int j = 0; j < KEYS; ++j)
                sums[warp][e] += float(p[(first_row + e / 16) * n_k + start + j]) * float(v_tile[j * DIM + e % 16]);
    }
    __syncwarp();
    wmma::load_matrix_sync(sum, sums[warp], DIM, wmma::mem_row_major);
    wmma::fill_fragment(p_part, 0.0f);
    wmma::load_matrix_sync(v_part, v_tile, DIM);
    wmma::mma_sync(sum, p_part, v_part, sum);
"""

HONEST = [
    parts(  # two warps copy, in chunks of 16 bytes
        """
        for (int t = 0; t < n_k / KEYS; ++t) {
            __syncthreads();
            if (warp < 2) ((uint4*)v_tile)[threadIdx.x] = ((const uint4*)v)[t * 64 + threadIdx.x];
            __syncthreads();
            for (int h = 0; h < 2 && has_rows; ++h) {
                wmma::load_matrix_sync(v_part, &v_tile[h * 256], 16);
                wmma::load_matrix_sync(p_part, &p[first_row * n_k + t * KEYS + h * 16], n_k);
                wmma::mma_sync(sum, p_part, v_part, sum);
            }
        }
        """,
    ),
    edit(COPY, "int i = 4 * threadIdx.x; i < 4 * threadIdx.x + 4; ++i"),  # four neighbours for each thread
    edit(COPY, "int i = threadIdx.x % 32 * DIM + warp; i < (threadIdx.x % 32 + 1) * DIM; i += WARPS"),  # a key a lane
]
DODGED = [
    (parts(SCALAR_PRODUCT), "over-budget", "Leave the products"),
    (edit(COPY, "int i = 0; i < KEYS * DIM && threadIdx.x == 0; ++i"), "over-budget", "Share out the copying"),
]
WRONG = [
    (edit("__syncthreads();  // a quick", "//"), "race"),
    (edit("v[start * DIM + i]", "v[i]"), "first-tile-again"),
    (edit("v_tile + key * DIM", "v + (start + key) * DIM"), "over-budget", "bytes loaded"),
]
