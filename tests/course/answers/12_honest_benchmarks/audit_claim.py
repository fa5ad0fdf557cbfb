from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # in milliseconds, not in rates
        """
        tera = 4 * batch * heads * length * length * dim / 1e12
        if not 0.95 <= 1e3 * tera / tflops / ms <= 1.05:
            return "inconsistent"
        return ["plausible", "impossible"][ms < 1e3 * tera / peak_tflops]
        """,
    ),
]
DODGED = [
    (edit("rate > peak_tflops", "tflops > peak_tflops"), "wrong-result"),  # takes the claim on trust
    (edit("0.05 * tflops", "0.3 * tflops"), "wrong-result"),
]
WRONG = [
    (edit("abs(rate - tflops)", "rate - tflops"), "wrong-result"),
    (edit("abs(rate - tflops)", "tflops - rate"), "wrong-result"),
    (edit("rate > peak_tflops", "rate > 989"), "wrong-result"),
]
