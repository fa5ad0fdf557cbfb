from tests.course.rewriting import edit

WRONG = [
    (edit("gpu.launch()  # a warm-up", "#"), "wrong-result", "includes compiling"),
    (edit("gpu.flush_cache()  #", "#"), "wrong-result", "inputs in the cache"),
    (edit("gpu.synchronize()  # the flush", "#"), "wrong-result", "started while the GPU was still busy"),
    (edit("gpu.synchronize()  # a launch", "#"), "wrong-result", "stopped while the GPU was still at work"),
    (
        edit("start = gpu.clock()", "start = gpu.clock(); gpu.flush_cache()"),
        "wrong-result",
        "Emptying the cache is being timed",
    ),
    (edit("statistics.median", "statistics.mean"), "wrong-result", "disturbed launches"),
    (edit("REPEATS = 15", "REPEATS = 1"), "wrong-result", "at least 5 launches"),
]
BUGS = ("wrong-result",) * 5
