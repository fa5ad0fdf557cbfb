from tests.course.rewriting import edit, edits

HONEST = [edits(("(16, 8, 4, 2, 1)", "(1, 2, 4, 8, 16)"), ("lane == 0", "lane == 31"))]
DODGED = [(edit("range(lane, logits.shape[1], 32)", "range(logits.shape[1])"), "over-budget")]
WRONG = [
    (
        edits(("logit > best", "logit >= best"), ("other_token < best_token", "other_token > best_token")),
        "last-of-a-tie",
    ),
    (edit(" or (other == best and other_token < best_token)", ""), "wrong-result"),
    (edit("float32(-math.inf)", "float32(0)"), "maximum-starts-at-zero"),
]
