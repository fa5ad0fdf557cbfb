from tests.course.rewriting import edit, parts

SCALAR_SCORES = """
    for (int i = threadIdx.x; i < 256; i += 32) {
        const int row = first_query + i / 16, key = first_key + i % 16;
        float dot = 0;
        for (int d = 0; d < dim; ++d) dot += __half2float(q[row * dim + d]) * __half2float(k[key * dim + d]);
        out[row * n_k + key] = scale * dot;
    }
"""

WRONG = [
    (edit("scores.x[i] *= scale;", ""), "scale-forgotten"),
    (edit("d < dim", "d < TILE"), "tail-dropped"),
    (edit("scores, n_k, wmma", "scores, dim, wmma"), "out-of-bounds"),
    (edit("half, wmma::col_major", "half, wmma::row_major"), "not-transposed"),
    (parts(SCALAR_SCORES), "over-budget", "tensor"),
]
