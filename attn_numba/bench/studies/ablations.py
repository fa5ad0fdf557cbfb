"""What each trick of v7 and v8 is worth: the rung as it is, against the rung with that one trick taken out."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from attn_numba import ladder
from attn_numba.bench.results import Point
from attn_numba.bench.variants import Edit, variant
from attn_numba.gpu import cubins
from attn_numba.kernels import numba_internals, rehearsal
from attn_numba.system import usable_cores


class Ablation(NamedTuple):
    version: str
    name: str
    removal: tuple[Edit, ...]

    @property
    def label(self) -> str:
        return f"{self.version} without {self.name}"

    def removed(self) -> ladder.Rung:
        return variant(self.version, self.label, self.removal)


_V7, _V8, _FRAGMENTS, _SCHEDULE = "v7_registers.py", "v8_hopper/__init__.py", "fragments.py", "schedule.py"
_PRODUCER, _CONSUMER = "v8_hopper/producer.py", "v8_hopper/consumer.py"

# Both rungs have these.
_SHARED: dict[str, tuple[Edit, ...]] = {
    "the lagging maximum": (
        Edit(_FRAGMENTS, "if not cuda.any_sync(ALL_LANES, outgrown | is_huge(state)):", "if False:"),
    ),
    "masking only where needed": (
        Edit(_FRAGMENTS, "if int32(first_key + 8 * len(scores)) > keys_seen(schedule, first_row):", "if True:"),
    ),
    "the order of jobs": (
        Edit(_SCHEDULE, "math.ceil(all_heads / sections) if causal else 1", "1"),
        Edit(_SCHEDULE, "rank if section % 2 else schedule.jobs_per_head - 1 - rank", "rank"),
    ),
    "whole-sector stores": (
        Edit(_FRAGMENTS, "traded = uint32(cuda.shfl_xor_sync(ALL_LANES, int32(left if odd else right), 1))", "pass"),
        Edit(_FRAGMENTS, "column = 8 * odd + 4 * (lane() % 4 // 2)", "column = 2 * (lane() % 4)"),
        Edit(
            _FRAGMENTS,
            "ptx.store_words(target + 8 * j * ELEMENT_BYTES, (traded, right) if odd else (left, traded), row >= 0)",
            "store_word(target + 16 * j, left, row >= 0); store_word(target + 16 * j + 16, right, row >= 0)",
        ),
        Edit(
            _FRAGMENTS,
            "ROWS = 16\n",
            "ROWS = 16\nfrom attn_numba.kernels.ptx.instruction import U32, U64, instruction\n"
            "@instruction('{ .reg .pred go; setp.ne.b32 go, $wanted, 0; @go st.global.b32 [$target], $word; }')\n"
            "def store_word(target: U64, word: U32, wanted: U32) -> None: ...\n",
        ),
    ),
}

_NEW_JOB = "            n = int32(n + 1)\n            next_scores(scores, total, weights, rings, group, turn, n)\n"
_NEW_JOB_ALONE = """\
            ring.wait_until_full(v_ring, n)
            start_output(total, weights, ring.tile(v_ring, n))
            finish_output(total, weights, v_ring, n)
            store(out[done.batch, done.head], done.first_row, total, sums)
            n = int32(n + 1)
            ring.wait_until_full(k_ring, n)
            start_scores(scores, ring.tile(q_ring, turn), group, ring.tile(k_ring, n))
            ptx.wgmma_wait_all()
            finish_scores(scores, k_ring, n)
"""
_OLD_OUTPUT = """\
            finish_output(total, weights, v_ring, n - 1)
            weigh(weights, scores, state, factor)
            store(out[done.batch, done.head], done.first_row, total, sums)
"""


def _v8_tilings(change: str) -> tuple[Edit, ...]:
    return (Edit(_V8, "tiling._replace(ping_pong=ping_pong)", f"tiling._replace({change})"),)


_OWN: dict[str, dict[str, tuple[Edit, ...]]] = {
    "v7": {
        "copying ahead": (Edit(_V7, "ptx.cp_async_commit()", "ptx.cp_async_commit(); ptx.cp_async_wait_all()"),),
        "padded rows": (Edit(_V7, "ELEMENT_BYTES + CHUNK", "ELEMENT_BYTES"),),
        "two slabs a warp": (Edit(_V7, "slabs: int = 2", "slabs: int = 1"),),
    },
    "v8": {
        "ping-pong": _v8_tilings("ping_pong=False"),
        "a third consumer": (Edit(_V8, ".items()}", ".items() if tiling.groups == 2}"),),
        "a third stage": _v8_tilings("stages=2"),
        "a second Q": _v8_tilings("q_stages=1"),
        "persistent blocks": (Edit(_V8, "min(int(schedule.jobs), device.multiprocessors)", "int(schedule.jobs)"),),
        "dealing back and forth": (Edit(_PRODUCER, "(blocks - 1 - block if turn & 1 else block)", "block"),),
        "overlapping jobs": (
            Edit(_CONSUMER, f"last output.\n{_NEW_JOB}", f"last output.\n{_NEW_JOB_ALONE}"),
            Edit(_CONSUMER, _OLD_OUTPUT, "            weigh(weights, scores, state, factor)\n"),
        ),
        "the early maximum": (Edit(_CONSUMER, "ptx.wgmma_wait_older()", "ptx.wgmma_wait_all()"),),
        "uniform values": (
            Edit("common.py", "cuda.shfl_sync(ALL_LANES, int32(value), 0)", "int32(value)"),
            Edit(_CONSUMER, "if fragments.lane() == 0:", "if True:"),
        ),
        "moving registers": (
            Edit(_V8, "            release_registers()\n", ""),
            Edit(_V8, "            claim_registers()\n", ""),
        ),
    },
}

ABLATIONS = tuple(
    Ablation(version, name, edits) for version, own in _OWN.items() for name, edits in (own | _SHARED).items()
)


def precompile(tricks: Sequence[Ablation], points: Sequence[Point], capability: tuple[int, int]) -> None:
    """Fill the cache on all cores, since each variant takes seconds to compile."""
    jobs = [(ablation, dim, capability) for ablation in tricks for dim in sorted({point.shape[3] for point in points})]
    workers = min(usable_cores(), 16)
    with ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_compile, jobs))


def _compile(job: tuple[Ablation, int, tuple[int, int]]) -> None:
    ablation, dim, capability = job
    for kernel, args in rehearsal.kernels(ablation.removed().launch, dim).items():
        cubins.get(kernel, numba_internals.argument_types(kernel, args), capability)
