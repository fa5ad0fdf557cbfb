from tests.course.rewriting import edit, parts

AS_A_MATRIX = "THREADS](x, ", "THREADS](x.reshape(rows, stride), "

HONEST = [parts("out[i] = x[i // rows + stride * (i % rows)]")]  # numbered by their places in out
DODGED = [
    (parts("out[column * rows + row] = x[row, column]", edits=[AS_A_MATRIX]), "exception", "reshape"),
]
WRONG = [
    (edit("row * stride", "row * columns"), "wrong-stride"),
    (edit("column * rows + row", "row * columns + column"), "not-transposed"),
]
