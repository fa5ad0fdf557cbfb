"""count_waves: does the launch fill the card?

A card has `multiprocessors` multiprocessors, each with room for `blocks_each` of a kernel's blocks at once. A wave is
as many blocks as fill all those places. For a launch of `blocks` blocks, return two numbers:

1. its waves, as a profiler shows them: 0.5 if it fills half the places, and 2.5 if it fills them two and a half times;
2. the share of the places that are in use, on average, from start to end. Suppose that all blocks take the same time,
   so that a last wave lasts as long as a full one, however few blocks it has.

This is plain Python, with no kernel.

About 2 lines. Check it with: attn check count_waves
"""

import math


def count_waves(blocks, blocks_each, multiprocessors):
    """Returns (waves, share in use)."""
    # BEGIN SOLUTION: compare the blocks with the places, and the work with the time that it takes
    waves = blocks / (blocks_each * multiprocessors)
    return waves, waves / math.ceil(waves)  # one block more than a wave takes twice the time
    # END SOLUTION
