"""The optimisations of v7 and v8 that a build can go without, so that the benchmark can measure what each is worth.

They are fixed when a kernel is compiled, so a test of one costs the kernel nothing.
"""

from typing import NamedTuple


class Options(NamedTuple):
    conditional_rescaling: bool = True  # the maximum may lag, and the accumulator is rescaled only when it moves
    mask_edges_only: bool = True  # tiles whose keys every row sees skip the mask
    balanced_order: bool = True  # the shortest work tiles come last

    # v7
    pipelining: bool = True  # a tile is copied while another is multiplied
    padding: bool = True  # of the rows in shared memory, against bank conflicts
    most_m_tiles: int = 2  # per warp

    # v8
    ping_pong: bool = True  # the consumers take turns at the tensor cores; otherwise each goes when it is ready
    most_consumers: int = 3
    most_stages: int = 3
    most_q_stages: int = 2
    persistent: bool = True  # a block stays for work tile after work tile
    back_and_forth: bool = True  # work tiles are dealt to the blocks in alternating directions
    early_maximum: bool = True  # the maximum is found while P V is still running
    move_registers: bool = True  # from the producer to the consumers


FASTEST = Options()
