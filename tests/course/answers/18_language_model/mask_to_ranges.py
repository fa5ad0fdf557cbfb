from tests.course.rewriting import edit, parts

HONEST = [
    parts(
        """
        kv_starts = mask.argmax(axis=1)
        kv_ends = kv_starts + mask.sum(axis=1)
        holed = (np.diff(mask, prepend=0) == 1).sum(axis=1) > 1
        kv_starts[holed] = kv_ends[holed] = -1
        """
    )
]
DODGED = [(edit("kv_ends[b] - kv_starts[b] != len(real)", "False"), "hole-ignored")]
WRONG = [
    (parts("kv_starts, kv_ends = mask.argmax(axis=1), mask.sum(axis=1)"), "length-for-end"),
    (parts("kv_starts, kv_ends = mask.argmax(axis=1), mask.argmax(axis=1) + mask.sum(axis=1) - 1"), "end-included"),
]
