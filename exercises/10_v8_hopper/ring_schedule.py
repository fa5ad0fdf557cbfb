"""ring_schedule: who waits for what.

Tiles 0, 1, 2, ... go in turn through a ring of `stages` stages. Each stage has two mbarriers, which begin in phase 0
and end one phase on each lap of the ring: `full` when the producer has filled the stage, and `free` when the consumers
are done with it. For tile number `tile`, return three integers:

1. its stage;
2. the parity for which the producer waits on that stage's `free`, before it fills it;
3. the parity for which the consumers wait on its `full`, before they read it.

A wait lasts as long as the barrier's current phase has the parity that it names. This is plain Python, with no kernel.

About 2 lines. Check it with: attn check ring_schedule
"""


def ring_schedule(tile, stages):
    """Returns (stage, the producer's parity, the consumers' parity)."""
    # TODO: find the tile's lap and stage, and the phase that each side needs to have ended
