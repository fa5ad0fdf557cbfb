from tests.course.rewriting import edit

WRONG = [
    (edit("shared_bytes + RESERVED", "max(1, shared_bytes)"), "reserve-forgotten"),
    (edit("blocks * warps", "blocks"), "blocks-for-warps"),
    (edit("MAX_BLOCKS,  #", "#"), "limit-forgotten"),
    (edit("MAX_WARPS // warps,", ""), "limit-forgotten"),
    (edit("REGISTERS // (warps * WARP * registers),", ""), "limit-forgotten"),
]
