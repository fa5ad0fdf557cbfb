from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # the means first in the buffer, and a thread for each column throughout
        """
        float* means = (float*)buffer;
        half* tile = (half*)(means + dim);
        """,
        """
        const int d = threadIdx.x;
        if (d >= dim) return;
        means[d] = 0;
        for (int r = 0; r < rows; ++r) {
            tile[r * dim + d] = k[(first_row + r) * dim + d];
            means[d] += __half2float(tile[r * dim + d]);
        }
        for (int r = 0; r < rows; ++r) {
            out[(first_row + r) * dim + d] = __half2float(tile[r * dim + d]) - means[d] / rows;
        }
        """,
    ),
]
WRONG = [
    (edit("total / rows", "total / ROWS"), "tail-miscounted"),
    (edit("(tile + ROWS * dim)", "(buffer + ROWS * dim)"), "race"),
    (edit("__syncthreads();  // a mean", "//"), "race"),
    (edit("float(tile[i])", "float(k[first_row * dim + i])"), "over-budget", "load sectors"),
]
