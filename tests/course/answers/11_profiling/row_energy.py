from tests.course.rewriting import parts

BY_ATOMICS = """
    if step == 0 and lane == 0:
        out[row] = 0
    cuda.syncwarp()
    cuda.atomic.add(out, row, value * value)
"""

HONEST = [
    parts(  # two neighbours a lane
        "d = step // 2 * 2 * WARP + 2 * lane + step % 2 if steps % 2 == 0 else step * WARP + lane",
        None,
    ),
]
DODGED = [(parts(None, BY_ATOMICS), "over-budget", "atomics")]
BUGS = ("over-budget", "over-budget", "over-budget")
