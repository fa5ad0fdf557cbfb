from tests.course.rewriting import edit, edits, parts

SCALAR_SCORES = """
    for (int i = threadIdx.x; i < 256; i += 32) {
        const int row = first_query + i / 16, key = first_key + i % 16;
        float dot = 0;
        for (int d = 0; d < dim; ++d) dot += __half2float(q[row * dim + d]) * __half2float(k[key * dim + d]);
        out[row * n_k + key] = scale * dot;
    }
"""
SCALE_Q = "for (int i = 0; i < q_part.num_elements; ++i) q_part.x[i] *= __float2half(scale);"

HONEST = [
    parts(  # a fresh product at each depth, scaled and added by hand
        """
        decltype(scores) step;
        wmma::fill_fragment(scores, 0.0f);
        for (int d = dim - TILE; d >= 0; d -= TILE) {
            wmma::fill_fragment(step, 0.0f);
            wmma::load_matrix_sync(q_part, &q[first_query * dim + d], dim);
            wmma::load_matrix_sync(k_part, &k[first_key * dim + d], dim);
            wmma::mma_sync(step, q_part, k_part, step);
            for (int i = 0; i < step.num_elements; ++i) scores.x[i] += scale * step.x[i];
        }
        wmma::store_matrix_sync(&out[first_query * n_k + first_key], scores, n_k, wmma::mem_row_major);
        """,
    ),
]
DODGED = [(edit("    // END SOLUTION", "__syncwarp();" + SCALAR_SCORES), "over-budget", "Leave the products")]
WRONG = [
    (edit("scores.x[i] *= scale;", ""), "scale-forgotten"),
    (edits(("scores.x[i] *= scale;", ""), ("wmma::mma_sync(scores,", SCALE_Q + "mma_sync(scores,")), "scaled-in-half"),
    (edit("d < dim", "d < TILE"), "tail-dropped"),
    (edit("scores, n_k, wmma", "scores, dim, wmma"), "out-of-bounds"),
    (edit("half, wmma::col_major", "half, wmma::row_major"), "not-transposed"),
    (parts(SCALAR_SCORES), "over-budget", "tensor"),
]
