from tests.course.rewriting import edit, edits

# Part 0 takes every key, and the other blocks only say that they are empty.
ALL_IN_ONE = ("(n_k + parts - 1) // parts", "n_k")
STRIDED = ("lane + 32 * i", "lane * columns + i")

HONEST = [
    edits(("FEWEST_KEYS = 16", "FEWEST_KEYS = 128")),
    edits(("max(1, min(ENOUGH_BLOCKS // rows, n_k // FEWEST_KEYS))", "12")),
]
DODGED = [
    (edit("ENOUGH_BLOCKS = 4096", "ENOUGH_BLOCKS = 1"), "over-budget", "a block of its own"),
    (edit(*ALL_IN_ONE), "wrong-result", "part_out"),
    (edit(*STRIDED), "over-budget", "neighbouring lanes"),
]
WRONG = [
    (edit("dot * scale", "dot"), "scale-forgotten"),
    (edit("acc[i] / row_sum", "acc[i]"), "not-normalised"),
    (edit("row_max + math.log(row_sum)", "math.log(row_sum)"), "maximum-not-added"),
    (edit("math.log(row_sum)", "row_sum"), "sum-not-logged"),
    (edit("range(start, end)", "range(end)"), "part-not-offset"),
    (edit("(n_k + parts - 1) // parts", "n_k // parts"), "tail-dropped"),
    (edit("head // (heads // kv_heads)", "head % kv_heads"), "wrong-kv-head"),
    (edit("position + 1 + n_k - n_q if causal else n_k", "n_k"), "mask-missing"),
    (edit("position + 1 + n_k - n_q", "position + 1"), "mask-not-shifted"),
    (edit("position + 1 + n_k - n_q", "position + n_k - n_q"), "mask-off-by-one"),
    (edit(" if start < end else float32(0)", ""), "wrong-result", "0 / 0"),
]
