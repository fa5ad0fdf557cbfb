from tests.course.rewriting import edit, parts

STORE = "wmma::store_matrix_sync"
SCALAR_PRODUCT = """
    __syncwarp();
    for (int i = threadIdx.x; i < 256; i += 32) {
        const int row = first_row + i / 16, column = first_column + i % 16;
        float dot = 0;
        for (int j = 0; j < n_k; ++j) dot += __half2float(p[row * n_k + j]) * __half2float(v[j * dim + column]);
        out[row * dim + column] = dot;
    }
"""

HONEST = [
    parts(  # two accumulators take turns
        None,
        """
        decltype(sum) other;
        wmma::fill_fragment(sum, 0.0f);
        wmma::fill_fragment(other, 0.0f);
        for (int key = n_k - TILE; key >= 0; key -= TILE) {
            auto waiting = sum; sum = other; other = waiting;
            wmma::load_matrix_sync(p_part, &p[first_row * n_k + key], n_k);
        """,
        edits=[(STORE, "for (int i = 0; i < sum.num_elements; ++i) sum.x[i] += other.x[i];\n" + STORE)],
    ),
]
DODGED = [(edit("mem_row_major);\n", "mem_row_major);\n" + SCALAR_PRODUCT), "over-budget", "Leave the products")]
WRONG = [
    (edit("+ key, n_k);", "+ key, TILE);"), "wrong-stride"),
]
BUGS = ("transposed", "transposed", "sum-cleared")
