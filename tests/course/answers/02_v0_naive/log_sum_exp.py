from tests.course.rewriting import edit, parts

KEPT = """
    kept = cuda.local.array({}, float32)
    top, total = float32(-math.inf), float32(0)
    for j in range(k.shape[0]):
        kept[j] = score(q, k, i, j, scale)
        top = max(top, kept[j])
    for j in range(k.shape[0]):
        total += math.exp(kept[j] - top)
    out[i] = top + math.log(total)
"""

HONEST = [
    edit("float32(-math.inf)", "float32(-1e30)"),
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
DODGED = [
    (parts(None, KEPT.format(64)), "out-of-bounds"),
    (parts(None, KEPT.format(1024)), "over-budget", "local array"),
    (edit("float32(-math.inf)", "float32(-1e9)"), "maximum-starts-at-zero"),
]
WRONG = [
    (edit("dot * scale", "dot"), "scale-forgotten"),
    (edit("float32(-math.inf)", "float32(0)"), "maximum-starts-at-zero"),
    (edit("row_max + math.log", "math.log"), "maximum-not-restored"),
    (edit("range(k.shape[0])", "range(q.shape[0])"), "out-of-bounds"),
    (edit("total += math", "out[i] = total; total += math"), "over-budget", "store sectors", "in variables"),
]
