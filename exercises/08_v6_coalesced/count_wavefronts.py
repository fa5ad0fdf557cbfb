"""count_wavefronts: what one access to shared memory costs.

The lanes of a warp read from a float32 array in shared memory together: lane l takes element `words[l]`. Element 0 is
in bank 0. Return the number of wavefronts that the read takes, which is 1 if there is no bank conflict.

`words` is a list of up to 32 integers, in any order, and may hold one more than once. This is plain Python, with no
kernel.

About 4 lines. Check it with: attn check count_wavefronts
"""

BANKS = 32


def count_wavefronts(words):
    """How many passes the banks need to serve every lane."""
    # TODO: find how many words each bank has to supply
