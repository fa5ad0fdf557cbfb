from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # other padding, and each warp takes four neighbouring rows of out
        "WIDTH = TILE + 3",
        """
        r = 4 * warp + i // WARPS
        if left + r < columns and top + lane < rows:
            out[left + r, top + lane] = tile[lane, r]
        """,
    ),
]
WRONG = [
    (edit("top + lane < rows and left + i", "top + i < rows and left + lane"), "uninitialised-read"),
    (edit("TILE + 1", "TILE + 2"), "over-budget", "bank conflicts"),
]
BUGS = ("over-budget", "over-budget", "over-budget")
