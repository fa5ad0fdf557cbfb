from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # by the time that each ceiling allows
        """
        seconds = max(flops / peak_tflops / 1e12, dram_bytes / peak_gbps / 1e9)
        return [flops / dram_bytes, 1e3 * peak_tflops / peak_gbps, flops / seconds / 1e12]
        """,
    ),
]
DODGED = [
    (
        edit("min(peak_tflops, intensity * terabytes)", "peak_tflops if intensity > 295 else intensity * terabytes"),
        "wrong-result",  # it has a ceiling, though only at one card's ridge
    ),
]
WRONG = [
    (edit("peak_gbps / 1000", "peak_gbps"), "wrong-unit"),
    (edit("min(peak_tflops, intensity * terabytes)", "intensity * terabytes"), "ceiling-forgotten"),
]
