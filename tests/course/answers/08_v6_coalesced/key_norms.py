from tests.course.rewriting import edit, parts

NO_TILE = """
    for (int i = threadIdx.x; i < ROWS * CHUNKS; i += ROWS) {
        float sum = i < rows * CHUNKS ? sum_of_squares(chunks[i]) : 0;
        for (int distance = 4; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
        if (i % CHUNKS == 0 && i < rows * CHUNKS) out[first_row + i / CHUNKS] = sum;
    }
"""
BY_HALVES = """[&] {
    const volatile unsigned short* bits = (const unsigned short*)&tile[threadIdx.x][chunk];
    float sum = 0;
    for (int d = 0; d < 8; ++d) { const float x = __ushort_as_half(bits[d]); sum += x * x; }
    return sum;
}()"""

HONEST = [
    parts(  # a swizzle in place of padding
        "constexpr int PADDING = 0;",
        """
        const int c = threadIdx.x % 8;
        for (int r = threadIdx.x / 8; r < rows; r += 8) tile[r][c ^ (r % 8)] = chunks[r * 8 + c];
        __syncthreads();
        if (threadIdx.x >= rows) return;
        float sum = 0;
        for (int i = 0; i < 8; ++i) sum += sum_of_squares(tile[threadIdx.x][i ^ c]);
        out[first_row + threadIdx.x] = sum;
        """,
    ),
]
DODGED = [(parts("constexpr int PADDING = 0;", NO_TILE), "over-budget", "Copy the keys into the tile")]
WRONG = [
    (edit("i < rows * CHUNKS", "i < ROWS * CHUNKS"), "out-of-bounds"),
    (edit("__syncthreads();", ""), "race"),
    (edit("PADDING = 1", "PADDING = 0"), "over-budget", "bank conflicts"),
    (edit("sum_of_squares(tile[threadIdx.x][chunk])", BY_HALVES), "over-budget", "a whole chunk at a time"),
    (edit("tile[threadIdx.x][chunk]", "chunks[threadIdx.x * 8 + chunk]"), "over-budget", "sectors"),
]
