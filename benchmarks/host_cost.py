"""What a call of `attention()` costs the host: `python -m benchmarks.host_cost`, with a GPU and PyTorch.

Run it twice. The first call's time includes compiling only if the cache on disk is empty.
"""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any

import torch

from attn_numba import attention

CALLS = 100  # few enough that the queue of launches never fills
BURSTS = 40
FIRST_LENGTH = 128

Inputs = Iterator[tuple[torch.Tensor, ...]]


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.float16)


def burst(call: Callable[..., Any], inputs: Inputs, calls: int = CALLS) -> float:
    """Microseconds a call. The inputs are made before the clock starts."""
    ready = list(islice(inputs, calls))
    torch.cuda.synchronize()
    start = time.perf_counter()
    for q, k, v in ready:
        call(q, k, v)
    return (time.perf_counter() - start) / calls * 1e6


def report(name: str, times: Sequence[float]) -> None:
    low, median, high = statistics.quantiles(times, method="inclusive")
    print(f"{name}: {median:,.1f} µs (quartiles {low:,.1f} and {high:,.1f})")


def growing(concatenated: bool) -> Inputs:
    """One new token's q, and a KV cache that has a key more each time: new tensors, or slices of long ones."""
    q, longest = random(1, 16, 1, 128), FIRST_LENGTH + CALLS * BURSTS
    k, v = random(1, 4, longest, 128), random(1, 4, longest, 128)
    for n in range(FIRST_LENGTH, longest):
        if concatenated:
            yield q, *(torch.cat([x[:, :, :n], x[:, :, n : n + 1]], dim=2) for x in (k, v))
        else:
            yield q, k[:, :, : n + 1], v[:, :, : n + 1]


def main() -> None:
    sdpa = torch.nn.functional.scaled_dot_product_attention
    inputs = cycle([tuple(random(2, 4, 256, 64) for _ in "qkv") for _ in range(2)])  # every call has new addresses
    start = time.perf_counter()
    attention(*next(inputs))
    torch.cuda.synchronize()
    print(f"{torch.cuda.get_device_name()}: the first call took {time.perf_counter() - start:.2f} s")

    starts, ends = torch.tensor([[3], [2**20]], device="cuda", dtype=torch.int32)
    cases = {"a warm call": (attention, inputs), "PyTorch's SDPA": (sdpa, inputs)}
    for kind, concatenated in (("slices of one cache", False), ("results of torch.cat", True)):
        cases[f"decoding on {kind}"] = attention, growing(concatenated)
        cases[f"decoding on {kind}, padded"] = partial(attention, kv_starts=starts, kv_ends=ends), growing(concatenated)
    # The host's speed drifts, so the cases take turns.
    rounds = [[burst(*case) for case in cases.values()] for _ in range(BURSTS)]
    for name, times in zip(cases, zip(*rounds, strict=True), strict=True):
        report(name, times)

    # SDPA may plan anew for each length, which takes milliseconds. So it gets fewer calls.
    caches = growing(concatenated=False)
    report("decoding with PyTorch's SDPA", [burst(partial(sdpa, enable_gqa=True), caches, 3) for _ in range(5)])


if __name__ == "__main__":
    main()
