from tests.course.rewriting import edit

WRONG = [
    (edit("(length + warps * ROWS - 1)", "length"), "tail-dropped"),
    (edit("min(MAX_WARPS,", "min(999,"), "limit-forgotten"),
    (edit("2 * dim * 2", "dim * 2"), "half-the-bytes"),
]
