"""audit_claim: can this result be true?

Someone reports that unmasked attention of `shape`, (batch, heads, length, dim), took `ms` milliseconds, at `tflops`
TFLOP/s, on a card whose peak is `peak_tflops`. Return the first of these words that applies:

    "inconsistent"    the rate that follows from the shape and the time is more than 5% away from the one reported
    "impossible"      the rate that follows from them is above the card's peak
    "plausible"       neither, which is not to say that it is true

This is plain Python, with no kernel.

About 5 lines. Check it with: attn check audit_claim
"""


def audit_claim(shape, ms, tflops, peak_tflops):
    """Returns one of the three words."""
    batch, heads, length, dim = shape
    # TODO: work out the rate for yourself, and hold it against the claim and against the peak
