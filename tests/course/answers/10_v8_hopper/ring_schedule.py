from tests.course.rewriting import edit

WRONG = [
    (edit("(lap - 1) % 2", "lap % 2"), "same-parity"),
    (edit("(lap - 1) % 2, lap % 2", "(tile - 1) % 2, tile % 2"), "parity-of-tile"),
]
