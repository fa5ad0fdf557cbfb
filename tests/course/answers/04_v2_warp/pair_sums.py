from tests.course.rewriting import edit, parts

ADD_SECOND = "second += ptx.half2_high(pair)"
ROUND_BOTH = "; both = ptx.half2_pack(first, second); first, second = ptx.half2_low(both), ptx.half2_high(both)"
ONE_COLUMN = """
    total = float32(0)
    for row in range(pairs.shape[0]):
        total += float32(pairs[row, i])
    out[i] = total
"""

HONEST = [
    parts(  # a column at a time, as the compiler might not have it
        """
        out[2 * i] = out[2 * i + 1] = 0
        for row in range(pairs.shape[0]):
            out[2 * i] += ptx.half2_low(pairs[row, i])
            out[2 * i + 1] += ptx.half2_high(pairs[row, i])
        """,
    ),
]
DODGED = [(parts(ONE_COLUMN, edits=[("x.view(np.uint32)", "x")]), "over-budget", "32-bit load")]
WRONG = [
    (edit(ADD_SECOND, ADD_SECOND + ROUND_BOTH), "float16-sum"),
]
BUGS = ("halves-swapped", "halves-swapped")
