"""The sets of problems and kernels that `attn bench --suite` knows."""

from typing import NamedTuple

from attn_numba.bench.results import CLIMB, Point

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
}
