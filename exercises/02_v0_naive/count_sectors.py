"""count_sectors: what one load costs.

The lanes of a warp load from one array together: lane l takes element `indices[l]`. An element is `itemsize` bytes (2,
4 or 8), and the array begins at the start of a sector. Return the number of different sectors that the load touches.

`indices` is a list of up to 32 integers, in any order. This is plain Python, with no kernel.

About 2 lines. Check it with: attn check count_sectors
"""

SECTOR = 32  # bytes


def count_sectors(indices, itemsize):
    """How many sectors the warp pays for."""
    # TODO: find the sector of each lane, and count the different ones
