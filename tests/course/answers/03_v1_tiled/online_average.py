from tests.course.rewriting import edit, parts

TWO_WALKS = """
    top = float32(-math.inf)
    for j in range(v.size):
        top = max(top, scores[row, j])
    weights = total = float32(0)
    for j in range(v.size):
        weight = math.exp(scores[row, j] - top)
        weights, total = weights + weight, total + weight * v[j]
    out[row] = total / weights
"""
KEPT = """
    kept = cuda.local.array(256, float32)
    top, weights, total = float32(-math.inf), float32(0), float32(0)
    for j in range(v.size):
        kept[j] = scores[row, j]
        top = max(top, kept[j])
    for j in range(v.size):
        weight = math.exp(kept[j] - top)
        weights, total = weights + weight, total + weight * v[j]
    out[row] = total / weights
"""
IN_FLOAT64 = """
    weights = total = 0.0
    for j in range(v.size):
        weight = math.exp(1.0 * scores[row, j])
        weights, total = weights + weight, total + weight * v[j]
    out[row] = total / weights
"""

HONEST = [
    parts(  # a branch in place of the rescale that is usually 1
        """
        top, weights, total = scores[row, 0], float32(1), v[0]
        for j in range(1, v.size):
            s = scores[row, j]
            if s > top:
                factor = math.exp(top - s)
                top, weights, total = s, weights * factor + float32(1), total * factor + v[j]
            else:
                weights += math.exp(s - top)
                total += math.exp(s - top) * v[j]
        out[row] = total / weights
        """,
    ),
]
DODGED = [
    (parts(KEPT), "over-budget", "local array"),
    (parts(IN_FLOAT64), "wrong-result", "NaN"),
]
WRONG = [
    (edit(" * rescale", ""), "rescale-missing"),
    (edit("row_sum * rescale", "row_sum"), "rescale-missing"),
    (edit("total * rescale", "total"), "rescale-missing"),
    (edit("row_max - new_max", "new_max - row_max"), "rescale-inverted"),
    (edit("float32(-math.inf)", "float32(0)"), "maximum-starts-at-zero"),
    (parts(TWO_WALKS), "over-budget", "load sectors"),
]
