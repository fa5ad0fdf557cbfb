from tests.course.rewriting import edit

WRONG = [
    (edit("range(v.shape[0])", "range(v.shape[1])"), "tail-dropped"),
]
BUGS = ("transposed", "transposed")
