from tests.course.rewriting import edit, edits, parts

SIXTEEN_DOTS = """
    for i in range(OWN):
        for j in range(OWN):
            for d in range(DEPTH):
                sums[i, j] += a_tile[ty + SIDE * i, d] * b_tile[d, tx + SIDE * j]
"""
PARTS_UNUSED = """
    for i in range(OWN):
        a_part[i], b_part[i] = a_tile[ty + SIDE * i, 0], b_tile[0, tx + SIDE * i]
"""
FROM_GLOBAL = "a_tile[ty + SIDE * i, d]", "a[min(top + ty + SIDE * i, len(a) - 1), min(start + d, len(b) - 1)]"

HONEST = [
    parts(  # only b's four in an array, and a's one at a time
        """
        for d in range(DEPTH):
            for j in range(OWN):
                b_part[j] = b_tile[d, tx + SIDE * j]
            for i in range(OWN):
                held = a_tile[ty + SIDE * i, d]
                for j in range(OWN):
                    sums[i, j] += held * b_part[j]
        """,
        None,
    ),
    edit("DEPTH = 8", "DEPTH = 32"),
]
DODGED = [
    (parts(PARTS_UNUSED + SIXTEEN_DOTS, None), "over-budget", "shared load requests"),
    (edits(FROM_GLOBAL), "over-budget", "from the tiles"),
]
WRONG = [
    (edit("if row < out.shape[0] and column < out.shape[1]:", "if True:"), "out-of-bounds"),
    (parts(SIXTEEN_DOTS, None), "over-budget", "shared load requests"),
]
