from tests.course.rewriting import edit, parts

HONEST = [parts("if i + 1 < x.size:", "blocks = x.size // THREADS + 1")]
DODGED = [
    (parts("for i in range(i, out.size, THREADS):", "blocks = 1"), "over-budget", "One block"),
    (parts(None, "blocks = 1", edits=[("THREADS = 128", "THREADS = 1024")]), "output-partly-written", "1,024 threads"),
]
WRONG = [
    (edit("x[i + 1] - x[i]", "x[i] - x[i + 1]"), "sign-flipped"),
]
BUGS = ("output-partly-written", "out-of-bounds", "output-partly-written")
