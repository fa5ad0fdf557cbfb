"""What `attn bench --suite` knows: each suite's problems and kernels, and how it is run and shown."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from attn_numba.bench.answers import ClimbStep
from attn_numba.bench.results import CLIMB, CPU_REFERENCE, Point, Run, folded

PEERS = ("torch-unfused", "sdpa-math", "sdpa-efficient", "sdpa-flash", "sdpa-cudnn")
RIVALS = {"v7": "sdpa-flash", "v8": "sdpa-cudnn"}  # the library kernel that each top rung sets out to beat
PEER_NAMES = {"sdpa-flash": "FlashAttention-2", "sdpa-cudnn": "cuDNN"}
_BEYOND_THE_MODEL = {  # by study
    "memory": "it measures the memory that is allocated, and the time model gives only times",
    "timing_mistakes": "it measures the host's clock and the card's power limit, and the time model knows neither",
    "under_load": "it measures what the card's power limit does to its clock, which the time model does not know",
    "on_real_inputs": "it measures what the inputs' values do to the time and the error, and the time model reads none",
}


class Suite(NamedTuple):
    """`study`, `report` and `chart` name functions of the layers above, which are imported only when needed."""

    name: str
    points: Sequence[Point]
    versions: tuple[str, ...]
    peers: tuple[str, ...] = tuple(RIVALS.values())
    takes_files: bool = True  # as --kernel gives them
    study: str = "times"  # in bench.studies: how it is run
    report: str = "point_by_point"  # in bench.tables.reports
    chart: str = "ladder"  # in viz._charts.by_suite
    steps: tuple[ClimbStep, ...] = ()  # the course lies above, so whoever runs the climb fills these in
    model: str = ""  # whose Q, K and V are the inputs: its name or folder, or a file of them

    @property
    def backward(self) -> bool:
        """Whether its versions and files are backward passes."""
        return self.study == "backward_passes"

    @property
    def why_not_predicted(self) -> str | None:
        return _BEYOND_THE_MODEL.get(self.study)

    def takes_part(self, kernel: str, point: Point) -> bool:
        """Whether a kernel has a row at a point."""
        if any(point in (one, one.unpadded) for one in self.points if one.problem.ranged):
            if kernel.partition(" ")[0] in self.peers:  # they take no key ranges, so they need no unpadded twin either
                return False
            if kernel in RIVALS and "decode" in self.versions:
                return not point.is_decoding
        if kernel in map(folded, self.peers):  # FlashAttention-2 takes no mask array, which folded causal rows need
            is_masked = point.causal and point.shape[2] > 1
            can_fold = point.is_decoding and "grouped heads" in point.problem.features
            return can_fold and not (is_masked and kernel == folded("sdpa-flash"))
        return point.is_decoding or not (kernel == "decode" and self.name == "cliffs")


def _both_masks(shape: tuple[int, ...], dtype: str = "float16") -> list[Point]:
    return [Point(shape, causal, dtype) for causal in (False, True)]


def _decoding(batch: int, heads: int, kv_heads: int, n_q: int, n_k: int, dim: int, dtype: str = "float16") -> Point:
    return Point((batch, heads, n_q, dim), n_q > 1, dtype, n_k=n_k, kv_heads=kv_heads)  # one query sees every key


_LARGE = (16, 96, 4096, 128)
_LADDER = [Point((1, 12, 4096, 64)), Point((4, 16, 4096, 64)), Point((4, 16, 4096, 128))]
_PAPERS = [  # 16,384 tokens of 2,048 features, as in the FlashAttention papers
    Point((16_384 // length, 2048 // dim, length, dim), causal)
    for dim, causal, length in product((64, 128), (False, True), (1024, 2048, 4096, 8192, 16_384))
]
_EDGES = [Point(_LARGE), Point((1, 12, 8192, 32)), Point((4, 8, 4096, 256)), Point((4, 32, 4096, 64), dtype="bfloat16")]
_ABLATED = [Point((1, 12, 4096, 64), True), Point((2, 32, 8192, 64)), Point((16, 16, 1024, 128), True)]
_ABLATED += reversed(_both_masks((2, 16, 8192, 128)))
_SWEEP = [Point((1, 12, length, dim)) for dim, length in product((32, 64, 128), (512, 1024, 2048, 4096, 8192))]
_SWEEP += [Point((batch, 12, 8192, 64)) for batch in (2, 4, 8)]
_WIDE = [Point((1, 1, 2048, 512), dtype="float32")]
_DOUBLING = [Point((1, 12, 1024 << doublings, 64)) for doublings in range(7)]
# A fused kernel does length / 2 operations a byte, so these lie before the roof's corner, at it, and past it.
_ROOF = [Point((64, 16, 128, 64)), Point((8, 16, 512, 64)), Point((1, 16, 2048, 64))]
_STEPPED = _both_masks((4, 16, 4096, 64)) + _both_masks((4, 16, 4096, 128))
_DECODING = [
    _decoding(1, 12, 12, 1, 1024, 64),
    _decoding(1, 32, 8, 1, 1024, 128),
    _decoding(1, 32, 8, 1, 4096, 128),
    _decoding(1, 32, 32, 1, 4096, 128),
    _decoding(1, 32, 8, 1, 65_536, 128),
    _decoding(1, 64, 8, 1, 131_072, 128),
    _decoding(4, 16, 8, 1, 8192, 128),
    _decoding(4, 32, 4, 1, 32_768, 64),
    _decoding(6, 28, 4, 1, 10_000, 128),  # nothing here is a power of two but the dim and the heads of K and V
    _decoding(8, 32, 8, 1, 32_768, 64),
    _decoding(16, 32, 8, 1, 8192, 128),
    _decoding(32, 32, 32, 1, 2048, 64),
    _decoding(32, 64, 8, 1, 4096, 128, "bfloat16"),
    _decoding(64, 16, 8, 1, 1024, 64),
    _decoding(128, 32, 8, 1, 2048, 128),
    _decoding(128, 32, 32, 1, 1024, 128),
    _decoding(1, 32, 8, 2, 8192, 128),
    _decoding(1, 32, 8, 4, 131_072, 64),
    _decoding(8, 32, 32, 4, 4096, 128),
    _decoding(16, 32, 8, 4, 8192, 128),
    _decoding(4, 16, 8, 8, 16_384, 64),
    _decoding(64, 32, 8, 8, 2048, 128),
    _decoding(1, 64, 8, 16, 32_768, 128),  # 128 rows share each key, so these two need as much arithmetic as memory
    _decoding(16, 64, 8, 16, 8192, 128),
]
_ODD_DIMS = [  # each length is masked at two of the four dims, but for 2,048 at dims 80 and 96
    Point((batch, 16, length, dim), dim in masked)
    for dim in (40, 72, 80, 96)
    for batch, length, masked in ((8, 1024, (40, 80)), (2, 2048, (40, 72)), (1, 8192, (72, 96)))
]
_PADDED = [  # half of the keys are hidden, and no range begins where a tile of the array would
    Point((4, 16, 4096, 128), kv_start=1000, kv_end=3048),
    Point((4, 16, 2048, 64), True, n_k=4096, kv_start=1000, kv_end=3048),
    _decoding(16, 32, 8, 1, 16_384, 128)._replace(kv_start=5000, kv_end=13_192),
]
_CLIFFS = [*_ODD_DIMS, Point((1, 12, 512, 64)), Point((8, 16, 512, 128))]
_CLIFFS += [twin for point in _PADDED for twin in (point, point.unpadded)]
_LOADED = [point for point in _PAPERS if (point.shape[2], point.causal) in ((2048, False), (4096, True), (8192, False))]
_REAL = [Point((32, 12, 1024, 64), True, layer=layer) for layer in (0, 4, 7, 11)]  # GPT-2's
_REAL += [Point((4, 16, 4096, 128), gain=gain) for gain in (1, 2, 4)]
_FLOAT32, _SCHEDULES = ("unfused", "fused4x4"), ("v8-cooperative", "v8-ping-pong")

_ALL = (
    Suite("ladder", _LADDER, ("unfused", *CLIMB), PEERS),
    Suite("climb", _STEPPED, CLIMB[1:], report="climb", chart="climb"),  # one call of v0 would take 25 to 99 s here
    Suite("peers", _PAPERS, tuple(RIVALS), report="against_rivals", chart="against_rivals"),
    Suite("backward", _PAPERS, tuple(RIVALS), study="backward_passes", report="backward", chart="backward"),
    Suite("edges", _EDGES + _both_masks((4, 16, 4096, 128), "bfloat16"), (*RIVALS, *_SCHEDULES)),
    Suite("tricks", _ABLATED, tuple(RIVALS), (), takes_files=False, study="with_ablations", report="ablations"),
    Suite("sweep", _SWEEP, ("v6", *RIVALS), report="sweep", chart="sweep"),
    Suite("gflops", _WIDE, (*_FLOAT32, "v0", "v1"), (CPU_REFERENCE,), report="gflops"),
    Suite("hopper", _both_masks(_LARGE), _SCHEDULES),
    Suite("memory", _DOUBLING, (*_FLOAT32, "v6", "v8"), PEERS[:1], study="memory", report="memory", chart="memory"),
    Suite("roofline", _ROOF, (*_FLOAT32, *CLIMB), (), study="with_ceilings", report="roofline", chart="roofline"),
    Suite("decode", _DECODING, ("decode",), study="decoding", report="decode", chart="decode"),
    Suite("cliffs", _CLIFFS, (*RIVALS, "decode"), study="cliffs", report="cliffs", chart="cliffs"),
    Suite("load", _LOADED, ("v8",), ("sdpa-cudnn",), study="under_load", report="against_rivals", chart="load"),
    Suite("real", _REAL, tuple(RIVALS), study="on_real_inputs", report="real", model="openai-community/gpt2"),
    # Each mistake has its own kernel and problem.
    Suite("mistakes", [], (), (), takes_files=False, study="timing_mistakes", report="mistakes", chart="mistakes"),
)
SUITES = {suite.name: suite for suite in _ALL}


def suite_of(run: Run) -> Suite:
    """A saved run may be of a suite that this release does not know."""
    return SUITES.get(run.suite, SUITES["ladder"])
