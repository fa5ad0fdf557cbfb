from tests.course.rewriting import edit

WRONG = [
    (edit("abs(rate - tflops)", "rate - tflops"), "wrong-result"),
    (edit("abs(rate - tflops)", "tflops - rate"), "wrong-result"),
    (edit("rate > peak_tflops", "rate > 989"), "wrong-result"),
]
