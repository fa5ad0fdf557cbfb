from tests.course.rewriting import edit

WRONG = [
    (edit("a[row] * b[column]", "a[column] * b[row]"), "transposed"),
    (edit("i // b.size", "i // a.size"), "out-of-bounds"),
]
