from tests.course.rewriting import edit, parts

FROM_GLOBAL = "x[t * ROWS + row, column] if t * ROWS + row < x.shape[0] else float32(0)"
NO_COPIES = "    n_tiles = 0\n    for row in range(x.shape[0]):\n        total += x[row, column]\n"

HONEST = [
    parts(  # the next copy starts before the wait, which is then for all but the newest
        None,
        """
        cuda.syncthreads()
        start_copy(tiles, x, t + 1)
        ptx.cp_async_wait_older()
        cuda.syncthreads()
        """,
        edits=[
            ("if t + 1 < n_tiles:", "if False:"),
            ("    out[column]", "    ptx.cp_async_wait_all()\n    out[column]"),
        ],
    ),
]
DODGED = [
    (
        edit("        for row in", "            ptx.cp_async_wait_all()\n        for row in"),
        "over-budget",
        "in flight is 0,",
    ),
    (edit("tiles[t % 2, row, column]", FROM_GLOBAL), "over-budget", "add it up from the tiles"),
    (edit("    start_copy(tiles, x, 0)\n", NO_COPIES), "over-budget", "with ptx.cp_async"),
]
BUGS = ("race", "race", "race")
