from tests.course.rewriting import edit, parts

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
]
WRONG = [
    (edit("__syncthreads();  // a quick", "//"), "race"),
    (edit("v[start * DIM + i]", "v[i]"), "first-tile-again"),
    (edit("v_tile + key * DIM", "v + (start + key) * DIM"), "over-budget", "load sectors"),
]
