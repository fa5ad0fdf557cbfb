from tests.course.rewriting import edit

WRONG = [
    (edit("(blocks_each * multiprocessors)", "multiprocessors"), "one-block-each"),
    (edit("waves / math.ceil(waves)", "waves % 1 or 1"), "last-wave-only"),
]
