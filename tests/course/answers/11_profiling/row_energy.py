from tests.course.rewriting import parts

HONEST = [
    parts(  # two neighbours a lane
        "d = step // 2 * 2 * WARP + 2 * lane + step % 2 if steps % 2 == 0 else step * WARP + lane",
        None,
    ),
]
BUGS = ("over-budget", "over-budget", "over-budget")
