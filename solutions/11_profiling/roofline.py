"""roofline: the best that a kernel could do.

A kernel does `flops` floating-point operations, and moves `dram_bytes` bytes to and from global memory. The card can do
`peak_tflops` TFLOP/s (1e12 a second) and move `peak_gbps` GB/s (1e9 bytes a second), both at once. Return:

1. the kernel's arithmetic intensity, in operations for each byte;
2. the card's ridge: the intensity at which the two ceilings meet. Below it, memory is the limit;
3. the highest rate that this kernel could reach on this card, in TFLOP/s.

This is plain Python, with no kernel.

About 4 lines. Check it with: attn check roofline
"""


def roofline(flops, dram_bytes, peak_tflops, peak_gbps):
    """Returns (intensity, ridge, TFLOP/s)."""
    # BEGIN SOLUTION: bring the two ceilings to the same unit, and take the lower
    intensity = flops / dram_bytes
    terabytes = peak_gbps / 1000  # a second, to go with TFLOP/s
    ridge = peak_tflops / terabytes
    return intensity, ridge, min(peak_tflops, intensity * terabytes)  # memory feeds only so many operations a second
    # END SOLUTION
