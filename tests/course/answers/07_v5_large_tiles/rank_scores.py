from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # counted in bytes, and copied from the end
        "half* v_tile = (half*)(buffer + sizeof(float) * n);",
        "for (int i = n - 1 - (int)threadIdx.x; i >= 0; i -= (int)blockDim.x) {",
    ),
    parts(None, "for (int each = (n + 63) / 64, i = threadIdx.x * each; i < min(n, (threadIdx.x + 1) * each); ++i) {"),
]
DODGED = [
    (edit("score_tile[j] >", "scores[j] >"), "over-budget", "Read each array once"),
    (parts("__shared__ half v_tile[1000];", None), "over-budget", "fixed size"),
    (edit("__half2float(v_tile[i])", "__half2float(v[i])"), "over-budget", "both the scores and the values"),
]
BUGS = ("race", "race", "uninitialised-read")
