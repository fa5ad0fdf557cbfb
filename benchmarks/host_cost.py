"""What a call of `attention()` costs the host: `python -m benchmarks.host_cost`, with a GPU and PyTorch.

Run it twice. The first call's time includes compiling only if the cache on disk is empty.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import torch

from attn_numba import attention

CALLS = 200  # few enough that the queue of launches never fills
BURSTS = 9

Inputs = Iterator[tuple[torch.Tensor, ...]]


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.float16)


def microseconds(call: Callable[..., Any], inputs: Inputs, calls: int = CALLS, bursts: int = BURSTS) -> float:
    """The median over some bursts of calls. The inputs of a burst are made before its clock starts."""
    times = []
    for _ in range(bursts):
        burst = list(islice(inputs, calls))
        torch.cuda.synchronize()
        start = time.perf_counter()
        for q, k, v in burst:
            call(q, k, v)
        times.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(times)


def growing(concatenated: bool, first: int) -> Inputs:
    """One new token's q, and a KV cache that has a key more each time: new tensors, or slices of long ones."""
    q, longest = random(1, 16, 1, 128), first + CALLS * BURSTS
    k, v = random(1, 4, longest, 128), random(1, 4, longest, 128)
    for n in range(first, longest):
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
    print(f"a warm call: {microseconds(attention, inputs):.1f} µs")
    print(f"PyTorch's SDPA: {microseconds(sdpa, inputs):.1f} µs")

    starts, ends = torch.tensor([[3], [2**20]], device="cuda", dtype=torch.int32)
    with_ranges, grouped_sdpa = partial(attention, kv_starts=starts, kv_ends=ends), partial(sdpa, enable_gqa=True)
    print("decoding, as the cache grows by a key each call:")
    for kind, concatenated, first in (("slices of one cache", False, 128), ("results of torch.cat", True, 256)):
        plain, ranged = (microseconds(call, growing(concatenated, first)) for call in (attention, with_ranges))
        # SDPA may plan anew for each length, which takes milliseconds. So it gets fewer calls, and no length twice.
        theirs = microseconds(grouped_sdpa, growing(concatenated, first), calls=5, bursts=3)
        print(f"  {kind}: {plain:.1f} µs, and {ranged:.1f} with kv_starts and kv_ends; PyTorch's SDPA: {theirs:.1f} µs")


if __name__ == "__main__":
    main()
