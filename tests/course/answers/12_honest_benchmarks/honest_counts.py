from tests.course.rewriting import edit

WRONG = [
    (edit("if causal else", "if False else"), "mask-ignored"),
    (edit("(length + 1) // 2", "length / 2"), "diagonal-halved"),
    (edit("2 * (2 * dim)", "2 * dim"), "half-the-work"),
    (edit("length * dim * 2", "length * (dim + length) * 2"), "scores-counted"),
]
