from tests.course.rewriting import edit, parts

EAGER_ROWS = "for d in (1, 2): upper = max(upper, cuda.shfl_xor_sync(ALL_LANES, upper, d))\n            "
SCALAR_SCORES = """
    for i in range(4):
        scores[i] = 0
    mma(scores, a, (a[0], a[1]))
    for key in range(lane % 4, min(TILE, k.shape[0] - start), 4):
        first = second = float32(0)
        for d in range(TILE):
            first += float32(q_tile[lane // 4, d]) * float32(k_tile[key, d])
            second += float32(q_tile[lane // 4 + 8, d]) * float32(k_tile[key, d])
        upper, lower = max(upper, first), max(lower, second)
"""
THROUGH_SHARED = """
    best = cuda.shared.array((TILE, 4), float32)
    best[lane // 4, lane % 4], best[lane // 4 + 8, lane % 4] = cuda.shfl_xor_sync(ALL_LANES, upper, 0), lower
    cuda.syncwarp()
    if lane < TILE:
        out[first_query + lane] = max(best[lane, 0], best[lane, 1], best[lane, 2], best[lane, 3])
"""

HONEST = [
    parts(  # as the hints have it: the keys' blocks in the order of the queries'
        """
        b = ptx.ldmatrix(address(k_tile, lane % 16, lane // 16 * 8))
        for half in range(2):
            for i in range(4):
                scores[i] = 0
            mma(scores, a, (b[half], b[half + 2]))
            for i in range(2):
                if start + 8 * half + 2 * (lane % 4) + i < k.shape[0]:
                    upper, lower = max(upper, scores[i]), max(lower, scores[2 + i])
        """,
        None,
    ),
]
DODGED = [
    (parts(SCALAR_SCORES, None), "over-budget", "Leave the products"),
    (parts(None, THROUGH_SHARED), "over-budget", "stay in registers"),
]
WRONG = [
    (edit("if key < k.shape[0]:", "if True:"), "padded-with-zero"),
    (edit("2 * (lane % 4) + i", "lane % 4 + 4 * i"), "padded-with-zero"),
    (edit("for distance in (1, 2)", "for distance in (1,)"), "round-missing"),
    (edit("lane // 8 % 2 * 8", "lane // 8 % 2 * 4"), "misaligned"),
    (edit("scores[i] = 0", "pass"), "uninitialised-read"),
    (edit("mma(scores, a, (blocks", EAGER_ROWS + "mma(scores, a, (blocks"), "over-budget", "shuffles"),
]
