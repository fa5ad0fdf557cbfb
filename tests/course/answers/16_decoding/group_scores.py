from tests.course.rewriting import edit, edits

QUERY = "q[kv_head * group + member, lane + 32 * i]"

HONEST = [edit("lane == 0", "lane == member")]
DODGED = [
    (edit("* key[i]", "* float32(k[kv_head, j, lane + 32 * i])"), "over-budget"),
    (edit("dot += queries[member, i]", f"dot += float32({QUERY})"), "over-budget"),
]
WRONG = [
    (
        edits(
            ("q[kv_head * group + member", "q[member * len(k) + kv_head"),
            ("out[kv_head * group + member", "out[member * len(k) + kv_head"),
        ),
        "groups-interleaved",
    ),
    (edit("min(first + KEYS, k.shape[1])", "first + KEYS"), "out-of-bounds"),
]
