from tests.course.rewriting import edit

WRONG = [
    (edit("+ key, n_k);", "+ key, TILE);"), "wrong-stride"),
]
BUGS = ("transposed", "transposed", "sum-cleared")
