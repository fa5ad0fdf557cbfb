from tests.course.rewriting import edit, parts

IN_FLOAT64 = """
    total = 0.0
    for j in range(n_keys):
        total += math.exp(1.0 * scores[row, j] - scores[row, 0])
    for j in range(n_keys):
        out[row, j] = math.exp(1.0 * scores[row, j] - scores[row, 0]) / total
"""

HONEST = [
    parts(  # no maximum: each weight measures the others against itself, and 1 / inf is 0
        """
        for j in range(n_keys):
            total = float32(0)
            for other in range(n_keys):
                total += math.exp(scores[row, other] - scores[row, j])
            out[row, j] = float32(1) / total
        """,
    ),
]
DODGED = [
    (parts(IN_FLOAT64), "maximum-not-subtracted"),
    (edit("row_max = scores[row, 0]", "row_max = max(float32(-1e9), scores[row, 0])"), "maximum-starts-at-zero"),
]
WRONG = [
    (edit(" - row_max", ""), "maximum-not-subtracted"),
    (edit("row_max = scores[row, 0]", "row_max = max(float32(0), scores[row, 0])"), "maximum-starts-at-zero"),
    (edit("max(row_max, scores[row, j])", "row_max"), "maximum-not-subtracted"),
    (edit(" / total", ""), "not-normalised"),
    (edit("row_max) / total", "(row_max + math.log(total)))"), "logarithm-rounded"),
    (edit("row_max) / total", "(row_max + math.log(1.0 * total)))"), "logarithm-rounded"),  # in float64
]
