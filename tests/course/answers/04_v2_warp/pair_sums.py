from tests.course.rewriting import edit

ADD_SECOND = "second += ptx.half2_high(pair)"
ROUND_BOTH = "; both = ptx.half2_pack(first, second); first, second = ptx.half2_low(both), ptx.half2_high(both)"

WRONG = [
    (edit(ADD_SECOND, ADD_SECOND + ROUND_BOTH), "float16-sum"),
]
BUGS = ("halves-swapped", "halves-swapped")
