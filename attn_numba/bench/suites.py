"""The sets of problems and kernels that `attn bench --suite` knows."""

from typing import NamedTuple

from attn_numba.bench.results import CLIMB, CPU_REFERENCE, Point

PEERS = ("torch-unfused", "sdpa-math", "sdpa-efficient", "sdpa-flash", "sdpa-cudnn")
RIVALS = {"v7": "sdpa-flash", "v8": "sdpa-cudnn"}  # the library kernel that each top rung sets out to beat


class Suite(NamedTuple):
    points: tuple[Point, ...]
    versions: tuple[str, ...]
    peers: tuple[str, ...]
    tricks: bool = False  # whether each version also runs with its tricks taken out, one at a time


SUITES = {
    "ladder": Suite(
        (Point((1, 12, 4096, 64)), Point((4, 16, 4096, 64)), Point((4, 16, 4096, 128))), ("unfused", *CLIMB), PEERS
    ),
    # Every point has 16,384 tokens of 2,048 features, as in the FlashAttention papers.
    "peers": Suite(
        tuple(
            Point((16_384 // length, 2048 // dim, length, dim), causal)
            for dim in (64, 128)
            for causal in (False, True)
            for length in (1024, 2048, 4096, 8192, 16_384)
        ),
        tuple(RIVALS),
        tuple(RIVALS.values()),
    ),
    "edges": Suite(
        (
            Point((16, 96, 4096, 128)),
            Point((1, 12, 8192, 32)),
            Point((4, 8, 4096, 256)),
            Point((4, 32, 4096, 64), dtype="bfloat16"),
            Point((4, 16, 4096, 128), dtype="bfloat16"),
            Point((4, 16, 4096, 128), causal=True, dtype="bfloat16"),
        ),
        ("v7", "v8", "v8-cooperative", "v8-ping-pong"),
        tuple(RIVALS.values()),
    ),
    "tricks": Suite(
        (
            Point((1, 12, 4096, 64), causal=True),
            Point((2, 32, 8192, 64)),
            Point((16, 16, 1024, 128), causal=True),
            Point((2, 16, 8192, 128), causal=True),
            Point((2, 16, 8192, 128)),
        ),
        tuple(RIVALS),
        (),
        tricks=True,
    ),
    "sweep": Suite(
        (
            *(Point((1, 12, length, dim)) for dim in (32, 64, 128) for length in (512, 1024, 2048, 4096, 8192)),
            *(Point((batch, 12, 8192, 64)) for batch in (2, 4, 8)),
        ),
        ("v6", "v7", "v8"),
        tuple(RIVALS.values()),
    ),
    "gflops": Suite(
        (Point((1, 1, 2048, 512), dtype="float32"),), ("unfused", "fused4x4", "v0", "v1"), (CPU_REFERENCE,)
    ),
    "hopper": Suite(
        tuple(Point((16, 96, 4096, 128), causal) for causal in (False, True)),
        ("v8-cooperative", "v8-ping-pong"),
        tuple(RIVALS.values()),
    ),
    "memory": Suite(
        tuple(Point((1, 12, 1024 << doublings, 64)) for doublings in range(7)),
        ("unfused", "fused4x4", "v6", "v8"),
        ("torch-unfused",),
    ),
    # A fused kernel does length / 2 operations a byte, so these lie before the roof's corner, at it, and past it.
    "roofline": Suite(
        (Point((64, 16, 128, 64)), Point((8, 16, 512, 64)), Point((1, 16, 2048, 64))),
        ("unfused", "fused4x4", *CLIMB),
        (),
    ),
    "mistakes": Suite((), (), ()),  # each mistake has its own kernel and problem
}
