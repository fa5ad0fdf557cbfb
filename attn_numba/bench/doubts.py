"""Sanity checks: reasons not to believe a figure, which the benchmark raises against itself."""

from typing import Any

WIDE_SPREAD = 0.1
MASK_ARRAY = "PyTorch gives it this mask as an array, which slows it"


def raised(ms: float, spread: float | None, tflops: float, gbps: float, machine: dict[str, Any]) -> list[str]:
    doubts = []
    for rate, unit, peak in ((tflops, "TFLOP/s", machine.get("peak_tflops")), (gbps, "GB/s", machine.get("peak_gbps"))):
        if peak and rate > peak:
            doubts.append(f"{rate:,.0f} {unit} is above this card's peak of {peak:,.0f}")
    if spread and spread > WIDE_SPREAD:
        doubts.append(f"the times are spread over {spread:.0%} of their median")
    if (launch_ms := machine.get("launch_ms")) and ms < 2 * launch_ms:
        doubts.append(f"this is mostly launch cost: an empty kernel takes {launch_ms:.4f} ms")
    return doubts
