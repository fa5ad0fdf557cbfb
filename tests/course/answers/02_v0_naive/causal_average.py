from tests.course.rewriting import edit

WRONG = [
    (edit(" - row_max", ""), "maximum-not-subtracted"),
]
BUGS = ("mask-off-by-one", "scale-forgotten", "mask-off-by-one", "maximum-starts-at-zero")
