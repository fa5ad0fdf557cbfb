from tests.course.rewriting import edit, parts

A_ROW_EACH = """
    row = cuda.grid(1)
    if row < a.size:
        for column in range(b.size):
            out[row, column] = a[row] * b[column]
"""

HONEST = [
    parts(  # a grid of two axes
        """
        column, row = cuda.grid(2)
        if row < a.size and column < b.size:
            out[row, column] = a[row] * b[column]
        """,
        "outer_product_kernel[((b.size + 15) // 16, (a.size + 7) // 8), (16, 8)](a, b, out)",
    ),
]
DODGED = [(parts(A_ROW_EACH, None), "over-budget", "threads that store a result is 37,")]
WRONG = [
    (edit("a[row] * b[column]", "a[column] * b[row]"), "transposed"),
    (edit("i // b.size", "i // a.size"), "out-of-bounds"),
]
