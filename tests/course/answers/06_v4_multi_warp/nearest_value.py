from tests.course.rewriting import edit, edits, parts

COPY = "range(cuda.threadIdx.x, count, THREADS)"
A_TILE_FOR_EACH_WARP = """
    for j in range(cuda.threadIdx.x % 32, count, 32):
        tile[j] = x[start + j]
    cuda.syncwarp()
"""
FOUR_TILES = [("array(TILE, float32)", "array((4, TILE), float32)[cuda.threadIdx.x // 32]")]

HONEST = [
    parts(  # one warp loads for all four
        """
        cuda.syncthreads()
        for j in range(cuda.threadIdx.x, count if cuda.threadIdx.x < 32 else 0, 32):
            tile[j] = x[start + j]
        cuda.syncthreads()
        """,
        "pass",
    ),
    edits(("TILE = 128", "TILE = 512"), (COPY, "range(4 * cuda.threadIdx.x, min(count, 4 * cuda.threadIdx.x + 4))")),
]
DODGED = [
    (edit(COPY, "range(count if cuda.threadIdx.x == 0 else 0)"), "over-budget", "Share out the copying"),
    (edit("abs(tile[j]", "abs(x[start + j]"), "over-budget", "bytes loaded"),
    (parts(A_TILE_FOR_EACH_WARP, "cuda.syncwarp()", edits=FOUR_TILES), "over-budget", "share one copy"),
]
WRONG = [
    (edit("THREADS = 128", "THREADS = 32"), "over-budget", "bytes loaded"),
]
BUGS = ("race", "race", "race")
