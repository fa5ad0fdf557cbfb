from tests.course.rewriting import edit, edits, parts

THROUGH_SHARED = """
    terms = cuda.shared.array(128, float32)
    terms[cuda.threadIdx.x] = value
    cuda.syncwarp()
    value = float32(0)
    for other in range(WARP):
        value += terms[cuda.threadIdx.x // WARP * WARP + other]
"""
OWN_STRETCH = "range(lane * ((dim + 31) // 32), min(dim, (lane + 1) * ((dim + 31) // 32)))"
DECORATION = "    value = cuda.shfl_xor_sync(ALL_LANES, value, 1)"
BY_ATOMICS = """
    if lane == 0:
        out[row] = 0
    cuda.syncwarp()
    for d in range(lane, dim, WARP):
        cuda.atomic.add(out, row, a[row, d] * b[row, d])
    warp_sum(float32(0))
"""

HONEST = [
    parts(  # down to lane 0, with two neighbours a lane
        """
        step = 16
        while step:
            value += cuda.shfl_down_sync(ALL_LANES, value, step)
            step //= 2
        """,
        """
        mine = float32(0)
        for first in range(2 * lane, dim, 2 * WARP):
            for d in range(first, min(first + 2, dim)):
                mine += a[row, d] * b[row, d]
        mine = warp_sum(mine)
        if lane == 0:
            out[row] = mine
        """,
    ),
]
DODGED = [
    (parts(THROUGH_SHARED + DECORATION, None), "over-budget", "no shared memory"),
    (parts(None, BY_ATOMICS), "over-budget", "no atomic"),
    (edits(("range(lane, dim, WARP)", "range(dim if lane == 0 else 0)")), "over-budget", "load sectors"),
]
WRONG = [
    (edit("(16, 8, 4, 2, 1)", "(8, 4, 2, 1)"), "round-missing"),
    (edit("range(lane, dim, WARP)", "range(lane, min(dim, WARP), WARP)"), "tail-dropped"),
    (edit("if row >= n_rows:", "if row >= n_rows or lane >= dim:"), "inactive-lane"),
    (parts(THROUGH_SHARED, None), "over-budget", "shuffles"),
    (edit("range(lane, dim, WARP)", OWN_STRETCH), "over-budget", "load sectors"),
]
