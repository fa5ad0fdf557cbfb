from tests.course.rewriting import edit, parts

FLUSH_MS = """
def flush_ms(gpu):
    start = gpu.clock()
    gpu.flush_cache()
    gpu.synchronize()
    return gpu.clock() - start
"""
FLUSH_SUBTRACTED = [
    ("start = gpu.clock()", "start = gpu.clock(); gpu.flush_cache()"),
    ("REPEATS = 15", "REPEATS = 15" + FLUSH_MS),
]

HONEST = [
    parts("pass", None, None, "return statistics.median(times[1:])"),  # the first launch is timed, and thrown away
    parts("pass", None, None, "return sorted(times[3:])[6]"),
    parts(
        "gpu.clock(); gpu.launch(); gpu.launch(); gpu.clock()",
        None,
        None,
        "return statistics.mean(sorted(times)[4:-4])",
    ),
    parts(None, "gpu.synchronize()", None, "return statistics.median(times) - flush_ms(gpu)", edits=FLUSH_SUBTRACTED),
]
DODGED = [
    (parts("pass", None, None, "return min(times)"), "wrong-result", "first launch has a say"),
    (parts(None, "gpu.synchronize()", None, "return statistics.median(times) / 0.6"), "wrong-result", "in the cache"),
    (parts(None, None, None, "return times[0]"), "wrong-result", "disturbed"),
    (parts(None, None, None, "return gpu.kernel_ms"), "wrong-result", "the function returned"),
]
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
    (edit("REPEATS = 15", "REPEATS = 1"), "wrong-result", "Time several launches"),
]
BUGS = ("wrong-result",) * 5
