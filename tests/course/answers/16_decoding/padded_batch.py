from tests.course.rewriting import edit, edits, parts

EVERY_SLOT = "range(start, end)", "range(k.shape[2])"

HONEST = [
    parts(
        "kv_head = head * kv_heads // heads",
        None,
        "out[batch, head, lane] = acc / max(row_sum, float32(1))",
        edits=[("range(start, end)", "range(end - 1, start - 1, -1)")],
    )
]
DODGED = [  # the NaN is kept out, but a hidden key still sets the maximum
    (
        edits(
            EVERY_SLOT,
            ("weight * v[batch, kv_head, slot, lane]", "(weight * v[batch, kv_head, slot, lane] if weight else 0)"),
        ),
        "hidden-maximum",
    )
]
WRONG = [(edit("range(start, end)", "range(start, end - 1)"), "wrong-result")]
BUGS = ("hidden-nan", "groups-interleaved", "hidden-nan", "empty-sequence-nan")
