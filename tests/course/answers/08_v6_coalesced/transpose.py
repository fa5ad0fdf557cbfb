from tests.course.rewriting import edit, parts

A_LANE_AT_A_TIME = """
    if top + lane < rows and left + i < columns:
        value = float32(0)
        for r in range(min(TILE, rows - top)):
            if r == lane:
                value = tile[r, i]
        out[left + i, top + lane] = value
"""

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
DODGED = [
    (parts("WIDTH = TILE", A_LANE_AT_A_TIME), "over-budget", "read the tile together"),
    (edit("= tile[lane, i]", "= x[top + lane, left + i]"), "over-budget", "load sectors"),
]
WRONG = [
    (edit("top + lane < rows and left + i", "top + i < rows and left + lane"), "uninitialised-read"),
    (edit("TILE + 1", "TILE + 2"), "over-budget", "bank conflicts"),
]
BUGS = ("over-budget", "over-budget", "over-budget")
