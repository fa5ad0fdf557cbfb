from tests.course.rewriting import edit, parts

ONE_THREAD = """
    if cuda.grid(1) == 0:
        for i in range(out.size):
            out[i] = scale * x[i] + y[i]
"""
ONE_BLOCK = """
    for i in range(cuda.threadIdx.x, out.size, THREADS):
        out[i] = scale * x[i] + y[i]
"""

HONEST = [
    parts(  # a grid-stride loop, on two blocks at most
        """
        for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
            out[i] = y[i] + x[i] * scale
        """,
        "blocks = min(2, out.size // THREADS + 1)",
    ),
    parts("i = min(cuda.grid(1), out.size - 1); out[i] = scale * x[i] + y[i]", None),  # spare threads repeat the last
]
DODGED = [
    (parts(ONE_THREAD, None), "over-budget", "threads that store a result is 1,"),
    (parts(ONE_BLOCK, "blocks = 1"), "over-budget", "One block runs on a single multiprocessor"),
    (edit("[blocks, THREADS]", "[1, out.size]"), "launch-limit"),
    (parts("i = cuda.blockIdx.x; out[i] = scale * x[i] + y[i]", "blocks = out.size"), "over-budget", "same element"),
]
WRONG = [
    (edit("if i < out.size:", "if True:"), "out-of-bounds"),
    (edit("(out.size + THREADS - 1) // THREADS", "max(1, out.size // THREADS)"), "output-partly-written"),
    (edit("cuda.blockIdx.x * cuda.blockDim.x + ", ""), "output-partly-written"),
    (edit("= scale * x[i]", "= x[i]"), "scale-forgotten"),
    (edit("out[i] = scale * x[i] + y[i]\n", "y[i] += scale * x[i]; out[i] = y[i]\n"), "input-changed"),
]
