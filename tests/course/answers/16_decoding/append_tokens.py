from tests.course.rewriting import edit, parts

HONEST = [
    parts(
        """
        free = cache[batch, head, kv_ends[batch] :]
        if token < len(free):
            free[token, column] = new[batch, head, token, column]
        """
    )
]
DODGED = [  # as a growing cache does
    (
        parts(
            """
            if token == 0:
                for slot in range(min(kv_ends[batch] + new.shape[2], cache.shape[2])):
                    i = slot - kv_ends[batch]
                    kept = cache[batch, head, slot, column] if i < 0 else new[batch, head, i, column]
                    cache[batch, head, slot, column] = kept
            """
        ),
        "over-budget",
    )
]
WRONG = [
    (edit("kv_ends[batch] + token", "kv_ends[batch] + token - 1"), "last-key-overwritten"),
    (edit("kv_ends[batch] + token", "kv_ends[0] + token"), "one-end-for-all"),
    (edit("slot < cache.shape[2]", "True"), "out-of-bounds"),
]
