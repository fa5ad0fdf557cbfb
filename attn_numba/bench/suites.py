"""What `attn bench --suite` knows: each suite's problems and kernels, and how it is run and shown."""

from typing import NamedTuple

from attn_numba.bench.results import CLIMB, CPU_REFERENCE, Point, Run

PEERS = ("torch-unfused", "sdpa-math", "sdpa-efficient", "sdpa-flash", "sdpa-cudnn")
RIVALS = {"v7": "sdpa-flash", "v8": "sdpa-cudnn"}  # the library kernel that each top rung sets out to beat


class Suite(NamedTuple):
    """The last three name functions of the layers above, which are imported only when they are needed."""

    name: str
    points: tuple[Point, ...]
    versions: tuple[str, ...]
    peers: tuple[str, ...] = tuple(RIVALS.values())
    takes_files: bool = True  # as --kernel gives them
    study: str = "times"  # in bench.studies: how it is run
    report: str = "point_by_point"  # in bench.tables.reports
    chart: str = "ladder"  # in viz._charts.by_suite


_ALL = (
    Suite(
        "ladder",
        (Point((1, 12, 4096, 64)), Point((4, 16, 4096, 64)), Point((4, 16, 4096, 128))),
        ("unfused", *CLIMB),
        PEERS,
    ),
    # Every point has 16,384 tokens of 2,048 features, as in the FlashAttention papers.
    Suite(
        "peers",
        tuple(
            Point((16_384 // length, 2048 // dim, length, dim), causal)
            for dim in (64, 128)
            for causal in (False, True)
            for length in (1024, 2048, 4096, 8192, 16_384)
        ),
        tuple(RIVALS),
        report="against_rivals",
        chart="against_rivals",
    ),
    Suite(
        "edges",
        (
            *map(Point, [(16, 96, 4096, 128), (1, 12, 8192, 32), (4, 8, 4096, 256)]),
            Point((4, 32, 4096, 64), dtype="bfloat16"),
            *(Point((4, 16, 4096, 128), causal, "bfloat16") for causal in (False, True)),
        ),
        ("v7", "v8", "v8-cooperative", "v8-ping-pong"),
    ),
    Suite(
        "tricks",
        (
            Point((1, 12, 4096, 64), causal=True),
            Point((2, 32, 8192, 64)),
            Point((16, 16, 1024, 128), causal=True),
            *(Point((2, 16, 8192, 128), causal) for causal in (True, False)),
        ),
        tuple(RIVALS),
        peers=(),
        takes_files=False,
        study="with_ablations",
        report="ablations",
    ),
    Suite(
        "sweep",
        (
            *(Point((1, 12, length, dim)) for dim in (32, 64, 128) for length in (512, 1024, 2048, 4096, 8192)),
            *(Point((batch, 12, 8192, 64)) for batch in (2, 4, 8)),
        ),
        ("v6", "v7", "v8"),
        report="sweep",
        chart="sweep",
    ),
    Suite(
        "gflops",
        (Point((1, 1, 2048, 512), dtype="float32"),),
        ("unfused", "fused4x4", "v0", "v1"),
        (CPU_REFERENCE,),
        report="gflops",
    ),
    Suite("hopper", (Point((16, 96, 4096, 128)), Point((16, 96, 4096, 128), True)), ("v8-cooperative", "v8-ping-pong")),
    Suite(
        "memory",
        tuple(Point((1, 12, 1024 << doublings, 64)) for doublings in range(7)),
        ("unfused", "fused4x4", "v6", "v8"),
        ("torch-unfused",),
        study="peak_memory",
        report="memory",
        chart="memory",
    ),
    # A fused kernel does length / 2 operations a byte, so these lie before the roof's corner, at it, and past it.
    Suite(
        "roofline",
        (Point((64, 16, 128, 64)), Point((8, 16, 512, 64)), Point((1, 16, 2048, 64))),
        ("unfused", "fused4x4", *CLIMB),
        peers=(),
        study="with_ceilings",
        report="roofline",
        chart="roofline",
    ),
    # Each mistake has its own kernel and problem.
    Suite("mistakes", (), (), (), takes_files=False, study="timing_mistakes", report="mistakes", chart="mistakes"),
)
SUITES = {suite.name: suite for suite in _ALL}


def suite_of(run: Run) -> Suite:
    """A saved run may be of a suite that this release does not know."""
    return SUITES.get(run.suite, SUITES["ladder"])
