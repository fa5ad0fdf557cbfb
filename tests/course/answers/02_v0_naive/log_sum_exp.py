from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # one walk, adding in the logarithms
        None,
        """
        result = score(q, k, i, 0, scale)
        for j in range(1, k.shape[0]):
            s = score(q, k, i, j, scale)
            result = max(result, s) + math.log1p(math.exp(-abs(result - s)))
        out[i] = result
        """,
    ),
]
WRONG = [
    (edit("dot * scale", "dot"), "scale-forgotten"),
    (edit("float32(-math.inf)", "float32(0)"), "maximum-starts-at-zero"),
    (edit("row_max + math.log", "math.log"), "maximum-not-restored"),
    (edit("range(k.shape[0])", "range(q.shape[0])"), "out-of-bounds"),
    (edit("total += math", "out[i] = total; total += math"), "over-budget", "store sectors"),
]
