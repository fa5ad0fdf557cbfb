from tests.course.rewriting import edit, parts

EVEN_PARTS = """
start, end = part * length // PARTS, (part + 1) * length // PARTS
part_lse[row, part] = lse_of(scores[row], start, end)
"""

HONEST = [parts(None, EVEN_PARTS)]
DODGED = [(edit("PARTS = 8", "PARTS = 1"), "over-budget")]
WRONG = [
    (edit("part_lse[row, part] = -math.inf", "part_lse[row, part] = 0"), "wrong-result"),
    (edit("min(start + keys_per_part, length)", "start + keys_per_part"), "wrong-result"),
]
BUGS = ("tail-dropped", "tail-dropped", "uninitialised-read")
