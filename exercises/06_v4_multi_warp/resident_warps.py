"""resident_warps: work out a kernel's occupancy.

A kernel's blocks have `warps` warps each. A block needs `shared_bytes` of shared memory, and each of its threads needs
`registers` registers. Return how many warps one multiprocessor of an H100 holds at once.

It takes in whole blocks, until one more would pass any of the four limits below. (A real card also rounds each need up
a little. Leave that out.) This is plain Python, with no kernel.

About 7 lines. Check it with: attn check resident_warps
"""

WARP = 32

MAX_BLOCKS = 32
MAX_WARPS = 64
REGISTERS = 65_536
SHARED_BYTES = 228 * 1024
RESERVED = 1024  # bytes of that shared memory which CUDA takes for each block, on top of the block's own


def resident_warps(warps, shared_bytes, registers):
    """Occupancy is this number divided by MAX_WARPS."""
    # TODO: find how many blocks each limit allows, and return the warps of the fewest
