from tests.course.rewriting import edit

WRONG = [
    (edit("dot * float32(scale)", "dot"), "scale-forgotten"),
    (edit("start + j > row", "start + j > row + 1"), "mask-off-by-one"),
    (edit("cuda.syncthreads()  # everyone", "#"), "race"),
]
