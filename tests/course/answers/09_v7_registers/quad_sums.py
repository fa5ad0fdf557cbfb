from tests.course.rewriting import edit, parts

EAGER_QUAD = (
    "held[j, lane, 1] + float32(0) * cuda.shfl_xor_sync(ALL_LANES, upper + cuda.shfl_xor_sync(-1, lower, 2), 1)"
)
A_ROW_EACH = """
    total = cuda.shfl_xor_sync(ALL_LANES, float32(0), 1)
    if lane < 16:
        for j in range(held.shape[0]):
            for column in range(8):
                total += held[j, lane % 8 * 4 + column // 2, lane // 8 * 2 + column % 2]
        out[lane] = total
"""

HONEST = [
    parts(  # a row at a time, gathered by the quad's first lane
        """
        for half in range(2):
            mine = float32(0)
            for j in range(held.shape[0]):
                for i in range(2):
                    mine += held[j, lane, 2 * half + i]
            total = mine
            for other in range(1, 4):
                total += cuda.shfl_down_sync(ALL_LANES, mine, other)
            if lane % 4 == 0:
                out[8 * half + lane // 4] = total
        """,
    ),
]
DODGED = [(parts(A_ROW_EACH), "over-budget", "four registers")]
WRONG = [
    (edit("(1, 2)", "(1,)"), "round-missing"),
    (edit("held[j, lane, 1]", EAGER_QUAD), "over-budget", "shuffles"),
]
