from tests.course.rewriting import edit

WRONG = [
    (edit("if i < out.size:", "if True:"), "out-of-bounds"),
    (edit("(out.size + THREADS - 1) // THREADS", "max(1, out.size // THREADS)"), "output-partly-written"),
    (edit("cuda.blockIdx.x * cuda.blockDim.x + ", ""), "output-partly-written"),
    (edit("= scale * x[i]", "= x[i]"), "scale-forgotten"),
    (edit("out[i] = scale * x[i] + y[i]\n", "y[i] += scale * x[i]; out[i] = y[i]\n"), "input-changed"),
]
