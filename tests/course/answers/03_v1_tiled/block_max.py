from tests.course.rewriting import edit

WRONG = [
    (edit("        cuda.syncthreads()  # the next", "            cuda.syncthreads()  #"), "divergent-barrier"),
    (edit("float32(-math.inf)", "float32(-1e9)"), "padded-with-zero"),
]
BUGS = ("race", "padded-with-zero", "race")
