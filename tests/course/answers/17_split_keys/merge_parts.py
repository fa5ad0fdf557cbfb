from tests.course.rewriting import edit, edits, parts

ONE_WALK = """
largest, weight_sum, acc = float32(-math.inf), float32(0), float32(0)
for part in range(parts):
    lse = part_lse[row, part]
    if lse > -math.inf:
        rescale, weight = math.exp(largest - max(largest, lse)), math.exp(lse - max(largest, lse))
        largest, weight_sum = max(largest, lse), weight_sum * rescale + weight
        acc = acc * rescale + weight * part_out[row, part, column]
out[row, column] = acc / weight_sum if weight_sum > 0 else float32(0)
"""
ALL_ROWS = """
@cuda.jit
def all_rows(part_out, part_lse, out):
    for row in range(len(out)):
        merge_row(part_out, part_lse, out, row)


def merge_parts("""
IN_ONE_BLOCK = [
    ("jit\ndef merge_kernel(part_out, part_lse, out)", "jit(device=True)\ndef merge_row(part_out, part_lse, out, row)"),
    ("row, column, parts = cuda.blockIdx.x, ", "column, parts = "),
    ("\ndef merge_parts(", ALL_ROWS),
    ("merge_kernel[rows, ", "all_rows[1, "),
]

HONEST = [parts(ONE_WALK)]
DODGED = [(edits(*IN_ONE_BLOCK), "over-budget")]
WRONG = [
    (edit("math.exp(part_lse[row, part] - largest)", "float32(1)"), "parts-averaged"),
    (edit("acc / weight_sum", "acc"), "not-normalised"),
    (edit(" - largest)", ")"), "maximum-not-subtracted"),
    (edit("largest = float32(-math.inf)", "largest = float32(0)"), "maximum-starts-at-zero"),
    (edit("if largest == -math.inf", "if parts == 0"), "empty-row-nan"),
    (
        parts(ONE_WALK, edits=[("lse > -math.inf", "parts > 0"), (" if weight_sum > 0 else float32(0)", "")]),
        "empty-part-nan",
    ),
]
