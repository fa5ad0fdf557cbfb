from tests.course.rewriting import edit, parts

HONEST = [
    parts(
        """
        places = blocks_each * multiprocessors
        return [blocks / places, blocks / (places * len(range(0, blocks, places)))]
        """,
    ),
]
DODGED = [(edit("waves / math.ceil(waves)", "min(waves, 1)"), "wrong-result")]
WRONG = [
    (edit("(blocks_each * multiprocessors)", "multiprocessors"), "one-block-each"),
    (edit("waves / math.ceil(waves)", "waves % 1 or 1"), "last-wave-only"),
]
