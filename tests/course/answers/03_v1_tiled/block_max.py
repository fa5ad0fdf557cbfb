from tests.course.rewriting import edit, parts

LAST_ROUNDS_BY_SHUFFLES = """\
            if tx < 32:
                best[tx] = max(best[tx], cuda.shfl_down_sync(0xFFFFFFFF, best[tx], half))
"""
NO_ROUNDS = (
    "    half = THREADS // 2\n",
    "    half = 0\n    for j in range({1} if tx == 0 else 0):\n        best[0] = max(best[0], {0})\n",
)

HONEST = [
    parts(  # spare threads repeat the last value, and neighbours are paired first
        "best[tx] = x[min(i, x.size - 1)]",
        None,
        edits=[("tx < half", "tx % (THREADS // half) == 0"), ("tx + half", "tx + THREADS // half // 2")],
    ),
    edit("if tx < half:\n", "if half <= 16:\n" + LAST_ROUNDS_BY_SHUFFLES + "        elif tx < half:\n"),
]
DODGED = [
    (edit(NO_ROUNDS[0], NO_ROUNDS[1].format("best[j]", "THREADS")), "over-budget", "shared load requests"),
    (edit(NO_ROUNDS[0], NO_ROUNDS[1].format("x[i + j]", "min(THREADS, x.size - i)")), "over-budget", "global load"),
    (
        edit("half = THREADS // 2", "cuda.atomic.max(best, 0, x[min(i, x.size - 1)]); cuda.syncthreads(); half = 0"),
        "over-budget",
        "atomics",
    ),
]
WRONG = [
    (edit("        cuda.syncthreads()  # the next", "            cuda.syncthreads()  #"), "divergent-barrier"),
    (edit("float32(-math.inf)", "float32(-1e9)"), "padded-with-zero"),
]
BUGS = ("race", "padded-with-zero", "race")
