from tests.course.rewriting import edit

WRONG = [
    (edit("peak_gbps / 1000", "peak_gbps"), "wrong-unit"),
    (edit("min(peak_tflops, intensity * terabytes)", "intensity * terabytes"), "ceiling-forgotten"),
]
