from tests.course.rewriting import edit, parts

HONEST = [
    parts(  # take blocks in until one more would not fit
        """
        n = 1
        while n <= MAX_BLOCKS and n * warps <= MAX_WARPS and n * warps * WARP * registers <= REGISTERS:
            if n * (shared_bytes + RESERVED) > SHARED_BYTES:
                break
            n += 1
        return (n - 1) * warps
        """,
    ),
]
DODGED = [(edit("REGISTERS // (warps * WARP * registers)", "REGISTERS / (warps * WARP * registers)"), "wrong-result")]
WRONG = [
    (edit("shared_bytes + RESERVED", "max(1, shared_bytes)"), "reserve-forgotten"),
    (edit("blocks * warps", "blocks"), "blocks-for-warps"),
    (edit("MAX_BLOCKS,  #", "#"), "limit-forgotten"),
    (edit("MAX_WARPS // warps,", ""), "limit-forgotten"),
    (edit("REGISTERS // (warps * WARP * registers),", ""), "limit-forgotten"),
]
