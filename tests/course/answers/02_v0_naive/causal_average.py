from tests.course.rewriting import edit, parts

HONEST = [parts("return (q[i] * k[j]) * scale", "visible = min(i + 1, k.size)", "row_max = score(q, k, i, i, scale)")]
DODGED = [(parts(None, None, f"row_max = float32({low})"), "maximum-starts-at-zero") for low in (-1e4, -1e9)]
WRONG = [
    (edit(" - row_max", ""), "maximum-not-subtracted"),
]
BUGS = ("mask-off-by-one", "scale-forgotten", "mask-off-by-one", "maximum-starts-at-zero")
