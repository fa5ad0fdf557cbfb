from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # as a kernel does it: step, and flip at the end of each lap
        """
        stage, flipped = 0, False
        for _ in range(tile):
            stage = (stage + 1) % stages
            flipped ^= stage == 0
        return [stage, not flipped, flipped]
        """,
    ),
]
DODGED = [(parts("return tile % stages, int(tile // stages != 1), int(tile // stages == 1)"), "wrong-result")]
WRONG = [
    (edit("(lap - 1) % 2", "lap % 2"), "same-parity"),
    (edit("(lap - 1) % 2, lap % 2", "(tile - 1) % 2, tile % 2"), "parity-of-tile"),
]
