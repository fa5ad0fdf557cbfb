from tests.course.rewriting import edit, parts

READS_ITS_ROW = """
    if has_row:
        for other in range(GROUP):
            value = max(value, x[row, other])
"""

HONEST = [
    parts(  # ask each of the other seven
        """
        mine = value
        for other in range(1, 8):
            value = max(value, cuda.shfl_xor_sync(ALL_LANES, mine, other))
        """,
    ),
]
WRONG = [
    (edit("(4, 2, 1)", "(16, 8, 4, 2, 1)"), "groups-mixed"),
    (edit("(4, 2, 1)", "(2, 1)"), "round-missing"),
    (parts(READS_ITS_ROW), "over-budget", "shuffles"),
]
