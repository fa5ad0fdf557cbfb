from tests.course.rewriting import edit, parts

ONE_THREAD = """\
    for e in range(out.size if i == 0 else 0):
        dot = float32(0)
        for j in range(v.shape[0]):
            dot += weights[e // v.shape[1], j] * v[j, e % v.shape[1]]
        out[e // v.shape[1], e % v.shape[1]] = dot
    if i >= 0:
"""

HONEST = [
    parts(  # from the last key to the first
        """
        for j in range(weights.shape[1] - 1, -1, -1):
            total += v[j][column] * weights[row][j]
        """,
    ),
]
DODGED = [(edit("    if i >= out.size:\n", ONE_THREAD), "over-budget", "a thread of its own")]
WRONG = [
    (edit("range(v.shape[0])", "range(v.shape[1])"), "tail-dropped"),
]
BUGS = ("transposed", "transposed")
