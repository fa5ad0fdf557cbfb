from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # row by row
        """
        keys = sum(row + 1 if causal else length for row in range(length))
        return [4 * dim * keys * heads * batch, sum(2 * batch * heads * length * dim for _ in "qkvo")]
        """,
    ),
]
DODGED = [(edit("length * (length + 1) // 2 if", "length * length / 2 if"), "diagonal-halved")]
WRONG = [
    (edit("if causal else", "if False else"), "mask-ignored"),
    (edit("(length + 1) // 2", "length / 2"), "diagonal-halved"),
    (edit("2 * (2 * dim)", "2 * dim"), "half-the-work"),
    (edit("length * dim * 2", "length * (dim + length) * 2"), "scores-counted"),
]
