from tests.course.rewriting import edit

WRONG = [
    (edit("row * stride", "row * columns"), "wrong-stride"),
    (edit("column * rows + row", "row * columns + column"), "not-transposed"),
]
