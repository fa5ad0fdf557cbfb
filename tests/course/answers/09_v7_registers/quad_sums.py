from tests.course.rewriting import edit, parts

EAGER_QUAD = (
    "held[j, lane, 1] + float32(0) * cuda.shfl_xor_sync(ALL_LANES, upper + cuda.shfl_xor_sync(-1, lower, 2), 1)"
)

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
WRONG = [
    (edit("(1, 2)", "(1,)"), "round-missing"),
    (edit("held[j, lane, 1]", EAGER_QUAD), "over-budget", "shuffles"),
]
