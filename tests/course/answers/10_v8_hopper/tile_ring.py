from tests.course.rewriting import edit

USE_STAGE = "        for j in range(min(TILE, length - t * TILE)):\n            total += abs(ring[stage, j] - point)\n"
HAND_BACK = "        ptx.mbarrier_arrive(barrier(empty, stage))"
SAY_FULL = "        ptx.mbarrier_arrive(barrier(full"

WRONG = [
    (edit("ptx.mbarrier_wait(barrier(empty, stage), (lap + 1) % 2)", ""), "deadlock"),
    (edit("(lap + 1) % 2", "lap % 2"), "deadlock"),
    (edit("barrier(full, stage), lap % 2", "barrier(full, stage), 0"), "deadlock"),
    (edit(USE_STAGE + HAND_BACK, f"{HAND_BACK}\n{USE_STAGE}"), "race"),
    (edit(SAY_FULL, "    " + SAY_FULL), "deadlock"),
    (edit("ring[stage, lane] = ", "for _ in range(3): ring[stage, lane] = "), "over-budget", "sectors"),
]
