from tests.course.rewriting import edit, parts

SIXTEEN_DOTS = """
    for i in range(OWN):
        for j in range(OWN):
            for d in range(DEPTH):
                sums[i, j] += a_tile[ty + SIDE * i, d] * b_tile[d, tx + SIDE * j]
"""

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
]
WRONG = [
    (edit("if row < out.shape[0] and column < out.shape[1]:", "if True:"), "out-of-bounds"),
    (parts(SIXTEEN_DOTS, None), "over-budget", "shared load requests"),
]
