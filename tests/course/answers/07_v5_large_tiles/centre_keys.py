from tests.course.rewriting import edit, parts

EACH_ELEMENT = "int i = threadIdx.x; i < rows * dim; i += THREADS"
A_COLUMN_IN_REGISTERS = """
    const int d = threadIdx.x;
    if (d >= dim) return;
    float column[ROWS], total = 0;
    for (int r = 0; r < rows; ++r) total += column[r] = __half2float(k[(first_row + r) * dim + d]);
    for (int r = 0; r < rows; ++r) out[(first_row + r) * dim + d] = column[r] - total / rows;
"""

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
    edit(EACH_ELEMENT, "int i = threadIdx.x * dim; i < min(threadIdx.x + 1, rows) * dim; ++i"),  # a row for each thread
]
DODGED = [
    (
        edit(f"{EACH_ELEMENT}) {{\n        tile[i]", "int i = 0; i < rows * dim && !threadIdx.x; ++i) { tile[i]"),
        "over-budget",
        "Share out the copying",
    ),
    (parts("__shared__ half tile[ROWS * 128]; __shared__ float means[128];", None), "over-budget", "fixed size"),
    (parts("", A_COLUMN_IN_REGISTERS), "over-budget", "Keep the tile in the buffer"),
]
WRONG = [
    (edit("total / rows", "total / ROWS"), "tail-miscounted"),
    (edit("(tile + ROWS * dim)", "(buffer + ROWS * dim)"), "race"),
    (edit("__syncthreads();  // a mean", "//"), "race"),
    (edit("float(tile[i])", "float(k[first_row * dim + i])"), "over-budget", "bytes loaded"),
]
