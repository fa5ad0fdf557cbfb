from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # by trying each
        """
        warps = max(n for n in range(1, MAX_WARPS + 1) if 4 * KEYS * dim + n * SCRATCH <= limit)
        return [warps, sum(4 * length * dim for _ in range(0, length, warps * ROWS))]
        """,
    ),
]
DODGED = [(edit("(limit - KEYS * key_bytes)", "limit"), "wrong-result")]
WRONG = [
    (edit("(length + warps * ROWS - 1)", "length"), "tail-dropped"),
    (edit("min(MAX_WARPS,", "min(999,"), "limit-forgotten"),
    (edit("2 * dim * 2", "dim * 2"), "half-the-bytes"),
]
