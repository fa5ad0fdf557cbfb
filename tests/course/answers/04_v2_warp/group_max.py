from tests.course.rewriting import edit, parts

READS_ITS_ROW = """
    if has_row:
        for other in range(GROUP):
            value = max(value, x[row, other])
"""
THROUGH_SHARED = """
    values = cuda.shared.array(THREADS, float32)
    values[cuda.threadIdx.x] = value
    cuda.syncwarp()
    for other in range(GROUP):
        value = max(value, values[cuda.threadIdx.x ^ other])
"""
DECORATION = "    value = max(value, cuda.shfl_xor_sync(ALL_LANES, value, 1))"

HONEST = [
    parts(  # ask each of the other seven
        """
        mine = value
        for other in range(1, 8):
            value = max(value, cuda.shfl_xor_sync(ALL_LANES, mine, other))
        """,
    ),
]
DODGED = [
    (parts(READS_ITS_ROW + DECORATION), "over-budget", "load sectors"),
    (parts(THROUGH_SHARED + DECORATION), "over-budget", "no shared memory"),
]
WRONG = [
    (edit("(4, 2, 1)", "(16, 8, 4, 2, 1)"), "groups-mixed"),
    (edit("(4, 2, 1)", "(2, 1)"), "round-missing"),
    (parts(READS_ITS_ROW), "over-budget", "shuffles"),
]
