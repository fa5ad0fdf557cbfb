from tests.course.rewriting import edit

TAKE = "            out[row, tx] = box[CONSUMERS - 1 - tx]\n"
SAY_FREE = "            ptx.mbarrier_arrive(free)"

WRONG = [
    (edit("(full, row % 2)", "(full, 0)"), "deadlock"),
    (edit(TAKE + SAY_FREE, f"{SAY_FREE}\n{TAKE}"), "race"),
]
BUGS = ("deadlock", "deadlock", "deadlock")
