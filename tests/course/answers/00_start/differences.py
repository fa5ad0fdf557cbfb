from tests.course.rewriting import edit

WRONG = [
    (edit("x[i + 1] - x[i]", "x[i] - x[i + 1]"), "sign-flipped"),
]
BUGS = ("output-partly-written", "out-of-bounds", "output-partly-written")
