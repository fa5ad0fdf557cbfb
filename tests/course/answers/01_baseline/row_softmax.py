from tests.course.rewriting import edit

WRONG = [
    (edit(" - row_max", ""), "maximum-not-subtracted"),
    (edit("row_max = scores[row, 0]", "row_max = max(float32(0), scores[row, 0])"), "maximum-starts-at-zero"),
    (edit("max(row_max, scores[row, j])", "row_max"), "wrong-result"),
    (edit(" / total", ""), "not-normalised"),
]
